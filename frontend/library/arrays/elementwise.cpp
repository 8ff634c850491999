#include "core/operation.h"

#include <top/creation.h>
#include <top/elementwise.h>

#include <numbers>

namespace top {
using namespace detail;

namespace {

using Kind = ir::Elementwise;

/// Sums and products of bools stay bools.
Kind logical(Kind kind) {
  switch (kind) {
  case Kind::add:
  case Kind::max: return Kind::or_;
  case Kind::mul:
  case Kind::min: return Kind::and_;
  default: return kind;
  }
}

Array promoted(const char* name, Kind kind, Where where, llvm::ArrayRef<Array> operands) {
  return operation(name, where, [&] {
    const Type type = promote(operands);
    return apply(type.dtype == bool_ ? logical(kind) : kind, operands, type);
  });
}
Array promoted(const char* name, Kind kind, const Operand& x) {
  return promoted(name, kind, x.where(), x);
}
Array promoted(const char* name, Kind kind, const Operand& a, const Operand& b) {
  return promoted(name, kind, a.where(), {a, b});
}

Array floating(const char* name, Kind kind, const Operand& x) {
  return operation(name, x.where(), [&] { return apply(kind, x, inexact(Type::of(x))); });
}
Array floating(const char* name, Kind kind, const Operand& a, const Operand& b) {
  return operation(name, a.where(), [&] { return apply(kind, {a, b}, inexact(promote({a, b}))); });
}

Kind kind_named(const char* op) {
  const std::optional<Kind> kind = ir::symbolizeElementwise(op);
  if (!kind) fail(ErrorKind::internal, "there is no elementwise op {}", op);
  return *kind;
}

Array boolean(const char* name, Kind kind, const Operand& a, const Operand& b) {
  return operation(name, a.where(), [&] { return apply(kind, {a, b}, {bool_, false}); });
}

/// For an op that is the identity on the dtypes that it does not take.
Array if_defined(const char* name, Kind kind, const Operand& x) {
  return operation(name, x.where(), [&]() -> Array {
    if (!ir::infoOf(kind).accepts(x.dtype())) return x;
    return apply(kind, x, Type::of(x));
  });
}

Array integer_power(Array base, std::int64_t exponent) {
  if (exponent == 0) return cast(ones_like(base), Type::of(base));
  if (exponent < 0) return 1 / integer_power(base, -exponent);
  const Array half = exponent == 1 ? base : integer_power(base * base, exponent / 2);
  return exponent % 2 == 1 && exponent > 1 ? half * base : half;
}

Array all_false(const Array& x) { return zeros(x.shape(), bool_); }

} // namespace

Array convert(const Operand& x, DType dtype) {
  return operation("convert", x.where(), [&] { return converted(x, {dtype, false}); });
}

Array bitcast(const Operand& x, DType dtype) {
  return operation("bitcast", x.where(), [&] { return wrap(builder().bitcast(value(x), dtype)); });
}

//===--- Arithmetic ---===//

Array add(const Operand& a, const Operand& b) { return promoted("add", Kind::add, a, b); }
Array sub(const Operand& a, const Operand& b) { return promoted("sub", Kind::sub, a, b); }
Array mul(const Operand& a, const Operand& b) { return promoted("mul", Kind::mul, a, b); }
Array div(const Operand& a, const Operand& b) { return promoted("div", Kind::div, a, b); }
Array rem(const Operand& a, const Operand& b) { return promoted("rem", Kind::rem, a, b); }
Array subtract(const Operand& a, const Operand& b) { return promoted("subtract", Kind::sub, a, b); }
Array multiply(const Operand& a, const Operand& b) { return promoted("multiply", Kind::mul, a, b); }
Array maximum(const Operand& a, const Operand& b) { return promoted("maximum", Kind::max, a, b); }
Array minimum(const Operand& a, const Operand& b) { return promoted("minimum", Kind::min, a, b); }
Array divide(const Operand& a, const Operand& b) { return floating("divide", Kind::div, a, b); }
Array nextafter(const Operand& a, const Operand& b) {
  return floating("nextafter", Kind::next_after, a, b);
}
Array neg(const Operand& x) { return promoted("neg", Kind::neg, x); }
Array negative(const Operand& x) { return promoted("negative", Kind::neg, x); }
Array sign(const Operand& x) { return promoted("sign", Kind::sign, x); }
Array abs(const Operand& x) { return if_defined("abs", Kind::abs, x); }
Array floor(const Operand& x) { return if_defined("floor", Kind::floor, x); }
Array ceil(const Operand& x) { return if_defined("ceil", Kind::ceil, x); }
Array round(const Operand& x) { return if_defined("round", Kind::round_even, x); }
Array real(const Operand& x) { return if_defined("real", Kind::real, x); }
Array conj(const Operand& x) { return if_defined("conj", Kind::conj, x); }

Array floor_divide(const Operand& a, const Operand& b) {
  return operation("floor_divide", a.where(), [&]() -> Array {
    const Array rest = rem(a, b);
    const Array past = (rest != 0) & ((rest < 0) != (b < 0));
    if (is_integer(rest.dtype())) return div(a, b) - cast(past, Type::of(rest));
    const Array quotient = (a - rest) / b - cast(past, Type::of(rest));
    return where(b == 0, a / b, round(quotient));
  });
}

Array remainder(const Operand& a, const Operand& b) {
  return operation("remainder", a.where(), [&]() -> Array {
    const Array rest = rem(a, b);
    return where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest);
  });
}

