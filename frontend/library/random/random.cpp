// Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"),
// applied to each element's row-major index.
#include "core/floats.h"
#include "library/random/distributions.h"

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

/// Two words for each element. The counter starts at `first`, a u32 or a u64 scalar.
std::pair<Array, Array> words(const Array& key, const Shape& shape,
                              const Array& first = scalar(0U)) {
  check_key(key);
  check_shape(shape);
  if (is_eager(key) && is_eager(first)) {
    // Running Threefry on the host is quicker than tracing its hundred ops.
    const std::span keys = Access::buffer(key).elements<std::uint32_t>();
    const Buffer high = Buffer::allocate({u32, shape}), low = Buffer::allocate({u32, shape});
    auto counter = first.item<std::uint64_t>();
    const std::span highs = high.elements<std::uint32_t>(), lows = low.elements<std::uint32_t>();
    for (std::size_t i = 0; i < highs.size(); ++i, ++counter) {
      std::tie(highs[i], lows[i]) =
          threefry<std::uint32_t>(keys[0], keys[1], counter >> 32, counter);
    }
    return {Array(high), Array(low)};
  }
  const Dim count = element_count(shape);
  const bool narrow = count <= std::int64_t{1} << 32 && first.dtype() == u32;
  const DType word = narrow ? u32 : u64;
  const Array index = reshape(iota(word, {count}), shape) + convert(first, word);
  const Array high = narrow ? zeros(shape, u32) : convert(index >> 32, u32);
  const Array key0 = key[0];
  return threefry<Array>(key0, key[1], high, convert(index, u32));
}

/// A negative number that fits an i32 counts as its 32 bits in every dtype, as in JAX.
Array counter_for(const Array& data) {
  if (itemsize(data.dtype()) < 8) return convert(data, u32);
  if (is_eager(data) && is_signed(data.dtype())) {
    const auto number = data.item<std::int64_t>();
    if (std::in_range<std::int32_t>(number)) return scalar(static_cast<std::uint32_t>(number));
  }
  if (is_eager(data) || is_unsigned(data.dtype())) return convert(data, u64);
  const Array short_negative = (data < 0) & (data >= INT32_MIN);
  return convert(where(short_negative, data & UINT32_MAX, data), u64);
}

Array join_words(const Array& high, const Array& low) {
  const Array shifted = convert(high, u64) << 32;
  return shifted | convert(low, u64);
}

/// A random mantissa under the exponent of 1 is uniform between 1 and 2.
Array fraction_of(const Array& high, const Array& low, DType dtype) {
  const Array mantissa = dtype == f32 ? (high ^ low) >> 9 : join_words(high, low) >> 12;
  return bitcast(mantissa | bitcast(ones({}, dtype), mantissa.dtype()), dtype) - 1;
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
    const auto [high, low] = words(key, {}, counter_for(data));
    return stack({high, low});
  });
}

Array bits(const Operand& key, const Shape& shape, DType dtype) {
  return operation("random::bits", key.where(), [&] {
    if (!is_unsigned(dtype)) {
      fail(ErrorKind::dtype_mismatch, "needs an unsigned dtype, but got {}", dtype);
    }
    const auto [high, low] = words(key, shape);
    return dtype == u64 ? join_words(high, low) : convert(high ^ low, dtype);
  });
}

Array uniform(const Operand& key, const Shape& shape, DType dtype, const Operand& low,
              const Operand& high) {
  return operation("random::uniform", key.where(), [&] {
    const DType wide = drawn_in(dtype);
    Array u = unit_uniform(key, shape, wide);
    const auto is = [](const Array& bound, double number) {
      return is_literal(bound) && !is_complex(bound.dtype()) && bound.item<double>() == number;
    };
    if (dtype == wide && is(low, 0) && is(high, 1)) return u;

    const Array least = convert(low, dtype), end = convert(high, dtype);
    const Array a = convert(least, wide), b = convert(end, wide);
    // Halves are exact, and their difference cannot overflow.
    const Array scale = where(isfinite(b - a), ones({}, wide), 2);
    const Array width = broadcast_to(b / scale - a / scale, shape);
    const Array x = (u * width + a / scale) * scale;
    const Array last = nextafter(stop_gradient(end), stop_gradient(least));
    return where(a <= b, confined(x, least, last), NAN);
  });
}

Array normal(const Operand& key, const Shape& shape, DType dtype) {
  return operation("random::normal", key.where(), [&] {
    if (is_complex(dtype)) {
      const auto [first, second] = split<2>(key);
      const Array real = normal(first, shape, real_dtype(dtype));
      return complex(real, normal(second, shape, real_dtype(dtype))) / std::numbers::sqrt2;
    }
    const DType wide = drawn_in(dtype);
    const double above_minus_one = dtypes::limits(wide).epsilon / 2 - 1;
    const Array u = 2 * unit_uniform(key, shape, wide) + above_minus_one;
    return convert(std::numbers::sqrt2 * erf_inv(u), dtype);
  });
}

} // namespace top::random

namespace top::detail {

Array unit_uniform(const Array& key, const Shape& shape, DType dtype) {
  const auto [high, low] = random::words(key, shape);
  return random::fraction_of(high, low, dtype);
}

FineUniform fine_uniform(const Array& key, const Shape& shape, DType dtype) {
  const auto [high, low] = random::words(key, shape);
  const Array coarse = random::fraction_of(high, low, dtype);
  if (dtype == f64) return {coarse, top::scalar(0x1p-53)};
  // `coarse` comes from high ^ low, of which `low` alone is independent, so it supplies the extra
  // bits.
  return {coarse, minimum((convert(low, f32) + 0.5) * 0x1p-32, 1 - 0x1p-24) * 0x1p-23};
}

} // namespace top::detail
