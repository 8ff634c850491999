// StableHLO computes sizes as integer arrays. This finds which expressions those arrays hold.
#pragma once

#include "stablehlo/support.h"

namespace top::ir::hlo {

/// What a function's constraints add to what any `Dim` knows. JAX simplifies its sizes by them.
class Facts {
public:
  Facts() = default;
  /// From the constraints in the block.
  explicit Facts(mlir::Block& block);

  /// Notes that `size >= 0`.
  void add(Dim size);
  /// True if that is certain.
  [[nodiscard]] bool atMost(Dim a, Dim b) const;
  /// Without the minima and maxima that the facts decide.
  [[nodiscard]] Dim simplify(Dim size) const;
  [[nodiscard]] Dim min(Dim a, Dim b) const;
  [[nodiscard]] Dim max(Dim a, Dim b) const;

private:
  /// `size` with each symbol s replaced by s + its known minimum, so that a `Dim`'s own bounds,
  /// which assume only s >= 0, use that minimum.
  [[nodiscard]] Dim shifted(Dim size) const;

  llvm::SmallVector<std::pair<Dim, int64_t>> least_;
  Shape others_;
};

/// Evaluates small integer arrays symbolically. It remembers values, so it must not outlive them.
///
/// Sizes are taken to fit 32 bits, as StableHLO takes them to. An element that depends on data is
/// an opaque symbol, which is only added and multiplied: so `start + 3` less `start` is still 3.
class SizeValues {
public:
  explicit SizeValues(const Facts& facts) : facts_(facts) {}

  /// The elements in row-major order, with bools as 0 and 1. Null unless it is a small array of
  /// integers or bools.
  std::optional<Shape> of(mlir::Value value);
  /// The one element, if it does not depend on data.
  std::optional<Dim> scalar(mlir::Value value);
  static bool isKnown(Dim element);

private:
  std::optional<Shape> compute(mlir::Operation* op);
  std::optional<Shape> rearrange(mlir::Operation* op);
  std::optional<Shape> byElement(ElementwiseOp op);
  std::optional<Dim> apply(Elementwise kind, ShapeRef x, bool onBools) const;
  std::optional<Shape> asFloorDivision(mlir::Operation* select);
  [[nodiscard]] Dim atLeast(Dim a, Dim b) const;
  [[nodiscard]] Dim sign(Dim x) const;
  Dim opaque();

  const Facts& facts_;
  llvm::DenseMap<mlir::Value, Shape> known_;
  int depth_ = 0, opaqueCount_ = 0;
};

/// JAX rounds up as `-((-n) floordiv 2)`. This gives that the form that Top's own ops give it.
Dim floorDivide(Dim a, Dim b);

/// Whether an integer of this dtype can be taken to hold `value`.
bool fitsDtype(DType dtype, Dim value, const Facts& facts);

} // namespace top::ir::hlo
