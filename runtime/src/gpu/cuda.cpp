// NVIDIA's GPUs, through the driver API. Work goes to one stream in the device's primary context,
// which the CUDA runtime and the libraries on it use too.
#include "src/gpu/queue.h"

#ifdef TOP_HAS_CUDA

#include "src/gpu/cublas.h"
#include "src/gpu/stream_queue.h"

#include <top/error.h>

#include <fmt/core.h>

#include <charconv>
#include <cuda.h>
#include <optional>

// The versioned symbol needs a driver for CUDA 12.8, and has the same type.
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" decltype(cuEventElapsedTime_v2) cuEventElapsedTime;
#endif

// The versioned symbol needs a driver for CUDA 12.
#undef cuGraphAddKernelNode
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" CUresult cuGraphAddKernelNode(CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                                         const CUDA_KERNEL_NODE_PARAMS_v1*);

// clang-format off
#define TOP_CUDA_FUNCTIONS(X)                                                                      \
  X(cuCtxPopCurrent) X(cuCtxPushCurrent) X(cuDeviceGet) X(cuDeviceGetAttribute)                    \
  X(cuDeviceGetCount) X(cuDeviceGetName) X(cuDevicePrimaryCtxRetain) X(cuDeviceTotalMem)           \
  X(cuEventCreate) X(cuEventElapsedTime) X(cuEventQuery) X(cuEventRecord) X(cuGetErrorName)        \
  X(cuGetErrorString) X(cuGraphAddKernelNode) X(cuGraphAddMemcpyNode) X(cuGraphAddMemsetNode)      \
  X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuGraphInstantiateWithFlags)          \
  X(cuGraphLaunch) X(cuInit) X(cuLaunchKernel) X(cuMemAlloc) X(cuMemAllocManaged) X(cuMemFree)     \
  X(cuMemFreeHost) X(cuMemHostAlloc) X(cuMemcpyAsync) X(cuMemsetD8Async) X(cuModuleGetFunction)    \
  X(cuModuleLoadDataEx) X(cuModuleUnload) X(cuStreamCreate) X(cuStreamSynchronize)
// clang-format on

namespace top::gpu {
namespace {

/// Parameters take at most 4 KB before CUDA 12.1.
constexpr std::int64_t max_words = 512;
/// What cuBLAS recommends for Hopper.
constexpr std::size_t blas_workspace_bytes = 32 << 20;

struct Api final : DriverApi {
  Api() : DriverApi(Backend::cuda, CUDA_ERROR_OUT_OF_MEMORY) {
    const VendorLibrary library({"libcuda.so.1"});
    TOP_CUDA_FUNCTIONS(TOP_BIND)
  }

  [[nodiscard]] int attribute(CUdevice device, CUdevice_attribute which) const {
    int value = 0;
    check(cuDeviceGetAttribute(&value, which, device), "cuDeviceGetAttribute");
    return value;
  }

  [[nodiscard]] int capability(CUdevice device) const {
    return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  }

  TOP_CUDA_FUNCTIONS(TOP_DECLARE)

private:
  std::string describe(int result, const char* function) const override {
    const auto error = static_cast<CUresult>(result);
    const char *name = nullptr, *text = nullptr;
    if (cuGetErrorName(error, &name) != CUDA_SUCCESS ||
        cuGetErrorString(error, &text) != CUDA_SUCCESS)
      return fmt::format("{} failed with error {}", function, result);
    return fmt::format("{} failed: {} ({})", function, text, name);
  }

  bool is_sticky(int result) const override {
    switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
#if CUDA_VERSION >= 13000
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
#endif
      return true;
    default: return false;
    }
  }
};

class CudaGraph final : public Graph<CUfunction> {
public:
  CudaGraph(const Api& api, CUcontext context, CUstream stream)
      : api_(api), context_(context), stream_(stream) {
    TOP_CALL(cuGraphCreate, &nodes_, 0);
  }
  CudaGraph(const CudaGraph&) = delete;
  ~CudaGraph() override {
    if (executable_ != nullptr)
      api_.note(api_.cuGraphExecDestroy(executable_), "cuGraphExecDestroy");
    api_.note(api_.cuGraphDestroy(nodes_), "cuGraphDestroy");
  }

