// The ops that StableHLO lacks give the same values once exported.
// RUN: toptool check --device interp --round-trip %s

func.func @main() {
  %x = top.constant [0.0, -0.5, 7.0, 19.9, 20.1, 1.0e4, inf] : f64[7]
  %bessel = top.bessel_i0e %x : f64[7]
  // From SciPy.
  %scipy = top.constant [1.0, 0.64503527044915, 0.15373774467288123, 0.09000858886438959, 0.08955376362061344, 0.0039894726746047314, 0.0] : f64[7]
  top.host_call "check.expect_close"(%bessel, %scipy) "" : (f64[7], f64[7]) -> ()

  %points = top.constant [-3.0, 0.25, 2.125, 4.125, 7.875, 8.5, 30.0, 10000.0, inf, -inf] : f64[10]
  %scaled = top.erfcx %points : f64[10]
  // From mpmath.
  %mpmath = top.constant [16205.988853999586, 0.7703465477309968, 0.24267036461265454, 0.13306497124120825, 0.07107893782589438, 0.06592512249998035, 0.01879588886141675, 5.641895807268084e-05, 0.0, inf] : f64[10]
  top.host_call "check.expect_close"(%scaled, %mpmath) "" : (f64[10], f64[10]) -> ()

  %m = top.constant [[1, 2, 3, 4], [5, 6, 7, 8]] : i32[2,4]
  %windows = top.windows %m strides [1, 1] dilations [1, 2] : i32[2,4] -> i32[2,2,1,2]
  %pairs = top.constant [[[[1, 3]], [[2, 4]]], [[[5, 7]], [[6, 8]]]] : i32[2,2,1,2]
  top.host_call "check.expect_eq"(%windows, %pairs) "" : (i32[2,2,1,2], i32[2,2,1,2]) -> ()
  %overlapped = top.overlap_add %pairs strides [1, 1] dilations [1, 1] : i32[2,2,1,2] -> i32[2,3]
  %sums = top.constant [[1, 5, 4], [5, 13, 8]] : i32[2,3]
  top.host_call "check.expect_eq"(%overlapped, %sums) "" : (i32[2,3], i32[2,3]) -> ()

  %z = top.constant [(1.0, 2.0), (1.0, 3.0), (0.0, 9.0)] : c64[3]
  %parts = top.bitcast %z : c64[3] -> f32[3,2]
  %reals = top.constant [[1.0, 2.0], [1.0, 3.0], [0.0, 9.0]] : f32[3,2]
  top.host_call "check.expect_eq"(%parts, %reals) "" : (f32[3,2], f32[3,2]) -> ()
  %joined = top.bitcast %reals : f32[3,2] -> c64[3]
  %largest = top.reduce max %joined axes [0] : c64[3] -> c64[]
  %second = top.constant (1.0, 3.0) : c64[]
  top.host_call "check.expect_eq"(%largest, %second) "" : (c64[], c64[]) -> ()

  // In f16 itself, 2048 + 1 is 2048.
  %halves = top.constant [2048.0, 1.0, 1.0] : f16[3]
  %total = top.reduce add %halves axes [0] : f16[3] -> f16[]
  %exact = top.constant 2050.0 : f16[]
  top.host_call "check.expect_eq"(%total, %exact) "" : (f16[], f16[]) -> ()

  %row = top.constant 18446744073709551615 : u64[]
  %column = top.constant -1 : i8[]
  %corner = top.dynamic_slice %m[%row, %column] : i32[2,4] at (u64[], i8[]) -> i32[1,1]
  %five = top.constant 5 : i32[1,1]
  top.host_call "check.expect_eq"(%corner, %five) "" : (i32[1,1], i32[1,1]) -> ()
  return
}
