// The values of the ops that JAX seldom prints, or prints in one form only. The expected values are
// XLA's, or are from the specification where XLA lacks the op or departs from it.
// RUN: toptool check --device interp %s
// RUN: toptool check --device interp --round-trip %s

func.func @main() {
  call @bools() : () -> ()
  call @total_order() : () -> ()
  call @high_product() : () -> ()
  call @broadcasting() : () -> ()
  call @map() : () -> ()
  call @map_with_branches() : () -> ()
  call @contractions() : () -> ()
  call @feature_groups() : () -> ()
  call @batch_groups() : () -> ()
  call @first_value() : () -> ()
  call @dilated_pooling() : () -> ()
  call @select_and_add() : () -> ()
  call @select_and_multiply() : () -> ()
  call @top_k() : () -> ()
  call @index_vector_first() : () -> ()
  call @shape_operands() : () -> ()
  call @batch_norm() : () -> ()
  call @fourier() : () -> ()
  call @triangles() : () -> ()
  call @threefry() : () -> ()
  call @threefry_wide() : () -> ()
  call @philox_carries() : () -> ()
  call @default_bytes() : () -> ()
  return
}

func.func private @bools() {
  %p = stablehlo.constant dense<[false, false, true, true]> : tensor<4xi1>
  %q = stablehlo.constant dense<[false, true, false, true]> : tensor<4xi1>
  %r0 = stablehlo.add %p, %q : tensor<4xi1>
  %r1 = stablehlo.minimum %p, %q : tensor<4xi1>
  %r2 = stablehlo.dot_general %p, %q, contracting_dims = [0] x [0] : (tensor<4xi1>, tensor<4xi1>) -> tensor<i1>
  %e0 = stablehlo.constant dense<[false, true, true, true]> : tensor<4xi1>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<4xi1>, tensor<4xi1>) -> ()
  %e1 = stablehlo.constant dense<[false, false, false, true]> : tensor<4xi1>
  stablehlo.custom_call @check.expect_eq(%r1, %e1) : (tensor<4xi1>, tensor<4xi1>) -> ()
  %e2 = stablehlo.constant dense<true> : tensor<i1>
  stablehlo.custom_call @check.expect_eq(%r2, %e2) : (tensor<i1>, tensor<i1>) -> ()
  return
}

func.func private @total_order() {
  %a = stablehlo.constant dense<[-0.0, 0x7F800000, 0xFFC00000, -2.0]> : tensor<4xf32>
  %b = stablehlo.constant dense<[0.0, 0x7FC00000, 0xFF800000, -3.0]> : tensor<4xf32>
  %r0 = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %e0 = stablehlo.constant dense<[true, true, true, false]> : tensor<4xi1>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<4xi1>, tensor<4xi1>) -> ()
  return
}

func.func private @high_product() {
  %a = stablehlo.constant dense<[-2147483648, 2147483647, -7]> : tensor<3xi32>
  %r0 = chlo.mulhi %a, %a : tensor<3xi32>, tensor<3xi32> -> tensor<3xi32>
  %e0 = stablehlo.constant dense<[1073741824, 1073741823, 0]> : tensor<3xi32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<3xi32>, tensor<3xi32>) -> ()
  return
}

func.func private @broadcasting() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %v = stablehlo.constant dense<[10.0, 20.0]> : tensor<2xf32>
  %r0 = chlo.broadcast_subtract %v, %m {broadcast_dimensions = array<i64: 0>} : (tensor<2xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %r1 = stablehlo.broadcast %v, sizes = [2] : (tensor<2xf32>) -> tensor<2x2xf32>
  %e0 = stablehlo.constant dense<[[9.0, 5.0, 8.0], [13.0, 17.0, 13.0]]> : tensor<2x3xf32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> ()
  %e1 = stablehlo.constant dense<[[10.0, 20.0], [10.0, 20.0]]> : tensor<2x2xf32>
  stablehlo.custom_call @check.expect_eq(%r1, %e1) : (tensor<2x2xf32>, tensor<2x2xf32>) -> ()
  return
}

