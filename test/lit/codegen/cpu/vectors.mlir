// Each architecture gets its own full vectors, in loops and in the register tile of a product.
// RUN: toptool compile %s --arch x86-64-v3 --emit asm -o - | FileCheck %s --check-prefix=AVX2
// RUN: toptool compile %s --arch x86-64-v4 --emit asm -o - | FileCheck %s --check-prefix=AVX512
// RUN: toptool compile %s --arch aarch64 --emit asm -o - | FileCheck %s --check-prefix=NEON

// AVX2:            vsqrtps {{.*}}%ymm
// AVX2-LABEL:      tile_f32_6x16{{.*}}:
// AVX2-COUNT-12:   vfmadd{{[0-9]+}}ps %ymm
// AVX512:          vsqrtps {{.*}}%zmm
// AVX512-LABEL:    tile_f32_6x64{{.*}}:
// AVX512-COUNT-24: vfmadd{{[0-9]+}}ps %zmm
// NEON:            fsqrt v{{[0-9]+}}.4s
// NEON-LABEL:      tile_f32_6x16{{.*}}:
// NEON-COUNT-24:   fmla v{{[0-9]+}}.4s
func.func @main(%a: !top<f32[384,384]>) -> !top<f32[384,384]> {
  %0 = top.sqrt %a : f32[384,384]
  %1 = top.dot_general %a, %0 contract [1] with [0] : f32[384,384], f32[384,384] -> f32[384,384]
  return %1 : !top<f32[384,384]>
}
