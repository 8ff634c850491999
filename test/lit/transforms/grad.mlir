// RUN: toptool opt %s --grad | FileCheck %s
// RUN: toptool opt %s --jvp --linearize --transpose | FileCheck %s --check-prefix=STAGES
// RUN: toptool opt %s --grad=checkpoint=nothing --simplify | FileCheck %s --check-prefix=AGAIN
// RUN: not toptool opt %s --grad=checkpoint=dot 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// CHECK-LABEL: @main(%arg0: !top<f32[n]>) -> (!top<f32[]>, !top<f32[n]>)
// CHECK:         top.exp
// CHECK-NOT:     top.exp

// STAGES-LABEL: @main.linear(
// STAGES-SAME:    %arg1: !top<f32[]> {top.linear}) -> (!top<f32[n]> {top.linear})
// STAGES-NEXT:    %[[CT:.*]] = top.broadcast %arg1
// STAGES-NEXT:    top.mul %[[CT]], %arg0

// AGAIN:      top.exp %arg0
// AGAIN:      %[[X:.*]] = top.barrier %arg0
// AGAIN-NEXT: top.exp %[[X]]

// UNKNOWN: unknown checkpointing 'dot'
func.func @main(%x: !top<f32[n]>) -> !top<f32[]> {
  %0 = top.exp %x : f32[n]
  %1 = top.reduce add %0 axes [0] : f32[n] -> f32[]
  return %1 : !top<f32[]>
}
