// What a program must do without, if it is to run with no runtime.
#pragma once

#include "emit/frames.h"

#include <top/codegen/compile.h>

namespace top::codegen::object {

/// Throws unless each entry point's arguments and results have static sizes.
void requireStaticSizes(mlir::ModuleOp module);

/// Leaves only host calls that take one flag and fail if it is set. Throws for any other need of
/// the runtime.
void leaveRuntime(mlir::func::FuncOp function, const ObjectOptions& options);

/// Throws if the machine code calls more than an object may, which would be a fault of Top's.
void requireSelfContained(const Frames& frames);

} // namespace top::codegen::object
