// A quantised product runs on each target's integer dot instructions, for few rows and for many.
// RUN: toptool compile %s --arch x86-64-v3 --emit asm | FileCheck %s -DDOT=vpmaddubsw -DVECTOR=ymm
// RUN: toptool compile %s --arch alderlake --emit asm | FileCheck %s -DDOT=vpdpbusd -DVECTOR=ymm
// RUN: toptool compile %s --arch znver4 --emit asm | FileCheck %s -DDOT=vpdpbusd -DVECTOR=zmm
// RUN: toptool compile %s --arch aarch64 --emit asm | FileCheck %s -DDOT=adalp -DVECTOR=8h
// RUN: toptool compile %s --arch neoverse-n1 --emit asm | FileCheck %s -DDOT=sdot -DVECTOR=16b
// CHECK:         few_q8_1_q4_0_8:
// CHECK-COUNT-4: [[DOT]]{{.*}}[[VECTOR]]
// CHECK:         many_q8_1_q4_0_8_{{[0-9x]+}}:
// CHECK-COUNT-8: [[DOT]]{{.*}}[[VECTOR]]

// A thread has 8 words of a block for few rows, and 16 times as many for many.
// RUN: toptool compile %s --target cuda --emit asm | FileCheck %s --check-prefix=GPU -DDOT=dp4a.s32.s32
// RUN: toptool compile %s --target rocm --arch gfx90a --emit asm | FileCheck %s --check-prefix=GPU -DDOT=v_dot4
// RUN: toptool compile %s --target rocm --arch gfx1100 --emit asm | FileCheck %s --check-prefix=GPU -DDOT=v_dot4_i32_iu8
// RUN: toptool compile %s --target spirv --emit asm | FileCheck %s --check-prefix=GPU -DDOT=OpSDot
// GPU-COUNT-136: [[DOT]]

// Without them, it shifts and multiplies.
// RUN: toptool compile %s --target rocm --arch gfx900 --emit asm | not grep v_dot4
// RUN: toptool compile %s --target spirv --arch vulkan1.2:shaderIntegerDotProduct- --emit asm > %t
// RUN: not grep OpSDot %t
func.func @main(%x: !top<q8_1[n,256]>, %w: !top<q4_0[64,256]>) -> !top<f32[n,64]> {
  %0 = top.quantized_dot %x, %w : q8_1[n,256], q4_0[64,256] -> f32[n,64]
  return %0 : !top<f32[n,64]>
}
