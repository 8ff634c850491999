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

int exponent_bias(DType type) { return (1 << (dtypes::info(type).exponent_bits - 1)) - 1; }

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
  const double epsilon = std::ldexp(1.0, -info(type).fraction_bits);
  const int bias = exponent_bias(type);
  return {epsilon, std::ldexp(1.0, 1 - bias), std::ldexp(2 - epsilon, bias)};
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

std::uint16_t half_from_double(DType type, double value) {
  const int fraction_bits = dtypes::info(type).fraction_bits;
  const int bias = exponent_bias(type);
  const int infinity = (2 * bias + 1) << fraction_bits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | infinity | 1 << (fraction_bits - 1);
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  if (exponent > bias) return sign | infinity;
  // The leading one of the significand, and any carry out of rounding, add to the exponent field.
  const auto significand =
      static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  return sign | (((exponent + bias - 1) << fraction_bits) + significand);
}

} // namespace top
