#include "kernel/nests.h"

#include "kernel/blocks.h"
#include "kernel/dot_loops.h"
#include "kernel/elements.h"

#include <top/ir/builder.h>
#include <top/ir/diagnostics.h>
#include <top/ir/dispatch.h>

namespace top::codegen {
namespace {

using ir::Axes;
using ir::AxesRef;
using ir::Combiner;

/// With this many independent iterations there is no need to split a reduction.
constexpr double enoughIterations = 16;
/// Independent loops move outside sequential ones when they have this many iterations.
constexpr double worthReordering = 1024;
/// A smaller matrix is read in any order from the nearest cache.
constexpr double shortestFlattenedSide = 64;
/// Shorter rows are padded in one pass, whose vectors run along another axis.
constexpr double shortestPaddedRow = 16;

/// A nest under construction, over the elements of one shape.
class Domain {
public:
  /// Axes of size 1 get no loop. The `dependent` axes cannot simply run in parallel, and if
  /// `moveInward` their loops come last.
  Domain(NodePool& pool, const llvm::DenseSet<mlir::Value>& materialized, mlir::Location location,
         llvm::ArrayRef<Dim> shape, AxesRef dependent = {}, bool moveInward = false)
      : elements(pool, materialized), index(shape.size()), location_(location) {
    Axes order =
        ir::otherAxes(static_cast<int64_t>(shape.size()), moveInward ? dependent : AxesRef());
    if (moveInward) order.append(dependent.begin(), dependent.end());
    int64_t lastAxis = -1;
    for (const int64_t axis : order) {
      if (shape[axis] == 1) continue;
      if (axis > lastAxis) lastAxis = axis, nest.fastest = nest.extents.size();
      if (llvm::is_contained(dependent, axis)) dependentLoops |= only(nest.extents.size());
      index[axis] = addLoop(shape[axis]);
    }
    nest.parallelLoops = std::min<unsigned>(std::countr_zero(dependentLoops), nest.extents.size());
  }

  Dim addLoop(Dim extent) {
    if (nest.extents.size() == maxLoops)
      ir::fail(location_, ErrorKind::unsupported, "an op can loop over at most {} axes", maxLoops);
    const Dim symbol = loopSymbol(nest.extents.size());
    nest.extents.push_back(extent);
    elements.ranges().set(symbol, {0, extent - 1});
    return symbol;
  }

  void store(mlir::Value array, Index at, const Node* value, const Node* guard = nullptr) {
    nest.outputs.push_back(
        {.array = array, .index = std::move(at), .value = value, .guard = guard});
  }

  /// A store that no other statement adds to.
  void define(mlir::Value array, Index at, const Node* value) {
    store(array, std::move(at), value);
    nest.outputs.back().definesArray = true;
  }

  Elements elements;
  Index index;
  LoopSet dependentLoops = 0;
  Nest nest;

private:
  mlir::Location location_;
};

/// How many of the first results of a sort are read, if few enough for a partial sort.
std::optional<int64_t> wantedOf(ir::SortOp op, Dim length) {
  // A partial sort keeps the best so far by insertion, whose cost grows with their number.
  constexpr int64_t mostWanted = 128;
  Dim wanted = 1;
  for (mlir::Operation* user : op->getUsers()) {
    auto slice = llvm::dyn_cast<ir::SliceOp>(user);
    if (!slice) return std::nullopt;
    wanted = Dim::max(wanted, slice.getLimits()[op.getAxis()]);
  }
  if (!wanted.is_static() || wanted > mostWanted || 2 * wanted > length) return std::nullopt;
  return wanted.value();
}

/// If the last loop walks down each column of an array in turn, the height of those columns.
std::optional<Dim> flattenedHeight(const Nest& nest, const NodePool& pool) {
  const Dim loop = loopSymbol(nest.extents.size() - 1), extent = nest.extents.back();
  for (const Node* node : nest.nodes(pool)) {
    if (!node->isLoad() || node->index.empty()) continue;
    const Dim column = node->index.back();
    for (const Dim height : storageShape(node->array))
      if (estimate(height) >= shortestFlattenedSide && extent % height == 0 &&
          estimate(extent / height) >= shortestFlattenedSide && column == loop / height &&
          llvm::is_contained(node->index, loop % height))
        return height;
  }
  return std::nullopt;
}

class Lowering {
public:
  Lowering(mlir::Operation* op, NodePool& pool, const llvm::DenseSet<mlir::Value>& materialized,
           const Machine& machine)
      : op_(op), pool_(pool), materialized_(materialized), machine_(machine) {}

