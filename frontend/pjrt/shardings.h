// Tells JAX how a program's arrays are spread over its devices.
#pragma once

#include "api.h"

#include <top/ir/stablehlo.h>

namespace top::pjrt {

/// XLA's `OpSharding` messages, with one for each token too.
struct Shardings {
  std::vector<std::string> arguments, results;
};

/// Makes the entry point take and give each device's parts. Empty for a program of one partition.
Shardings take_parts(mlir::ModuleOp module, const ir::CallingConvention& convention);

/// PJRT's extension through which JAX asks for those of an executable.
PJRT_Extension_Base* shardings_extension();

} // namespace top::pjrt
