// The error functions and the scaled Bessel functions.
#include "scalar/coefficients.h"
#include "scalar/functions.h"

#include <cmath>

namespace top::codegen::scalar {
namespace {

/// exp(-a) I(a), for a >= 16.
Lanes besselTail(const Lanes& a, const Polynomial& terms) {
  const Lanes t = 1 / a;
  const Wide numerator = addSmaller(1.0, t * polynomial(t, terms)) * rsqrtTwoPi;
  // A quarter of `a` has a root whose square cannot overflow.
  return select(a == infinity, 0, rounded(numerator / sqrt(Wide(a * 0.25))) * 0.5);
}

Lanes wideErfInv(const Lanes& x) {
  const Wide a = abs(x);
  const Lanes inside =
      rounded(piecewise(-wideLog((1.0 - a) * (1.0 + a)), erfInvPieces) * scale(a, 0x1p100));
  const Lanes outside = select(a.hi == 1, x.like(infinity), notANumber);
  return flipSign(select(a.hi < 1, inside * 0x1p-100, outside), x);
}

Lanes erf(const Lanes& x) {
  // The fourth root of erfc is smooth enough for one polynomial, which saves an exponential.
  const Lanes a = atMost(abs(x), x.width() == 32 ? 4 : 6);
  const Lanes root = polynomial(a - 1, erfTailTerms);
  const Lanes square = root * root;
  const Lanes near = mulAdd(a, polynomial(a * a, erfTerms), a);
  return flipSign(select(a < 1, near, mulAdd(-square, square, 1)), x);
}

Lanes erfc(const Lanes& x) {
  const bool single = x.emitter().single;
  const Lanes a = atMost(abs(x), single ? 10.5 : 27.5);
  const Lanes terms = polynomial((a - 3) / (a + 3), erfcTerms);
  const Lanes tail = wideExp(-(Wide(a) * a), addSmaller(1.0, terms) / (Wide(a + a) + 1.0));
  const Lanes far = select(x < 0, 2 - tail, tail);
  if (single) return far;
  return select(a < 0.5, rounded(addSmaller(1.0, -x) - x * polynomial(x * x, erfTerms)), far);
}

Lanes erfInv(const Lanes& x) {
  if (x.width() == 64) return wideErfInv(x);
  // Normal samples come from here, and all but one in 300 are in the middle.
  const Lanes gap = x.emitter().hasFma ? mulAdd(-x, x, 1) : (1 - x) * (1 + x);
  const Lanes a = abs(x);
  const Lanes middle = flipSign(mulAdd(a, polynomial(-2.5 - logOfNormal(gap), erfInvTerms), a), x);
  const auto tails = [](llvm::ArrayRef<Lanes> y) {
    return toFloat(wideErfInv(toFloat(y[0], 64)), 32);
  };
  return rarely(
      gap < std::exp(-5.0), [&] { return outlined("erf_inv_tails", x, tails, Use::seldom); },
      middle);
}

Lanes besselI0e(const Lanes& x) {
  const Lanes a = abs(x);
  return select(a < 16, rounded(piecewise(a, besselI0Pieces)), besselTail(a, besselI0Terms));
}

Lanes besselI1e(const Lanes& x) {
  const Lanes a = abs(x);
  const Lanes near = rounded(piecewise(a, besselI1Pieces) * (a * 0x1p100)) * 0x1p-100;
  return flipSign(select(a < 16, near, besselTail(a, besselI1Terms)), x);
}

} // namespace

Function specialFunction(ir::Elementwise kind) {
  using E = ir::Elementwise;
  switch (kind) {
  case E::erf: return unary<erf>;
  case E::erfc: return inDouble<unary<erfc>>;
  case E::erf_inv: return unary<erfInv>;
  case E::bessel_i0e: return inDouble<unary<besselI0e>>;
  case E::bessel_i1e: return inDouble<unary<besselI1e>>;
  default: return nullptr;
  }
}

} // namespace top::codegen::scalar
