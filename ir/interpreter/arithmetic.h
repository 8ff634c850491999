// What each elementwise op makes of one element.
#pragma once

#include "interpreter/numbers.h"

#include <top/ir/ops.h>

namespace top::ir::interpreter {

/// `dtype` is that of the operands, and a unary op ignores `b`. A comparison gives 0 or 1.
/// These leave out `select`, `clamp`, `fma`, `complex` and `stop_gradient`.
Integer compute(Elementwise kind, DType dtype, Integer a, Integer b);
Real compute(Elementwise kind, DType dtype, Real a, Real b);
Complex compute(Elementwise kind, DType dtype, Complex a, Complex b);

/// `a * b + c`, rounded once to the dtype.
Real fusedMultiplyAdd(DType dtype, Real a, Real b, Real c);

} // namespace top::ir::interpreter
