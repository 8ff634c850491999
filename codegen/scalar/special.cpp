// The error functions and the scaled Bessel functions.
#include "scalar/coefficients.h"
#include "scalar/functions.h"

#include <cmath>
#include <numbers>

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
  const Lanes a = atMost(abs(x), byWidth(x, 4, 6));
  const Lanes root = polynomial(a - 1, erfTailTerms);
  const Lanes square = root * root;
  const Lanes near = mulAdd(a, polynomial(a * a, erfTerms), a);
  return flipSign(select(a < 1, near, mulAdd(-square, square, 1)), x);
}

/// Beyond this erfc is 0, and `erfcTerms` no longer holds.
double erfcLimit(const Lanes& x) { return x.emitter().single ? 10.5 : 27.5; }

/// exp(a²) erfc(a), up to `erfcLimit`, and unless it is widened only from 0.5 on.
Wide scaledErfcTail(const Lanes& a) {
  const Lanes terms = polynomial((a - 3) / (a + 3), erfcTerms);
  return addSmaller(1.0, terms) / (Wide(a + a) + 1.0);
}

/// For |x| < 0.5.
Wide erfcNearZero(const Lanes& x) { return addSmaller(1.0, -x) - x * polynomial(x * x, erfTerms); }

Lanes erfc(const Lanes& x) {
  const Lanes a = atMost(abs(x), erfcLimit(x));
  const Lanes tail = wideExp(-(Wide(a) * a), scaledErfcTail(a));
  const Lanes far = select(x < 0, 2 - tail, tail);
  return x.emitter().widens() ? far : select(a < 0.5, rounded(erfcNearZero(x)), far);
}

Lanes erfcx(const Lanes& x) {
  const Lanes a = atMost(abs(x), erfcLimit(x));
  const Wide square = Wide(a) * a;
  const Lanes tail = rounded(scaledErfcTail(a));
  Lanes near = select(x < 0, wideExp(square, Wide(x.like(2))) - tail, tail);
  if (!x.emitter().widens()) near = select(a < 0.5, wideExp(square, erfcNearZero(x)), near);

  // The asymptotic series (1 - u (1 - 3u (1 - 5u ...))) / (sqrt(pi) x), with u = 1 / (2x²).
  const Lanes u = 0.5 / (x * x);
  Lanes series = x.like(1);
  for (int odd = 15; odd > 1; odd -= 2) series = mulAdd(-odd * u, series, 1);
  constexpr double scale = std::numbers::inv_sqrtpi;
  return select(x > erfcLimit(x), rounded(addSmaller(scale, -scale * u * series)) / x, near);
}

Lanes erfInv(const Lanes& x) {
  if (x.width() == 64) return wideErfInv(x);
  // Normal samples come from here, and all but one in 300 are in the middle.
  const Lanes a = abs(x), plain = mulAdd(-x, x, 1);
  // Unfused, that cancels near 1. The factored form does not, but rounds three times further in.
  const Lanes gap = x.hasFma() ? plain : select(a < 0.5, plain, (1 - x) * (1 + x));
  const Lanes middle = flipSign(mulAdd(a, polynomial(-2.5 - logOfNormal(gap), erfInvTerms), a), x);
  const auto tails = [](llvm::ArrayRef<Lanes> y) { return toFloat(wideErfInv(widened(y[0])), 32); };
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
  case E::erfc: return wide<unary<erfc>>;
  case E::erfcx: return wide<unary<erfcx>>;
  case E::erf_inv: return unary<erfInv>;
  case E::bessel_i0e: return wide<unary<besselI0e>>;
  case E::bessel_i1e: return wide<unary<besselI1e>>;
  default: return nullptr;
  }
}

} // namespace top::codegen::scalar
