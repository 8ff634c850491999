// RUN: toptool compile %s --print-after=merge-nests 2>&1 | FileCheck %s

// Layout ops are index arithmetic, and a value with two readers stays in a register.
// CHECK-LABEL: entry elementwise
// CHECK:       a1: f32[64,100], a2: f32[64,100] = kernel
// CHECK-NEXT:    for [64,100] {
// CHECK-NEXT:      v0 = a0[-$1 + 99,$0]
// CHECK-NEXT:      v1 = exp v0
// CHECK-NOT:     for
// CHECK:       yield
func.func @elementwise(%x: !top<f32[100,64]>) -> (!top<f32[64,100]>, !top<f32[64,100]>) {
  %0 = top.reverse %x axes [0] : f32[100,64] -> f32[100,64]
  %1 = top.transpose %0 [1, 0] : f32[100,64] -> f32[64,100]
  %2 = top.exp %1 : f32[64,100]
  %3 = top.sin %2 : f32[64,100]
  %4 = top.cos %2 : f32[64,100]
  return %3, %4 : !top<f32[64,100]>, !top<f32[64,100]>
}

// A product, a row reduction and a second product run tile by tile, so the scores never exist whole.
// CHECK-LABEL: entry rows
// CHECK:       a{{[0-9]}}: f32[n,16] = kernel tiling 1
// CHECK-NEXT:    local a{{[0-9]}}: f32[n,512]
// CHECK:         contract [n,512,16]
// CHECK:         max=
// CHECK:         contract [n,16,512]
// CHECK-NOT:   kernel
// CHECK:       yield
func.func @rows(%q: !top<f32[n,16]>, %k: !top<f32[512,16]>) -> !top<f32[n,16]> {
  %0 = top.dot_general %q, %k contract [1] with [1] : f32[n,16], f32[512,16] -> f32[n,512]
  %1 = top.reduce max %0 axes [1] : f32[n,512] -> f32[n]
  %2 = top.broadcast %1 axes [0] : f32[n] -> f32[n,512]
  %3 = top.sub %0, %2 : f32[n,512]
  %4 = top.dot_general %3, %k contract [1] with [0] : f32[n,512], f32[512,16] -> f32[n,16]
  return %4 : !top<f32[n,16]>
}

// Every row needs the sums of all rows, so these cannot share tiles.
// CHECK-LABEL: entry columns
// CHECK:       f32[300] = kernel
// CHECK:         add=
// CHECK:       f32[300,300] = kernel
func.func @columns(%x: !top<f32[300,300]>) -> !top<f32[300,300]> {
  %0 = top.reduce add %x axes [0] : f32[300,300] -> f32[300]
  %1 = top.broadcast %0 axes [1] : f32[300] -> f32[300,300]
  %2 = top.div %x, %1 : f32[300,300]
  return %2 : !top<f32[300,300]>
}
