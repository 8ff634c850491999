// RUN: rm -rf %t && mkdir %t

// Division and roots are correctly rounded, and nothing calls a vendor's device library.
// RUN: toptool compile %s --target cuda --emit asm | FileCheck %s --check-prefix=PTX --implicit-check-not=.extern
// PTX: .target sm_80
// PTX: .entry
// PTX: ld.global
// PTX: div.rn.f32
// PTX: sqrt.rn.f32

// RUN: toptool compile %s --target cuda --arch sm_90 --emit llvm | FileCheck %s --check-prefix=NVVM
// NVVM: nvptx64-nvidia-cuda
// NVVM: define ptx_kernel

// RUN: toptool compile %s --target rocm --arch gfx1100 --emit asm | FileCheck %s --check-prefix=AMD --implicit-check-not=hostcall --implicit-check-not=__oc
// AMD: amdgcn-amd-amdhsa--gfx1100
// AMD: .amdhsa_code_object_version 5
// AMD: global_load
// AMD: v_div_fixup_f32
// AMD: .wavefront_size: 32
// RUN: toptool compile %s --target rocm --emit binary -o %t/code.hsaco
// RUN: llvm-readelf --file-header %t/code.hsaco | FileCheck %s --check-prefix=ELF
// ELF: Shared object
// ELF: gfx90a

// RUN: toptool compile %s --target spirv --emit asm | FileCheck %s --check-prefix=SPIRV --implicit-check-not=DescriptorSet --implicit-check-not=Float64
// SPIRV: OpMemoryModel PhysicalStorageBuffer64
// SPIRV: OpEntryPoint GLCompute
// SPIRV: SignedZeroInfNanPreserve 32
// SPIRV: NoContraction
// SPIRV: PushConstant

// RUN: %exits 1 toptool compile %s --target cuda --arch sm_35 --emit asm | grep 'use sm_70 or later'
// RUN: %exits 1 toptool compile %s --target rocm --arch gfx803 --emit asm | grep 'use gfx900 or later'
// RUN: %exits 1 toptool compile %s --target spirv --arch vulkan1.2:subgroup7 --emit asm | grep 'use vulkan1.2'

// A module for no GPU in particular runs on this one, on the runtime alone.
// RUN: toptool compile %s --target spirv -o %t/module.topx
// RUN: toprun %t/module.topx --device vulkan --input 3xf32=8,-0,inf 3xf32=2,1,1 | FileCheck %s --check-prefix=RESULT
// RESULT: f32[3] = [2, -0, inf]

// RUN: env TOP_DUMP_DIR=%t toptool compile %s --target cuda -o %t/module.topx
// RUN: grep -q ptx_kernel %t/*.ll && grep -q .entry %t/*.ptx

func.func @main(%x: !top<f32[n]>, %y: !top<f32[n]>) -> !top<f32[n]> {
  %ratio = top.div %x, %y : f32[n]
  %root = top.sqrt %ratio : f32[n]
  return %root : !top<f32[n]>
}
