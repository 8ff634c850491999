#include "stand_in/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <sys/mman.h>
#include <utility>

namespace top::stand_in {
namespace {

constexpr std::size_t max_pending = 4096;

void report(std::string_view message) { fmt::print(stderr, "stand-in driver: {}\n", message); }

template <class T>
auto find(std::list<T>& live, const void* handle) {
  const auto found = std::ranges::find(live, handle, [](const T& each) { return &each; });
  require(found != live.end(), "a handle is null or was destroyed");
  return found;
}

double load_element(DType dtype, const void* data, long long index) {
  if (dtype == f64) return static_cast<const double*>(data)[index];
  if (dtype == f32) return static_cast<const float*>(data)[index];
  return half_to_float(dtype, static_cast<const std::uint16_t*>(data)[index]);
}

void store_element(DType dtype, void* data, long long index, double value) {
  if (dtype == f64)
    static_cast<double*>(data)[index] = value;
  else if (dtype == f32)
    static_cast<float*>(data)[index] = static_cast<float>(value);
  else
    static_cast<std::uint16_t*>(data)[index] = half_from_double(dtype, value);
}

long long index_of(const Matrices& matrices, long long batch, long long row, long long column) {
  if (matrices.transposed) std::swap(row, column);
  return batch * matrices.stride + column * matrices.leading + row;
}

void compute(const Gemm& g) {
  for (int batch = 0; batch < g.batch; ++batch) {
    for (int column = 0; column < g.n; ++column) {
      for (int row = 0; row < g.m; ++row) {
        double sum = 0;
        for (int k = 0; k < g.k; ++k)
          sum += load_element(g.dtype, g.a.data, index_of(g.a, batch, row, k)) *
                 load_element(g.dtype, g.b.data, index_of(g.b, batch, k, column));
        store_element(g.result_dtype, const_cast<void*>(g.c.data),
                      index_of(g.c, batch, row, column), sum);
      }
    }
  }
}

} // namespace

void require(bool condition, std::string_view message) {
  if (condition) return;
  report(fmt::format("misuse: {}", message));
  std::abort();
}

std::vector<std::int64_t> words_at(void* const* parameters, const Kernel& kernel) {
  std::vector<std::int64_t> words(kernel.words);
  for (std::size_t i = 0; i < words.size(); ++i) std::memcpy(&words[i], parameters[i], 8);
  return words;
}

Machine& cuda_machine() {
  static auto* const machine =
      new Machine({{"sm_90", 32, INT32_MAX, true}, {"sm_80", 32, 3, false}});
  return *machine;
}

Machine& hip_machine() {
  static auto* const machine = new Machine({{"gfx90a:sramecc+:xnack-", 64, INT32_MAX, true},
                                            {"gfx1100", 32, 3, false},
                                            {"gfx942:sramecc+:xnack-", 64, 3, false}});
  return *machine;
}

// Faults

void Machine::inject(Call kind, Status status, int skipped, int count) {
  const std::scoped_lock lock(mutex_);
  injected_ = {kind, status, skipped, count};
}

bool Machine::armed() {
  const std::scoped_lock lock(mutex_);
  return injected_.count > 0;
}

void Machine::inject_kernel_fault() {
  const std::scoped_lock lock(mutex_);
  kernel_fault_ = true;
}

void Machine::limit_memory(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  limit_ = bytes;
}

int Machine::calls(Call kind) {
  const std::scoped_lock lock(mutex_);
  return calls_[kind];
}

std::size_t Machine::allocated_bytes() {
  const std::scoped_lock lock(mutex_);
  return allocated_bytes_;
}

Status Machine::call(Call kind, const std::function<Status()>& body) {
  const std::scoped_lock lock(mutex_);
  ++calls_[kind];
  ++calls_[Call::any];
  if (sticky_ != success) return sticky_;
  if (injected_.count == 0 || (injected_.kind != kind && injected_.kind != Call::any) ||
      injected_.skipped-- > 0)
    return body();
  --injected_.count;
  if (injected_.status == illegal_address) sticky_ = illegal_address;
  return injected_.status;
}

// Memory

Status Machine::allocate(void** start, std::size_t bytes, Space space, int device) {
  require(bytes != 0, "an allocation is empty");
  if (space != Space::pinned && allocated_bytes_ + bytes > limit_) return out_of_memory;
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return out_of_memory;
  // Nobody may count on zeros. Filling it all would take too long.
  std::memset(pages, 0xff, std::min<std::size_t>(bytes, 1 << 20));
  if (space == Space::device) mprotect(pages, bytes, PROT_NONE);
  if (space != Space::pinned) allocated_bytes_ += bytes;
  allocations_[static_cast<std::byte*>(pages)] = {bytes, space, device};
  *start = pages;
  return success;
}

Status Machine::free(void* start, bool pinned) {
  const auto found = allocations_.find(static_cast<std::byte*>(start));
  require(found != allocations_.end(), "memory is freed that was not allocated");
  const auto [bytes, space, device] = found->second;
  require(pinned == (space == Space::pinned), "memory is freed by the wrong function");
  require_idle(device, "memory is freed");
  munmap(start, bytes);
  if (!pinned) allocated_bytes_ -= bytes;
  allocations_.erase(found);
  return success;
}

std::span<std::byte> Machine::allocation_at(std::uint64_t address, int device) {
  const auto after = allocations_.upper_bound(std::bit_cast<std::byte*>(address));
  if (after == allocations_.begin()) return {};
  const auto& [start, allocation] = *std::prev(after);
  if (allocation.space == Space::device && allocation.device != device) return {};
  return {start, allocation.bytes};
}

bool Machine::holds(const void* start, std::size_t bytes, int device) {
  const std::span around = allocation_at(reinterpret_cast<std::uint64_t>(start), device);
  return !around.empty() &&
         static_cast<const std::byte*>(start) + bytes <= around.data() + around.size();
}

void Machine::protect(int permissions) {
  for (const auto& [start, allocation] : allocations_)
    if (allocation.space == Space::device) mprotect(start, allocation.bytes, permissions);
}

// Code

Status Machine::load(void** module, std::string_view binary, int device, std::string& log) {
  try {
    *module = &modules_.emplace_back(device, binary);
    return success;
  } catch (const std::exception& error) {
    log = error.what();
    return invalid_image;
  }
}

Status Machine::unload(void* module, int device) {
  const auto found = find(modules_, module);
  require(found->device == device, "a module is unloaded from another device");
  require_idle(device, "a module is unloaded");
  modules_.erase(found);
  return success;
}

Status Machine::find_function(void** function, void* module, const char* name, int device) {
  Module& owner = *find(modules_, module);
  require(owner.device == device, "a module belongs to another device");
  const Kernel* found = owner.code.kernel(name);
  if (found == nullptr) return not_found;
  *function = &owner.functions.emplace_back(&owner, found);
  return success;
}

const Kernel& Machine::kernel(void* function, int device) {
  require(function != nullptr, "a function is null");
  const auto [module, found] = *static_cast<std::pair<const Module*, const Kernel*>*>(function);
  require(find(modules_, module)->device == device, "a function belongs to another device");
  return *found;
}

// Work

Stream* Machine::create_stream(int device) { return &streams_.emplace_back(Stream{device}); }

Stream& Machine::stream(void* handle, int device) {
  Stream& found = *find(streams_, handle);
  require(found.device == device, "a stream's device is not the current one");
  return found;
}

void Machine::require_idle(int device, std::string_view action) {
  for (const Stream& each : streams_)
    require(each.device != device || each.pending.empty(),
            fmt::format("{} while work is in flight", action));
}

Status Machine::enqueue(Stream& stream, Work work) {
  stream.pending.push_back(std::move(work));
  if (stream.is_graph || stream.pending.size() < max_pending) return success;
  const Status status = synchronize(stream);
  return status == not_ready ? success : status;
}

Status Machine::synchronize(Stream& stream) { return advance(stream, nullptr); }

Status Machine::advance(Stream& stream, const Event* until) {
  if (hangs_) return not_ready;
  if (stream.pending.empty()) return success;
  protect(PROT_READ | PROT_WRITE);
  auto next = stream.pending.begin();
  while (next != stream.pending.end() && (until == nullptr || !until->time)) {
    const std::string fault = (*next++)();
    if (fault.empty()) continue;
    report(fault);
    hangs_ = on_fault != nullptr;
    if (hangs_)
      on_fault();
    else
      sticky_ = illegal_address;
    next = stream.pending.end();
  }
  stream.pending.erase(stream.pending.begin(), next);
  protect(PROT_NONE);
  return hangs_ ? not_ready : sticky_;
}

Status Machine::launch(Stream& stream, void* function, std::span<const unsigned, 3> grid,
                       std::span<const unsigned, 3> block, std::vector<std::int64_t> words) {
  const int device = stream.device;
  const Kernel& code = kernel(function, device);
  require(block[0] == code.threads && block[0] <= max_threads && block[1] == 1 && block[2] == 1,
          "a workgroup is not of the size that its kernel declares");
  require(grid[0] >= 1 && grid[0] <= chips[device].max_grid_width && grid[1] >= 1 &&
              grid[1] <= max_grid_height && grid[2] == 1,
          "a grid is empty or too large");
  require(words.size() == code.words, "a kernel gets the wrong number of parameters");
  Launch what{&code,
              grid[0],
              grid[1],
              chips[device].subgroup_size,
              std::move(words),
              [this, device](std::uint64_t address) { return allocation_at(address, device); }};
  return enqueue(stream, [this, what = std::move(what)] {
    return std::exchange(kernel_fault_, false) ? "a fault was injected" : run(what);
  });
}

// Memory is checked when the work runs, since a graph may outlive it.
Status Machine::run_on(Stream& stream, std::vector<std::span<const std::byte>> arrays,
                       std::function<void()> work) {
  return enqueue(stream, [this, arrays = std::move(arrays), work = std::move(work),
                          device = stream.device] {
    for (const std::span array : arrays)
      require(holds(array.data(), array.size(), device), "an array is not in the device's memory");
    work();
    return "";
  });
}

Status Machine::copy(Stream& stream, void* to, const void* from, std::size_t bytes) {
  const std::ptrdiff_t distance = static_cast<const char*>(from) - static_cast<char*>(to);
  require(bytes != 0 && static_cast<std::size_t>(std::abs(distance)) >= bytes,
          "a copy is empty or overlaps itself");
  return enqueue(stream, [=, this, device = stream.device] {
    require(holds(to, bytes, device) && holds(from, bytes, device),
            "a copy leaves the memory that the driver gave out");
    std::memcpy(to, from, bytes);
    return "";
  });
}

Status Machine::fill(Stream& stream, void* to, int value, std::size_t bytes) {
  return enqueue(stream, [=, this, device = stream.device] {
    require(bytes != 0 && holds(to, bytes, device), "a fill is empty or out of bounds");
    std::memset(to, value, bytes);
    return "";
  });
}

Status Machine::multiply(Stream& stream, const Gemm& gemm) {
  const DType scalars = gemm.dtype == f64 ? f64 : f32;
  require(load_element(scalars, gemm.alpha, 0) == 1 && load_element(scalars, gemm.beta, 0) == 0,
          "a product is scaled, or its scalars have the wrong type");
  return enqueue(stream, [this, gemm, device = stream.device] {
    const auto check = [&](const Matrices& matrices, DType dtype, int rows, int columns) {
      require(matrices.leading >= (matrices.transposed ? columns : rows),
              "a leading dimension is too small");
      const long long count = index_of(matrices, gemm.batch - 1, rows - 1, columns - 1) + 1;
      require(holds(matrices.data, count * itemsize(dtype), device), "a matrix is out of bounds");
    };
    check(gemm.a, gemm.dtype, gemm.m, gemm.k);
    check(gemm.b, gemm.dtype, gemm.k, gemm.n);
    check(gemm.c, gemm.result_dtype, gemm.m, gemm.n);
    compute(gemm);
    return "";
  });
}

Status Machine::record(Stream& stream, Event& event) {
  event = {.stream = &stream};
  return enqueue(stream, [&event] {
    event.time = std::chrono::steady_clock::now();
    return "";
  });
}

Status Machine::query(Event& event) {
  constexpr int patience = 3;
  require(event.stream != nullptr, "an event is queried that was never recorded");
  if (event.time) return success;
  return ++event.queries <= patience ? not_ready : advance(*event.stream, &event);
}

Status Machine::elapsed(float* milliseconds, const Event& start, const Event& end) {
  if (!start.time || !end.time) return not_ready;
  *milliseconds = std::chrono::duration<float, std::milli>(*end.time - *start.time).count();
  return success;
}

// Graphs

Stream* Machine::create_graph(int device) {
  return &graphs_.emplace_back(Stream{device, {}, true});
}

// A node's handle is its position, from 1.
Status Machine::add_node(void** node, void* graph, std::span<void* const> before,
                         const std::function<Status(Stream&)>& add) {
  Stream& nodes = *find(graphs_, graph);
  const std::size_t count = nodes.pending.size();
  require(count == 0 ? before.empty()
                     : before.size() == 1 && std::bit_cast<std::size_t>(before[0]) == count,
          "a node does not depend on the one before it");
  *node = std::bit_cast<void*>(count + 1);
  return add(nodes);
}

Status Machine::instantiate(void** executable, void* graph) {
  *executable = &graphs_.emplace_back(*find(graphs_, graph));
  return success;
}

Status Machine::replay(Stream& stream, void* executable) {
  require(find(graphs_, executable)->device == stream.device, "a graph is for another device");
  return enqueue(stream, [this, executable] {
    for (const Work& node : find(graphs_, executable)->pending)
      if (std::string fault = node(); !fault.empty()) return fault;
    return std::string();
  });
}

Status Machine::destroy_graph(void* graph) {
  graphs_.erase(find(graphs_, graph));
  return success;
}

} // namespace top::stand_in
