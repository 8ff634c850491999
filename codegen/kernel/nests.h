#pragma once

#include "kernel/kernel.h"
#include "machine.h"

namespace top::codegen {

/// The operands that the op's results are changed copies of, one for each result, if any.
mlir::OperandRange updatedOperands(mlir::Operation* op);

/// The nests that compute the op's results, in order. Arrays outside `materialized` are computed
/// where they are read. A result whose updated operand is materialised must hold that operand
/// beforehand.
std::vector<Nest> nestsOf(mlir::Operation* op, NodePool& pool,
                          const llvm::DenseSet<mlir::Value>& materialized, const Machine& machine);

} // namespace top::codegen
