// Checks the runtime's own declarations of cuBLAS against NVIDIA's, where those are installed.
#if __has_include(<cublas_v2.h>)

#include "src/gpu/cublas.h"

#include <cublas_v2.h>
#include <type_traits>

namespace top::gpu::cublas {
namespace {

/// How a value is passed: an enum as an int, and any pointer alike.
template <class T>
using Passed =
    std::conditional_t<std::is_enum_v<T>, int, std::conditional_t<std::is_pointer_v<T>, void*, T>>;

template <class Result, class... Parameters>
auto convention(Result (*)(Parameters...)) -> Passed<Result> (*)(Passed<Parameters>...);

template <class Ours, auto Theirs>
constexpr bool matches =
    std::is_same_v<decltype(convention(std::declval<Ours*>())), decltype(convention(Theirs))>;

// An overload takes a `cudaDataType` for the type of the sums.
constexpr cublasStatus_t (*multiply)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                     int, const void*, const void*, cudaDataType, int, long long,
                                     const void*, cudaDataType, int, long long, const void*, void*,
                                     cudaDataType, int, long long, int, cublasComputeType_t,
                                     cublasGemmAlgo_t) = cublasGemmStridedBatchedEx;

static_assert(matches<Create, cublasCreate_v2> && matches<Destroy, cublasDestroy_v2>);
static_assert(matches<SetStream, cublasSetStream_v2> && matches<SetMathMode, cublasSetMathMode>);
static_assert(matches<SetWorkspace, cublasSetWorkspace_v2> && matches<Multiply, multiply>);
static_assert(out_of_memory == CUBLAS_STATUS_ALLOC_FAILED);
static_assert(plain == CUBLAS_OP_N && transpose == CUBLAS_OP_T);
static_assert(compute_f32 == CUBLAS_COMPUTE_32F && compute_f64 == CUBLAS_COMPUTE_64F);
static_assert(default_algorithm == CUBLAS_GEMM_DEFAULT);
static_assert(full_precision_sums == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
static_assert(data_type(f16) == CUDA_R_16F && data_type(bf16) == CUDA_R_16BF);
static_assert(data_type(f32) == CUDA_R_32F && data_type(f64) == CUDA_R_64F);

} // namespace
} // namespace top::gpu::cublas

#endif