  std::vector<Nest> run() && {
    for (auto [operand, result] : llvm::zip(updatedOperands(op_), op_->getResults()))
      if (!materialized_.contains(operand))
        fill(result, [&](Domain& domain) { return domain.elements.at(operand, domain.index); });
    if (!ir::dispatch(op_, [&](auto op) -> decltype(this->lower(op)) { lower(op); })) computeEach();
    return std::move(nests_);
  }

private:
  using Build = llvm::function_ref<void(Domain&)>;

  void over(llvm::ArrayRef<Dim> shape, AxesRef dependent, bool moveInward, Build build) {
    if (llvm::is_contained(shape, Dim(0))) return;
    Domain domain(pool_, materialized_, op_->getLoc(), shape, dependent, moveInward);
    build(domain);
    nests_.push_back(std::move(domain.nest));
  }

  void overAll(mlir::Value array, Build build) { over(storageShape(array), {}, false, build); }

  void inOrder(mlir::Value array, AxesRef sequential, Build build) {
    const Index shape = storageShape(array);
    const Axes free = ir::otherAxes(static_cast<int64_t>(shape.size()), sequential);
    const bool moveInward = estimate(product(pick(shape, free))) >= worthReordering;
    over(shape, sequential, moveInward, [&](Domain& domain) {
      domain.nest.sequential = domain.dependentLoops;
      build(domain);
    });
  }

  void fill(mlir::Value array, llvm::function_ref<const Node*(Domain&)> value) {
    overAll(array, [&](Domain& domain) { domain.store(array, domain.index, value(domain)); });
  }

  /// A flattened transpose gets a loop for each of its two axes, so that it can be tiled like one.
  void computeEach() {
    const mlir::Value array = op_->getResult(0);
    const size_t before = nests_.size();
    overAll(array, [&](Domain& all) {
      all.define(array, all.index, all.elements.compute(op_, all.index));
    });
    Index shape = storageShape(array);
    if (nests_.size() == before || shape.empty() || shape.back() == 1) return;
    const std::optional<Dim> height = flattenedHeight(nests_.back(), pool_);
    if (!height) return;
    nests_.pop_back();
    shape.back() = shape.back() / *height;
    shape.push_back(*height);
    over(shape, {}, false, [&](Domain& domain) {
      Index at = domain.index;
      const Dim within = at.pop_back_val();
      at.back() = at.back() * *height + within;
      domain.define(array, at, domain.elements.compute(op_, at));
    });
  }

  /// For a reduction of no terms.
  void fillWithIdentity(mlir::Value array, Combiner combiner) {
    overAll(array, [&](Domain& all) {
      all.define(array, all.index, pool_.identity(combiner, storageDtype(array)));
    });
  }

  void lower(ir::ConcatenateOp op) {
    Dim offset;
    for (const mlir::Value input : op.getInputs()) {
      overAll(input, [&](Domain& domain) {
        Index target = domain.index;
        target[op.getAxis()] += offset;
        domain.store(op, target, domain.elements.at(input, domain.index));
      });
      offset += storageShape(input)[op.getAxis()];
    }
  }

