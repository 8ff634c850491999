// RUN: toptool opt %s --check-nans | FileCheck %s
// RUN: toptool run %s --device interp --check-nans --input 2xf32=0,4
// RUN: not toptool run %s --check-nans --input 2xf32=-1,4 2>&1 | FileCheck %s --check-prefix=VALUE
// RUN: not toptool run %s --grad=0 --check-nans --input 2xf32=0,4 2>&1 | FileCheck %s --check-prefix=SLOPE

// The reversal only moves values, so it has no check.
// CHECK:      top.reverse
// CHECK-NEXT: top.sqrt
// CHECK:      top.host_call "top.report_nan"
// CHECK:      top.reduce add
func.func @main(%x: !top<f32[2]>) -> !top<f32[]> {
  %0 = top.reverse %x axes [0] : f32[2] -> f32[2]
  // VALUE: check_nans.mlir:[[@LINE+2]]:{{.*}} sqrt made a NaN
  // SLOPE: check_nans.mlir:[[@LINE+1]]:{{.*}} made an infinity in the derivative of this line
  %1 = top.sqrt %0 : f32[2]
  %2 = top.reduce add %1 axes [0] : f32[2] -> f32[]
  return %2 : !top<f32[]>
}
