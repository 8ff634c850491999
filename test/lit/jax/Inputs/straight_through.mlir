module @jit_straight_through attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<3xf64>) -> (tensor<f64> {jax.result_info = "result"}) {
    %0 = call @round(%arg0) : (tensor<3xf64>) -> tensor<3xf64>
    %1 = stablehlo.subtract %0, %arg0 : tensor<3xf64>
    %2 = stablehlo.add %arg0, %1 : tensor<3xf64>
    %3 = stablehlo.multiply %2, %2 : tensor<3xf64>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f64>
    %4 = stablehlo.reduce(%3 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<3xf64>, tensor<f64>) -> tensor<f64>
    return %4 : tensor<f64>
  }
  func.func private @round(%arg0: tensor<3xf64>) -> tensor<3xf64> {
    %0 = stablehlo.round_nearest_even %arg0 : tensor<3xf64>
    return %0 : tensor<3xf64>
  }
}
