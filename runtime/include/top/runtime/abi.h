// The contract between generated code and the runtime. Saved modules depend on it, so fields are
// only ever appended.
#pragma once

#include <cstdint>

namespace top::abi {

/// The arena, each scratch area and the constants start on this boundary. Arguments and results
/// are aligned only for their dtype.
inline constexpr std::int64_t alignment = 64;

struct Call;

/// One piece of a parallel kernel. `scratch` belongs to the thread that runs it.
using Task = void (*)(const void* closure, std::int64_t index, void* scratch);

/// `result[b] = lhs[b] x rhs[b]` on dense row-major matrices. Every field is one 64-bit word.
struct Product {
  /// Added to `dtype`, says that the result has the dtype of the sums.
  static constexpr std::int64_t keeps_sums = 1 << 16;

  std::int64_t dtype; ///< A `DType`: f32 or f64, or f16 or bf16 summed in f32.
  std::int64_t batch, rows, columns, k;
  std::int64_t lhs_transposed, rhs_transposed;
  const void *lhs, *rhs;
  void* result;
};

/// Only the thread that made the call may use these, and not from within a task.
struct Services {
  /// Runs `task` for each index below `count`, in any order, and returns when all have ended.
  void (*parallel_for)(Call* call, Task task, const void* closure, std::int64_t count);
  /// Calls the entry's `index`th host function on its inputs, then outputs. On failure it sets
  /// `Call::failed`; once that is set it only zeroes the outputs.
  void (*host_call)(Call* call, std::int64_t index, void* const* arrays);
  /// Aligned memory that lasts until the call ends or rewinds. On failure it sets `Call::failed`
  /// and returns null.
  void* (*allocate)(Call* call, std::int64_t bytes);
  /// Called with a kernel's index before it starts, and with -1 after it, in profiled builds.
  void (*mark)(Call* call, std::int64_t kernel);

  // For GPU code, whose arguments, results, constants, arena and allocations are addresses on the
  // device. These happen in order, perhaps later. Once `Call::failed` is set they do nothing.

  /// Starts `GpuCode::kernels[kernel]` on `blocks` workgroups, which may be none, in one dimension.
  void (*launch)(Call* call, std::int64_t kernel, std::int64_t blocks, const std::int64_t* words);
  void (*copy)(Call* call, void* to, const void* from, std::int64_t bytes);
  void (*clear)(Call* call, void* to, std::int64_t bytes);
  /// Waits, and copies to the host. A call that has failed reads zeros.
  void (*read)(Call* call, void* host, const void* from, std::int64_t bytes);
  void (*write)(Call* call, void* to, const void* host, std::int64_t bytes);
  /// Runs the product in the vendor's library and returns 1, or returns 0 if there is none.
  std::int64_t (*multiply)(Call* call, const Product* product);

  // For all code again.

  /// How far `allocate` has got. `rewind` to that frees all that was allocated since.
  std::int64_t (*position)(Call* call);
  void (*rewind)(Call* call, std::int64_t position);
};

/// Every field is one 64-bit word.
struct Call {
  const Services* services;
  const void* const* arguments;
  void* const* results;        ///< They overlap nothing but donated arguments.
  const std::int64_t* symbols; ///< In the order of `EntryInfo::symbols`.
  const void* constants;
  void* arena;
  void* scratch;       ///< The calling thread's.
  std::int64_t failed; ///< Loops whose end depends on data stop once this is set.
};

using EntryFunction = void (*)(Call* call);

} // namespace top::abi
