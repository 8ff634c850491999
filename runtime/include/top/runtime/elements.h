// From a dtype to the C++ type of its elements, for code that handles arrays on the host.
#pragma once

#include <top/dtype.h>

#include <cstring>

namespace top::dtypes {

/// An element of a floating-point dtype that C++ lacks.
template <DType Type>
struct NarrowFloat {
  using Bits = std::conditional_t<itemsize(Type) == 1, std::uint8_t, std::uint16_t>;
  Bits bits = 0;

  /// The nearest to `value`, with ties to even.
  static NarrowFloat nearest(double value) { return {static_cast<Bits>(encode(Type, value))}; }
  /// Its value, which is exact.
  [[nodiscard]] float value() const { return decode(Type, bits); }
};

/// The integer that the low bits of `word` hold in a dtype, extended with its sign if it has one.
constexpr std::uint64_t extend(DType type, std::uint64_t word) {
  const int unused = 64 - bits(type);
  return is_signed(type) ? static_cast<std::int64_t>(word << unused) >> unused
                         : word << unused >> unused;
}

/// The bits of a real element, extended with its sign if it is a signed integer.
inline std::uint64_t load_bits(DType type, const std::byte* element) {
  std::uint64_t word = 0;
  std::memcpy(&word, element, itemsize(type));
  return extend(type, word);
}

/// An element of an integer dtype of fewer than 8 bits.
template <DType Type>
struct NarrowInteger {
  static constexpr int mask = (1 << dtypes::bits(Type)) - 1; ///< The bits that hold the value.
  static constexpr int most = is_signed(Type) ? mask / 2 : mask;
  static constexpr int least = most - mask;
  std::uint8_t bits = 0;

  /// The one with the same low bits.
  static NarrowInteger wrapped(std::uint64_t value) {
    return {static_cast<std::uint8_t>(value & mask)};
  }
  [[nodiscard]] int value() const { return static_cast<int>(extend(Type, bits)); }
};

/// Throws the error for a block type where single elements are needed.
[[noreturn]] void fail_no_elements(DType type);

/// `visit` for the narrow dtypes in the table, from `Row` on.
template <std::size_t Row = 0, class Use>
auto visit_narrow(DType type, Use& use) -> decltype(use(bool())) {
  if constexpr (Row == table.size()) {
    fail_no_elements(type);
  } else {
    constexpr DType own = table[Row].dtype;
    if constexpr (is_narrow(own))
      if (type == own)
        return use(std::conditional_t<is_floating(own), NarrowFloat<own>, NarrowInteger<own>>());
    return visit_narrow<Row + 1>(type, use);
  }
}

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
  case f32: return use(float());
  case f64: return use(double());
  case c64: return use(std::complex<float>());
  case c128: return use(std::complex<double>());
  default: return visit_narrow(type, use);
  }
  // NOLINTEND(bugprone-branch-clone)
}

} // namespace top::dtypes
