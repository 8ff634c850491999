#include "stablehlo/raise/raise.h"
#include "stablehlo/support.h"

#include <top/ir/matrices.h>

namespace top::ir::hlo {
namespace {

using namespace matrices;
using mlir::Operation;
using mlir::Value;
using Kind = Elementwise;

/// Looks through broadcasts and reshapes.
Value beneath(Value value) {
  while (llvm::isa_and_nonnull<BroadcastOp, ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// `max(x, 0) >= 0`, on integers.
bool isAlwaysTrue(Value condition) {
  Operation* test = definedBy(beneath(condition), Kind::ge);
  Operation* floor = test != nullptr ? definedBy(test->getOperand(0), Kind::max) : nullptr;
  return floor != nullptr && is_integer(typeOf(test->getOperand(0)).getDtype()) &&
         splatValue(test->getOperand(1)) == 0 && splatValue(floor->getOperand(1)) == 0;
}

bool isIota(Value value, int64_t axis) {
  auto iota = value.getDefiningOp<IotaOp>();
  return iota && iota.getType().getRank() == 2 && std::cmp_equal(iota.getAxis(), axis) &&
         (iota.getType().getDtype() == i32 || iota.getType().getDtype() == i64);
}

/// `row - 1 >= column`, which is how JAX writes the mask of `triu`.
bool isBelowDiagonal(Value condition) {
  const ArrayType type = typeOf(condition);
  if (auto broadcast = condition.getDefiningOp<BroadcastOp>()) {
    if (broadcast.getAxes() != AxesRef{type.getRank() - 2, type.getRank() - 1}) return false;
    condition = broadcast.getInput();
  }
  Operation* test = definedBy(condition, Kind::ge);
  Operation* sum = test != nullptr ? definedBy(test->getOperand(0), Kind::add) : nullptr;
  return sum != nullptr && typeOf(condition).getShape() == type.getShape().take_back(2) &&
         isIota(sum->getOperand(0), 0) && splatValue(sum->getOperand(1)) == -1 &&
         isIota(test->getOperand(1), 1);
}

/// The `geqrf` whose matrix `value` is, perhaps cropped or padded at the bottom and on the right.
HouseholderOp reflectionsIn(Value value) {
  const auto allAre = [](const auto& numbers, int64_t number) {
    return llvm::all_of(numbers, [&](Dim each) { return each == number; });
  };
  const ShapeRef shape = typeOf(value).getShape();
  if (auto slice = value.getDefiningOp<SliceOp>();
      slice && allAre(slice.getStarts(), 0) && allAre(slice.getStrides(), 1)) {
    value = slice.getInput();
  } else if (auto pad = value.getDefiningOp<PadOp>(); pad && allAre(pad.getLow(), 0) &&
                                                      allAre(pad.getInterior(), 0) &&
                                                      splatValue(pad.getFill()) == 0) {
    value = pad.getInput();
  }
  auto op = value.getDefiningOp<HouseholderOp>();
  return op && op.getForm() == MatrixForm::triangular && value == op.getPacked() &&
                 shape.drop_back(2) == typeOf(value).getShape().drop_back(2)
             ? op
             : nullptr;
}

class Raiser {
public:
  void visit(Operation* op) {
    Builder b(op->getLoc(), op);
    if (op->getNumResults() != 1) return;
    Value result = op->getResult(0);
    Value replacement;
    if (definedBy(result, Kind::select) != nullptr) replacement = raiseSelect(b, op);
    if (auto call = llvm::dyn_cast<HostCallOp>(op); call && call.getCallee() == pendingProduct)
      replacement = raiseProduct(b, op);
    if (replacement) result.replaceAllUsesWith(replacement);
  }

private:
  /// One op serves all uses, and comes before them.
  QrOp qrOf(HouseholderOp reflections, bool full) {
    QrOp& op = factorizations_[reflections];
    if (op && (op.getFull() || !full)) return op;
    Builder b(reflections.getLoc(), reflections);
    op = b.qr(reflections.getInput(), full)[0].getDefiningOp<QrOp>();
    return op;
  }

  Value raiseSelect(Builder& b, Operation* op) {
    if (isAlwaysTrue(op->getOperand(0))) return op->getOperand(1);
    const Val kept = b(op->getOperand(2));
    const HouseholderOp reflections = reflectionsIn(kept);
    if (!reflections || splatValue(op->getOperand(1)) != 0 || !isBelowDiagonal(op->getOperand(0)))
      return {};
    return resized(b(qrOf(reflections, false).getR()), rowsOf(kept), columnsOf(kept));
  }

  Value raiseProduct(Builder& b, Operation* op) {
    const Val vectors = b(op->getOperand(0));
    const Val coefficients = b(op->getOperand(1));
    if (HouseholderOp reflections = reflectionsIn(vectors);
        reflections && coefficients == reflections.getCoefficients() &&
        rowsOf(vectors) == rowsOf(b(reflections.getPacked()))) {
      const QrOp qr = qrOf(reflections, columnsOf(vectors) != coefficients.shape().back());
      return columnRange(b(qr->getResult(0)), 0, columnsOf(vectors));
    }
    return multiplyReflections(vectors, coefficients);
  }

  llvm::DenseMap<Operation*, QrOp> factorizations_;
};

} // namespace

void raiseFactorizations(mlir::Block& block) {
  llvm::SmallVector<Operation*> ops;
  block.walk([&](Operation* op) { ops.push_back(op); });
  Raiser raiser;
  for (Operation* op : ops) raiser.visit(op);
  eraseDeadOps(block);
}

} // namespace top::ir::hlo
