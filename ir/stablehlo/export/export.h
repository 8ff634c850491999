// The two steps of export.
#pragma once

#include <top/ir/builder.h>

namespace top::ir::hlo {

/// The attribute that marks a `scatter_with` whose windows do not overlap.
inline constexpr llvm::StringLiteral uniqueAttribute = "unique";

inline constexpr llvm::StringLiteral replicasAttribute = "mhlo.num_replicas";

/// Leaves collectives that StableHLO has, each on one array, and sets the module's number of
/// replicas if they tell it.
void restrictCollectives(mlir::ModuleOp module);
/// The attributes of such a collective, in the generic syntax.
std::string propertiesOf(CollectiveOp op);

/// Rewrites until each op is one of StableHLO's, on dtypes that XLA compiles it for. Afterwards no
/// op has a combiner, and `windows` feeds only poolings.
void lowerForExport(mlir::Block& block);

/// An `lu`, `qr`, `eigh`, `svd` or `diagonal_sylvester` as other ops, or as a call of LAPACK.
llvm::SmallVector<mlir::Value> lowerFactorization(Builder& b, mlir::Operation* op);
/// The attributes of the `custom_call` that stands for such a call.
std::string lapackAttributes(HostCallOp call);

/// True of a `reduce_with` over whole windows of one shape, which is a `reduce_window`.
bool isPooling(mlir::Operation* op);

/// The text of a lowered module.
std::string print(mlir::ModuleOp module);

} // namespace top::ir::hlo
