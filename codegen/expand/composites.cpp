#include "expand/composites.h"

#include "expand/expand.h"
#include "kernel/index.h"

#include <top/ir/diagnostics.h>
#include <top/ir/dispatch.h>
#include <top/ir/matrices.h>
#include <top/transforms/transforms.h>

namespace top::codegen {
namespace {

using ir::Val;
using mlir::Operation;

bool isEmpty(mlir::Value value) { return llvm::is_contained(ir::typeOf(value).getShape(), Dim(0)); }

/// Up to these sizes, generated code is quicker than a call.
constexpr int64_t longestInlineFft = 16, mostInlineFftPoints = 256;

/// Whether rotating all the matrices at once is quicker than a call for each, compiling included.
bool suitsJacobi(Val matrices, const Machine& machine) {
  constexpr int64_t largest = 4;
  constexpr double fewest = 64;
  return !machine.isSmall && !machine.gpu && is_floating(matrices.dtype()) &&
         estimate(product(matrices.shape().drop_back(2))) >= fewest &&
         llvm::all_of(matrices.shape().take_back(2),
                      [](Dim size) { return size.is_static() && size <= largest; });
}

ir::Values valuesOf(Val result) { return {result}; }
ir::Values valuesOf(llvm::ArrayRef<Val> results) {
  return llvm::to_vector_of<mlir::Value>(results);
}

/// Expands one op. A null result is one that nothing uses.
class Expander {
public:
  Expander(Operation* op, const Machine& machine)
      : builder_(op->getLoc(), op), op_(op), machine_(machine),
        hasHostRoutines_(!machine.gpu && !machine.isObject) {}

  ir::Values run() {
    if (llvm::any_of(op_->getOperands(), isEmpty) && ir::has<ir::trait::Factorization>(op_))
      return ir::matrices::factorsOfEmpty(builder_, op_);
    if (llvm::any_of(op_->getOperands(), isEmpty) || isEmpty(op_->getResult(0)))
      return {builder_.zeros(op_->getResult(0).getType())};
    auto results = ir::dispatchFor<ir::Values>(
        op_, [&](auto op) -> decltype(valuesOf(this->expand(op))) { return valuesOf(expand(op)); });
    for (auto [result, old] : llvm::zip_equal(results, op_->getResults()))
      if (result) result = builder_.convert(result, ir::typeOf(old).getDtype());
    return results;
  }

private:
  Val operand(unsigned index) {
    const Val value = builder_(op_->getOperand(index));
    return itemsize(value.dtype()) < 4 ? builder_.convert(value, f32) : value;
  }

  [[nodiscard]] bool isSmall(Val matrix) const {
    return llvm::all_of(matrix.shape().take_back(2), [&](Dim size) {
      return size.is_static() && size <= machine_.unrolledMatrix;
    });
  }

  void requireLapack() const {
    if (machine_.isObject)
      ir::fail(op_->getLoc(), ErrorKind::unsupported,
               "{} needs LAPACK, so it cannot be compiled to an object; use eigh or svd, or "
               "compile a module",
               op_->getName().stripDialect().str());
  }

  /// Whether the op is to run as plain loops. A GPU gives each matrix a thread or a workgroup.
  [[nodiscard]] bool rotates() const {
    constexpr int64_t largest = 32;
    return machine_.isObject ||
           (machine_.gpu &&
            llvm::all_of(ir::typeOf(op_->getOperand(0)).getShape().take_back(2),
                         [](Dim size) { return size.is_static() && size <= largest; }));
  }

  Val expand(ir::ConvolutionOp op) { return expandConvolution(builder_, op); }

  Val expand(ir::FftOp op) {
    const Val input = operand(0);
    const bool resultTells = op.getKind() == ir::FftKind::irfft;
    const Dim length = (resultTells ? op.getType() : input.type()).getShape().back();
    const bool isTiny =
        length <= longestInlineFft && input.type().getNumElements() <= mostInlineFftPoints;
    return length.is_static() && (!hasHostRoutines_ || isTiny)
               ? expandFft(op.getKind(), input, length, machine_.isSmall ? 19 : 127)
               : callFft(op.getKind(), input, op.getType());
  }

