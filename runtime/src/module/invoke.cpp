#include "src/module/invoke.h"

#include "src/block.h"
#include "src/builtins.h"
#include "src/dim/polynomial.h"
#include "src/module/thread_pool.h"

#include <top/error.h>
#include <top/format.h>
#include <top/host_function.h>
#include <top/runtime/driver.h>
#include <top/threads.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <exception>

namespace top {
namespace {

std::int64_t evaluate(Dim size, const Bindings& bindings) {
  return size.is_static() ? size.constant() : bindings.evaluate(size);
}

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

/// The state of one call, of which generated code sees only `abi::Call`. That code has no unwind
/// tables, so an exception in a service is stored, and rethrown after the code returns.
class Invocation : public abi::Call {
public:
  Invocation(const Callee& callee, std::span<const Buffer> given, std::span<KernelTime> profile,
             Executor* executor)
      : abi::Call{.services = &table, .constants = callee.constants}, info_(*callee.info),
        sizes_(info_, Bindings(info_.signature, given)),
        layout_(info_, sizes_.bindings(), info_.parallel ? thread_count() : 1), executor_(executor),
        profile_(profile) {}

  std::vector<Buffer> run(abi::EntryFunction function, std::span<const Buffer> given) {
    const std::int64_t host_arena = executor_ != nullptr ? 0 : layout_.arena;
    const Workspace workspace(layout_.total - layout_.arena + host_arena);
    arena = host_arena == layout_.arena ? workspace.data() : executor_->temporary(layout_.arena);
    scratch = workspace.data() + host_arena;
    symbols = sizes_.table();

    std::vector<Buffer> made(info_.signature.results.size());
    Table<void*> arrays(given.size() + made.size());
    arguments = arrays.data();
    results = arrays.data() + given.size();
    for (std::size_t i = 0; i < given.size(); ++i) arrays.data()[i] = address(given[i]);
    for (const auto [argument, result] : info_.donations) {
      const Buffer own = writable(given[argument]);
      arrays.data()[argument] = address(own);
      if (result < 0)
        overwritten_.push_back(own);
      else
        made[result] = own.view(room_for(result));
    }
    for (std::size_t i = 0; i < made.size(); ++i) {
      if (!made[i]) made[i] = allocate_array(room_for(i));
      arrays.data()[given.size() + i] = address(made[i]);
    }

    function(this);
    if (executor_ != nullptr) keeping_errors([&] { executor_->finish(); });
    if (failed != 0) note_failed_call(info_);
    if (error_) std::rethrow_exception(error_);
    if (failed != 0) sizes_.fail(failed);
    if (sizes_.depend_on_data()) {
      sizes_.update();
      for (std::size_t i = 0; i < made.size(); ++i)
        made[i] = made[i].view(sizes_.bindings().evaluate(info_.signature.results[i].spec));
    }
    return made;
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t min_heap_block = 64 << 10;
  static constexpr std::size_t max_heap_block = 64 << 20;
  static const abi::Services table;

  static Invocation& of(abi::Call* call) { return *static_cast<Invocation*>(call); }

  [[nodiscard]] Spec room_for(std::size_t result) const {
    const Spec& spec = info_.signature.results[result].spec;
    const Bindings& bindings = sizes_.bindings();
    return sizes_.depend_on_data() ? bindings.bound(spec) : bindings.evaluate(spec);
  }

  [[nodiscard]] Buffer allocate_array(Spec&& spec) const {
    if (executor_ != nullptr) return executor_->result(std::move(spec));
    return Buffer::allocate(std::move(spec));
  }

  [[nodiscard]] void* address(const Buffer& array) const {
    if (executor_ == nullptr) return array.data();
    // NOLINTNEXTLINE(performance-no-int-to-ptr): only the device follows it.
    return reinterpret_cast<void*>(array.memory()->address);
  }

  /// The argument's own buffer if it is unique, and so safe to overwrite, or else a copy.
  [[nodiscard]] Buffer writable(const Buffer& argument) const {
    const MemorySpace own = executor_ != nullptr ? MemorySpace::gpu : MemorySpace::main;
    if (argument.is_unique() && argument.memory_space() == own) return argument;
    if (executor_ == nullptr) return Buffer::copy_of(argument.spec(), argument.data());
    Buffer copy = executor_->result(argument.spec());
    if (copy.byte_size() != 0) executor_->copy(address(copy), address(argument), copy.byte_size());
    return copy;
  }

  template <class Work>
  bool keeping_errors(const Work& work) noexcept {
    try {
      work();
      return true;
    } catch (...) {
      if (failed == 0) {
        error_ = std::current_exception();
        failed = 1;
      }
      return false;
    }
  }

  /// False if the call has failed, before or in `work`.
  template <class Work>
  static bool on_device(abi::Call* call, const Work& work) noexcept {
    return call->failed == 0 && of(call).keeping_errors([&] { work(*of(call).executor_); });
  }

  void parallel_for(abi::Task task, const void* closure, std::int64_t count) const {
    run_parallel({task, closure, count, static_cast<std::byte*>(scratch),
                  static_cast<std::size_t>(layout_.scratch)},
                 layout_.threads);
  }

  void host_call(const HostCallInfo& callee, void* const* arrays) noexcept {
    if (executor_ != nullptr && failed != 0) return;
    std::vector<Buffer> outputs;
    keeping_errors([&] {
      sizes_.update();
      outputs = borrow(callee.outputs, arrays + callee.inputs.size());
      if (failed != 0) return;
      const std::vector<Buffer> inputs = borrow(callee.inputs, arrays);
      const auto through_host = [&](const HostFunction& function) {
        call_on_copies(function, callee.config, inputs, outputs);
      };
      if (executor_ == nullptr)
        find_host_function(callee.name)(callee.config, inputs, outputs);
      else if (is_cuda_collective(callee, *executor_))
        run_cuda_collective(callee, *executor_, inputs, outputs, through_host);
      else
        through_host(find_host_function(callee.name));
    });
    if (failed == 0 || executor_ != nullptr) return;
    for (const Buffer& output : outputs) std::memset(output.data(), 0, output.byte_size());
  }

  /// On a GPU their data are the device's addresses.
  [[nodiscard]] std::vector<Buffer> borrow(std::span<const Spec> specs, void* const* arrays) const {
    std::vector<Buffer> buffers;
    buffers.reserve(specs.size());
    for (const Spec& symbolic : specs)
      buffers.push_back(Buffer::borrow(sizes_.bindings().evaluate(symbolic), *arrays++, nullptr));
    return buffers;
  }

  /// Calls a host function on copies of a GPU's arrays in main memory.
  void call_on_copies(const HostFunction& function, std::string_view config,
                      std::span<const Buffer> inputs, std::span<const Buffer> outputs) const {
    std::vector<Buffer> given, made;
    for (const Buffer& input : inputs) {
      given.push_back(Buffer::allocate(input.spec()));
      if (input.size() != 0) executor_->read(given.back().data(), input.data(), input.byte_size());
    }
    for (const Buffer& output : outputs) made.push_back(Buffer::allocate(output.spec()));
    function(config, given, made);
    for (std::size_t i = 0; i < outputs.size(); ++i)
      if (outputs[i].size() != 0)
        executor_->write(outputs[i].data(), made[i].data(), outputs[i].byte_size());
  }

  // Requests are cut from blocks of growing size. A position counts the bytes as if those lay end
  // to end.
  void* allocate(std::int64_t bytes) noexcept {
    void* memory = nullptr;
    if (executor_ != nullptr && failed != 0) return memory;
    keeping_errors([&] {
      if (bytes < 0) throw Error(ErrorKind::out_of_memory, "a loop's memory overflows 64 bits");
      const std::size_t size = aligned(std::max<std::int64_t>(bytes, 1));
      std::size_t start = 0;
      for (std::size_t number = 0; memory == nullptr; start += heap_[number++].size()) {
        if (number == heap_.size()) {
          const std::size_t next =
              std::max(size, std::clamp(start, min_heap_block, max_heap_block));
          void* block =
              executor_ != nullptr ? executor_->temporary(next) : blocks_.emplace_back(next).data();
          heap_.emplace_back(static_cast<std::byte*>(block), next);
        }
        const std::size_t offset = std::max(position_, start) - start;
        if (offset + size > heap_[number].size()) continue;
        memory = heap_[number].data() + offset;
        position_ = start + offset + size;
      }
    });
    return memory;
  }

  void mark(std::int64_t kernel) {
    if (profile_.empty()) return;
    const Clock::time_point now = Clock::now();
    double seconds = std::chrono::duration<double>(now - started_).count();
    if (executor_ != nullptr) on_device(this, [&](Executor& gpu) { seconds = gpu.time(); });
    if (running_ != nullptr) running_->seconds += seconds;
    running_ = kernel >= 0 && kernel < std::ssize(profile_) ? &profile_[kernel] : nullptr;
    if (running_ != nullptr) ++running_->launches;
    started_ = now;
  }

  const EntryInfo& info_;
  CallSizes sizes_;
  Layout layout_;
  Executor* executor_;
  std::exception_ptr error_;
  std::vector<Buffer> overwritten_;
  std::vector<Block> blocks_;
  std::vector<std::span<std::byte>> heap_;
  std::size_t position_ = 0;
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
    .launch =
        [](abi::Call* call, std::int64_t kernel, std::int64_t blocks, const std::int64_t* words) {
          if (blocks > 0)
            on_device(call, [&](Executor& gpu) { gpu.launch(kernel, blocks, words); });
        },
    .copy =
        [](abi::Call* call, void* to, const void* from, std::int64_t bytes) {
          if (bytes > 0 && to != from)
            on_device(call, [&](Executor& gpu) { gpu.copy(to, from, bytes); });
        },
    .clear =
        [](abi::Call* call, void* to, std::int64_t bytes) {
          if (bytes > 0) on_device(call, [&](Executor& gpu) { gpu.clear(to, bytes); });
        },
    .read =
        [](abi::Call* call, void* host, const void* from, std::int64_t bytes) {
          if (bytes > 0 && !on_device(call, [&](Executor& gpu) { gpu.read(host, from, bytes); }))
            std::memset(host, 0, bytes);
        },
    .write =
        [](abi::Call* call, void* to, const void* host, std::int64_t bytes) {
          if (bytes > 0) on_device(call, [&](Executor& gpu) { gpu.write(to, host, bytes); });
        },
    .multiply = [](abi::Call* call, const abi::Product* product) -> std::int64_t {
      bool done = true;
      on_device(call, [&](Executor& gpu) { done = gpu.multiply(*product); });
      return done ? 1 : 0;
    },
    .position = [](abi::Call* call) { return static_cast<std::int64_t>(of(call).position_); },
    .rewind = [](abi::Call* call, std::int64_t position) { of(call).position_ = position; },
};

} // namespace

std::int64_t aligned(std::int64_t bytes) {
  return detail::checked_add(std::max<std::int64_t>(bytes, 0), abi::alignment - 1) &
         -abi::alignment;
}

Layout::Layout(const EntryInfo& info, const Bindings& bindings, int most_threads)
    : threads(info.parallel ? most_threads : 1),
      arena(aligned(evaluate(info.arena_bytes, bindings))),
      scratch(aligned(evaluate(info.scratch_bytes, bindings))),
      total(detail::checked_add(arena, detail::checked_multiply(scratch, threads))) {}

CallSizes::CallSizes(const EntryInfo& info, Bindings bindings)
    : info_(info), bindings_(std::move(bindings)), table_(info.symbols.size()) {
  for (; depend_on_data() && bindings_.determines(info.symbols[given_]); ++given_)
    table()[given_] = bindings_.evaluate(info.symbols[given_]);
  std::fill(table() + given_, table() + info.symbols.size(), 0);
  for (const auto& [size, op] : info.assumptions)
    if (!depend_on_data() || bindings_.determines(size)) bindings_.require(size, op);
}

void CallSizes::update() {
  for (std::size_t i = given_; i < info_.symbols.size(); ++i)
    bindings_.set(info_.symbols[i], table()[i]);
}

void CallSizes::fail(std::int64_t failed) {
  if (const std::int64_t broken = -1 - failed;
      broken >= 0 && broken < std::ssize(info_.assumptions)) {
    update();
    bindings_.require(info_.assumptions[broken].size, info_.assumptions[broken].op);
  }
  throw Error(ErrorKind::check_failed, "the call of " + info_.name + " failed");
}

std::vector<Buffer> invoke(const Callee& callee, std::span<const Buffer> arguments,
                           std::span<KernelTime> profile, Executor* executor) {
  return Invocation(callee, arguments, profile, executor).run(callee.function, arguments);
}

std::size_t workspace_bytes(const EntryInfo& info, std::span<const Buffer> arguments) {
  return Layout(info, Bindings(info.signature, arguments), thread_count()).total;
}

} // namespace top
