// RUN: toptool compile %s --target cuda --emit kernels -o - | FileCheck %s

// A chain of row reductions is one launch, with what lies between them in shared memory.
// CHECK-LABEL: entry softmax
// CHECK:         launch rows on 1024 x 256 threads sharing {{1[67][0-9]+}} bytes
// CHECK-NOT:     launch
func.func @softmax(%x: !top<f32[4096,1024]>) -> !top<f32[4096,1024]> {
  %e = top.exp %x : f32[4096,1024]
  %sums = top.reduce add %e axes [1] : f32[4096,1024] -> f32[4096]
  %wide = top.broadcast %sums axes [0] : f32[4096] -> f32[4096,1024]
  %0 = top.div %e, %wide : f32[4096,1024]
  return %0 : !top<f32[4096,1024]>
}

// A long sum stays in f32, and many workgroups share it.
// CHECK-LABEL: entry total
// CHECK-NOT:     f64
// CHECK:         launch reduction on {{[0-9][0-9][0-9]+}} x 256 threads
// CHECK-NEXT:    launch reduction on 1 x
func.func @total(%x: !top<f32[4000000]>) -> !top<f32[]> {
  %0 = top.reduce add %x axes [0] : f32[4000000] -> f32[]
  return %0 : !top<f32[]>
}

// Small kernels share a launch even if they share no array.
// CHECK-LABEL: entry small
// CHECK:         launch rows on 1 x
// CHECK-NOT:     launch
func.func @small(%x: !top<f64[6,6]>, %y: !top<f64[2]>) -> (!top<f64[6]>, !top<f64[2]>) {
  %0 = top.reduce max %x axes [0] : f64[6,6] -> f64[6]
  %1 = top.mul %y, %y : f64[2]
  return %0, %1 : !top<f64[6]>, !top<f64[2]>
}

// CHECK-LABEL: entry transposed
// CHECK:         launch transpose on 256 x 256 threads sharing 4224 bytes
func.func @transposed(%x: !top<f32[512,512]>) -> !top<f32[512,512]> {
  %0 = top.transpose %x [1, 0] : f32[512,512] -> f32[512,512]
  return %0 : !top<f32[512,512]>
}

// CHECK-LABEL: entry epilogue
// CHECK-NOT:     library
// CHECK:         launch product
// CHECK-NOT:     launch
func.func @epilogue(%a: !top<f32[2048,32]>, %b: !top<f32[32,1024]>) -> !top<f32[2048,1024]> {
  %0 = top.dot_general %a, %b contract [1] with [0] : f32[2048,32], f32[32,1024] -> f32[2048,1024]
  %1 = top.tanh %0 : f32[2048,1024]
  return %1 : !top<f32[2048,1024]>
}

// The operands are never widened in memory, and the library's result needs no second pass.
// CHECK-LABEL: entry large_halves
// CHECK-NOT:     launch
// CHECK:         call the library on bf16, or else
// CHECK-NEXT:    launch product on 256 x 256 threads
// CHECK-NOT:     launch
func.func @large_halves(%a: !top<bf16[2048,2048]>) -> !top<bf16[2048,2048]> {
  %0 = top.dot_general %a, %a contract [1] with [1]
      : bf16[2048,2048], bf16[2048,2048] -> bf16[2048,2048]
  return %0 : !top<bf16[2048,2048]>
}

// CHECK-LABEL: entry running
// CHECK:         launch chunk sums on {{[0-9][0-9]+}} x 256 threads
// CHECK-NEXT:    launch scan
func.func @running(%x: !top<f32[1000000]>) -> !top<f32[1000000]> {
  %0 = top.cumulative add %x axis 0 : f32[1000000]
  return %0 : !top<f32[1000000]>
}
