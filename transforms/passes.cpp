// The transformations as passes on a module's public functions. `jvp` marks the tangents that it
// adds as `top.linear`, which tells `linearize` and `transpose` what to work on.
#include "simplify/passes.h"

#include "differentiate/stages.h"

#include <top/ir/pass.h>
#include <top/transforms/partition.h>
#include <top/transforms/transforms.h>

namespace top::transforms {
namespace {

constexpr llvm::StringLiteral linearAttribute = "top.linear";

/// Marks the last `arguments` arguments and `results` results, and no others.
void markLinear(FuncOp function, size_t arguments, size_t results) {
  const auto name = mlir::StringAttr::get(function.getContext(), linearAttribute);
  const auto mark = mlir::UnitAttr::get(function.getContext());
  for (const unsigned i : llvm::seq(function.getNumArguments())) function.removeArgAttr(i, name);
  for (const unsigned i : llvm::seq(function.getNumResults())) function.removeResultAttr(i, name);
  for (const unsigned i : positionRange(function.getNumArguments() - arguments, arguments))
    function.setArgAttr(i, name, mark);
  for (const unsigned i : positionRange(function.getNumResults() - results, results))
    function.setResultAttr(i, name, mark);
}

/// How many of the last arguments are marked, and how many of the last results.
std::pair<unsigned, unsigned> countLinear(FuncOp function) {
  unsigned arguments = 0;
  unsigned results = 0;
  while (arguments < function.getNumArguments() &&
         function.getArgAttr(function.getNumArguments() - 1 - arguments, linearAttribute))
    ++arguments;
  while (results < function.getNumResults() &&
         function.getResultAttr(function.getNumResults() - 1 - results, linearAttribute))
    ++results;
  return {arguments, results};
}

/// The options of a pass, with their defaults filled in.
struct Request {
  Positions arguments;
  DiffOptions options;
  Dim size;
};

void runJvp(FuncOp function, const Request& request) {
  const size_t results = function.getNumResults();
  Functions functions(function);
  checkArguments(function, request.arguments, request.options);
  functions.open(function);
  addTangents(functions, function, request.arguments, Direction::reverse, request.options);
  functions.close(function);
  markLinear(function, request.arguments.size(), results);
}

void runLinearize(FuncOp function, const Request& request) {
  const auto [arguments, results] = countLinear(function);
  if (arguments == 0) return;
  markLinear(function, 0, 0);
  Functions functions(function);
  functions.open(function);
  FuncOp linear = splitTangents(functions, function, arguments, results, request.options);
  functions.close(function);
  functions.close(linear);
  markLinear(linear, arguments, results);
  linear.setPublic();
}

void runTranspose(FuncOp function, const Request& request) {
  const auto [arguments, results] = countLinear(function);
  if (arguments == 0 || results != function.getNumResults()) return;
  transpose(function, positionRange(function.getNumArguments() - arguments, arguments),
            request.options);
  markLinear(function, results, arguments);
}

void runGrad(FuncOp function, const Request& request) {
  valueAndGrad(function, request.arguments, request.options);
}

void runVmap(FuncOp function, const Request& request) {
  checkArguments(function, request.arguments, {});
  SmallVector<BatchAxis> in(function.getNumArguments());
  for (const unsigned argument : request.arguments) in[argument] = 0;
  vmap(function, request.size, in, SmallVector<BatchAxis>(function.getNumResults(), 0));
}

class TransformPass : public mlir::PassWrapper<TransformPass, mlir::OperationPass<mlir::ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TransformPass)

  struct Kind {
    llvm::StringLiteral name, description;
    void (*run)(FuncOp, const Request&);
  };

  explicit TransformPass(Kind kind) : kind_(kind) {}
  TransformPass(const TransformPass& other) : PassWrapper(other), kind_(other.kind_) {}

  llvm::StringRef getArgument() const override { return kind_.name; }
  llvm::StringRef getDescription() const override { return kind_.description; }

protected:
  void runOnOperation() override {
    for (FuncOp function : llvm::to_vector(getOperation().getOps<FuncOp>())) {
      if (function.isPrivate()) continue;
      if (failed(
              ir::guarded(function.getLoc(), [&] { kind_.run(function, requestFor(function)); })))
        return signalPassFailure();
    }
  }

private:
  Request requestFor(FuncOp function) const {
    Request request{.arguments = Positions(arguments_.begin(), arguments_.end()),
                    .options = {.strongZeros = strongZeros_},
                    .size = Dim::parse(size_)};
    if (arguments_.empty()) request.arguments = positionRange(0, function.getNumArguments());
    if (!checkpoint_.empty()) parseCheckpointing(checkpoint_, request.options);
    return request;
  }

  Kind kind_;
  ListOption<unsigned> arguments_{*this, "arguments",
                                  llvm::cl::desc("Those that take part; all by default")};
  Option<std::string> checkpoint_{*this, "checkpoint", llvm::cl::desc("What to store")};
  Option<bool> strongZeros_{*this, "strong-zeros", llvm::cl::desc("Zero times infinity is zero")};
  Option<std::string> size_{*this, "size", llvm::cl::desc("Of the batch"), llvm::cl::init("batch")};
};

} // namespace

void registerPasses() {
  registerSimplifyPasses();
  static constexpr std::array<TransformPass::Kind, 5> kinds{{
      {"jvp", "Adds tangents to the arguments and results", runJvp},
      {"linearize", "Splits a JVP into a primal and a linear function", runLinearize},
      {"transpose", "Transposes linear functions", runTranspose},
      {"grad", "Adds the gradients to a scalar result", runGrad},
      {"vmap", "Adds a first axis to arguments and results", runVmap},
  }};
  for (const TransformPass::Kind& kind : kinds)
    mlir::registerPass([kind] { return std::make_unique<TransformPass>(kind); });
  ir::RewritePass<FuncOp, partition>::add("partition", "Spreads shardings, and adds collectives");
  ir::RewritePass<FuncOp, checkNans>::add("check-nans", "Reports the first op that makes a NaN");
}

} // namespace top::transforms
