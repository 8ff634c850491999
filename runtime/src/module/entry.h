#pragma once

#include "src/module/invoke.h"
#include "src/module/library.h"

#include <top/runtime/driver.h>

namespace top {

/// Why the device cannot run an image for its backend, or nothing if it can.
std::string refusal(const ModuleImage& image, Device device);

struct Entry::State {
  std::vector<Buffer> call(std::span<const Buffer> arguments,
                           std::span<KernelTime> profile = {}) const;

  std::shared_ptr<const void> module; ///< Owns what the rest points to.
  const ModuleImage* image = nullptr;
  Device device;
  Callee callee;
  const Library* library = nullptr;   ///< On the CPU.
  driver::Program* program = nullptr; ///< On any other device.
};

} // namespace top
