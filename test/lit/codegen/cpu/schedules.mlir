// DEFINE: %{plan} = toptool compile %s --arch x86-64-v3 --print-after=schedule
// RUN: %{plan} 2>&1 | FileCheck %s
// RUN: %{plan} --entry product --tune l2-bytes=65536,pack-lhs=1,register-rows=3,register-vectors=4 \
// RUN:   2>&1 | FileCheck %s --check-prefix=TUNED
// RUN: %{plan} --entry two --tune 1:max-lanes=1,max-lanes=4,max-tasks=2 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ONE

// Loops over dense arrays become one, and a small kernel is part of the entry function.
// CHECK-LABEL: entry small
// CHECK:       one tile, inline
// CHECK:       loops $0*$1 for 32 in 16 lanes unrolled
func.func @small(%x: !top<f32[4,8]>) -> !top<f32[4,8]> {
  %0 = top.neg %x : f32[4,8]
  return %0 : !top<f32[4,8]>
}

// The vectors run along the columns, which are contiguous, and not along the sum.
// CHECK-LABEL: entry columns
// CHECK:       tiles [{{[0-9]+}}] of [400], on the calling thread
// CHECK:       loops $0 for {{.*}}, $1 for 64 in 16 lanes
func.func @columns(%x: !top<f32[400,64]>) -> !top<f32[64]> {
  %0 = top.reduce add %x axes [0] : f32[400,64] -> f32[64]
  return %0 : !top<f32[64]>
}

// CHECK-LABEL: entry transposed
// CHECK:       loops $1 for 256 in 8 lanes, $0 for 16, transposing in registers
func.func @transposed(%x: !top<f32[256,128]>) -> !top<f32[128,256]> {
  %0 = top.transpose %x [1, 0] : f32[256,128] -> f32[128,256]
  return %0 : !top<f32[128,256]>
}

// The tasks follow from a symbolic size, and from nothing else.
// CHECK-LABEL: entry symbolic
// CHECK:       tiles [{{[0-9]+}}] of [n], in {{.*n.*}} tasks
func.func @symbolic(%x: !top<f32[n]>) -> !top<f32[n]> {
  %0 = top.exp %x : f32[n]
  return %0 : !top<f32[n]>
}

// CHECK-LABEL: entry product
// CHECK:       tiles [114,64] of [1024,1024], in 144 tasks
// CHECK:       register tile 6 x 16, blocks of 256 along K and 64 columns
// CHECK-NEXT:  lhs read in place
// CHECK-NEXT:  rhs read in place
// A smaller cache gives smaller packed blocks, and tiles as narrow as those.
// TUNED:       tiles [{{[0-9]+}},32] of [1024,1024]
// TUNED:       register tile 3 x 32, blocks of 256 along K and 32 columns
// TUNED-NEXT:  lhs packed
// TUNED-NEXT:  rhs packed into 32768 bytes
func.func @product(%a: !top<f32[1024,1024]>, %b: !top<f32[1024,1024]>) -> !top<f32[1024,1024]> {
  %0 = top.dot_general %a, %b contract [1] with [0] : f32[1024,1024], f32[1024,1024] -> f32[1024,1024]
  return %0 : !top<f32[1024,1024]>
}

// A setting for one kernel wins over one for all.
// ONE:      number 0
// ONE-NEXT: in 2 tasks
// ONE:      loops $0 for {{.*}} in 4 lanes
// ONE:      number 1
// ONE:      loops $0 for {{(up to )?[0-9]+$}}
func.func @two(%x: !top<f32[100000]>, %y: !top<f32[90000]>) -> (!top<f32[100000]>, !top<f32[90000]>) {
  %0 = top.exp %x : f32[100000]
  %1 = top.exp %y : f32[90000]
  return %0, %1 : !top<f32[100000]>, !top<f32[90000]>
}
