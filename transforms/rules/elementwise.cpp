// The rules of the elementwise ops and of conversions. Kinks follow JAX. Where the textbook's form
// of a derivative cancels or overflows while the derivative itself is in range, another is used.
#include "rules/infinitesimals.h"
#include "rules/rules.h"

#include <top/ir/constants.h>
#include <top/ir/custom.h>
#include <top/ir/placement.h>

#include <numbers>

namespace top::transforms {
namespace {

using E = ir::Elementwise;

constexpr double erfSlope = 2 * std::numbers::inv_sqrtpi;

/// The share of x in the tangent of out = max(x, y) or min(x, y).
Tangent share(Tangent dx, Val x, Val y, Val out) {
  return dx ? where(eq(x, out), dx * select(eq(y, out), x.like(0.5), x.like(1))) : dx;
}

Val oneForZero(Val x) { return select(isZero(x), x.like(1), x); }

/// True where 1 / x may overflow.
Val isTiny(Val x) {
  const Val size = abs(x);
  return size < dtypes::limits(size.dtype()).smallest;
}

/// y x^(y-1). For y = 0 that is 0 even at x = 0, yet it keeps its derivative in y elsewhere.
Val powerSlope(Val x, Val y) {
  const std::optional<double> constant = ir::splatValue(y);
  if (!constant) return y * pow(select(isZero(y) & isTiny(x), x.like(1), x), y - 1);
  if (*constant == 0 || *constant == 1) return y;
  return *constant == 2 ? x + x : y * pow(x, y.like(*constant - 1));
}

/// out (1 - out), which is e^-|x| logistic(|x|)^2.
Val logisticSlope(Val x, Val out) {
  const Val right = real(x) >= 0;
  return exp(select(right, -x, x)) * square(select(right, out, 1 - out));
}

/// 1 - out^2, which is e^-2|x| (1 + |out|)^2. The first form has the better derivative near 0.
Val tanhSlope(Val x, Val out) {
  const Val right = real(x) >= 0;
  const Val tail = exp(-2 * select(right, x, -x)) * square(1 + select(right, out, -out));
  return select(abs(real(x)) < 0.5, 1 - out * out, tail);
}

/// A constant to divide x and y by, so that their squares neither overflow nor vanish.
Val scaleOf(Val x, Val y) {
  const Val larger = max(abs(x), abs(y));
  return as(x, stopGradient(select(isFinite(larger), larger, larger.like(1))));
}

Val asinhSlope(Val x) {
  const Val scale = scaleOf(x, x.like(1));
  return rsqrt(square(x / scale) + square(1 / scale)) / scale;
}

Tangent atan2Jvp(Val x, Val y, Tangent dx, Tangent dy) {
  const Val scale = scaleOf(x, y);
  const Val u = x / scale;
  const Val v = y / scale;
  const Val factor = 1 / (u * u + v * v) / scale;
  return dx * (v * factor) - dy * (u * factor);
}

Tangent complexAbsJvp(Val x, Val out, Tangent dx) {
  const Val size = oneForZero(out);
  // |x| has no second derivative at 0, so this term makes it NaN there. Zero would give a wrong
  // finite answer for a smooth function of |x|.
  const Val tip = unknownProduct(changeIn(x), as(x, isZero(out)));
  return (dx * (complex(real(x) / size, -imag(x) / size) - tip)).map(real);
}

/// The tangent of x / |x|: the component of dx perpendicular to `out`, divided by |x|.
Tangent complexSignJvp(Val x, Val out, Tangent dx) {
  const Tangent along = (dx * conj(out)).map([&](Val d) { return as(x, real(d)); }) * out;
  return where(~isZero(x), (dx - along) / as(x, oneForZero(abs(x))));
}

Val besselI1eSlope(Val x, Val out) {
  const Val tiny = isTiny(x);
  return select(tiny, x.like(0.5), besselI0e(x) - out * (sign(x) + 1 / select(tiny, x.like(1), x)));
}

/// 2x erfcx(x) - 2/sqrt(pi), whose terms cancel for large x. There erfcx(x) is
/// 1 / (sqrt(pi) (x + r)), with a continued fraction for r, and the slope is -2 r erfcx(x).
Val erfcxSlope(Val x, Val out) {
  const bool isDouble = x.dtype() == f64;
  const Val far = x > (isDouble ? 4 : 2);
  const Val large = select(far, x, x.like(4));
  Val r = x.like(0);
  for (int k = isDouble ? 26 : 22; k > 0; --k) r = (k / 2.0) / (large + r);
  return select(far, -2 * r * out, 2 * x * out - 2 * std::numbers::inv_sqrtpi);
}

/// The tangent of out = kind(x, y, z).
Tangent derivative(E kind, ArrayRef<Val> operands, Val out, ArrayRef<Tangent> tangents) {
  const auto at = [](auto list, size_t i) { return i < list.size() ? list[i] : list[0]; };
  const auto [x, y, z] = std::tuple(operands[0], at(operands, 1), at(operands, 2));
  const auto [dx, dy, dz] = std::tuple(tangents[0], at(tangents, 1), at(tangents, 2));
  const bool isComplex = is_complex(x.dtype());
  switch (kind) {
  case E::add: return dx + dy;
  case E::sub: return dx - dy;
  case E::mul: return x == y ? dx * (x + x) : dx * y + dy * x;
  case E::fma: return dx * y + dy * x + dz;
  case E::div: return (dx - dy * out) / y;
  case E::rem: return dx - dy * roundEven((x - out) / y);
  case E::pow: return dx * powerSlope(x, y) + dy * (out * log(oneForZero(x)));
  case E::max:
  case E::min: return share(dx, x, y, out) + share(dy, y, x, out);
  case E::neg: return -dx;
  case E::abs:
    return isComplex ? complexAbsJvp(x, out, dx) : dx * select(x >= 0, x.like(1), x.like(-1));
  case E::sign: return complexSignJvp(x, out, dx);
  case E::clamp:
    return where((y < x) & (x < z), dx) + where((x < y) & (y < z), dy) + where(z < max(x, y), dz);
  case E::select: return where(x, dy, dz);
  case E::complex: return complex(dx.orZerosLike(x), dy.orZerosLike(y));
  case E::real: return real(*dx);
  case E::imag: return imag(*dx);
  case E::conj: return conj(*dx);
  case E::next_after: return dx;
  case E::sqrt: return dx / (out + out);
  case E::rsqrt: return dx * (-0.5 * out / x);
  case E::cbrt: return dx / (3 * out * out);
  case E::exp: return dx * out;
  case E::exp2: return dx * (out * std::numbers::ln2);
  case E::expm1: return dx * exp(x);
  case E::log: return dx / x;
  case E::log2: return dx / (x * std::numbers::ln2);
  case E::log1p: return dx / (1 + x);
  case E::logistic: return dx * logisticSlope(x, out);
  case E::logaddexp: return dx * logistic(gap(x, y)) + dy * logistic(gap(y, x));
  case E::sin: return dx * cos(x);
  case E::cos: return dx * -sin(x);
  case E::tan: return dx * (1 + out * out);
  case E::asin: return dx * rsqrt((1 - x) * (1 + x));
  case E::acos: return dx * -rsqrt((1 - x) * (1 + x));
  case E::atan: return dx / (1 + x * x);
  case E::atan2: return atan2Jvp(x, y, dx, dy);
  case E::sinh: return dx * cosh(x);
  case E::cosh: return dx * sinh(x);
  case E::tanh: return dx * tanhSlope(x, out);
  case E::asinh: return dx * asinhSlope(x);
  case E::acosh: return dx * (rsqrt(x - 1) * rsqrt(x + 1));
  case E::atanh: return dx / ((1 - x) * (1 + x));
  case E::erf: return dx * (erfSlope * exp(-x * x));
  case E::erfc: return dx * (-erfSlope * exp(-x * x));
  case E::erfcx: return dx * erfcxSlope(x, out);
  case E::erf_inv: return dx * (exp(out * out) / erfSlope);
  case E::lgamma: return dx * digamma(x);
  case E::digamma: return dx * polygamma(x.like(1), x);
  case E::polygamma: return dy * polygamma(x + 1, y);
  case E::zeta: return dy * (-x * zeta(x + 1, y));
  case E::bessel_i0e: return dx * (besselI1e(x) - sign(x) * out);
  case E::bessel_i1e: return dx * besselI1eSlope(x, out);
  default: failMissingRule(out.getDefiningOp(), "JVP rule");
  }
}

/// The complex z of |z| |z|, which is smooth at 0 although |z| is not. Null for another op.
Value squaredModulusOf(ir::ElementwiseOp op) {
  if (op.getKind() != E::mul || op->getOperand(0) != op->getOperand(1)) return {};
  auto modulus = op->getOperand(0).getDefiningOp<ir::ElementwiseOp>();
  if (!modulus || modulus.getKind() != E::abs) return {};
  const Value z = modulus->getOperand(0);
  return is_complex(typeOf(z).getDtype()) ? z : Value();
}

struct ElementwiseRules {
  using Op = ir::ElementwiseOp;

