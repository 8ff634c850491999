// Lowers the ops on one element, or on one vector of them, to `arith`, `math`, `vector` and `scf`.
// All targets share it. No result depends on the vector's length, and nothing calls a library.
#pragma once

#include "scalar/arithmetic.h"

#include <top/ir/ops.h>

#include <mlir/IR/Builders.h>

namespace top::codegen {

/// The type that holds a real dtype in registers: `i1`, a signless integer, `f32` or `f64`.
/// A narrow dtype is the bytes that hold it, as an `i8` or an `i16`.
mlir::Type registerType(mlir::MLIRContext* context, DType dtype);

/// The operands of each method are all scalars, or all 1-D vectors of one length, which may be any.
class ScalarLowering {
public:
  /// Long expansions become private functions of `module`, one for each op and type.
  ScalarLowering(mlir::ModuleOp module, Arithmetic arithmetic)
      : module_(module), arithmetic_(arithmetic) {}

  /// `dtype` is the one that the operands share. It is not complex, and is a narrow one only
  /// for `select`.
  mlir::Value apply(mlir::ImplicitLocOpBuilder& builder, ir::Elementwise kind, DType dtype,
                    mlir::ValueRange operands);
  /// `a * b + c` on floats, rounded once where the target can.
  mlir::Value multiplyAdd(mlir::ImplicitLocOpBuilder& builder, mlir::Value a, mlir::Value b,
                          mlir::Value c) const;
  /// `c` plus the four products of the signed bytes of `a` and `b`, all of which are `i32`.
  mlir::Value byteDot(mlir::ImplicitLocOpBuilder& builder, mlir::Value a, mlir::Value b,
                      mlir::Value c) const;
  mlir::Value convert(mlir::ImplicitLocOpBuilder& builder, mlir::Value input, DType from, DType to);
  /// `dtype` is `f32` or `f64`.
  mlir::Value reducePrecision(mlir::ImplicitLocOpBuilder& builder, mlir::Value input, DType dtype,
                              int64_t exponentBits, int64_t mantissaBits);

  /// The target's instruction for `byteDot`, if it has one.
  using ByteDot = mlir::Value (*)(mlir::ImplicitLocOpBuilder&, mlir::Value, mlir::Value,
                                  mlir::Value);
  ByteDot dotInstruction = nullptr;

  /// While set, functions of scalars are called rather than expanded. In a very long program that
  /// saves far more in compiling than it costs in running.
  bool callScalarFunctions = false;

private:
  mlir::ModuleOp module_;
  Arithmetic arithmetic_;
};

} // namespace top::codegen
