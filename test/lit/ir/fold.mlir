// RUN: toptool opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0
func.func @identities(%x: !top<f32[n,1]>, %fill: !top<f32[]>, %none: !top<f32[0,1]>) -> !top<f32[n,1]> {
  %0 = top.reshape %x : f32[n,1] -> f32[n,1]
  %1 = top.transpose %0 [0, 1] : f32[n,1] -> f32[n,1]
  %2 = top.broadcast %1 axes [0, 1] : f32[n,1] -> f32[n,1]
  %3 = top.reverse %2 axes [1] : f32[n,1] -> f32[n,1]
  %4 = top.slice %3 from [0, 0] to [n, 1] by [1, 1] : f32[n,1] -> f32[n,1]
  %5 = top.pad %4, %fill low [0, 0] high [0, 0] interior [0, 0] : f32[n,1], f32[] -> f32[n,1]
  %6 = top.concatenate %none, %5 axis 0 : f32[0,1], f32[n,1] -> f32[n,1]
  %7 = top.reduce add %6 axes [] : f32[n,1] -> f32[n,1]
  %8 = top.bitcast %7 : f32[n,1] -> u8[n,1,4]
  %9 = top.bitcast %8 : u8[n,1,4] -> f32[n,1]
  %10 = top.reverse %9 axes [0] : f32[n,1] -> f32[n,1]
  %11 = top.reverse %10 axes [0] : f32[n,1] -> f32[n,1]
  return %11 : !top<f32[n,1]>
}

// The type alone does not make an identity.
// CHECK-LABEL: @lookalikes
// CHECK-NEXT: top.broadcast
// CHECK-NEXT: top.pad
// CHECK-NEXT: top.pad
func.func @lookalikes(%x: !top<f32[3,3]>, %fill: !top<f32[]>) -> !top<f32[3,3]> {
  %0 = top.broadcast %x axes [1, 0] : f32[3,3] -> f32[3,3]
  %1 = top.pad %0, %fill low [1, 0] high [-1, 0] interior [0, 0] : f32[3,3], f32[] -> f32[3,3]
  %2 = top.pad %1, %fill low [0, 0] high [-2, 0] interior [1, 0] : f32[3,3], f32[] -> f32[3,3]
  return %2 : !top<f32[3,3]>
}

// CHECK-LABEL: @chains
// CHECK-NEXT: top.transpose %arg0 [2, 1, 0] : f32[2,3,4] -> f32[4,3,2]
// CHECK-NEXT: top.reshape %0 : f32[4,3,2] -> f32[6,4]
// CHECK-NEXT: top.broadcast %1 axes [3, 0] : f32[6,4] -> f32[4,7,5,6]
// CHECK-NEXT: return
func.func @chains(%x: !top<f32[2,3,4]>) -> !top<f32[4,7,5,6]> {
  %0 = top.transpose %x [1, 2, 0] : f32[2,3,4] -> f32[3,4,2]
  %1 = top.transpose %0 [1, 0, 2] : f32[3,4,2] -> f32[4,3,2]
  %2 = top.reshape %1 : f32[4,3,2] -> f32[24]
  %3 = top.reshape %2 : f32[24] -> f32[6,4]
  %4 = top.broadcast %3 axes [0, 2] : f32[6,4] -> f32[6,5,4]
  %5 = top.broadcast %4 axes [3, 2, 0] : f32[6,5,4] -> f32[4,7,5,6]
  return %5 : !top<f32[4,7,5,6]>
}

// CHECK-LABEL: @exact_conversions
// CHECK-NEXT: %0 = top.convert %arg1 : i16[] -> f64[]
// CHECK-NEXT: return %arg0, %0
func.func @exact_conversions(%x: !top<f32[]>, %i: !top<i16[]>) -> (!top<f32[]>, !top<f64[]>) {
  %0 = top.convert %x : f32[] -> c128[]
  %1 = top.convert %0 : c128[] -> f32[]
  %2 = top.convert %i : i16[] -> f32[]
  %3 = top.convert %2 : f32[] -> f64[]
  return %1, %3 : !top<f32[]>, !top<f64[]>
}

// These round, saturate or wrap on the way.
// CHECK-LABEL: @inexact_conversions
// CHECK-COUNT-8: top.convert
func.func @inexact_conversions(%x: !top<f16[]>, %i: !top<i32[]>) -> (!top<f16[]>, !top<f64[]>, !top<i8[]>, !top<i64[]>) {
  %0 = top.convert %x : f16[] -> bf16[]
  %1 = top.convert %0 : bf16[] -> f16[]
  %2 = top.convert %i : i32[] -> f32[]
  %3 = top.convert %2 : f32[] -> f64[]
  %4 = top.convert %i : i32[] -> f64[]
  %5 = top.convert %4 : f64[] -> i8[]
  %6 = top.convert %i : i32[] -> u32[]
  %7 = top.convert %6 : u32[] -> i64[]
  return %1, %3, %5, %7 : !top<f16[]>, !top<f64[]>, !top<i8[]>, !top<i64[]>
}

// CHECK-LABEL: @constants
// CHECK-DAG: top.constant [-0.0, inf, -6.0] : f32[3]
// CHECK-DAG: top.constant 3.0 : f32[1000000000]
// CHECK-DAG: top.constant 7 : i64[]
// CHECK-NOT: top.
// CHECK: return
func.func @constants() -> (!top<f32[3]>, !top<f32[1000000000]>, !top<i64[]>) {
  %0 = top.constant [0.0, -inf, 3.0] : f32[3]
  %1 = top.constant -2.0 : f32[3]
  %2 = top.mul %0, %1 : f32[3]
  %3 = top.stop_gradient %2 : f32[3]
  %4 = top.constant 9.0 : f32[1000000000]
  %5 = top.sqrt %4 : f32[1000000000]
  %6 = top.size 7 : i64[]
  return %3, %5, %6 : !top<f32[3]>, !top<f32[1000000000]>, !top<i64[]>
}

// x + 0 loses the sign of -0, and x * 0 is not 0 for NaN.
// CHECK-LABEL: @kept
// CHECK: top.add
// CHECK-NEXT: top.mul
// CHECK-NEXT: top.stop_gradient
// CHECK-NEXT: top.barrier
// CHECK-NEXT: top.exp
func.func @kept(%x: !top<f32[]>) -> (!top<f32[]>, !top<f32[]>) {
  %zero = top.constant 0.0 : f32[]
  %0 = top.add %x, %zero : f32[]
  %1 = top.mul %0, %zero : f32[]
  %2 = top.stop_gradient %1 : f32[]
  %3 = top.barrier %zero : f32[]
  %4 = top.exp %3 : f32[]
  return %2, %4 : !top<f32[]>, !top<f32[]>
}

// CHECK-LABEL: @effects
// CHECK-NEXT: top.host_call "print"
// CHECK-NEXT: return
func.func @effects(%x: !top<f32[]>) {
  %0 = top.host_call pure "unused"(%x) "" : (f32[]) -> (f32[])
  top.host_call "print"(%x) "" : (f32[]) -> ()
  return
}
