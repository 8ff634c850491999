// The little of rocBLAS that Top calls. Debian 12 does not have its headers.
#pragma once

#include "src/gpu/vendor.h"

namespace top::gpu {

class Rocblas {
public:
  static constexpr int out_of_memory = 5;

  /// Stays closed if the library does not load or start, or has no kernels for the chip.
  Rocblas(int hip_major_version, std::string_view chip, void* stream);

  [[nodiscard]] bool is_open() const { return handle_ != nullptr; }
  /// Returns 0, or the library's status.
  [[nodiscard]] int multiply(const Gemm& gemm) const;

private:
  void* handle_ = nullptr;
  int (*multiply_)(void* handle, int transa, int transb, int m, int n, int k, const void* alpha,
                   const void* a, int a_type, int lda, std::int64_t stride_a, const void* b,
                   int b_type, int ldb, std::int64_t stride_b, const void* beta, const void* c,
                   int c_type, int ldc, std::int64_t stride_c, void* d, int d_type, int ldd,
                   std::int64_t stride_d, int batch, int compute_type, int algorithm,
                   std::int32_t solution, std::uint32_t flags) = nullptr;
};

} // namespace top::gpu
