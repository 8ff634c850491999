#include <top/error.h>
#include <top/runtime/elements.h>

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace top {

static_assert(std::ranges::all_of(dtypes::table, [](const dtypes::Info& row) {
  return &dtypes::info(row.dtype) == &row;
}));

namespace {

using dtypes::Specials;

/// The bit above a float's magnitude, which is its sign if it has one.
int sign_bit(const dtypes::Info& row) { return 1 << (row.exponent_bits + row.fraction_bits); }

/// The bits of the greatest finite number.
int largest_code(const dtypes::Info& row) {
  if (row.specials == Specials::ieee) return sign_bit(row) - (1 << row.fraction_bits) - 1;
  return sign_bit(row) - (row.specials == Specials::one_nan ? 2 : 1);
}

int least_exponent(const dtypes::Info& row) {
  return (dtypes::has_zero(row.dtype) ? 1 : 0) - row.bias;
}

/// The bits of the nearest magnitude, which may be beyond those of the finite numbers.
int nearest_code(const dtypes::Info& row, double value) {
  if (value == 0) return 0;
  const int exponent = std::max(std::ilogb(value), least_exponent(row));
  if (exponent > 1 << row.exponent_bits) return sign_bit(row);
  // The leading one of the significand, and any carry out of rounding, add to the exponent field.
  const auto significand =
      static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), row.fraction_bits - exponent)));
  return std::max((exponent + row.bias - 1) * (1 << row.fraction_bits) + significand, 0);
}

/// True of negative numbers where there is no sign, and of zero where there is none.
bool is_below_range(DType type, double value) {
  return (value < 0 && !dtypes::has_sign(type)) || (value == 0 && !dtypes::has_zero(type));
}

} // namespace

std::string_view to_string(DType type) {
  return dtypes::table.at(static_cast<std::size_t>(type)).name;
}

std::optional<DType> parse_dtype(std::string_view name) {
  return dtypes::find(&dtypes::Info::name, name);
}

dtypes::Limits dtypes::limits(DType type) {
  if (!is_floating(type))
    throw Error(ErrorKind::dtype_mismatch,
                fmt::format("needs a floating-point dtype, but got {}", to_string(type)));
  const Info& row = info(type);
  const double epsilon = std::ldexp(1.0, -row.fraction_bits);
  const double smallest = std::ldexp(1.0, least_exponent(row));
  const double largest =
      is_narrow(type) ? decode(type, largest_code(row)) : std::ldexp(2 - epsilon, row.bias);
  return {epsilon, smallest, largest, has_sign(type) ? -largest : decode(type, 0)};
}

float dtypes::decode(DType type, std::uint16_t code) {
  if (is_half(type)) return half_to_float(type, code);
  const Info& row = info(type);
  const int magnitude = code & (sign_bit(row) - 1);
  const bool negative = has_sign(type) && (code & sign_bit(row)) != 0;
  if (row.specials == Specials::nan_for_minus_zero && negative && magnitude == 0) return NAN;
  const int exponent = std::max((magnitude >> row.fraction_bits) - row.bias, least_exponent(row));
  const int significand = magnitude - (exponent + row.bias - 1) * (1 << row.fraction_bits);
  auto size = static_cast<float>(std::ldexp(significand, exponent - row.fraction_bits));
  if (magnitude > largest_code(row))
    size = has_infinity(type) && magnitude == largest_code(row) + 1 ? INFINITY : NAN;
  return negative ? -size : size;
}

std::uint16_t dtypes::encode(DType type, double value) {
  const Info& row = info(type);
  const int largest = largest_code(row);
  const int sign = std::signbit(value) && has_sign(type) ? sign_bit(row) : 0;
  const bool is_nan = std::isnan(value) || is_below_range(type, value);
  const int code = is_nan ? largest + 1 : std::min(nearest_code(row, value), largest + 1);
  switch (row.specials) {
  case Specials::ieee: return sign | code | (is_nan ? 1 << (row.fraction_bits - 1) : 0);
  case Specials::one_nan: return sign | code;
  // One more than the greatest magnitude is the sign bit alone.
  case Specials::nan_for_minus_zero: return code == 0 ? 0 : sign | code;
  case Specials::none: break;
  }
  return is_nan ? sign_bit(row) : sign | std::min(code, largest);
}

bool dtypes::in_range(DType type, double value) {
  if (std::isnan(value)) return info(type).specials != Specials::none;
  if (std::isinf(value)) return has_infinity(type);
  return !is_below_range(type, value) &&
         nearest_code(info(type), value) <= largest_code(info(type));
}

void dtypes::fail_no_elements(DType type) {
  throw Error(ErrorKind::dtype_mismatch,
              fmt::format("the quantised {} has no single elements; use quantize and dequantize",
                          to_string(type)));
}

float half_to_float(DType type, std::uint16_t bits) {
  if (type == bf16) return std::bit_cast<float>(std::uint32_t{bits} << 16);
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t exponent = (bits >> 10) & 0x1fU;
  const std::uint32_t fraction = bits & 0x3ffU;
  if (exponent == 0) return static_cast<float>(fraction) * (sign != 0 ? -0x1p-24F : 0x1p-24F);
  const std::uint32_t rebiased = exponent == 0x1f ? 0xff : exponent + 127 - 15;
  return std::bit_cast<float>(sign | rebiased << 23 | fraction << 13);
}

std::uint16_t half_from_double(DType type, double value) { return dtypes::encode(type, value); }

} // namespace top
