// Moves elements between buffers and attributes, and recognises constants.
#pragma once

#include <top/buffer.h>
#include <top/ir/ops.h>

#include <complex>
#include <optional>

namespace top::ir {

/// The builtin type of a constant's elements: `i1`, `i32`, `ui8`, `f32`, `complex<f64>`. MLIR 22
/// lacks `f8e5m3fnu`, whose bits it holds as `si8`.
mlir::Type builtinType(mlir::MLIRContext* context, DType dtype);
std::optional<DType> dtypeOf(mlir::Type builtin);
/// The format of a real floating-point dtype of 16 bits or more. Minifloats go through
/// `dtypes::encode` and `dtypes::decode`, since `APFloat` aborts on values that they lack.
const llvm::fltSemantics& semanticsOf(DType dtype);
/// Whether every value of `from` is sure to survive a conversion to `to`.
bool holds(DType to, DType from);

mlir::DenseElementsAttr toAttribute(mlir::MLIRContext* context, const Buffer& buffer);
Buffer toBuffer(mlir::ElementsAttr attribute);

/// The one element, as a buffer of rank 0, of a scalar constant or of layout ops on one.
/// Null for any other value.
Buffer splatElement(mlir::Value value);
/// `splatElement` as a number, if it is real.
std::optional<double> splatValue(mlir::Value value);

} // namespace top::ir