Array pow(const Operand& a, const Operand& b) {
  return operation("pow", a.where(), [&]() -> Array { // Each product rounds, so past this the
                                                      // general function is the more accurate.
    constexpr std::int64_t longest_product = 16;
    const Type type = promote({a, b});
    if (is_literal(b) && b.dtype() == i64) {
      const auto exponent = b.item<std::int64_t>();
      if (exponent < 0 && !is_inexact(type.dtype)) {
        fail(ErrorKind::invalid_argument, "an integer cannot be raised to the power {}", exponent);
      }
      if (exponent >= -longest_product && exponent <= longest_product)
        return integer_power(cast(a, type), exponent);
    }
    return apply(Kind::pow, {a, b}, type);
  });
}

Array power(const Operand& a, const Operand& b) {
  return operation("power", a.where(), [&] { return pow(a, b); });
}

Array square(const Operand& x) {
  return operation("square", x.where(), [&]() -> Array { return x * x; });
}

Array reciprocal(const Operand& x) {
  return operation("reciprocal", x.where(), [&]() -> Array { return 1 / x; });
}

Array trunc(const Operand& x) {
  return operation("trunc", x.where(), [&]() -> Array { return where(x < 0, ceil(x), floor(x)); });
}

Array copysign(const Operand& a, const Operand& b) {
  return operation("copysign", a.where(), [&]() -> Array {
    const Array magnitude = abs(cast(a, inexact(promote({a, b}))));
    return where(signbit(b), -magnitude, magnitude);
  });
}

//===--- Choice ---===//

Array where(const Operand& condition, const Operand& if_true, const Operand& if_false) {
  return operation("where", condition.where(), [&] {
    return apply(Kind::select, {condition, if_true, if_false}, promote({if_true, if_false}));
  });
}

Array select(const Operand& condition, const Operand& if_true, const Operand& if_false) {
  return operation("select", condition.where(), [&] {
    if (condition.dtype() != bool_) {
      fail(ErrorKind::dtype_mismatch, "the condition must be of bools, but is {}",
           condition.spec());
    }
    return where(condition, if_true, if_false);
  });
}

Array clip(const Operand& x, const Operand& low, const Operand& high) {
  return operation("clip", x.where(), [&] { return minimum(maximum(x, low), high); });
}

Array fma(const Operand& a, const Operand& b, const Operand& c) {
  return operation("fma", a.where(),
                   [&] { return apply(Kind::fma, {a, b, c}, inexact(promote({a, b, c}))); });
}

