// One call of compiled code: its memory, and the services that it asks of the runtime.
#pragma once

#include "src/module/executor.h"

#include <top/module.h>
#include <top/runtime/abi.h>
#include <top/runtime/image.h>

#include <array>

namespace top {

struct Callee {
  const EntryInfo* info = nullptr;
  abi::EntryFunction function = nullptr;
  const void* constants = nullptr;
};

/// Runs the entry on the CPU, or on the executor's GPU. A donated argument that is unique is
/// overwritten. Adds the kernels' times to `profile`, which is empty or has an element for each.
std::vector<Buffer> invoke(const Callee& callee, std::span<const Buffer> arguments,
                           std::span<KernelTime> profile = {}, Executor* executor = nullptr);

/// The size of the arena and of all threads' scratch areas.
std::size_t workspace_bytes(const EntryInfo& info, std::span<const Buffer> arguments);

/// Rounds up to `abi::alignment`.
std::int64_t aligned(std::int64_t bytes);

/// The arena comes first, then one scratch area for each thread.
struct Layout {
  Layout(const EntryInfo& info, const Bindings& bindings, int most_threads);

  int threads;
  std::int64_t arena, scratch, total;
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

/// The values of an entry's symbols. The arguments give the first, and the code finds the rest.
class CallSizes {
public:
  /// Throws if the sizes break one of the entry's assumptions.
  CallSizes(const EntryInfo& info, Bindings bindings);

  [[nodiscard]] const Bindings& bindings() const { return bindings_; }
  /// For `abi::Call::symbols`.
  std::int64_t* table() { return table_.data(); }
  [[nodiscard]] bool depend_on_data() const { return given_ < info_.symbols.size(); }
  /// Binds the symbols that the code has computed so far. Only the first call allocates.
  void update();
  /// Throws what a value of `abi::Call::failed` means.
  [[noreturn]] void fail(std::int64_t failed);

private:
  const EntryInfo& info_;
  Bindings bindings_;
  Table<std::int64_t> table_;
  std::size_t given_ = 0;
};

} // namespace top
