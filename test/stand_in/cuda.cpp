// Stands in for libcuda and libcublas, which share a file with the stand-in for NCCL. The vendor's
// header checks each signature, and gives each function its versioned name.
#include "src/gpu/cublas.h"
#include "stand_in/machine.h"

#include <cstring>
#include <cuda.h>

using namespace top::stand_in;

namespace {

Machine& machine = cuda_machine();
bool initialised = false;
/// A context is the address of its device's number.
int primary_contexts[] = {0, 1};
thread_local int contexts[8], context_count = 0;

int device() {
  require(context_count > 0, "no context is current");
  return contexts[context_count - 1];
}

Stream& stream_of(CUstream handle) { return machine.stream(handle, device()); }
void* pointer(CUdeviceptr address) { return std::bit_cast<void*>(address); }

template <class T>
void** out(T* handle) {
  return reinterpret_cast<void**>(handle);
}

CUresult call(Call kind, const std::function<Status()>& body) {
  require(initialised, "cuInit has not succeeded");
  return static_cast<CUresult>(machine.call(kind, body));
}

template <class T, class U>
CUresult answer(T* result, U value) {
  return call(Call::other, [&] {
    *result = value;
    return success;
  });
}

int capability(int index) { return std::stoi(machine.chips.at(index).arch + 3); }

int attribute_of(CUdevice_attribute attribute, int index) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return capability(index) / 10;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return capability(index) % 10;
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return Machine::max_threads;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return 48 << 10;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return machine.chips.at(index).max_grid_width;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return Machine::max_grid_height;
  case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: return 1;
  default: require(false, "the stand-in does not know this attribute"); return 0;
  }
}

CUresult add_node(CUgraphNode* node, CUgraph graph, const CUgraphNode* before, size_t count,
                  const std::function<Status(Stream&)>& add) {
  return call(Call::add_node, [&] {
    return machine.add_node(out(node), graph, {reinterpret_cast<void* const*>(before), count}, add);
  });
}

struct Handle {
  int device;
  CUstream stream = nullptr;
  bool has_workspace = false;
};

} // namespace

#undef cuEventElapsedTime
#undef cuGraphAddKernelNode