Array clamp(const Operand& low, const Operand& x, const Operand& high) {
  return promoted("clamp", Kind::clamp, x.where(), {low, x, high});
}

//===--- Comparisons and logic ---===//

Array compare(const Operand& a, const Operand& b, Comparison comparison) {
  constexpr Kind kinds[] = {Kind::eq, Kind::ne, Kind::lt, Kind::le, Kind::gt, Kind::ge};
  return promoted("compare", kinds[static_cast<int>(comparison)], a, b);
}

Array equal(const Operand& a, const Operand& b) { return promoted("equal", Kind::eq, a, b); }
Array not_equal(const Operand& a, const Operand& b) {
  return promoted("not_equal", Kind::ne, a, b);
}
Array less(const Operand& a, const Operand& b) { return promoted("less", Kind::lt, a, b); }
Array less_equal(const Operand& a, const Operand& b) {
  return promoted("less_equal", Kind::le, a, b);
}
Array greater(const Operand& a, const Operand& b) { return promoted("greater", Kind::gt, a, b); }
Array greater_equal(const Operand& a, const Operand& b) {
  return promoted("greater_equal", Kind::ge, a, b);
}
Array bitwise_and(const Operand& a, const Operand& b) {
  return promoted("bitwise_and", Kind::and_, a, b);
}
Array bitwise_or(const Operand& a, const Operand& b) {
  return promoted("bitwise_or", Kind::or_, a, b);
}
Array bitwise_xor(const Operand& a, const Operand& b) {
  return promoted("bitwise_xor", Kind::xor_, a, b);
}
Array left_shift(const Operand& a, const Operand& b) {
  return promoted("left_shift", Kind::shl, a, b);
}
Array logical_and(const Operand& a, const Operand& b) {
  return boolean("logical_and", Kind::and_, a, b);
}
Array logical_or(const Operand& a, const Operand& b) {
  return boolean("logical_or", Kind::or_, a, b);
}
Array logical_xor(const Operand& a, const Operand& b) {
  return boolean("logical_xor", Kind::xor_, a, b);
}
Array bitwise_not(const Operand& x) { return promoted("bitwise_not", Kind::not_, x); }
Array population_count(const Operand& x) { return promoted("population_count", Kind::popcount, x); }
Array clz(const Operand& x) { return promoted("clz", Kind::clz, x); }

Array logical_not(const Operand& x) {
  return operation("logical_not", x.where(),
                   [&]() -> Array { return apply(Kind::not_, x, {bool_, false}); });
}

Array right_shift(const Operand& a, const Operand& b) {
  return operation("right_shift", a.where(), [&]() -> Array {
    const Type type = promote({a, b});
    return apply(is_signed(type.dtype) ? Kind::ashr : Kind::lshr, {a, b}, type);
  });
}

Array isnan(const Operand& x) {
  return operation("isnan", x.where(), [&]() -> Array { return not_equal(x, x); });
}

Array isinf(const Operand& x) {
  return operation("isinf", x.where(), [&]() -> Array {
    if (is_complex(x.dtype())) return isinf(real(x)) | isinf(imag(x));
    return is_floating(x.dtype()) ? abs(x) == std::numeric_limits<double>::infinity()
                                  : all_false(x);
  });
}

Array isfinite(const Operand& x) {
  return operation("isfinite", x.where(), [&]() -> Array {
    if (is_complex(x.dtype())) return isfinite(real(x)) & isfinite(imag(x));
    return is_floating(x.dtype()) ? apply(Kind::is_finite, x, Type::of(x)) : ~all_false(x);
  });
}

Array signbit(const Operand& x) {
  return operation("signbit", x.where(), [&]() -> Array {
    if (is_complex(x.dtype())) fail(ErrorKind::dtype_mismatch, "not defined for {}", x.dtype());
    if (!is_floating(x.dtype())) return x < 0;
    const Array number = dtypes::has_infinity(x.dtype()) ? Array(x) : convert(x, f32);
    return bitcast(number,
                   dtypes::with_bits(dtypes::Kind::signed_, dtypes::bits(number.dtype())).value()) <
           0;
  });
}