  static bool isFlat(Op op) {
    if (op.getKind() == E::sign) return !is_complex(typeOf(op->getResult(0)).getDtype());
    return llvm::is_contained({E::stop_gradient, E::floor, E::ceil, E::round_even, E::round_away},
                              op.getKind());
  }

  static Tangent jvp(Jvp& d, Op op) {
    if (const Val z = d.b(squaredModulusOf(op)))
      return d(z).map([&](Val dz) { return real(dz * conj(z + z)); });
    if (op.getKind() == E::polygamma && d(op->getOperand(0)))
      failMissingRule(op, "JVP rule for its order");
    if (op.getKind() == E::zeta && d(op->getOperand(0)))
      failMissingRule(op, "JVP rule for its exponent");
    // The terms of a slope, such as the 1 + x^2 of `atan`, soon leave the range of f16.
    const bool widens = typeOf(op->getResult(0)).getDtype() == f16 && ir::isApproximated(op);
    const auto wide = [&](Value x) { return widens ? d.b.convert(x, f32) : d.b(x); };
    const auto tangentOf = [&](Value x) { return d(x).map(wide); };
    const auto operands = llvm::map_to_vector(op->getOperands(), wide);
    const auto tangents = llvm::map_to_vector(op->getOperands(), tangentOf);
    const bool isEither = op.getKind() == E::select && op->hasAttr(ir::sameFunctionAttribute);
    const Tangent result =
        isEither ? tangents[1]
                 : derivative(op.getKind(), operands, wide(op->getResult(0)), tangents);
    return result.map([&](Val dy) { return widens ? d.b.convert(dy, f16) : dy; });
  }

