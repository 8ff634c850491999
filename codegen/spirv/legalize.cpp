#include "spirv/legalize.h"

#include "scalar/lanes.h"

#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/IR/Matchers.h>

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

// Vulkan promises the division and the square root of an `f64` only the precision of an `f32`. A
// result that its residual shows to be so coarse gets two steps of Newton's method.

using Residual = llvm::function_ref<Lanes(const Lanes&)>;

Lanes refined(const Lanes& first, const Lanes& exact, Residual residual, Residual slope) {
  const Lanes error = abs(residual(first)), size = abs(exact);
  // A still greater error comes from an overflow or an underflow.
  const Lanes isCoarse =
      (error > size * 0x1p-51) & (error < size * 0x1p-10) & (abs(first) >= 0x1p-1022);
  const auto step = [&](const Lanes& x) { return x + residual(x) / slope(x); };
  return rarely(isCoarse, [&] { return step(step(first)); }, first);
}

Lanes quotientOf(const Lanes& a, const Lanes& b) {
  return refined(
      a / b, a, [&](const Lanes& x) { return a - x * b; }, [&](const Lanes&) { return b; });
}

Lanes rootOf(const Lanes& a) {
  Lanes root = sqrt(a);
  if (a.width() == 64)
    root = refined(
        root, a, [&](const Lanes& x) { return a - x * x; }, [](const Lanes& x) { return x + x; });
  return select((a > 0) & (a < scalar::infinity), root, select(a < 0, scalar::notANumber, a));
}

bool isArithmetic(mlir::Operation* op) {
  return llvm::isa<arith::ArithDialect, math::MathDialect>(op->getDialect());
}

/// What replaces the op's results, or nothing if it can stay.
scalar::LanesList expand(mlir::Operation* op, Operands x) {
  if (llvm::isa<arith::MaximumFOp, arith::MinimumFOp>(op))
    return {extreme(x[0], x[1], llvm::isa<arith::MaximumFOp>(op))};
  if (llvm::isa<arith::DivFOp>(op) && x[0].width() == 64) return {quotientOf(x[0], x[1])};
  // A promise to keep NaN and infinity does not cover the functions of GLSL.std.450.
  if (llvm::isa<math::SqrtOp>(op)) return {rootOf(x[0])};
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

/// Whatever it was promised, lavapipe takes `x * 0` and `x / 0` for 0, and `x + 0` for `x`. So each
/// float that a driver could know to be zero is made to depend on the grid's depth, which is 1.
void hideZeros(mlir::ModuleOp module) {
  llvm::DenseSet<mlir::Value> known;
  const auto isKnown = [&](mlir::Value value) { return known.contains(value); };
  module.walk([&](mlir::Operation* op) {
    if (!isArithmetic(op) || !llvm::all_of(op->getOperands(), isKnown)) return;
    mlir::Value value = op->getResult(0);
    const bool nonZero =
        llvm::isa<arith::ConstantOp>(op) && !matchPattern(value, mlir::m_AnyZeroFloat());
    if (nonZero || !value.getType().isFloat()) return known.insert_range(op->getResults());

    const auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
    mlir::ImplicitLocOpBuilder builder(op->getLoc(), op->getNextNode());
    const scalar::Emitter emitter{builder, module};
    const Lanes bits = bitsOf(Lanes(emitter, value));
    const mlir::Value depth = mlir::gpu::GridDimOp::create(builder, mlir::gpu::Dimension::z);
    const Lanes one = bits.emit<arith::IndexCastUIOp>(bits.element(), depth);
    const mlir::Value hidden = fromBits(bits ^ (one - 1)).value();
    for (mlir::OpOperand* use : uses) use->set(hidden);
  });
}

void replaceEach(mlir::ModuleOp module,
                 llvm::function_ref<scalar::LanesList(mlir::Operation*, Operands)> replacement) {
  module.walk([&](mlir::Operation* op) {
    if (!isArithmetic(op)) return;
    mlir::ImplicitLocOpBuilder builder(op->getLoc(), op);
    const scalar::Emitter emitter{builder, module};
    scalar::LanesList operands;
    for (const mlir::Value operand : op->getOperands()) operands.emplace_back(emitter, operand);
    const scalar::LanesList results = replacement(op, operands);
    if (results.empty()) return;
    op->replaceAllUsesWith(
        llvm::map_to_vector(results, [](const Lanes& result) { return result.value(); }));
    op->erase();
  });
}

} // namespace

void legalize(mlir::ModuleOp module) {
  module.walk(defineResultsOfEmptyLoop);
  replaceEach(module, expand);
  // Last, since the expansions take magnitudes too.
  replaceEach(module, [](mlir::Operation* op, Operands x) {
    return llvm::isa<math::AbsFOp>(op) ? scalar::LanesList{flipSign(x[0], x[0])}
                                       : scalar::LanesList();
  });
  hideZeros(module);
}

} // namespace top::codegen::spirv
