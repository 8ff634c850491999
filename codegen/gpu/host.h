#pragma once

#include "cpu/launch.h"
#include "gpu/schedule.h"

namespace top::codegen::gpu {

/// Emits the host's calls that start kernels.
class HostLauncher {
public:
  explicit HostLauncher(DeviceUnit& unit) : unit_(unit) {}

  void launch(const Schedule& schedule, cpu::Caller& caller);

  /// The distinct functions that were launched, as `Services::launch` numbers them.
  [[nodiscard]] llvm::ArrayRef<DeviceFunction> functions() const { return distinct_; }

private:
  int64_t numberOf(size_t function);
  void start(const Launch& launch, cpu::Caller& caller);

  DeviceUnit& unit_;
  std::vector<DeviceFunction> distinct_;
  std::map<std::vector<uintptr_t>, int64_t> numbers_;
};

} // namespace top::codegen::gpu
