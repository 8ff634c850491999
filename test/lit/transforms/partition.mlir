// RUN: toptool opt %s --partition | FileCheck %s
// RUN: toptool inspect %s | FileCheck %s --check-prefix=INSPECT
// RUN: not toptool run %s --input 6x4xf32=1 4xf32=1 2>&1 | FileCheck %s --check-prefix=ALONE

// Each replica multiplies its three rows, and only their sum is sent.
// CHECK:      top.dot_general {{.*}} : f32[3,4], f32[4] -> f32[3]
// CHECK:      top.collective all_reduce add({{.*}}) of 2 : f32[]
// CHECK-NOT:  top.collective

// INSPECT: collective all_reduce add of 2: 4 bytes, for partition.mlir:[[@LINE+6]]
// ALONE: the program is for 2 replicas, but 1 is running

func.func @main(%x: !top<f32[6,4]>, %w: !top<f32[4]>) -> !top<f32[]> {
  %rows = top.distribute %x cuts [[0, 1], []] : f32[6,4] -> f32[6,4]
  %y = top.dot_general %rows, %w contract [1] with [0] : f32[6,4], f32[4] -> f32[6]
  %total = top.reduce add %y axes [0] : f32[6] -> f32[]
  return %total : !top<f32[]>
}