  /// Where a pad leaves the rows whole, its inside is a plain copy. That shares a kernel with what
  /// makes the input, which then writes straight into the padded array.
  void lower(ir::PadOp op) {
    const Index inner = storageShape(op.getInput()), outer = storageShape(op);
    const auto isEdge = [](Dim width) { return width.is_static() && width >= 0; };
    if (machine_.gpu || inner.empty() || inner.back() != outer.back() ||
        estimate(inner.back()) < shortestPaddedRow || !llvm::all_of(op.getLow(), isEdge) ||
        !llvm::all_of(op.getHigh(), isEdge) || op.getLow().back() != 0 ||
        llvm::any_of(op.getInterior(), [](int64_t gap) { return gap != 0; }))
      return computeEach();
    for (auto [axis, low] : llvm::enumerate(op.getLow())) {
      Index edges = outer;
      edges[axis] -= inner[axis];
      over(edges, {}, false, [&](Domain& domain) {
        Index at = domain.index;
        at[axis] += inner[axis] * Dim::min(Dim::max(at[axis] - low + 1, 0), 1);
        domain.store(op, at, domain.elements.at(op.getFill(), {}));
        // One loop covers both edges. Its index jumps over the middle, so the plan's verifier
        // cannot prove its tiles independent, and it stays serial.
        domain.nest.parallelLoops =
            std::min(domain.nest.parallelLoops,
                     numberOf(Family::loop, domain.index[axis]).value_or(maxLoops));
      });
    }
    overAll(op.getInput(), [&](Domain& domain) {
      Index at = domain.index;
      for (auto [subscript, low] : llvm::zip(at, op.getLow())) subscript += low;
      domain.store(op, at, domain.elements.at(op.getInput(), domain.index));
    });
  }

  void lower(ir::ReduceOp op) {
    const Index shape = storageShape(op.getInput());
    if (product(shape) == 0) return fillWithIdentity(op, op.getCombiner());
    const Axes kept = ir::otherAxes(static_cast<int64_t>(shape.size()), op.getAxes());
    const bool few = estimate(op.getType().getNumElements()) <= mostPartialResults;
    over(shape, op.getAxes(), !few, [&](Domain& domain) {
      Nest& nest = domain.nest;
      const auto parallel = llvm::ArrayRef(nest.extents).take_front(nest.parallelLoops);
      if (few && estimate(product(parallel)) < enoughIterations)
        nest.parallelLoops = nest.extents.size();
      nest.outputs.push_back({.kind = Output::Kind::reduce,
                              .array = op,
                              .index = pick(domain.index, kept),
                              .value = domain.elements.at(op.getInput(), domain.index),
                              .combiner = op.getCombiner(),
                              .mayBeShort = op->hasAttr(mayBeShortAttribute),
                              .mayFuse = op->hasAttr(contractionAttribute)});
    });
  }

  /// Replaces the results' elements at `target` by the body's answer for them and `sources`.
  void applyBody(Domain& domain, mlir::ValueRange sources, const Index& target, const Node* guard) {
    llvm::SmallVector<const Node*> arguments;
    for (const mlir::Value result : op_->getResults())
      arguments.push_back(pool_.reload(result, target, guard));
    for (const mlir::Value source : sources)
      arguments.push_back(domain.elements.at(source, domain.index));
    const auto values = domain.elements.call(op_->getRegion(0), arguments);
    for (auto [result, value] : llvm::zip_equal(op_->getResults(), values))
      domain.store(result, target, value, guard);
  }

  void lower(ir::ReduceWithOp op) {
    for (auto [result, init] : llvm::zip_equal(op.getResults(), op.getInits()))
      fill(result, [&](Domain& domain) { return domain.elements.at(init, {}); });
    inOrder(op.getInputs()[0], op.getAxes(), [&](Domain& domain) {
      const Axes kept = ir::otherAxes(static_cast<int64_t>(domain.index.size()), op.getAxes());
      applyBody(domain, op.getInputs(), pick(domain.index, kept), nullptr);
    });
  }

  void lower(ir::CumulativeOp op) {
    const auto axis = static_cast<int64_t>(op.getAxis());
    inOrder(op, axis, [&](Domain& domain) {
      const Dim step = domain.index[axis];
      Index here = domain.index;
      if (op.getReverse()) here[axis] = storageShape(op)[axis] - 1 - step;
      Index before = here;
      before[axis] += op.getReverse() ? 1 : -1;
      const Node* value = domain.elements.at(op.getInput(), here);
      domain.nest.accumulation = {Accumulation::Kind::running, op.getCombiner(), value};
      if (step != 0) {
        const Node* started = pool_.nonNegative(step - 1);
        const Node* total = pool_.reload(op, before, started);
        value = pool_.select(started, pool_.combine(op.getCombiner(), total, value), value);
      }
      domain.store(op, here, value);
    });
  }

