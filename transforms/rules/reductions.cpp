// The rules of reductions, cumulative ops and sorting.
#include "rules/rules.h"

namespace top::transforms {
namespace {

using ir::Combiner;

/// Moves `axes` to the front, and makes them one.
Val mergeToFront(Val x, AxesRef axes) {
  const Axes rest = ir::otherAxes(x.rank(), axes);
  return x.builder().reshape(
      x.builder().transpose(x, joinAxes({axes, rest})),
      prepend(element_count(sizesAt(x.shape(), axes)), sizesAt(x.shape(), rest)));
}

/// From the result of a cumulative op, what each element is combined with.
Val exclusive(Combiner combiner, Val inclusive, int64_t axis, bool reverse) {
  const Val identity = inclusive.builder().identity(combiner, inclusive.dtype());
  return padAxis(inclusive, identity, axis, reverse ? -1 : 1, reverse ? 1 : -1);
}

struct ReduceRules {
  using Op = ir::ReduceOp;

  static Val spread(Op op, Val reduced) {
    const ir::ArrayType input = op.getInput().getType();
    return reduced.builder().broadcast(reduced, input.getShape(),
                                       ir::otherAxes(input.getRank(), op.getAxes()));
  }

  /// Each tangent times the product of the other elements, which takes no division by a zero.
  static Val productJvp(Val x, Val dx, AxesRef axes) {
    Builder& b = x.builder();
    const Val rows = mergeToFront(x, axes);
    const auto product = [&](bool after) {
      return exclusive(Combiner::mul, b.cumulative(Combiner::mul, rows, 0, after), 0, after);
    };
    const Val before = product(false);
    const Val others = before * product(true);
    return b.reduce(Combiner::add, mergeToFront(dx, axes) * others, Axes{0});
  }

  static Tangent jvp(Jvp& d, Op op) {
    Builder& b = d.b;
    const Val x = b(op.getInput());
    const Tangent dx = d(x);
    const AxesRef axes = op.getAxes();
    const auto sum = [&](Tangent terms) { return b.reduce(Combiner::add, *terms, axes); };
    switch (op.getCombiner()) {
    case Combiner::add: return sum(dx);
    case Combiner::mul: return productJvp(x, *dx, axes);
    case Combiner::logaddexp: {
      // The weights add up to 1, except where infinities tie.
      const Val weights = exp(gap(x, spread(op, b(op))));
      const Val total = sum(weights);
      return sum(dx * weights) / select(isFinite(b(op)) | isZero(total), total.like(1), total);
    }
    default: break;
    }

    const Val wins = eq(x, spread(op, b(op)));
    const Shape reduced = sizesAt(x.shape(), axes);
    if (op.getFirstWins()) {
      const Val places = b.broadcast(numbering(b, reduced), x.shape(), axes);
      const Val nowhere = b.identity(Combiner::min, places.dtype());
      const Val first = b.reduce(Combiner::min, select(wins | isNan(x), places, nowhere), axes);
      return sum(where(eq(places, spread(op, first)), dx));
    }
    Val winners = sum(as(x, wins));
    if (const Dim count = element_count(reduced); !(count > 0))
      winners = winners + as(x, isZero(b.size(count)));
    return sum(where(wins, dx)) / winners;
  }

  static void transpose(Cotangents& t, Op op, Val ct) {
    if (op.getCombiner() != Combiner::add) failNotLinear(op);
    t.add(op.getInput(), spread(op, ct));
  }

  static Val batch(Batch& v, Op op) {
    return v.b.reduce(op.getCombiner(), v(op.getInput()), shifted(op.getAxes()), op.getFirstWins());
  }
};

struct ReduceWithRules {
  using Op = ir::ReduceWithOp;

  /// The fold as a scan, on all of the results at once.
  static Values expand(Builder& b, Op op) {
    const ShapeRef shape = typeOf(op.getResult(0)).getShape();
    const Dim width = element_count(shape);
    const Dim length = element_count(sizesAt(typeOf(op.getInputs()[0]).getShape(), op.getAxes()));
    Values inits;
    Values xs;
    for (auto [input, init] : llvm::zip_equal(op.getInputs(), op.getInits())) {
      inits.push_back(b.broadcastTo(init, width));
      xs.push_back(b.reshape(mergeToFront(b(input), op.getAxes()), {length, width}));
    }
    const ValueRange results = buildScan(b, inits, xs, length, false, [&](ValueRange arguments) {
      return inlineBatched(b, op.getBody().front(), arguments, width);
    });
    return llvm::map_to_vector(results, [&](Value x) -> Value { return b.reshape(x, shape); });
  }

