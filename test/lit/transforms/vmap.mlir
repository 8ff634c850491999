// RUN: toptool opt %s --vmap=arguments=0 | FileCheck %s

// What the examples share is computed once, and a product with vectors becomes one with a matrix.
// CHECK-LABEL: @layer(%arg0: !top<f32[batch,3]>, %arg1: !top<f32[2,3]>) -> !top<f32[batch,2]>
// CHECK-NEXT:    %[[W:.*]] = top.exp %arg1 : f32[2,3]
// CHECK-NEXT:    top.dot_general %arg0, %[[W]] contract [1] with [1]
// CHECK-NEXT:    return
func.func @layer(%x: !top<f32[3]>, %w: !top<f32[2,3]>) -> !top<f32[2]> {
  %0 = top.exp %w : f32[2,3]
  %1 = top.dot_general %0, %x contract [1] with [0] : f32[2,3], f32[3] -> f32[2]
  return %1 : !top<f32[2]>
}

// CHECK-LABEL: @predicate(
// CHECK-NOT:     top.cond
// CHECK:         top.select
func.func @predicate(%p: !top<bool[]>, %i: !top<i32[]>, %j: !top<i32[]>) -> !top<i32[]> {
  %r = top.cond %p : bool[] -> i32[] case 0 {
    top.yield %i : i32[]
  } case 1 {
    top.yield %j : i32[]
  }
  return %r : !top<i32[]>
}

// CHECK-LABEL: @trips(
// CHECK:         top.while
// CHECK-NEXT:      top.reduce any %{{.*}} axes [0] : bool[batch] -> bool[]
func.func @trips(%x: !top<i32[]>, %limit: !top<i32[]>) -> !top<i32[]> {
  %r = top.while (%c = %x : i32[]) {
    %0 = top.lt %c, %limit : i32[] -> bool[]
    top.yield %0 : bool[]
  } do (%c: i32[]) {
    %0 = top.add %c, %c : i32[]
    top.yield %0 : i32[]
  }
  return %r : !top<i32[]>
}
