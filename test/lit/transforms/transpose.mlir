// RUN: toptool opt %s --transpose --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @matvec(
// CHECK-SAME:    %arg1: !top<f32[m]> {top.linear}) -> (!top<f32[n]> {top.linear})
// CHECK-NEXT:    top.dot_general %arg0, %arg1 contract [0] with [0]
// CHECK-NEXT:    return
func.func @matvec(%w: !top<f32[m,n]>, %x: !top<f32[n]> {top.linear}) -> (!top<f32[m]> {top.linear}) {
  %0 = top.dot_general %w, %x contract [1] with [0] : f32[m,n], f32[n] -> f32[m]
  return %0 : !top<f32[m]>
}

// -----

// Slices that tile their input become one concatenation.
// CHECK-LABEL: @split(
// CHECK-NEXT:    top.concatenate %arg1, %arg0 axis 0
// CHECK-NEXT:    return
func.func @split(%x: !top<f32[5]> {top.linear}) -> (!top<f32[3]> {top.linear}, !top<f32[2]> {top.linear}) {
  %0 = top.slice %x from [2] to [5] by [1] : f32[5] -> f32[3]
  %1 = top.slice %x from [0] to [2] by [1] : f32[5] -> f32[2]
  return %0, %1 : !top<f32[3]>, !top<f32[2]>
}

// -----

// The cotangent of the captured value is summed in a carry, in a loop that runs the other way.
// CHECK-LABEL: @captured(
// CHECK:         top.scan 4 reverse carry(%[[SUM:[^ ]*]] = {{.*}}) over(%[[CT:[^ ]*]] = %arg0 : f32[4])
// CHECK-NEXT:      top.add %[[SUM]], %[[CT]]
func.func @captured(%x: !top<f32[]> {top.linear}) -> (!top<f32[4]> {top.linear}) {
  %ys = top.scan 4 -> f32[4] {
    top.yield %x : f32[]
  }
  return %ys : !top<f32[4]>
}

// -----

func.func @square(%x: !top<f32[]> {top.linear}) -> (!top<f32[]> {top.linear}) {
  // expected-error @+1 {{mul has no transpose rule here: the function is not linear}}
  %0 = top.mul %x, %x : f32[]
  return %0 : !top<f32[]>
}
