#include "stablehlo/support.h"

#include <top/ir/interpreter.h>
#include <top/runtime/elements.h>

namespace top::ir::hlo {
namespace {

constexpr int maxFoldedOps = 64;
constexpr int64_t maxFoldedElements = 256;

Buffer fold(mlir::Value value, int& budget) {
  mlir::Operation* op = value.getDefiningOp();
  if (!has<trait::Pointwise, trait::View>(op) &&
      !llvm::isa_and_present<ConstantOp, IotaOp, ConcatenateOp>(op))
    return {};
  if (--budget < 0 || !(typeOf(value).getNumElements() <= maxFoldedElements)) return {};
  if (auto constant = llvm::dyn_cast<ConstantOp>(op)) return toBuffer(constant.getValue());
  std::vector<Buffer> operands;
  for (const mlir::Value operand : op->getOperands()) {
    operands.push_back(fold(operand, budget));
    if (!operands.back()) return {};
  }
  return evaluate(op, operands).front();
}

} // namespace

Buffer foldConstant(mlir::Value value) {
  int budget = maxFoldedOps;
  return fold(value, budget);
}

std::optional<Axes> foldIntegers(mlir::Value value) {
  const DType dtype = typeOf(value).getDtype();
  const Buffer buffer = is_inexact(dtype) ? Buffer() : foldConstant(value);
  if (!buffer) return std::nullopt;
  Axes integers;
  for (size_t at = 0; at < buffer.byte_size(); at += itemsize(dtype)) {
    const auto bits = static_cast<int64_t>(dtypes::load_bits(dtype, buffer.data() + at));
    if (bits < 0 && !is_signed(dtype)) return std::nullopt;
    integers.push_back(bits);
  }
  return integers;
}

bool isIdentity(mlir::Value value, Combiner combiner) {
  const Buffer actual = foldConstant(value);
  if (!actual || actual.size() != 1) return false;
  mlir::Block scratch;
  Builder b(value.getLoc(), value.getContext());
  b.setInsertionPointToEnd(&scratch);
  const Val constant = b.reshape(b.constant(actual), {});
  const Buffer same = foldConstant(eq(constant, b.identity(combiner, actual.dtype())));
  return same && same.elements<bool>().front();
}

mlir::Operation* definedBy(mlir::Value value, Elementwise kind) {
  auto op = value.getDefiningOp<ElementwiseOp>();
  return op && op.getKind() == kind ? op.getOperation() : nullptr;
}

bool isInside(mlir::Value value, mlir::Block& block) {
  mlir::Block* at = value.getParentBlock();
  while (at != nullptr && at != &block) {
    mlir::Region* region = at->getParent();
    mlir::Operation* parent = region != nullptr ? region->getParentOp() : nullptr;
    at = parent != nullptr ? parent->getBlock() : nullptr;
  }
  return at != nullptr;
}

void eraseDeadOps(mlir::Block& block) {
  for (mlir::Operation& op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (mlir::isOpTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (mlir::Region& region : op.getRegions()) eraseDeadOps(region.front());
  }
}

Axes axesBetween(int64_t first, int64_t limit) {
  return llvm::to_vector<4>(llvm::seq(first, std::max(first, limit)));
}

Axes inverse(AxesRef permutation) {
  Axes places(permutation.size());
  for (const auto [place, axis] : llvm::enumerate(permutation))
    places[axis] = static_cast<int64_t>(place);
  return places;
}

Shape toShape(AxesRef sizes) { return {sizes.begin(), sizes.end()}; }

Axes toIntegers(ShapeRef shape) {
  return llvm::map_to_vector<4>(shape, [](Dim size) { return size.value(); });
}

} // namespace top::ir::hlo