func.func private @map() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %r0 = "stablehlo.map"(%m, %m) <{dimensions = array<i64: 0, 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.multiply %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %e0 = stablehlo.constant dense<[[1.0, 25.0, 4.0], [49.0, 9.0, 49.0]]> : tensor<2x3xf32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> ()
  return
}

func.func private @map_with_branches() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %r0 = "stablehlo.map"(%m) <{dimensions = array<i64: 0, 1>}> ({
  ^bb0(%a: tensor<f32>):
    %four = stablehlo.constant dense<4.0> : tensor<f32>
    %p = stablehlo.compare LT, %a, %four : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %c = "stablehlo.if"(%p) ({ stablehlo.return %a : tensor<f32> }, { stablehlo.return %four : tensor<f32> }) : (tensor<i1>) -> tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %e0 = stablehlo.constant dense<[[1.0, 4.0, 2.0], [4.0, 3.0, 4.0]]> : tensor<2x3xf32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> ()
  return
}

func.func private @contractions() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %v = stablehlo.constant dense<[2.0, 0.5, 4.0]> : tensor<3xf32>
  %r0 = stablehlo.dot %m, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  %r1 = stablehlo.einsum %m, %m, config = "ij,kj->jk" : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<3x2xf32>
  %b = stablehlo.constant dense<100> : tensor<3xi8>
  %r2 = stablehlo.dot_general %b, %b, contracting_dims = [0] x [0] : (tensor<3xi8>, tensor<3xi8>) -> tensor<i32>
  %e0 = stablehlo.constant dense<[12.5, 43.5]> : tensor<2xf32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2xf32>, tensor<2xf32>) -> ()
  %e1 = stablehlo.constant dense<[[8.0, 56.0], [40.0, 24.0], [18.0, 63.0]]> : tensor<3x2xf32>
  stablehlo.custom_call @check.expect_eq(%r1, %e1) : (tensor<3x2xf32>, tensor<3x2xf32>) -> ()
  %e2 = stablehlo.constant dense<30000> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%r2, %e2) : (tensor<i32>, tensor<i32>) -> ()
  return
}

func.func private @feature_groups() {
  %i = stablehlo.iota dim = 0 : tensor<16xi32>
  %x = stablehlo.reshape %i : (tensor<16xi32>) -> tensor<2x4x2xi32>
  %k = stablehlo.constant dense<[[[1, -2]], [[3, 5]]]> : tensor<2x1x2xi32>
  %r0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[f, b, 0], window = {stride = [2], pad = [[-1, 2]], lhs_dilate = [2], rhs_dilate = [3], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<2x4x2xi32>, tensor<2x1x2xi32>) -> tensor<2x2x3xi32>
  %e0 = stablehlo.constant dense<[[[4, 6, 0], [12, 14, 0]], [[-10, -14, 0], [-26, -30, 0]]]> : tensor<2x2x3xi32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2x2x3xi32>, tensor<2x2x3xi32>) -> ()
  return
}

func.func private @batch_groups() {
  %i = stablehlo.iota dim = 0 : tensor<16xi32>
  %x = stablehlo.reshape %i : (tensor<16xi32>) -> tensor<2x4x2xi32>
  %k = stablehlo.constant dense<[[[1, -2], [3, 5]]]> : tensor<1x2x2xi32>
  %r0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 2 : i64, feature_group_count = 1 : i64} : (tensor<2x4x2xi32>, tensor<1x2x2xi32>) -> tensor<1x4x2xi32>
  %e0 = stablehlo.constant dense<[[[3, 29], [11, 35], [19, 41], [27, 47]]]> : tensor<1x4x2xi32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<1x4x2xi32>, tensor<1x4x2xi32>) -> ()
  return
}

func.func private @first_value() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %i = stablehlo.constant dense<6.0> : tensor<f32>
  %r0 = stablehlo.reduce(%m init: %i) applies stablehlo.maximum across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
  %e0 = stablehlo.constant dense<[6.0, 7.0]> : tensor<2xf32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2xf32>, tensor<2xf32>) -> ()
  return
}

