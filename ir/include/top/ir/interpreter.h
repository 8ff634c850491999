// The specification of every op, in code. It is naive and shares nothing with codegen.
#pragma once

#include <top/buffer.h>
#include <top/ir/ops.h>

#include <span>
#include <vector>

namespace top::ir {

/// Checks the arguments against the signature, binds its symbols, and runs the function.
std::vector<Buffer> interpret(mlir::func::FuncOp function, std::span<const Buffer> arguments);

/// Runs one op whose types are static and whose regions capture nothing.
std::vector<Buffer> evaluate(mlir::Operation* op, std::span<const Buffer> operands);

} // namespace top::ir
