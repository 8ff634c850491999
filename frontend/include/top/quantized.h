/// @file
/// Block-quantised arrays: `q8_0`, `q8_1`, `q4_0`, `q4_k` and `q6_k`. See docs/quantization.md.
#pragma once

#include <top/array.h>

namespace top {

/// `q8_0`, `q8_1` or `q4_0` blocks along the last axis, which must be a multiple of 32.
/// Derivatives pass straight through the rounding.
Array quantize(const Operand& x, DType dtype);
/// The values, as `f32`. Under `jit` they are worked out wherever they are read, and never stored.
Array dequantize(const Operand& x);

/// Each row of `x` times each row of the quantised `weights`: `[..., k]` with `[n, k]` gives
/// `f32[..., n]`. If `x` is `q8_0` or `q8_1`, the product runs on integer dot instructions.
/// Weights with more axes are a batch of matrices, and `x` starts with the same axes.
Array quantized_matmul(const Operand& x, const Operand& weights);

} // namespace top
