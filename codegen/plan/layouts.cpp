#include "plan/layouts.h"

#include "kernel/dot_loops.h"
#include "plan/products.h"

#include <top/ir/builder.h>

namespace top::codegen {
namespace {

using ir::Axes;
using ir::AxesRef;
using ir::Builder;
using ir::Val;
using mlir::Operation;
using mlir::Value;

/// A smaller array is in the nearest cache, in whatever order it is read.
constexpr double fewestElements = 1024;

ir::ShapeRef shapeOf(Value array) { return ir::typeOf(array).getShape(); }
double elementsOf(Value array) { return estimate(ir::typeOf(array).getNumElements()); }

Axes inverse(AxesRef order) {
  Axes places(order.size());
  for (auto [place, axis] : llvm::enumerate(order)) places[axis] = static_cast<int64_t>(place);
  return places;
}

template <class Table>
auto permuted(const Table& table, AxesRef order) {
  return llvm::map_to_vector<4>(order, [&](int64_t axis) { return table[axis]; });
}

Axes longAxes(Value array) {
  return llvm::filter_to_vector<4>(llvm::seq(ir::typeOf(array).getRank()),
                                   [&](int64_t axis) { return shapeOf(array)[axis] != 1; });
}

/// An array as the one that it is, but for the order of its axes and those of size 1.
struct Stored {
  Value array;
  /// The transpose that has the stored order. It moves no axis of size 1.
  Axes order;

  explicit Stored(Value view) : array(view) {
    const Axes places = longAxes(view);
    Axes axes = places; // Those of the view, in the order that `array` has them.
    for (;; array = array.getDefiningOp()->getOperand(0)) {
      auto reshape = array.getDefiningOp<ir::ReshapeOp>();
      if (reshape && longAxesOf(array) == longAxesOf(reshape.getInput())) continue;
      auto transpose = array.getDefiningOp<ir::TransposeOp>();
      if (!transpose) break;
      llvm::SmallVector<std::pair<int64_t, int64_t>> sources;
      for (auto [own, axis] : llvm::zip_equal(longAxes(array), axes))
        sources.emplace_back(transpose.getPermutation()[own], axis);
      llvm::sort(sources);
      axes = llvm::to_vector<4>(llvm::make_second_range(sources));
    }
    order = llvm::to_vector<4>(llvm::seq(ir::typeOf(view).getRank()));
    for (auto [place, axis] : llvm::zip_equal(places, axes)) order[place] = axis;
  }

  [[nodiscard]] bool isReordered() const { return !llvm::is_sorted(order); }
};

/// `transpose(view, order)`, without a chain of views that cancel.
Val inOrder(Builder& b, Value view, AxesRef order) {
  const auto shape = permuted(shapeOf(view), order);
  if (auto broadcast = view.getDefiningOp<ir::BroadcastOp>())
    return b.broadcast(broadcast.getInput(), shape, permuted(inverse(order), broadcast.getAxes()));
  const Stored stored(view);
  return AxesRef(stored.order) == order ? b.reshape(stored.array, shape) : b.transpose(view, order);
}

class Keeper {
public:
  explicit Keeper(const Machine& machine) : machine_(machine) {}

  void visit(Operation* op) {
    if (op->getNumResults() != 1 || !llvm::isa<ir::ArrayType>(op->getResult(0).getType())) return;
    Value result = op->getResult(0);
    const bool isProduct = llvm::isa<ir::DotOp>(op) || op->hasAttr(contractionAttribute);
    const bool follows =
        (ir::has<ir::trait::Pointwise>(op) ||
         llvm::isa<ir::PadOp, ir::WindowsOp, ir::ReduceOp>(op)) &&
        llvm::any_of(op->getOperands(), [&](Value operand) { return isFromProduct(operand); });
    if (!isProduct && !follows && !orderForShortAxis(op)) return;
    // Such a product runs in the order of its operands, and is best read in that order too.
    if (auto dot = llvm::dyn_cast<ir::DotOp>(op); dot && !DotLoops::of(dot).ordered) return;
    Builder b(op->getLoc(), op);
    if (const Val moved = reordered(b, op)) {
      result.replaceAllUsesWith(moved);
      op->erase();
      result = moved;
    }
    fromProducts_.insert(Stored(result).array);
  }

private:
  [[nodiscard]] bool isFromProduct(Value array) const {
    return elementsOf(array) >= fewestElements && fromProducts_.contains(Stored(array).array);
  }

  /// The order in which a product wrote the array, if that is not its own.
  [[nodiscard]] std::optional<Axes> orderOf(Value array) const {
    const Stored stored(array);
    return isFromProduct(array) && stored.isReordered() ? std::optional(stored.order)
                                                        : std::nullopt;
  }

  Val reordered(Builder& b, Operation* op) const {
    if (auto dot = llvm::dyn_cast<ir::DotOp>(op)) return reordered(b, dot);
    if (ir::has<ir::trait::Pointwise>(op)) return reorderedPointwise(b, op);
    std::optional<Axes> found = orderOf(op->getOperand(0));
    if (!found) return {};
    Axes& order = *found;
    const Val input = inOrder(b, op->getOperand(0), order);

    if (auto pad = llvm::dyn_cast<ir::PadOp>(op))
      return b.transpose(b.pad(input, pad.getFill(), permuted(pad.getLow(), order),
                               permuted(pad.getHigh(), order), permuted(pad.getInterior(), order)),
                         inverse(order));
    if (auto windows = llvm::dyn_cast<ir::WindowsOp>(op)) {
      const Val result =
          b.windows(input, permuted(shapeOf(windows).drop_front(order.size()), order),
                    permuted(windows.getStrides(), order), permuted(windows.getDilations(), order));
      for (const int64_t axis : llvm::seq(input.rank()))
        order.push_back(input.rank() + order[axis]);
      return b.transpose(result, inverse(order));
    }
    auto reduce = llvm::cast<ir::ReduceOp>(op);
    const Val result =
        b.reduce(reduce.getCombiner(), input, permuted(inverse(order), reduce.getAxes()));
    if (auto sum = result.getDefiningOp<ir::ReduceOp>())
      sum->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    llvm::erase_if(order, [&](int64_t axis) { return llvm::is_contained(reduce.getAxes(), axis); });
    return b.transpose(result, sorting(order));
  }

