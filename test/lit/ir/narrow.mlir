// Constants of the floats of 8 bits or fewer, and of the integers of fewer than 8.
// RUN: toptool opt %s --split-input-file --verify-diagnostics | toptool opt - --split-input-file | FileCheck %s

// CHECK: top.constant [0.3125, -448.0, nan, -nan, -0.0] : f8e4m3fn[5]
// CHECK: top.constant [-inf, nan, 0x7D] : f8e5m2[3]
// CHECK: top.constant [0.0, nan] : f8e5m2fnuz[2]
// CHECK: top.constant [4.0, nan] : f8e8m0fnu[2]
// CHECK: top.constant [114688.0, 0.0] : f8e5m3fnu[2]
// CHECK: top.constant [-8, 7, -1] : i4[3]
// CHECK: top.constant [3, 1] : u2[2]
func.func @main() {
  %0 = top.constant [0.3, -448.0, nan, -nan, -0.0] : f8e4m3fn[5]
  %1 = top.constant [-inf, nan, 0x7D] : f8e5m2[3]
  %2 = top.constant [-0.0, 0x80] : f8e5m2fnuz[2]
  %3 = top.constant [3.0, nan] : f8e8m0fnu[2]
  %4 = top.constant [0xFE, 0.0] : f8e5m3fnu[2]
  %5 = top.constant [-8, 7, -1] : i4[3]
  %6 = top.constant "0xFF41" : u2[2]
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{8 is not a value of i4}}
  %0 = top.constant 8 : i4[]
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{inf is not a value of f4e2m1fn}}
  %0 = top.constant inf : f4e2m1fn[]
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{-1.0 is not a value of f8e8m0fnu}}
  %0 = top.constant -1.0 : f8e8m0fnu[]
  return
}
