#pragma once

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
  bool hasFma = false;

  /// `arch` is as in `Options`. Throws for one that is unknown.
  static Target named(std::string_view arch);
};

} // namespace top::codegen::cpu
