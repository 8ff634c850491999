#pragma once

#include "stablehlo/import/site.h"

namespace top::ir::hlo {

/// Translates the `body` of a function, with the shardings of its arguments and results around it.
Values withShardings(const Site& s, const Function& function, mlir::ValueRange arguments,
                     Importer::Body body);

/// Has only the first device make a `call`, unless it is in a region of `shard_map`.
Values onOneDevice(const Site& s, llvm::function_ref<Values()> call);

} // namespace top::ir::hlo
