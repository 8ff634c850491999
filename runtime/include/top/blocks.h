/// @file
/// Block-quantised arrays in main memory, in GGML's formats. docs/quantization.md has the layouts.
#pragma once

#include <top/buffer.h>

namespace top {

/// True of the types that values can be quantised to. The other block types are only read.
constexpr bool can_quantize_to(DType type) { return type == q8_0 || type == q8_1 || type == q4_0; }

/// Throws if `spec` is of a block type, and its last axis cannot be a whole number of blocks.
void check_blocks(const Spec& spec);
/// The array of bytes that has the memory of a block type: `q8_0[n,64]` gives `u8[n,68]`.
Spec as_bytes(Spec spec);

/// The blocks of an `f32` array.
Buffer encode_blocks(const Buffer& values, DType type);
/// The `f32` values of an array of blocks.
Buffer decode_blocks(const Buffer& blocks);
/// Writes the `block_size(type)` values of one block.
void decode_block(DType type, const std::byte* block, float* values);

} // namespace top
