// With a LAPACK that is not OpenBLAS, a call allocates nothing or cannot be prepared.
// REQUIRES: unsanitized
// RUN: toptool compile %s -o %t.topx
// DEFINE: %{malloc} = env TOP_LAPACK=%libraries/libtop_test_lapack_malloc.so
// RUN: %{malloc} LAPACK_BYTES=1000 count_real_time %t.topx n 20 | FileCheck %s
// CHECK: prepared: 0 allocations, {{[0-9]+}} locks, 0 system calls
// RUN: %{malloc} LAPACK_BYTES=1000000 not count_real_time %t.topx n 20 2>&1 | FileCheck %s --check-prefix=MORE
// RUN: %{malloc} LAPACK_KEEPS=1 not count_real_time %t.topx n 20 2>&1 | FileCheck %s --check-prefix=MORE
// MORE: this LAPACK allocates more than a prepared call sets aside for it
// RUN: env TOP_LAPACK=%libraries/libtop_test_lapack_calloc.so not count_real_time %t.topx n 20 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: prepare: this LAPACK calls calloc, so a run might allocate

func.func @main(%a: !top<f32[n,n]>) -> !top<f32[n,n]> {
  %l = top.cholesky %a : f32[n,n]
  return %l : !top<f32[n,n]>
}
