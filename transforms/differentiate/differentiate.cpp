// The transformations of differentiate.h, put together from the three stages.
#include "differentiate/stages.h"

#include <top/ir/program.h>
#include <top/transforms/transforms.h>

#include <unordered_map>

namespace top::transforms {
namespace {

/// Simplifying first hoists invariants, whose cotangents then accumulate at their own size.
void prepareJvp(Functions& functions, FuncOp function, ArrayRef<unsigned> arguments,
                Direction direction, const DiffOptions& options) {
  checkArguments(function, arguments, options);
  functions.inlinePlainCalls(function);
  simplify(function);
  functions.open(function);
  addTangents(functions, function, arguments, direction, options);
}

/// Both functions are left open.
FuncOp split(Functions& functions, FuncOp function, ArrayRef<unsigned> arguments,
             Direction direction, const DiffOptions& options) {
  const size_t results = function.getNumResults() - options.auxiliary;
  prepareJvp(functions, function, arguments, direction, options);
  return splitTangents(functions, function, arguments.size(), results, options);
}

FuncOp pullbackOf(Functions& functions, FuncOp function, ArrayRef<unsigned> arguments,
                  const DiffOptions& options) {
  FuncOp linear = split(functions, function, arguments, Direction::reverse, options);
  const size_t residuals = linear.getNumArguments() - arguments.size();
  transposeUnzipped(functions, linear, positionRange(residuals, arguments.size()), options);
  if (options.checkpointing != Checkpointing::custom) {
    functions.eraseDeadOps(linear.front());
    sinkProducts(functions, linear);
  }
  return linear;
}

/// Runs the pullback after the function, on the cotangents that `seed` makes from the arguments
/// of `extraTypes`.
void appendPullback(FuncOp function, ArrayRef<unsigned> arguments, const DiffOptions& options,
                    TypeRange extraTypes, function_ref<Values(Builder&, ValueRange)> seed) {
  Functions functions(function);
  const size_t results = function.getNumResults();
  SmallVector<Type> types(function.getArgumentTypes());
  llvm::append_range(types, extraTypes);

  FuncOp pullback = pullbackOf(functions, function, arguments, options);
  rebuild(function, types, [&](Builder& b, ValueRange inputs) {
    const Values outputs =
        spliceBlock(b, function.front(), takeFront(inputs, function.getNumArguments()));
    ValueRange residuals = outputs;
    const ValueRange primals = takeFront(residuals, results);
    return join({primals, spliceBlock(b, pullback.front(), join({residuals, seed(b, inputs)}))});
  });
  functions.erase(pullback);
  functions.close(function);
}

} // namespace

void checkArguments(FuncOp function, ArrayRef<unsigned> arguments, const DiffOptions& options) {
  llvm::DenseSet<unsigned> seen;
  for (const unsigned argument : arguments) {
    if (argument >= function.getNumArguments())
      ir::fail(function.getLoc(), ErrorKind::invalid_argument,
               "cannot differentiate @{} in argument {}: it has {}", function.getName().str(),
               argument, function.getNumArguments());
    if (!seen.insert(argument).second)
      ir::fail(function.getLoc(), ErrorKind::invalid_argument,
               "argument {} is listed twice for differentiation", argument);
  }
  if (options.auxiliary > function.getNumResults())
    ir::fail(function.getLoc(), ErrorKind::invalid_argument,
             "@{} has {} results, so {} cannot be auxiliary", function.getName().str(),
             function.getNumResults(), options.auxiliary);
}

void parseCheckpointing(std::string_view text, DiffOptions& options) {
  const auto context = ir::makeContext();
  SmallVector<llvm::StringRef> words;
  llvm::StringRef(text).split(words, ',');
  std::vector<std::string> kept;
  std::optional<Checkpointing> strategy;
  for (const llvm::StringRef word : words) {
    if (word == "sqrt") {
      options.sqrtScans = true;
      continue;
    }
    Checkpointing chosen = Checkpointing::custom;
    if (word == "disabled")
      chosen = Checkpointing::disabled;
    else if (word == "balanced")
      chosen = Checkpointing::balanced;
    else if (context->isOperationRegistered(("top." + word).str()))
      kept.push_back(word.str());
    else if (word != "nothing")
      throw Error(ErrorKind::invalid_argument,
                  fmt::format("unknown checkpointing '{}'; use disabled, balanced, nothing, sqrt, "
                              "or names of ops to store, such as dot_general",
                              word.str()));
    if (strategy.value_or(chosen) != chosen)
      throw Error(ErrorKind::invalid_argument,
                  fmt::format("'{}' names more than one checkpointing strategy", text));
    strategy = chosen;
  }
  options.checkpointing = strategy.value_or(options.checkpointing);
  if (strategy == Checkpointing::custom)
    options.keep = [kept](std::string_view op, const Spec&) {
      return llvm::is_contained(kept, op);
    };
}

void jvp(FuncOp function, ArrayRef<unsigned> arguments, const DiffOptions& options) {
  Functions functions(function);
  prepareJvp(functions, function, arguments, Direction::forward, options);
  functions.close(function);
}

FuncOp linearize(FuncOp function, ArrayRef<unsigned> arguments, const DiffOptions& options) {
  Functions functions(function);
  const FuncOp linear = split(functions, function, arguments, Direction::forward, options);
  functions.close(function);
  functions.close(linear);
  return linear;
}

void transpose(FuncOp function, ArrayRef<unsigned> arguments, const DiffOptions& options) {
  Functions functions(function);
  checkArguments(function, arguments, {});
  functions.open(function);
  transposeLinear(functions, function, arguments, options);
  functions.close(function);
}

FuncOp vjp(FuncOp function, ArrayRef<unsigned> arguments, const DiffOptions& options) {
  Functions functions(function);
  const FuncOp pullback = pullbackOf(functions, function, arguments, options);
  functions.close(function);
  functions.close(pullback);
  return pullback;
}

void valueAndVjp(FuncOp function, ArrayRef<unsigned> arguments, const DiffOptions& options) {
  checkArguments(function, arguments, options);
  // The caller cannot know a size that comes from data, so its cotangents have sizes of their own,
  // which must turn out to be the same.
  Functions(function).inlinePlainCalls(function);
  const ir::DataSizes fromData(function.front());
  const SmallVector<Type> results(function.getResultTypes().drop_back(options.auxiliary));
  SmallVector<Type> given;
  std::unordered_map<Dim, Dim> standIns;
  for (const Type result : results) {
    given.push_back(result);
    if (!fromData.occurIn(result)) continue;
    Shape shape = cast<ir::ArrayType>(result).getShape().vec();
    for (Dim& size : shape)
      if (fromData.occurIn(size))
        size = standIns
                   .try_emplace(size, ir::unusedSymbol(
                                          function, fmt::format("cotangent{}_", standIns.size())))
                   .first->second;
    given.back() = cast<ir::ArrayType>(result).withShape(shape);
  }
  appendPullback(function, arguments, options, given, [&](Builder& b, ValueRange cotangents) {
    Values seeds = cotangents;
    for (auto [seed, result] : llvm::zip_equal(seeds, results))
      if (seed.getType() != result)
        seed = ir::resized(b, seed, cast<ir::ArrayType>(result).getShape());
    return seeds;
  });
}

void valueAndGrad(FuncOp function, ArrayRef<unsigned> arguments, const DiffOptions& options) {
  checkArguments(function, arguments, options);
  const ArrayRef<Type> results = function.getResultTypes().drop_back(options.auxiliary);
  const auto type = results.size() == 1 ? dyn_cast<ir::ArrayType>(results[0]) : ir::ArrayType();
  if (!type)
    ir::fail(function.getLoc(), ErrorKind::invalid_argument,
             "a gradient needs one scalar result, but @{} has {} results; use vjp for several",
             function.getName().str(), results.size());
  if (type.getRank() != 0 || !is_floating(type.getDtype()))
    ir::fail(function.getLoc(),
             type.getRank() != 0 ? ErrorKind::rank_mismatch : ErrorKind::dtype_mismatch,
             "a gradient needs a real floating-point scalar result, not {}; reduce it, or use vjp",
             to_string(type.getSpec()));
  appendPullback(function, arguments, options, {},
                 [&](Builder& b, ValueRange) { return Values{b.full(type, 1)}; });
}

} // namespace top::transforms
