// Preparing a call makes the tables and the memory that its transforms and LAPACK need, with each of
// OpenBLAS's kernels that this CPU can run. Some allocate for the last few rows of a small product.
// REQUIRES: unsanitized
// RUN: toptool compile %s -o %t.topx
// RUN: for core in "" %core_types; do \
// RUN:   env ${core:+OPENBLAS_CORETYPE=$core} count_real_time %t.topx n 131 10 | FileCheck %s || exit 1; \
// RUN: done
// CHECK: prepared: 0 allocations, {{[0-9]+}} locks, 0 system calls
// CHECK: answers: the same

// The application may have OpenBLAS too.
// RUN: env LD_PRELOAD=libopenblas.so.0 count_real_time %t.topx n 131 10 | FileCheck %s

func.func @main(%a: !top<f32[n,n]>) -> (!top<f32[n]>, !top<f32[n,n]>) {
  %half = top.fft rfft %a : f32[n,n] -> c64[n,n floordiv 2 + 1]
  %back = top.fft irfft %half : c64[n,n floordiv 2 + 1] -> f32[n,n]
  %u, %s, %vh = top.svd %back : f32[n,n] -> f32[n,n], f32[n], f32[n,n]
  %lu, %pivots, %order = top.lu %u : f32[n,n] -> f32[n,n], i32[n], i32[n]
  return %s, %lu : !top<f32[n]>, !top<f32[n,n]>
}
