// RUN: toptool opt %s --widen-halves | FileCheck %s

// CHECK-LABEL: @main
// CHECK-NEXT:    top.reverse %arg0 axes [0] : bf16[n]
// CHECK-NEXT:    top.convert {{.*}} : bf16[n] -> f32[n]
// CHECK-NEXT:    top.exp {{.*}} : f32[n]
// CHECK-NEXT:    top.convert {{.*}} : f32[n] -> bf16[n]
// CHECK-NEXT:    top.convert {{.*}} : bf16[n] -> f32[n]
// CHECK-NEXT:    top.reduce add {{.*}} : f32[n] -> f32[]
// CHECK-NEXT:    top.convert {{.*}} : f32[] -> bf16[]
func.func @main(%x: !top<bf16[n]>) -> !top<bf16[]> {
  %0 = top.reverse %x axes [0] : bf16[n] -> bf16[n]
  %1 = top.exp %0 : bf16[n]
  %2 = top.reduce add %1 axes [0] : bf16[n] -> bf16[]
  return %2 : !top<bf16[]>
}
