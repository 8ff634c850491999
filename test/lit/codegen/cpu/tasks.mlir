// Kernels of a millisecond's work or more have enough tasks for a large machine.
// RUN: toptool compile %s --arch x86-64-v3 --emit kernels | FileCheck %s
// RUN: toptool compile %s --arch x86-64-v4 --emit kernels | FileCheck %s

// CHECK-LABEL: entry square
// CHECK:       in 144 tasks
func.func @square(%a: !top<f32[1024,1024]>, %b: !top<f32[1024,1024]>) -> !top<f32[1024,1024]> {
  %0 = top.dot_general %a, %b contract [1] with [0] : f32[1024,1024], f32[1024,1024] -> f32[1024,1024]
  return %0 : !top<f32[1024,1024]>
}

// CHECK-LABEL: entry large
// CHECK:       in 144 tasks
func.func @large(%a: !top<f64[2048,2048]>) -> !top<f64[2048,2048]> {
  %0 = top.dot_general %a, %a contract [0] with [1] : f64[2048,2048], f64[2048,2048] -> f64[2048,2048]
  return %0 : !top<f64[2048,2048]>
}

// CHECK-LABEL: entry gram
// CHECK:       in 192 tasks
func.func @gram(%a: !top<f32[65536,256]>, %b: !top<f32[65536,256]>) -> !top<f32[256,256]> {
  %0 = top.dot_general %a, %b contract [0] with [0] : f32[65536,256], f32[65536,256] -> f32[256,256]
  return %0 : !top<f32[256,256]>
}

// CHECK-LABEL: entry narrow_gram
// CHECK:       in 128 tasks with partial results
func.func @narrow_gram(%a: !top<f32[1000000,32]>) -> !top<f32[32,32]> {
  %0 = top.dot_general %a, %a contract [0] with [0] : f32[1000000,32], f32[1000000,32] -> f32[32,32]
  return %0 : !top<f32[32,32]>
}

// CHECK-LABEL: entry sum
// CHECK:       in 128 tasks with partial results
func.func @sum(%x: !top<f32[16000000]>) -> !top<f32[]> {
  %0 = top.reduce add %x axes [0] : f32[16000000] -> f32[]
  return %0 : !top<f32[]>
}

// CHECK-LABEL: entry column_sums
// CHECK:       in 128 tasks with partial results
func.func @column_sums(%x: !top<f32[16000,1000]>) -> !top<f32[1000]> {
  %0 = top.reduce add %x axes [0] : f32[16000,1000] -> f32[1000]
  return %0 : !top<f32[1000]>
}

// CHECK-LABEL: entry running
// CHECK:       in 256 tasks
func.func @running(%x: !top<f32[16000000]>) -> !top<f32[16000000]> {
  %0 = top.cumulative add %x axis 0 : f32[16000000]
  return %0 : !top<f32[16000000]>
}

// CHECK-LABEL: entry histogram
// CHECK:       in 128 tasks
func.func @histogram(%x: !top<f32[100]>, %i: !top<i32[4000000,1]>, %u: !top<f32[4000000]>) -> !top<f32[100]> {
  %0 = top.scatter add %x[%i], %u <collapsed [0] indexed [0]> : f32[100], i32[4000000,1], f32[4000000]
  return %0 : !top<f32[100]>
}

// CHECK-LABEL: entry sparse
// CHECK:       in 256 tasks
func.func @sparse(%x: !top<f32[200000]>, %i: !top<i32[1000000,1]>, %u: !top<f32[1000000]>) -> !top<f32[200000]> {
  %0 = top.scatter add %x[%i], %u <collapsed [0] indexed [0]> : f32[200000], i32[1000000,1], f32[1000000]
  return %0 : !top<f32[200000]>
}

// CHECK-LABEL: entry segments
// CHECK:       in 256 tasks
func.func @segments(%x: !top<f32[10000,64]>, %i: !top<i32[200000,1]>, %u: !top<f32[200000,64]>) -> !top<f32[10000,64]> {
  %0 = top.scatter add %x[%i], %u <window [1] collapsed [0] indexed [0]> : f32[10000,64], i32[200000,1], f32[200000,64]
  return %0 : !top<f32[10000,64]>
}

// CHECK-LABEL: entry embeddings
// CHECK:       in 256 tasks
func.func @embeddings(%x: !top<f32[30000,1024]>, %i: !top<i32[16384,1]>, %u: !top<f32[16384,1024]>) -> !top<f32[30000,1024]> {
  %0 = top.scatter add %x[%i], %u <window [1] collapsed [0] indexed [0]> : f32[30000,1024], i32[16384,1], f32[16384,1024]
  return %0 : !top<f32[30000,1024]>
}
