// `top` to `top` rewrites that leave the kernel generator fewer ops and dtypes to know. Each takes
// a function without calls, and they run in this order.
#pragma once

#include "machine.h"

namespace top::codegen {

/// Rewrites convolutions, Fourier transforms, solves and factorisations in terms of other ops, and
/// the large ones as calls into the runtime, where the code has one and runs on the CPU.
void expandComposites(mlir::func::FuncOp function, const Machine& machine);

/// Rewrites `quantize` as ops that make bytes, and a `bitcast` of those.
void expandQuantize(mlir::func::FuncOp function);

/// Replaces each complex array by its real and imaginary arrays, which vectorise as they are.
/// Complex types remain only where memory is shared with others: arguments, results and host
/// calls. There a `bitcast` joins them to real arrays with a last axis of 2.
void splitComplex(mlir::func::FuncOp function, const Machine& machine);

/// Rewrites `fma` as other ops with the same result: always on floats narrower than `f32`, and on
/// the others unless the target has the instruction.
void expandFma(mlir::func::FuncOp function, const Machine& machine);

/// Does all arithmetic on halves and the narrower dtypes in their `dtypes::widened` ones, rounding
/// or wrapping after each op. They remain only in constants, `convert`, `bitcast`, `select`,
/// `scatter set`, and ops that just move elements. A `scatter` that computes is rounded once, at
/// its end.
void widenHalves(mlir::func::FuncOp function);

} // namespace top::codegen
