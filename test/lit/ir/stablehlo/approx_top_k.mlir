// JAX's approx_max_k and approx_min_k get the exact answer.
// RUN: toptool check %s
// RUN: toptool check --device interp %s
// RUN: toptool check --round-trip %s
// RUN: toptool check --device vulkan %s

func.func @main() {
  // Ties keep their order, and NaN is the largest.
  %x = stablehlo.constant dense<[[3.0, 1.0], [0x7FF8000000000000, 5.0], [7.0, 1.0], [0.0, 6.0]]> : tensor<4x2xf64>
  %at = stablehlo.iota dim = 0 : tensor<4x2xi32>
  %none = stablehlo.constant dense<0.0> : tensor<f64>
  %nowhere = stablehlo.constant dense<-1> : tensor<i32>
  %largest:2 = stablehlo.custom_call @ApproxTopK(%x, %at, %none, %nowhere) {called_computations = [@greater], mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.95 : f32, reduction_dim = 0 : i64, top_k = 2 : i64}} : (tensor<4x2xf64>, tensor<4x2xi32>, tensor<f64>, tensor<i32>) -> (tensor<2x2xf64>, tensor<2x2xi32>)
  %right_largest_1 = stablehlo.constant dense<[[1, 3], [2, 1]]> : tensor<2x2xi32>
  stablehlo.custom_call @check.expect_eq(%largest#1, %right_largest_1) : (tensor<2x2xi32>, tensor<2x2xi32>) -> ()

  // Unaggregated results are as long as they are written.
  %least:2 = stablehlo.custom_call @ApproxTopK(%x, %at, %none, %nowhere) {called_computations = [@less], mhlo.backend_config = {aggregate_to_topk = false, recall_target = 0.95 : f32, reduction_dim = 0 : i64, top_k = 1 : i64}} : (tensor<4x2xf64>, tensor<4x2xi32>, tensor<f64>, tensor<i32>) -> (tensor<3x2xf64>, tensor<3x2xi32>)
  %right_least_0 = stablehlo.constant dense<[[0.0, 1.0], [3.0, 1.0], [7.0, 5.0]]> : tensor<3x2xf64>
  stablehlo.custom_call @check.expect_almost_eq(%least#0, %right_least_0) : (tensor<3x2xf64>, tensor<3x2xf64>) -> ()
  %right_least_1 = stablehlo.constant dense<[[3, 0], [0, 2], [2, 1]]> : tensor<3x2xi32>
  stablehlo.custom_call @check.expect_eq(%least#1, %right_least_1) : (tensor<3x2xi32>, tensor<3x2xi32>) -> ()
  return
}

func.func private @greater(%a: tensor<f64>, %b: tensor<f64>, %i: tensor<i32>, %j: tensor<i32>) -> tensor<i1> {
  %0 = stablehlo.compare GT, %a, %b : (tensor<f64>, tensor<f64>) -> tensor<i1>
  return %0 : tensor<i1>
}

func.func private @less(%a: tensor<f64>, %b: tensor<f64>, %i: tensor<i32>, %j: tensor<i32>) -> tensor<i1> {
  %0 = stablehlo.compare LT, %a, %b : (tensor<f64>, tensor<f64>) -> tensor<i1>
  return %0 : tensor<i1>
}
