// RUN: toptool opt %s --inline | FileCheck %s

// CHECK-LABEL: @main
// CHECK-NEXT:    %[[A:.*]] = top.sin %arg0
// CHECK-NEXT:    top.cond
// CHECK-NEXT:      %[[B:.*]] = top.sin %[[A]]
// CHECK-NEXT:      %[[C:.*]] = top.sin %[[B]]
// CHECK-NEXT:      top.yield %[[C]]
// CHECK-NOT:   {{call|private}}
func.func @main(%x: !top<f32[]>, %i: !top<i32[]>) -> !top<f32[]> {
  %a = call @once(%x) {top.jvp = @rule} : (!top<f32[]>) -> !top<f32[]>
  %b = top.cond %i : i32[] -> f32[] case 0 {
    %c = func.call @twice(%a) : (!top<f32[]>) -> !top<f32[]>
    top.yield %c : f32[]
  }
  return %b : !top<f32[]>
}
func.func private @rule()
func.func private @twice(%x: !top<f32[]>) -> !top<f32[]> {
  %a = call @once(%x) : (!top<f32[]>) -> !top<f32[]>
  %b = call @once(%a) : (!top<f32[]>) -> !top<f32[]>
  return %b : !top<f32[]>
}
func.func private @once(%x: !top<f32[]>) -> !top<f32[]> {
  %a = top.sin %x : f32[]
  return %a : !top<f32[]>
}
