// RUN: toptool compile %s --print-after=plan-memory 2>&1 | FileCheck %s

// Three arrays, of which only two are live at a time, take the room of two.
// CHECK-LABEL: entry chain
// CHECK-NEXT:  arena of 8064 bytes
// CHECK:       f32[1000] in arena[0] = kernel
// CHECK:       f32[1000] in arena[4032] = kernel
// CHECK:       f32[1000] in arena[0] = kernel
// CHECK:       f32[] in frame 0 = kernel
// CHECK:       copy frame 0 to result 0
func.func @chain(%x: !top<f32[1000]>) -> !top<f32[]> {
  %1 = top.cumulative mul %x axis 0 : f32[1000]
  %2 = top.cumulative max %1 axis 0 : f32[1000]
  %3 = top.cumulative min %2 axis 0 : f32[1000]
  %4 = top.reduce max %3 axes [0] : f32[1000] -> f32[]
  return %4 : !top<f32[]>
}

// An argument is copied before it is updated, straight into the result.
// CHECK-LABEL: entry kept
// CHECK:       copy argument 0 to result 0
// CHECK-NEXT:  f32[1000] in result 0 = update
func.func @kept(%x: !top<f32[1000]>, %i: !top<i32[]>, %new: !top<f32[1]>) -> !top<f32[1000]> {
  %0 = top.dynamic_update_slice %x[%i], %new : f32[1000] at (i32[]), f32[1]
  return %0 : !top<f32[1000]>
}

// CHECK-LABEL: entry donated
// CHECK-NOT:   copy
// CHECK:       f32[1000] in argument 0 = update
// CHECK-NOT:   copy
// CHECK:       yield
func.func @donated(%x: !top<f32[1000]> {top.donate}, %i: !top<i32[]>, %new: !top<f32[1]>) -> !top<f32[1000]> {
  %0 = top.dynamic_update_slice %x[%i], %new : f32[1000] at (i32[]), f32[1]
  return %0 : !top<f32[1000]>
}

// No iteration copies a large carry.
// CHECK-LABEL: entry carries
// CHECK:       = scan(
// CHECK-NEXT:  carry 0 stays in result 0
// CHECK-NEXT:  carry 1 swaps arena[{{[0-9]+}}] and arena[{{[0-9]+}}]
// CHECK-NEXT:  carry 2 is copied from frame {{[0-9]}} to frame {{[0-9]}}
// CHECK-NOT:   copy {{(arena|pointer)}}
// CHECK:       yield
func.func @carries(%x: !top<f32[1000]>, %s: !top<f32[2]>) -> (!top<f32[1000]>, !top<f32[1000]>, !top<f32[2]>) {
  %0:3 = top.scan 9 carry(%a = %x : f32[1000], %b = %x : f32[1000], %c = %s : f32[2]) -> f32[1000], f32[1000], f32[2] {
    %1 = top.sin %a : f32[1000]
    %2 = top.reverse %b axes [0] : f32[1000] -> f32[1000]
    %3 = top.cos %2 : f32[1000]
    %4 = top.exp %c : f32[2]
    top.yield %1, %3, %4 : f32[1000], f32[1000], f32[2]
  }
  return %0#0, %0#1, %0#2 : !top<f32[1000]>, !top<f32[1000]>, !top<f32[2]>
}

// CHECK-LABEL: entry symbolic
// CHECK-NEXT:  arena of 2048*n bytes
// CHECK:       f32[n,256] in arena[0] = kernel
// CHECK:       f32[n,256] in arena[1024*n] = kernel
func.func @symbolic(%x: !top<f32[n,256]>) -> !top<f32[n,256]> {
  %1 = top.cumulative mul %x axis 0 : f32[n,256]
  %2 = top.cumulative max %1 axis 1 : f32[n,256]
  %3 = top.reverse %2 axes [0] : f32[n,256] -> f32[n,256]
  return %3 : !top<f32[n,256]>
}
