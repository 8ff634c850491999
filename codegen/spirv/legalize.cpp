#include "spirv/legalize.h"

#include "scalar/lanes.h"

namespace top::codegen::spirv {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
using scalar::Lanes;
using Operands = llvm::ArrayRef<Lanes>;

// Vulkan's own may give either zero, and anything for a NaN.
Lanes extreme(const Lanes& x, const Lanes& y, bool largest) {
  const Lanes tie = fromBits(largest ? bitsOf(x) & bitsOf(y) : bitsOf(x) | bitsOf(y));
  const Lanes ordered = select(largest ? x < y : y < x, y, x);
  return select(isNan(y), y, select(x == y, tie, ordered));
}

// Vulkan counts bits only in words of 32.

Lanes populationOf(const Lanes& x) {
  const auto count = [](const Lanes& word) {
    return word.emit<math::CtPopOp>(resize(word, 32).value());
  };
  return resize(x.width() == 64 ? count(x) + count(x >> 32) : count(x), x.width());
}

Lanes leadingZerosOf(Lanes x) {
  for (int shift = 1; shift < x.width(); shift *= 2) x = x | (x >> shift);
  return populationOf(~x);
}

/// The upper half of the product of two `i64`, from products that fit in one.
Lanes highProduct(const Lanes& a, const Lanes& b) {
  constexpr int64_t half = 0xffffffff;
  const Lanes middle = (a >> 32) * (b & half) + (((a & half) * (b & half)) >> 32);
  const Lanes carried = (a & half) * (b >> 32) + (middle & half);
  return (a >> 32) * (b >> 32) + (middle >> 32) + (carried >> 32);
}

/// What replaces the op's results, or nothing if it can stay.
scalar::LanesList expand(mlir::Operation* op, Operands x) {
  if (llvm::isa<arith::MaximumFOp, arith::MinimumFOp>(op))
    return {extreme(x[0], x[1], llvm::isa<arith::MaximumFOp>(op))};
  if (llvm::isa<math::TruncOp>(op)) return {flipSign(floor(abs(x[0])), x[0])};
  if (llvm::isa<math::CtPopOp>(op)) return {populationOf(x[0])};
  if (llvm::isa<math::CountLeadingZerosOp>(op)) return {leadingZerosOf(x[0])};
  if (llvm::isa<arith::MulUIExtendedOp>(op) && x[0].width() == 64)
    return {x[0] * x[1], highProduct(x[0], x[1])};
  // Vulkan's takes magnitudes first, which the most negative number lacks.
  if (llvm::isa<arith::RemSIOp>(op)) return {x[0] - x[0] / x[1] * x[1]};
  // Mesa 22.3 gets it wrong when it sees such a value compared with a constant.
  if (llvm::isa<arith::ExtSIOp>(op) && x[0].width() == 32) {
    constexpr int64_t sign = int64_t{1} << 31;
    return {(resize(x[0], 64) ^ sign) - sign};
  }
  return {};
}

/// Upstream's loop sets its results at the end of each iteration, so never if there is none.
void defineResultsOfEmptyLoop(mlir::scf::ForOp loop) {
  if (loop.getNumResults() == 0) return;
  if (const std::optional<llvm::APInt> trips = loop.getStaticTripCount(); trips && !trips->isZero())
    return;
  mlir::ImplicitLocOpBuilder builder(loop.getLoc(), loop->getNextNode());
  const mlir::Value ran = arith::CmpIOp::create(
      builder, loop.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt,
      loop.getLowerBound(), loop.getUpperBound());
  for (auto [result, first] : llvm::zip_equal(loop.getResults(), loop.getInitArgs())) {
    auto last = arith::SelectOp::create(builder, ran, result, first);
    result.replaceAllUsesExcept(last, last);
  }
}

} // namespace

void legalize(mlir::ModuleOp module) {
  module.walk(defineResultsOfEmptyLoop);
  module.walk([&](mlir::Operation* op) {
    if (!llvm::isa<arith::ArithDialect, math::MathDialect>(op->getDialect())) return;
    mlir::ImplicitLocOpBuilder builder(op->getLoc(), op);
    const scalar::Emitter emitter{builder, module};
    scalar::LanesList operands;
    for (const mlir::Value operand : op->getOperands()) operands.emplace_back(emitter, operand);
    const scalar::LanesList results = expand(op, operands);
    if (results.empty()) return;
    op->replaceAllUsesWith(
        llvm::map_to_vector(results, [](const Lanes& result) { return result.value(); }));
    op->erase();
  });
}

} // namespace top::codegen::spirv
