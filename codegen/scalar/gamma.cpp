// The logarithm of the gamma function, its derivatives, and Hurwitz's zeta function.
#include "scalar/coefficients.h"
#include "scalar/functions.h"

namespace top::codegen::scalar {
namespace {

/// Above this, the recurrence from x + 1 serves for negative x too.
double reflectBelow(const Lanes& x) { return byWidth(x, -0x1p-35, -0x1p-70); }
/// From here on, the asymptotic series are good to the full width.
constexpr int asymptotic = 24;

Lanes isPole(const Lanes& x) { return (x <= 0) & (floor(x) == x); }
Lanes isOdd(const Lanes& integer) { return floor(integer * 0.5) != integer * 0.5; }

/// Stirling's formula without its series.
Wide stirling(const Wide& x, const Wide& logarithm) {
  return (x - 0.5) * (logarithm - 1.0) + stirlingOffset;
}

/// lgamma, with its zeros at 1 and 2 as exact factors.
Wide positiveLgamma(const Lanes& x) {
  const Wide logarithm = wideLog(abs(x));
  const Lanes small = x < 1;
  const Wide zeros = (Wide(x) - 1.0) * select(small, x, x - 2);
  const Wide near = zeros * piecewise(select(small, Wide(x) + 1.0, x), lgammaPieces) -
                    select(small, logarithm, 0.0);
  const Lanes t = 1 / x;
  return select(x < 4, near, stirling(x, logarithm) + t * polynomial(t * t, lgammaTerms));
}

/// digamma, with its zero as an exact factor.
Lanes positiveDigamma(const Lanes& x) {
  const Lanes small = x < 1;
  const Wide shifted = select(small, Wide(x) + 1.0, x);
  const Wide inverse = 1.0 / Wide(x);
  const Wide near =
      (shifted - digammaZero) * piecewise(shifted, digammaPieces) - select(small, inverse, 0.0);
  const Lanes& t = inverse.hi;
  const Wide far = wideLog(x) - t * mulAdd(t, polynomial(t * t, digammaTerms), 0.5);
  return select(abs(x) < 0x1p-60, -t, select(x < infinity, rounded(select(x < 4, near, far)), x));
}

// Both functions have zeros between their poles, where the terms of the reflection formula cancel.
// So for negative arguments every term is computed to the full width.

Wide fullLog(const Wide& x) {
  const Decomposed parts = decompose(x.hi);
  const Wide mantissa = scale(x, parts.mantissa / x.hi);
  const Wide s = (mantissa - 1.0) / (mantissa + 1.0);
  return Wide(parts.exponent) * ln2Parts + s * sumSeries(s * s, logSeries);
}

/// sin(pi r) / pi, for |r| <= 1/2.
Wide sinOverPi(const Wide& r) { return r * sumSeries(r * r, sincSeries); }

struct Raised {
  Wide z;
  Wide total;
};

/// Steps `z` up by ones until it is in the asymptotic range, and folds each value that it leaves.
Raised raise(const Wide& z, double initial,
             llvm::function_ref<Wide(const Wide&, const Wide&)> fold) {
  const Lanes& model = z.hi;
  const LanesList state = loopWhile(
      {z.hi, model.like(z.lo), model.like(initial), model.like(0)},
      [](llvm::ArrayRef<Lanes> now) { return (now[0] < asymptotic) & (now[0] >= 1); },
      [&](llvm::ArrayRef<Lanes> now) {
        const Raised old{{now[0], now[1]}, {now[2], now[3]}};
        const Lanes low = (now[0] < asymptotic) & (now[0] >= 1);
        const Wide next = select(low, old.z + 1.0, old.z);
        const Wide total = select(low, fold(old.total, old.z), old.total);
        return LanesList{next.hi, model.like(next.lo), total.hi, model.like(total.lo)};
      });
  return {{state[0], state[1]}, {state[2], state[3]}};
}

/// log(pi / |sin(pi x)|) - lgamma(1 - x).
Lanes negativeLgamma(llvm::ArrayRef<Lanes> operands) {
  const Lanes& x = operands[0];
  const Raised raised =
      raise(1.0 - Wide(x), 1, [](const Wide& product, const Wide& z) { return product * z; });
  const Wide t = 1.0 / raised.z;
  const Wide mirror = stirling(raised.z, fullLog(raised.z)) + t * sumSeries(t * t, lgammaSeries);
  return rounded(fullLog(raised.total / sinOverPi(abs(x - roundEven(x)))) - mirror);
}

/// digamma(1 - x) - pi cot(pi x).
Lanes negativeDigamma(llvm::ArrayRef<Lanes> operands) {
  const Lanes& x = operands[0];
  const Raised raised =
      raise(1.0 - Wide(x), 0, [](const Wide& sum, const Wide& z) { return sum + 1.0 / z; });
  const Wide t = 1.0 / raised.z;
  const Wide mirror =
      fullLog(raised.z) - t * (t * sumSeries(t * t, digammaSeries) + 0.5) - raised.total;
  const Lanes r = x - roundEven(x);
  return rounded(mirror - sinOverPi(0.5 - Wide(abs(r))) / sinOverPi(r) * scale(halfPi, x.like(2)));
}

/// exp(logFactor) zeta(s, q) for positive q, by Euler and Maclaurin. The terms are taken relative
/// to the first, so that only the last step can overflow or underflow.
Lanes positiveZeta(const Lanes& s, const Wide& q, const Wide& logFactor) {
  const Wide logQ = wideLog(q);
  const Lanes zero = s.like(0);
  const auto count = static_cast<int>(eulerMaclaurinTerms.size());
  const LanesList direct =
      repeat(count, {zero, zero, s.like(1)}, [&](const Lanes& k, llvm::ArrayRef<Lanes> now) {
        const Wide sum = Wide(now[0], now[1]) + now[2];
        const Wide logRatio = wideLog(q + s.like(widened(k + 1))) - logQ;
        return LanesList{sum.hi, s.like(sum.lo), wideExp(logRatio * -s)};
      });
  const Wide end = q + static_cast<double>(count);
  // Where the terms fall so fast, the series for the tail diverges, and the tail is nothing.
  const Lanes last = select(direct[2] < 0x1p-100, 0, direct[2]);
  const Lanes t = 1 / end.hi;
  const LanesList tail =
      repeat(count, {last * 0.5, last * s * t}, [&](const Lanes& k, llvm::ArrayRef<Lanes> now) {
        const Lanes next = s + s.like(widened(k + k + 1));
        return LanesList{mulAdd(now[1], s.like(lookUp(eulerMaclaurinTerms, k)), now[0]),
                         now[1] * t * next * t * (next + 1)};
      });
  const Wide sum = (Wide(direct[0], direct[1]) + tail[0]) / end + last / (Wide(s) - 1.0);
  return wideExp(logFactor + wideLog(end) + wideLog(sum) - logQ * s);
}

/// exp(logFactor) zeta(s, q), where `s` is an integer if `q` is negative.
Lanes scaledZeta(const Lanes& s, const Lanes& q, const Wide& logFactor) {
  const auto from = [&](const Wide& start) {
    const LanesList operands{atMost(s, byWidth(s, 0x1p32, 0x1p100)), start.hi, s.like(start.lo),
                             s.like(logFactor.hi), s.like(logFactor.lo)};
    return outlined("positive_zeta", operands, [](llvm::ArrayRef<Lanes> x) {
      return positiveZeta(x[0], {x[1], x[2]}, {x[3], x[4]});
    });
  };
  const auto negative = [&] {
    // The terms with a negative base are those from 1 - fraction on, less those from 1 - q on.
    const Lanes sign = select(isOdd(s), s.like(-1), 1);
    const Lanes whole = floor(q);
    const Lanes both = from(Wide(q) - whole) + sign * from(Wide(whole + 1) - q);
    // Where the terms overflow, the nearer pole decides the sign.
    const Lanes side = select(isOdd(s), 0.5 - (q - whole), 1);
    return select(isFinite(both), both - sign * from(1.0 - Wide(q)), side * infinity);
  };
  const Lanes usual = rarely(q < 0, negative, select(q == infinity, 0, from(q)));
  const Lanes atPole = select(isOdd(s), s.like(notANumber), infinity);
  return select(isNan(s) | isNan(q), notANumber, select(isPole(q), atPole, usual));
}

Lanes lgamma(const Lanes& x) {
  // Near overflow, only the leading term matters. Adding 0 makes the zeros positive.
  const Lanes huge = x > byWidth(x, 0x1p110, 0x1p1000);
  const Lanes usual = select(huge, x * rounded(wideLog(x) - 1.0), rounded(positiveLgamma(x)) + 0);
  const auto reflected = [&] {
    return outlined("negative_lgamma", x, negativeLgamma, Use::seldom);
  };
  return select(isPole(x), infinity, rarely(x < reflectBelow(x), reflected, usual));
}

Lanes digamma(const Lanes& x) {
  const auto reflected = [&] {
    return outlined("negative_digamma", x, negativeDigamma, Use::seldom);
  };
  return select(isPole(x), notANumber, rarely(x < reflectBelow(x), reflected, positiveDigamma(x)));
}

Lanes polygamma(const Lanes& order, const Lanes& x) {
  const Lanes s = order + 1;
  const Lanes magnitude = scaledZeta(s, x, positiveLgamma(s));
  const Lanes result =
      rarely(order == 0, [&] { return digamma(x); }, select(isOdd(order), magnitude, -magnitude));
  return select((order >= 0) & (floor(order) == order), result, notANumber);
}

Lanes zeta(const Lanes& s, const Lanes& q) {
  const Lanes undefined = (s < 1) | ((q <= 0) & (floor(s) != s));
  return select(s == 1, infinity, select(undefined, notANumber, scaledZeta(s, q, s.like(0))));
}

} // namespace

Function gammaFunction(ir::Elementwise kind) {
  using E = ir::Elementwise;
  switch (kind) {
  case E::lgamma: return wide<unary<lgamma>>;
  case E::digamma: return wide<unary<digamma>>;
  case E::polygamma: return wide<binary<polygamma>>;
  case E::zeta: return wide<binary<zeta>>;
  default: return nullptr;
  }
}

} // namespace top::codegen::scalar
