// The rules of the ops that index by data. A gather clamps a window that does not fit and a scatter
// drops it, so each has to make up for that when it stands in for the other.
#include "rules/rules.h"

namespace top::transforms {
namespace {

using ir::Combiner;
using ir::Indexing;

Val asIndex(Val x) {
  Builder& b = x.builder();
  if (x.dtype() == u64) x = min(x, b.fullInteger(x.type(), std::numeric_limits<int64_t>::max()));
  return b.convert(x, i64);
}

/// Stacks arrays of one shape along a new last axis.
Val stackLast(Builder& b, ArrayRef<Val> parts, ShapeRef shape) {
  Shape column = shape.vec();
  column.emplace_back(parts.empty() ? 0 : 1);
  if (parts.empty()) return b.zeros(b.arrayType(i64, column));
  Values columns;
  for (const Val part : parts) columns.push_back(b.reshape(part, column));
  return b.concatenate(columns, static_cast<int64_t>(shape.size()));
}

/// The windows of a gather or a scatter.
struct Windows {
  Val indices;
  Indexing indexing;
  ShapeRef inputShape;
  ShapeRef shape; ///< Of the gather's result, or of the scatter's updates.
  Shape sizes;

  template <class Op>
  Windows(Builder& b, Op op, Value input, Value windows)
      : indices(b(op.getIndices())), indexing(Indexing::of(op.getIndexing())),
        inputShape(typeOf(input).getShape()), shape(typeOf(windows).getShape()),
        sizes(ir::sliceSizesOf(op.getIndexing(), typeOf(input).getRank(), shape)) {}

  [[nodiscard]] Axes indexAxes() const {
    return ir::otherAxes(static_cast<int64_t>(shape.size()), indexing.window);
  }

  /// How many windows lie in each batch of the input, where they may overlap.
  [[nodiscard]] Dim countInBatch() const {
    Dim count = 1;
    for (const int64_t axis : ir::otherAxes(indices.rank() - 1, indexing.indexBatch))
      count *= indices.shape()[axis];
    return count;
  }

  /// The indices, moved to where their windows fit.
  [[nodiscard]] Val clamped() const {
    Builder& b = indices.builder();
    SmallVector<Val> last;
    for (const int64_t axis : indexing.indexed)
      last.push_back(b.size(inputShape[axis] - sizes[axis]));
    const Val wide = asIndex(indices);
    return max(min(wide, b.broadcastTo(stackLast(b, last, {}), wide.shape())), wide.like(0));
  }

  /// For each element of each window, whether that window fits.
  [[nodiscard]] Val fits() const {
    Builder& b = indices.builder();
    const Val each = eq(clamped(), asIndex(indices));
    return b.broadcast(b.reduce(Combiner::all, each, indices.rank() - 1), shape, indexAxes());
  }

  [[nodiscard]] Val gather(Val input) const {
    return input.builder().gather(input, indices, indexing, sizes);
  }
};

/// The indexing for a batch of inputs, with one set of indices or a batch of them.
Indexing batched(ir::IndexingAttr attribute, bool indicesVary) {
  Indexing indexing = Indexing::of(attribute);
  for (Axes* axes :
       {&indexing.window, &indexing.collapsed, &indexing.operandBatch, &indexing.indexed})
    *axes = shifted(*axes);
  if (indicesVary) {
    indexing.operandBatch = prepend(0, indexing.operandBatch);
    indexing.indexBatch = prepend(0, shifted(indexing.indexBatch));
  } else {
    indexing.window = prepend(0, indexing.window);
  }
  return indexing;
}

struct GatherRules : Linear {
  using Op = ir::GatherOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    if (t.isLinear(op.getIndices())) failNotLinear(op);
    const Windows windows(t.b, op, op.getInput(), op);
    const Val sum = t.takeOrZeros(op.getInput());
    t.add(op.getInput(), t.b.scatter(Combiner::add, sum, windows.clamped(), ct, windows.indexing));
  }

