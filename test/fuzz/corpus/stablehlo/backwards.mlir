func.func private @get(%x: tensor<4xf32>, %i: tensor<i32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %four = stablehlo.constant dense<4> : tensor<i32>
  %0 = stablehlo.compare LT, %i, %zero, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %1 = stablehlo.add %i, %four : tensor<i32>
  %2 = stablehlo.select %0, %1, %i : tensor<i1>, tensor<i32>
  %3 = stablehlo.dynamic_slice %x, %2, sizes = [1] : (tensor<4xf32>, tensor<i32>) -> tensor<1xf32>
  %4 = stablehlo.reshape %3 : (tensor<1xf32>) -> tensor<f32>
  return %4 : tensor<f32>
}
func.func private @put(%x: tensor<4xf32>, %y: tensor<f32>, %i: tensor<i32>) -> tensor<4xf32> {
  %0 = stablehlo.broadcast_in_dim %y, dims = [] : (tensor<f32>) -> tensor<1xf32>
  %1 = stablehlo.dynamic_update_slice %x, %0, %i : (tensor<4xf32>, tensor<1xf32>, tensor<i32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
func.func @backwards(%x: tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %start = stablehlo.constant dense<3> : tensor<i32>
  %bound = stablehlo.constant dense<0> : tensor<i32>
  %step = stablehlo.constant dense<-1> : tensor<i32>
  %r:4 = stablehlo.while(%i = %start, %xs = %x, %c = %zero, %ys = %x) : tensor<i32>, tensor<4xf32>, tensor<f32>, tensor<4xf32>
  cond {
    %go = stablehlo.compare GE, %i, %bound : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %e = func.call @get(%xs, %i) : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
    %sum = stablehlo.add %c, %e : tensor<f32>
    %filled = func.call @put(%ys, %sum, %i) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> tensor<4xf32>
    %next = stablehlo.add %i, %step : tensor<i32>
    stablehlo.return %next, %xs, %sum, %filled : tensor<i32>, tensor<4xf32>, tensor<f32>, tensor<4xf32>
  }
  return %r#0, %r#3 : tensor<i32>, tensor<4xf32>
}
