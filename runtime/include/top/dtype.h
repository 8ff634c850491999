/// @file
/// Element types, and what is known of each.
#pragma once

#include <array>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace top {

/// An element type. A bool is one byte holding 0 or 1; a complex number is its real part, then
/// its imaginary part. Those that start with `q` are GGML's block-quantised types, in which each
/// block of `block_size` values along the last axis shares its bytes. An element of fewer than 8
/// bits takes a byte, as in NumPy's ml_dtypes: the value is in the low bits, and the others are
/// ignored.
///
/// Compiled modules and `top_dtype` hold these numbers, so a new type goes last, whatever its kind.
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
  q6_k,
  f8e4m3fn,
  f8e5m2,
  f8e4m3fnuz,
  f8e5m2fnuz,
  f8e4m3b11fnuz,
  f8e4m3,
  f8e3m4,
  f8e8m0fnu,
  f8e5m3fnu,
  f6e2m3fn,
  f6e3m2fn,
  f4e2m1fn,
  i4,
  u4,
  i2,
  u2
};
// Programs that use this namespace have variables such as `i2` and `u4` of their own, so those four
// dtypes are written `DType::i2` and so on.
/// @cond
using DType::bool_, DType::i8, DType::i16, DType::i32, DType::i64, DType::u8, DType::u16,
    DType::u32, DType::u64, DType::f16, DType::bf16, DType::f32, DType::f64, DType::c64,
    DType::c128, DType::q8_0, DType::q8_1, DType::q4_0, DType::q4_k, DType::q6_k;
using DType::f8e4m3fn, DType::f8e5m2, DType::f8e4m3fnuz, DType::f8e5m2fnuz, DType::f8e4m3b11fnuz,
    DType::f8e4m3, DType::f8e3m4, DType::f8e8m0fnu, DType::f8e5m3fnu, DType::f6e2m3fn,
    DType::f6e3m2fn, DType::f4e2m1fn;
/// @endcond

/// The table of dtypes, from which all that Top knows of their layout and names follows.
namespace dtypes {

/// What sort of number a dtype holds.
enum class Kind : std::uint8_t { boolean, signed_, unsigned_, floating, complex, quantized };

/// Which bits of a float are not finite numbers.
enum class Specials : std::uint8_t {
  ieee,               ///< The greatest exponent is for infinity and NaN.
  one_nan,            ///< All ones, apart from any sign, is NaN. There is no infinity.
  nan_for_minus_zero, ///< The sign bit alone is NaN. There is no infinity, and one zero.
  none                ///< Every value is finite.
};

/// One row of the table. A name or number is absent where that format lacks the dtype.
struct Info {
  DType dtype;           ///< Its position in the table.
  std::string_view name; ///< Top's own.
  Kind kind;             ///< What sort of number it holds.
  int bytes;             ///< Of an element, or of a block.
  int block;             ///< The values in a block, or 1.
  int exponent_bits;     ///< Of a float, or of each part of a complex number.
  int fraction_bits;     ///< Likewise, without the leading one.

  /// NumPy's code. It has no bf16, and saves the one of ml_dtypes as two raw bytes.
  std::optional<std::string_view> npy;
  std::optional<std::string_view> safetensors; ///< In the header of such a file.
  std::optional<std::string_view> mlir;        ///< As StableHLO spells the element type.
  std::optional<std::uint32_t> gguf;           ///< GGML's `ggml_type`.
  std::optional<int> jax;                      ///< In the files of `jax.export`.
  std::optional<int> dlpack;                   ///< `DLDataTypeCode`, which the width completes.
  std::optional<int> cublas;                   ///< `cudaDataType`, if Top passes it to cuBLAS.
  std::optional<int> rocblas;                  ///< `rocblas_datatype`, likewise.

