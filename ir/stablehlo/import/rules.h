// The rule for each StableHLO op, by its name.
#pragma once

#include "stablehlo/import/site.h"

namespace top::ir::hlo {

struct Rule {
  static constexpr int variadic = -1;

  int operandCount = variadic;
  std::function<Values(const Site&)> translate;
};

/// A custom call has a rule under `@` and the name of its target.
using Rules = llvm::StringMap<Rule>;

/// Null for an unknown op.
const Rule* findRule(llvm::StringRef name);
/// Runs a rule, which need not be the op's own.
Values applyRule(const Rule& rule, const Site& site);

void addCollectiveRules(Rules& rules);
void addControlRules(Rules& rules);
void addElementwiseRules(Rules& rules);
void addLayoutRules(Rules& rules);
void addLinearAlgebraRules(Rules& rules);
void addLapackRules(Rules& rules);
void addRaggedRules(Rules& rules);
void addRandomRules(Rules& rules);
void addReductionRules(Rules& rules);
void addShardingRules(Rules& rules);
void addSizeRules(Rules& rules);

/// Makes the program fail at this op if a scalar is true.
void failWhenRun(const Site& site, Val condition, std::string_view why);
/// A broadcast that takes each axis of `x` that is not 1 to be as long as its place in `shape`.
Val broadcastInto(const Site& site, Val x, ShapeRef shape, AxesRef axes);
/// A contraction of what stands for the op's first two operands, in the dtype of its result.
Val contract(const Site& site, Val lhs, Val rhs, const DotAxes& axes);
/// The combiner that a body of two scalars is, if it is one.
std::optional<Combiner> combinerOf(mlir::Block& body);
/// `arrays` in the dtypes of the body's first arguments, which may be wider than their own.
Values promoteFor(const Site& site, mlir::Block& body, mlir::ValueRange arrays);
/// A scatter that keeps its body only if that is not a combiner.
Values scatterBy(const Site& site, mlir::Block& body, mlir::ValueRange inputs, mlir::Value indices,
                 mlir::ValueRange updates, const Indexing& indexing, bool unique);

/// The edges of a window op: the `padding` attribute, or pairs of (low, high) from elsewhere.
struct Edges {
  Shape low, high;

  static Edges of(ShapeRef pairs);
};

} // namespace top::ir::hlo
