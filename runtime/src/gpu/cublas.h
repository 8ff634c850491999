// The little of cuBLAS that Top calls. Its headers come only with half a gigabyte of library, so
// the build does not need them. Where they are installed, the tests check this against them.
#pragma once

#include <top/dtype.h>

namespace top::gpu::cublas {

using Create = int(void** handle);
using Destroy = int(void* handle);
using SetStream = int(void* handle, void* stream);
using SetWorkspace = int(void* handle, void* workspace, std::size_t bytes);
using SetMathMode = int(void* handle, int mode);
using Multiply = int(void* handle, int transa, int transb, int m, int n, int k, const void* alpha,
                     const void* a, int a_type, int lda, long long stride_a, const void* b,
                     int b_type, int ldb, long long stride_b, const void* beta, void* c, int c_type,
                     int ldc, long long stride_c, int batch, int compute_type, int algorithm);

inline constexpr int out_of_memory = 3;
inline constexpr int plain = 0, transpose = 1;
inline constexpr int compute_f32 = 68, compute_f64 = 70;
inline constexpr int default_algorithm = -1;
/// No TF32, and no partial sums in half precision.
inline constexpr int full_precision_sums = 16;

constexpr int data_type(DType dtype) { return dtypes::info(dtype).cublas.value(); }

} // namespace top::gpu::cublas
