// What the planner and the schedulers know of the machine, with the sizes and costs that follow.
// A CPU's number of cores is not among them, so neither a schedule nor a result depends on it.
#pragma once

#include "scalar/arithmetic.h"

#include <top/codegen/compile.h>

namespace top::codegen {

/// The most lanes that a CPU's vector may have, over all the registers that it takes.
inline constexpr int mostLanes = 64;
/// The largest register tile of a product. Each row takes a general register for its address.
inline constexpr int mostRegisterRows = 8, mostRegisterVectors = 4;

struct Machine {
  /// Where the kernels run, if not on the CPU.
  std::optional<GpuTarget> gpu;
  int vectorBytes = 0, vectorRegisters = 0; ///< Of the CPU.
  /// The parts of the words that the CPU's dot instruction multiplies, for operands of 8 bits.
  struct {
    DType left, right;
  } byteDot = {i16, i16};
  Arithmetic arithmetic;                 ///< Of the kernels.
  bool isObject = false;                 ///< If so, the code cannot call the runtime.
  bool is32Bit = false, isSmall = false; ///< As in `cpu::Target`.
  int64_t alignment = 0;

#define PARAMETER(member, ...) int64_t member = 0;
#include "parameters.def"

  /// The machine that the options name, with their tuning. With a `kernel`, that includes the
  /// settings for it alone. Throws for a setting that does not apply to the target.
  static Machine of(const Options& options, std::optional<size_t> kernel = std::nullopt);

  /// Whether something of this size is better left to registers and the native stack.
  [[nodiscard]] bool fitsFrame(Dim bytes) const {
    return !gpu && bytes.is_static() && bytes.value() <= frameBytes;
  }
};

} // namespace top::codegen