  int bits = 8 * bytes;                    ///< Of the value, which may not fill its byte.
  int bias = (1 << exponent_bits) / 2 - 1; ///< Of a float's exponent.
  Specials specials = Specials::ieee;      ///< Of a float.
};

/// Every dtype, in the order of their numbers.
inline constexpr auto table = [] {
  using enum Kind;
  using enum Specials;
  // clang-format off
  return std::to_array<Info>({
  {bool_, "bool", boolean,   1,   1,   0,  0,  "b1",  "BOOL", "i1",           {}, 0,  6,  {}, {}},
  {i8,    "i8",   signed_,   1,   1,   0,  0,  "i1",  "I8",   "i8",           24, 1,  0,  {}, {}},
  {i16,   "i16",  signed_,   2,   1,   0,  0,  "i2",  "I16",  "i16",          25, 2,  0,  {}, {}},
  {i32,   "i32",  signed_,   4,   1,   0,  0,  "i4",  "I32",  "i32",          26, 3,  0,  {}, {}},
  {i64,   "i64",  signed_,   8,   1,   0,  0,  "i8",  "I64",  "i64",          27, 4,  0,  {}, {}},
  {u8,    "u8",   unsigned_, 1,   1,   0,  0,  "u1",  "U8",   "ui8",          {}, 5,  1,  {}, {}},
  {u16,   "u16",  unsigned_, 2,   1,   0,  0,  "u2",  "U16",  "ui16",         {}, 6,  1,  {}, {}},
  {u32,   "u32",  unsigned_, 4,   1,   0,  0,  "u4",  "U32",  "ui32",         {}, 7,  1,  {}, {}},
  {u64,   "u64",  unsigned_, 8,   1,   0,  0,  "u8",  "U64",  "ui64",         {}, 8,  1,  {}, {}},
  {f16,   "f16",  floating,  2,   1,   5,  10, "f2",  "F16",  "f16",          1,  9,  2,  2,  150},
  {bf16,  "bf16", floating,  2,   1,   8,  7,  "V2",  "BF16", "bf16",         30, 14, 4,  14, 168},
  {f32,   "f32",  floating,  4,   1,   8,  23, "f4",  "F32",  "f32",          0,  10, 2,  0,  151},
  {f64,   "f64",  floating,  8,   1,   11, 52, "f8",  "F64",  "f64",          28, 11, 2,  1,  152},
  {c64,   "c64",  complex,   8,   1,   8,  23, "c8",  "C64",  "complex<f32>", {}, 12, 5,  {}, {}},
  {c128,  "c128", complex,   16,  1,   11, 52, "c16", {},     "complex<f64>", {}, 13, 5,  {}, {}},
  {q8_0,  "q8_0", quantized, 34,  32,  0,  0,  {},    {},     {},             8,  {}, {}, {}, {}},
  {q8_1,  "q8_1", quantized, 36,  32,  0,  0,  {},    {},     {},             9,  {}, {}, {}, {}},
  {q4_0,  "q4_0", quantized, 18,  32,  0,  0,  {},    {},     {},             2,  {}, {}, {}, {}},
  {q4_k,  "q4_k", quantized, 144, 256, 0,  0,  {},    {},     {},             12, {}, {}, {}, {}},
  {q6_k,  "q6_k", quantized, 210, 256, 0,  0,  {},    {},     {},             14, {}, {}, {}, {}},
  {f8e4m3fn,      "f8e4m3fn",      floating, 1, 1, 4, 3, {}, "F8_E4M3",     "f8E4M3FN",
                  {}, 18, 10, {}, {}, 8, 7,   one_nan},
  {f8e5m2,        "f8e5m2",        floating, 1, 1, 5, 2, {}, "F8_E5M2",     "f8E5M2",
                  {}, 20, 12, {}, {}, 8, 15,  ieee},
  {f8e4m3fnuz,    "f8e4m3fnuz",    floating, 1, 1, 4, 3, {}, "F8_E4M3FNUZ", "f8E4M3FNUZ",
                  {}, 19, 11, {}, {}, 8, 8,   nan_for_minus_zero},
  {f8e5m2fnuz,    "f8e5m2fnuz",    floating, 1, 1, 5, 2, {}, "F8_E5M2FNUZ", "f8E5M2FNUZ",
                  {}, 21, 13, {}, {}, 8, 16,  nan_for_minus_zero},
  {f8e4m3b11fnuz, "f8e4m3b11fnuz", floating, 1, 1, 4, 3, {}, {},            "f8E4M3B11FNUZ",
                  {}, 17, 9,  {}, {}, 8, 11,  nan_for_minus_zero},
  {f8e4m3,        "f8e4m3",        floating, 1, 1, 4, 3, {}, {},            "f8E4M3",
                  {}, 23, 8,  {}, {}, 8, 7,   ieee},
  {f8e3m4,        "f8e3m4",        floating, 1, 1, 3, 4, {}, {},            "f8E3M4",
                  {}, 24, 7,  {}, {}, 8, 3,   ieee},
  {f8e8m0fnu,     "f8e8m0fnu",     floating, 1, 1, 8, 0, {}, "F8_E8M0",     "f8E8M0FNU",
                  {}, 25, 14, {}, {}, 8, 127, one_nan},
  {f8e5m3fnu,     "f8e5m3fnu",     floating, 1, 1, 5, 3, {}, {},            "f8E5M3FNU",
                  {}, {}, {}, {}, {}, 8, 15,  one_nan},
  {f6e2m3fn,      "f6e2m3fn",      floating, 1, 1, 2, 3, {}, {},            "f6E2M3FN",
                  {}, {}, {}, {}, {}, 6, 1,   none},
  {f6e3m2fn,      "f6e3m2fn",      floating, 1, 1, 3, 2, {}, {},            "f6E3M2FN",
                  {}, {}, {}, {}, {}, 6, 3,   none},
  {f4e2m1fn,      "f4e2m1fn",      floating, 1, 1, 2, 1, {}, {},            "f4E2M1FN",
                  {}, 26, {}, {}, {}, 4, 1,   none},
  {DType::i4, "i4", signed_,   1, 1, 0, 0, {}, {}, "i4",  {}, 15, {}, {}, {}, 4},
  {DType::u4, "u4", unsigned_, 1, 1, 0, 0, {}, {}, "ui4", {}, 16, {}, {}, {}, 4},
  {DType::i2, "i2", signed_,   1, 1, 0, 0, {}, {}, "i2",  {}, {}, {}, {}, {}, 2},
  {DType::u2, "u2", unsigned_, 1, 1, 0, 0, {}, {}, "ui2", {}, {}, {}, {}, {}, 2},
  });
  // clang-format on
}();

/// The row of a dtype.
constexpr const Info& info(DType type) { return table[static_cast<std::size_t>(type)]; }

/// The dtype that has `value` in a column, such as `find(&Info::npy, "f4")`.
template <class Column, class Value>
constexpr std::optional<DType> find(Column Info::* column, const Value& value) {
  for (const Info& row : table)
    if (row.*column == value) return row.dtype;
  return std::nullopt;
}

/// The width of a value, which may be less than that of the byte that holds it.
constexpr int bits(DType type) { return info(type).bits; }

/// The first dtype of a kind that is `width` bits wide. Of `f16` and `bf16`, that is `f16`.
constexpr std::optional<DType> with_bits(Kind kind, int width) {
  for (const Info& row : table)
    if (row.kind == kind && row.bits == width) return row.dtype;
  return std::nullopt;
}

/// True of the floats of 8 bits or fewer.
constexpr bool is_minifloat(DType type) {
  return info(type).kind == Kind::floating && bits(type) <= 8;
}

/// The dtype in which arithmetic on `type` is done: `f32` for a float of fewer bits, `i8` or `u8`
/// for an integer of fewer bits, and otherwise `type` itself.
constexpr DType widened(DType type) {
  if (info(type).kind == Kind::floating) return bits(type) < 32 ? f32 : type;
  if (bits(type) >= 8) return type;
  return info(type).kind == Kind::signed_ ? i8 : u8;
}
/// True of the dtypes whose arithmetic is done in a wider one.
constexpr bool is_narrow(DType type) { return widened(type) != type; }

/// Whether a float has infinities.
constexpr bool has_infinity(DType type) { return info(type).specials == Specials::ieee; }
/// Whether a float has a sign bit.
constexpr bool has_sign(DType type) {
  return bits(type) > info(type).exponent_bits + info(type).fraction_bits;
}
/// Whether a dtype has zero. A float that is all exponent has only powers of two.
constexpr bool has_zero(DType type) {
  return info(type).kind != Kind::floating || info(type).fraction_bits > 0;
}

/// The range and precision of a floating-point dtype.
struct Limits {
  double epsilon;  ///< The distance from 1 to the next number.
  double smallest; ///< The least positive normal number.
  double largest;  ///< The greatest finite number.
  double lowest;   ///< The least finite number.
};
/// Throws unless `type` is a real floating-point type.
Limits limits(DType type);

/// The value of the bits of a float that is narrower than `f32`.
float decode(DType type, std::uint16_t code);
/// The bits of the nearest such float, with ties to even. What is out of range becomes an infinity,
/// or else NaN, or else the nearest finite number. Where there is no NaN, that becomes -0.
std::uint16_t encode(DType type, double value);
/// Whether `encode` merely rounds `value`, or keeps it as the infinity or NaN that it is.
bool in_range(DType type, double value);

} // namespace dtypes

