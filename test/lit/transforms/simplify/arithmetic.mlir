// RUN: toptool opt %s --simplify | FileCheck %s

!v = !top<f32[n]>

// CHECK-LABEL: @identities
// CHECK-NEXT:    return %arg0
func.func @identities(%x: !v) -> !v {
  %one = top.constant 1.0 : f32[]
  %zero = top.constant 0.0 : f32[]
  %ones = top.broadcast %one axes [] : f32[] -> f32[n]
  %zeros = top.broadcast %zero axes [] : f32[] -> f32[n]
  %negative = top.neg %zeros : f32[n]
  %0 = top.mul %ones, %x : f32[n]
  %1 = top.div %0, %ones : f32[n]
  %2 = top.sub %1, %zeros : f32[n]
  %3 = top.add %2, %negative : f32[n]
  %4 = top.neg %3 : f32[n]
  %5 = top.neg %4 : f32[n]
  %true = top.lt %zeros, %ones : f32[n] -> bool[n]
  %6 = top.select %true, %5, %ones : bool[n], f32[n], f32[n]
  %7 = top.convert %6 : f32[n] -> f64[n]
  %8 = top.convert %7 : f64[n] -> f32[n]
  return %8 : !v
}

// CHECK-LABEL: @inexact
// CHECK:         top.add
// CHECK-NEXT:    top.mul
// CHECK-NEXT:    top.div
// CHECK-NEXT:    top.sub
// CHECK-NEXT:    top.stop_gradient
func.func @inexact(%x: !top<f32[]>) -> !top<f32[]> {
  %zero = top.constant 0.0 : f32[]
  %three = top.constant 3.0 : f32[]
  %0 = top.add %x, %zero : f32[]
  %1 = top.mul %0, %zero : f32[]
  %2 = top.div %1, %three : f32[]
  %3 = top.sub %2, %2 : f32[]
  %4 = top.stop_gradient %3 : f32[]
  return %4 : !top<f32[]>
}

// CHECK-LABEL: @cheaper
// CHECK-NEXT:    %[[SQUARE:.*]] = top.mul %arg0, %arg0
// CHECK-NEXT:    %[[FOURTH:.*]] = top.mul %[[SQUARE]], %[[SQUARE]]
// CHECK-NEXT:    %[[QUARTER:.*]] = top.constant 0.25
// CHECK-NEXT:    top.mul %[[FOURTH]], %[[QUARTER]]
func.func @cheaper(%x: !top<f32[]>) -> !top<f32[]> {
  %four = top.constant 4.0 : f32[]
  %0 = top.pow %x, %four : f32[]
  %1 = top.div %0, %four : f32[]
  return %1 : !top<f32[]>
}

// CHECK-LABEL: @constants
// CHECK-NEXT:    top.constant [1, 3, 5] : i32[3]
// CHECK-NEXT:    top.iota axis 0 : i32[1000]
// CHECK-NEXT:    top.neg
func.func @constants() -> (!top<i32[3]>, !top<i32[1000]>) {
  %0 = top.constant [1, 2, 3] : i32[3]
  %1 = top.iota axis 0 : i32[3]
  %2 = top.add %0, %1 : i32[3]
  %3 = top.iota axis 0 : i32[1000]
  %4 = top.neg %3 : i32[1000]
  return %2, %4 : !top<i32[3]>, !top<i32[1000]>
}

// CHECK-LABEL: @barriers
// CHECK-COUNT-2: top.barrier
// CHECK-NEXT:    %[[SUM:.*]] = top.add
// CHECK-NEXT:    top.mul %[[SUM]], %[[SUM]]
func.func @barriers() -> !top<f32[]> {
  %one = top.constant 1.0 : f32[]
  %a = top.barrier %one : f32[]
  %b = top.barrier %one : f32[]
  %0 = top.add %a, %b : f32[]
  %1 = top.add %b, %a : f32[]
  %2 = top.mul %0, %1 : f32[]
  return %2 : !top<f32[]>
}

// CHECK-LABEL: @empty
// CHECK-NEXT:    %[[LOWEST:.*]] = top.constant -inf
// CHECK-NEXT:    return %[[LOWEST]], %arg1
func.func @empty(%e: !top<f32[0]>, %x: !v) -> (!top<f32[]>, !v) {
  %0 = top.sin %e : f32[0]
  %1 = top.reduce max %0 axes [0] : f32[0] -> f32[]
  %2 = top.concatenate %0, %x axis 0 : f32[0], f32[n] -> f32[n]
  return %1, %2 : !top<f32[]>, !v
}

// An accumulator that starts at +0 is never -0, so adding the zeros changes nothing.
// CHECK-LABEL: @accumulate
// CHECK:         top.scan n carry(%[[SUM:[^ ]*]] =
// CHECK-NEXT:      top.scatter add %[[SUM]][
// CHECK-NEXT:      top.yield
func.func @accumulate(%indices: !top<i32[n,1]>, %g: !top<f32[]>) -> !top<f32[1000]> {
  %zeros = top.constant 0.0 : f32[1000]
  %r = top.scan n carry(%sum = %zeros : f32[1000]) over(%i = %indices : i32[n,1]) -> f32[1000] {
    %0 = top.scatter add %zeros[%i], %g <collapsed [0] indexed [0]> : f32[1000], i32[1], f32[]
    %1 = top.add %sum, %0 : f32[1000]
    top.yield %1 : f32[1000]
  }
  return %r : !top<f32[1000]>
}
