// RUN: toptool compile %s --emit stablehlo -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: toptool opt %t.mlir | FileCheck %s --check-prefix=AGAIN

// CHECK-LABEL: func.func public @main(%arg0: tensor<5xf32> loc("x"))
// CHECK:         "stablehlo.while"
// CHECK:           stablehlo.dynamic_slice %arg0
// CHECK:           stablehlo.log_plus_one
// CHECK:           stablehlo.dynamic_update_slice
// CHECK-NOT:     stablehlo.pad
// CHECK:         "stablehlo.reduce_window"{{.*}} padding = dense<{{\[\[}}4, 0]]>
// CHECK-NOT:     stablehlo.pad
// CHECK:         "stablehlo.reduce_window"{{.*}} padding = dense<{{\[\[}}1, 1]]>{{.*}} window_strides = array<i64: 2>
// CHECK-NOT:     stablehlo.pad
// CHECK:         stablehlo.convolution{{.*}} pad = {{\[\[}}2, -1]], lhs_dilate = [3]

// AGAIN-LABEL: @main(%arg0: !top<f32[5]> {top.name = "x"})
// AGAIN:         top.scan 5 reverse carry({{[^,]*}}) over(%{{.*}} = %arg0 : f32[5])
// AGAIN-NEXT:      top.logaddexp
// AGAIN:         top.cumulative mul
// AGAIN:         top.reduce max {{.*}} first_wins
// AGAIN:         top.convolution
func.func @main(%x: !top<f32[5]> {top.name = "x"}) -> !top<f32[1,1,8,1]> {
  %zero = top.constant 0.0 : f32[]
  %0:2 = top.scan 5 reverse carry(%c = %zero : f32[]) over(%e = %x : f32[5]) -> f32[], f32[5] {
    %sum = top.logaddexp %c, %e : f32[]
    top.yield %sum, %sum : f32[], f32[]
  }
  %1 = top.cumulative mul %0#1 axis 0 : f32[5]
  %lowest = top.constant -inf : f32[]
  %2 = top.pad %1, %lowest low [1] high [1] interior [0] : f32[5], f32[] -> f32[7]
  %3 = top.windows %2 strides [2] dilations [1] : f32[7] -> f32[3,3]
  %4 = top.reduce max %3 axes [1] first_wins : f32[3,3] -> f32[3]
  %5 = top.reshape %4 : f32[3] -> f32[1,1,3,1]
  %6 = top.pad %5, %zero low [0, 0, 2, 0] high [0, 0, -1, 0] interior [0, 0, 2, 0] : f32[1,1,3,1], f32[] -> f32[1,1,8,1]
  %kernel = top.reshape %0#0 : f32[] -> f32[1,1,1,1]
  %7 = top.convolution %6, %kernel strides [1] dilations [1] : f32[1,1,8,1], f32[1,1,1,1] -> f32[1,1,8,1]
  return %7 : !top<f32[1,1,8,1]>
}
