// The meaning of each block type, one value at a time. Compiled code is tested against this.
#include <top/blocks.h>
#include <top/error.h>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace top {
namespace {

using Bytes = const std::uint8_t*;

float read_half(Bytes at) {
  return half_to_float(f16, static_cast<std::uint16_t>(at[0] | at[1] << 8));
}

void write_half(std::uint8_t* at, float value) {
  const std::uint16_t bits = half_from_double(f16, value);
  std::memcpy(at, &bits, sizeof bits);
}

float as_signed(std::uint8_t byte) { return static_cast<std::int8_t>(byte); }

/// Truncates as `convert` does, where GGML leaves NaN and overflow undefined.
int saturated(float value, float low, float high) {
  return std::isnan(value) ? 0 : static_cast<int>(std::clamp(value, low, high));
}

/// The first value of the largest magnitude, or NaN if there is one.
float extreme_of(std::span<const float> values) {
  float extreme = 0;
  for (const float value : values) {
    if (std::isnan(value)) return value;
    if (std::abs(value) > std::abs(extreme)) extreme = value;
  }
  return extreme;
}

void encode_block(DType type, std::span<const float> values, std::uint8_t* block) {
  const float extreme = extreme_of(values);
  const float scale = type == q4_0 ? extreme / -8 : std::abs(extreme) / 127;
  const float inverse = scale == 0 ? 0 : 1 / scale;
  write_half(block, std::isnan(scale) ? NAN : scale);
  if (type == q4_0) {
    const auto level = [&](int i) { return saturated(values[i] * inverse + 8.5F, 0, 15); };
    for (int i = 0; i < 16; ++i) block[2 + i] = level(i) | level(i + 16) << 4;
    return;
  }
  int sum = 0;
  for (std::uint8_t* next = block + itemsize(type) - values.size(); const float value : values) {
    const int level = saturated(std::round(value * inverse), -128, 127);
    sum += level;
    *next++ = static_cast<std::uint8_t>(level);
  }
  if (type != q8_1) return;
  const float total = scale * static_cast<float>(sum);
  write_half(block + 2, std::isnan(total) ? NAN : total);
}

float q4_k_value(Bytes block, int i) {
  // Twelve bytes hold eight scales and eight minima of six bits. The last four of each borrow the
  // spare high bits of the first four.
  const int group = i / 32;
  const auto six_bits = [&](int which) {
    const Bytes own = block + 4 + std::ptrdiff_t{4} * which;
    if (group < 4) return own[group] & 63;
    return (block[8 + group] >> 4 * which & 15) | own[group - 4] >> 6 << 4;
  };
  const int level = block[16 + group / 2 * 32 + i % 32] >> group % 2 * 4 & 15;
  return read_half(block) * static_cast<float>(six_bits(0) * level) -
         read_half(block + 2) * static_cast<float>(six_bits(1));
}

float q6_k_value(Bytes block, int i) {
  const int half = i / 128, quarter = i % 128 / 32;
  const int low = block[64 * half + i % 64] >> quarter / 2 * 4 & 15;
  const int high = block[128 + 32 * half + i % 32] >> 2 * quarter & 3;
  return read_half(block + 208) * as_signed(block[192 + i / 16]) *
         static_cast<float>((low | high << 4) - 32);
}

float value_of(DType type, Bytes block, int i) {
  switch (type) {
  case q8_0: return read_half(block) * as_signed(block[2 + i]);
  case q8_1: return read_half(block) * as_signed(block[4 + i]);
  case q4_0:
    return read_half(block) * static_cast<float>((block[2 + i % 16] >> i / 16 * 4 & 15) - 8);
  case q4_k: return q4_k_value(block, i);
  default: return q6_k_value(block, i);
  }
}

} // namespace

void check_blocks(const Spec& spec) {
  if (!is_quantized(spec.dtype)) return;
  const std::int64_t size = block_size(spec.dtype);
  if (spec.shape.empty()) {
    throw Error(ErrorKind::rank_mismatch,
                fmt::format("{} needs an axis for its blocks of {}", to_string(spec), size));
  }
  if (const Dim rest = spec.shape.back() % size; rest.is_static() && rest != 0) {
    throw Error(ErrorKind::shape_mismatch,
                fmt::format("the last axis of {} must be a multiple of the block size, {}",
                            to_string(spec), size));
  }
}

Spec as_bytes(Spec spec) {
  check_blocks(spec);
  spec.shape.back() = spec.shape.back() / block_size(spec.dtype) * itemsize(spec.dtype);
  spec.dtype = u8;
  return spec;
}

Buffer encode_blocks(const Buffer& values, DType type) {
  if (values.dtype() != f32 || !can_quantize_to(type)) {
    throw Error(ErrorKind::dtype_mismatch,
                fmt::format("cannot encode {} as {}: only f32 as q8_0, q8_1 or q4_0",
                            to_string(values.spec()), to_string(type)));
  }
  Buffer blocks = Buffer::allocate({type, values.shape()});
  auto* next = reinterpret_cast<std::uint8_t*>(blocks.data());
  const auto size = static_cast<std::size_t>(block_size(type));
  for (std::span rest = values.elements<float>(); !rest.empty(); rest = rest.subspan(size)) {
    encode_block(type, rest.first(size), next);
    next += itemsize(type);
  }
  return blocks;
}

void decode_block(DType type, const std::byte* block, float* values) {
  for (int i = 0; i < block_size(type); ++i)
    values[i] = value_of(type, reinterpret_cast<Bytes>(block), i);
}

Buffer decode_blocks(const Buffer& blocks) {
  const DType type = blocks.dtype();
  if (!is_quantized(type))
    throw Error(ErrorKind::dtype_mismatch, to_string(blocks.spec()) + " is not quantised");
  Buffer values = Buffer::allocate({f32, blocks.shape()});
  float* next = values.elements<float>().data();
  for (std::size_t at = 0; at < blocks.byte_size(); at += itemsize(type)) {
    decode_block(type, blocks.data() + at, next);
    next += block_size(type);
  }
  return values;
}

} // namespace top
