func.func @index_vector_first() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %i = stablehlo.constant dense<[[2, 9]]> : tensor<1x2xi32>
  %r0 = "stablehlo.gather"(%m, %i) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [1], start_index_map = [1]>, slice_sizes = array<i64: 1, 1>}> : (tensor<2x3xf32>, tensor<1x2xi32>) -> tensor<2xf32>
  %j = stablehlo.constant dense<[2, 0]> : tensor<2xi32>
  %r1 = "stablehlo.torch_index_select"(%m, %j) <{batch_dims = 0 : i64, dim = 1 : i64}> : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<2x2xf32>
  "stablehlo.custom_call"(%r0) {call_target_name = "check.x"} : (tensor<2xf32>) -> ()
  return
}
