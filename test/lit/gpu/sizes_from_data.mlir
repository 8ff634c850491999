// The host reads a size that a kernel computed, and gives it to the next ones.
// RUN: toptool compile %s --target spirv -o %t.topx
// RUN: toprun %t.topx --device vulkan --input 5xf32=1,4,9,16,25 2xi32=1,3 | FileCheck %s
// CHECK: f32[3] = [3, 5, 7]
// CHECK: f32[] = 15
// RUN: %exits 1 toprun %t.topx --device vulkan --input 5xf32=1,4,9,16,25 2xi32=0,0 | grep slice

func.func @main(%x: !top<f32[n]>, %counts: !top<i32[2]>) -> (!top<f32[k - 1]>, !top<f32[]>) {
  %count = top.reduce add %counts axes [0] : i32[2] -> i32[]
  top.define_size k = %count at_most n : i32[]
  %later = top.slice %x from [1] to [k] by [1] : f32[n] -> f32[k - 1]
  %earlier = top.slice %x from [0] to [k - 1] by [1] : f32[n] -> f32[k - 1]
  %steps = top.sub %later, %earlier : f32[k - 1]
  %sum = top.reduce add %steps axes [0] : f32[k - 1] -> f32[]
  return %steps, %sum : !top<f32[k - 1]>, !top<f32[]>
}
