#include "src/module/invoke.h"

#include "src/block.h"
#include "src/dim/polynomial.h"
#include "src/module/thread_pool.h"

#include <top/error.h>
#include <top/format.h>
#include <top/host_function.h>
#include <top/threads.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <exception>

namespace top {
namespace {

std::int64_t aligned(std::int64_t bytes) {
  return detail::checked_add(std::max<std::int64_t>(bytes, 0), abi::alignment - 1) &
         -abi::alignment;
}

std::int64_t evaluate(Dim size, const Bindings& bindings) {
  return size.is_static() ? size.constant() : bindings.evaluate(size);
}

/// The arena comes first, then one scratch area for each thread.
struct Layout {
  Layout(const EntryInfo& info, const Bindings& bindings)
      : threads(info.parallel ? thread_count() : 1),
        arena(aligned(evaluate(info.arena_bytes, bindings))),
        scratch(aligned(evaluate(info.scratch_bytes, bindings))),
        total(detail::checked_add(arena, detail::checked_multiply(scratch, threads))) {}

  int threads;
  std::int64_t arena, scratch, total;
};

/// Holds a call's temporary memory. Each thread keeps a small block between calls, which spares
/// short calls the lock of the shared cache. A nested call finds it taken, and gets another.
class Workspace {
public:
  explicit Workspace(std::size_t bytes) {
    if (bytes == 0) return;
    if (bytes <= max_kept_bytes) kept_ = spare();
    block_ = kept_ != nullptr && kept_->size() >= bytes ? std::move(*kept_) : Block(bytes);
  }
  ~Workspace() {
    if (kept_ != nullptr && kept_->size() < block_.size()) *kept_ = std::move(block_);
  }

  [[nodiscard]] std::byte* data() const { return block_.data(); }

private:
  static constexpr std::size_t max_kept_bytes = 1 << 20;

  /// Null in destructors that run after the thread's own.
  static Block* spare() {
    thread_local Block* current = nullptr;
    if (current != nullptr) return current;
    thread_local struct Spare {
      Spare() { current = &block; }
      ~Spare() { current = nullptr; }
      Block block;
    } kept;
    return current;
  }

  Block* kept_ = nullptr;
  Block block_;
};

/// Uninitialised room for a few values without an allocation, or for many with one.
template <class T>
class Table {
public:
  explicit Table(std::size_t size) {
    if (size > few_.size()) many_ = std::make_unique_for_overwrite<T[]>(size);
  }
  T* data() { return many_ ? many_.get() : few_.data(); }

private:
  std::array<T, 32> few_;
  std::unique_ptr<T[]> many_;
};

/// Generated code sees only the base. It has no unwind tables, so services keep their exceptions
/// until it has returned.
class Invocation : public abi::Call {
public:
  Invocation(const EntryInfo& info, const Bindings& bindings, const Layout& layout,
             std::span<KernelTime> profile)
      : abi::Call{.services = &table}, info_(info), bindings_(bindings), layout_(layout),
        profile_(profile) {}

