// The inner loops of sorting, on signed integers of 32 or 64 bits.
#pragma once

#include <cstdint>

namespace top::sorting {

/// Maps the bits of an element to a key, so that the wanted order is the keys' ascending one.
template <class Bits>
struct Order {
  Bits magnitude = 0; ///< The bits to invert in a negative element: for floats, all but the sign.
  Bits flip = 0;      ///< The bits to invert in every key: all, for a descending order.
  /// Those of infinity, if all NaNs are to share the largest key and both zeros one key. Otherwise
  /// 0, and then no two elements share a key.
  Bits infinity = 0;
};

template <class Bits>
struct Kernels {
  /// Returns whether `decode` may not restore some element: a NaN or a -0 that shares its key.
  bool (*encode)(Bits* keys, const Bits* elements, std::int64_t count, const Order<Bits>& order);
  void (*decode)(Bits* keys, std::int64_t count, const Order<Bits>& order);
  /// The position of the first key that is less than `bound`, or `count`.
  std::int64_t (*find_less)(const Bits* keys, std::int64_t count, Bits bound);
  /// `cells[i] = (clamp(keys[i], low, high) - low) >> shift`.
  void (*quantize)(std::uint16_t* cells, const Bits* keys, std::int64_t count, Bits low, Bits high,
                   int shift);
  void (*sort)(Bits* keys, std::int64_t count);
};

/// The fastest for this CPU.
template <class Bits>
const Kernels<Bits>& kernels_for();

} // namespace top::sorting
