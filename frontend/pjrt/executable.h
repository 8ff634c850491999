#pragma once

#include "buffer.h"
#include "compile_options.h"

#include <top/ir/stablehlo.h>
#include <top/module.h>
#include <top/runtime/image.h>

namespace top::pjrt {

/// A compiled program, loaded on its device.
struct Program {
  Program(const Module& compiled, ir::CallingConvention convention, bool has_while,
          CompileOptions options, PJRT_Client& client);

  [[nodiscard]] const EntryInfo& info() const;

  CompileOptions options;
  PJRT_Device* device;
  Module module;
  Entry entry;
  ir::CallingConvention convention;
  /// Its time may then depend on its data without bound.
  bool has_while;
  bool calls_python;
  /// As JAX sees them, with an empty array for each token.
  std::vector<ArrayType> results;
  /// What the last call took.
  mutable std::atomic<std::chrono::nanoseconds> duration = std::chrono::nanoseconds::max();
};

} // namespace top::pjrt

struct PJRT_LoadedExecutable {
  std::shared_ptr<const top::pjrt::Program> program;
  std::atomic<bool> deleted = false;
};
