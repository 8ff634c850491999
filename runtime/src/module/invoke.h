// One call of compiled code: its memory, and the services that it asks of the runtime.
#pragma once

#include <top/module.h>
#include <top/runtime/abi.h>
#include <top/runtime/image.h>

namespace top {

struct Callee {
  const EntryInfo* info = nullptr;
  abi::EntryFunction function = nullptr;
  const void* constants = nullptr;
};

/// Adds the kernels' times to `profile`, which is empty or has an element for each kernel.
std::vector<Buffer> invoke(const Callee& callee, std::span<const Buffer> arguments,
                           std::span<KernelTime> profile = {});

/// The size of the arena and of all threads' scratch areas.
std::size_t workspace_bytes(const EntryInfo& info, std::span<const Buffer> arguments);

} // namespace top
