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
/// block of `block_size` values along the last axis shares its bytes.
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
  q6_k
};
using enum DType;

/// The table of dtypes, from which all that Top knows of their layout and names follows.
namespace dtypes {

/// What sort of number a dtype holds.
enum class Kind : std::uint8_t { boolean, signed_, unsigned_, floating, complex, quantized };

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
};

/// Every dtype, in the order of their numbers.
inline constexpr auto table = [] {
  using enum Kind;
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

/// The dtype of a kind whose elements take `bytes`. Of `f16` and `bf16`, that is `f16`.
constexpr std::optional<DType> find(Kind kind, std::size_t bytes) {
  for (const Info& row : table)
    if (row.kind == kind && std::cmp_equal(row.bytes, bytes)) return row.dtype;
  return std::nullopt;
}

/// The range and precision of a floating-point dtype.
struct Limits {
  double epsilon;  ///< The distance from 1 to the next number.
  double smallest; ///< The least positive normal number.
  double largest;  ///< The greatest finite number.
};
/// Throws unless `type` is a real floating-point type.
Limits limits(DType type);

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
/// True of the floating-point types of 16 bits, whose arithmetic is done in `f32`.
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
  return std::same_as<T, bool> ? bool_ : *dtypes::find(kind, sizeof(T));
}();

/// The value of the bits of an `f16` or a `bf16`.
float half_to_float(DType type, std::uint16_t bits);
/// The bits of the nearest `f16` or `bf16`, with ties to even.
std::uint16_t half_from_double(DType type, double value);

} // namespace top
