// Ops whose encoding in portable artifacts has changed, each with the result that it must give.
func.func @main() {
  %m = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %product = stablehlo.dot_general %m, %m, contracting_dims = [0] x [1] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %product_is = stablehlo.constant dense<[[7.0, 15.0], [10.0, 22.0]]> : tensor<2x2xf32>
  stablehlo.custom_call @check.expect_eq(%product, %product_is) {has_side_effect = true} : (tensor<2x2xf32>, tensor<2x2xf32>) -> ()

  %at = stablehlo.constant dense<[[1], [0]]> : tensor<2x1xi32>
  %rows = "stablehlo.gather"(%m, %at) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<2x2xf32>, tensor<2x1xi32>) -> tensor<2x2xf32>
  %added = "stablehlo.scatter"(%product, %at, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %less = stablehlo.subtract %old, %new : tensor<f32>
    stablehlo.return %less : tensor<f32>
  }) : (tensor<2x2xf32>, tensor<2x1xi32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %added_is = stablehlo.constant dense<[[6.0, 13.0], [7.0, 18.0]]> : tensor<2x2xf32>
  stablehlo.custom_call @check.expect_eq(%added, %added_is) {has_side_effect = true} : (tensor<2x2xf32>, tensor<2x2xf32>) -> ()

  %again = call @there_and_back(%m) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  stablehlo.custom_call @check.expect_almost_eq(%again, %m) {has_side_effect = true} : (tensor<2x2xf32>, tensor<2x2xf32>) -> ()

  %places = stablehlo.iota dim = 0 : tensor<10xi32>
  %three = stablehlo.constant dense<3> : tensor<10xi32>
  %low = stablehlo.compare LT, %places, %three : (tensor<10xi32>, tensor<10xi32>) -> tensor<10xi1>
  %low_is = stablehlo.constant dense<[true, true, true, false, false, false, false, false, false, false]> : tensor<10xi1>
  stablehlo.custom_call @check.expect_eq(%low, %low_is) {has_side_effect = true} : (tensor<10xi1>, tensor<10xi1>) -> ()
  return
}

func.func private @there_and_back(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.exponential %x : tensor<2x2xf32>
  %1 = stablehlo.log %0 : tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}
