// Checks the runtime's own declarations of cuBLAS and NCCL against NVIDIA's, where those are
// installed.
#include "mpi/nccl_api.h"
#include "src/gpu/cublas.h"

#include <type_traits>

namespace {

/// How a value is passed: an enum as an int, any pointer alike, and a struct as its bytes.
template <class T>
using Passed = std::conditional_t<
    std::is_enum_v<T>, int,
    std::conditional_t<std::is_pointer_v<T>, void*,
                       std::conditional_t<std::is_class_v<T>, std::array<char, sizeof(T)>, T>>>;

template <class Result, class... Parameters>
auto convention(Result (*)(Parameters...)) -> Passed<Result> (*)(Passed<Parameters>...);

template <class Ours, auto Theirs>
constexpr bool matches =
    std::is_same_v<decltype(convention(std::declval<Ours*>())), decltype(convention(Theirs))>;

} // namespace

#if __has_include(<nccl.h>) && __has_include(<cuda_fp16.h>) && __has_include(<nv/target>)
#include <nccl.h>

namespace top::replicas::nccl {

static_assert(matches<GetErrorString, ncclGetErrorString> && matches<GetUniqueId, ncclGetUniqueId>);
static_assert(matches<CommInitRank, ncclCommInitRank> && matches<Group, ncclGroupStart> &&
              matches<Group, ncclGroupEnd>);
static_assert(matches<Reduce, ncclAllReduce> && matches<Reduce, ncclReduceScatter>);
static_assert(matches<AllGather, ncclAllGather> && matches<Broadcast, ncclBroadcast>);
static_assert(matches<Send, ncclSend> && matches<Recv, ncclRecv>);
static_assert(sum == ncclSum && prod == ncclProd && max == ncclMax && min == ncclMin);
static_assert(int8 == ncclInt8 && uint8 == ncclUint8 && int32 == ncclInt32 && uint32 == ncclUint32);
static_assert(int64 == ncclInt64 && uint64 == ncclUint64 && float32 == ncclFloat32 &&
              float64 == ncclFloat64);

} // namespace top::replicas::nccl
#endif

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>

namespace top::gpu::cublas {
namespace {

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
