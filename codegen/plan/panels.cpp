#include "plan/panels.h"

#include "cpu/schedule/product.h"
#include "kernel/dot_loops.h"
#include "kernel/elements.h"
#include "plan/materialize.h"
#include "plan/products.h"

#include <top/ir/constants.h>
#include <top/ir/interpreter.h>

namespace top::codegen {
namespace {

using ir::Axes;
using ir::Builder;
using ir::Val;
using mlir::Operation;
using mlir::Value;

double bytesOf(Value array) { return estimate(byte_count(ir::typeOf(array).getSpec())); }

/// The elements of a chain of layout ops on a constant.
Buffer evaluated(Value array) {
  Operation* op = array.getDefiningOp();
  if (auto constant = llvm::dyn_cast<ir::ConstantOp>(op)) return ir::toBuffer(constant.getValue());
  std::vector<Buffer> operands;
  for (const Value operand : op->getOperands()) operands.push_back(evaluated(operand));
  return ir::evaluate(op, operands)[0];
}

/// Whether its panels can be a constant too, without making the module much larger.
bool canFold(Value array, const Machine& machine) {
  const Value source = beforeViews(array);
  if (!source.getDefiningOp<ir::ConstantOp>() || bytesOf(array) > bytesOf(source)) return false;
  bool isOwn = true;
  for (Value each = array;; each = each.getDefiningOp()->getOperand(0)) {
    if (!ir::typeOf(each).isStatic()) return false;
    isOwn &= each.hasOneUse();
    if (each == source) return isOwn || bytesOf(array) <= estimate(2 * machine.l2Bytes);
  }
}

/// Whether the operand has an array of its own, or can be computed without a copy of one.
bool mayBeStored(Value array) {
  return !isDequantized(array) && bytesOf(array) <= bytesOf(beforeViews(array));
}

/// The signed 8-bit array that differs from an operand by a constant, and that constant.
struct Bytes {
  Val values;
  int offset = 0;

