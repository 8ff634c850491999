#include "gpu/effort.h"

#include "kernel/index.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

namespace top::codegen::gpu {
namespace {

/// Of the loops in the math functions. The longest is the remainder of two `f64`s, which takes 11
/// bits of the exponents' difference at a time.
constexpr double mostScalarTrips = 200, usualScalarTrips = 4;

class Meter {
public:
  explicit Meter(const llvm::DenseMap<mlir::Operation*, Dim>& mostTrips) : mostTrips_(mostTrips) {}

  Effort of(mlir::Operation* op) {
    if (auto call = llvm::dyn_cast<mlir::func::CallOp>(op)) return ofCallee(call);
    Effort inner;
    for (mlir::Region& region : op->getRegions())
      for (mlir::Operation& nested : region.getOps()) {
        const Effort part = of(&nested);
        inner = {inner.instructions + part.instructions, inner.trips + part.trips};
      }
    if (!llvm::isa<mlir::scf::ForOp, mlir::scf::WhileOp>(op))
      return {inner.instructions + 1, inner.trips};
    const auto bound = mostTrips_.find(op);
    const bool isCounted = bound != mostTrips_.end();
    const double most = isCounted ? estimate(bound->second) : mostScalarTrips;
    // The test that ends a loop counts as an iteration.
    return {(isCounted ? most : usualScalarTrips) * inner.instructions,
            most * (inner.trips + 1) + 1};
  }

private:
  Effort ofCallee(mlir::func::CallOp call) {
    const mlir::StringAttr name = call.getCalleeAttr().getAttr();
    if (!callees_.contains(name)) {
      const Effort effort = of(call->getParentOfType<mlir::ModuleOp>().lookupSymbol(name));
      callees_[name] = effort;
    }
    return callees_[name];
  }

  const llvm::DenseMap<mlir::Operation*, Dim>& mostTrips_;
  llvm::DenseMap<mlir::Attribute, Effort> callees_;
};

} // namespace

Effort effortOf(mlir::Operation* function, const llvm::DenseMap<mlir::Operation*, Dim>& mostTrips) {
  return Meter(mostTrips).of(function);
}

} // namespace top::codegen::gpu