  static Val batch(Batch& v, Op op) {
    Windows windows(v.b, op, op.getInput(), op);
    const Val indices = v.get(op.getIndices());
    if (!v.varies(op.getInput())) {
      windows.indexing.window = shifted(windows.indexing.window);
      windows.indexing.indexBatch = shifted(windows.indexing.indexBatch);
      return v.b.gather(v.get(op.getInput()), indices, windows.indexing, windows.sizes);
    }
    const bool indicesVary = v.varies(op.getIndices());
    return v.b.gather(v(op.getInput()), indices, batched(op.getIndexing(), indicesVary),
                      prepend(indicesVary ? Dim(1) : v.size, windows.sizes));
  }
};

/// A scatter as a loop over the elements of its updates. `combine` maps (old..., update...) to new.
Values scatterOneByOne(Builder& b, const Windows& windows, ValueRange inputs, ValueRange updates,
                       Builder::Body combine) {
  const Dim count = element_count(windows.shape);
  if (count == 0) return inputs;
  const Axes order = joinAxes({windows.indexAxes(), windows.indexing.window});
  Values xs;
  for (const Value x :
       join({Values{windows.gather(numbering(b, windows.inputShape)), windows.fits()}, updates}))
    xs.push_back(b.reshape(b.transpose(x, order), count));
  Values flat;
  for (const Value input : inputs)
    flat.push_back(b.reshape(input, element_count(windows.inputShape)));

  const ValueRange results = buildScan(b, flat, xs, count, false, [&](ValueRange arguments) {
    const ValueRange arrays = takeFront(arguments, inputs.size());
    const ValueRange place = takeFront(arguments, 1);
    const Value fits = takeFront(arguments, 1)[0];
    Values old;
    for (const Value array : arrays)
      old.push_back(b.reshape(b.dynamicSlice(array, place, Dim(1)), {}));
    const Values combined = combine(join({old, arguments}));
    Values next;
    for (auto [array, before, after] : llvm::zip_equal(arrays, old, combined))
      next.push_back(
          b.dynamicUpdateSlice(array, b.reshape(b.select(fits, after, before), Dim(1)), place));
    return next;
  });
  return llvm::map_to_vector(results,
                             [&](Value x) -> Value { return b.reshape(x, windows.inputShape); });
}

struct ScatterRules {
  using Op = ir::ScatterOp;

  static bool isLinear(Op op) {
    return op.getCombiner() == Combiner::add || op.getCombiner() == Combiner::set;
  }

  /// Products with zeros and repeated indices have no closed form without a division.
  static Values expand(Builder& b, Op op) {
    if (op.getCombiner() != Combiner::mul) return {};
    return scatterOneByOne(b, Windows(b, op, op.getInput(), op.getUpdates()), op.getInput(),
                           op.getUpdates(),
                           [&](ValueRange pair) { return Values{b(pair[0]) * b(pair[1])}; });
  }

  static Tangent jvp(Jvp& d, Op op) {
    if (isLinear(op)) return Linear::jvp(d, op)[0];
    Builder& b = d.b;
    const Val x = b(op.getInput());
    const Val u = b(op.getUpdates());
    const Val out = b(op);
    const Windows windows(b, op, x, u);
    const auto sum = [&](Tangent ofInput, Tangent ofUpdates) {
      const Val start = ofInput.orZerosLike(x);
      return b.scatter(Combiner::add, start, windows.indices, ofUpdates.orZerosLike(u),
                       windows.indexing, op.getUnique());
    };
    if (op.getCombiner() == Combiner::logaddexp) {
      const Val weight = exp(select(windows.fits(), gap(u, windows.gather(out)), u.like(0)));
      return sum(d(x) * exp(gap(x, out)), d(u) * weight);
    }
    // All that equal the extreme share its derivative. A NaN has come from the input or an update.
    const Val inputWins = eq(x, out) | isNan(x);
    const Val updateWins = eq(u, windows.gather(out)) | isNan(u);
    const Val winners = sum(as(x, inputWins), as(u, updateWins));
    return sum(where(inputWins, d(x)), where(updateWins, d(u))) / winners;
  }

  static void transpose(Cotangents& t, Op op, Val ct) {
    if (!isLinear(op) || t.isLinear(op.getIndices())) failNotLinear(op);
    Builder& b = t.b;
    const Windows windows(b, op, op.getInput(), op.getUpdates());
    const bool sets = op.getCombiner() == Combiner::set;
    const auto set = [&](Val input, Val updates) {
      return b.scatter(Combiner::set, input, windows.indices, updates, windows.indexing,
                       op.getUnique());
    };
    if (t.isLinear(op.getUpdates())) {
      Val survives = windows.fits();
      if (sets && !op.getUnique() && windows.countInBatch() != 1) {
        const Val numbers = numbering(b, windows.shape);
        const Val none = b.full(ct.type().withDtype(numbers.dtype()), -1);
        survives = survives & eq(windows.gather(set(none, numbers)), numbers);
      }
      t.add(op.getUpdates(), *where(survives, windows.gather(ct)));
    }
    t.add(op.getInput(), sets ? set(ct, b.zeros(op.getUpdates().getType())) : ct);
  }

  static Val batch(Batch& v, Op op) {
    const Val input = v(op.getInput());
    return v.b.scatter(op.getCombiner(), input, v.get(op.getIndices()), v(op.getUpdates()),
                       batched(op.getIndexing(), v.varies(op.getIndices())), op.getUnique());
  }
};

struct ScatterWithRules {
  using Op = ir::ScatterWithOp;