  void add_launch(CUfunction function, unsigned threads, Grid grid,
                  std::span<const std::int64_t> words) override {
    std::vector<void*> parameters = addresses_of(words);
    const CUDA_KERNEL_NODE_PARAMS_v1 node{
        function, grid.width, grid.height, 1, threads, 1, 1, 0, parameters.data(), nullptr};
    append(api_.cuGraphAddKernelNode, "cuGraphAddKernelNode", &node);
  }

  void add_copy(Address to, Address from, std::size_t bytes) override {
    const CUDA_MEMCPY3D node{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                             .srcDevice = from,
                             .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                             .dstDevice = to,
                             .WidthInBytes = bytes,
                             .Height = 1,
                             .Depth = 1};
    append(api_.cuGraphAddMemcpyNode, "cuGraphAddMemcpyNode", &node, context_);
  }

  void add_clear(Address to, std::size_t bytes) override {
    const CUDA_MEMSET_NODE_PARAMS node{.dst = to, .elementSize = 1, .width = bytes, .height = 1};
    append(api_.cuGraphAddMemsetNode, "cuGraphAddMemsetNode", &node, context_);
  }

  void instantiate() override { TOP_CALL(cuGraphInstantiateWithFlags, &executable_, nodes_, 0); }
  void start() const override { TOP_CALL(cuGraphLaunch, executable_, stream_); }

private:
  void append(auto add, const char* name, auto... arguments) {
    CUgraphNode before = last_;
    api_.check(add(&last_, nodes_, before != nullptr ? &before : nullptr, before != nullptr ? 1 : 0,
                   arguments...),
               name);
  }

  const Api& api_;
  CUcontext context_;
  CUstream stream_;
  CUgraph nodes_ = nullptr;
  CUgraphNode last_ = nullptr;
  CUgraphExec executable_ = nullptr;
};

struct Blas {
  void* handle = nullptr;
  cublas::Multiply* multiply = nullptr;
};

class CudaQueue final : public StreamQueue<CUmodule, CUfunction, CUevent> {
public:
  CudaQueue(const Api& api, int index) : api_(api) {
    TOP_CALL(cuDeviceGet, &device_, index);
    capability_ = api_.capability(device_);
    TOP_CALL(cuDevicePrimaryCtxRetain, &context_, device_);
    enter();
    const CUresult result = api_.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING);
    leave();
    api_.check(result, "cuStreamCreate");
  }

  void enter() override { TOP_CALL(cuCtxPushCurrent, context_); }

  void leave() noexcept override {
    CUcontext popped = nullptr;
    api_.note(api_.cuCtxPopCurrent(&popped), "cuCtxPopCurrent");
  }

  // PTX runs on later chips too, unless it is for `sm_90a` or the like.
  std::string refusal(const GpuTarget& target) const override {
    const std::string& arch = target.arch;
    int needed = 0;
    const char* end = arch.data() + arch.size();
    const char* suffix =
        arch.starts_with("sm_") ? std::from_chars(arch.data() + 3, end, needed).ptr : nullptr;
    if (suffix == end ? needed <= capability_ : needed == capability_) return {};
    return fmt::format("the code is for {}, and the device is sm_{}", arch, capability_);
  }

