#pragma once

#include "scalar/arithmetic.h"

#include <top/runtime/abi.h>

#include <string>
#include <string_view>
#include <vector>

namespace top::codegen::cpu {

/// The CPU to generate code for.
struct Target {
  std::string triple;
  std::string cpu;
  std::vector<std::string> features; ///< The enabled ones, by LLVM's names.
  int vectorBytes = 16;
  int vectorRegisters = 16;
  Arithmetic arithmetic;
  /// With 32 there is no runtime, so the code can only be an object. Nor does it use vectors, since
  /// those of ARMv7 flush subnormals to zero.
  int pointerBits = 64;
  bool isSmall = false; ///< A microcontroller, whose code is tuned for size.

  /// The boundary on which constants and temporary arrays start.
  [[nodiscard]] int64_t alignment() const { return isSmall ? 8 : abi::alignment; }

  /// `arch` is as in `Options`. Throws for one that is unknown.
  static Target named(std::string_view arch);
};

} // namespace top::codegen::cpu