  static void transpose(Cotangents& t, Op op, Val ct) {
    const Val x = t.b(op->getOperands().front());
    const Val last = t.b(op->getOperands().back());
    // The factor is replaced, and not the product, which keeps the derivative in a zero cotangent.
    const auto tamed = [&](Val factor, function_ref<Val()> isWild) {
      return t.strongZeros ? select(isZero(ct) & isWild(), factor.like(1), factor) : factor;
    };
    const auto addBoth = [&](Value a, Val toA, Val toLast) {
      t.add(a, toA);
      t.add(last, toLast);
    };
    switch (op.getKind()) {
    case E::add: return addBoth(x, ct, ct);
    case E::sub: return addBoth(x, ct, -ct);
    case E::neg: return t.add(x, -ct);
    case E::mul:
    case E::fma: {
      const Val y = t.b(op->getOperand(1));
      if (t.isLinear(x) && t.isLinear(y)) break;
      if (op.getKind() == E::fma) t.add(last, ct);
      const Val factor = t.isLinear(x) ? y : x;
      return t.add(t.isLinear(x) ? x : y, ct * tamed(factor, [&] { return ~isFinite(factor); }));
    }
    case E::div:
      if (t.isLinear(last)) break;
      return t.add(x, ct / tamed(last, [&] { return isZero(last) | isNan(last); }));
    case E::select:
      if (t.isLinear(x)) break;
      return addBoth(op->getOperand(1), select(x, ct, ct.like(0)), select(x, ct.like(0), ct));
    case E::complex: return addBoth(x, real(ct), -imag(ct));
    case E::real: return t.add(x, complex(ct, ct.like(0)));
    case E::imag: return t.add(x, complex(ct.like(0), -ct));
    case E::conj: return t.add(x, conj(ct));
    case E::stop_gradient: return t.add(x, stopGradient(ct));
    default: break;
    }
    failNotLinear(op);
  }

