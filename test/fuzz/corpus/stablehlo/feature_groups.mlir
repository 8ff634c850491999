func.func @feature_groups() {
  %i = stablehlo.iota dim = 0 : tensor<16xi32>
  %x = stablehlo.reshape %i : (tensor<16xi32>) -> tensor<2x4x2xi32>
  %k = stablehlo.constant dense<[[[1, -2]], [[3, 5]]]> : tensor<2x1x2xi32>
  %r0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[f, b, 0], window = {stride = [2], pad = [[-1, 2]], lhs_dilate = [2], rhs_dilate = [3], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<2x4x2xi32>, tensor<2x1x2xi32>) -> tensor<2x2x3xi32>
  "stablehlo.custom_call"(%r0) {call_target_name = "check.x"} : (tensor<2x2x3xi32>) -> ()
  return
}
