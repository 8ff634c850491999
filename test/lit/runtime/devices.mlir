// RUN: toptool devices --json | FileCheck %s --check-prefix=JSON
// JSON:      "backend": "cpu",
// JSON-NEXT: "compiled": true,
// JSON-NEXT: "devices": [
// JSON-NEXT: "cpu:0"
// JSON-NEXT: ],
// JSON-NEXT: "reason": "",
// JSON-NEXT: "status": "ready"
// JSON:      "backend": "cuda"
// JSON:      "backend": "rocm"
// JSON:      "backend": "vulkan"

// One module for several devices, of which the run chooses one.
// RUN: toptool compile %s --target cpu,spirv,cuda --arch sm_80,sm_90 --donate=0 -o %t.topx
// RUN: toptool inspect %t.topx --entry main | FileCheck %s --check-prefix=TARGETS
// TARGETS: donated argument 0, which becomes result 0
// TARGETS: gpu vulkan
// TARGETS: gpu cuda sm_80
// TARGETS: gpu cuda sm_90
// RUN: toprun %t.topx --input 3xf32=1,2,3 | FileCheck %s
// RUN: toprun %t.topx --input 3xf32=1,2,3 --device vulkan | FileCheck %s
// CHECK: f32[3] = [1, 4, 9]
// RUN: toprun %t.topx --input 3xf32=1,2,3 --device vulkan:0 --entry total | FileCheck %s --check-prefix=TOTAL
// TOTAL: f32[] = 6

// RUN: toptool compile %s --target spirv -o %t.gpu.topx
// RUN: not toprun %t.gpu.topx --input 3xf32=0 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: the module has no code for cpu:0, only for vulkan

func.func @main(%x: !top<f32[n]>) -> !top<f32[n]> {
  %square = top.mul %x, %x : f32[n]
  return %square : !top<f32[n]>
}

func.func @total(%x: !top<f32[n]>) -> !top<f32[]> {
  %sum = top.reduce add %x axes [0] : f32[n] -> f32[]
  return %sum : !top<f32[]>
}