  void lower(ir::DotOp op) {
    if (product(pick(storageShape(op.getLhs()), op.getLhsContracting())) == 0)
      return fillWithIdentity(op, Combiner::add);
    if (op.getType().getNumElements() == 0) return;

    const DotLoops loops = DotLoops::of(op);
    Domain domain(pool_, materialized_, op.getLoc(), {});
    Contraction dot{.ordered = loops.ordered,
                    .hasPanels = op->hasAttr(panelsAttribute),
                    .onWords = op->hasAttr(wordsAttribute)};
    mlir::Value left = op.getLhs(), right = op.getRhs();
    if (dot.onWords)
      for (mlir::Value* operand : {&left, &right})
        *operand = operand->getDefiningOp()->getOperand(0).getDefiningOp()->getOperand(0);
    Index lhs(ir::typeOf(left).getRank()), rhs(ir::typeOf(right).getRank());
    Index result(op.getType().getRank());
    for (const DotLoops::Axis& axis : loops.axes) {
      (dot.*axis.role).push_back(domain.nest.extents.size());
      const Dim variable = domain.addLoop(axis.size);
      if (axis.lhs >= 0) lhs[axis.lhs] = variable;
      if (axis.rhs >= 0) rhs[axis.rhs] = variable;
      if (axis.result >= 0) result[axis.result] = variable;
    }
    dot.lhs = domain.elements.at(left, lhs);
    dot.rhs = domain.elements.at(right, rhs);
    Nest& nest = domain.nest;
    nest.parallelLoops = dot.ordered ? nest.extents.size() - dot.contracted.size() : 1;
    nest.outputs.push_back({.kind = Output::Kind::reduce,
                            .array = op,
                            .index = result,
                            .value = pool_.apply(ir::Elementwise::mul, {dot.lhs, dot.rhs}),
                            .combiner = Combiner::add});
    nest.structure = std::move(dot);
    nests_.push_back(std::move(nest));
  }

  void lower(ir::QuantizedDotOp op) {
    const ir::ShapeRef input = op.getInput().getType().getShape();
    const ir::ShapeRef weights = op.getWeights().getType().getShape();
    const ir::ShapeRef batch = weights.drop_back(2),
                       rows = input.drop_front(batch.size()).drop_back();
    const int64_t length = block_size(op.getInput().getType().getDtype());
    const int64_t parts = block_size(op.getWeights().getType().getDtype()) / length;
    if (input.back() == 0) return fillWithIdentity(op, Combiner::add);
    const Index shape{product(batch), product(rows), weights[batch.size()], input.back() / length};
    over(shape, 3, false, [&](Domain& domain) {
      const Dim row = domain.index[1], column = domain.index[2], block = domain.index[3];
      BlockProduct dot{.input = op.getInput(),
                       .weights = op.getWeights(),
                       .inputRow = delinearize(domain.index[0], batch),
                       .batch = numberOf(Family::loop, domain.index[0]),
                       .row = numberOf(Family::loop, row),
                       .column = numberOf(Family::loop, column)};
      dot.weightsRow = dot.inputRow;
      dot.weightsRow.push_back(column);
      dot.inputRow.append(delinearize(row, rows));
      const Ranges& ranges = domain.elements.ranges();
      for (Index* index : {&dot.inputRow, &dot.weightsRow})
        for (Dim& subscript : *index) subscript = ranges.simplify(subscript);
      BlockReader x(pool_, ranges, dot.input, dot.inputRow, block);
      BlockReader w(pool_, ranges, dot.weights, dot.weightsRow, block / parts);
      Index result = dot.inputRow;
      result.push_back(column);
      domain.nest.outputs.push_back({.kind = Output::Kind::reduce,
                                     .array = op,
                                     .index = result,
                                     .value = blockProduct(pool_, x, w, 2 * (block % parts)),
                                     .combiner = Combiner::add});
      dot.inputRow.push_back(0);
      dot.weightsRow.push_back(0);
      domain.nest.blocks = std::move(dot);
    });
  }

