// LAPACK's getrf, on matrices whose factors are exact.
// RUN: toptool check %s
// RUN: toptool check --device interp --round-trip %s

func.func @main() {
  call @batch() : () -> ()
  call @tall() : () -> ()
  call @complex() : () -> ()
  return
}

// The first matrix needs two swaps. The second has a tie, and then a zero pivot.
func.func private @batch() {
  %a = stablehlo.constant dense<[[[1.0, 3.0, 4.5], [2.0, 3.0, 2.0], [4.0, 4.0, 2.0]], [[2.0, 4.0, 1.0], [-2.0, -4.0, 2.0], [1.0, 2.0, 4.0]]]> : tensor<2x3x3xf64>
  %r:3 = stablehlo.custom_call @lapack_dgetrf_ffi(%a) : (tensor<2x3x3xf64>) -> (tensor<2x3x3xf64>, tensor<2x3xi32>, tensor<2xi32>)
  %lu = stablehlo.constant dense<[[[4.0, 4.0, 2.0], [0.25, 2.0, 4.0], [0.5, 0.5, -1.0]], [[2.0, 4.0, 1.0], [-1.0, 0.0, 3.0], [0.5, 0.0, 3.5]]]> : tensor<2x3x3xf64>
  stablehlo.custom_call @check.expect_eq(%r#0, %lu) : (tensor<2x3x3xf64>, tensor<2x3x3xf64>) -> ()
  %swaps = stablehlo.constant dense<[[3, 3, 3], [1, 2, 3]]> : tensor<2x3xi32>
  stablehlo.custom_call @check.expect_eq(%r#1, %swaps) : (tensor<2x3xi32>, tensor<2x3xi32>) -> ()
  %status = stablehlo.constant dense<[0, 2]> : tensor<2xi32>
  stablehlo.custom_call @check.expect_eq(%r#2, %status) : (tensor<2xi32>, tensor<2xi32>) -> ()
  return
}

func.func private @tall() {
  %a = stablehlo.constant dense<[[1.0], [-4.0], [2.0]]> : tensor<3x1xf32>
  %r:3 = stablehlo.custom_call @lapack_sgetrf_ffi(%a) : (tensor<3x1xf32>) -> (tensor<3x1xf32>, tensor<1xi32>, tensor<i32>)
  %lu = stablehlo.constant dense<[[-4.0], [-0.25], [-0.5]]> : tensor<3x1xf32>
  stablehlo.custom_call @check.expect_eq(%r#0, %lu) : (tensor<3x1xf32>, tensor<3x1xf32>) -> ()
  return
}

// The pivot is the greater in |re| + |im|, though it is the smaller in modulus.
func.func private @complex() {
  %a = stablehlo.constant dense<[[(3.0, 0.0)], [(2.0, 2.0)]]> : tensor<2x1xcomplex<f32>>
  %r:3 = stablehlo.custom_call @lapack_cgetrf_ffi(%a) : (tensor<2x1xcomplex<f32>>) -> (tensor<2x1xcomplex<f32>>, tensor<1xi32>, tensor<i32>)
  %lu = stablehlo.constant dense<[[(2.0, 2.0)], [(0.75, -0.75)]]> : tensor<2x1xcomplex<f32>>
  stablehlo.custom_call @check.expect_close(%r#0, %lu) : (tensor<2x1xcomplex<f32>>, tensor<2x1xcomplex<f32>>) -> ()
  return
}
