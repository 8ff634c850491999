// Stands in for libamdhip64 and librocblas. The vendor's header checks each signature of HIP's.
#include "stand_in/machine.h"

#include <fmt/core.h>

#include <cstring>
#include <elf.h>
#include <hip/hip_runtime_api.h>

using namespace top::stand_in;

namespace {

Machine& machine = hip_machine();
thread_local int device = 0;

Stream& stream_of(hipStream_t handle) { return machine.stream(handle, device); }

template <class T>
void** out(T* handle) {
  return reinterpret_cast<void**>(handle);
}

hipError_t call(Call kind, const std::function<Status()>& body) {
  return static_cast<hipError_t>(machine.call(kind, body));
}

template <class T, class U>
hipError_t answer(T* result, U value, Call kind = Call::other) {
  return call(kind, [&] {
    *result = value;
    return success;
  });
}

/// The section headers come last.
std::string_view code_object_at(const void* image) {
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  require(header.e_machine == EM_AMDGPU && header.e_type == ET_DYN, "this is not a code object");
  return {static_cast<const char*>(image), header.e_shoff + header.e_shnum * header.e_shentsize};
}

hipError_t add_node(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* before,
                    size_t count, const std::function<Status(Stream&)>& add) {
  return call(Call::add_node, [&] {
    return machine.add_node(out(node), graph, {reinterpret_cast<void* const*>(before), count}, add);
  });
}

/// `hsa_amd_event_t`, for a memory fault.
struct FaultEvent {
  int type = 0;
  std::uint64_t agent = 1, address = 0xdead000;
  std::uint32_t reasons = 1;
};
int (*fault_handler)(const FaultEvent*, void*) = nullptr;
void* fault_data = nullptr;

void report_fault() {
  const FaultEvent event;
  require(fault_handler != nullptr && fault_handler(&event, fault_data) == 0,
          "no handler has claimed a memory fault");
}

struct Handle {
  hipStream_t stream = nullptr;
  bool allows_atomics = true;
};

top::DType dtype_of(int rocblas_type) {
  switch (rocblas_type) {
  case 150: return top::f16;
  case 151: return top::f32;
  case 152: return top::f64;
  default: require(rocblas_type == 168, "rocBLAS does not have this type"); return top::bf16;
  }
}

} // namespace

