/// @file
/// Random numbers as pure functions of a key, with the bits that JAX's threefry keys give.
/// A key is an array of `u32[2]`. Use each once: `split` it for more.
#pragma once

#include <top/array.h>

#include <array>
#include <utility>

/// Random keys, and samplers that take them.
namespace top::random {

/// The key for an integer scalar, as `jax.random.PRNGKey` makes it.
Array key(const Operand& seed);
/// `count` new keys, as `u32[count,2]`.
Array split(const Operand& key, std::int64_t count = 2);
/// `Count` new keys, for structured bindings.
template <std::size_t Count>
[[nodiscard]] std::array<Array, Count> split(const Operand& key) {
  const Array keys = random::split(key, Count);
  std::array<Array, Count> each;
  for (std::size_t i = 0; i < Count; ++i) each[i] = keys[Index(i, key.where())];
  return each;
}
/// A new key for each value of the integer `data`.
Array fold_in(const Operand& key, const Operand& data);

/// Unsigned integers, all values equally likely.
Array bits(const Operand& key, const Shape& shape = {}, DType dtype = u32);
/// Floats from `low` up to but not including `high`. Reversed bounds give NaN.
Array uniform(const Operand& key, const Shape& shape = {}, DType dtype = f32,
              const Operand& low = 0, const Operand& high = 1);
/// Gaussian samples, real or complex, with mean 0 and variance 1.
Array normal(const Operand& key, const Shape& shape = {}, DType dtype = f32);

} // namespace top::random