  // With unified addressing, which every 64-bit process has, both sides use one address.
  Region allocate(std::size_t bytes, MemorySpace space) override {
    CUdeviceptr address = 0;
    if (space == MemorySpace::gpu) {
      TOP_CALL(cuMemAlloc, &address, bytes);
      return {address, nullptr, bytes};
    }
    if (space == MemorySpace::pinned) {
      void* host = nullptr;
      TOP_CALL(cuMemHostAlloc, &host, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
      return {address_of(host), static_cast<std::byte*>(host), bytes};
    }
    // Without this, the process crashes if it touches any managed memory while any kernel runs.
    if (api_.attribute(device_, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) == 0)
      throw Error(ErrorKind::unsupported,
                  "the device lacks concurrent access to managed memory; use pinned memory");
    TOP_CALL(cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL);
    return {address, static_cast<std::byte*>(pointer_to(address)), bytes};
  }

  void free(const Region& region, MemorySpace space) override {
    if (space == MemorySpace::pinned)
      TOP_CALL(cuMemFreeHost, region.host);
    else
      TOP_CALL(cuMemFree, region.address);
  }

  bool can_multiply(DType dtype) override {
    if (!blas_) blas_ = open_blas();
    return blas_->handle != nullptr && (dtype != bf16 || capability_ >= 80);
  }

  [[nodiscard]] void* cuda_stream() const override { return stream_; }

  bool is_set(Signal signal) override {
    const CUresult result = api_.cuEventQuery(static_cast<CUevent>(signal));
    if (result != CUDA_ERROR_NOT_READY) api_.check_wait(result, "cuEventQuery");
    return result == CUDA_SUCCESS;
  }

  void wait() override {
    api_.check_wait(api_.cuStreamSynchronize(stream_), "cuStreamSynchronize");
  }

private:
  CUmodule load_module(const std::string& ptx) override {
    std::string log(2048, '\0');
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void* values[] = {log.data(), pointer_to(log.size() - 1)};
    CUmodule module = nullptr;
    const CUresult result = api_.cuModuleLoadDataEx(&module, ptx.c_str(), 2, options, values);
    log.resize(log.find('\0'));
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
      log = "update the driver, or compile for an older --arch";
    api_.check(result, "cuModuleLoadDataEx", log.empty() ? "" : ": " + log);
    return module;
  }

  CUfunction find_function(CUmodule module, const GpuKernel& kernel) override {
    if (kernel.words > max_words)
      throw Error(ErrorKind::unsupported,
                  fmt::format("the kernel {} has {} parameters, and CUDA allows {}",
                              kernel.function, kernel.words, max_words));
    CUfunction function = nullptr;
    TOP_CALL(cuModuleGetFunction, &function, module, kernel.function.c_str());
    return function;
  }

  void unload_module(CUmodule module) noexcept override {
    api_.note(api_.cuModuleUnload(module), "cuModuleUnload");
  }

  void add_launch(CUfunction function, unsigned threads, Grid grid,
                  std::span<const std::int64_t> words) override {
    TOP_CALL(cuLaunchKernel, function, grid.width, grid.height, 1, threads, 1, 1, 0, stream_,
             addresses_of(words).data(), nullptr);
  }

  void add_copy(Address to, Address from, std::size_t bytes) override {
    TOP_CALL(cuMemcpyAsync, to, from, bytes, stream_);
  }

  void add_clear(Address to, std::size_t bytes) override {
    TOP_CALL(cuMemsetD8Async, to, 0, bytes, stream_);
  }

  void start_product(const Gemm& g) override {
    const int type = cublas::data_type(g.dtype);
    const int status = blas_->multiply(
        blas_->handle, g.transpose_a ? cublas::transpose : cublas::plain,
        g.transpose_b ? cublas::transpose : cublas::plain, g.m, g.n, g.k, g.one, g.a, type, g.lda,
        g.stride_a, g.b, type, g.ldb, g.stride_b, g.zero, g.c, cublas::data_type(g.result_dtype),
        g.m, g.stride_c, g.batch, g.sum_dtype == f64 ? cublas::compute_f64 : cublas::compute_f32,
        cublas::default_algorithm);
    if (status != 0) fail_blas("cublasGemmStridedBatchedEx", status, cublas::out_of_memory);
  }

  OwnedGraph create_graph() override {
    return std::make_unique<CudaGraph>(api_, context_, stream_);
  }

  CUevent create_event() override {
    CUevent event = nullptr;
    TOP_CALL(cuEventCreate, &event, CU_EVENT_DEFAULT);
    return event;
  }

  void record_event(CUevent event) override { TOP_CALL(cuEventRecord, event, stream_); }

  float milliseconds_between(CUevent start, CUevent end) override {
    float milliseconds = 0;
    TOP_CALL(cuEventElapsedTime, &milliseconds, start, end);
    return milliseconds;
  }

  /// A cuBLAS that is newer than the driver loads, and then fails to start.
  Blas open_blas() {
    for (const char* name : {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11",
                             "/usr/local/cuda/lib64/libcublas.so"}) {
      try {
        if (const Blas blas = start_blas(VendorLibrary({name})); blas.handle != nullptr)
          return blas;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::out_of_memory) break;
      }
    }
    return {};
  }

