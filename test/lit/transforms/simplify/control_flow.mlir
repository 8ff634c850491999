// RUN: toptool opt %s --simplify | FileCheck %s

!s = !top<f32[]>

// CHECK-LABEL: @invariants
// CHECK-NEXT:    %[[EXP:.*]] = top.exp %arg1
// CHECK-NEXT:    %[[R:.*]]:2 = top.scan n carry(%[[C:[^ ]*]] = %arg0 : f32[]) -> f32[], f32[n] {
// CHECK-NEXT:      top.mul %[[C]], %[[EXP]]
// CHECK-NEXT:      top.yield
// CHECK-NEXT:    }
// CHECK-NEXT:    return %[[R]]#0, %arg1, %[[R]]#1, %[[R]]#1, %arg2
func.func @invariants(%x: !s, %w: !s, %xs: !top<f32[n]>)
    -> (!s, !s, !top<f32[n]>, !top<f32[n]>, !top<f32[n]>) {
  %r:5 = top.scan n carry(%c = %x : f32[], %k = %w : f32[]) over(%s = %xs : f32[n])
      -> f32[], f32[], f32[n], f32[n], f32[n] {
    %0 = top.exp %k : f32[]
    %1 = top.mul %c, %0 : f32[]
    top.yield %1, %k, %1, %1, %s : f32[], f32[], f32[], f32[], f32[]
  }
  return %r#0, %r#1, %r#2, %r#3, %r#4 : !s, !s, !top<f32[n]>, !top<f32[n]>, !top<f32[n]>
}

// An outer product is invariant, but would take n² elements to store.
// CHECK-LABEL: @too_large_to_hoist
// CHECK-NEXT:    top.sin
// CHECK-NEXT:    top.scan
// CHECK-COUNT-2:   top.broadcast
// CHECK-NEXT:      top.mul
func.func @too_large_to_hoist(%m: !top<f32[n,n]>, %v: !top<f32[n]>) -> !top<f32[n,n]> {
  %r = top.scan 9 carry(%c = %m : f32[n,n]) -> f32[n,n] {
    %0 = top.sin %v : f32[n]
    %1 = top.broadcast %0 axes [0] : f32[n] -> f32[n,n]
    %2 = top.broadcast %v axes [1] : f32[n] -> f32[n,n]
    %3 = top.mul %1, %2 : f32[n,n]
    %4 = top.add %c, %3 : f32[n,n]
    top.yield %4 : f32[n,n]
  }
  return %r : !top<f32[n,n]>
}

// CHECK-LABEL: @known_trip_counts
// CHECK-NEXT:    %[[COS:.*]] = top.cos %arg0
// CHECK-NEXT:    %[[TAN:.*]] = top.tan %[[COS]]
// CHECK-NEXT:    return %[[TAN]]
func.func @known_trip_counts(%x: !s) -> !s {
  %a = top.scan 0 carry(%c = %x : f32[]) -> f32[] {
    %0 = top.sin %c : f32[]
    top.yield %0 : f32[]
  }
  %b = top.scan 1 carry(%c = %a : f32[]) -> f32[] {
    %0 = top.cos %c : f32[]
    top.yield %0 : f32[]
  }
  %i = top.constant -1 : i32[]
  %r = top.cond %i : i32[] -> f32[] case 0 {
    top.yield %b : f32[]
  } case 1 {
    %0 = top.tan %b : f32[]
    top.yield %0 : f32[]
  }
  return %r : !s
}

// The carry turns out to be invariant only once the body is simplified.
// CHECK-LABEL: @late_invariant
// CHECK-NEXT:    return %arg0
func.func @late_invariant(%x: !s, %p: !top<bool[]>) -> !s {
  %r = top.scan 9 carry(%c = %x : f32[]) -> f32[] {
    %0 = top.cond %p : bool[] -> f32[] case 0 {
      top.yield %c : f32[]
    } case 1 {
      %one = top.constant 1.0 : f32[]
      %1 = top.mul %c, %one : f32[]
      top.yield %1 : f32[]
    }
    top.yield %0 : f32[]
  }
  return %r : !s
}
