#include "plan/sizes.h"

#include <top/ir/program.h>
#include <top/ir/sizes.h>

#include <unordered_set>

namespace top::codegen {
namespace {

class Placer {
public:
  void visit(mlir::Block& block) {
    const size_t outer = definitions_.size();
    for (mlir::Operation& op : llvm::make_early_inc_range(block)) {
      for (const Dim size : ir::assumptionsOf(&op)) place(size, ir::describeConstraint(&op));
      for (mlir::Region& region : op.getRegions()) visit(region.front());
      if (auto definition = llvm::dyn_cast<ir::DefineSizeOp>(op))
        definitions_.push_back({.op = definition, .last = definition});
      if (llvm::isa<ir::RequireOp>(op)) replaced.push_back(&op);
    }
    definitions_.resize(outer);
  }

  std::vector<Assumption> atEntry;
  std::vector<mlir::Operation*> replaced;

private:
  struct Definition {
    ir::DefineSizeOp op;
    mlir::Operation* last = nullptr; ///< Of it and its checks.
    std::unordered_set<Dim> checked;
  };

  void place(Dim size, const std::string& what) {
    const Shape symbols = size.symbols();
    for (Definition& definition : llvm::reverse(definitions_)) {
      if (!llvm::is_contained(symbols, definition.op.getSymbol())) continue;
      if (!definition.checked.insert(size).second) return;
      ir::Builder builder(definition.op.getLoc(), definition.last->getNextNode());
      definition.last = ir::RequireOp::create(builder, size, Dim(0));
      definition.last->setAttr(neededByAttribute, builder.getStringAttr(what));
      return;
    }
    if (checked_.insert(size).second) atEntry.push_back({size, what});
  }

  std::vector<Definition> definitions_;
  std::unordered_set<Dim> checked_;
};

} // namespace

std::vector<Assumption> placeAssumptions(mlir::func::FuncOp function) {
  ir::pruneSizeOps(function);
  Placer placer;
  placer.visit(function.front());
  for (mlir::Operation* op : placer.replaced) op->erase();
  return std::move(placer.atEntry);
}

Signature boundedSignature(mlir::func::FuncOp function) {
  Signature signature = ir::signatureOf(function);
  const ir::DataSizes fromData(function.front());
  for (Parameter& result : signature.results)
    for (Dim& size : result.spec.shape) size = fromData.withBounds(size);
  return signature;
}

} // namespace top::codegen
