module @jit_f {
  func.func public @main(%arg0: tensor<2xf32>) -> tensor<f32> {
    %0 = stablehlo.log %arg0 : tensor<2xf32>
    %cst = stablehlo.constant dense<0.0> : tensor<f32>
    %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
    return %1 : tensor<f32>
  }
}