// NOLINTBEGIN(readability-*)
extern "C" {

const char* hipGetErrorName(hipError_t error) {
  return error == hipErrorIllegalAddress ? "hipErrorIllegalAddress" : "hipErrorUnknown";
}

hipError_t hipGetLastError() { return hipSuccess; }
hipError_t hipRuntimeGetVersion(int* version) { return answer(version, 70'000'000); }
hipError_t hipGetDeviceCount(int* count) {
  machine.on_fault = report_fault;
  return answer(count, machine.chips.size(), Call::start);
}
hipError_t hipGetDevice(int* index) { return answer(index, device); }

hipError_t hipSetDevice(int index) {
  return index >= 0 && index < std::ssize(machine.chips) ? answer(&device, index)
                                                         : hipErrorInvalidDevice;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int index) {
  const Chip& chip = machine.chips.at(index);
  hipDeviceProp_t known = {};
  std::strcpy(known.name, "Stand-in");
  std::strcpy(known.gcnArchName, chip.arch);
  known.totalGlobalMem = Machine::memory_bytes;
  known.sharedMemPerBlock = 64 << 10;
  known.warpSize = chip.subgroup_size;
  known.maxThreadsPerBlock = Machine::max_threads;
  known.maxGridSize[0] = chip.max_grid_width;
  known.maxGridSize[1] = known.maxGridSize[2] = Machine::max_grid_height;
  return answer(properties, known);
}

hipError_t hipMalloc(void** start, size_t bytes) {
  return call(Call::allocate,
              [&] { return machine.allocate(start, bytes, Space::device, device); });
}

hipError_t hipHostMalloc(void** start, size_t bytes, unsigned) {
  return call(Call::allocate,
              [&] { return machine.allocate(start, bytes, Space::pinned, device); });
}

hipError_t hipMallocManaged(void** start, size_t bytes, unsigned flags) {
  require(flags == hipMemAttachGlobal, "managed memory is not attached to all streams");
  return call(Call::allocate,
              [&] { return machine.allocate(start, bytes, Space::managed, device); });
}

hipError_t hipFree(void* start) {
  return call(Call::free, [&] { return machine.free(start, false); });
}

hipError_t hipHostFree(void* start) {
  return call(Call::free, [&] { return machine.free(start, true); });
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return call(Call::load, [&] {
    const std::string_view object = code_object_at(image), chip = machine.chips[device].arch;
    std::string log = "the code object is not for this chip";
    Status status = invalid_image;
    if (object.find(fmt::format("amdhsa--{}", chip.substr(0, chip.find(':')))) !=
        std::string_view::npos)
      status = machine.load(out(module), object, device, log);
    if (status != success) fmt::print(stderr, "stand-in driver: {}\n", log);
    return status;
  });
}

hipError_t hipModuleUnload(hipModule_t module) {
  return call(Call::unload, [&] { return machine.unload(module, device); });
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return call(Call::other,
              [&] { return machine.find_function(out(function), module, name, device); });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  require(flags == hipStreamNonBlocking, "the stream would wait for other libraries' work");
  return call(Call::other, [&] {
    *out(stream) = machine.create_stream(device);
    return success;
  });
}

hipError_t hipStreamQuery(hipStream_t stream) {
  return call(Call::synchronize, [&] { return machine.synchronize(stream_of(stream)); });
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                                 void** parameters, void** extra) {
  require(shared_bytes == 0 && parameters == nullptr, "parameters must be packed in `extra`");
  require(std::uint64_t{grid_x} * block_x <= UINT32_MAX, "a grid's row has 2^32 threads or more");
  std::vector<std::int64_t> words;
  if (extra != nullptr) {
    // NOLINTBEGIN(performance-no-int-to-ptr)
    require(extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
                extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == HIP_LAUNCH_PARAM_END,
            "HIP reads `extra` in one order only");
    // NOLINTEND(performance-no-int-to-ptr)
    const auto* packed = static_cast<const std::int64_t*>(extra[1]);
    words.assign(packed, packed + *static_cast<size_t*>(extra[3]) / 8);
  }
  return call(Call::launch, [&] {
    return machine.launch(stream_of(stream), function, std::array{grid_x, grid_y, grid_z},
                          std::array{block_x, block_y, block_z}, std::move(words));
  });
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  require(kind == hipMemcpyDefault, "the stand-in does not know this kind of copy");
  return call(Call::copy, [&] { return machine.copy(stream_of(stream), to, from, bytes); });
}

hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t stream) {
  return call(Call::copy, [&] { return machine.fill(stream_of(stream), to, value, bytes); });
}

hipError_t hipEventCreate(hipEvent_t* event) { return answer(out(event), new Event); }

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return call(Call::other,
              [&] { return machine.record(stream_of(stream), *reinterpret_cast<Event*>(event)); });
}

hipError_t hipEventQuery(hipEvent_t event) {
  return call(Call::other, [&] { return machine.query(*reinterpret_cast<Event*>(event)); });
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  return call(Call::other, [&] {
    return machine.elapsed(milliseconds, *reinterpret_cast<Event*>(start),
                           *reinterpret_cast<Event*>(end));
  });
}

hipError_t hipStreamBeginCapture(hipStream_t, hipStreamCaptureMode) {
  require(false, "another thread's hipMemcpy would spoil a capture");
  return hipErrorNotSupported;
}

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned) {
  return call(Call::other, [&] {
    *out(graph) = machine.create_graph(device);
    return success;
  });
}

hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* before, size_t count,
                                 const hipKernelNodeParams* what) {
  require(what->sharedMemBytes == 0 && what->extra == nullptr,
          "the stand-in does not know this form of launch");
  const auto sizes = [](dim3 size) { return std::array{size.x, size.y, size.z}; };
  return add_node(node, graph, before, count, [&](Stream& nodes) {
    return machine.launch(nodes, what->func, sizes(what->gridDim), sizes(what->blockDim),
                          words_at(what->kernelParams, machine.kernel(what->func, device)));
  });
}

hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t* node, hipGraph_t graph,
                                   const hipGraphNode_t* before, size_t count, void* to,
                                   const void* from, size_t bytes, hipMemcpyKind kind) {
  require(kind == hipMemcpyDefault, "the stand-in does not know this kind of copy");
  return add_node(node, graph, before, count,
                  [&](Stream& nodes) { return machine.copy(nodes, to, from, bytes); });
}

hipError_t hipGraphAddMemsetNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* before, size_t count,
                                 const hipMemsetParams* what) {
  require(what->elementSize == 1 && what->height == 1,
          "the stand-in does not know this kind of fill");
  return add_node(node, graph, before, count, [&](Stream& nodes) {
    return machine.fill(nodes, what->dst, what->value, what->width);
  });
}

hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph, hipGraphNode_t*, char*,
                               size_t) {
  return call(Call::instantiate, [&] { return machine.instantiate(out(executable), graph); });
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  return call(Call::replay, [&] { return machine.replay(stream_of(stream), executable); });
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  return call(Call::other, [&] { return machine.destroy_graph(graph); });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  return call(Call::other, [&] { return machine.destroy_graph(executable); });
}

// The HSA runtime

int hsa_amd_register_system_event_handler(int (*handler)(const FaultEvent*, void*), void* data) {
  fault_data = data;
  return answer(&fault_handler, handler);
}

// rocBLAS. It starts on any chip.

int rocblas_create_handle(void** handle) { return answer(handle, static_cast<void*>(new Handle)); }

int rocblas_destroy_handle(void* handle) {
  delete static_cast<Handle*>(handle);
  return 0;
}

int rocblas_set_stream(void* handle, hipStream_t stream) {
  return answer(&static_cast<Handle*>(handle)->stream, stream);
}

int rocblas_set_atomics_mode(void* handle, int mode) {
  return answer(&static_cast<Handle*>(handle)->allows_atomics, mode != 0);
}

int rocblas_gemm_strided_batched_ex(void* handle, int transa, int transb, int m, int n, int k,
                                    const void* alpha, const void* a, int a_type, int lda,
                                    std::int64_t stride_a, const void* b, int b_type, int ldb,
                                    std::int64_t stride_b, const void* beta, const void* c,
                                    int c_type, int ldc, std::int64_t stride_c, void* d, int d_type,
                                    int ldd, std::int64_t stride_d, int batch, int compute_type,
                                    int algorithm, std::int32_t, std::uint32_t flags) {
  const Handle& blas = *static_cast<Handle*>(handle);
  require(machine.chips[device].has_blas, "Tensile has no library for this chip");
  require(!blas.allows_atomics, "atomic sums differ from run to run");
  const top::DType dtype = dtype_of(a_type);
  require(a_type == b_type && c_type == d_type && (c_type == a_type || c_type == compute_type) &&
              dtype_of(compute_type) == (dtype == top::f64 ? top::f64 : top::f32),
          "rocBLAS does not have these types");
  require(c == d && ldc == ldd && stride_c == stride_d && algorithm == 0 && flags == 0,
          "the stand-in does not know this form of product");
  constexpr int plain = 111, internal_error = 6;
  const Gemm gemm{dtype,
                  dtype_of(c_type),
                  m,
                  n,
                  k,
                  batch,
                  alpha,
                  beta,
                  {a, transa != plain, lda, stride_a},
                  {b, transb != plain, ldb, stride_b},
                  {d, false, ldd, stride_d}};
  const auto multiply = [&] { return machine.multiply(stream_of(blas.stream), gemm); };
  return call(Call::multiply, multiply) == hipSuccess ? 0 : internal_error;
}

} // extern "C"
// NOLINTEND(readability-*)