func.func private @dilated_pooling() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %i = stablehlo.constant dense<0.0> : tensor<f32>
  %r0 = "stablehlo.reduce_window"(%m, %i) <{base_dilations = array<i64: 1, 2>, padding = dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>, window_dilations = array<i64: 2, 1>, window_dimensions = array<i64: 2, 3>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<2x3xf32>, tensor<f32>) -> tensor<1x4xf32>
  %e0 = stablehlo.constant dense<[[1.0, 6.0, 5.0, 7.0]]> : tensor<1x4xf32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<1x4xf32>, tensor<1x4xf32>) -> ()
  return
}

func.func private @select_and_add() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %s = stablehlo.constant dense<[[2.0, 3.0], [4.0, 5.0]]> : tensor<2x2xf32>
  %i = stablehlo.constant dense<0.5> : tensor<f32>
  %r0 = "stablehlo.select_and_scatter"(%m, %s, %i) <{padding = dense<[[1, 0], [1, 1]]> : tensor<2x2xi64>, window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 1, 2>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<2x3xf32>, tensor<2x2xf32>, tensor<f32>) -> tensor<2x3xf32>
  %e0 = stablehlo.constant dense<[[0.5, 5.5, 0.5], [4.5, 0.5, 5.5]]> : tensor<2x3xf32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> ()
  return
}

func.func private @select_and_multiply() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %s = stablehlo.constant dense<[[2.0, 3.0], [4.0, 5.0]]> : tensor<2x2xf32>
  %i = stablehlo.constant dense<1.0> : tensor<f32>
  %r0 = "stablehlo.select_and_scatter"(%m, %s, %i) <{padding = dense<[[1, 0], [1, 1]]> : tensor<2x2xi64>, window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 1, 2>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.multiply %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<2x3xf32>, tensor<2x2xf32>, tensor<f32>) -> tensor<2x3xf32>
  %e0 = stablehlo.constant dense<[[1.0, 6.0, 1.0], [4.0, 1.0, 5.0]]> : tensor<2x3xf32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> ()
  return
}

func.func private @top_k() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %r0, %r1 = chlo.top_k(%m, k = 2) : tensor<2x3xf32> -> (tensor<2x2xf32>, tensor<2x2xi32>)
  %e0 = stablehlo.constant dense<[[5.0, 2.0], [7.0, 7.0]]> : tensor<2x2xf32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2x2xf32>, tensor<2x2xf32>) -> ()
  %e1 = stablehlo.constant dense<[[1, 2], [0, 2]]> : tensor<2x2xi32>
  stablehlo.custom_call @check.expect_eq(%r1, %e1) : (tensor<2x2xi32>, tensor<2x2xi32>) -> ()
  return
}

func.func private @index_vector_first() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %i = stablehlo.constant dense<[[2, 9]]> : tensor<1x2xi32>
  %r0 = "stablehlo.gather"(%m, %i) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [1], start_index_map = [1]>, slice_sizes = array<i64: 1, 1>}> : (tensor<2x3xf32>, tensor<1x2xi32>) -> tensor<2xf32>
  %j = stablehlo.constant dense<[2, 0]> : tensor<2xi32>
  %r1 = "stablehlo.torch_index_select"(%m, %j) <{batch_dims = 0 : i64, dim = 1 : i64}> : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<2x2xf32>
  %e0 = stablehlo.constant dense<[2.0, 7.0]> : tensor<2xf32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2xf32>, tensor<2xf32>) -> ()
  %e1 = stablehlo.constant dense<[[2.0, 1.0], [7.0, 7.0]]> : tensor<2x2xf32>
  stablehlo.custom_call @check.expect_eq(%r1, %e1) : (tensor<2x2xf32>, tensor<2x2xf32>) -> ()
  return
}

func.func private @shape_operands() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %z = stablehlo.constant dense<0.0> : tensor<f32>
  %zeros = stablehlo.constant dense<0> : tensor<2xi32>
  %steps = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %sizes = stablehlo.constant dense<[2, 3]> : tensor<2xi32>
  %s = stablehlo.real_dynamic_slice %m, %zeros, %sizes, %steps : (tensor<2x3xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<2x2xf32>
  %r0 = stablehlo.dynamic_pad %s, %z, %steps, %zeros, %zeros : (tensor<2x2xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<3x4xf32>
  %r1 = stablehlo.get_dimension_size %m, dim = 1 : (tensor<2x3xf32>) -> tensor<i32>
  %e0 = stablehlo.constant dense<[[0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 1.0, 2.0], [0.0, 0.0, 7.0, 7.0]]> : tensor<3x4xf32>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<3x4xf32>, tensor<3x4xf32>) -> ()
  %e1 = stablehlo.constant dense<3> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%r1, %e1) : (tensor<i32>, tensor<i32>) -> ()
  return
}

