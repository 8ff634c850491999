// QR, eigenvalues and singular values, in the calls that JAX prints for them.
// RUN: toptool compile %s --emit top | FileCheck %s --check-prefix=TOP
// RUN: toptool check %s
// RUN: toptool check --device interp --round-trip %s
// RUN: toptool run %s --entry nuclear --grad=0 --input 3x2xf64=0,3,-2,0,0,0 | FileCheck %s --check-prefix=GRAD

func.func @main() {
  %a = stablehlo.constant dense<[[3.0, 5.0], [4.0, 5.0], [0.0, 0.0]]> : tensor<3x2xf64>
  %q, %r = call @qr(%a) : (tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<2x2xf64>)
  %right_q = stablehlo.constant dense<[[-0.6, -0.8], [-0.8, 0.6], [0.0, 0.0]]> : tensor<3x2xf64>
  stablehlo.custom_call @check.expect_almost_eq(%q, %right_q) : (tensor<3x2xf64>, tensor<3x2xf64>) -> ()
  %right_r = stablehlo.constant dense<[[-5.0, -7.0], [0.0, -1.0]]> : tensor<2x2xf64>
  stablehlo.custom_call @check.expect_almost_eq(%r, %right_r) : (tensor<2x2xf64>, tensor<2x2xf64>) -> ()

  // Read on their own, the reflections are LAPACK's.
  %raw:2 = stablehlo.custom_call @lapack_dgeqrf_ffi(%a) : (tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<2xf64>)
  %packed = stablehlo.constant dense<[[-5.0, -7.0], [0.5, -1.0], [0.0, 0.0]]> : tensor<3x2xf64>
  stablehlo.custom_call @check.expect_almost_eq(%raw#0, %packed) : (tensor<3x2xf64>, tensor<3x2xf64>) -> ()
  %taus = stablehlo.constant dense<[1.6, 0.0]> : tensor<2xf64>
  stablehlo.custom_call @check.expect_almost_eq(%raw#1, %taus) : (tensor<2xf64>, tensor<2xf64>) -> ()
  %again = stablehlo.custom_call @lapack_dorgqr_ffi(%packed, %taus) : (tensor<3x2xf64>, tensor<2xf64>) -> tensor<3x2xf64>
  stablehlo.custom_call @check.expect_almost_eq(%again, %right_q) : (tensor<3x2xf64>, tensor<3x2xf64>) -> ()

  %h = stablehlo.constant dense<[[(2.0, 0.0), (0.0, 1.0)], [(9.0, 9.0), (2.0, 0.0)]]> : tensor<2x2xcomplex<f32>>
  %e:3 = stablehlo.custom_call @lapack_cheevd_ffi(%h) {mhlo.backend_config = {mode = 86 : ui8, uplo = 85 : ui8}} : (tensor<2x2xcomplex<f32>>) -> (tensor<2x2xcomplex<f32>>, tensor<2xf32>, tensor<i32>)
  %values = stablehlo.constant dense<[1.0, 3.0]> : tensor<2xf32>
  stablehlo.custom_call @check.expect_almost_eq(%e#1, %values) : (tensor<2xf32>, tensor<2xf32>) -> ()

  %sum = call @nuclear(%right_q) : (tensor<3x2xf64>) -> tensor<f64>
  %two = stablehlo.constant dense<2.0> : tensor<f64>
  stablehlo.custom_call @check.expect_almost_eq(%sum, %two) : (tensor<f64>, tensor<f64>) -> ()
  return
}

// TOP-LABEL: func.func @qr
// TOP-NEXT:    top.qr %arg0
// TOP-NEXT:    return
func.func @qr(%a: tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<2x2xf64>) {
  %0:2 = stablehlo.custom_call @lapack_dgeqrf_ffi(%a) : (tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<2xf64>)
  %q = stablehlo.custom_call @lapack_dorgqr_ffi(%0#0, %0#1) : (tensor<3x2xf64>, tensor<2xf64>) -> tensor<3x2xf64>
  %top = stablehlo.slice %0#0 [0:2, 0:2] : (tensor<3x2xf64>) -> tensor<2x2xf64>
  %row = stablehlo.iota dim = 0 : tensor<2x2xi64>
  %column = stablehlo.iota dim = 1 : tensor<2x2xi64>
  %minus = stablehlo.constant dense<-1> : tensor<2x2xi64>
  %above = stablehlo.add %row, %minus : tensor<2x2xi64>
  %below = stablehlo.compare GE, %above, %column, SIGNED : (tensor<2x2xi64>, tensor<2x2xi64>) -> tensor<2x2xi1>
  %zeros = stablehlo.constant dense<0.0> : tensor<2x2xf64>
  %r = stablehlo.select %below, %zeros, %top : tensor<2x2xi1>, tensor<2x2xf64>
  return %q, %r : tensor<3x2xf64>, tensor<2x2xf64>
}

// The call has no vectors, and the gradient is their product.
// GRAD: 5
// GRAD: {{-?0, +1]}}
// GRAD: {{-1, +-?0]}}
func.func @nuclear(%a: tensor<3x2xf64>) -> tensor<f64> {
  %0:5 = stablehlo.custom_call @lapack_dgesdd_ffi(%a) {mhlo.backend_config = {mode = 78 : ui8}} : (tensor<3x2xf64>) -> (tensor<3x2xf64>, tensor<2xf64>, tensor<3x3xf64>, tensor<2x2xf64>, tensor<i32>)
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %sum = stablehlo.reduce(%0#1 init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<2xf64>, tensor<f64>) -> tensor<f64>
  return %sum : tensor<f64>
}
