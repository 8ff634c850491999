// DEFINE: %{plan} = toptool compile %s --arch sm_80 --emit kernels
// RUN: %{plan} | FileCheck %s
// RUN: %{plan} --tune workgroup-rows=32,workgroup-columns=128,k-splits=2,1:team-threads=4 \
// RUN:   --tune library-products=1000,transpose-side=16 | FileCheck %s --check-prefix=TUNED

// CHECK-NOT: library
// CHECK:     launch product {{.*}}: tiles of {{[0-9]+ x [0-9]+}} in f32
// CHECK:     launch reduction {{.*}}: vectors of 4, adjacent teams of {{32|64}}
// TUNED:     call the library on f32, or else
// TUNED:     launch product {{.*}}: tiles of 32 x 128 in f32, {{.*}}, K in 2 parts
// TUNED:     number 1
// TUNED:     launch reduction {{.*}}: vectors of 4, adjacent teams of 4
func.func @main(%a: !top<f32[256,256]>, %x: !top<f32[4096,1024]>) -> (!top<f32[256,256]>, !top<f32[4096]>) {
  %0 = top.dot_general %a, %a contract [1] with [0] : f32[256,256], f32[256,256] -> f32[256,256]
  %1 = top.reduce add %x axes [1] : f32[4096,1024] -> f32[4096]
  return %0, %1 : !top<f32[256,256]>, !top<f32[4096]>
}

// CHECK: launch transpose {{.*}}: tiles of 32 x 32
// TUNED: launch transpose {{.*}}: tiles of 16 x 16
func.func @transposed(%x: !top<f32[256,128]>) -> !top<f32[128,256]> {
  %0 = top.transpose %x [1, 0] : f32[256,128] -> f32[128,256]
  return %0 : !top<f32[128,256]>
}
