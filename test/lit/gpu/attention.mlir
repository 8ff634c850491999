// Attention of length 4,096 and its gradient take less than 100 MB beside their arguments.
// RUN: toptool compile %s --target cuda -o %t.topx && toptool inspect %t.topx | FileCheck %s
// RUN: toptool compile %s --grad=0,1,2 --target cuda -o %t.topx && toptool inspect %t.topx | FileCheck %s
// RUN: toptool compile %s --grad=0,1,2 --target spirv -o %t.topx && toptool inspect %t.topx | FileCheck %s
// CHECK: arena {{([0-9]{1,8})}} bytes
func.func @main(%q: !top<bf16[8,4096,64]>, %k: !top<bf16[8,4096,64]>, %v: !top<bf16[8,4096,64]>) -> !top<f32[]> {
  %0 = top.convert %q : bf16[8,4096,64] -> f32[8,4096,64]
  %1 = top.convert %k : bf16[8,4096,64] -> f32[8,4096,64]
  %scores = top.dot_general %0, %1 contract [2] with [2] batch [0] with [0] : f32[8,4096,64], f32[8,4096,64] -> f32[8,4096,4096]
  %2 = top.reduce max %scores axes [2] : f32[8,4096,4096] -> f32[8,4096]
  %3 = top.broadcast %2 axes [0, 1] : f32[8,4096] -> f32[8,4096,4096]
  %4 = top.sub %scores, %3 : f32[8,4096,4096]
  %powers = top.exp %4 : f32[8,4096,4096]
  %5 = top.reduce add %powers axes [2] : f32[8,4096,4096] -> f32[8,4096]
  %6 = top.broadcast %5 axes [0, 1] : f32[8,4096] -> f32[8,4096,4096]
  %7 = top.div %powers, %6 : f32[8,4096,4096]
  %weights = top.convert %7 : f32[8,4096,4096] -> bf16[8,4096,4096]
  %8 = top.dot_general %weights, %v contract [2] with [1] batch [0] with [0] : bf16[8,4096,4096], bf16[8,4096,64] -> bf16[8,4096,64]
  %9 = top.convert %8 : bf16[8,4096,64] -> f32[8,4096,64]
  %10 = top.mul %9, %9 : f32[8,4096,64]
  %loss = top.reduce add %10 axes [0, 1, 2] : f32[8,4096,64] -> f32[]
  return %loss : !top<f32[]>
}
