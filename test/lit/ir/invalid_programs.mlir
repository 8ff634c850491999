// RUN: toptool opt %s --split-input-file --verify-diagnostics

func.func @main() {
  call @other() : () -> ()
  return
}
func.func private @other() {
  // expected-error @+1 {{the calls @main -> @other -> @main are recursive}}
  call @main() : () -> ()
  return
}
// -----
func.func @main() {
  // expected-error @+1 {{@missing is called but has no body}}
  call @missing() : () -> ()
  return
}
func.func private @missing()
// -----
// expected-error @+1 {{@main takes or returns i32; its types must be such as !top<f32[2,3]>}}
func.func @main(%x: i32, %y: !top<f32[]>) {
  return
}
// -----
// expected-error @+1 {{@main must be one block that ends with return}}
func.func @main() {
  top.yield
}
// -----
func.func @main() {
  // expected-error @+1 {{builtin.unrealized_conversion_cast is not an op of the top dialect}}
  %0 = builtin.unrealized_conversion_cast to !top<f32[]>
  return
}
// -----
// expected-error @+1 {{expected func.func, but got top.constant}}
%0 = top.constant 1 : i32[]
// -----
func.func @main() {
  // expected-error @+1 {{custom op 'top.frobnicate' is unknown}}
  top.frobnicate
}
// -----
func.func @main(%x: !top<f32[n]>) {
  call @helper() : () -> ()
  return
}
func.func private @helper() {
  %0 = top.size n : i64[]
  // expected-error @+1 {{no argument of @main determines the size m}}
  %1 = top.iota axis 0 : i32[n + m]
  return
}
// -----
func.func @main(%x: !top<f32[3]>, %zero: !top<f32[]>) {
  %0 = top.reduce_with(%x) init(%zero) axes [0] : (f32[3]), (f32[]) -> f32[] (%a: f32[], %b: f32[]) {
    // expected-error @+1 {{reduce_with: the body must be elementwise on scalars, but @wide is not}}
    %c = func.call @wide(%a) : (!top<f32[]>) -> !top<f32[]>
    top.yield %c : f32[]
  }
  return
}
func.func private @wide(%x: !top<f32[]>) -> !top<f32[]> {
  %0 = top.broadcast %x axes [] : f32[] -> f32[2]
  return %x : !top<f32[]>
}
