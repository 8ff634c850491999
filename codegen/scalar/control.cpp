// The branches, loops and calls of lanes.h.
#include "scalar/lanes.h"

#include <fmt/format.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

namespace top::codegen::scalar {

namespace scf = mlir::scf;
namespace vector = mlir::vector;
using Guard = mlir::OpBuilder::InsertionGuard;

namespace {

llvm::SmallVector<mlir::Value> valuesOf(llvm::ArrayRef<Lanes> list) {
  llvm::SmallVector<mlir::Value> values;
  for (const Lanes& lanes : list) values.push_back(lanes.value());
  return values;
}

LanesList lanesOf(const Emitter& emitter, mlir::ValueRange values) {
  LanesList list;
  for (const mlir::Value value : values) list.emplace_back(emitter, value);
  return list;
}

/// 0 for a scalar.
int64_t lengthOf(const Lanes& x) {
  auto type = llvm::dyn_cast<mlir::VectorType>(x.value().getType());
  return type ? type.getNumElements() : 0;
}

mlir::Value anyLane(const Lanes& condition) {
  if (lengthOf(condition) == 0) return condition.value();
  return condition.emit<vector::ReductionOp>(vector::CombiningKind::OR, condition.value()).value();
}

} // namespace

Lanes rarely(const Lanes& condition, llvm::function_ref<Lanes()> rare, const Lanes& usual) {
  mlir::ImplicitLocOpBuilder& builder = usual.emitter().builder;
  auto branch = scf::IfOp::create(builder, mlir::TypeRange(usual.value().getType()),
                                  anyLane(condition), /*withElseRegion=*/true);
  const Guard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, select(condition, rare(), usual).value());
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, usual.value());
  return {usual.emitter(), branch.getResult(0)};
}

LanesList loopWhile(llvm::ArrayRef<Lanes> state, Expansion condition, Step step) {
  const Emitter& emitter = state.front().emitter();
  mlir::ImplicitLocOpBuilder& builder = emitter.builder;
  const llvm::SmallVector<mlir::Value> initial = valuesOf(state);
  const llvm::SmallVector<mlir::Type> types(mlir::ValueRange(initial).getTypes());
  const llvm::SmallVector<mlir::Location> locations(types.size(), builder.getLoc());
  auto loop = scf::WhileOp::create(builder, mlir::TypeRange(types), mlir::ValueRange(initial));
  const Guard guard(builder);
  const mlir::ValueRange before =
      builder.createBlock(&loop.getBefore(), {}, types, locations)->getArguments();
  scf::ConditionOp::create(builder, anyLane(condition(lanesOf(emitter, before))), before);
  const mlir::ValueRange after =
      builder.createBlock(&loop.getAfter(), {}, types, locations)->getArguments();
  scf::YieldOp::create(builder, valuesOf(step(lanesOf(emitter, after))));
  return lanesOf(emitter, loop.getResults());
}

LanesList repeat(int64_t count, llvm::ArrayRef<Lanes> state,
                 llvm::function_ref<LanesList(const Lanes&, llvm::ArrayRef<Lanes>)> step) {
  const Lanes& first = state.front();
  LanesList counted(state);
  counted.push_back(
      first.emit<mlir::arith::ConstantOp>(first.emitter().builder.getI32IntegerAttr(0)));
  counted = loopWhile(
      counted, [&](llvm::ArrayRef<Lanes> now) { return now.back() < count; },
      [&](llvm::ArrayRef<Lanes> now) {
        LanesList next = step(now.back(), now.drop_back());
        next.push_back(now.back() + 1);
        return next;
      });
  counted.pop_back();
  return counted;
}

Lanes outlined(llvm::StringRef name, llvm::ArrayRef<Lanes> operands, Expansion body, Use use) {
  const Lanes& first = operands.front();
  const Emitter& emitter = first.emitter();
  mlir::ImplicitLocOpBuilder& builder = emitter.builder;
  mlir::ModuleOp module = emitter.module;
  const std::string symbol = fmt::format("top.{}.{}{}x{}", name.str(), first.isFloat() ? 'f' : 'i',
                                         emitter.single ? 32 : first.width(), lengthOf(first));
  auto function = module.lookupSymbol<mlir::func::FuncOp>(symbol);
  if (!function) {
    const Guard guard(builder);
    // It goes at the start of the module, where the linear search above finds it at once.
    builder.setInsertionPointToStart(module.getBody());
    const mlir::Type type = first.value().getType();
    const llvm::SmallVector<mlir::Type> inputs(operands.size(), type);
    function = mlir::func::FuncOp::create(builder, symbol, builder.getFunctionType(inputs, type));
    function.setPrivate();
    // Callers then spill their registers only on the path that makes the call.
    if (use == Use::seldom)
      function->setAttr("passthrough", builder.getStrArrayAttr({"cold", "noinline"}));
    if (use == Use::everywhere)
      function->setAttr("passthrough", builder.getStrArrayAttr({"noinline"}));
    builder.setInsertionPointToStart(function.addEntryBlock());
    mlir::func::ReturnOp::create(builder, body(lanesOf(emitter, function.getArguments())).value());
  }
  return {emitter, mlir::func::CallOp::create(builder, function, valuesOf(operands)).getResult(0)};
}

Lanes laneByLane(llvm::StringRef name, llvm::ArrayRef<Lanes> operands, Expansion body) {
  const int64_t length = lengthOf(operands.front());
  if (length == 0) return outlined(name, operands, body, Use::seldom);
  const auto eachLane = [&](llvm::ArrayRef<Lanes> vectors) {
    const auto oneLane = [&](const Lanes& lane, llvm::ArrayRef<Lanes> result) -> LanesList {
      const mlir::Type index = lane.emitter().builder.getIndexType();
      const mlir::OpFoldResult at =
          lane.emit<mlir::arith::IndexCastOp>(index, lane.value()).value();
      LanesList scalars;
      for (const Lanes& operand : vectors)
        scalars.push_back(lane.emit<vector::ExtractOp>(operand.value(), at));
      const Lanes element = laneByLane(name, scalars, body);
      return {lane.emit<vector::InsertOp>(element.value(), result[0].value(), at)};
    };
    return repeat(length, vectors.front(), oneLane)[0];
  };
  return outlined(name, operands, eachLane, Use::seldom);
}

} // namespace top::codegen::scalar
