// The special functions that the C library lacks. At poles they give what JAX gives.
#pragma once

#include "interpreter/numbers.h"

namespace top::ir::interpreter {

Real erfInv(Real x);
Real digamma(Real x);
Real polygamma(Real order, Real x);
Real zeta(Real s, Real q);
/// `exp(-|x|)` times the modified Bessel function of the first kind, of order 0 or 1.
Real scaledBesselI(int order, Real x);

} // namespace top::ir::interpreter