func.func private @batch_norm() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %g = stablehlo.constant dense<[2.0, 0.5]> : tensor<2xf32>
  %r0, %r1, %r2 = "stablehlo.batch_norm_training"(%m, %g, %g) <{epsilon = 0.25 : f32, feature_index = 0 : i64}> : (tensor<2x3xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<2x3xf32>, tensor<2xf32>, tensor<2xf32>)
  %r3, %r4, %r5 = "stablehlo.batch_norm_grad"(%m, %g, %r1, %r2, %r0) <{epsilon = 0.25 : f32, feature_index = 0 : i64}> : (tensor<2x3xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2xf32>, tensor<2xf32>)
  %e0 = stablehlo.constant dense<[[0.11856, 4.63402, 1.24742], [0.84174, -0.18349, 0.84174]]> : tensor<2x3xf32>
  stablehlo.custom_call @check.expect_almost_eq(%r0, %e0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> ()
  %e1 = stablehlo.constant dense<[2.66667, 5.66667]> : tensor<2xf32>
  stablehlo.custom_call @check.expect_almost_eq(%r1, %e1) : (tensor<2xf32>, tensor<2xf32>) -> ()
  %e2 = stablehlo.constant dense<[2.88889, 3.55556]> : tensor<2xf32>
  stablehlo.custom_call @check.expect_almost_eq(%r2, %e2) : (tensor<2xf32>, tensor<2xf32>) -> ()
  %e3 = stablehlo.constant dense<[[-0.16916, 0.23682, -0.06766], [0.00575, -0.01151, 0.00575]]> : tensor<2x3xf32>
  stablehlo.custom_call @check.expect_almost_eq(%r3, %e3) : (tensor<2x3xf32>, tensor<2x3xf32>) -> ()
  %e4 = stablehlo.constant dense<[5.52212, 1.40146]> : tensor<2xf32>
  stablehlo.custom_call @check.expect_almost_eq(%r4, %e4) : (tensor<2xf32>, tensor<2xf32>) -> ()
  %e5 = stablehlo.constant dense<[6.0, 1.5]> : tensor<2xf32>
  stablehlo.custom_call @check.expect_almost_eq(%r5, %e5) : (tensor<2xf32>, tensor<2xf32>) -> ()
  return
}

func.func private @fourier() {
  %m = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  %r0 = stablehlo.fft %m, type = RFFT, length = [2, 3] : (tensor<2x3xf32>) -> tensor<2x2xcomplex<f32>>
  %r1 = stablehlo.fft %r0, type = IRFFT, length = [2, 3] : (tensor<2x2xcomplex<f32>>) -> tensor<2x3xf32>
  %e0 = stablehlo.constant dense<[[(25.0, 0.0), (-0.5, 0.86603)], [(-9.0, 0.0), (-4.5, -6.06218)]]> : tensor<2x2xcomplex<f32>>
  stablehlo.custom_call @check.expect_almost_eq(%r0, %e0) : (tensor<2x2xcomplex<f32>>, tensor<2x2xcomplex<f32>>) -> ()
  %e1 = stablehlo.constant dense<[[1.0, 5.0, 2.0], [7.0, 3.0, 7.0]]> : tensor<2x3xf32>
  stablehlo.custom_call @check.expect_almost_eq(%r1, %e1) : (tensor<2x3xf32>, tensor<2x3xf32>) -> ()
  return
}