  Blas start_blas(const VendorLibrary& library) {
    cublas::Create* create = nullptr;
    cublas::Destroy* destroy = nullptr;
    cublas::SetStream* set_stream = nullptr;
    cublas::SetWorkspace* set_workspace = nullptr;
    cublas::SetMathMode* set_math_mode = nullptr;
    Blas blas;
    library.bind(create, "cublasCreate_v2");
    library.bind(destroy, "cublasDestroy_v2");
    library.bind(set_stream, "cublasSetStream_v2");
    library.bind(set_workspace, "cublasSetWorkspace_v2");
    library.bind(set_math_mode, "cublasSetMathMode");
    library.bind(blas.multiply, "cublasGemmStridedBatchedEx");
    // cuBLAS repeats its results bit for bit only with a workspace that it does not share.
    if (blas_workspace_ == 0) TOP_CALL(cuMemAlloc, &blas_workspace_, blas_workspace_bytes);
    if (create(&blas.handle) != 0) return {};
    // In this order, since setting the stream resets the workspace.
    if (set_stream(blas.handle, stream_) == 0 &&
        set_workspace(blas.handle, pointer_to(blas_workspace_), blas_workspace_bytes) == 0 &&
        set_math_mode(blas.handle, cublas::full_precision_sums) == 0)
      return blas;
    destroy(blas.handle);
    return {};
  }

  const Api& api_;
  CUdevice device_ = 0;
  int capability_ = 0;
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  std::optional<Blas> blas_;
  CUdeviceptr blas_workspace_ = 0;
};

class CudaPlatform final : public Platform {
public:
  CudaPlatform() {
    TOP_CALL(cuInit, 0);
    int count = 0;
    TOP_CALL(cuDeviceGetCount, &count);
    for (int index = 0; index < count; ++index) {
      CUdevice device = 0;
      TOP_CALL(cuDeviceGet, &device, index);
      char name[256] = {};
      TOP_CALL(cuDeviceGetName, name, sizeof name - 1, device);
      std::size_t bytes = 0;
      TOP_CALL(cuDeviceTotalMem, &bytes, device);
      const auto limit = [&](CUdevice_attribute which) { return api_.attribute(device, which); };
      const std::string arch = fmt::format("sm_{}", api_.capability(device));
      devices.push_back(
          {.description = fmt::format("{}, {}, {} MiB", +name, arch, bytes >> 20),
           .target = {.backend = Backend::cuda,
                      .arch = arch,
                      .subgroup_size = limit(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
                      .max_block_threads = limit(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                      .max_shared_bytes = limit(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)},
           .memory_bytes = bytes,
           .max_grid_width = limit(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
           .max_grid_height = limit(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)});
    }
    if (devices.empty()) throw Error(ErrorKind::device_error, "there is no device");
  }

  std::unique_ptr<Queue> open(int index) override {
    return std::make_unique<CudaQueue>(api_, index);
  }

private:
  Api api_;
};

} // namespace

const OpenPlatform open_cuda = []() -> std::unique_ptr<Platform> {
  return std::make_unique<CudaPlatform>();
};

} // namespace top::gpu

#else
const top::gpu::OpenPlatform top::gpu::open_cuda = nullptr;
#endif
