#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace top {

/// An element type. A bool is one byte holding 0 or 1; a complex number is its real part, then
/// its imaginary part. The last five are GGML's block-quantised types, in which each run of
/// `block_size` values along the last axis shares its bytes.
enum class DType : std::uint8_t {
  bool_,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64,
  c64,
  c128,
  q8_0,
  q8_1,
  q4_0,
  q4_k,
  q6_k
};
using enum DType;

constexpr bool is_signed(DType type) { return type >= i8 && type <= i64; }
constexpr bool is_unsigned(DType type) { return type >= u8 && type <= u64; }
constexpr bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }
/// True of the real floating-point types.
constexpr bool is_floating(DType type) { return type >= f16 && type <= f64; }
constexpr bool is_complex(DType type) { return type == c64 || type == c128; }
/// True of the types that have derivatives: floating-point and complex.
constexpr bool is_inexact(DType type) { return is_floating(type) || is_complex(type); }
constexpr bool is_quantized(DType type) { return type >= q8_0; }

/// The type of each part of a complex type; any other type is its own.
constexpr DType real_dtype(DType type) {
  if (!is_complex(type)) return type;
  return type == c64 ? f32 : f64;
}

/// How many values a block holds. It is 1 for a type that is not quantised.
constexpr std::int64_t block_size(DType type) {
  if (!is_quantized(type)) return 1;
  return type == q4_k || type == q6_k ? 256 : 32;
}

/// Bytes per element, or per block of a quantised type.
constexpr std::size_t itemsize(DType type) {
  switch (type) {
  case bool_:
  case i8:
  case u8: return 1;
  case i16:
  case u16:
  case f16:
  case bf16: return 2;
  case i32:
  case u32:
  case f32: return 4;
  case i64:
  case u64:
  case f64:
  case c64: return 8;
  case c128: return 16;
  case q8_0: return 34;
  case q8_1: return 36;
  case q4_0: return 18;
  case q4_k: return 144;
  case q6_k: return 210;
  }
  return 0;
}

/// What the address of an array must be a multiple of.
constexpr std::size_t alignment_of(DType type) {
  return itemsize(is_quantized(type) ? f16 : real_dtype(type));
}

/// `bool`, `i32`, `f32`, `c64` and so on.
std::string_view to_string(DType type);
std::optional<DType> parse_dtype(std::string_view name);

/// The C++ types that are elements of arrays.
template <class T>
concept Element = std::integral<T> || std::same_as<T, float> || std::same_as<T, double> ||
                  std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

template <Element T>
inline constexpr DType dtype_of = [] {
  for (DType type : {bool_, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, c64, c128}) {
    const bool same_class =
        (type == bool_) == std::same_as<T, bool> && is_signed(type) == std::signed_integral<T> &&
        is_floating(type) == std::floating_point<T> && is_complex(type) == std::is_class_v<T>;
    if (same_class && itemsize(type) == sizeof(T)) return type;
  }
  return bool_;
}();

/// The value of the bits of an `f16` or a `bf16`.
float half_to_float(DType type, std::uint16_t bits);
/// The bits of the nearest `f16` or `bf16`, with ties to even.
std::uint16_t half_from_double(DType type, double value);

} // namespace top
