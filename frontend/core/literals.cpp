#include "core/literals.h"

#include "core/floats.h"
#include "core/host.h"

#include <top/elementwise.h>

#include <cmath>

namespace top::detail {
namespace {

using Kind = ir::Elementwise;

template <Element T>
T read(const Buffer& scalar) {
  return host::convert(scalar, dtype_of<T>).template elements<T>()[0];
}

bool is_comparison(Kind kind) {
  return llvm::is_contained({Kind::eq, Kind::ne, Kind::lt, Kind::le, Kind::gt, Kind::ge}, kind);
}

//===--- Integers ---===//

/// The first of some integers in main memory that is outside the range.
std::optional<std::string> first_outside(const Buffer& integers, IntegerRange range) {
  const auto search = [&]<class T>(T) -> std::optional<std::string> {
    const Buffer wide = host::convert(integers, dtype_of<T>);
    for (const T number : wide.elements<T>()) {
      if (std::cmp_less(number, range.least) || std::cmp_greater(number, range.most))
        return std::to_string(number);
    }
    return std::nullopt;
  };
  return is_unsigned(integers.dtype()) ? search(std::uint64_t()) : search(std::int64_t());
}

bool is_sure_to_fit(const Array& x, DType dtype) {
  if (!is_integer(x.dtype()) || x.dtype() == dtype) return true;
  const IntegerRange range = IntegerRange::of(dtype);
  return is_literal(x) ? !first_outside(Access::buffer(x), range)
                       : range.contains(IntegerRange::of(x.dtype()));
}

/// The values of an operand for which the op has a result in `dtype`, barring overflow.
IntegerRange allowed_for(Kind kind, std::size_t position, DType dtype) {
  const IntegerRange held = IntegerRange::of(dtype);
  if (is_comparison(kind)) return {};
  if (kind == Kind::clamp) {
    if (position == 1) return IntegerRange::of(dtype == u64 ? u64 : i64);
    kind = position == 0 ? Kind::max : Kind::min;
  }
  switch (kind) {
  case Kind::min: return {held.least, std::max<std::uint64_t>(held.most, INT64_MAX)};
  case Kind::max: return {INT64_MIN, held.most};
  // Adding -1 to an unsigned integer subtracts 1, and ~7 masks its low bits.
  case Kind::add:
  case Kind::sub:
    if (is_signed(dtype)) return held;
    return {dtype == u64 ? INT64_MIN : -static_cast<std::int64_t>(held.most), held.most};
  case Kind::and_: return is_unsigned(dtype) ? IntegerRange() : held;
  default: return held;
  }
}

/// Whether the low bits of the result depend only on the low bits of the operands.
bool is_modular(Kind kind) {
  return llvm::is_contained(
      {Kind::add, Kind::sub, Kind::mul, Kind::and_, Kind::or_, Kind::xor_, Kind::select}, kind);
}

/// Applies an op to a mix of u64 and signed integers, which no one dtype holds. Each operand is
/// split into a sign and a u64, since a negative number is less than every u64.
ir::Val apply_in_u64(Kind kind, llvm::ArrayRef<Array> operands, const Shape& shape) {
  ir::Builder& b = builder();
  ir::Values inputs, signs;
  for (const Array& operand : operands) {
    ir::Val x = value(operand);
    ir::Val sign = b.scalar(i8, 0);
    if (is_signed(x.dtype())) {
      const ir::Val negative = x < x.like(0);
      sign = b.select(negative, b.scalar(i8, -1), sign);
      x = b.select(negative, x.like(0), x);
    }
    inputs.push_back(b.broadcastTo(b.convert(x, u64), shape));
    signs.push_back(b.broadcastTo(sign, shape));
  }
  const ir::Val result = b.apply(kind, inputs);
  if (!is_comparison(kind)) return result;
  return b.select(b.apply(Kind::eq, signs), result, b.apply(kind, signs));
}

ir::Val apply_to_integers(Kind kind, llvm::ArrayRef<Array> operands, DType dtype,
                          const Shape& shape) {
  bool fit = true, has_u64 = false;
  for (auto [position, operand] : llvm::enumerate(operands)) {
    has_u64 |= operand.dtype() == u64;
    if (is_sure_to_fit(operand, dtype) || (kind == Kind::select && position == 0)) continue;
    fit = false;
    check_narrowing(operand,
                    {dtype, allowed_for(kind, position, dtype), Call::name(), Call::where()});
  }
  if (fit || is_modular(kind)) return {};
  if (is_comparison(kind) && has_u64) return apply_in_u64(kind, operands, shape);
  if (dtype == u64) {
    const bool orders = kind == Kind::min || kind == Kind::max || kind == Kind::clamp;
    return orders ? apply_in_u64(kind, operands, shape) : ir::Val();
  }
  ir::Builder& b = builder();
  ir::Values inputs;
  for (const Array& operand : operands)
    inputs.push_back(b.broadcastTo(converted_value(operand, i64), shape));
  return b.apply(kind, inputs);
}

//===--- Floats ---===//

/// Whether `number` is in the normal range of `dtype`, or is a zero, infinity or NaN that it has.
/// For a comparison a subnormal will do too: it has lost digits, but an element can still equal it.
bool keeps(DType dtype, std::complex<double> number, bool compared) {
  if (dtypes::is_minifloat(dtype) && !dtypes::in_range(dtype, number.real())) return false;
  const double magnitude = std::abs(number);
  const dtypes::Limits limits = dtypes::limits(real_dtype(dtype));
  const double least = compared ? limits.smallest * limits.epsilon : limits.smallest;
  return magnitude == 0 || !std::isfinite(magnitude) ||
         (magnitude >= least && magnitude <= limits.largest);
}

/// f16 ends at 65,504, which is an ordinary count or scale, and minifloats end sooner or lack a
/// sign. They all compute in f32 anyway.
bool has_short_range(DType dtype) { return dtype == f16 || dtypes::is_minifloat(dtype); }

/// The narrowest dtype, from `dtype` up, whose range has room for the operand.
DType room_for(const Array& x, DType dtype, bool compared) {
  if (!x.is_weak() || x.rank() > 0 || x.dtype() == dtype || x.dtype() == bool_) return dtype;
  if (!is_literal(x)) return has_short_range(dtype) ? f32 : dtype;
  const auto number = read<std::complex<double>>(Access::buffer(x));
  if (keeps(dtype, number, compared)) return dtype;
  if (has_short_range(dtype) && keeps(f32, number, compared)) return f32;
  return is_complex(dtype) ? c128 : f64;
}

/// A weak scalar as an f32. If it is in the range of `dtype`, it is first rounded to that, as a
/// literal would be.
ir::Val beyond_range(const Array& x, DType dtype, bool compared) {
  ir::Builder& b = builder();
  const dtypes::Limits limits = dtypes::limits(dtype);
  const ir::Val wide = converted_value(x, f32);
  const ir::Val magnitude = dtypes::has_sign(dtype) ? b.apply(Kind::abs, {wide}) : wide;
  const ir::Val kept = (magnitude >= wide.like(limits.smallest * (compared ? limits.epsilon : 1))) &
                       (magnitude <= wide.like(limits.largest));
  return b.select(kept, b.convert(converted_value(x, dtype), f32), wide);
}

ir::Val apply_to_floats(Kind kind, llvm::ArrayRef<Array> operands, DType dtype,
                        const Shape& shape) {
  // Only arithmetic and comparisons gain from a wider dtype. The result of any other op is the
  // rounded operand itself, or depends on the dtype.
  const bool compared = is_comparison(kind);
  if (!compared &&
      !llvm::is_contained(
          {Kind::add, Kind::sub, Kind::mul, Kind::div, Kind::rem, Kind::pow, Kind::atan2}, kind)) {
    return {};
  }
  DType wide = dtype;
  for (const Array& operand : operands)
    if (const DType room = room_for(operand, dtype, compared); itemsize(room) > itemsize(wide))
      wide = room;
  if (wide == dtype) return {};
  ir::Builder& b = builder();
  ir::Values inputs;
  for (const Array& operand : operands) {
    const bool unknown = !is_literal(operand) && room_for(operand, dtype, compared) != dtype;
    const ir::Val x =
        unknown ? beyond_range(operand, dtype, compared) : converted_value(operand, wide);
    inputs.push_back(b.broadcastTo(b.convert(x, wide), shape));
  }
  return b.apply(kind, inputs);
}

} // namespace

void check_narrowing(const Array& x, const Narrowing& use) {
  if (!x.is_weak() || !is_integer(x.dtype())) return;
  if (use.allowed.contains(IntegerRange::of(x.dtype()))) return;
  if (const Tracer* tracer = Access::tracer(x)) Scope::of(*tracer).note_narrowing(*tracer, use);
  // Checks the value now if it is cheap to read. Evaluating a traced array of several elements
  // would compute it twice, and reading one on a device would wait for that device.
  const Buffer known = x.size() == 1 ? try_evaluate(x) : Access::buffer(x);
  if (!known || known.memory()) return;
  const std::optional<std::string> outside = first_outside(known, use.allowed);
  if (!outside) return;
  const IntegerRange held = IntegerRange::of(use.dtype);
  throw Error(ErrorKind::invalid_argument,
              fmt::format("{}: {} does not fit {}, which holds {} to {}; use astype to widen the "
                          "array, or on the number to wrap it",
                          use.name, *outside, use.dtype, held.least, held.most),
              source_of(use.where));
}

void check_holds(const Array& x, DType dtype) {
  if (x.is_weak() && is_integer(dtype))
    check_narrowing(x, {dtype, IntegerRange::of(dtype), Call::name(), Call::where()});
}

void check_addend(const Array& x, DType dtype) {
  if (x.is_weak() && is_integer(dtype))
    check_narrowing(x, {dtype, allowed_for(Kind::add, 1, dtype), Call::name(), Call::where()});
}

void check_fills(const Array& x, DType dtype) {
  check_holds(x, dtype);
  if (!is_literal(x) || !is_inexact(x.dtype()) || is_complex(dtype) || dtype == bool_) return;
  const auto number = read<std::complex<double>>(Access::buffer(x));
  bool fits = number.imag() == 0;
  if (is_integer(dtype)) {
    const IntegerRange held = IntegerRange::of(dtype);
    fits &= number.real() == std::trunc(number.real()) &&
            number.real() >= static_cast<double>(held.least) &&
            number.real() < static_cast<double>(held.most) + 1;
  }
  if (!fits) {
    fail(ErrorKind::invalid_argument,
         "{} does not fit {}; choose another dtype, or use astype on the number", x, dtype);
  }
}

ir::Val apply_exactly(Kind kind, llvm::ArrayRef<Array> operands, DType dtype, const Shape& shape) {
  ir::Val result;
  if (is_inexact(dtype)) {
    const auto integer = [](const Array& x) { return is_integer(x.dtype()); };
    // u64 and a signed integer promote to f64, which would make neighbours equal.
    result = is_comparison(kind) && llvm::all_of(operands, integer)
                 ? apply_in_u64(kind, operands, shape)
                 : apply_to_floats(kind, operands, dtype, shape);
  } else if (is_integer(dtype)) {
    result = apply_to_integers(kind, operands, dtype, shape);
  }
  return !result || is_comparison(kind) ? result : builder().convert(result, dtype);
}

} // namespace top::detail