Array isclose(const Operand& a, const Operand& b, double rtol, double atol) {
  return operation("isclose", a.where(), [&] {
    const Type type = inexact(promote({a, b}));
    const Array x = cast(a, type), y = cast(b, type);
    return (x == y) | (isfinite(y) & (abs(x - y) <= atol + rtol * abs(y)));
  });
}

//===--- Complex numbers ---===//

Array complex(const Operand& real, const Operand& imag) {
  return floating("complex", Kind::complex, real, imag);
}

Array imag(const Operand& x) {
  return operation("imag", x.where(), [&]() -> Array {
    return is_complex(x.dtype()) ? apply(Kind::imag, x, Type::of(x)) : zeros_like(x);
  });
}

Array angle(const Operand& x) {
  return operation("angle", x.where(), [&]() -> Array { return atan2(imag(x), real(x)); });
}

//===--- Transcendental functions ---===//

Array detail::apply_floating(const char* op, const Operand& x) {
  return floating(op, kind_named(op), x);
}
Array detail::apply_floating(const char* op, const Operand& a, const Operand& b) {
  return floating(op, kind_named(op), a, b);
}

Array log10(const Operand& x) {
  return operation("log10", x.where(), [&]() -> Array { return log(x) / std::numbers::ln10; });
}

Array hypot(const Operand& a, const Operand& b) {
  return operation("hypot", a.where(), [&]() -> Array {
    const Type type = inexact(promote({a, b}));
    const Type wide{dtypes::widened(type.dtype), type.weak};
    return cast(abs(complex(cast(a, wide), cast(b, wide))), type);
  });
}

Array stop_gradient(const Operand& x) { return promoted("stop_gradient", Kind::stop_gradient, x); }

//===--- Operators ---===//

Array operator+(const Operand& a, const Operand& b) { return add(a, b); }
Array operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
Array operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
Array operator/(const Operand& a, const Operand& b) { return divide(a, b); }
Array operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
Array operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
Array operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
Array operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
Array operator<<(const Operand& a, const Operand& b) { return left_shift(a, b); }
Array operator>>(const Operand& a, const Operand& b) { return right_shift(a, b); }
Array operator==(const Operand& a, const Operand& b) { return equal(a, b); }
Array operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
Array operator<(const Operand& a, const Operand& b) { return less(a, b); }
Array operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
Array operator>(const Operand& a, const Operand& b) { return greater(a, b); }
Array operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }
Array operator+(const Operand& a) { return Array(a); }
Array operator-(const Operand& a) { return negative(a); }
Array operator~(const Operand& a) { return bitwise_not(a); }
Array Array::operator!() const { return logical_not({*this, Call::last_where()}); }

Array& Array::operator+=(const Operand& b) & { return *this = Operand(*this, b.where()) + b; }
Array& Array::operator-=(const Operand& b) & { return *this = Operand(*this, b.where()) - b; }
Array& Array::operator*=(const Operand& b) & { return *this = Operand(*this, b.where()) * b; }
Array& Array::operator/=(const Operand& b) & { return *this = Operand(*this, b.where()) / b; }
Array& Array::operator%=(const Operand& b) & { return *this = Operand(*this, b.where()) % b; }
Array& Array::operator&=(const Operand& b) & { return *this = Operand(*this, b.where()) & b; }
Array& Array::operator|=(const Operand& b) & { return *this = Operand(*this, b.where()) | b; }
Array& Array::operator^=(const Operand& b) & { return *this = Operand(*this, b.where()) ^ b; }
Array& Array::operator<<=(const Operand& b) & { return *this = Operand(*this, b.where()) << b; }
Array& Array::operator>>=(const Operand& b) & { return *this = Operand(*this, b.where()) >> b; }

} // namespace top
