// RUN: toptool opt %s --split-input-file --verify-diagnostics --cse | FileCheck %s
// RUN: %exits 1 toptool opt %s --split-input-file | FileCheck %s --check-prefix=ERROR

// CHECK-COUNT-1: top.exp
// CHECK-NOT: top.exp
func.func @main(%x: !top<f32[3]>) -> (!top<f32[3]>, !top<f32[3]>) {
  %a = top.exp %x : f32[3]
  %b = top.exp %x : f32[3]
  return %a, %b : !top<f32[3]>, !top<f32[3]>
}

// -----

// ERROR: opt.mlir:[[@LINE+3]]:8: error:
func.func @main(%x: !top<f32[3]>) -> !top<f32[3]> {
  // expected-error@+1 {{f32[3]}}
  %y = top.not %x : f32[3]
  return %y : !top<f32[3]>
}
