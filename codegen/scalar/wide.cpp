#include "scalar/wide.h"

namespace top::codegen::scalar {
namespace {

const Lanes& modelOf(const Wide& a, const Wide& b) { return a.hi.isLiteral() ? b.hi : a.hi; }
bool isSingle(const Wide& a, const Wide& b) { return modelOf(a, b).emitter().widens(); }

/// A constant is given as two `f64`s, and is split anew for a pair of `f32`s.
Wide fitted(const Wide& x, const Lanes& model) {
  if (!x.hi.isLiteral() || !model.emitter().pairsSingles()) return x;
  const double high = static_cast<float>(x.hi.literal());
  return {high, (x.hi.literal() - high) + x.lo.literal()};
}

std::pair<Wide, Wide> fitted(const Wide& a, const Wide& b, const Lanes& model) {
  return {fitted(a, model), fitted(b, model)};
}

// Most low parts are absent, and these emit nothing for them.
Lanes plus(const Lanes& a, const Lanes& b) { return b.isLiteralZero() ? a : a + b; }
Lanes plusProduct(const Lanes& sum, const Lanes& a, const Lanes& low) {
  return low.isLiteralZero() ? sum : mulAdd(a, low, sum);
}

/// Dekker's exact sum, for |a| >= |b|.
Wide orderedSum(const Lanes& a, const Lanes& b) {
  const Lanes sum = a + b;
  return {sum, (a - sum) + b};
}

/// Knuth's exact sum.
Wide exactSum(const Lanes& a, const Lanes& b) {
  const Lanes sum = a + b;
  const Lanes fromB = sum - a;
  return {sum, (a - (sum - fromB)) + (b - fromB)};
}

/// Two halves of 26 bits. Rounding the bits, unlike Veltkamp's product, works at any magnitude.
Wide halves(const Lanes& x) {
  const Lanes nearest = fromBits((bitsOf(x) + (1 << 26)) & -(1 << 27));
  const Lanes high = select(isFinite(nearest), nearest, fromBits(bitsOf(x) & -(1 << 27)));
  return {high, x - high};
}

Wide exactProduct(const Lanes& a, const Lanes& b) {
  const Lanes product = a * b;
  if (product.hasFma()) return {product, mulAdd(a, b, -product)};
  const Wide x = halves(product.like(a));
  const Wide y = halves(product.like(b));
  return {product, (((x.hi * y.hi - product) + x.hi * y.lo) + x.lo * y.hi) + x.lo * y.lo};
}

/// `c - a * b`, where the two nearly cancel.
Lanes residual(const Lanes& c, const Lanes& a, const Lanes& b) {
  if (a.hasFma()) return mulAdd(-a, b, c);
  const Wide product = exactProduct(a, b);
  return (c - product.hi) - product.lo;
}

} // namespace

Wide operator-(const Wide& x) { return {-x.hi, -x.lo}; }

Wide operator+(const Wide& x, const Wide& y) {
  const auto [a, b] = fitted(x, y, modelOf(x, y));
  if (isSingle(a, b)) return a.hi + b.hi;
  const Wide sum = exactSum(a.hi, b.hi);
  if (a.lo.isLiteralZero() && b.lo.isLiteralZero()) return sum;
  return orderedSum(sum.hi, plus(plus(sum.lo, a.lo), b.lo));
}

Wide operator-(const Wide& a, const Wide& b) { return a + -b; }

Wide addSmaller(const Wide& x, const Wide& y) {
  const auto [a, b] = fitted(x, y, modelOf(x, y));
  if (isSingle(a, b)) return a.hi + b.hi;
  const Wide sum = orderedSum(a.hi, b.hi);
  return {sum.hi, plus(plus(sum.lo, a.lo), b.lo)};
}

Wide operator*(const Wide& x, const Wide& y) {
  const auto [a, b] = fitted(x, y, modelOf(x, y));
  if (isSingle(a, b)) return a.hi * b.hi;
  const Wide product = exactProduct(a.hi, b.hi);
  return {product.hi, plusProduct(plusProduct(product.lo, a.hi, b.lo), b.hi, a.lo)};
}

Wide operator/(const Wide& x, const Wide& y) {
  const auto [a, b] = fitted(x, y, modelOf(x, y));
  const Lanes quotient = a.hi / b.hi;
  if (isSingle(a, b)) return quotient;
  const Lanes left = plusProduct(plus(residual(a.hi, quotient, b.hi), a.lo), quotient, -b.lo);
  return {quotient, left / b.hi};
}

Wide scale(const Wide& given, const Lanes& factor) {
  const Wide x = fitted(given, modelOf(given, factor));
  const Lanes high = x.hi * factor;
  if (x.lo.isLiteralZero() || high.emitter().widens()) return high;
  return {high, x.lo * factor};
}

Wide sqrt(const Wide& x) {
  const Lanes root = sqrt(x.hi);
  if (root.emitter().widens()) return root;
  return {root, select(root == 0, 0, plus(residual(x.hi, root, root), x.lo) / (root + root))};
}

Wide select(const Lanes& condition, const Wide& x, const Wide& y) {
  const auto [a, b] = fitted(x, y, condition);
  const Lanes high = select(condition, a.hi, b.hi);
  if (high.emitter().widens() || (a.lo.isLiteralZero() && b.lo.isLiteralZero())) return high;
  return {high, select(condition, a.lo, b.lo)};
}

Lanes rounded(const Wide& x) { return x.hi.emitter().widens() ? x.hi : plus(x.hi, x.lo); }

Wide piecewise(const Wide& x, const Piecewise& table) {
  // The pieces for `f32` results are too long to be evaluated in `f32`.
  const llvm::ArrayRef<Piece> pieces = x.hi.emitter().widens() ? table.single : table.full;
  LanesList reached;
  size_t count = 0;
  for (const Piece& piece : pieces) {
    reached.push_back(x.hi >= piece.start);
    count = std::max(count, piece.terms.size());
  }
  const auto choose = [&](auto field) {
    Lanes chosen = field(pieces[0]);
    for (size_t i = 1; i < pieces.size(); ++i)
      chosen = select(reached[i], field(pieces[i]), chosen);
    return chosen;
  };
  LanesList terms;
  for (size_t k = 0; k < count; ++k)
    terms.push_back(
        choose([k](const Piece& p) { return k < p.terms.size() ? p.terms.begin()[k] : 0.0; }));

  const Lanes t = rounded({x.hi - choose([](const Piece& p) { return p.center; }), x.lo});
  const Wide constant(terms[0], choose([&](const Piece& p) {
                        return fitted({*p.terms.begin(), p.remainder}, x.hi).lo;
                      }));
  const Lanes curve = t * polynomial(t, llvm::ArrayRef(terms).drop_front(2));
  return addSmaller(constant, addSmaller(terms[1], curve) * t);
}

Wide sumSeries(const Wide& x, Series series) {
  const auto size = static_cast<int64_t>(series.size());
  const Lanes zero = x.hi.like(0);
  llvm::SmallVector<double> parts;
  for (const double* part = series.begin(); part != series.end(); part += 2) {
    const Wide term = fitted({part[0], part[1]}, zero);
    parts.append({term.hi.literal(), term.lo.literal()});
  }
  const LanesList sum =
      repeat(size / 2, {zero, zero}, [&](const Lanes& i, llvm::ArrayRef<Lanes> now) {
        const Lanes at = (size - 2) - (i + i);
        const Wide term(zero.like(lookUp(parts, at)), zero.like(lookUp(parts, at + 1)));
        const Wide next = Wide(now[0], now[1]) * x + term;
        return LanesList{next.hi, zero.like(next.lo)};
      });
  return {sum[0], sum[1]};
}

} // namespace top::codegen::scalar
