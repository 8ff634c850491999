// AMD's GPUs, through HIP 5 to 7. Work goes to one stream.
#include "src/gpu/queue.h"

#ifdef TOP_HAS_HIP

#include "src/gpu/stream_queue.h"

#include <top/error.h>

#include <fmt/core.h>

#include <hip/hip_runtime_api.h>
#include <optional>

// clang-format off
#define TOP_HIP_FUNCTIONS(X)                                                                       \
  X(hipEventCreate) X(hipEventElapsedTime) X(hipEventQuery) X(hipEventRecord) X(hipFree)           \
  X(hipGetDevice) X(hipGetDeviceCount) X(hipGetErrorName) X(hipGetLastError) X(hipGraphDestroy)    \
  X(hipGraphExecDestroy) X(hipGraphInstantiate) X(hipGraphLaunch) X(hipHostFree) X(hipMemcpyAsync) \
  X(hipMemsetAsync) X(hipModuleGetFunction) X(hipModuleLaunchKernel) X(hipModuleLoadData)          \
  X(hipModuleUnload) X(hipRuntimeGetVersion) X(hipSetDevice) X(hipStreamBeginCapture)              \
  X(hipStreamCreateWithFlags) X(hipStreamEndCapture) X(hipStreamSynchronize)
// clang-format on