// NOLINTBEGIN(readability-*)
extern "C" {

CUresult cuInit(unsigned flags) {
  require(flags == 0, "cuInit takes no flags");
  return static_cast<CUresult>(machine.call(Call::start, [] {
    initialised = true;
    return success;
  }));
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }

CUresult cuDeviceGetCount(int* count) { return answer(count, machine.chips.size()); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return answer(device, ordinal); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return answer(bytes, Machine::memory_bytes); }

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  return call(Call::other, [&] {
    std::strncpy(name, "Stand-in", length);
    return success;
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return answer(value, attribute_of(attribute, device));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return answer(out(context), &primary_contexts[device]);
}

CUresult cuCtxPushCurrent(CUcontext context) {
  require(context != nullptr && context_count < 2, "contexts are pushed and not popped");
  return call(Call::other, [&] {
    contexts[context_count++] = *reinterpret_cast<int*>(context);
    return success;
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  *out(context) = &primary_contexts[device()];
  --context_count;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* current) { return answer(current, device()); }

CUresult cuMemAlloc(CUdeviceptr* start, size_t bytes) {
  return call(Call::allocate,
              [&] { return machine.allocate(out(start), bytes, Space::device, device()); });
}

CUresult cuMemAllocManaged(CUdeviceptr* start, size_t bytes, unsigned flags) {
  require(flags == CU_MEM_ATTACH_GLOBAL, "managed memory is not attached to all streams");
  return call(Call::allocate,
              [&] { return machine.allocate(out(start), bytes, Space::managed, device()); });
}

CUresult cuMemHostAlloc(void** start, size_t bytes, unsigned) {
  return call(Call::allocate,
              [&] { return machine.allocate(start, bytes, Space::pinned, device()); });
}

CUresult cuMemFree(CUdeviceptr start) {
  return call(Call::free, [&] { return machine.free(pointer(start), false); });
}

CUresult cuMemFreeHost(void* start) {
  return call(Call::free, [&] { return machine.free(start, true); });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  require(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER &&
              options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
          "the stand-in does not know these options");
  return call(Call::load, [&] {
    const std::string_view ptx = static_cast<const char*>(image);
    const std::size_t target = ptx.find(".target sm_");
    std::string log = "the PTX is not for this chip";
    Status status = invalid_image;
    if (target != std::string_view::npos &&
        std::stoi(std::string(ptx.substr(target + 11, 4))) <= capability(device()))
      status = machine.load(out(module), ptx, device(), log);
    if (status != success)
      std::strncpy(static_cast<char*>(values[0]), log.c_str(), std::bit_cast<size_t>(values[1]));
    return status;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return call(Call::unload, [&] { return machine.unload(module, device()); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call(Call::other,
              [&] { return machine.find_function(out(function), module, name, device()); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  require(flags == CU_STREAM_NON_BLOCKING, "the stream would wait for other libraries' work");
  return call(Call::other, [&] {
    *out(stream) = machine.create_stream(device());
    return success;
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call(Call::synchronize, [&] { return machine.synchronize(stream_of(stream)); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  require(shared_bytes == 0 && extra == nullptr, "the stand-in does not know this form of launch");
  return call(Call::launch, [&] {
    return machine.launch(stream_of(stream), function, std::array{grid_x, grid_y, grid_z},
                          std::array{block_x, block_y, block_z},
                          words_at(parameters, machine.kernel(function, device())));
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return call(Call::copy,
              [&] { return machine.copy(stream_of(stream), pointer(to), pointer(from), bytes); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return call(Call::copy,
              [&] { return machine.fill(stream_of(stream), pointer(to), value, bytes); });
}

CUresult cuEventCreate(CUevent* event, unsigned) { return answer(out(event), new Event); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call(Call::other,
              [&] { return machine.record(stream_of(stream), *reinterpret_cast<Event*>(event)); });
}

CUresult cuEventQuery(CUevent event) {
  return call(Call::other, [&] { return machine.query(*reinterpret_cast<Event*>(event)); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call(Call::other, [&] {
    return machine.elapsed(milliseconds, *reinterpret_cast<Event*>(start),
                           *reinterpret_cast<Event*>(end));
  });
}

CUresult cuStreamBeginCapture(CUstream, CUstreamCaptureMode) {
  require(false, "a capture makes another thread's cudaDeviceSynchronize fail");
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  return call(Call::other, [&] {
    *out(graph) = machine.create_graph(device());
    return success;
  });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* before,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS_v1* what) {
  require(what->sharedMemBytes == 0 && what->extra == nullptr,
          "the stand-in does not know this form of launch");
  return add_node(node, graph, before, count, [&](Stream& nodes) {
    return machine.launch(nodes, what->func,
                          std::array{what->gridDimX, what->gridDimY, what->gridDimZ},
                          std::array{what->blockDimX, what->blockDimY, what->blockDimZ},
                          words_at(what->kernelParams, machine.kernel(what->func, device())));
  });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* before,
                              size_t count, const CUDA_MEMCPY3D* what, CUcontext) {
  require(what->srcMemoryType == CU_MEMORYTYPE_UNIFIED &&
              what->dstMemoryType == CU_MEMORYTYPE_UNIFIED && what->Height == 1 && what->Depth == 1,
          "the stand-in does not know this kind of copy");
  return add_node(node, graph, before, count, [&](Stream& nodes) {
    return machine.copy(nodes, pointer(what->dstDevice), pointer(what->srcDevice),
                        what->WidthInBytes);
  });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* before,
                              size_t count, const CUDA_MEMSET_NODE_PARAMS* what, CUcontext) {
  require(what->elementSize == 1 && what->height == 1,
          "the stand-in does not know this kind of fill");
  return add_node(node, graph, before, count, [&](Stream& nodes) {
    return machine.fill(nodes, pointer(what->dst), what->value, what->width);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return call(Call::instantiate, [&] { return machine.instantiate(out(executable), graph); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call(Call::replay, [&] { return machine.replay(stream_of(stream), executable); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call(Call::other, [&] { return machine.destroy_graph(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call(Call::other, [&] { return machine.destroy_graph(executable); });
}

// cuBLAS

int cublasCreate_v2(void** handle) {
  return machine.chips[device()].has_blas ? answer(handle, new Handle{device()}) : 1;
}

int cublasDestroy_v2(void* handle) {
  delete static_cast<Handle*>(handle);
  return 0;
}

int cublasSetStream_v2(void* handle, void* stream) {
  static_cast<Handle*>(handle)->has_workspace = false;
  return answer(&static_cast<Handle*>(handle)->stream, static_cast<CUstream>(stream));
}

int cublasSetWorkspace_v2(void* handle, void* workspace, size_t) {
  require(std::bit_cast<std::uint64_t>(workspace) % 256 == 0, "the workspace is misaligned");
  return answer(&static_cast<Handle*>(handle)->has_workspace, workspace != nullptr);
}

int cublasSetMathMode(void*, int mode) {
  require(mode == top::gpu::cublas::full_precision_sums, "this mode loses precision");
  return call(Call::other, [] { return success; });
}

int cublasGemmStridedBatchedEx(void* handle, int transa, int transb, int m, int n, int k,
                               const void* alpha, const void* a, int a_type, int lda,
                               long long stride_a, const void* b, int b_type, int ldb,
                               long long stride_b, const void* beta, void* c, int c_type, int ldc,
                               long long stride_c, int batch, int compute_type, int) {
  namespace cublas = top::gpu::cublas;
  const Handle& blas = *static_cast<Handle*>(handle);
  require(blas.device == device() && blas.has_workspace, "the handle has no workspace of its own");
  top::DType dtype = top::f32;
  for (const top::DType each : {top::f16, top::bf16, top::f64})
    if (cublas::data_type(each) == a_type) dtype = each;
  require(
      a_type == b_type &&
          (a_type == c_type || (itemsize(dtype) == 2 && c_type == cublas::data_type(top::f32))) &&
          compute_type == (dtype == top::f64 ? cublas::compute_f64 : cublas::compute_f32),
      "cuBLAS does not have these types");
  const Gemm gemm{dtype,
                  a_type == c_type ? dtype : top::f32,
                  m,
                  n,
                  k,
                  batch,
                  alpha,
                  beta,
                  {a, transa == cublas::transpose, lda, stride_a},
                  {b, transb == cublas::transpose, ldb, stride_b},
                  {c, false, ldc, stride_c}};
  constexpr int execution_failed = 13;
  return call(Call::multiply, [&] { return machine.multiply(stream_of(blas.stream), gemm); }) ==
                 CUDA_SUCCESS
             ? 0
             : execution_failed;
}

} // extern "C"
// NOLINTEND(readability-*)
