// A row's threads load vectors, combine within a subgroup by shuffles, and then through shared memory.
// RUN: toptool compile %s --target cuda --emit asm -o - | FileCheck %s --check-prefix=PTX
// RUN: toptool compile %s --target rocm --arch gfx90a --emit asm -o - | FileCheck %s --check-prefix=AMD
// RUN: toptool compile %s --target spirv --emit asm -o - | FileCheck %s --check-prefix=SPIRV

// PTX:         .shared
// PTX:         ld.global.v4
// PTX-COUNT-5: shfl.sync.bfly
// PTX-NOT:     shfl
// PTX:         st.shared
// PTX:         bar{{.*}}sync
// PTX:         ld.shared

// AMD:         global_load_dwordx4
// AMD-COUNT-6: ds_bpermute_b32
// AMD-NOT:     ds_bpermute_b32
// AMD:         ds_write_b32
// AMD:         s_barrier
// AMD:         ds_read

// SPIRV:         OpVariable {{.*}} Workgroup
// SPIRV:         OpLoad %v4float {{.*}} Aligned 16
// SPIRV-COUNT-3: OpGroupNonUniformShuffleXor
// SPIRV-NOT:     OpGroupNonUniformShuffleXor
// SPIRV:         OpControlBarrier
func.func @main(%x: !top<f32[512,8192]>) -> !top<f32[512]> {
  %0 = top.reduce add %x axes [1] : f32[512,8192] -> f32[512]
  return %0 : !top<f32[512]>
}