/// True of the signed integers.
constexpr bool is_signed(DType type) { return dtypes::info(type).kind == dtypes::Kind::signed_; }
/// True of the unsigned integers, which `bool_` is not among.
constexpr bool is_unsigned(DType type) {
  return dtypes::info(type).kind == dtypes::Kind::unsigned_;
}
/// True of the signed and the unsigned integers.
constexpr bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }
/// True of the real floating-point types.
constexpr bool is_floating(DType type) { return dtypes::info(type).kind == dtypes::Kind::floating; }
/// True of the floating-point types of 16 bits.
constexpr bool is_half(DType type) { return is_floating(type) && dtypes::info(type).bytes == 2; }
/// True of `c64` and `c128`.
constexpr bool is_complex(DType type) { return dtypes::info(type).kind == dtypes::Kind::complex; }
/// True of the types that have derivatives: floating-point and complex.
constexpr bool is_inexact(DType type) { return is_floating(type) || is_complex(type); }
/// True of the block types.
constexpr bool is_quantized(DType type) {
  return dtypes::info(type).kind == dtypes::Kind::quantized;
}

/// The type of each part of a complex type; any other type is its own.
constexpr DType real_dtype(DType type) {
  if (!is_complex(type)) return type;
  return type == c64 ? f32 : f64;
}

