// What happens where a weakly typed value meets a dtype that may not hold it. The op gives the
// answer of the exact value, or it throws. A weak integer that the program computes as it runs
// cannot be refused, so there the exact answer wraps, as any integer does that overflows.
#pragma once

#include "core/operation.h"

namespace top::detail {

/// Throws if `x` has weak integers that are known to be outside the allowed range. If it is an
/// argument of a `jit` that is being traced, each call checks it.
void check_narrowing(const Array& x, const Narrowing& use);
/// `check_narrowing` for a value that is to become an element of `dtype`. Other dtypes than
/// integers round, and pass.
void check_holds(const Array& x, DType dtype);
/// `check_holds` for a value that is added or subtracted, which for unsigned dtypes may be
/// negative.
void check_addend(const Array& x, DType dtype);
/// `check_holds`, which also refuses a C++ number that would lose its fraction or imaginary part.
void check_fills(const Array& x, DType dtype);

/// Applies the op to operands of which `dtype` may not hold all, in a dtype that does. Gives null
/// if converting them to `dtype` is just as good.
ir::Val apply_exactly(ir::Elementwise kind, llvm::ArrayRef<Array> operands, DType dtype,
                      const Shape& shape);

} // namespace top::detail
