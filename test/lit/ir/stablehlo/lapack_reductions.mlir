// Reflections and tridiagonal systems, in the calls that JAX prints, with JAX 0.10.2's results.
// RUN: toptool check %s
// RUN: toptool check --device interp %s
// RUN: toptool check --round-trip %s
// RUN: toptool check --device vulkan %s

func.func @main() {
  // Pivoted QR, with the columns counted from 1.
  %wide = stablehlo.constant dense<[[1.0, 9.0, 2.0, 0.0], [1.0, 3.0, 4.0, 1.0], [0.0, 1.0, 7.0, 3.0]]> : tensor<3x4xf64>
  %free = stablehlo.constant dense<[0, 0, 0, 0]> : tensor<4xi32>
  %pivoted:3 = stablehlo.custom_call @lapack_dgeqp3_ffi(%wide, %free) : (tensor<3x4xf64>, tensor<4xi32>) -> (tensor<3x4xf64>, tensor<4xi32>, tensor<3xf64>)
  %right_pivoted_0 = stablehlo.constant dense<[[-9.539392, -3.878654, -1.257942, -0.628971], [0.161818, -7.345478, -0.152594, -3.071337], [0.053939, 0.642946, -0.627931, 0.413864]]> : tensor<3x4xf64>
  stablehlo.custom_call @check.expect_almost_eq(%pivoted#0, %right_pivoted_0) : (tensor<3x4xf64>, tensor<3x4xf64>) -> ()
  %right_pivoted_1 = stablehlo.constant dense<[2, 3, 1, 4]> : tensor<4xi32>
  stablehlo.custom_call @check.expect_eq(%pivoted#1, %right_pivoted_1) : (tensor<4xi32>, tensor<4xi32>) -> ()
  %right_pivoted_2 = stablehlo.constant dense<[1.943456, 1.415049, 0.0]> : tensor<3xf64>
  stablehlo.custom_call @check.expect_almost_eq(%pivoted#2, %right_pivoted_2) : (tensor<3xf64>, tensor<3xf64>) -> ()

  // The Hessenberg form, and the tridiagonal one from each triangle, which leaves the other alone.
  %z = stablehlo.constant dense<[[(1.0, 1.0), (2.0, 0.0), (0.0, 3.0)], [(4.0, -1.0), (5.0, 0.0), (6.0, 0.0)], [(7.0, 0.0), (8.0, 2.0), (-9.0, 0.0)]]> : tensor<3x3xcomplex<f64>>
  %hessenberg:3 = stablehlo.custom_call @lapack_zgehrd_ffi(%z) {mhlo.backend_config = {high = 3 : i32, low = 1 : i32}} : (tensor<3x3xcomplex<f64>>) -> (tensor<3x3xcomplex<f64>>, tensor<2xcomplex<f64>>, tensor<i32>)
  %right_hessenberg_0 = stablehlo.constant dense<[[(1.0, 1.0), (-0.984732, -2.338738), (1.907802, -1.709063)], [(-8.124038, 0.0), (0.757576, 0.636364), (-10.703864, -1.012014)], [(0.573464, 0.0473), (-8.389562, 0.0), (-4.757576, -0.636364)]]> : tensor<3x3xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%hessenberg#0, %right_hessenberg_0) : (tensor<3x3xcomplex<f64>>, tensor<3x3xcomplex<f64>>) -> ()
  %right_hessenberg_1 = stablehlo.constant dense<[(1.492366, -0.123091), (1.998812, 0.048727)]> : tensor<2xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%hessenberg#1, %right_hessenberg_1) : (tensor<2xcomplex<f64>>, tensor<2xcomplex<f64>>) -> ()
  %right_hessenberg_2 = stablehlo.constant dense<0> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%hessenberg#2, %right_hessenberg_2) : (tensor<i32>, tensor<i32>) -> ()
  %lower:5 = stablehlo.custom_call @lapack_zhetrd_ffi(%z) {mhlo.backend_config = {uplo = 76 : ui8}} : (tensor<3x3xcomplex<f64>>) -> (tensor<3x3xcomplex<f64>>, tensor<3xf64>, tensor<2xf64>, tensor<2xcomplex<f64>>, tensor<i32>)
  %right_lower_0 = stablehlo.constant dense<[[(1.0, 0.0), (2.0, 0.0), (0.0, 3.0)], [(-8.124038, 0.0), (1.818182, 0.0), (6.0, 0.0)], [(0.573464, 0.0473), (-10.12035, 0.0), (-5.818182, 0.0)]]> : tensor<3x3xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%lower#0, %right_lower_0) : (tensor<3x3xcomplex<f64>>, tensor<3x3xcomplex<f64>>) -> ()
  %right_lower_1 = stablehlo.constant dense<[1.0, 1.818182, -5.818182]> : tensor<3xf64>
  stablehlo.custom_call @check.expect_almost_eq(%lower#1, %right_lower_1) : (tensor<3xf64>, tensor<3xf64>) -> ()
  %right_lower_2 = stablehlo.constant dense<[-8.124038, -10.12035]> : tensor<2xf64>
  stablehlo.custom_call @check.expect_almost_eq(%lower#2, %right_lower_2) : (tensor<2xf64>, tensor<2xf64>) -> ()
  %right_lower_3 = stablehlo.constant dense<[(1.492366, -0.123091), (1.99677, -0.080303)]> : tensor<2xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%lower#3, %right_lower_3) : (tensor<2xcomplex<f64>>, tensor<2xcomplex<f64>>) -> ()
  %right_lower_4 = stablehlo.constant dense<0> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%lower#4, %right_lower_4) : (tensor<i32>, tensor<i32>) -> ()
  %upper:5 = stablehlo.custom_call @lapack_zhetrd_ffi(%z) {mhlo.backend_config = {uplo = 85 : ui8}} : (tensor<3x3xcomplex<f64>>) -> (tensor<3x3xcomplex<f64>>, tensor<3xf64>, tensor<2xf64>, tensor<2xcomplex<f64>>, tensor<i32>)
  %right_upper_0 = stablehlo.constant dense<[[(1.8, 0.0), (2.56125, 0.0), (0.0, 0.236068)], [(4.0, -1.0), (4.2, 0.0), (-6.708204, 0.0)], [(7.0, 0.0), (8.0, 2.0), (-9.0, 0.0)]]> : tensor<3x3xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%upper#0, %right_upper_0) : (tensor<3x3xcomplex<f64>>, tensor<3x3xcomplex<f64>>) -> ()
  %right_upper_1 = stablehlo.constant dense<[1.8, 4.2, -9.0]> : tensor<3xf64>
  stablehlo.custom_call @check.expect_almost_eq(%upper#1, %right_upper_1) : (tensor<3xf64>, tensor<3xf64>) -> ()
  %right_upper_2 = stablehlo.constant dense<[2.56125, -6.708204]> : tensor<2xf64>
  stablehlo.custom_call @check.expect_almost_eq(%upper#2, %right_upper_2) : (tensor<2xf64>, tensor<2xf64>) -> ()
  %right_upper_3 = stablehlo.constant dense<[(1.780869, -0.624695), (1.894427, 0.0)]> : tensor<2xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%upper#3, %right_upper_3) : (tensor<2xcomplex<f64>>, tensor<2xcomplex<f64>>) -> ()
  %right_upper_4 = stablehlo.constant dense<0> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%upper#4, %right_upper_4) : (tensor<i32>, tensor<i32>) -> ()

  // Q and its adjoint, from each side.
  %vectors = stablehlo.constant dense<[[(9.0, 0.0), (9.0, 0.0)], [(0.0, 0.5), (9.0, 0.0)], [(0.25, 0.0), (1.0, -0.5)]]> : tensor<3x2xcomplex<f64>>
  %coefficients = stablehlo.constant dense<[(1.5, 0.25), (0.75, -0.5)]> : tensor<2xcomplex<f64>>
  %column = stablehlo.constant dense<[[(1.0, 0.0)], [(0.0, 2.0)], [(3.0, -1.0)]]> : tensor<3x1xcomplex<f64>>
  %row = stablehlo.constant dense<[[(1.0, 0.0), (0.0, 2.0), (3.0, -1.0)]]> : tensor<1x3xcomplex<f64>>
  %q_c = stablehlo.custom_call @lapack_zunmqr_ffi(%vectors, %coefficients, %column) {mhlo.backend_config = {left = true, transpose = false}} : (tensor<3x2xcomplex<f64>>, tensor<2xcomplex<f64>>, tensor<3x1xcomplex<f64>>) -> (tensor<3x1xcomplex<f64>>)
  %right_q_c = stablehlo.constant dense<[[(-1.019531, -3.636719)], [(-2.056641, 0.865234)], [(-1.442383, -0.09668)]]> : tensor<3x1xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%q_c, %right_q_c) : (tensor<3x1xcomplex<f64>>, tensor<3x1xcomplex<f64>>) -> ()
  %qh_c = stablehlo.custom_call @lapack_zunmqr_ffi(%vectors, %coefficients, %column) {mhlo.backend_config = {left = true, transpose = true}} : (tensor<3x2xcomplex<f64>>, tensor<2xcomplex<f64>>, tensor<3x1xcomplex<f64>>) -> (tensor<3x1xcomplex<f64>>)
  %right_qh_c = stablehlo.constant dense<[[(-3.0625, 1.0625)], [(-1.783203, -1.111328)], [(0.192383, -1.188477)]]> : tensor<3x1xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%qh_c, %right_qh_c) : (tensor<3x1xcomplex<f64>>, tensor<3x1xcomplex<f64>>) -> ()
  %c_q = stablehlo.custom_call @lapack_zunmqr_ffi(%vectors, %coefficients, %row) {mhlo.backend_config = {left = false, transpose = false}} : (tensor<3x2xcomplex<f64>>, tensor<2xcomplex<f64>>, tensor<1x3xcomplex<f64>>) -> (tensor<1x3xcomplex<f64>>)
  %right_c_q = stablehlo.constant dense<[[(-0.1875, 0.1875), (-1.791016, 3.537109), (0.34668, -0.952148)]]> : tensor<1x3xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%c_q, %right_c_q) : (tensor<1x3xcomplex<f64>>, tensor<1x3xcomplex<f64>>) -> ()
  %c_qh = stablehlo.custom_call @lapack_zunmqr_ffi(%vectors, %coefficients, %row) {mhlo.backend_config = {left = false, transpose = true}} : (tensor<3x2xcomplex<f64>>, tensor<2xcomplex<f64>>, tensor<1x3xcomplex<f64>>) -> (tensor<1x3xcomplex<f64>>)
  %right_c_qh = stablehlo.constant dense<[[(0.300781, 2.886719), (-0.681641, 1.474609), (1.137695, -2.21582)]]> : tensor<1x3xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%c_qh, %right_c_qh) : (tensor<1x3xcomplex<f64>>, tensor<1x3xcomplex<f64>>) -> ()

  // A system that needs its rows swapped, whose padding is not read, and a singular one.
  %dl = stablehlo.constant dense<[[0x7FF8000000000000, 1.0, -6.0, 1.0], [0.0, 1.0, 0.0, 0.0]]> : tensor<2x4xf64>
  %d = stablehlo.constant dense<[[0.0, -1.0, 2.0, 1.0], [1.0, 3.0, 1.0, 1.0]]> : tensor<2x4xf64>
  %du = stablehlo.constant dense<[[2.0, 1.0, -1.0, 0x7FF8000000000000], [3.0, 0.0, 0.0, 0.0]]> : tensor<2x4xf64>
  %b = stablehlo.constant dense<[[[1.0], [2.0], [-1.0], [-2.0]], [[1.0], [3.0], [1.0], [1.0]]]> : tensor<2x4x1xf64>
  %solved:5 = stablehlo.custom_call @lapack_dgtsv_ffi(%dl, %d, %du, %b) : (tensor<2x4xf64>, tensor<2x4xf64>, tensor<2x4xf64>, tensor<2x4x1xf64>) -> (tensor<2x4xf64>, tensor<2x4xf64>, tensor<2x4xf64>, tensor<2x4x1xf64>, tensor<2xi32>)
  %right_solved_4 = stablehlo.constant dense<[0, 2]> : tensor<2xi32>
  stablehlo.custom_call @check.expect_eq(%solved#4, %right_solved_4) : (tensor<2xi32>, tensor<2xi32>) -> ()
  %regular = stablehlo.slice %solved#3 [0:1, 0:4, 0:1] : (tensor<2x4x1xf64>) -> tensor<1x4x1xf64>
  %right_regular = stablehlo.constant dense<[[[2.5], [0.5], [0.0], [-2.0]]]> : tensor<1x4x1xf64>
  stablehlo.custom_call @check.expect_almost_eq(%regular, %right_regular) : (tensor<1x4x1xf64>, tensor<1x4x1xf64>) -> ()

  // A zero pivot becomes epsilon times the largest element of U.
  %zeros = stablehlo.constant dense<[0.0, 0.0, 0.0]> : tensor<3xf64>
  %diagonal = stablehlo.constant dense<[4.0, 0.0, -1.0]> : tensor<3xf64>
  %small = stablehlo.constant dense<[[1.0], [0x3CB0000000000000], [1.0]]> : tensor<3x1xf64>
  %perturbed = stablehlo.custom_call @tridiagonal_solve_perturbed_ffi(%zeros, %diagonal, %zeros, %small) : (tensor<3xf64>, tensor<3xf64>, tensor<3xf64>, tensor<3x1xf64>) -> (tensor<3x1xf64>)
  %right_perturbed = stablehlo.constant dense<[[0.25], [0.25], [-1.0]]> : tensor<3x1xf64>
  stablehlo.custom_call @check.expect_almost_eq(%perturbed, %right_perturbed) : (tensor<3x1xf64>, tensor<3x1xf64>) -> ()
  return
}