  static Values batch(Batch& v, Op op) {
    Builder& b = v.b;
    const auto body = [&](ValueRange arguments) {
      return b.inlineBlock(op.getBody().front(), arguments);
    };
    Values inputs = v.all(op.getInputs());
    if (llvm::none_of(op.getInits(), [&](Value init) { return v.varies(init); })) {
      const Values inits =
          llvm::map_to_vector(op.getInits(), [&](Value init) -> Value { return v.get(init); });
      return b.reduceWith(inputs, inits, shifted(op.getAxes()), body);
    }
    // The initial values are scalars, so each example needs a reduction of its own.
    return buildScan(b, {}, join({inputs, v.all(op.getInits())}), v.size, false,
                     [&](ValueRange example) {
                       return b.reduceWith(example.take_front(inputs.size()),
                                           example.drop_front(inputs.size()), op.getAxes(), body);
                     });
  }
};

struct CumulativeRules {
  using Op = ir::CumulativeOp;

  /// out[i] = combiner(out[i - 1], x[i]), whose tangent is a linear recurrence.
  static Tangent jvp(Jvp& d, Op op) {
    const Combiner combiner = op.getCombiner();
    if (combiner == Combiner::add) return Linear::jvp(d, op)[0];
    Builder& b = d.b;
    const int64_t axis = op.getAxisAttr().getInt();
    const Val x = b.moveAxis(op.getInput(), axis, 0);
    const Val out = b.moveAxis(op, axis, 0);
    const Values xs{exclusive(combiner, out, 0, op.getReverse()), x, out,
                    b.moveAxis(*d(op.getInput()), axis, 0)};
    const Val zero = b.zeros(x.type().withShape(x.shape().drop_front()));
    const ValueRange results =
        buildScan(b, zero, xs, x.shape()[0], op.getReverse(), [&](ValueRange at) {
          const Val next = *combinerJvp(combiner, b(at[1]), b(at[2]), b(at[3]), b(at[0]), b(at[4]));
          return Values{next, next};
        });
    return b.moveAxis(results[1], 0, axis);
  }

  static void transpose(Cotangents& t, Op op, Val ct) {
    if (op.getCombiner() != Combiner::add) failNotLinear(op);
    t.add(op.getInput(),
          t.b.cumulative(Combiner::add, ct, op.getAxisAttr().getInt(), !op.getReverse()));
  }

  static Val batch(Batch& v, Op op) {
    return v.b.cumulative(op.getCombiner(), v(op.getInput()), op.getAxisAttr().getInt() + 1,
                          op.getReverse());
  }
};

/// The elements of `x` at `places` along an axis. The two arrays agree in their other axes.
Val takeAlong(Val x, Value places, int64_t axis) {
  Shape indexShape = typeOf(places).getShape().vec();
  indexShape.emplace_back(1);
  const Axes rest = ir::otherAxes(x.rank(), axis);
  const ir::Indexing along{
      .collapsed = {axis}, .operandBatch = rest, .indexBatch = rest, .indexed = {axis}};
  return x.builder().gather(x, x.builder().reshape(places, indexShape), along, Shape(x.rank(), 1));
}

struct SortRules {
  using Op = ir::SortOp;

  /// Sorts by the comparison of `op`, which sees only as many of `inputs` as it has itself.
  static Values sortLike(Builder& b, Op op, ValueRange inputs, int64_t axis) {
    Block& less = op.getBody().front();
    return b.sort(inputs, axis, [&](ValueRange pairs) {
      return b.inlineBlock(less, pairs.take_front(less.getNumArguments()));
    });
  }

  /// The places are sorted along with the inputs, and gather the tangents.
  static Tangents jvp(Jvp& d, Op op) {
    Builder& b = d.b;
    const int64_t axis = op.getAxisAttr().getInt();
    const ShapeRef shape = typeOf(op.getResult(0)).getShape();
    Values sorted = sortLike(b, op, join({op.getInputs(), b.iota(i64, shape, axis)}), axis);
    const Value places = sorted.pop_back_val();
    d.replace(op.getResults(), sorted);
    return llvm::map_to_vector<2>(op.getInputs(), [&](Value x) {
      return d(x).map([&](Val dx) { return takeAlong(dx, places, axis); });
    });
  }

  static Values batch(Batch& v, Op op) {
    return sortLike(v.b, op, v.all(op.getInputs()), op.getAxisAttr().getInt() + 1);
  }
};

struct TopKRules {
  using Op = ir::TopKOp;

  static Tangents jvp(Jvp& d, Op op) {
    const int64_t axis = op.getAxisAttr().getInt();
    return {d(op.getInput()).map([&](Val dx) { return takeAlong(dx, op.getPositions(), axis); }),
            Tangent()};
  }

  static Values batch(Batch& v, Op op) {
    return v.b.make<Op, 2>(v(op.getInput()), op.getK(), op.getAxis() + 1, op.getTotalOrder());
  }
};

} // namespace

void loadReductionRules(mlir::MLIRContext* context) {
  attachRules<ReduceRules, ReduceWithRules, CumulativeRules, SortRules, TopKRules>(context);
}

} // namespace top::transforms
