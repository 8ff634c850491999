// Simple bodies become combiners, and windows as long as an axis become cumulative ops.
// RUN: toptool opt %s | FileCheck %s

// CHECK-LABEL: @cumulative
// CHECK-NEXT:    top.cumulative add %arg0 axis 1 reverse
func.func @cumulative(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = "stablehlo.reduce_window"(%x, %zero) <{padding = dense<[[0, 0], [0, 3]]> : tensor<2x2xi64>, window_dimensions = array<i64: 1, 4>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }) : (tensor<2x4xf32>, tensor<f32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// CHECK-LABEL: @shorter_window
// CHECK:         top.pad
// CHECK-NEXT:    top.windows
// CHECK-NEXT:    top.reduce max %{{.*}} axes [1] first_wins
// CHECK-NEXT:    return
func.func @shorter_window(%x: tensor<4xf32>) -> tensor<4xf32> {
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = "stablehlo.reduce_window"(%x, %lowest) <{padding = dense<[[2, 0]]> : tensor<1x2xi64>, window_dimensions = array<i64: 3>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }) : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @first_value
// CHECK-NEXT:    %[[ANY:.*]] = top.reduce any %arg0
// CHECK-NEXT:    top.or %arg1, %[[ANY]]
func.func @first_value(%x: tensor<4xi1>, %first: tensor<i1>) -> tensor<i1> {
  %0 = stablehlo.reduce(%x init: %first) applies stablehlo.add across dimensions = [0] : (tensor<4xi1>, tensor<i1>) -> tensor<i1>
  return %0 : tensor<i1>
}

// The pairs of a reducer are (accumulator, element), and a constant outside it moves in.
// CHECK-LABEL: @two_arrays
// CHECK:         top.reduce_with
// CHECK-SAME:    (%[[A:[^:]*]]: f32[], %[[I:[^:]*]]: i32[], %[[B:[^:]*]]: f32[], %{{.*}}: i32[])
// CHECK-NEXT:      %[[ONE:.*]] = top.constant 1 : i32[]
// CHECK-NEXT:      top.sub %[[A]], %[[B]]
// CHECK-NEXT:      top.add %[[I]], %[[ONE]]
func.func @two_arrays(%x: tensor<4xf32>, %y: tensor<4xi32>, %first: tensor<f32>) -> tensor<f32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %0:2 = stablehlo.reduce(%x init: %first), (%y init: %one) across dimensions = [0] : (tensor<4xf32>, tensor<4xi32>, tensor<f32>, tensor<i32>) -> (tensor<f32>, tensor<i32>)
   reducer(%a: tensor<f32>, %b: tensor<f32>) (%i: tensor<i32>, %j: tensor<i32>) {
    %1 = stablehlo.subtract %a, %b : tensor<f32>
    %2 = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %1, %2 : tensor<f32>, tensor<i32>
  }
  return %0#0 : tensor<f32>
}

// CHECK-LABEL: @scatter
// CHECK:         top.scatter set %arg0{{.*}} unique
func.func @scatter(%x: tensor<4xf32>, %i: tensor<2xi32>, %u: tensor<2xf32>) -> tensor<4xf32> {
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, unique_indices = true}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %b : tensor<f32>
  }) : (tensor<4xf32>, tensor<2xi32>, tensor<2xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @lapack
// CHECK-NEXT:    top.cholesky %arg0
// CHECK:         top.triangular_solve {{.*}} {lower}
func.func @lapack(%a: tensor<3x3xf32>, %b: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0:2 = stablehlo.custom_call @lapack_spotrf_ffi(%a) {mhlo.backend_config = {uplo = 76 : ui8}, result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>]} : (tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<i32>)
  %1 = stablehlo.custom_call @lapack_strsm_ffi(%0#0, %b) {mhlo.backend_config = {diag = 78 : ui8, side = 76 : ui8, trans_x = 78 : ui8, uplo = 76 : ui8}} : (tensor<3x3xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}
