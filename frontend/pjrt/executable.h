#pragma once

#include "buffer.h"
#include "compile_options.h"
#include "shardings.h"

#include <top/ir/stablehlo.h>
#include <top/module.h>
#include <top/runtime/image.h>

namespace top::pjrt {

/// A compiled program, loaded on its devices.
struct Program {
  Program(const Module& compiled, ir::CallingConvention convention, Shardings shardings,
          bool has_while, CompileOptions options, PJRT_Client& client);

  [[nodiscard]] const EntryInfo& info() const;

  CompileOptions options;
  Module module;
  /// One of each for each device.
  std::vector<PJRT_Device*> devices;
  mutable std::vector<PJRT_LogicalDeviceIds> places; ///< PJRT's pointer to them is not const.
  std::vector<Entry> entries;
  ir::CallingConvention convention;
  Shardings shardings;
  /// Its time may then depend on its data without bound.
  bool has_while;
  bool calls_python = false;
  /// As JAX sees them, with an empty array for each token.
  std::vector<ArrayType> results;
  /// What the last call took.
  mutable std::atomic<std::chrono::nanoseconds> duration = std::chrono::nanoseconds::max();
};

/// A list of strings as PJRT takes it. They must outlive it.
struct Strings {
  explicit Strings(const std::vector<std::string>& list) {
    for (const std::string& text : list) give(text, starts.emplace_back(), sizes.emplace_back());
  }

  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
};

} // namespace top::pjrt

/// What PJRT asks of a program, in the lists that it wants.
struct PJRT_Executable {
  explicit PJRT_Executable(std::shared_ptr<const top::pjrt::Program> described);

  std::shared_ptr<const top::pjrt::Program> program;
  top::pjrt::Strings argument_shardings, result_shardings;
  std::vector<const std::string*> argument_layouts, result_layouts;
  std::vector<PJRT_Buffer_Type> elements;
  std::vector<std::size_t> ranks;
  std::vector<std::int64_t> sizes;
};

struct PJRT_LoadedExecutable {
  std::shared_ptr<const top::pjrt::Program> program;
  std::atomic<bool> deleted = false;
};
