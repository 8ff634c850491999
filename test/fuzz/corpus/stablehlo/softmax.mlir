func.func private @shifted(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>) {
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%x init: %lowest) applies stablehlo.maximum across dimensions = [1] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<2xf32>) -> tensor<2x2xf32>
  %2 = stablehlo.subtract %x, %1 : tensor<2x2xf32>
  %3 = stablehlo.exponential %2 : tensor<2x2xf32>
  return %3, %0 : tensor<2x2xf32>, tensor<2xf32>
}
func.func private @sums(%x: tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}
func.func @softmax(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0:2 = call @shifted(%x) : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>)
  %1:2 = call @sums(%0#0) : (tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  %2 = stablehlo.broadcast_in_dim %1#1, dims = [0] : (tensor<2xf32>) -> tensor<2x2xf32>
  %3 = stablehlo.divide %0#0, %2 : tensor<2x2xf32>
  return %3 : tensor<2x2xf32>
}
