// The floats of 8 bits or fewer and the integers of fewer than 8, each with the result that it must
// give.
func.func @main() {
  %real = stablehlo.constant dense<[0.3, 2.75]> : tensor<2xf32>
  %f8E4M3FN = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf8E4M3FN>
  %f8E4M3FN_is = stablehlo.constant dense<[0.3125, 2.75]> : tensor<2xf8E4M3FN>
  stablehlo.custom_call @check.expect_eq(%f8E4M3FN, %f8E4M3FN_is) {has_side_effect = true} : (tensor<2xf8E4M3FN>, tensor<2xf8E4M3FN>) -> ()
  %f8E5M2 = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf8E5M2>
  %f8E5M2_is = stablehlo.constant dense<[0.3125, 3.0]> : tensor<2xf8E5M2>
  stablehlo.custom_call @check.expect_eq(%f8E5M2, %f8E5M2_is) {has_side_effect = true} : (tensor<2xf8E5M2>, tensor<2xf8E5M2>) -> ()
  %f8E4M3FNUZ = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf8E4M3FNUZ>
  %f8E4M3FNUZ_is = stablehlo.constant dense<[0.3125, 2.75]> : tensor<2xf8E4M3FNUZ>
  stablehlo.custom_call @check.expect_eq(%f8E4M3FNUZ, %f8E4M3FNUZ_is) {has_side_effect = true} : (tensor<2xf8E4M3FNUZ>, tensor<2xf8E4M3FNUZ>) -> ()
  %f8E5M2FNUZ = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf8E5M2FNUZ>
  %f8E5M2FNUZ_is = stablehlo.constant dense<[0.3125, 3.0]> : tensor<2xf8E5M2FNUZ>
  stablehlo.custom_call @check.expect_eq(%f8E5M2FNUZ, %f8E5M2FNUZ_is) {has_side_effect = true} : (tensor<2xf8E5M2FNUZ>, tensor<2xf8E5M2FNUZ>) -> ()
  %f8E4M3B11FNUZ = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf8E4M3B11FNUZ>
  %f8E4M3B11FNUZ_is = stablehlo.constant dense<[0.3125, 2.75]> : tensor<2xf8E4M3B11FNUZ>
  stablehlo.custom_call @check.expect_eq(%f8E4M3B11FNUZ, %f8E4M3B11FNUZ_is) {has_side_effect = true} : (tensor<2xf8E4M3B11FNUZ>, tensor<2xf8E4M3B11FNUZ>) -> ()
  %f8E4M3 = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf8E4M3>
  %f8E4M3_is = stablehlo.constant dense<[0.3125, 2.75]> : tensor<2xf8E4M3>
  stablehlo.custom_call @check.expect_eq(%f8E4M3, %f8E4M3_is) {has_side_effect = true} : (tensor<2xf8E4M3>, tensor<2xf8E4M3>) -> ()
  %f8E3M4 = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf8E3M4>
  %f8E3M4_is = stablehlo.constant dense<[0.296875, 2.75]> : tensor<2xf8E3M4>
  stablehlo.custom_call @check.expect_eq(%f8E3M4, %f8E3M4_is) {has_side_effect = true} : (tensor<2xf8E3M4>, tensor<2xf8E3M4>) -> ()
  %f8E8M0FNU = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf8E8M0FNU>
  %f8E8M0FNU_is = stablehlo.constant dense<[0.25, 2.0]> : tensor<2xf8E8M0FNU>
  stablehlo.custom_call @check.expect_eq(%f8E8M0FNU, %f8E8M0FNU_is) {has_side_effect = true} : (tensor<2xf8E8M0FNU>, tensor<2xf8E8M0FNU>) -> ()
  %f8E5M3FNU = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf8E5M3FNU>
  %f8E5M3FNU_is = stablehlo.constant dense<[0.3125, 2.75]> : tensor<2xf8E5M3FNU>
  stablehlo.custom_call @check.expect_eq(%f8E5M3FNU, %f8E5M3FNU_is) {has_side_effect = true} : (tensor<2xf8E5M3FNU>, tensor<2xf8E5M3FNU>) -> ()
  %f6E2M3FN = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf6E2M3FN>
  %f6E2M3FN_is = stablehlo.constant dense<[0.25, 2.75]> : tensor<2xf6E2M3FN>
  stablehlo.custom_call @check.expect_eq(%f6E2M3FN, %f6E2M3FN_is) {has_side_effect = true} : (tensor<2xf6E2M3FN>, tensor<2xf6E2M3FN>) -> ()
  %f6E3M2FN = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf6E3M2FN>
  %f6E3M2FN_is = stablehlo.constant dense<[0.3125, 3.0]> : tensor<2xf6E3M2FN>
  stablehlo.custom_call @check.expect_eq(%f6E3M2FN, %f6E3M2FN_is) {has_side_effect = true} : (tensor<2xf6E3M2FN>, tensor<2xf6E3M2FN>) -> ()
  %f4E2M1FN = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xf4E2M1FN>
  %f4E2M1FN_is = stablehlo.constant dense<[0.5, 3.0]> : tensor<2xf4E2M1FN>
  stablehlo.custom_call @check.expect_eq(%f4E2M1FN, %f4E2M1FN_is) {has_side_effect = true} : (tensor<2xf4E2M1FN>, tensor<2xf4E2M1FN>) -> ()
  %i4 = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xi4>
  %i4_is = stablehlo.constant dense<[0, 2]> : tensor<2xi4>
  stablehlo.custom_call @check.expect_eq(%i4, %i4_is) {has_side_effect = true} : (tensor<2xi4>, tensor<2xi4>) -> ()
  %ui4 = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xui4>
  %ui4_is = stablehlo.constant dense<[0, 2]> : tensor<2xui4>
  stablehlo.custom_call @check.expect_eq(%ui4, %ui4_is) {has_side_effect = true} : (tensor<2xui4>, tensor<2xui4>) -> ()
  %i2 = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xi2>
  %i2_is = stablehlo.constant dense<[0, 1]> : tensor<2xi2>
  stablehlo.custom_call @check.expect_eq(%i2, %i2_is) {has_side_effect = true} : (tensor<2xi2>, tensor<2xi2>) -> ()
  %ui2 = stablehlo.convert %real : (tensor<2xf32>) -> tensor<2xui2>
  %ui2_is = stablehlo.constant dense<[0, 2]> : tensor<2xui2>
  stablehlo.custom_call @check.expect_eq(%ui2, %ui2_is) {has_side_effect = true} : (tensor<2xui2>, tensor<2xui2>) -> ()

  %nibbles = stablehlo.constant dense<[-1, -7]> : tensor<2xi4>
  %byte = stablehlo.bitcast_convert %nibbles : (tensor<2xi4>) -> tensor<ui8>
  %byte_is = stablehlo.constant dense<159> : tensor<ui8>
  stablehlo.custom_call @check.expect_eq(%byte, %byte_is) {has_side_effect = true} : (tensor<ui8>, tensor<ui8>) -> ()
  %ones = stablehlo.constant dense<1> : tensor<2xi4>
  %shifted = stablehlo.shift_right_logical %nibbles, %ones : tensor<2xi4>
  %shifted_is = stablehlo.constant dense<[7, 4]> : tensor<2xi4>
  stablehlo.custom_call @check.expect_eq(%shifted, %shifted_is) {has_side_effect = true} : (tensor<2xi4>, tensor<2xi4>) -> ()
  %zeros = stablehlo.count_leading_zeros %ones : tensor<2xi4>
  %zeros_is = stablehlo.constant dense<3> : tensor<2xi4>
  stablehlo.custom_call @check.expect_eq(%zeros, %zeros_is) {has_side_effect = true} : (tensor<2xi4>, tensor<2xi4>) -> ()
  %square = stablehlo.dot_general %nibbles, %nibbles, contracting_dims = [0] x [0] : (tensor<2xi4>, tensor<2xi4>) -> tensor<i32>
  %square_is = stablehlo.constant dense<50> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%square, %square_is) {has_side_effect = true} : (tensor<i32>, tensor<i32>) -> ()
  %mixed = stablehlo.dot_general %f8E4M3FN, %f8E5M2, contracting_dims = [0] x [0] : (tensor<2xf8E4M3FN>, tensor<2xf8E5M2>) -> tensor<f32>
  %mixed_is = stablehlo.constant dense<8.34765625> : tensor<f32>
  stablehlo.custom_call @check.expect_eq(%mixed, %mixed_is) {has_side_effect = true} : (tensor<f32>, tensor<f32>) -> ()
  %ends = stablehlo.constant dense<[448.0, 0.001953125]> : tensor<2xf8E4M3FN>
  %kept = stablehlo.reduce_precision %ends, format = e4m3 : tensor<2xf8E4M3FN>
  stablehlo.custom_call @check.expect_eq(%kept, %ends) {has_side_effect = true} : (tensor<2xf8E4M3FN>, tensor<2xf8E4M3FN>) -> ()
  return
}
