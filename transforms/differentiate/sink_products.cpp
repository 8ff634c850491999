// The gradient of a recurrent layer's weights is a sum of thin products, one for each step, and
// each passes over the whole sum. Stacking their operands makes them one product after the loop.
//   scan { sum += a' b }   becomes   as, bs = scan { yield a, b }; sum += as' bs
#include "differentiate/stages.h"
#include "rules/formulas.h"

#include <top/transforms/transforms.h>

namespace top::transforms {
namespace {

/// A smaller sum stays in registers or close to them.
constexpr double leastBytes = 4096;

/// A product, or its transpose, that each step adds to a carry.
struct Term {
  unsigned carry;
  ir::DotOp product;
  Axes permutation;
};

std::optional<Term> thinProduct(unsigned carry, Value addend, Block& body) {
  Axes permutation = axisRange(0, typeOf(addend).getShape().size());
  if (auto transpose = addend.getDefiningOp<ir::TransposeOp>(); transpose && addend.hasOneUse()) {
    permutation.assign(transpose.getPermutation().begin(), transpose.getPermutation().end());
    addend = transpose.getInput();
  }
  auto product = addend.getDefiningOp<ir::DotOp>();
  if (!product || !addend.hasOneUse()) return std::nullopt;
  double operandBytes = 0;
  for (Value operand : product->getOperands()) {
    if (operand.getParentBlock() != &body || ir::DataSizes(body).occurIn(operand.getType()))
      return std::nullopt;
    operandBytes += roughBytes(operand);
  }
  if (roughBytes(addend) < std::max(leastBytes, 4 * operandBytes)) return std::nullopt;
  return Term{carry, product, permutation};
}

/// The operands through which a carry passes on its way to the next step, if all are of additions.
SmallVector<mlir::OpOperand*> additionsTo(mlir::BlockArgument carry) {
  SmallVector<mlir::OpOperand*> chain;
  Block* body = carry.getOwner();
  for (Value sum = carry; sum.hasOneUse(); sum = chain.back()->getOwner()->getResult(0)) {
    mlir::OpOperand& use = *sum.use_begin();
    if (use.getOwner() == body->getTerminator() && use.getOperandNumber() == carry.getArgNumber())
      return chain;
    auto op = dyn_cast<ir::ElementwiseOp>(use.getOwner());
    if (!op || op.getKind() != ir::Elementwise::add || op->getBlock() != body) break;
    chain.push_back(&use);
  }
  return {};
}

void sink(ir::ScanOp op) {
  Block& body = op.getBlock();
  SmallVector<Term> terms;
  for (const mlir::BlockArgument carry : op.getCarryArgs()) {
    for (mlir::OpOperand* use : additionsTo(carry)) {
      Operation* add = use->getOwner();
      const Value addend = add->getOperand(1 - use->getOperandNumber());
      if (const auto term = thinProduct(carry.getArgNumber(), addend, body)) {
        terms.push_back(*term);
        add->getResult(0).replaceAllUsesWith(use->get());
      }
    }
  }
  if (terms.empty()) return;

  Builder b(op.getLoc(), op);
  ValueRange stacked =
      buildScan(b, op.getInits(), op.getXs(), op.getLength(), op.getReverse(), [&](ValueRange in) {
        Values yielded = spliceBlock(b, body, in);
        for (const Term& term : terms) llvm::append_range(yielded, term.product->getOperands());
        return yielded;
      });
  Values results = takeFront(stacked, op.getNumResults());
  for (auto& [carry, product, permutation] : terms) {
    b.setLoc(product.getLoc());
    const ValueRange operands = takeFront(stacked, 2);
    const Val sum = b.dot(operands[0], operands[1],
                          {prepend(0, shifted(product.getLhsContracting())),
                           prepend(0, shifted(product.getRhsContracting())),
                           shifted(product.getLhsBatch()), shifted(product.getRhsBatch())});
    results[carry] = b(results[carry]) + b.transpose(sum, permutation);
  }
  replaceAll(op.getResults(), results);
  op.erase();
}

} // namespace

void sinkProducts(Functions& functions, FuncOp function) {
  function.walk(sink);
  // A stored VJP has the same sums, in a callee that other calls may share.
  function.walk([&](CallOp call) {
    if (!ir::isOpaqueCall(call)) return;
    FuncOp callee = functions.copy(functions.calleeOf(call), "sunk");
    simplify(callee);
    callee.walk(sink);
    call.setCallee(callee.getName());
  });
}

} // namespace top::transforms
