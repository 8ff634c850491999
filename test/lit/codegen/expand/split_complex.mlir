// RUN: toptool opt %s --split-complex --dce | FileCheck %s

// CHECK-LABEL: @carry
// CHECK-NEXT:    top.bitcast %arg0 : c64[n] -> f32[n,2]
// CHECK:         top.scan 3 carry(%[[RE:[^ ]*]] = %{{[^ ]*}} : f32[n], %[[IM:[^ ]*]] = %{{[^ ]*}} : f32[n])
// CHECK-NEXT:      %[[NEG:.*]] = top.neg %[[IM]]
// CHECK-NEXT:      top.yield %[[RE]], %[[NEG]]
// CHECK:         top.bitcast %{{.*}} : f32[n,2] -> c64[n]
func.func @carry(%z: !top<c64[n]>) -> !top<c64[n]> {
  %r = top.scan 3 carry(%c = %z : c64[n]) -> c64[n] {
    %0 = top.conj %c : c64[n]
    top.yield %0 : c64[n]
  }
  return %r : !top<c64[n]>
}

// CHECK-LABEL: @host_call
// CHECK:         %[[IN:.*]] = top.bitcast %{{.*}} : f64[2] -> c128[]
// CHECK-NEXT:    %[[OUT:.*]] = top.host_call "f"(%[[IN]])
// CHECK-NEXT:    top.bitcast %[[OUT]] : c128[] -> f64[2]
// CHECK-NEXT:    top.slice %{{.*}} from [1] to [2]
func.func @host_call(%x: !top<f64[]>) -> !top<f64[]> {
  %0 = top.complex %x, %x : f64[] -> c128[]
  %1 = top.host_call "f"(%0) "" : (c128[]) -> (c128[])
  %2 = top.imag %1 : c128[] -> f64[]
  return %2 : !top<f64[]>
}
