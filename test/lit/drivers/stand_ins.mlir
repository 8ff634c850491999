// The stand-ins run the IR that they are given, and notice what a GPU would not forgive.
// RUN: rm -rf %t && mkdir -p %t/ir
// RUN: env TOP_DUMP_DIR=%t/ir toptool compile %s --arch sm_90,gfx90a -o %t/m.topx
// DEFINE: %{with} = rm -rf %t/edited && cp -r %t/ir %t/edited && sed -i %t/edited/*.ll -e
// DEFINE: %{run} = env TOP_DUMP_DIR=%t/edited with_stand_ins toprun %t/m.topx --input 2048xf32=1 --device

// RUN: %{with} '' && %{run} cuda | FileCheck %s && %{run} rocm | FileCheck %s
// CHECK: f32[] = 2048

// RUN: %{with} '/call void @llvm.*barrier/d'
// RUN: not %{run} cuda 2>&1 | FileCheck %s --check-prefix=RACE
// RUN: not %{run} rocm 2>&1 | FileCheck %s --check-prefix=RACE
// RACE: races with a {{read|write}}, in thread

// RUN: %{with} '/load.*addrspace(1)/s/align [0-9]*/align 64/'
// RUN: not %{run} cuda 2>&1 | FileCheck %s --check-prefix=ALIGN
// ALIGN: an address is misaligned, in thread
// ALIGN: toprun: {{.*}}CUDA_ERROR_ILLEGAL_ADDRESS{{.*}} cuda cannot be used again in this process

// RUN: %{with} '/addrspace(3) global/s/\[[0-9]* x/[1 x/'
// RUN: not %{run} rocm 2>&1 | FileCheck %s --check-prefix=BOUNDS
// BOUNDS: an address is out of bounds, in thread
// BOUNDS: toprun: {{.*}}the GPU used the illegal address {{.*}}; rocm cannot be used again in this process

// What the driver says of the code reaches the user.
// RUN: %{with} 's/sreg.tid.x/sreg.clock/'
// RUN: not %{run} cuda 2>&1 | FileCheck %s --check-prefix=LOG
// LOG: cuModuleLoadDataEx failed{{.*}}: the stand-ins do not know llvm.nvvm.read.ptx.sreg.clock

// RUN: not %{run} cuda:1 2>&1 | FileCheck %s --check-prefix=OLDER
// OLDER: the code is for sm_90, and the device is sm_80
// RUN: not %{run} rocm:1 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: the code is for gfx90a, and the device is gfx1100

// RUN: with_stand_ins toptool bench %s --input 2048xf32=1 --seconds=0 --profile --device cuda | FileCheck %s --check-prefix=PROFILE
// RUN: with_stand_ins toptool bench %s --input 2048xf32=1 --seconds=0 --profile --device rocm | FileCheck %s --check-prefix=PROFILE
// RUN: toptool bench %s --input 2048xf32=1 --seconds=0 --profile --device vulkan | FileCheck %s --check-prefix=PROFILE
// PROFILE: 100.0%{{.*}}reduce

func.func @main(%x: !top<f32[2048]>) -> !top<f32[]> {
  %sum = top.reduce add %x axes [0] : f32[2048] -> f32[]
  return %sum : !top<f32[]>
}
