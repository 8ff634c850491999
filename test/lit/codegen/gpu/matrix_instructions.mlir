// RUN: toptool compile %s --target cuda --arch sm_80 --emit asm -o - | FileCheck %s --check-prefix=PTX
// RUN: toptool compile %s --target rocm --arch gfx90a --emit asm -o - | FileCheck %s --check-prefix=CDNA
// RUN: toptool compile %s --target rocm --arch gfx1100 --emit asm -o - | FileCheck %s --check-prefix=RDNA
// RUN: toptool compile %s --target cuda --arch sm_75 --emit asm -o - | FileCheck %s --check-prefix=OLD

// OLD-NOT: mma.sync
// OLD:     fma.rn.f32
// OLD-NOT: mma.sync

// PTX:  ld.shared.v4
// PTX:  mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
// CDNA: v_mfma_f32_16x16x16f16
// RDNA: v_wmma_f32_16x16x16_f16
func.func @halves(%a: !top<f16[128,64]>) -> !top<f16[128,128]> {
  %0 = top.dot_general %a, %a contract [1] with [1] : f16[128,64], f16[128,64] -> f16[128,128]
  return %0 : !top<f16[128,128]>
}

// PTX:  mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
// CDNA: v_mfma_f32_16x16x16bf16_1k
// RDNA: v_wmma_f32_16x16x16_bf16
func.func @brain_floats(%a: !top<bf16[64,64]>) -> !top<bf16[64,64]> {
  %0 = top.dot_general %a, %a contract [1] with [0] : bf16[64,64], bf16[64,64] -> bf16[64,64]
  return %0 : !top<bf16[64,64]>
}

// PTX:  dp4a.s32.s32
// CDNA: v_dot4
// RDNA: v_dot4_i32_iu8
func.func @bytes(%a: !top<i8[64,64]>) -> !top<i32[64,64]> {
  %wide = top.convert %a : i8[64,64] -> i32[64,64]
  %0 = top.dot_general %wide, %wide contract [1] with [1] : i32[64,64], i32[64,64] -> i32[64,64]
  return %0 : !top<i32[64,64]>
}
