// Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"),
// applied to each element's row-major index.
#include "library/library.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/layout.h>
#include <top/random.h>

#include <numbers>

namespace top::random {
using namespace detail;

namespace {

/// `Word` is `std::uint32_t`, or an `Array` of u32.
template <class Word>
std::pair<Word, Word> threefry(const Word& key0, const Word& key1, Word x, Word y) {
  constexpr unsigned rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  const Word schedule[] = {key0, key1, key0 ^ key1 ^ 0x1BD11BDAU};
  x += key0;
  y += key1;
  for (unsigned group = 1; group <= 5; ++group) {
    for (const unsigned rotation : rotations[(group - 1) % 2]) {
      x += y;
      y = ((y << rotation) | (y >> (32 - rotation))) ^ x;
    }
    x += schedule[group % 3];
    y += schedule[(group + 1) % 3] + group;
  }
  return {x, y};
}

void check_key(const Array& key) {
  if (key.spec() != spec(u32, {2})) {
    fail(key.dtype() == u32 ? ErrorKind::shape_mismatch : ErrorKind::dtype_mismatch,
         "a key is a u32[2] from random::key or random::split, but got {}", key.spec());
  }
}

void check_integer(const Array& x) {
  if (x.rank() != 0 || !is_integer(x.dtype())) {
    fail(ErrorKind::dtype_mismatch, "needs an integer scalar, but got {}", x.spec());
  }
}

/// Two words for each element. The counter starts at `first`, a scalar of at most 32 bits.
std::pair<Array, Array> words(const Array& key, const Shape& shape, const Array& first = 0) {
  check_key(key);
  check_shape(shape);
  if (is_eager(key) && is_eager(first)) {
    // Doing it is quicker than tracing its hundred ops.
    const std::span keys = Access::buffer(key).elements<std::uint32_t>();
    const Buffer high = Buffer::allocate({u32, shape}), low = Buffer::allocate({u32, shape});
    std::uint64_t counter = first.item<std::uint32_t>();
    const std::span highs = high.elements<std::uint32_t>(), lows = low.elements<std::uint32_t>();
    for (std::size_t i = 0; i < highs.size(); ++i, ++counter) {
      std::tie(highs[i], lows[i]) =
          threefry<std::uint32_t>(keys[0], keys[1], counter >> 32, counter);
    }
    return {Array(high), Array(low)};
  }
  const Dim count = element_count(shape);
  const bool narrow = count <= std::int64_t{1} << 32;
  const Array index = reshape(iota(narrow ? u32 : u64, {count}), shape);
  const Array high = narrow ? zeros(shape, u32) : convert(index >> 32, u32);
  const Array key0 = key[0];
  return threefry<Array>(key0, key[1], high, convert(index, u32) + convert(first, u32));
}

DType unsigned_of(DType dtype) {
  switch (itemsize(dtype)) {
  case 2: return u16;
  case 4: return u32;
  default: return u64;
  }
}

int mantissa_bits(DType dtype) {
  switch (dtype) {
  case bf16: return 7;
  case f16: return 10;
  case f32: return 23;
  case f64: return 52;
  default: fail(ErrorKind::dtype_mismatch, "needs a floating-point dtype, but got {}", dtype);
  }
}

} // namespace

Array key(const Operand& seed) {
  return operation("random::key", seed.where(), [&] {
    check_integer(seed);
    const Array high = itemsize(seed.dtype()) == 8 ? convert(seed >> 32, u32) : zeros({}, u32);
    return stack({high, convert(seed, u32)});
  });
}

Array split(const Operand& key, std::int64_t count) {
  return operation("random::split", key.where(), [&] {
    const auto [high, low] = words(key, {count});
    return stack({high, low}, 1);
  });
}

Array fold_in(const Operand& key, const Operand& data) {
  return operation("random::fold_in", key.where(), [&] {
    check_integer(data);
    const auto [high, low] = words(key, {}, data);
    return stack({high, low});
  });
}

Array bits(const Operand& key, const Shape& shape, DType dtype) {
  return operation("random::bits", key.where(), [&] {
    if (!is_unsigned(dtype)) {
      fail(ErrorKind::dtype_mismatch, "needs an unsigned dtype, but got {}", dtype);
    }
    const auto [high, low] = words(key, shape);
    if (dtype != u64) return convert(high ^ low, dtype);
    const Array shifted = convert(high, u64) << 32;
    return shifted | convert(low, u64);
  });
}

Array uniform(const Operand& key, const Shape& shape, DType dtype, const Operand& low,
              const Operand& high) {
  return operation("random::uniform", key.where(), [&] {
    // A random mantissa under the exponent of 1 is uniform between 1 and 2.
    const int mantissa = mantissa_bits(dtype);
    const DType word = unsigned_of(dtype), drawn = mantissa < 8 ? u8 : word;
    const Array fraction =
        convert(bits(key, shape, drawn), word) >> (8 * itemsize(drawn) - mantissa);
    const Array unit = bitcast(fraction | bitcast(ones({}, dtype), word), dtype) - 1;
    const Array least = convert(low, dtype);
    const Array width = broadcast_to(convert(high, dtype) - least, shape);
    return maximum(least, unit * width + least);
  });
}

Array normal(const Operand& key, const Shape& shape, DType dtype) {
  return operation("random::normal", key.where(), [&] {
    if (is_complex(dtype)) {
      const auto [first, second] = split<2>(key);
      const Array real = normal(first, shape, real_dtype(dtype));
      return complex(real, normal(second, shape, real_dtype(dtype))) / std::numbers::sqrt2;
    }
    const double above_minus_one = std::ldexp(1.0, -mantissa_bits(dtype) - 1) - 1;
    return std::numbers::sqrt2 * erf_inv(uniform(key, shape, dtype, above_minus_one, 1));
  });
}

} // namespace top::random
