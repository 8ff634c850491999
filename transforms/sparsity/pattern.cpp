// Runs a linear function on sets: each element holds the columns that it depends on. Values that
// depend on no argument are computed, so indices, masks and the zeros of constants count. Where an
// index, a branch or a number of steps is unknown, the pattern covers every possibility.
#include "common/rewriting.h"
#include "rules/infinitesimals.h"
#include "sparsity/sets.h"

#include <top/ir/interpreter.h>
#include <top/transforms/sparsity.h>

#include <cstring>
#include <numeric>

namespace top::transforms {
namespace {

/// What is known of an array, or of every element of a stack. With neither member, it depends on no
/// column, and its value is unknown.
struct Fact {
  Buffer constant, sets;
};
using Facts = SmallVector<Fact, 2>;

std::span<int32_t> idsOf(const Buffer& sets) {
  return {reinterpret_cast<int32_t*>(sets.data()), static_cast<size_t>(sets.size())};
}

Buffer emptySets(ShapeRef shape) { return Buffer::zeros({i32, shape.vec()}); }

Buffer numbered(ShapeRef shape, int32_t first = 0) {
  const Buffer numbers = emptySets(shape);
  std::iota(idsOf(numbers).begin(), idsOf(numbers).end(), first);
  return numbers;
}

bool same(const Buffer& a, const Buffer& b) {
  if (!a || !b) return !a && !b;
  return std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

Buffer rowOf(const Buffer& rows, int64_t index) {
  if (!rows) return {};
  const Spec spec{rows.dtype(), ShapeRef(rows.shape()).drop_front().vec()};
  return Buffer::copy_of(spec, rows.data() + index * byte_size(spec));
}

ShapeRef shapeOf(Value value) { return typeOf(value).getShape(); }

class Tracker {
public:
  Tracker(mlir::Location location, int32_t columns) : sets(columns), location_(location) {}

  Facts run(Block& block, ArrayRef<Fact> arguments) {
    for (auto [argument, fact] : llvm::zip_equal(block.getArguments(), arguments))
      facts_[argument] = fact;
    for (Operation& op : block.without_terminator()) {
      const Facts results = visit(&op, factsOf(op.getOperands()));
      for (auto [result, fact] : llvm::zip_equal(op.getResults(), results)) facts_[result] = fact;
    }
    return factsOf(yieldedBy(block));
  }

  Sets sets;

private:
  Facts factsOf(ValueRange values) const {
    return llvm::map_to_vector<2>(values, [&](Value value) { return facts_.lookup(value); });
  }

  Facts visit(Operation* op, Facts in) {
    if (auto scan = dyn_cast<ir::ScanOp>(op)) return visit(scan, in);
    if (auto loop = dyn_cast<ir::WhileOp>(op)) return visit(loop, in);
    if (isa<ir::CondOp>(op)) return branch(op, in[0].constant);
    if (isa<ir::PushOp>(op)) return {{.sets = unite(in[0].sets, in[1].sets)}};
    if (isa<ir::PopOp>(op)) return {in[0], in[0]};

    Facts results(op->getNumResults());
    if (results.empty() || isStack(op->getResult(0))) return results;
    if (auto collective = dyn_cast<ir::CollectiveOp>(op)) return exchange(collective, in);
    if (llvm::all_of(in, [](const Fact& fact) { return static_cast<bool>(fact.constant); })) {
      // The pattern must hold on every replica, so the replica's id is not a constant.
      if (!mlir::isPure(op) || isa<ir::HostCallOp, ir::ReplicaIdOp>(op)) return results;
      const auto operands = llvm::map_to_vector(in, [](const Fact& fact) { return fact.constant; });
      const std::vector<Buffer> values = ir::evaluate(op, operands);
      for (auto [result, value] : llvm::zip_equal(results, values)) result.constant = value;
    } else if (llvm::any_of(in, [](const Fact& fact) { return static_cast<bool>(fact.sets); })) {
      for (auto [result, value] : llvm::zip_equal(results, op->getResults()))
        if (!isEmpty(value.getType())) result.sets = follow(op, in, shapeOf(value));
    }
    return results;
  }

  /// Other replicas may have captured other masks and indices, so they can send any column.
  Facts exchange(ir::CollectiveOp op, const Facts& in) {
    if (op.getKind() == ir::CollectiveKind::replicated) return in;
    Facts results(in.size());
    for (auto [result, fact, value] : llvm::zip_equal(results, in, op.getResults())) {
      if (!fact.sets) continue;
      result.sets = emptySets(shapeOf(value));
      std::ranges::fill(idsOf(result.sets), sets.everyColumn());
    }
    return results;
  }

  //===--- Control flow ---===//

  /// What holds in either case.
  Fact either(const Fact& a, const Fact& b) {
    return {same(a.constant, b.constant) ? a.constant : Buffer(), unite(a.sets, b.sets)};
  }

  Facts branch(Operation* op, const Buffer& index) {
    if (index) {
      uint32_t taken = 0;
      std::memcpy(&taken, index.data(), index.byte_size());
      return run(op->getRegion(std::min(taken, op->getNumRegions() - 1)).front(), {});
    }
    Facts results = run(op->getRegion(0).front(), {});
    for (mlir::Region& region : op->getRegions().drop_front()) {
      const Facts others = run(region.front(), {});
      for (auto [result, other] : llvm::zip_equal(results, others)) result = either(result, other);
    }
    return results;
  }

  Facts visit(ir::WhileOp op, Facts carries) {
    Block& body = op.getBody().front();
    while (const Buffer goesOn = run(op.getTest().front(), carries)[0].constant) {
      if (!goesOn.elements<bool>()[0]) return carries;
      carries = run(body, carries);
    }
    for (bool changed = true; std::exchange(changed, false);) {
      const Facts next = run(body, carries);
      for (auto [carry, stepped] : llvm::zip_equal(carries, next)) {
        Fact wider = either(carry, stepped);
        changed |= !same(wider.constant, carry.constant) || !same(wider.sets, carry.sets);
        carry = std::move(wider);
      }
    }
    return carries;
  }

  Facts visit(ir::ScanOp op, const Facts& in) {
    const int64_t length = op.getLength().constant();
    const size_t carries = op.getNumCarries();
    Facts state(ArrayRef<Fact>(in).take_front(carries)), ys;
    for (const Value y : op.getYs()) ys.push_back({Buffer::zeros(typeOf(y).getSpec()), Buffer()});
    for (int64_t step = 0; step < length; ++step) {
      const int64_t row = op.getReverse() ? length - 1 - step : step;
      const auto store = [&](const Buffer& rows, const Buffer& slice) {
        std::copy_n(slice.data(), slice.byte_size(), rows.data() + row * slice.byte_size());
      };
      for (const Fact& x : ArrayRef(in).drop_front(carries))
        state.push_back({rowOf(x.constant, row), rowOf(x.sets, row)});
      state = run(op.getBlock(), state);
      for (auto [y, slice, value] : llvm::zip(ys, llvm::drop_begin(state, carries), op.getYs())) {
        if (!slice.constant) y.constant = {};
        if (y.constant) store(y.constant, slice.constant);
        if (slice.sets && !y.sets) y.sets = emptySets(shapeOf(value));
        if (slice.sets) store(y.sets, slice.sets);
      }
      state.truncate(carries);
    }
    state.append(ys);
    return state;
  }

  //===--- Arrays of sets ---===//

  /// Interprets the ops that `build` makes of some arrays.
  Buffer compute(ArrayRef<Buffer> inputs, function_ref<Value(Builder&, ValueRange)> build) const {
    Builder b(location_, location_.getContext());
    SmallVector<Type> types;
    for (const Buffer& input : inputs) types.push_back(b.arrayType(input.dtype(), input.shape()));
    mlir::OwningOpRef<FuncOp> function =
        FuncOp::create(location_, "f", b.getFunctionType(types, {}));
    b.setInsertionPointToEnd(function->addEntryBlock());
    const Value result = build(b, function->getArguments());
    mlir::func::ReturnOp::create(b, result);
    function->setType(b.getFunctionType(types, result.getType()));
    return ir::interpret(*function, inputs)[0];
  }

  /// Applies an op that only moves the elements of its first `data` operands. Unknown indices are
  /// 0.
  Buffer moved(Operation* op, const Facts& in, size_t data) const {
    SmallVector<Buffer> operands;
    for (auto [index, fact, value] : llvm::enumerate(in, op->getOperands())) {
      if (index < data)
        operands.push_back(fact.sets ? fact.sets : emptySets(shapeOf(value)));
      else
        operands.push_back(fact.constant ? fact.constant : Buffer::zeros(typeOf(value).getSpec()));
    }
    return retyped(op, operands);
  }

  Buffer retyped(Operation* op, ArrayRef<Buffer> operands) const {
    return compute(operands, [&](Builder& b, ValueRange values) {
      return b
          .create(op->getLoc(), op->getName().getIdentifier(), values,
                  typeOf(op->getResult(0)).withDtype(i32), op->getAttrs())
          ->getResult(0);
    });
  }

  Buffer broadcast(const Buffer& array, ShapeRef shape, AxesRef axes) const {
    return compute(array, [&](Builder& b, ValueRange x) { return b.broadcast(x[0], shape, axes); });
  }

  Buffer nonzero(const Buffer& array) const {
    return compute(array, [](Builder& b, ValueRange x) { return ne(b(x[0]), b(x[0]).like(0)); });
  }

  Buffer unite(const Buffer& a, const Buffer& b) {
    if (!a || !b) return a ? a : b;
    const Buffer result = emptySets(a.shape());
    std::ranges::transform(idsOf(a), idsOf(b), idsOf(result).begin(),
                           [&](int32_t x, int32_t y) { return sets.unite(x, y); });
    return result;
  }

  /// Each element of `sources` goes to the place in `shape` that `targets` has for it.
  Buffer accumulate(const Buffer& sources, const Buffer& targets, ShapeRef shape) {
    const Buffer result = emptySets(shape);
    std::vector<SmallVector<int32_t, 2>> groups(result.size());
    for (auto [source, target] : llvm::zip_equal(idsOf(sources), idsOf(targets)))
      if (source != 0) groups[target].push_back(source);
    std::ranges::transform(groups, idsOf(result).begin(),
                           [&](Sets::Ids g) { return sets.unite(g); });
    return result;
  }

  Buffer reduce(const Buffer& array, AxesRef axes) {
    const Axes kept = ir::otherAxes(std::ssize(array.shape()), axes);
    const auto shape = llvm::map_to_vector(kept, [&](int64_t axis) { return array.shape()[axis]; });
    return accumulate(array, broadcast(numbered(shape), array.shape(), kept), shape);
  }

  /// Each element becomes the union along `axes`.
  Buffer spread(const Buffer& array, AxesRef axes) {
    if (!array || axes.empty()) return array;
    return broadcast(reduce(array, axes), array.shape(),
                     ir::otherAxes(std::ssize(array.shape()), axes));
  }

  Buffer cumulative(const Buffer& array, int64_t axis, bool reverse) {
    const Buffer result = Buffer::copy_of(array.spec(), array.data());
    const int64_t length = array.shape()[axis].constant();
    const int64_t stride = element_count(ShapeRef(array.shape()).drop_front(axis + 1)).constant();
    const std::span<int32_t> ids = idsOf(result);
    const int64_t size = std::ssize(ids);
    for (int64_t i = 0; i < size; ++i) {
      if (i / stride % length == 0) continue;
      const int64_t at = reverse ? size - 1 - i : i;
      ids[at] = sets.unite(ids[at], ids[reverse ? at + stride : at - stride]);
    }
    return result;
  }

  //===--- Ops ---===//

  /// The sets of a result that has elements, where some operand has sets.
  Buffer follow(Operation* op, Facts in, ShapeRef shape) {
    if (has<trait::Pointwise, trait::Identity>(op)) return elementwise(op, in);
    if (auto move = dyn_cast<ir::MoveOp>(op); move && move.getSources().size() == in.size())
      return moved(op, in, in.size());
    if (auto dot = dyn_cast<ir::DotOp>(op))
      return unite(contract(dot, in, /*left=*/true), contract(dot, in, /*left=*/false));
    if (auto sum = dyn_cast<ir::ReduceOp>(op)) return reduce(in[0].sets, sum.getAxes());
    if (auto sums = dyn_cast<ir::CumulativeOp>(op))
      return cumulative(in[0].sets, static_cast<int64_t>(sums.getAxis()), sums.getReverse());
    if (auto sums = dyn_cast<ir::OverlapAddOp>(op)) {
      const Buffer targets = compute(numbered(shape), [&](Builder& b, ValueRange x) {
        return b.windows(x[0], shapeOf(sums.getInput()).take_back(shape.size()), sums.getStrides(),
                         sums.getDilations());
      });
      return accumulate(in[0].sets, targets, shape);
    }
    if (isa<ir::DynamicSliceOp>(op)) {
      in[0].sets = spread(in[0].sets, unknownStarts(in, 1));
      return moved(op, in, 1);
    }
    if (auto gather = dyn_cast<ir::GatherOp>(op)) {
      if (!in[1].constant) in[0].sets = spread(in[0].sets, gather.getIndexing().getIndexed());
      return moved(op, in, 1);
    }
    if (isa<ir::DynamicUpdateSliceOp>(op)) {
      const Axes anywhere = unknownStarts(in, 2);
      const Buffer old = anywhere.empty() ? Buffer() : std::exchange(in[0].sets, {});
      return unite(old, spread(moved(op, in, 2), anywhere));
    }
    if (auto scatter = dyn_cast<ir::ScatterOp>(op)) return follow(scatter, in);
    // An infinitesimal can turn an entry of the Jacobian into NaN, but adds no entry.
    if (isInfinitesimal(op)) return {};
    // The value depends only on the first two operands. The others matter only to derivatives.
    if (isa<ir::DiagonalSylvesterOp>(op)) return unite(in[0].sets, in[1].sets);

    // Anything else may mix all elements, except along the leading axes of a batch.
    int64_t batch = 0;
    if (isa<ir::FftOp>(op)) batch = std::ssize(shape) - 1;
    if (isa<ir::TriangularSolveOp>(op)) batch = std::ssize(shape) - 2;
    const Axes leading = llvm::to_vector<4>(llvm::seq(batch));
    Buffer all;
    for (const Fact& fact : in) {
      if (fact.sets)
        all = unite(all, reduce(fact.sets, ir::otherAxes(std::ssize(fact.sets.shape()), leading)));
    }
    return broadcast(all, shape, leading);
  }

  static Axes unknownStarts(ArrayRef<Fact> in, size_t first) {
    Axes axes;
    for (auto [axis, start] : llvm::enumerate(in.drop_front(first)))
      if (!start.constant) axes.push_back(static_cast<int64_t>(axis));
    return axes;
  }

  Buffer elementwise(Operation* op, Facts& in) {
    const auto is = [&](ir::Elementwise kind) {
      auto row = dyn_cast<ir::ElementwiseOp>(op);
      return row && row.getKind() == kind;
    };
    const auto keepWhere = [](Buffer& array, const Buffer& mask, bool wanted) {
      if (!array) return;
      array = Buffer::copy_of(array.spec(), array.data());
      for (auto [id, bit] : llvm::zip_equal(idsOf(array), mask.elements<bool>()))
        if (bit != wanted) id = 0;
    };
    if (is(ir::Elementwise::select) && in[0].constant) {
      keepWhere(in[1].sets, in[0].constant, true);
      keepWhere(in[2].sets, in[0].constant, false);
    }
    Buffer result;
    for (const Fact& fact : in) result = unite(result, fact.sets);
    for (const Fact& factor : in)
      if (is(ir::Elementwise::mul) && factor.constant)
        keepWhere(result, nonzero(factor.constant), true);
    return result;
  }

  Buffer follow(ir::ScatterOp op, const Facts& in) {
    const ShapeRef shape = shapeOf(op.getInput());
    const Buffer& indices = in[1].constant;
    const auto orEmpty = [&](size_t i) {
      return in[i].sets ? in[i].sets : emptySets(shapeOf(op->getOperand(i)));
    };
    if (indices && op.getCombiner() == ir::Combiner::set)
      return retyped(op, {orEmpty(0), indices, orEmpty(2)});
    if (!in[2].sets) return in[0].sets;

    // A gather clamps the windows that a scatter drops, which can only add entries.
    const ir::Indexing indexing = ir::Indexing::of(op.getIndexing());
    const Buffer starts = indices ? indices : Buffer::zeros(typeOf(op.getIndices()).getSpec());
    const Shape window =
        ir::sliceSizesOf(op.getIndexing(), std::ssize(shape), shapeOf(op.getUpdates()));
    const Buffer targets = compute({numbered(shape), starts}, [&](Builder& b, ValueRange x) {
      return b.gather(x[0], x[1], indexing, window);
    });
    const Buffer added = accumulate(in[2].sets, targets, shape);
    return unite(in[0].sets, indices ? added : spread(added, indexing.indexed));
  }

  /// What one side of a contraction gives its result.
  Buffer contract(ir::DotOp op, const Facts& in, bool left) {
    const Fact &own = in[left ? 0 : 1], &other = in[left ? 1 : 0];
    if (!own.sets) return {};
    const auto sizeOf = [&](bool lhs, AxesRef axes) {
      int64_t size = 1;
      for (const int64_t axis : axes) size *= shapeOf(op->getOperand(lhs ? 0 : 1))[axis].constant();
      return size;
    };
    // Batch, free and contracting axes.
    const auto groupsOf = [&](bool lhs) {
      const Axes batch(lhs ? op.getLhsBatch() : op.getRhsBatch());
      const Axes summed(lhs ? op.getLhsContracting() : op.getRhsContracting());
      const int64_t rank = typeOf(op->getOperand(lhs ? 0 : 1)).getRank();
      return std::array{batch, ir::otherAxes(rank, batch, summed), summed};
    };
    const auto arranged = [&](const Buffer& array, bool lhs) {
      Axes order;
      for (const Axes& group : groupsOf(lhs)) order.append(group);
      return compute(array, [&](Builder& b, ValueRange x) { return b.transpose(x[0], order); });
    };
    const std::array groups = groupsOf(left);
    const int64_t batches = sizeOf(left, groups[0]), rows = sizeOf(left, groups[1]),
                  terms = sizeOf(left, groups[2]), columns = sizeOf(!left, groupsOf(!left)[1]);
    const Buffer sources = arranged(own.sets, left);
    const Buffer mask = other.constant ? arranged(nonzero(other.constant), !left) : Buffer();
    const auto lineOf = [&](int64_t line) {
      return Sets::Ids(idsOf(sources).data() + line * terms, terms);
    };
    std::vector<int32_t> whole;
    whole.reserve(batches * rows);
    for (int64_t line = 0; line < batches * rows; ++line) whole.push_back(sets.unite(lineOf(line)));

    const Buffer result = emptySets(shapeOf(op.getResult()));
    const std::span<int32_t> ids = idsOf(result);
    std::vector<int32_t> picked;
    for (int64_t line = 0; line < batches * columns; ++line) {
      const int64_t batch = line / columns, column = line % columns;
      std::vector<int64_t> used;
      for (int64_t k = 0; mask && k < terms; ++k)
        if (mask.elements<bool>()[line * terms + k]) used.push_back(k);
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t source = batch * rows + row;
        int32_t& id = ids[left ? source * columns + column : line * rows + row];
        id = whole[source];
        if (!mask || std::ssize(used) == terms) continue;
        picked.clear();
        for (const int64_t k : used) picked.push_back(lineOf(source)[k]);
        id = sets.unite(picked);
      }
    }
    return result;
  }

  mlir::Location location_;
  llvm::DenseMap<Value, Fact> facts_;
};

int32_t checkedCount(mlir::Location location, int64_t count, std::string_view what) {
  if (count >= std::numeric_limits<int32_t>::max()) {
    ir::fail(location, ErrorKind::unsupported,
             "the pattern has at least {} {}, too many for 32-bit indices", count, what);
  }
  return static_cast<int32_t>(count);
}

} // namespace

Pattern linearPattern(FuncOp function, ArrayRef<Buffer> constants) {
  const auto requireStatic = [](mlir::Location location, TypeRange types) {
    for (const Type type : types) {
      if (const auto array = dyn_cast<ir::ArrayType>(type); array && !array.isStatic())
        ir::fail(location, ErrorKind::unsupported,
                 "a sparsity pattern needs static sizes, but got {}", array.getSpec());
    }
  };
  requireStatic(function.getLoc(), function.getArgumentTypes());
  function.walk([&](Operation* op) {
    requireStatic(op->getLoc(), op->getResultTypes());
    if (auto scan = dyn_cast<ir::ScanOp>(op); scan && !scan.getLength().is_static())
      ir::fail(op->getLoc(), ErrorKind::unsupported,
               "a sparsity pattern needs static sizes, but got a loop of {}", scan.getLength());
    if (auto convolution = dyn_cast<ir::ConvolutionOp>(op)) {
      Builder b(op->getLoc(), op);
      convolution.getResult().replaceAllUsesWith(ir::convolutionAsDot(b, convolution));
      op->erase();
    }
  });

  const mlir::Location location = function.getLoc();
  const ir::ArrayType input = typeOf(function.getArguments().back());
  Pattern pattern{.columns = checkedCount(location, input.getNumElements().constant(), "columns")};
  Facts arguments(function.getNumArguments());
  for (auto [argument, constant] : llvm::zip(arguments, constants)) argument.constant = constant;
  arguments.back() = {.sets = numbered(input.getShape(), 1)};
  Tracker tracker(location, pattern.columns);
  Buffer rows = tracker.run(function.front(), arguments).back().sets;
  if (!rows) rows = emptySets(shapeOf(yieldedBy(function.front()).back()));

  int64_t entries = 0;
  for (const int32_t id : idsOf(rows)) {
    entries += std::ssize(tracker.sets.columnsOf(id));
    pattern.starts.push_back(checkedCount(location, entries, "entries"));
  }
  pattern.indices.reserve(entries);
  for (const int32_t id : idsOf(rows))
    llvm::append_range(pattern.indices, tracker.sets.columnsOf(id));
  return pattern;
}

} // namespace top::transforms
