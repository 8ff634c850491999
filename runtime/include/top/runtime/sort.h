// What the compiler must know of the runtime's host function `top.sort`.
//
// It sorts each row of an `i32` or `i64` array [rows, length], which holds the bits of the
// elements. The results are the sorted rows and a workspace. Its configuration is "ORDER FIRST
// LAST", where only the places from FIRST up to LAST are wanted, and ORDER is one of the letters
//
//   i  signed integers
//   t  floats in IEEE 754's total order
//   n  floats with NaN last and both zeros equal, which keep their order
//
// in capitals for descending. If the input is `i32` and the result `i64`, then the low half of each
// result is the position that its element had, and equal elements keep their order.
#pragma once

#include <cstdint>

namespace top::sorting {

/// If the result's rows are shorter than the input's, they get the first elements in the order.
/// They may be no longer than this.
inline constexpr std::int64_t most_leading = 512;

/// A longer row is split into buckets, which threads sort separately. It needs a workspace of
/// `workspace_bytes_per_chunk` for each `chunk` of its elements, or part of one, and 64 more.
inline constexpr std::int64_t longest_whole = 1 << 15, chunk = 4096, most_buckets = 256;

constexpr std::int64_t workspace_bytes_per_chunk(std::int64_t key_bytes) {
  return chunk * key_bytes + 2 * most_buckets + 64;
}

} // namespace top::sorting