  static std::optional<Bytes> of(Builder& b, Value operand) {
    if (ir::has<ir::trait::View>(operand.getDefiningOp())) {
      std::optional<Bytes> bytes = of(b, operand.getDefiningOp()->getOperand(0));
      if (!bytes) return std::nullopt;
      Operation* view = b.clone(*operand.getDefiningOp());
      view->setOperand(0, bytes->values);
      view->getResult(0).setType(ir::typeOf(operand).withDtype(i8));
      return Bytes{b(view->getResult(0)), bytes->offset};
    }
    auto convert = operand.getDefiningOp<ir::ConvertOp>();
    const Val input = convert ? b(convert.getInput()) : Val();
    if (input && input.dtype() == u8) return Bytes{b.bitcast(input ^ 128, i8), 128};
    return input && input.dtype() == i8 ? std::optional(Bytes{input}) : std::nullopt;
  }
};

/// `x` with axis `k` cut into words, each of which holds its neighbours along that as `part`s.
Val wordsOf(Val x, int64_t k, DType part) {
  Builder& b = x.builder();
  const auto group = static_cast<int64_t>(4 / itemsize(part));
  Shape shape = x.shape().vec(), excess(x.rank());
  excess[k] = roundUp(shape[k], group) - shape[k];
  shape[k] = Dim::ceil_div(shape[k], group);
  shape.insert(shape.begin() + k + 1, group);
  const Val grouped = b.reshape(b.pad(x, b.scalar(x.dtype(), 0), Shape(x.rank()), excess), shape);
  return b.bitcast(b.convert(b.moveAxis(grouped, k + 1, x.rank()), part), i32);
}

} // namespace

Val withPanels(Builder& builder, ir::DotOp dot, const Machine& machine, HoistedPanels& hoisted) {
  const DotLoops loops = DotLoops::of(dot);
  Axes order;
  for (const auto role : {&Contraction::batch, &Contraction::contracted, &Contraction::columns})
    for (const DotLoops::Axis& axis : loops.axes)
      if (axis.role == role) order.push_back(axis.rhs);
  const Dim rows = loops.sizeOf(&Contraction::rows), columns = loops.sizeOf(&Contraction::columns);
  const Dim k = loops.sizeOf(&Contraction::contracted), batch = loops.sizeOf(&Contraction::batch);
  const Value rhs = dot.getRhs();
  if (dot->hasAttr(wordsAttribute) || !mayBeStored(rhs) || order.empty() ||
      ir::typeOf(rhs).getShape()[order.back()] != columns || dot.getType().getNumElements() == 0 ||
      k == 0)
    return {};
  const cpu::RegisterTile tile =
      cpu::chooseRegisterTile(estimate(rows), estimate(columns), dot.getType().getDtype(), machine);

  Builder outside(dot.getLoc(), dot->getParentOp());
  const bool folds = canFold(rhs, machine),
             hoists = !folds && isSameInEachRun(rhs, dot) &&
                      llvm::isa<ir::ScanOp, ir::WhileOp>(dot->getParentOp()) &&
                      beforeViews(rhs).getParentBlock() != dot->getBlock();
  if (!folds) {
    const bool isContiguous = distancesOf(rhs)[order.back()] == 1 && columns % tile.lanes == 0;
    if (isContiguous && (columns <= tile.columns || estimate(rows) <= estimate(4 * tile.rows)))
      return {};
    // Panels gain nothing where each part of the operand is packed only once anyway: in a product
    // of few rows, or one whose outermost loop is K. Large ones cost more in memory than they save.
    if (!hoists && (!rows.is_static() || rows < machine.productRows || !loops.ordered ||
                    bytesOf(rhs) < estimate(machine.l1Bytes) ||
                    !(byte_count(ir::typeOf(rhs).getSpec()) <= machine.panelBytes)))
      return {};
  }

  Builder& b = hoists ? outside : builder;
  Value source = rhs;
  // Views of what a loop captures may be inside the loop.
  if (hoists) {
    llvm::SmallVector<Operation*> views;
    for (; source.getParentBlock() == dot->getBlock(); source = views.back()->getOperand(0))
      views.push_back(source.getDefiningOp());
    for (Operation* view : llvm::reverse(views)) {
      Operation* copy = b.clone(*view);
      copy->setOperand(0, source);
      source = copy->getResult(0);
    }
  }
  order.append(ir::otherAxes(ir::typeOf(rhs).getRank(), order));
  const Val ordered = b.transpose(source, order);
  const Dim count = Dim::ceil_div(columns, tile.columns), padded = count * tile.columns;
  const Val wide = b.pad(b.reshape(ordered, {batch, k, columns}), b.scalar(ordered.dtype(), 0),
                         {0, 0, 0}, {0, 0, padded - columns});
  Val panels = b.transpose(b.reshape(wide, {batch, k, count, tile.columns}), {0, 2, 1, 3});
  panels = folds ? b.constant(evaluated(panels)) : b.barrier(panels);
  if (hoists)
    panels = b(hoisted
                   .try_emplace({dot->getParentOp(), rhs.getAsOpaquePointer(), order,
                                 estimate(batch), tile.columns},
                                panels)
                   .first->second);

  const Val rowMajor = builder.reshape(builder.transpose(panels, {0, 2, 1, 3}), {batch, k, padded});
  Axes back(order.size());
  for (auto [place, axis] : llvm::enumerate(order)) back[axis] = static_cast<int64_t>(place);
  const Val view = builder.transpose(
      builder.reshape(builder.sliceAxis(rowMajor, 2, 0, columns), ordered.shape()), back);
  const Val result = builder.dot(dot.getLhs(), view, axesOf(dot));
  result.getDefiningOp()->setAttr(panelsAttribute, builder.getUnitAttr());
  return result;
}

Val withWords(Builder& b, ir::DotOp dot, const Machine& machine) {
  if (dot.getType().getDtype() != i32 || dot.getLhsContracting().empty()) return {};
  const std::optional<Bytes> lhs = Bytes::of(b, dot.getLhs());
  std::optional<Bytes> rhs = Bytes::of(b, dot.getRhs());
  if (!lhs || !rhs) return {};
  ir::DotAxes axes = axesOf(dot);
  const auto sumOf = [&](Val x, ir::AxesRef contracting) {
    return b.reduce(ir::Combiner::add, b.convert(x, i32), contracting);
  };
  if (machine.byteDot.right == u8) rhs = {b.bitcast(rhs->values, u8) ^ 128, rhs->offset - 128};

  // The words are made along the axis of K that is innermost in the left operand.
  const size_t along = llvm::max_element(axes.lhsContracting) - axes.lhsContracting.begin();
  const Val left =
      b.barrier(wordsOf(lhs->values, axes.lhsContracting[along], machine.byteDot.left));
  const Val right = wordsOf(rhs->values, axes.rhsContracting[along], machine.byteDot.right);
  auto words = b.dot(left, right, axes).getDefiningOp<ir::DotOp>();
  HoistedPanels own;
  if (const Val packed = withPanels(b, words, machine, own))
    words = packed.getDefiningOp<ir::DotOp>();
  const auto partsOf = [&](Value array, DType part) {
    return b.convert(b.bitcast(array, part), i32);
  };
  axes.lhsContracting.push_back(left.rank());
  axes.rhsContracting.push_back(right.rank());
  Val sums = b.dot(partsOf(left, machine.byteDot.left),
                   partsOf(words.getRhs(), machine.byteDot.right), axes);
  sums.getDefiningOp()->setDiscardableAttrs(words->getDiscardableAttrDictionary());
  sums.getDefiningOp()->setAttr(wordsAttribute, b.getUnitAttr());

  // (x + p)(y + q) = xy + q x + p (y + q), where the last factor is the operand itself.
  const auto [inLeft, inRight] = operandAxes(dot);
  const auto add = [&](Val totals, int offset, ir::AxesRef inOperand) {
    auto places = llvm::filter_to_vector<4>(llvm::seq(sums.rank()),
                                            [&](int64_t axis) { return inOperand[axis] >= 0; });
    llvm::sort(places, [&](int64_t x, int64_t y) { return inOperand[x] < inOperand[y]; });
    sums = sums + b.broadcast(totals * offset, sums.shape(), places);
  };
  if (rhs->offset != 0) add(sumOf(lhs->values, dot.getLhsContracting()), rhs->offset, inLeft);
  if (lhs->offset != 0) add(sumOf(b(dot.getRhs()), dot.getRhsContracting()), lhs->offset, inRight);
  return sums;
}

Val withSplitK(Builder& b, ir::DotOp dot, const Machine& machine) {
  const DotLoops loops = DotLoops::of(dot);
  const Dim k = loops.sizeOf(&Contraction::contracted), results = dot.getType().getNumElements();
  // A smaller result has a copy for each task in any case.
  if (!k.is_static() || k < 2 || !results.is_static() || estimate(results) <= mostPartialResults ||
      dot->hasAttr(wordsAttribute))
    return {};
  const auto first =
      *llvm::find_if(loops.axes, [](auto& axis) { return axis.role == &Contraction::contracted; });
  // The partial results stay small beside the operands.
  constexpr double operandsPerPartial = 16, tileElements = 128 * 128;
  const double most =
      std::min(estimate(machine.busyTasks) * tileElements / estimate(results),
               (bytesOf(beforeViews(dot.getLhs())) + bytesOf(beforeViews(dot.getRhs()))) /
                   operandsPerPartial / bytesOf(dot));
  const auto parts = static_cast<int64_t>(std::min(most, estimate(first.size)));
  if (parts < 2) return {};

  const Dim length = first.size / parts, rest = first.size - parts * length;
  const auto cut = [&](Value operand, int64_t axis, Axes& contracting, Axes& batch) {
    Shape shape = ir::typeOf(operand).getShape().vec();
    shape[axis] = length;
    shape.insert(shape.begin() + axis, parts);
    for (int64_t& other : contracting) other += other >= axis ? 1 : 0;
    for (int64_t& other : batch) other += other > axis ? 1 : 0;
    batch.insert(batch.begin(), axis);
    return b.reshape(b.sliceAxis(operand, axis, 0, parts * length), shape);
  };
  ir::DotAxes axes = axesOf(dot);
  const Val left = cut(dot.getLhs(), first.lhs, axes.lhsContracting, axes.lhsBatch);
  const Val right = cut(dot.getRhs(), first.rhs, axes.rhsContracting, axes.rhsBatch);
  // The barrier keeps the sum from sharing the product's tiles, and so its few tasks.
  const Val sums = b.reduce(ir::Combiner::add, b.barrier(b.dot(left, right, axes)), 0);
  if (rest == 0) return sums;
  return sums + b.dot(b.sliceAxis(dot.getLhs(), first.lhs, parts * length, first.size),
                      b.sliceAxis(dot.getRhs(), first.rhs, parts * length, first.size),
                      axesOf(dot));
}

} // namespace top::codegen
