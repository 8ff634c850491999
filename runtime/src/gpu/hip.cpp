// AMD's GPUs, through HIP 5 to 7. Work goes to one stream.
#include "src/gpu/queue.h"

#ifdef TOP_HAS_HIP

#include "src/gpu/rocblas.h"
#include "src/gpu/stream_queue.h"

#include <top/error.h>

#include <fmt/core.h>

#include <atomic>
#include <functional>
#include <hip/hip_runtime_api.h>
#include <optional>
#include <thread>

// clang-format off
#define TOP_HIP_FUNCTIONS(X)                                                                       \
  X(hipEventCreate) X(hipEventElapsedTime) X(hipEventQuery) X(hipEventRecord) X(hipFree)           \
  X(hipGetDevice) X(hipGetDeviceCount) X(hipGetErrorName) X(hipGetLastError)                       \
  X(hipGraphAddKernelNode) X(hipGraphAddMemcpyNode1D) X(hipGraphAddMemsetNode) X(hipGraphCreate)   \
  X(hipGraphDestroy) X(hipGraphExecDestroy) X(hipGraphInstantiate) X(hipGraphLaunch)               \
  X(hipHostFree) X(hipMemcpyAsync) X(hipMemsetAsync) X(hipModuleGetFunction)                       \
  X(hipModuleLaunchKernel) X(hipModuleLoadData) X(hipModuleUnload) X(hipRuntimeGetVersion)         \
  X(hipSetDevice) X(hipStreamCreateWithFlags) X(hipStreamQuery)
// clang-format on

namespace top::gpu {
namespace {

/// Graphs were a preview before this.
constexpr int min_version_for_graphs = 60'000'000;

/// On a memory fault, the HSA runtime beneath HIP ends the process unless a handler claims the
/// fault. If one does, the stream never ends, so waits poll and look here.
class Faults {
public:
  /// The start of `hsa_amd_event_t`.
  struct Event {
    int type;
    std::uint64_t agent, address;
  };
  using Register = int(int (*handler)(const Event*, void*), void* data);

  /// The streams that may have work. With none, a fault is another library's.
  std::atomic<int> busy_streams = 0;

  static int handle(const Event* event, void* data) {
    constexpr int memory_fault = 0, claimed = 0, declined = 0x1000;
    Faults& faults = *static_cast<Faults*>(data);
    if (event->type != memory_fault || faults.busy_streams == 0) return declined;
    faults.address_ = event->address;
    faults.seen_ = true;
    return claimed;
  }

