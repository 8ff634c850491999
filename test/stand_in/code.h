#pragma once

#include "stand_in/workgroup.h"

#include <map>
#include <memory>

namespace top::stand_in {

/// The kernels of a device binary, compiled for this CPU.
class Code {
public:
  /// Finds the binary's LLVM IR in the folder `TOP_DUMP_DIR`, where the compiler wrote it. Throws
  /// if that is missing, or uses an instruction that the stand-ins do not know.
  explicit Code(std::string_view binary);
  ~Code();

  /// Null if there is none.
  [[nodiscard]] const Kernel* kernel(const std::string& name) const;

private:
  struct Engine;
  std::unique_ptr<Engine> engine_;
  std::map<std::string, Kernel> kernels_;
};

} // namespace top::stand_in