  void run(abi::EntryFunction function) {
    function(this);
    if (error_) std::rethrow_exception(error_);
    if (failed != 0) throw Error(ErrorKind::check_failed, "the call of " + info_.name + " failed");
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t min_heap_block = 64 << 10;
  static constexpr std::size_t max_heap_block = 64 << 20;
  static const abi::Services table;

  static Invocation& of(abi::Call* call) { return *static_cast<Invocation*>(call); }

  void keep_exception() {
    if (!error_) error_ = std::current_exception();
    failed = 1;
  }

  void parallel_for(abi::Task task, const void* closure, std::int64_t count) const {
    run_parallel({task, closure, count, static_cast<std::byte*>(scratch),
                  static_cast<std::size_t>(layout_.scratch)},
                 layout_.threads);
  }

  void host_call(const HostCallInfo& callee, void* const* arrays) noexcept {
    std::vector<Buffer> outputs;
    try {
      outputs = borrow(callee.outputs, arrays + callee.inputs.size());
      if (failed == 0) {
        find_host_function(callee.name)(callee.config, borrow(callee.inputs, arrays), outputs);
        return;
      }
    } catch (...) {
      keep_exception();
    }
    for (const Buffer& output : outputs) std::memset(output.data(), 0, output.byte_size());
  }

  [[nodiscard]] std::vector<Buffer> borrow(std::span<const Spec> specs, void* const* arrays) const {
    std::vector<Buffer> buffers;
    buffers.reserve(specs.size());
    for (const Spec& spec : specs)
      buffers.push_back(Buffer::borrow(bindings_.evaluate(spec), *arrays++, nullptr));
    return buffers;
  }

  // Nothing is freed before the call ends, so requests are cut from blocks of growing size.
  void* allocate(std::int64_t bytes) noexcept {
    try {
      if (bytes < 0) throw Error(ErrorKind::out_of_memory, "a loop's memory overflows 64 bits");
      const std::size_t size = aligned(bytes);
      if (heap_.empty() || heap_.back().size() - heap_used_ < size) {
        const std::size_t last = heap_.empty() ? 0 : heap_.back().size();
        heap_.emplace_back(std::max(size, std::clamp(2 * last, min_heap_block, max_heap_block)));
        heap_used_ = 0;
      }
      return heap_.back().data() + std::exchange(heap_used_, heap_used_ + size);
    } catch (...) {
      keep_exception();
      return nullptr;
    }
  }

  void mark(std::int64_t kernel) {
    if (profile_.empty()) return;
    const Clock::time_point now = Clock::now();
    if (running_ != nullptr)
      running_->seconds += std::chrono::duration<double>(now - started_).count();
    running_ = kernel >= 0 && kernel < std::ssize(profile_) ? &profile_[kernel] : nullptr;
    if (running_ != nullptr) ++running_->launches;
    started_ = now;
  }

  const EntryInfo& info_;
  const Bindings& bindings_;
  const Layout& layout_;
  std::exception_ptr error_;
  std::vector<Block> heap_;
  std::size_t heap_used_ = 0; ///< Of the last block.
  std::span<KernelTime> profile_;
  KernelTime* running_ = nullptr;
  Clock::time_point started_;
};

constinit const abi::Services Invocation::table = {
    .parallel_for = [](abi::Call* call, abi::Task task, const void* closure,
                       std::int64_t count) { of(call).parallel_for(task, closure, count); },
    .host_call =
        [](abi::Call* call, std::int64_t index, void* const* arrays) {
          of(call).host_call(of(call).info_.host_calls[index], arrays);
        },
    .allocate = [](abi::Call* call, std::int64_t bytes) { return of(call).allocate(bytes); },
    .mark = [](abi::Call* call, std::int64_t kernel) { of(call).mark(kernel); },
};

} // namespace

std::vector<Buffer> invoke(const Callee& callee, std::span<const Buffer> arguments,
                           std::span<KernelTime> profile) {
  const EntryInfo& info = *callee.info;
  const Bindings bindings(info.signature, arguments);
  for (const auto& [size, op] : info.assumptions) bindings.require(size, op);
  const Layout layout(info, bindings);
  const Workspace workspace(layout.total);

  std::vector<Buffer> results;
  results.reserve(info.signature.results.size());
  for (const Parameter& result : info.signature.results)
    results.push_back(Buffer::allocate(bindings.evaluate(result.spec)));

  Table<void*> arrays(arguments.size() + results.size());
  void** result_arrays = std::ranges::transform(arguments, arrays.data(), &Buffer::data).out;
  std::ranges::transform(results, result_arrays, &Buffer::data);
  Table<std::int64_t> symbols(info.symbols.size());
  std::ranges::transform(info.symbols, symbols.data(),
                         [&](Dim symbol) { return bindings.evaluate(symbol); });

  Invocation call(info, bindings, layout, profile);
  call.arguments = arrays.data();
  call.results = result_arrays;
  call.symbols = symbols.data();
  call.constants = callee.constants;
  call.arena = workspace.data();
  call.scratch = workspace.data() + layout.arena;
  call.run(callee.function);
  return results;
}

std::size_t workspace_bytes(const EntryInfo& info, std::span<const Buffer> arguments) {
  return Layout(info, Bindings(info.signature, arguments)).total;
}

} // namespace top