  /// The transpose that puts axes with these numbers in ascending order.
  static Axes sorting(AxesRef numbers) {
    auto order = llvm::to_vector<4>(llvm::seq(std::ssize(numbers)));
    llvm::sort(order, [&](int64_t a, int64_t b) { return numbers[a] < numbers[b]; });
    return order;
  }

  /// An array that is made from broadcasts, such as the differences of all pairs of points, can
  /// have any order. A short last axis then goes outside the one before, which can fill the
  /// vectors.
  [[nodiscard]] std::optional<Axes> orderForShortAxis(Operation* op) const {
    constexpr int64_t longestShort = 4, shortestLong = 64;
    const ir::ShapeRef shape = shapeOf(op->getResult(0));
    if (machine_.gpu || !ir::has<ir::trait::Pointwise>(op) || shape.size() < 3 ||
        shape.back() == 1 || !(shape.back() <= longestShort) ||
        estimate(shape.drop_back().back()) < shortestLong ||
        !llvm::all_of(op->getOperands(),
                      [](Value each) { return each.getDefiningOp<ir::BroadcastOp>(); }))
      return std::nullopt;
    auto order = llvm::to_vector<4>(llvm::seq(std::ssize(shape)));
    std::swap(order.back(), order.end()[-2]);
    return order;
  }

  Val reorderedPointwise(Builder& b, Operation* op) const {
    std::optional<Axes> order = orderForShortAxis(op);
    for (const Value operand : op->getOperands())
      if (!order) order = orderOf(operand);
    // An operand in another order would need a transpose of its own.
    if (!order || llvm::any_of(op->getOperands(), [&](Value operand) {
          return !operand.getDefiningOp<ir::BroadcastOp>() && Stored(operand).order != order;
        }))
      return {};
    const ir::Values operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) -> Value { return inOrder(b, operand, *order); });
    Operation* copy = b.clone(*op);
    copy->setOperands(operands);
    Val result = b(copy->getResult(0));
    result.setType(result.type().withShape(shapeOf(operands[0])));
    return b.transpose(result, inverse(*order));
  }

  /// One operand of a product, with the number that each of its free axes has in the result.
  struct Side {
    Value array;
    Axes contracting, batch, inResult;

    [[nodiscard]] Axes free() const {
      return ir::otherAxes(ir::typeOf(array).getRank(), contracting, batch);
    }
    [[nodiscard]] double width() const { return estimate(product(pick(shapeOf(array), free()))); }

    void reorder(Builder& b, AxesRef order) {
      const Axes places = inverse(order);
      inResult = permuted(inResult, sorting(permuted(places, free())));
      contracting = permuted(places, contracting);
      batch = permuted(places, batch);
      array = inOrder(b, array, order);
    }
  };

  /// Whether the product is better with its rows as columns, along which the vectors run.
  [[nodiscard]] bool shouldSwap(const Side& left, const Side& right, ir::DotOp dot) const {
    // The right operand would be packed with a transpose, for few rows to use.
    const Axes axes = longAxes(right.array);
    if (isFromProduct(right.array) && llvm::is_contained(right.contracting, axes.back()) &&
        right.width() >= 8 * left.width() && left.width() >= 16)
      return true;
    // Few columns would leave most lanes idle, and the rows can be packed once.
    const double lanes =
        machine_.vectorBytes / static_cast<double>(itemsize(dot.getType().getDtype()));
    return !machine_.gpu && right.width() >= 4 && 2 * right.width() <= lanes &&
           left.width() >= 4 * lanes && isSameInEachRun(dot.getLhs(), dot);
  }

  Val reordered(Builder& b, ir::DotOp dot) const {
    Side left{dot.getLhs(), Axes(dot.getLhsContracting()), Axes(dot.getLhsBatch())};
    Side right{dot.getRhs(), Axes(dot.getRhsContracting()), Axes(dot.getRhsBatch())};
    auto numbers = llvm::to_vector<4>(llvm::seq(std::ssize(left.batch)));
    int64_t next = std::ssize(numbers);
    bool changed = false;
    for (Side* side : {&left, &right}) {
      for (size_t axis = 0; axis < side->free().size(); ++axis) side->inResult.push_back(next++);
      if (const std::optional<Axes> order = orderOf(side->array)) {
        side->reorder(b, *order);
        changed = true;
      }
    }
    if (shouldSwap(left, right, dot))
      std::swap(left, right);
    else if (!changed)
      return {};
    numbers.append(left.inResult);
    numbers.append(right.inResult);
    return b.transpose(b.dot(left.array, right.array,
                             {left.contracting, right.contracting, left.batch, right.batch}),
                       sorting(numbers));
  }

  const Machine& machine_;
  llvm::DenseSet<Value> fromProducts_;
};

} // namespace

void keepLayouts(mlir::func::FuncOp function, const Machine& machine) {
  Keeper keeper(machine);
  function.walk([&](Operation* op) { keeper.visit(op); });
}

} // namespace top::codegen