  /// Each element sums the windows that cover it, so that no two iterations write the same one.
  void gatherOverlaps(ir::OverlapAddOp op) {
    const Index windows = storageShape(op.getInput());
    const int64_t rank = op.getType().getRank();
    overAll(op, [&](Domain& domain) {
      Index source(windows.size());
      const Node* covers = nullptr;
      for (int64_t axis = 0; axis < rank; ++axis) {
        // The element is at `stride * source[solved] + dilation * source[tried]`.
        int64_t solved = axis, tried = rank + axis;
        int64_t stride = op.getStrides()[axis], dilation = op.getDilations()[axis];
        if (estimate(windows[solved] * stride) < estimate(windows[tried] * dilation)) {
          std::swap(solved, tried);
          std::swap(stride, dilation);
        }
        const Dim at = domain.index[axis];
        const Dim tries = dilation == 1 ? Dim::ceil_div(windows[tried], stride) : windows[tried];
        const Dim attempt = tries == 1 ? Dim(0) : domain.addLoop(tries);
        source[tried] = dilation == 1 ? at % stride + attempt * stride : attempt;
        const Dim rest = at - source[tried] * dilation;
        source[solved] = rest / stride;
        for (const Dim test : {source[solved], windows[solved] - 1 - source[solved],
                               windows[tried] - 1 - source[tried], -(rest % stride)})
          covers = pool_.both(covers, domain.elements.nonNegative(test));
      }
      const Node* term = domain.elements.at(op.getInput(), source, covers);
      domain.nest.outputs.push_back(
          {.kind = Output::Kind::reduce,
           .array = op,
           .index = domain.index,
           .value = pool_.select(covers, term, pool_.constant(term->dtype, 0)),
           .combiner = Combiner::add});
    });
  }

  void lower(ir::OverlapAddOp op) {
    if (machine_.gpu && product(storageShape(op.getInput())) != 0) return gatherOverlaps(op);
    fill(op, [&](Domain&) { return pool_.identity(Combiner::add, storageDtype(op)); });
    const Index windows = storageShape(op.getInput());
    const int64_t rank = op.getType().getRank();
    Axes overlapping;
    for (int64_t axis = 0; axis < rank; ++axis) {
      const Dim span = (windows[rank + axis] - 1) * op.getDilations()[axis] + 1;
      if (!(span <= op.getStrides()[axis])) overlapping.append({axis, rank + axis});
    }
    llvm::sort(overlapping);
    inOrder(op.getInput(), overlapping, [&](Domain& domain) {
      Index target;
      for (int64_t axis = 0; axis < rank; ++axis)
        target.push_back(domain.index[axis] * op.getStrides()[axis] +
                         domain.index[rank + axis] * op.getDilations()[axis]);
      const Node* update = domain.elements.at(op.getInput(), domain.index);
      domain.store(op, target, pool_.combine(Combiner::add, pool_.reload(op, target), update));
    });
  }

  void lower(ir::DynamicUpdateSliceOp op) {
    overAll(op.getUpdate(), [&](Domain& domain) {
      const Elements::Place place = domain.elements.placeInSlice(
          storageShape(op), op.getStarts(), storageShape(op.getUpdate()), domain.index);
      domain.store(op, place.index, domain.elements.at(op.getUpdate(), domain.index), place.exists);
    });
  }

