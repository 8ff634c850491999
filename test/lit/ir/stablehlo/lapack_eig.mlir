// Eigenvalues and Schur forms, in the calls that JAX prints for them.
// RUN: toptool check %s
// RUN: toptool check --device interp %s
// RUN: toptool check --round-trip %s
// RUN: toptool check --device vulkan %s
// RUN: sed 's/sort = 78/sort = 83/' %s | not toptool run - 2>&1 | FileCheck %s --check-prefix=SORT
// SORT: gees cannot sort the eigenvalues

func.func @main() {
  // Values in two parts, and complex vectors. Squaring those takes away their signs.
  %a = stablehlo.constant dense<[[1.0, -4.0], [1.0, 1.0]]> : tensor<2x2xf64>
  %eig:5 = stablehlo.custom_call @lapack_dgeev_ffi(%a) {mhlo.backend_config = {compute_left = 86 : ui8, compute_right = 86 : ui8}} : (tensor<2x2xf64>) -> (tensor<2xf64>, tensor<2xf64>, tensor<2x2xcomplex<f64>>, tensor<2x2xcomplex<f64>>, tensor<i32>)
  %right_eig_0 = stablehlo.constant dense<[1.0, 1.0]> : tensor<2xf64>
  stablehlo.custom_call @check.expect_almost_eq(%eig#0, %right_eig_0) : (tensor<2xf64>, tensor<2xf64>) -> ()
  %right_eig_1 = stablehlo.constant dense<[2.0, -2.0]> : tensor<2xf64>
  stablehlo.custom_call @check.expect_almost_eq(%eig#1, %right_eig_1) : (tensor<2xf64>, tensor<2xf64>) -> ()
  %right_eig_4 = stablehlo.constant dense<0> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%eig#4, %right_eig_4) : (tensor<i32>, tensor<i32>) -> ()
  %left = stablehlo.multiply %eig#2, %eig#2 : tensor<2x2xcomplex<f64>>
  %right_left = stablehlo.constant dense<[[(-0.2, 0.0), (-0.2, 0.0)], [(0.8, 0.0), (0.8, 0.0)]]> : tensor<2x2xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%left, %right_left) : (tensor<2x2xcomplex<f64>>, tensor<2x2xcomplex<f64>>) -> ()
  %right = stablehlo.multiply %eig#3, %eig#3 : tensor<2x2xcomplex<f64>>
  %right_right = stablehlo.constant dense<[[(0.8, 0.0), (0.8, 0.0)], [(-0.2, 0.0), (-0.2, 0.0)]]> : tensor<2x2xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%right, %right_right) : (tensor<2x2xcomplex<f64>>, tensor<2x2xcomplex<f64>>) -> ()

  // A matrix that is in its real Schur form already.
  %t = stablehlo.constant dense<[[3.0, 1.0, 2.0], [0.0, 1.0, -4.0], [0.0, 1.0, 1.0]]> : tensor<3x3xf64>
  %schur:6 = stablehlo.custom_call @lapack_dgees_ffi(%t) {mhlo.backend_config = {mode = 86 : ui8, sort = 78 : ui8}} : (tensor<3x3xf64>) -> (tensor<3x3xf64>, tensor<3x3xf64>, tensor<3xf64>, tensor<3xf64>, tensor<i32>, tensor<i32>)
  %right_schur_0 = stablehlo.constant dense<[[3.0, 1.0, 2.0], [0.0, 1.0, -4.0], [0.0, 1.0, 1.0]]> : tensor<3x3xf64>
  stablehlo.custom_call @check.expect_almost_eq(%schur#0, %right_schur_0) : (tensor<3x3xf64>, tensor<3x3xf64>) -> ()
  %right_schur_1 = stablehlo.constant dense<[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]> : tensor<3x3xf64>
  stablehlo.custom_call @check.expect_almost_eq(%schur#1, %right_schur_1) : (tensor<3x3xf64>, tensor<3x3xf64>) -> ()
  %right_schur_2 = stablehlo.constant dense<[3.0, 1.0, 1.0]> : tensor<3xf64>
  stablehlo.custom_call @check.expect_almost_eq(%schur#2, %right_schur_2) : (tensor<3xf64>, tensor<3xf64>) -> ()
  %right_schur_3 = stablehlo.constant dense<[0.0, 2.0, -2.0]> : tensor<3xf64>
  stablehlo.custom_call @check.expect_almost_eq(%schur#3, %right_schur_3) : (tensor<3xf64>, tensor<3xf64>) -> ()
  %right_schur_4 = stablehlo.constant dense<0> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%schur#4, %right_schur_4) : (tensor<i32>, tensor<i32>) -> ()
  %right_schur_5 = stablehlo.constant dense<0> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%schur#5, %right_schur_5) : (tensor<i32>, tensor<i32>) -> ()

  // A complex triangle, without vectors.
  %z = stablehlo.constant dense<[[(0.0, 1.0), (2.0, 0.0)], [(0.0, 0.0), (3.0, 0.0)]]> : tensor<2x2xcomplex<f64>>
  %values:4 = stablehlo.custom_call @lapack_zgeev_ffi(%z) {mhlo.backend_config = {compute_left = 78 : ui8, compute_right = 78 : ui8}} : (tensor<2x2xcomplex<f64>>) -> (tensor<2xcomplex<f64>>, tensor<2x2xcomplex<f64>>, tensor<2x2xcomplex<f64>>, tensor<i32>)
  %right_values_0 = stablehlo.constant dense<[(0.0, 1.0), (3.0, 0.0)]> : tensor<2xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%values#0, %right_values_0) : (tensor<2xcomplex<f64>>, tensor<2xcomplex<f64>>) -> ()
  %right_values_3 = stablehlo.constant dense<0> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%values#3, %right_values_3) : (tensor<i32>, tensor<i32>) -> ()
  %form:5 = stablehlo.custom_call @lapack_zgees_ffi(%z) {mhlo.backend_config = {mode = 78 : ui8, sort = 78 : ui8}} : (tensor<2x2xcomplex<f64>>) -> (tensor<2x2xcomplex<f64>>, tensor<2x2xcomplex<f64>>, tensor<2xcomplex<f64>>, tensor<i32>, tensor<i32>)
  %right_form_0 = stablehlo.constant dense<[[(0.0, 1.0), (2.0, 0.0)], [(0.0, 0.0), (3.0, 0.0)]]> : tensor<2x2xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%form#0, %right_form_0) : (tensor<2x2xcomplex<f64>>, tensor<2x2xcomplex<f64>>) -> ()
  %right_form_2 = stablehlo.constant dense<[(0.0, 1.0), (3.0, 0.0)]> : tensor<2xcomplex<f64>>
  stablehlo.custom_call @check.expect_almost_eq(%form#2, %right_form_2) : (tensor<2xcomplex<f64>>, tensor<2xcomplex<f64>>) -> ()
  %right_form_3 = stablehlo.constant dense<0> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%form#3, %right_form_3) : (tensor<i32>, tensor<i32>) -> ()
  %right_form_4 = stablehlo.constant dense<0> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%form#4, %right_form_4) : (tensor<i32>, tensor<i32>) -> ()
  return
}
