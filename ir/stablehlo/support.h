// Small queries and edits on `top` ops that import, raising and export share.
#pragma once

#include <top/ir/builder.h>
#include <top/ir/constants.h>
#include <top/ir/diagnostics.h>

#include <optional>

namespace top::ir::hlo {

/// Groups list every device, so this bounds the work that a short text can ask for.
inline constexpr int64_t maxDevices = 1 << 16;

/// The elements of a small array that a few ops compute from constants. Null for any other value.
Buffer foldConstant(mlir::Value value);
/// `foldConstant` for bools and integers that fit an `int64_t`.
std::optional<Axes> foldIntegers(mlir::Value value);
/// True if `value` is a constant that leaves others unchanged under `combiner`.
bool isIdentity(mlir::Value value, Combiner combiner);

/// The op that defines `value` if it is of this kind, and otherwise null.
mlir::Operation* definedBy(mlir::Value value, Elementwise kind);
/// True if `value` is defined in `block`, at any depth.
bool isInside(mlir::Value value, mlir::Block& block);
void eraseDeadOps(mlir::Block& block);

/// `first`, `first + 1` and so on, below `limit`.
Axes axesBetween(int64_t first, int64_t limit);
/// Where each axis is in `permutation`.
Axes inverse(AxesRef permutation);
Shape toShape(AxesRef sizes);
Axes toIntegers(ShapeRef shape);

} // namespace top::ir::hlo
