// The GPUs behind a stand-in driver. Work runs only when someone waits for it, and the host cannot
// touch device memory. Any use that the vendor's manual forbids ends the process.
#pragma once

#include "stand_in/code.h"

#include <top/dtype.h>

#include <chrono>
#include <list>
#include <mutex>
#include <optional>

namespace top::stand_in {

/// CUDA and HIP give these the same numbers.
enum Status : std::uint16_t {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  not_supported = 801,
  unknown = 999,
};

/// What tests count, and make fail.
enum class Call : std::uint8_t {
  start,
  allocate,
  free,
  load,
  unload,
  launch,
  copy,
  multiply,
  exchange,
  add_node,
  instantiate,
  replay,
  synchronize,
  other,
  any,
};

enum class Space : std::uint8_t { device, pinned, managed };

/// The words that a kernel's parameters point to.
std::vector<std::int64_t> words_at(void* const* parameters, const Kernel& kernel);

struct Chip {
  const char* arch;
  std::uint32_t subgroup_size;
  std::uint32_t max_grid_width;
  bool has_blas;
};

/// Returns a fault, or nothing.
using Work = std::function<std::string()>;

/// A stream, or a graph, which must be a chain.
struct Stream {
  int device;
  std::vector<Work> pending;
  bool is_graph = false;
};

struct Module {
  Module(int device, std::string_view binary) : device(device), code(binary) {}

  int device;
  Code code;
  std::list<std::pair<const Module*, const Kernel*>> functions;
};

struct Event {
  std::optional<std::chrono::steady_clock::time_point> time;
  Stream* stream = nullptr;
  int queries = 0; ///< Since it was recorded.
};

/// Column-major, as in BLAS.
struct Matrices {
  const void* data;
  bool transposed;
  int leading;
  long long stride;
};

struct Gemm {
  DType dtype, result_dtype;
  int m, n, k, batch;
  const void *alpha, *beta;
  Matrices a, b, c;
};

/// Ends the process with the message unless the condition holds.
void require(bool condition, std::string_view message);

class Machine {
public:
  static constexpr std::size_t memory_bytes = std::size_t{4} << 30;
  static constexpr std::uint32_t max_threads = 1024, max_grid_height = 65535;

  explicit Machine(std::vector<Chip> chips) : chips(std::move(chips)) {}

  // For tests.

  /// After `skipped` more calls of this kind, `count` of them fail.
  void inject(Call kind, Status status, int skipped = 0, int count = 1);
  /// Whether an injected failure is still to come.
  bool armed();
  /// The next kernel faults when it runs.
  void inject_kernel_fault();
  /// As if other processes held the rest.
  void limit_memory(std::size_t bytes);
  int calls(Call kind);
  std::size_t allocated_bytes();

  /// If set, a kernel's fault calls this and then hangs its stream, as on ROCm.
  std::function<void()> on_fault;

  // For the drivers. All but `call` are for use within its body.

  Status call(Call kind, const std::function<Status()>& body);

  Status allocate(void** start, std::size_t bytes, Space space, int device);
  Status free(void* start, bool pinned);
  Stream* create_stream(int device);
  Stream& stream(void* handle, int device);
  Status load(void** module, std::string_view binary, int device, std::string& log);
  Status unload(void* module, int device);
  Status find_function(void** function, void* module, const char* name, int device);
  const Kernel& kernel(void* function, int device);

  Status launch(Stream& stream, void* function, std::span<const unsigned, 3> grid,
                std::span<const unsigned, 3> block, std::vector<std::int64_t> words);
  Status copy(Stream& stream, void* to, const void* from, std::size_t bytes);
  Status fill(Stream& stream, void* to, int value, std::size_t bytes);
  Status multiply(Stream& stream, const Gemm& gemm);
  /// Work of a library, which may touch only these arrays.
  Status run_on(Stream& stream, std::vector<std::span<const std::byte>> arrays,
                std::function<void()> work);
  Status record(Stream& stream, Event& event);
  /// Asking again and again counts as waiting, and runs the work up to the event.
  Status query(Event& event);
  Status elapsed(float* milliseconds, const Event& start, const Event& end);
  Status synchronize(Stream& stream);

  Stream* create_graph(int device);
  /// Checks that a node follows the last one, and has `add` put its work into the graph.
  Status add_node(void** node, void* graph, std::span<void* const> before,
                  const std::function<Status(Stream&)>& add);
  Status instantiate(void** executable, void* graph);
  Status replay(Stream& stream, void* executable);
  Status destroy_graph(void* graph);

  const std::vector<Chip> chips;

private:
  struct Allocation {
    std::size_t bytes;
    Space space;
    int device;
  };

  Status enqueue(Stream& stream, Work work);
  Status advance(Stream& stream, const Event* until);
  std::span<std::byte> allocation_at(std::uint64_t address, int device);
  bool holds(const void* start, std::size_t bytes, int device);
  void protect(int permissions);
  void require_idle(int device, std::string_view action);

  std::mutex mutex_;
  std::map<Call, int> calls_;
  struct {
    Call kind;
    Status status;
    int skipped, count;
  } injected_ = {};
  bool kernel_fault_ = false, hangs_ = false;
  Status sticky_ = success;

  std::map<std::byte*, Allocation> allocations_;
  std::size_t allocated_bytes_ = 0, limit_ = memory_bytes;
  std::list<Stream> streams_;
  std::list<Module> modules_;
  std::list<Stream> graphs_;
};

/// `cuda:0` is sm_90. `cuda:1` is sm_80, without cuBLAS, and folds grids of over three workgroups.
Machine& cuda_machine();
/// `rocm:0` is gfx90a. `rocm:1` is gfx1100 and `rocm:2` gfx942, both like `cuda:1`.
Machine& hip_machine();

} // namespace top::stand_in
