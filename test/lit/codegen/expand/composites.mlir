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

// Each axis is transformed where it lies.
// CHECK-LABEL: @fft2
// CHECK-NEXT:    top.host_call pure "top.fft.fft"(%arg0) "1"
// CHECK-NEXT:    top.host_call pure "top.fft.fft"(%0) "0"
// CHECK-NEXT:    return
func.func @fft2(%x: !top<c64[n,64]>) -> !top<c64[n,64]> {
  %0 = top.fft fft %x : c64[n,64] -> c64[n,64]
  %1 = top.transpose %0 [1, 0] : c64[n,64] -> c64[64,n]
  %2 = top.fft fft %1 : c64[64,n] -> c64[64,n]
  %3 = top.transpose %2 [1, 0] : c64[64,n] -> c64[n,64]
  return %3 : !top<c64[n,64]>
}

// CHECK-LABEL: @transposed_solve
// CHECK-NEXT:    top.host_call pure "top.lapack.triangular_solve"(%arg0, %arg1) "LTN"
func.func @transposed_solve(%a: !top<f32[200,200]>, %b: !top<f32[200,m]>) -> !top<f32[200,m]> {
  %0 = top.transpose %a [1, 0] : f32[200,200] -> f32[200,200]
  %1 = top.triangular_solve %0, %b {lower} : f32[200,200], f32[200,m]
  return %1 : !top<f32[200,m]>
}

// CHECK-LABEL: @small
// CHECK-NOT:     {{top.host_call|top.scan}}
func.func @small(%a: !top<f32[n,8,8]>) -> !top<f32[n,8,8]> {
  %0 = top.cholesky %a : f32[n,8,8]
  %1:3 = top.lu %0 : f32[n,8,8] -> f32[n,8,8], i32[n,8], i32[n,8]
  %2 = top.triangular_solve %1#0, %a : f32[n,8,8], f32[n,8,8]
  return %2 : !top<f32[n,8,8]>
}

// CHECK-LABEL: @values_only
// CHECK:         top.host_call pure "top.lapack.svd"({{.*}}) "N"
func.func @values_only(%a: !top<f64[5,3]>) -> !top<f64[3]> {
  %0:3 = top.svd %a {full} : f64[5,3] -> f64[5,5], f64[3], f64[3,3]
  return %0#1 : !top<f64[3]>
}
