// Products with compressed rows, and ragged ones.
// RUN: toptool check %s
// RUN: toptool check --device interp %s
// RUN: toptool check --round-trip %s
// RUN: toptool check --device vulkan %s
// RUN: sed 's/lhs_ragged_dimensions = .0./lhs_ragged_dimensions = [7]/' %s | not toptool run - 2>&1 | FileCheck %s
// CHECK: chlo.ragged_dot: its dimension numbers do not fit f64[4,2] and f64[3,2,1]

func.func @main() {
  // [[0, 0, 0], [1, 0, 2], [0, 0, 0], [0, 3, 0], [0, 0, 0]], with an element of padding.
  %elements = stablehlo.constant dense<[1.0, 2.0, 3.0, 0x7FF8000000000000]> : tensor<4xf64>
  %starts = stablehlo.constant dense<[0, 0, 2, 2, 3, 3]> : tensor<6xi32>
  %columns = stablehlo.constant dense<[0, 2, 1, 3]> : tensor<4xi32>
  %vector = stablehlo.constant dense<[1.0, 10.0, 100.0]> : tensor<3xf64>
  %times_vector = stablehlo.custom_call @cpu_csr_sparse_dense_ffi(%elements, %starts, %columns, %vector) : (tensor<4xf64>, tensor<6xi32>, tensor<4xi32>, tensor<3xf64>) -> (tensor<5xf64>)
  %right_times_vector = stablehlo.constant dense<[0.0, 201.0, 0.0, 30.0, 0.0]> : tensor<5xf64>
  stablehlo.custom_call @check.expect_almost_eq(%times_vector, %right_times_vector) : (tensor<5xf64>, tensor<5xf64>) -> ()
  %matrix = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf64>
  %times_matrix = stablehlo.custom_call @cpu_csr_sparse_dense_ffi(%elements, %starts, %columns, %matrix) : (tensor<4xf64>, tensor<6xi32>, tensor<4xi32>, tensor<3x2xf64>) -> (tensor<5x2xf64>)
  %right_times_matrix = stablehlo.constant dense<[[0.0, 0.0], [11.0, 14.0], [0.0, 0.0], [9.0, 12.0], [0.0, 0.0]]> : tensor<5x2xf64>
  stablehlo.custom_call @check.expect_almost_eq(%times_matrix, %right_times_matrix) : (tensor<5x2xf64>, tensor<5x2xf64>) -> ()

  // Groups of rows, of which one is empty. The last row is in none.
  %x = stablehlo.constant dense<[[0.0, 1.0], [2.0, 3.0], [4.0, 5.0], [6.0, 7.0]]> : tensor<4x2xf64>
  %w = stablehlo.constant dense<[[[0.0], [1.0]], [[2.0], [3.0]], [[4.0], [5.0]]]> : tensor<3x2x1xf64>
  %sizes = stablehlo.constant dense<[1, 0, 2]> : tensor<3xi32>
  %rows = "chlo.ragged_dot"(%x, %w, %sizes) {ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>} : (tensor<4x2xf64>, tensor<3x2x1xf64>, tensor<3xi32>) -> (tensor<4x1xf64>)
  %right_rows = stablehlo.constant dense<[[1.0], [23.0], [41.0], [0.0]]> : tensor<4x1xf64>
  stablehlo.custom_call @check.expect_almost_eq(%rows, %right_rows) : (tensor<4x1xf64>, tensor<4x1xf64>) -> ()

  // The same as jax.export wraps it.
  %wrapped = stablehlo.composite "chlo.ragged_dot" %x, %w, %sizes {composite_attributes = {ragged_dot_dimension_numbers = [dense<> : tensor<0xi64>, dense<> : tensor<0xi64>, dense<1> : tensor<1xi64>, dense<1> : tensor<1xi64>, dense<0> : tensor<1xi64>, dense<0> : tensor<1xi64>]}, decomposition = @unread} : (tensor<4x2xf64>, tensor<3x2x1xf64>, tensor<3xi32>) -> tensor<4x1xf64>
  %right_wrapped = stablehlo.constant dense<[[1.0], [23.0], [41.0], [0.0]]> : tensor<4x1xf64>
  stablehlo.custom_call @check.expect_almost_eq(%wrapped, %right_wrapped) : (tensor<4x1xf64>, tensor<4x1xf64>) -> ()

  // Groups of terms, which differ along the batch.
  %y = stablehlo.constant dense<[[[0.0, 1.0, 2.0]], [[3.0, 4.0, 5.0]]]> : tensor<2x1x3xf64>
  %u = stablehlo.constant dense<[[[1.0], [2.0], [3.0]], [[4.0], [5.0], [6.0]]]> : tensor<2x3x1xf64>
  %runs = stablehlo.constant dense<[[1, 2], [3, 0]]> : tensor<2x2xi32>
  %terms = "chlo.ragged_dot"(%y, %u, %runs) {ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_batching_dimensions = [0], rhs_batching_dimensions = [0], lhs_contracting_dimensions = [2], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [2]>} : (tensor<2x1x3xf64>, tensor<2x3x1xf64>, tensor<2x2xi32>) -> (tensor<2x2x1x1xf64>)
  %right_terms = stablehlo.constant dense<[[[[0.0]], [[62.0]]], [[[8.0]], [[0.0]]]]> : tensor<2x2x1x1xf64>
  stablehlo.custom_call @check.expect_almost_eq(%terms, %right_terms) : (tensor<2x2x1x1xf64>, tensor<2x2x1x1xf64>) -> ()
  return
}

func.func private @unread(%x: tensor<4x2xf64>, %w: tensor<3x2x1xf64>, %sizes: tensor<3xi32>) -> tensor<4x1xf64> {
  %zeros = stablehlo.constant dense<0.0> : tensor<4x1xf64>
  return %zeros : tensor<4x1xf64>
}