  static Values expand(Builder& b, Op op) {
    return scatterOneByOne(
        b, Windows(b, op, op.getInputs()[0], op.getUpdates()[0]), op.getInputs(), op.getUpdates(),
        [&](ValueRange arguments) { return b.inlineBlock(op.getBody().front(), arguments); });
  }

  static Values batch(Batch& v, Op op) {
    const Values inputs = v.all(op.getInputs());
    return v.b.scatterWith(
        inputs, v.get(op.getIndices()), v.all(op.getUpdates()),
        batched(op.getIndexing(), v.varies(op.getIndices())),
        [&](ValueRange arguments) { return v.b.inlineBlock(op.getBody().front(), arguments); });
  }
};

/// The starts of a dynamic slice that all examples share, with 0 for the batch.
std::optional<Values> sharedStarts(Batch& v, ValueRange starts) {
  if (llvm::any_of(starts, [&](Value start) { return v.varies(start); })) return std::nullopt;
  Values shared{v.b.scalar(starts.empty() ? i64 : typeOf(starts[0]).getDtype(), 0)};
  for (const Value start : starts) shared.push_back(v.get(start));
  return shared;
}

/// The starts of a dynamic slice, clamped, as one row of indices for each example.
Val startsAsIndices(Batch& v, ValueRange starts, Value input, Value window) {
  SmallVector<Val> columns;
  for (auto [start, size, length] :
       llvm::zip_equal(starts, typeOf(input).getShape(), typeOf(window).getShape())) {
    const Val wide = asIndex(v(start));
    columns.push_back(max(min(wide, v.b.size(size - length)), wide.like(0)));
  }
  return stackLast(v.b, columns, v.size);
}

/// One whole window of each example.
Indexing windowPerExample(size_t rank) {
  return {.window = axisRange(1, rank),
          .operandBatch = {0},
          .indexBatch = {0},
          .indexed = axisRange(1, rank)};
}

void requireKnown(Cotangents& t, Operation* op, ValueRange starts) {
  if (llvm::any_of(starts, [&](Value start) { return t.isLinear(start); })) failNotLinear(op);
}

struct DynamicSliceRules : Linear {
  using Op = ir::DynamicSliceOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    requireKnown(t, op, op.getStarts());
    if (!t.has(op.getInput())) return addAt(t, op, t.b.zeros(op.getInput().getType()), ct);
    const Val sum = t.take(op.getInput());
    addAt(t, op, sum, t.b.dynamicSlice(sum, op.getStarts(), ct.shape()) + ct);
  }
  static void addAt(Cotangents& t, Op op, Val sum, Val window) {
    t.add(op.getInput(), t.b.dynamicUpdateSlice(sum, window, op.getStarts()));
  }

  static Val batch(Batch& v, Op op) {
    if (const auto starts = sharedStarts(v, op.getStarts()))
      return v.b.dynamicSlice(v(op.getInput()), *starts, v.shapeOf(op));
    const ShapeRef sizes = op.getType().getShape();
    const Val indices = startsAsIndices(v, op.getStarts(), op.getInput(), op);
    if (v.varies(op.getInput()))
      return v.b.gather(v(op.getInput()), indices, windowPerExample(sizes.size()),
                        prepend(Dim(1), sizes));
    return v.b.gather(v.get(op.getInput()), indices,
                      {.window = axisRange(1, sizes.size()), .indexed = axisRange(0, sizes.size())},
                      sizes);
  }
};

struct DynamicUpdateSliceRules : Linear {
  using Op = ir::DynamicUpdateSliceOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    requireKnown(t, op, op.getStarts());
    const ir::ArrayType window = op.getUpdate().getType();
    t.add(op.getUpdate(), t.b.dynamicSlice(ct, op.getStarts(), window.getShape()));
    t.add(op.getInput(), t.b.dynamicUpdateSlice(ct, t.b.zeros(window), op.getStarts()));
  }

  static Val batch(Batch& v, Op op) {
    const Val input = v(op.getInput());
    const Val update = v(op.getUpdate());
    if (const auto starts = sharedStarts(v, op.getStarts()))
      return v.b.dynamicUpdateSlice(input, update, *starts);
    return v.b.scatter(Combiner::set, input,
                       startsAsIndices(v, op.getStarts(), op.getInput(), op.getUpdate()), update,
                       windowPerExample(op.getStarts().size()), /*unique=*/true);
  }
};

} // namespace

void loadIndexingRules(mlir::MLIRContext* context) {
  attachRules<GatherRules, ScatterRules, ScatterWithRules, DynamicSliceRules,
              DynamicUpdateSliceRules>(context);
}

} // namespace top::transforms
