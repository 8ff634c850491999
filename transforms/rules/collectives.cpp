// The rules of collectives. To a derivative the replicas are one function, so reverse mode gives
// each the gradient of the sum of all their results.
#include "rules/rules.h"

#include <top/ir/collectives.h>
#include <top/ir/sharding.h>

namespace top::transforms {
namespace {

using ir::Collective;
using ir::Combiner;
using Kind = ir::CollectiveKind;

Collective withKind(Collective collective, Kind kind, std::optional<Combiner> combiner = {}) {
  collective.kind = kind;
  collective.combiner = combiner;
  return collective;
}

bool isLinear(const Collective& collective) {
  return collective.combiner.value_or(Combiner::add) == Combiner::add;
}

Values mapEach(Builder& b, ValueRange values, function_ref<Val(Val)> change) {
  return llvm::map_to_vector(values, [&](Value value) -> Value { return change(b(value)); });
}

Values transposed(Builder& b, Collective collective, ValueRange cotangents) {
  const Collective sum = withKind(collective, Kind::all_reduce, Combiner::add);
  switch (collective.kind) {
  case Kind::all_gather:
    return withKind(collective, Kind::reduce_scatter, Combiner::add).build(b, cotangents);
  case Kind::reduce_scatter: return withKind(collective, Kind::all_gather).build(b, cotangents);
  case Kind::broadcast: {
    Axes roots = llvm::map_to_vector<4>(collective.groups, [](AxesRef group) { return group[0]; });
    if (roots.empty()) roots.push_back(0);
    const Val isRoot = ir::isReplicaAmong(b, roots);
    return mapEach(b, sum.build(b, cotangents),
                   [&](Val total) { return select(isRoot, total, total.like(0)); });
  }
  case Kind::replicated: {
    // Divides before summing, since a sum in half precision may overflow.
    const auto size = static_cast<double>(collective.groupSize());
    return sum.build(b, mapEach(b, cotangents, [&](Val ct) { return ct / size; }));
  }
  case Kind::permute:
    for (Axes& pair : collective.groups) std::swap(pair[0], pair[1]);
    break;
  case Kind::all_reduce:
  case Kind::all_to_all: break;
  }
  return collective.build(b, cotangents);
}

struct CollectiveRules {
  using Op = ir::CollectiveOp;

  /// Rewrites a product, or a `reduce_scatter` by max or min, as an exchange of the terms and a
  /// local reduction, which has a derivative.
  static Values expand(Builder& b, Op op) {
    const Collective collective = Collective::of(op);
    const bool scatters = collective.kind == Kind::reduce_scatter;
    if (isLinear(collective) || (!scatters && collective.combiner != Combiner::mul)) return {};
    if (!collective.dividesEvenly())
      failMissingRule(op, "derivative of a product unless it lists equal groups of all replicas");
    const Values terms = withKind(collective, scatters ? Kind::all_to_all : Kind::all_gather)
                             .build(b, op.getInputs());
    return mapEach(b, terms, [&](Val x) { return b.reduce(*collective.combiner, x, Axes{0}); });
  }

  /// The replicas that tie for a `max` or `min` share its derivative evenly.
  static Values extremeJvp(Jvp& d, Op op, ArrayRef<unsigned> active) {
    Values terms;
    for (const unsigned i : active)
      terms.push_back(as(d.b(op.getResult(i)), eq(d.b(op.getOperand(i)), d.b(op.getResult(i)))));
    const Collective sum = withKind(Collective::of(op), Kind::all_reduce, Combiner::add);
    const Values ties = sum.build(d.b, terms);
    for (auto [i, term, count] : llvm::zip_equal(active, terms, ties))
      term = *d(op.getOperand(i)) * (d.b(term) / d.b(count));
    return sum.build(d.b, terms);
  }

  static Tangents jvp(Jvp& d, Op op) {
    Positions active;
    Values tangents;
    for (auto [i, input] : llvm::enumerate(op.getInputs())) {
      if (!d(input)) continue;
      active.push_back(i);
      tangents.push_back(*d(input));
    }
    const Collective collective = Collective::of(op);
    tangents = isLinear(collective) ? collective.build(d.b, tangents) : extremeJvp(d, op, active);
    Tangents results(op.getNumResults());
    for (auto [i, tangent] : llvm::zip_equal(active, tangents)) results[i] = d.b(tangent);
    return results;
  }

  static void transpose(Cotangents& t, Op op) {
    const Collective collective = Collective::of(op);
    if (!isLinear(collective)) failNotLinear(op);
    Values inputs, cotangents;
    for (auto [input, result] : llvm::zip_equal(op.getInputs(), op.getResults())) {
      const Value cotangent = t.take(result);
      if (!cotangent || !t.isLinear(input)) continue;
      inputs.push_back(input);
      cotangents.push_back(cotangent);
    }
    for (auto [input, ct] : llvm::zip_equal(inputs, transposed(t.b, collective, cotangents)))
      t.add(input, ct);
  }

  static Values batch(Batch& v, Op op) {
    const Collective collective = Collective::of(op);
    const auto swapIf = [&](Kind kind, ValueRange values) -> Values {
      if (collective.kind != kind && collective.kind != Kind::all_to_all) return values;
      return mapEach(v.b, values, [&](Val x) { return v.b.moveAxis(x, 0, 1); });
    };
    const Values inputs = swapIf(Kind::reduce_scatter, v.all(op.getInputs()));
    return swapIf(Kind::all_gather, collective.build(v.b, inputs));
  }
};

/// A tangent or a cotangent is spread as its value is.
struct DistributeRules : Linear {
  using Op = ir::DistributeOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    t.add(op.getInput(), ir::distribute(ct, ir::shardingOf(op), op.getOpen()));
  }

  static Val batch(Batch& v, Op op) {
    ir::Sharding sharding = ir::shardingOf(op);
    sharding.insert(sharding.begin(), ir::Cut());
    return ir::distribute(v(op.getInput()), sharding, op.getOpen());
  }
};

} // namespace

void loadCollectiveRules(mlir::MLIRContext* context) {
  attachRules<CollectiveRules, DistributeRules>(context);
}

} // namespace top::transforms
