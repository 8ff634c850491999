// From a dtype to the C++ type of its elements, for code that handles arrays on the host.
#pragma once

#include <top/dtype.h>

namespace top::dtypes {

/// An element of a floating-point dtype that C++ lacks.
template <DType Type>
struct Half {
  std::uint16_t bits = 0;

  /// The nearest to `value`, with ties to even.
  static Half nearest(double value) { return {half_from_double(Type, value)}; }
  /// Its value, which is exact.
  [[nodiscard]] float value() const { return half_to_float(Type, bits); }
};

/// Throws the error for a block type where single elements are needed.
[[noreturn]] void fail_no_elements(DType type);

/// Returns `use(T())`, where `T` is the type of the elements. Throws for a block type.
template <class Use>
auto visit(DType type, Use use) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ.
  switch (type) {
  case bool_: return use(bool());
  case i8: return use(std::int8_t());
  case i16: return use(std::int16_t());
  case i32: return use(std::int32_t());
  case i64: return use(std::int64_t());
  case u8: return use(std::uint8_t());
  case u16: return use(std::uint16_t());
  case u32: return use(std::uint32_t());
  case u64: return use(std::uint64_t());
  case f16: return use(Half<f16>());
  case bf16: return use(Half<bf16>());
  case f32: return use(float());
  case f64: return use(double());
  case c64: return use(std::complex<float>());
  case c128: return use(std::complex<double>());
  default: fail_no_elements(type);
  }
  // NOLINTEND(bugprone-branch-clone)
}

} // namespace top::dtypes