  static Val batch(Batch& v, Op op) { return v.b.apply(op.getKind(), v.all(op->getOperands())); }
};

struct ConvertRules : Linear {
  using Op = ir::ConvertOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    if (!is_inexact(ct.dtype())) failNotLinear(op);
    t.add(op.getInput(), t.b.convert(ct, op.getInput().getType().getDtype()));
  }
  static Val batch(Batch& v, Op op) {
    return v.b.convert(v(op.getInput()), op.getType().getDtype());
  }
};

/// Linear between complex numbers and pairs of their parts. Other bits have no derivative.
struct BitcastRules : Linear {
  using Op = ir::BitcastOp;

  static bool isFlat(Op op) {
    return real_dtype(op.getInput().getType().getDtype()) != real_dtype(op.getType().getDtype());
  }
  static void transpose(Cotangents& t, Op op, Val ct) {
    if (isFlat(op)) failNotLinear(op);
    t.add(op.getInput(), conj(t.b.bitcast(conj(ct), op.getInput().getType().getDtype())));
  }
  static Val batch(Batch& v, Op op) {
    return v.b.bitcast(v(op.getInput()), op.getType().getDtype());
  }
};

struct ReducePrecisionRules : Linear {
  using Op = ir::ReducePrecisionOp;

  static Val round(Op op, Val x) {
    return x.builder().reducePrecision(x, op.getExponentBitsAttr().getInt(),
                                       op.getMantissaBitsAttr().getInt());
  }
  static void transpose(Cotangents& t, Op op, Val ct) { t.add(op.getInput(), round(op, ct)); }
  static Val batch(Batch& v, Op op) { return round(op, v(op.getInput())); }
};

struct BarrierRules : Linear {
  using Op = ir::BarrierOp;

  /// A barrier that moves `x` between the same places as `op`, if that moves its array.
  static Val moving(Op op, Val x, bool back) {
    const Val result = x.builder().barrier(x);
    if (const auto places = op->getAttrOfType<mlir::ArrayAttr>(ir::moveAttribute)) {
      Value(result).getDefiningOp()->setAttr(
          ir::moveAttribute,
          back ? x.builder().getArrayAttr(llvm::to_vector(llvm::reverse(places))) : places);
    }
    return result;
  }

  static void transpose(Cotangents& t, Op op, Val ct) {
    t.add(op.getInput(), moving(op, ct, true));
  }
  static Val batch(Batch& v, Op op) { return moving(op, v(op.getInput()), false); }
};

} // namespace

Tangent combinerJvp(ir::Combiner combiner, Val x, Val y, Val out, Tangent dx, Tangent dy) {
  return derivative(ir::elementwiseOf(combiner), {x, y}, out, {dx, dy});
}

void loadElementwiseRules(mlir::MLIRContext* context) {
  for (const ir::ElementwiseInfo& row : ir::allElementwise())
    mlir::OperationName(row.opName, context).attachInterface<RulesModel<ElementwiseRules>>();
  attachRules<ConvertRules, BitcastRules, ReducePrecisionRules, BarrierRules>(context);
}

} // namespace top::transforms