  void check(const char* function) const {
    if (seen_)
      poison(Backend::rocm, fmt::format("{} failed: the GPU used the illegal address {:#x}",
                                        function, address_.load()));
  }

private:
  std::atomic<std::uint64_t> address_ = 0;
  std::atomic<bool> seen_ = false;
};

struct Api final : DriverApi {
  Api() : DriverApi(Backend::rocm, hipErrorOutOfMemory) {
    const VendorLibrary library({"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                 "/opt/rocm/lib/libamdhip64.so"});
    TOP_HIP_FUNCTIONS(TOP_BIND)
    library.bind(allocate, "hipMalloc");
    library.bind(allocate_pinned, "hipHostMalloc");
    library.bind(allocate_managed, "hipMallocManaged");
    library.bind(watch_faults, "hsa_amd_register_system_event_handler");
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
  Faults::Register* watch_faults = nullptr;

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

/// Some releases launch from the nodes of the graph that was instantiated, so both are kept.
class HipGraph final : public Graph<hipFunction_t> {
public:
  HipGraph(const Api& api, std::function<hipStream_t()> stream)
      : api_(api), stream_(std::move(stream)) {
    TOP_CALL(hipGraphCreate, &nodes_, 0);
  }
  HipGraph(const HipGraph&) = delete;
  ~HipGraph() override {
    if (executable_ != nullptr)
      api_.note(api_.hipGraphExecDestroy(executable_), "hipGraphExecDestroy");
    api_.note(api_.hipGraphDestroy(nodes_), "hipGraphDestroy");
  }

  void add_launch(hipFunction_t function, unsigned threads, Grid grid,
                  std::span<const std::int64_t> words) override {
    std::vector<void*> parameters = addresses_of(words);
    const hipKernelNodeParams node{.blockDim = {threads, 1, 1},
                                   .func = function,
                                   .gridDim = {grid.width, grid.height, 1},
                                   .kernelParams = parameters.data()};
    append(api_.hipGraphAddKernelNode, "hipGraphAddKernelNode", &node);
  }

  void add_copy(Address to, Address from, std::size_t bytes) override {
    append(api_.hipGraphAddMemcpyNode1D, "hipGraphAddMemcpyNode1D", pointer_to(to),
           pointer_to(from), bytes, hipMemcpyDefault);
  }

  void add_clear(Address to, std::size_t bytes) override {
    const hipMemsetParams node{
        .dst = pointer_to(to), .elementSize = 1, .height = 1, .width = bytes};
    append(api_.hipGraphAddMemsetNode, "hipGraphAddMemsetNode", &node);
  }

  void instantiate() override {
    TOP_CALL(hipGraphInstantiate, &executable_, nodes_, nullptr, nullptr, 0);
  }
  void start() const override { TOP_CALL(hipGraphLaunch, executable_, stream_()); }

private:
  void append(auto add, const char* name, auto... arguments) {
    hipGraphNode_t before = last_;
    api_.check(add(&last_, nodes_, before != nullptr ? &before : nullptr, before != nullptr ? 1 : 0,
                   arguments...),
               name);
  }

  const Api& api_;
  std::function<hipStream_t()> stream_;
  hipGraph_t nodes_ = nullptr;
  hipGraphNode_t last_ = nullptr;
  hipGraphExec_t executable_ = nullptr;
};

class HipQueue final : public StreamQueue<hipModule_t, hipFunction_t, hipEvent_t> {
public:
  HipQueue(const Api& api, Faults& faults, int index, GpuTarget target)
      : api_(api), faults_(faults), index_(index), target_(std::move(target)) {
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
    if (!blas_) blas_.emplace(version_ / 10'000'000, target_.arch, stream_);
    return blas_->is_open();
  }

  bool can_record() const override { return version_ >= min_version_for_graphs; }

  bool is_set(Signal signal) override {
    return has_ended(api_.hipEventQuery(static_cast<hipEvent_t>(signal)), "hipEventQuery");
  }

  void wait() override {
    // Sleeping for a fraction of the time so far keeps both the delay and the load small.
    const auto start = std::chrono::steady_clock::now();
    while (!has_ended(api_.hipStreamQuery(stream_), "hipStreamQuery")) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > std::chrono::milliseconds(2)) std::this_thread::sleep_for(waited / 64);
    }
    if (std::exchange(is_busy_, false)) --faults_.busy_streams;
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

  bool has_ended(hipError_t result, const char* function) {
    faults_.check(function);
    // That answer is also left as the thread's last error, which another library might read.
    if (result == hipErrorNotReady)
      static_cast<void>(api_.hipGetLastError());
    else
      api_.check_wait(result, function);
    return result == hipSuccess;
  }

  hipStream_t busy_stream() {
    if (!std::exchange(is_busy_, true)) ++faults_.busy_streams;
    return stream_;
  }

  // HIP documents only this way to pass parameters.
  void add_launch(hipFunction_t function, unsigned threads, Grid grid,
                  std::span<const std::int64_t> words) override {
    std::size_t bytes = words.size_bytes();
    // NOLINTBEGIN(performance-no-int-to-ptr)
    void* packed[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, const_cast<std::int64_t*>(words.data()),
                      HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes, HIP_LAUNCH_PARAM_END};
    // NOLINTEND(performance-no-int-to-ptr)
    TOP_CALL(hipModuleLaunchKernel, function, grid.width, grid.height, 1, threads, 1, 1, 0,
             busy_stream(), nullptr, words.empty() ? nullptr : packed);
  }

  void add_copy(Address to, Address from, std::size_t bytes) override {
    TOP_CALL(hipMemcpyAsync, pointer_to(to), pointer_to(from), bytes, hipMemcpyDefault,
             busy_stream());
  }

  void add_clear(Address to, std::size_t bytes) override {
    TOP_CALL(hipMemsetAsync, pointer_to(to), 0, bytes, busy_stream());
  }

  void start_product(const Gemm& gemm) override {
    busy_stream();
    if (const int status = blas_->multiply(gemm); status != 0)
      fail_blas("rocblas_gemm_strided_batched_ex", status, Rocblas::out_of_memory);
  }

  OwnedGraph create_graph() override {
    return std::make_unique<HipGraph>(api_, [this] { return busy_stream(); });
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

  const Api& api_;
  Faults& faults_;
  int index_, outer_index_ = 0, version_ = 0;
  GpuTarget target_;
  hipStream_t stream_ = nullptr;
  bool is_busy_ = false;
  std::optional<Rocblas> blas_;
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
    api_.check(api_.watch_faults(Faults::handle, &faults_),
               "hsa_amd_register_system_event_handler");
  }

  std::unique_ptr<Queue> open(int index) override {
    return std::make_unique<HipQueue>(api_, faults_, index, devices[index].target);
  }

private:
  Api api_;
  Faults faults_;
};

} // namespace

const OpenPlatform open_hip = []() -> std::unique_ptr<Platform> {
  return std::make_unique<HipPlatform>();
};

} // namespace top::gpu

#else
const top::gpu::OpenPlatform top::gpu::open_hip = nullptr;
#endif
