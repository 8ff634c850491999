// A use of a weakly typed integer in a dtype that does not hold every integer.
#pragma once

#include <top/array.h>

namespace top::detail {

struct IntegerRange {
  std::int64_t least = INT64_MIN;
  std::uint64_t most = UINT64_MAX;

  /// Of an integer dtype.
  static constexpr IntegerRange of(DType dtype) {
    const std::uint64_t most = UINT64_MAX >> (64 - dtypes::bits(dtype));
    if (is_unsigned(dtype)) return {0, most};
    return {-static_cast<std::int64_t>(most / 2) - 1, most / 2};
  }
  [[nodiscard]] bool contains(IntegerRange other) const {
    return least <= other.least && other.most <= most;
  }
  friend bool operator==(IntegerRange, IntegerRange) = default;
};

struct Narrowing {
  DType dtype;
  IntegerRange allowed; ///< The values for which the use is right.
  const char* name;     ///< Of the function that makes the use.
  Where where;
};

/// A narrowing of the parameter with this number, which each call must check.
using ParameterNarrowing = std::pair<std::size_t, Narrowing>;

} // namespace top::detail
