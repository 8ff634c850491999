#include "src/gpu/rocblas.h"

#include <top/error.h>

#include <fmt/core.h>

#include <cctype>
#include <dlfcn.h>
#include <filesystem>

namespace top::gpu {
namespace {

namespace fs = std::filesystem;

/// rocBLAS ends the process at its first product unless Tensile has kernels for the chip. Their
/// files have its name, and lie in the folder `rocblas` beside the library that holds `symbol`.
bool has_kernels(const void* symbol, std::string_view chip) {
  Dl_info library;
  if (dladdr(symbol, &library) == 0) return false;
  const char* chosen = std::getenv("ROCBLAS_TENSILE_LIBPATH"); // NOLINT(concurrency-mt-unsafe)
  const fs::path folder =
      chosen != nullptr ? chosen : fs::path(library.dli_fname).parent_path() / "rocblas";
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder, error), end; file != end;
       file.increment(error)) {
    const std::string name = file->path().filename();
    const std::size_t at = name.find(chip);
    if (name.starts_with("TensileLibrary") && at != std::string::npos &&
        std::isalnum(static_cast<unsigned char>(name[at + chip.size()])) == 0)
      return true;
  }
  return false;
}

} // namespace

// Only the rocBLAS of the same release uses this HIP, and so understands its stream.
Rocblas::Rocblas(int hip_major_version, std::string_view chip, void* stream) {
  const std::string name = fmt::format("librocblas.so.{}", hip_major_version - 2),
                    path = "/opt/rocm/lib/" + name;
  int (*create)(void**) = nullptr;
  int (*destroy)(void*) = nullptr;
  int (*set_stream)(void*, void*) = nullptr;
  int (*set_atomics_mode)(void*, int) = nullptr;
  try {
    const VendorLibrary library(
        {name.c_str(), path.c_str(), hip_major_version == 5 ? "librocblas.so.0" : name.c_str()});
    library.bind(create, "rocblas_create_handle");
    library.bind(destroy, "rocblas_destroy_handle");
    library.bind(set_stream, "rocblas_set_stream");
    library.bind(set_atomics_mode, "rocblas_set_atomics_mode");
    library.bind(multiply_, "rocblas_gemm_strided_batched_ex");
  } catch (const Error&) {
    return;
  }
  void* handle = nullptr;
  if (!has_kernels(reinterpret_cast<const void*>(create), chip) || create(&handle) != 0) return;
  // Atomic sums would differ from run to run.
  constexpr int no_atomics = 0;
  if (set_stream(handle, stream) == 0 && set_atomics_mode(handle, no_atomics) == 0)
    handle_ = handle;
  else
    destroy(handle);
}

int Rocblas::multiply(const Gemm& g) const {
  constexpr int plain = 111, transpose = 112, done_slowly = 7;
  const auto type = [](DType dtype) { return dtypes::info(dtype).rocblas.value(); };
  const int status =
      multiply_(handle_, g.transpose_a ? transpose : plain, g.transpose_b ? transpose : plain, g.m,
                g.n, g.k, g.one, g.a, type(g.dtype), g.lda, g.stride_a, g.b, type(g.dtype), g.ldb,
                g.stride_b, g.zero, g.c, type(g.result_dtype), g.m, g.stride_c, g.c,
                type(g.result_dtype), g.m, g.stride_c, g.batch, type(g.sum_dtype), 0, 0, 0);
  return status == done_slowly ? 0 : status;
}

} // namespace top::gpu
