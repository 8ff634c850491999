// RUN: toptool opt %s --expand-composites --simplify | FileCheck %s

// CHECK-LABEL: @convolution
// CHECK-NEXT:    top.windows %arg0 strides [1, 1, 2, 1]
// CHECK-NEXT:    top.reshape {{.*}} -> f32[1,n,4,3,2]
// CHECK-NEXT:    top.dot_general {{.*}} contract [4, 3] with [1, 2] batch [0] with [0]
// CHECK-NEXT:    return
func.func @convolution(%x: !top<f32[1,n,9,3]>, %k: !top<f32[1,2,3,5]>) -> !top<f32[1,n,4,5]> {
  %0 = top.convolution %x, %k strides [2] dilations [1]
      : f32[1,n,9,3], f32[1,2,3,5] -> f32[1,n,4,5]
  return %0 : !top<f32[1,n,4,5]>
}

// CHECK-LABEL: @fft
// CHECK-COUNT-3: top.dot_general {{.*}} f32[2,16,2,16] ->
// CHECK-NOT:     top.dot_general
func.func @fft(%x: !top<c64[4096]>) -> !top<c64[4096]> {
  %0 = top.fft fft %x : c64[4096] -> c64[4096]
  return %0 : !top<c64[4096]>
}

// 200 rows are 7 blocks of 32.
// CHECK-LABEL: @blocked_solve
// CHECK:         top.scan 7
// CHECK:           top.dot_general {{.*}} : f32[1,32,224], f32[1,224,m] ->
// CHECK:           top.scan 32
func.func @blocked_solve(%a: !top<f32[200,200]>, %b: !top<f32[200,m]>) -> !top<f32[200,m]> {
  %0 = top.triangular_solve %a, %b {lower} : f32[200,200], f32[200,m]
  return %0 : !top<f32[200,m]>
}
