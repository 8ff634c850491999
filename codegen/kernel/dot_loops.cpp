#include "kernel/dot_loops.h"

#include "kernel/elements.h"

#include <top/ir/builder.h>

namespace top::codegen {
namespace {

/// From this K on, tasks that each sum a part of it outweigh adding up their results.
constexpr double longK = 1024, fewestParts = 8;
/// Rows this many times the batch make better tiles than the batch does.
constexpr double rowsPerBatch = 32;
/// With more columns than this for each step of K, the result's layout matters more than theirs.
constexpr double columnsPerK = 4;

} // namespace

DotLoops DotLoops::of(ir::DotOp op) {
  const llvm::ArrayRef<Dim> lhs = ir::typeOf(op.getLhs()).getShape(),
                            rhs = ir::typeOf(op.getRhs()).getShape();
  DotLoops loops;
  llvm::SmallVector<Axis>& axes = loops.axes;
  int64_t result = 0;
  for (auto [left, right] : llvm::zip(op.getLhsBatch(), op.getRhsBatch()))
    axes.push_back({&Contraction::batch, lhs[left], left, right, result++});
  for (const int64_t axis :
       ir::otherAxes(std::ssize(lhs), op.getLhsBatch(), op.getLhsContracting()))
    axes.push_back({&Contraction::rows, lhs[axis], axis, -1, result++});
  for (const int64_t axis :
       ir::otherAxes(std::ssize(rhs), op.getRhsBatch(), op.getRhsContracting()))
    axes.push_back({&Contraction::columns, rhs[axis], -1, axis, result++});
  for (auto [left, right] : llvm::zip(op.getLhsContracting(), op.getRhsContracting()))
    axes.push_back({&Contraction::contracted, lhs[left], left, right});
  if (op->hasAttr(wordsAttribute)) axes.pop_back();
  llvm::erase_if(axes, [](const Axis& axis) { return axis.size == 1; });

  const auto lhsDistances = distancesOf(op.getLhs()), rhsDistances = distancesOf(op.getRhs());
  const auto inLhs = [&](const Axis& axis) { return axis.lhs < 0 ? 0 : lhsDistances[axis.lhs]; };
  const auto inRhs = [&](const Axis& axis) { return axis.rhs < 0 ? 0 : rhsDistances[axis.rhs]; };
  const auto sizeOf = [&](auto role) { return estimate(loops.sizeOf(role)); };
  const auto first = [&](auto role) {
    return llvm::find_if(axes, [&](const Axis& axis) { return axis.role == role; });
  };
  const auto isOutermost = [&](const Axis* axis, auto distance) {
    return llvm::all_of(axes,
                        [&](const Axis& other) { return distance(other) <= distance(*axis); });
  };

  // K may be summed in any order, so it follows the left operand's memory.
  Axis* k = first(&Contraction::contracted);
  llvm::stable_sort(llvm::make_range(k, axes.end()),
                    [&](const Axis& a, const Axis& b) { return inLhs(a) > inLhs(b); });

  // The loop that the operands are laid out by goes first, so that the product shares its tiles
  // with whatever makes them. That is K in the gradient of a weight.
  Axis* leader = nullptr;
  if (k != axes.end() && sizeOf(&Contraction::contracted) >= longK &&
      estimate(k->size) >= fewestParts && isOutermost(k, inLhs) && isOutermost(k, inRhs) &&
      estimate(op.getType().getNumElements()) <= mostPartialResults)
    leader = k;
  else if (Axis* row = first(&Contraction::rows);
           row != axes.end() && row != axes.begin() && isOutermost(row, inLhs) &&
           estimate(row->size) >= rowsPerBatch * sizeOf(&Contraction::batch) &&
           sizeOf(&Contraction::columns) <= columnsPerK * sizeOf(&Contraction::contracted))
    leader = row;
  if (leader != nullptr) {
    std::rotate(axes.begin(), leader, leader + 1);
    loops.ordered = false;
  }
  return loops;
}

} // namespace top::codegen
