// RUN: toptool opt %s --dce | FileCheck %s

// Two carries feed only each other and a dead y. A third is not returned, but feeds one that is.
// CHECK-LABEL: @scan
// CHECK-NEXT:    top.scan n carry(%[[C:[^ ]*]] = %arg0 : f32[], %[[D:[^ ]*]] = %arg0 : f32[]) -> f32[], f32[] {
// CHECK-NEXT:      top.add %[[C]], %[[D]]
// CHECK-NEXT:      top.sin
// CHECK-NEXT:      top.yield
func.func @scan(%x: !top<f32[]>, %xs: !top<f32[n]>) -> !top<f32[]> {
  %r:5 = top.scan n carry(%a = %x : f32[], %b = %x : f32[], %c = %x : f32[], %d = %x : f32[])
      over(%s = %xs : f32[n]) -> f32[], f32[], f32[], f32[], f32[n] {
    %0 = top.mul %b, %s : f32[]
    %1 = top.add %c, %d : f32[]
    %2 = top.sin %d : f32[]
    top.yield %0, %a, %1, %2, %0 : f32[], f32[], f32[], f32[], f32[]
  }
  return %r#2 : !top<f32[]>
}

// The effect keeps the loop, and the test keeps its carry.
// CHECK-LABEL: @effects
// CHECK-NEXT:    top.while (%{{[^ ]*}} = %arg1 : bool[]) {
// CHECK-NOT:     top.sin
// CHECK:         top.host_call "poll"
// CHECK-NOT:     top.host_call
func.func @effects(%x: !top<f32[]>, %p: !top<bool[]>) {
  %r:2 = top.while (%a = %x : f32[], %q = %p : bool[]) {
    top.yield %q : bool[]
  } do (%a: f32[], %q: bool[]) {
    %0 = top.sin %a : f32[]
    %1 = top.host_call "poll"() "" : () -> (bool[])
    top.yield %0, %1 : f32[], bool[]
  }
  %2 = top.host_call pure "f"(%x) "" : (f32[]) -> (f32[])
  return
}

// CHECK-LABEL: @cond
// CHECK-NEXT:    top.cond %arg1 : bool[] -> f32[] case 0 {
// CHECK-NEXT:      top.yield %arg0 : f32[]
// CHECK-NEXT:    } case 1 {
// CHECK-NEXT:      top.cos
func.func @cond(%x: !top<f32[]>, %p: !top<bool[]>) -> !top<f32[]> {
  %r:2 = top.cond %p : bool[] -> f32[], f32[] case 0 {
    %0 = top.sin %x : f32[]
    top.yield %0, %x : f32[], f32[]
  } case 1 {
    %0 = top.cos %x : f32[]
    top.yield %x, %0 : f32[], f32[]
  }
  return %r#1 : !top<f32[]>
}