namespace top::gpu {
namespace {

/// Graphs were a preview before this.
constexpr int min_version_for_graphs = 60'000'000;
constexpr std::size_t blas_workspace_bytes = 128 << 20;

struct Api final : DriverApi {
  Api() : DriverApi(Backend::rocm, hipErrorOutOfMemory) {
    const VendorLibrary library({"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                 "/opt/rocm/lib/libamdhip64.so"});
    TOP_HIP_FUNCTIONS(TOP_BIND)
    library.bind(allocate, "hipMalloc");
    library.bind(allocate_pinned, "hipHostMalloc");
    library.bind(allocate_managed, "hipMallocManaged");
    // HIP 6 changed the struct, and has a symbol for each layout.
    if (HIP_VERSION_MAJOR >= 6)
      library.bind(properties, "hipGetDevicePropertiesR0600");
    else if (library.has("hipGetDevicePropertiesR0000"))
      library.bind(properties, "hipGetDevicePropertiesR0000");
    else
      library.bind(properties, "hipGetDeviceProperties");
  }

  TOP_HIP_FUNCTIONS(TOP_DECLARE)
  // The header overloads these.
  hipError_t (*allocate)(void**, std::size_t) = nullptr;
  hipError_t (*allocate_pinned)(void**, std::size_t, unsigned) = nullptr;
  hipError_t (*allocate_managed)(void**, std::size_t, unsigned) = nullptr;
  hipError_t (*properties)(hipDeviceProp_t*, int) = nullptr;

private:
  /// Also clears the thread's last error, which another library would take for its own.
  std::string describe(int result, const char* function) const override {
    static_cast<void>(hipGetLastError());
    return fmt::format("{} failed: {}", function, hipGetErrorName(static_cast<hipError_t>(result)));
  }

  bool is_sticky(int result) const override {
    switch (result) {
    case hipErrorECCNotCorrectable:
    case hipErrorPriorLaunchFailure:
    case hipErrorIllegalAddress:
    case hipErrorLaunchTimeOut:
    case hipErrorContextIsDestroyed:
    case hipErrorAssert:
    case hipErrorLaunchFailure: return true;
    default: return false;
    }
  }
};

/// The little of rocBLAS that Top calls. Debian 12 does not have its headers.
struct Blas {
  static constexpr int out_of_memory = 5, done_slowly = 7;
  static constexpr int plain = 111, transpose = 112;

  static int data_type(DType dtype) { return dtypes::info(dtype).rocblas.value(); }

  void* handle = nullptr;
  int (*multiply)(void* handle, int transa, int transb, int m, int n, int k, const void* alpha,
                  const void* a, int a_type, int lda, std::int64_t stride_a, const void* b,
                  int b_type, int ldb, std::int64_t stride_b, const void* beta, const void* c,
                  int c_type, int ldc, std::int64_t stride_c, void* d, int d_type, int ldd,
                  std::int64_t stride_d, int batch, int compute_type, int algorithm,
                  std::int32_t solution, std::uint32_t flags) = nullptr;
};

/// Some releases launch from the nodes of the graph that was instantiated, so both are kept.
struct Graph final : Resource {
  explicit Graph(const Api& api) : api(api) {}
  ~Graph() override {
    if (handle != nullptr) api.note(api.hipGraphExecDestroy(handle), "hipGraphExecDestroy");
    if (nodes != nullptr) api.note(api.hipGraphDestroy(nodes), "hipGraphDestroy");
  }

  const Api& api;
  hipGraph_t nodes = nullptr;
  hipGraphExec_t handle = nullptr;
};

class HipQueue final : public StreamQueue<hipModule_t, hipFunction_t, hipEvent_t> {
public:
  HipQueue(const Api& api, int index, GpuTarget target)
      : api_(api), index_(index), target_(std::move(target)) {
    TOP_CALL(hipRuntimeGetVersion, &version_);
    enter();
    const hipError_t result = api_.hipStreamCreateWithFlags(&stream_, hipStreamNonBlocking);
    leave();
    api_.check(result, "hipStreamCreateWithFlags");
  }

  void enter() override {
    TOP_CALL(hipGetDevice, &outer_index_);
    if (outer_index_ != index_) TOP_CALL(hipSetDevice, index_);
  }

  void leave() noexcept override {
    if (outer_index_ != index_) api_.note(api_.hipSetDevice(outer_index_), "hipSetDevice");
  }

  std::string refusal(const GpuTarget& target) const override {
    if (target.arch == target_.arch) return {};
    return fmt::format("the code is for {}, and the device is {}", target.arch, target_.arch);
  }

  Region allocate(std::size_t bytes, MemorySpace space) override {
    void* start = nullptr;
    if (space == MemorySpace::gpu) {
      api_.check(api_.allocate(&start, bytes), "hipMalloc");
      return {address_of(start), nullptr, bytes};
    }
    if (space == MemorySpace::pinned)
      api_.check(api_.allocate_pinned(&start, bytes, hipHostMallocPortable | hipHostMallocMapped),
                 "hipHostMalloc");
    else
      api_.check(api_.allocate_managed(&start, bytes, hipMemAttachGlobal), "hipMallocManaged");
    return {address_of(start), static_cast<std::byte*>(start), bytes};
  }

  void free(const Region& region, MemorySpace space) override {
    if (space == MemorySpace::pinned)
      TOP_CALL(hipHostFree, region.host);
    else
      TOP_CALL(hipFree, pointer_to(region.address));
  }

  bool can_multiply(DType /*dtype*/) override {
    if (!blas_) blas_ = open_blas();
    return blas_->handle != nullptr;
  }

  bool can_record() const override { return version_ >= min_version_for_graphs; }

  // HIP documents only this way to pass parameters.
  void launch(const Resource& code, std::int64_t kernel, std::int64_t threads, Grid grid,
              std::span<const std::int64_t> words) override {
    std::size_t bytes = words.size_bytes();
    // NOLINTBEGIN(performance-no-int-to-ptr)
    void* packed[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, const_cast<std::int64_t*>(words.data()),
                      HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes, HIP_LAUNCH_PARAM_END};
    // NOLINTEND(performance-no-int-to-ptr)
    TOP_CALL(hipModuleLaunchKernel, function_of(code, kernel), grid.width, grid.height, 1, threads,
             1, 1, 0, stream_, nullptr, words.empty() ? nullptr : packed);
  }

  void copy(Address to, Address from, std::size_t bytes) override {
    TOP_CALL(hipMemcpyAsync, pointer_to(to), pointer_to(from), bytes, hipMemcpyDefault, stream_);
  }

  void clear(Address to, std::size_t bytes) override {
    TOP_CALL(hipMemsetAsync, pointer_to(to), 0, bytes, stream_);
  }

  void multiply(const abi::Product& product) override {
    const Gemm g(product);
    const int type = Blas::data_type(g.dtype);
    const int status = blas_->multiply(
        blas_->handle, g.transpose_a ? Blas::transpose : Blas::plain,
        g.transpose_b ? Blas::transpose : Blas::plain, g.m, g.n, g.k, g.one, g.a, type, g.lda,
        g.stride_a, g.b, type, g.ldb, g.stride_b, g.zero, g.c, type, g.m, g.stride_c, g.c, type,
        g.m, g.stride_c, g.batch, Blas::data_type(g.sum_dtype), 0, 0, 0);
    if (status != 0 && status != Blas::done_slowly)
      fail_blas("rocblas_gemm_strided_batched_ex", status, Blas::out_of_memory);
  }

  void replay(const Resource& recording) override {
    TOP_CALL(hipGraphLaunch, static_cast<const Graph&>(recording).handle, stream_);
  }

  bool is_set(Signal signal) override {
    const hipError_t result = api_.hipEventQuery(static_cast<hipEvent_t>(signal));
    // That answer is also left as the thread's last error, which another library might read.
    if (result == hipErrorNotReady)
      static_cast<void>(api_.hipGetLastError());
    else
      api_.check_wait(result, "hipEventQuery");
    return result == hipSuccess;
  }

  void wait() override {
    api_.check_wait(api_.hipStreamSynchronize(stream_), "hipStreamSynchronize");
  }

private:
  hipModule_t load_module(const std::string& object) override {
    // HIP takes no size, and trusts the header.
    if (object.size() < 64 || !object.starts_with("\177ELF"))
      throw Error(ErrorKind::file_error, "the module's device code is not a code object");
    hipModule_t module = nullptr;
    TOP_CALL(hipModuleLoadData, &module, object.data());
    return module;
  }

  hipFunction_t find_function(hipModule_t module, const GpuKernel& kernel) override {
    hipFunction_t function = nullptr;
    TOP_CALL(hipModuleGetFunction, &function, module, kernel.function.c_str());
    return function;
  }

  void unload_module(hipModule_t module) noexcept override {
    api_.note(api_.hipModuleUnload(module), "hipModuleUnload");
  }

  void begin_capture() override {
    TOP_CALL(hipStreamBeginCapture, stream_, hipStreamCaptureModeRelaxed);
  }

  std::unique_ptr<Resource> end_capture() override {
    auto graph = std::make_unique<Graph>(api_);
    TOP_CALL(hipStreamEndCapture, stream_, &graph->nodes);
    TOP_CALL(hipGraphInstantiate, &graph->handle, graph->nodes, nullptr, nullptr, 0);
    return graph;
  }

  void abandon_capture() noexcept override {
    Graph graph(api_);
    api_.note(api_.hipStreamEndCapture(stream_, &graph.nodes), "hipStreamEndCapture");
  }

  hipEvent_t create_event() override {
    hipEvent_t event = nullptr;
    TOP_CALL(hipEventCreate, &event);
    return event;
  }

  void record_event(hipEvent_t event) override { TOP_CALL(hipEventRecord, event, stream_); }

  float milliseconds_between(hipEvent_t start, hipEvent_t end) override {
    float milliseconds = 0;
    TOP_CALL(hipEventElapsedTime, &milliseconds, start, end);
    return milliseconds;
  }

  /// Only the rocBLAS of the same release uses this HIP, and so understands its stream.
  Blas open_blas() {
    const int major = version_ / 10'000'000;
    const std::string name = fmt::format("librocblas.so.{}", major - 2);
    int (*create)(void**) = nullptr;
    int (*destroy)(void*) = nullptr;
    int (*set_stream)(void*, hipStream_t) = nullptr;
    int (*set_workspace)(void*, void*, std::size_t) = nullptr;
    Region workspace;
    Blas blas;
    try {
      const std::string path = "/opt/rocm/lib/" + name;
      const VendorLibrary library(
          {name.c_str(), path.c_str(), major == 5 ? "librocblas.so.0" : name.c_str()});
      library.bind(create, "rocblas_create_handle");
      library.bind(destroy, "rocblas_destroy_handle");
      library.bind(set_stream, "rocblas_set_stream");
      library.bind(blas.multiply, "rocblas_gemm_strided_batched_ex");
      library.bind(set_workspace, "rocblas_set_workspace");
      // rocBLAS reallocates its own workspace to grow it, which would invalidate recorded graphs.
      workspace = allocate(blas_workspace_bytes, MemorySpace::gpu);
    } catch (const Error&) {
      return {};
    }
    if (create(&blas.handle) == 0) {
      if (set_stream(blas.handle, stream_) == 0 &&
          set_workspace(blas.handle, pointer_to(workspace.address), workspace.bytes) == 0)
        return blas;
      destroy(blas.handle);
    }
    wait();
    free(workspace, MemorySpace::gpu);
    return {};
  }

  const Api& api_;
  int index_, outer_index_ = 0, version_ = 0;
  GpuTarget target_;
  hipStream_t stream_ = nullptr;
  std::optional<Blas> blas_;
};

class HipPlatform final : public Platform {
public:
  HipPlatform() {
    int count = 0;
    TOP_CALL(hipGetDeviceCount, &count);
    for (int index = 0; index < count; ++index) {
      // `hipDeviceProp_t` grew within HIP 5 under one symbol, so a newer library writes past its
      // end.
      struct {
        hipDeviceProp_t device;
        char later_fields[1024];
      } room = {};
      api_.check(api_.properties(&room.device, index), "hipGetDeviceProperties");
      const hipDeviceProp_t& device = room.device;
      // As in `gfx90a:sramecc+:xnack-`.
      const std::string_view chip = device.gcnArchName;
      const std::string arch(chip.substr(0, chip.find(':')));
      devices.push_back(
          {.description =
               fmt::format("{}, {}, {} MiB", +device.name, arch, device.totalGlobalMem >> 20),
           .target = {.backend = Backend::rocm,
                      .arch = arch,
                      .subgroup_size = device.warpSize,
                      .max_block_threads = device.maxThreadsPerBlock,
                      .max_shared_bytes = static_cast<std::int64_t>(device.sharedMemPerBlock)},
           .memory_bytes = device.totalGlobalMem,
           .max_grid_width = device.maxGridSize[0],
           .max_grid_height = device.maxGridSize[1],
           .max_row_threads = UINT32_MAX});
    }
    if (devices.empty()) throw Error(ErrorKind::device_error, "there is no device");
  }

  std::unique_ptr<Queue> open(int index) override {
    return std::make_unique<HipQueue>(api_, index, devices[index].target);
  }

private:
  Api api_;
};

} // namespace

const OpenPlatform open_hip = []() -> std::unique_ptr<Platform> {
  return std::make_unique<HipPlatform>();
};

} // namespace top::gpu

#else
const top::gpu::OpenPlatform top::gpu::open_hip = nullptr;
#endif
