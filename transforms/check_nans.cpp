// Follows each op that can make a NaN or an infinity with a test, and a host call that throws.
//   y = op(x)   becomes   y = op(x); cond any(y is worse than x) { report }
// A NaN is worse than an infinity, which is worse than a number. So an op is blamed only for what
// it makes: not for a NaN that it was given, nor for a mask of -inf that it passes on.
#include "common/functions.h"
#include "rules/formulas.h"

#include <top/host_function.h>
#include <top/transforms/transforms.h>

#include <llvm/Support/JSON.h>

namespace top::transforms {
namespace {

constexpr llvm::StringLiteral reportName = "top.report_nan";

/// The one input says whether it was a NaN.
void report(std::string_view config, std::span<const Buffer> inputs, std::span<const Buffer>) {
  auto parsed = llvm::expectedToOptional(llvm::json::parse(config));
  const llvm::json::Object* fields = parsed ? parsed->getAsObject() : nullptr;
  if (fields == nullptr || inputs.size() != 1 || inputs[0].spec() != spec(bool_))
    throw Error(ErrorKind::invalid_program, fmt::format("malformed call of {}", reportName.str()));
  const auto number = [&](llvm::StringRef name) {
    return static_cast<uint32_t>(fields->getInteger(name).value_or(0));
  };
  throw Error(ErrorKind::check_failed,
              fmt::format("{} made {}{}", fields->getString("op").value_or("").str(),
                          inputs[0].elements<bool>()[0] ? "a NaN" : "an infinity",
                          fields->getBoolean("derivative").value_or(false)
                              ? " in the derivative of this line"
                              : ""),
              {fields->getString("file").value_or("").str(), number("line"), number("column")});
}

// A module that was saved with the checks may be loaded before anything is transformed.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
[[maybe_unused]] const bool registered = (register_host_function(reportName.str(), report), true);

std::string describe(Operation* op) {
  const SourceLocation where = ir::sourceOf(op->getLoc());
  auto host = dyn_cast<ir::HostCallOp>(op);
  const llvm::json::Value fields =
      llvm::json::Object{{"op", (host ? host.getCallee() : op->getName().stripDialect()).str()},
                         {"derivative", isDerivative(op->getLoc())},
                         {"file", llvm::json::fixUTF8(where.file)},
                         {"line", where.line},
                         {"column", where.column}};
  std::string text;
  llvm::raw_string_ostream(text) << fields;
  return text;
}

bool isInexact(Value value) { return !isStack(value) && is_inexact(typeOf(value).getDtype()); }

bool onlyMovesValues(Operation* op) {
  return isControlFlow(op) ||
         isa<ir::ConstantOp, ir::BroadcastOp, ir::ReshapeOp, ir::TransposeOp, ir::ReverseOp,
             ir::SliceOp, ir::PadOp, ir::ConcatenateOp, ir::WindowsOp, ir::DynamicSliceOp,
             ir::DynamicUpdateSliceOp, ir::GatherOp, ir::SortOp, ir::BarrierOp, ir::PushOp,
             ir::PopOp>(op);
}

Val any(Val flags) {
  return flags.builder().reduce(ir::Combiner::any, flags, axisRange(0, flags.shape().size()));
}

/// Whether a result of `op` has the `property` where no operand has it.
Val makes(Builder& b, Operation* op, function_ref<Val(Val)> property) {
  const bool byElement = isa<ir::ElementwiseOp, ir::ConvertOp>(op);
  const auto anyOf = [&](ValueRange values) {
    Val found = b.scalar(bool_, 0);
    for (const Value value : llvm::make_filter_range(values, isInexact))
      found = found | (byElement ? property(b(value)) : any(property(b(value))));
    return found;
  };
  const Val inResults = anyOf(op->getResults());
  return any(inResults & ~anyOf(op->getOperands()));
}

void instrument(Block& block) {
  for (Operation& op : llvm::make_early_inc_range(block.without_terminator())) {
    if (isControlFlow(&op))
      for (mlir::Region& region : op.getRegions()) instrument(region.front());
    if (onlyMovesValues(&op) || llvm::none_of(op.getResults(), isInexact)) continue;
    Builder b(op.getLoc(), op.getNextNode());
    const Val nan = makes(b, &op, isNan);
    const Val failed = nan | makes(b, &op, [](Val x) { return ~isFinite(x); });
    b.cond(failed, 2, [&](size_t branch) {
      return branch == 0 ? Values() : b.hostCall(reportName, describe(&op), nan, {}, false);
    });
  }
}

} // namespace

void checkNans(FuncOp function) {
  Functions functions(function);
  functions.inlinePlainCalls(function);
  functions.eraseDeadOps(function.front());
  instrument(function.front());
}

} // namespace top::transforms