  void scatter(mlir::Value indices, mlir::Value updates, ir::IndexingAttr indexing, bool unique,
               llvm::function_ref<void(Domain&, const Elements::Place&)> update) {
    const Index shape = storageShape(op_->getResult(0)), windows = storageShape(updates);
    if (product(shape) == 0) return;
    // Windows of different batches never meet, nor do elements that differ along an axis which
    // the indices do not move.
    Axes apart;
    const Axes places = ir::otherAxes(std::ssize(windows), indexing.getWindow());
    for (const int64_t axis : indexing.getIndexBatch()) apart.push_back(places[axis]);
    const Axes spanned =
        ir::otherAxes(std::ssize(shape), indexing.getCollapsed(), indexing.getOperandBatch());
    Axes moved;
    for (auto [axis, windowAxis] : llvm::zip_equal(spanned, indexing.getWindow()))
      (llvm::is_contained(indexing.getIndexed(), axis) ? moved : apart).push_back(windowAxis);
    // One window is complete before the next begins, so its axes come after those of the places.
    Axes sequential;
    if (!unique) {
      sequential = ir::otherAxes(std::ssize(windows), apart, moved);
      sequential.append(moved);
    }
    const auto build = [&](Domain& domain) {
      domain.nest.sequential = domain.dependentLoops;
      update(domain, domain.elements.placeInWindows(shape, indices, indexing, windows, domain.index,
                                                    nullptr));
    };
    if (op_->hasAttr(ascendingAttribute))
      return over(windows, sequential, false, [&](Domain& domain) {
        const Node* key = domain.elements.at(indices, {domain.index[0], 0});
        Elements::Place place = domain.elements.placeInWindows(shape, indices, indexing, windows,
                                                               domain.index, nullptr);
        if (op_->hasAttr(fittingAttribute)) {
          place.index[indexing.getIndexed()[0]] =
              pool_.symbolFor(pool_.convert(key, i64), std::numeric_limits<int32_t>::max());
          place.fits = place.exists;
        }
        domain.nest.sequential = domain.dependentLoops;
        update(domain, place);
        domain.nest.runKey = key;
        domain.nest.parallelLoops = 1;
      });
    if (llvm::is_sorted(sequential)) return inOrder(updates, sequential, build);
    over(windows, sequential, true, build);
  }

  void lower(ir::ScatterOp op) {
    scatter(op.getIndices(), op.getUpdates(), op.getIndexing(), op.getUnique(),
            [&](Domain& domain, const Elements::Place& place) {
              const Node* old = pool_.reload(op, place.index, place.exists);
              const Node* update = domain.elements.at(op.getUpdates(), domain.index);
              domain.nest.accumulation = {Accumulation::Kind::scattered, op.getCombiner(), update};
              domain.store(op, place.index, pool_.combine(op.getCombiner(), old, update),
                           place.fits);
            });
  }

  void lower(ir::ScatterWithOp op) {
    scatter(op.getIndices(), op.getUpdates()[0], op.getIndexing(), false,
            [&](Domain& domain, const Elements::Place& place) {
              applyBody(domain, op.getUpdates(), place.index, place.fits);
            });
  }

  void lower(ir::SortOp op) {
    Index rows = storageShape(op.getResult(0));
    const Dim length = std::exchange(rows[op.getAxis()], 1);
    if (length == 0) return;
    over(rows, {}, false, [&](Domain& domain) {
      Index first = domain.index, second = domain.index;
      first[op.getAxis()] = domain.addLoop(length);
      second[op.getAxis()] = domain.addLoop(length);
      llvm::SmallVector<const Node*> pairs;
      Ordering ordering{.wanted = wantedOf(op, length)};
      for (auto [input, result] : llvm::zip_equal(op.getInputs(), op.getResults())) {
        pairs.append({domain.elements.at(input, first), domain.elements.at(input, second)});
        ordering.inputs.emplace_back(pairs.end()[-2], pairs.back());
        domain.store(result, first, pairs.back());
      }
      ordering.less = domain.elements.call(op.getBody(), pairs).front();
      domain.nest.structure = std::move(ordering);
    });
  }

  mlir::Operation* op_;
  NodePool& pool_;
  const llvm::DenseSet<mlir::Value>& materialized_;
  const Machine& machine_;
  std::vector<Nest> nests_;
};

} // namespace

mlir::OperandRange updatedOperands(mlir::Operation* op) {
  const bool updates = llvm::isa<ir::DynamicUpdateSliceOp, ir::ScatterOp, ir::ScatterWithOp>(op);
  return op->getOperands().take_front(updates ? op->getNumResults() : 0);
}

std::vector<Nest> nestsOf(mlir::Operation* op, NodePool& pool,
                          const llvm::DenseSet<mlir::Value>& materialized, const Machine& machine) {
  return Lowering(op, pool, materialized, machine).run();
}

} // namespace top::codegen
