// RUN: toptool opt %s --jvp=arguments=0 --linearize --split-input-file | FileCheck %s

// Only the cosine crosses: not the broadcast, nor the operand of the sum.
// CHECK-LABEL: @flat(
// CHECK-SAME:    -> (!top<f32[]>, !top<f32[3]>)
// CHECK:         %[[COS:.*]] = top.cos %arg0
// CHECK:         return %{{.*}}, %[[COS]]
// CHECK-LABEL: @flat.linear(
// CHECK-SAME:    %arg0: !top<f32[3]>, %arg1: !top<f32[3]> {top.linear}) -> (!top<f32[]> {top.linear})
func.func @flat(%x: !top<f32[3]>) -> !top<f32[]> {
  %two = top.constant 2.0 : f32[3]
  %0 = top.sin %x : f32[3]
  %1 = top.mul %0, %two : f32[3]
  %2 = top.reduce add %1 axes [0] : f32[3] -> f32[]
  return %2 : !top<f32[]>
}

// -----

// Nothing is stacked: the linear loop reads xs again, and the invariant follows from w.
// CHECK-LABEL: @loop(
// CHECK:         top.scan n carry({{.*}}) over({{.*}}) -> f32[3] {
// CHECK-LABEL: @loop.linear(
// CHECK:         top.scan n carry({{.*}}) over(%{{.*}} = %arg{{[0-9]}} : f32[n,3]) -> f32[3] {
func.func @loop(%x: !top<f32[3]>, %w: !top<f32[3]>, %xs: !top<f32[n,3]>) -> !top<f32[3]> {
  %r = top.scan n carry(%c = %x : f32[3]) over(%s = %xs : f32[n,3]) -> f32[3] {
    %0 = top.exp %w : f32[3]
    %1 = top.mul %c, %0 : f32[3]
    %2 = top.mul %1, %s : f32[3]
    top.yield %2 : f32[3]
  }
  return %r : !top<f32[3]>
}

// -----

// The branches share one slot for their residuals.
// CHECK-LABEL: @branches(
// CHECK:         top.cond %arg1 : bool[] -> f32[], f32[] case 0
func.func @branches(%x: !top<f32[]>, %p: !top<bool[]>) -> !top<f32[]> {
  %r = top.cond %p : bool[] -> f32[] case 0 {
    %0 = top.sin %x : f32[]
    top.yield %0 : f32[]
  } case 1 {
    %0 = top.exp %x : f32[]
    top.yield %0 : f32[]
  }
  return %r : !top<f32[]>
}

// -----

// CHECK-LABEL: @tape(
// CHECK:         top.push
// CHECK-LABEL: @tape.linear(
// CHECK-SAME:    !top.stack<f32[]>
// CHECK:         top.pop
func.func @tape(%x: !top<f32[]>, %limit: !top<f32[]>) -> !top<f32[]> {
  %r = top.while (%c = %x : f32[]) {
    %0 = top.lt %c, %limit : f32[] -> bool[]
    top.yield %0 : bool[]
  } do (%c: f32[]) {
    %0 = top.exp %c : f32[]
    top.yield %0 : f32[]
  }
  return %r : !top<f32[]>
}
