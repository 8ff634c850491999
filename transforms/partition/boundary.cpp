// Functions whose arguments and results stay split between calls.
#include "partition/propagation.h"

#include <top/transforms/partition.h>
#include <top/transforms/transforms.h>

namespace top::transforms {
namespace {

void retype(FuncOp function) {
  Block& body = function.front();
  function.setType(mlir::FunctionType::get(function.getContext(), body.getArgumentTypes(),
                                           yieldedBy(body).getTypes()));
}

ir::Sharding shardingFor(const Layout& layout, ShapeRef shape, bool onlyEven) {
  ir::Sharding sharding;
  for (const auto& [blocks, size] : llvm::zip_equal(layout, shape))
    sharding.push_back(onlyEven && size % blocks.cut.count() != 0 ? ir::Cut() : blocks.cut);
  return sharding;
}

} // namespace

Parts takeParts(FuncOp function, const Boundary& boundary) {
  Block& body = function.front();
  Builder b(function.getLoc(), &body, body.begin());
  for (auto [argument, sharding] : llvm::zip(body.getArguments(), boundary.arguments)) {
    if (ir::replicasOf(sharding) == 0) continue;
    const ir::ArrayType whole = typeOf(argument);
    argument.setType(whole.withShape(ir::partShape(whole.getShape(), sharding)));
    const Value assembled = ir::assemble(b(argument), sharding, whole.getShape());
    argument.replaceAllUsesExcept(assembled, assembled.getDefiningOp());
  }
  Operation* exit = body.getTerminator();
  b.setInsertionPoint(exit);
  const auto atResult = [&](mlir::OpOperand& result) {
    b.setLoc(result.get().getLoc());
    return b(result.get());
  };
  for (auto [result, sharding] : llvm::zip(exit->getOpOperands(), boundary.results))
    if (sharding) result.set(ir::distribute(atResult(result), *sharding));
  retype(function);
  simplify(function);

  const Propagation propagation(function, /*resultsAreFree=*/true);
  std::vector<ir::Sharding> shardings;
  b.setInsertionPoint(exit);
  for (mlir::OpOperand& result : exit->getOpOperands()) {
    const size_t number = result.getOperandNumber();
    const bool isGiven = number < boundary.results.size() && boundary.results[number];
    shardings.push_back(isGiven ? boundary.results[number].value()
                                : shardingFor(propagation.layoutOf(result.get()),
                                              typeOf(result.get()).getShape(), boundary.onlyEven));
    if (ir::replicasOf(shardings.back()) > 0)
      result.set(ir::part(atResult(result), shardings.back()));
  }
  retype(function);
  return {shardings, propagation.sharedArguments(function)};
}

} // namespace top::transforms