  Val expand(ir::CholeskyOp) {
    const Val input = operand(0);
    if (isSmall(input)) return unrollCholesky(input);
    return hasHostRoutines_ ? callCholesky(input) : expandCholesky(input);
  }

  Val expand(ir::TriangularSolveOp op) {
    const Val matrix = operand(0);
    const auto large = hasHostRoutines_ ? callTriangularSolve : expandTriangularSolve;
    const auto solve = isSmall(matrix) ? unrollTriangularSolve : large;
    return solve(matrix, operand(1), op.getLower(), op.getUnitDiagonal());
  }

  std::array<Val, 3> expand(ir::LuOp) {
    const Val input = operand(0);
    if (isSmall(input)) return unrollLu(input);
    return hasHostRoutines_ ? callLu(input) : ir::matrices::eliminate(input);
  }

  std::array<Val, 2> expand(ir::QrOp op) {
    if (!hasHostRoutines_)
      return ir::matrices::qrByReflections(operand(0), op.getQ().getType().getShape().back());
    return callQr(operand(0), op.getFull(), !op.getQ().use_empty());
  }

  std::array<Val, 2> expand(ir::EighOp op) {
    const auto general = rotates() ? eighByRotations : callEigh;
    if (op.getVectors().use_empty() && suitsJacobi(operand(0), machine_))
      return {jacobiEigenvalues(operand(0))};
    return general(operand(0), !op.getVectors().use_empty());
  }

  std::array<Val, 3> expand(ir::SvdOp op) {
    const auto general = rotates() ? svdByRotations : callSvd;
    const bool wantsVectors = !op.getU().use_empty() || !op.getVh().use_empty();
    if (!wantsVectors && suitsJacobi(operand(0), machine_))
      return {Val(), jacobiSingularValues(operand(0))};
    return general(operand(0), op.getFull(), wantsVectors);
  }

  std::array<Val, 3> expand(ir::HouseholderOp op) {
    return (hasHostRoutines_ ? callHouseholder : ir::matrices::reflect)(operand(0), op.getForm());
  }

  std::array<Val, 3> expand(ir::EigOp op) {
    requireLapack();
    return callEig(operand(0), !op.getLeft().use_empty(), !op.getRight().use_empty());
  }

  std::array<Val, 2> expand(ir::SchurOp op) {
    requireLapack();
    return callSchur(operand(0), !op.getZ().use_empty());
  }

  ir::Builder builder_;
  Operation* op_;
  const Machine& machine_;
  bool hasHostRoutines_; ///< Whether arrays are where the runtime's LAPACK and FFT can reach them.
};

llvm::SmallVector<Operation*> allOf(mlir::func::FuncOp function, bool (*wanted)(Operation*)) {
  llvm::SmallVector<Operation*> ops;
  function.walk([&](Operation* op) {
    if (wanted(op)) ops.push_back(op);
  });
  return ops;
}

} // namespace

void expandComposites(mlir::func::FuncOp function, const Machine& machine) {
  function.walk([](ir::DecomposableOp op) {
    ir::Builder builder(op->getLoc(), op);
    op->replaceAllUsesWith(op.decompose(builder));
    op->erase();
  });
  // Dead code goes first, since a factorisation computes only the results that have uses.
  if (!allOf(function, ir::has<ir::trait::Factorization>).empty()) transforms::simplify(function);

  bool hasTransforms = false;
  // An expansion may use other composite ops, as that of `qr` does a triangular solve.
  const auto remaining = [&] { return allOf(function, ir::has<ir::trait::Composite>); };
  for (auto ops = remaining(); !ops.empty(); ops = remaining()) {
    for (Operation* op : ops) {
      hasTransforms |= llvm::isa<ir::FftOp>(op);
      for (auto [old, result] : llvm::zip_equal(op->getResults(), Expander(op, machine).run()))
        if (result) old.replaceAllUsesWith(result);
      op->erase();
    }
  }
  // The transposes around a transform cancel, while its arrays are still complex.
  if (hasTransforms) transforms::simplify(function);
}

} // namespace top::codegen