func.func private @triangles() {
  %a = stablehlo.constant dense<[[(4.0, 0.0), (2.0, 2.0)], [(0.0, 0.0), (11.0, 0.0)]]> : tensor<2x2xcomplex<f32>>
  %r0 = stablehlo.cholesky %a, lower = false : tensor<2x2xcomplex<f32>>
  %r1 = "stablehlo.triangular_solve"(%r0, %a) <{left_side = false, lower = false, transpose_a = #stablehlo<transpose ADJOINT>, unit_diagonal = false}> : (tensor<2x2xcomplex<f32>>, tensor<2x2xcomplex<f32>>) -> tensor<2x2xcomplex<f32>>
  %e0 = stablehlo.constant dense<[[(2.0, 0.0), (1.0, 1.0)], [(0.0, 0.0), (3.0, 0.0)]]> : tensor<2x2xcomplex<f32>>
  stablehlo.custom_call @check.expect_almost_eq(%r0, %e0) : (tensor<2x2xcomplex<f32>>, tensor<2x2xcomplex<f32>>) -> ()
  %e1 = stablehlo.constant dense<[[(1.33333, 0.0), (0.66667, 0.66667)], [(-1.83333, 1.83333), (3.66667, 0.0)]]> : tensor<2x2xcomplex<f32>>
  stablehlo.custom_call @check.expect_almost_eq(%r1, %e1) : (tensor<2x2xcomplex<f32>>, tensor<2x2xcomplex<f32>>) -> ()
  return
}

func.func private @threefry() {
  %k = stablehlo.constant dense<[1234567890123, 7]> : tensor<2xui64>
  %r0, %r1 = stablehlo.rng_bit_generator %k, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x3xui32>)
  %e0 = stablehlo.constant dense<[1234567890123, 13]> : tensor<2xui64>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2xui64>, tensor<2xui64>) -> ()
  %e1 = stablehlo.constant dense<[[3595805356, 438584726, 3898170437], [3962547941, 1383823238, 115182738], [1211612674, 14711778, 3364306349]]> : tensor<3x3xui32>
  stablehlo.custom_call @check.expect_eq(%r1, %e1) : (tensor<3x3xui32>, tensor<3x3xui32>) -> ()
  return
}

func.func private @threefry_wide() {
  %k = stablehlo.constant dense<[5, 4294967295]> : tensor<2xui64>
  %r0, %r1 = stablehlo.rng_bit_generator %k, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<2xui64>)
  %e0 = stablehlo.constant dense<[5, 4294967297]> : tensor<2xui64>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2xui64>, tensor<2xui64>) -> ()
  %e1 = stablehlo.constant dense<[1449451700678878741, 15235937022100703066]> : tensor<2xui64>
  stablehlo.custom_call @check.expect_eq(%r1, %e1) : (tensor<2xui64>, tensor<2xui64>) -> ()
  return
}

func.func private @philox_carries() {
  %k = stablehlo.constant dense<[1234567890123, 18446744073709551615, 9]> : tensor<3xui64>
  %r0, %r1 = stablehlo.rng_bit_generator %k, algorithm = PHILOX : (tensor<3xui64>) -> (tensor<3xui64>, tensor<3xui64>)
  %e0 = stablehlo.constant dense<[1234567890123, 1, 10]> : tensor<3xui64>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<3xui64>, tensor<3xui64>) -> ()
  %e1 = stablehlo.constant dense<[131886073300765040, 13509725821607522698, 7580250917225210328]> : tensor<3xui64>
  stablehlo.custom_call @check.expect_eq(%r1, %e1) : (tensor<3xui64>, tensor<3xui64>) -> ()
  return
}

func.func private @default_bytes() {
  %k = stablehlo.constant dense<[5, 6]> : tensor<2xui64>
  %r0, %r1 = stablehlo.rng_bit_generator %k, algorithm = DEFAULT : (tensor<2xui64>) -> (tensor<2xui64>, tensor<5xui8>)
  %e0 = stablehlo.constant dense<[5, 8]> : tensor<2xui64>
  stablehlo.custom_call @check.expect_eq(%r0, %e0) : (tensor<2xui64>, tensor<2xui64>) -> ()
  %e1 = stablehlo.constant dense<[91, 8, 19, 164, 241]> : tensor<5xui8>
  stablehlo.custom_call @check.expect_eq(%r1, %e1) : (tensor<5xui8>, tensor<5xui8>) -> ()
  return
}
