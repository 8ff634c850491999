#include <top/dtype.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace top {
namespace {

constexpr std::array<std::string_view, 20> names = {
    "bool", "i8",  "i16", "i32", "i64",  "u8",   "u16",  "u32",  "u64",  "f16",
    "bf16", "f32", "f64", "c64", "c128", "q8_0", "q8_1", "q4_0", "q4_k", "q6_k"};
static_assert(names.size() == static_cast<std::size_t>(q6_k) + 1);

} // namespace

std::string_view to_string(DType type) { return names.at(static_cast<std::size_t>(type)); }

std::optional<DType> parse_dtype(std::string_view name) {
  for (std::size_t i = 0; i < names.size(); ++i)
    if (names[i] == name) return static_cast<DType>(i);
  return std::nullopt;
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
  const int fraction_bits = type == bf16 ? 7 : 10;
  const int bias = type == bf16 ? 127 : 15;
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