/// How many values a block holds. It is 1 for a type that is not quantised.
constexpr std::int64_t block_size(DType type) { return dtypes::info(type).block; }

/// Bytes per element, or per block of a quantised type.
constexpr std::size_t itemsize(DType type) { return dtypes::info(type).bytes; }

/// What the address of an array must be a multiple of.
constexpr std::size_t alignment_of(DType type) {
  return itemsize(is_quantized(type) ? f16 : real_dtype(type));
}

/// `bool`, `i32`, `f32`, `c64` and so on.
std::string_view to_string(DType type);
/// The inverse of `to_string`, or nothing for an unknown name.
std::optional<DType> parse_dtype(std::string_view name);

/// The C++ types that are elements of arrays.
template <class T>
concept Element = std::integral<T> || std::same_as<T, float> || std::same_as<T, double> ||
                  std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// The dtype whose elements are `T`.
template <Element T>
inline constexpr DType dtype_of = [] {
  using enum dtypes::Kind;
  dtypes::Kind kind = std::floating_point<T> ? floating : complex;
  if (std::integral<T>) kind = std::signed_integral<T> ? signed_ : unsigned_;
  return std::same_as<T, bool> ? bool_ : *dtypes::with_bits(kind, 8 * sizeof(T));
}();

/// The value of the bits of an `f16` or a `bf16`.
float half_to_float(DType type, std::uint16_t bits);
/// The bits of the nearest `f16` or `bf16`, with ties to even.
std::uint16_t half_from_double(DType type, double value);

} // namespace top
