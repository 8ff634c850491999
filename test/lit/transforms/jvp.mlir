// RUN: toptool opt %s --jvp=arguments=0 --split-input-file --verify-diagnostics | FileCheck %s

// The tangent of y is a symbolic zero and emits nothing.
// CHECK-LABEL: @product(
// CHECK-SAME:    %arg2: !top<f32[n]> {top.linear}) -> (!top<f32[n]>, !top<f32[n]> {top.linear})
// CHECK-NEXT:    %[[Y:.*]] = top.mul %arg0, %arg1
// CHECK-NEXT:    %[[DY:.*]] = top.mul %arg2, %arg1
// CHECK-NEXT:    return %[[Y]], %[[DY]]
func.func @product(%x: !top<f32[n]>, %y: !top<f32[n]>) -> !top<f32[n]> {
  %0 = top.mul %x, %y : f32[n]
  return %0 : !top<f32[n]>
}

// -----

// The second carry gets a tangent from the first, and the third never does.
// CHECK-LABEL: @carries(
// CHECK:         top.scan 9 carry({{.*}}) -> f32[], f32[], f32[], f32[], f32[] {
func.func @carries(%x: !top<f32[]>, %k: !top<f32[]>) -> !top<f32[]> {
  %r:3 = top.scan 9 carry(%a = %x : f32[], %b = %k : f32[], %c = %k : f32[]) -> f32[], f32[], f32[] {
    %0 = top.mul %a, %c : f32[]
    %1 = top.sin %c : f32[]
    top.yield %0, %a, %1 : f32[], f32[], f32[]
  }
  return %r#1 : !top<f32[]>
}

// -----

func.func @missing(%x: !top<f32[]>) -> !top<f32[]> {
  // expected-error @+1 {{the primitive "solver" has no JVP rule}}
  %0 = top.host_call pure "solver"(%x) "" : (f32[]) -> (f32[])
  return %0 : !top<f32[]>
}
