// The functions of `jax.nn`, with its defaults. `top::nn::relu` is also `top::relu`.
#pragma once

#include <top/array.h>

namespace top::inline nn {

/// Its derivative at 0 is 0, where that of `maximum(x, 0)` is a half.
Array relu(const Operand& x);
Array relu6(const Operand& x);
/// The slope is 0.01 unless given.
Array leaky_relu(const Operand& x);
Array leaky_relu(const Operand& x, const Operand& slope);
Array elu(const Operand& x);
Array elu(const Operand& x, const Operand& alpha);
Array selu(const Operand& x);
/// The approximation by `tanh`, unless `approximate` is false.
Array gelu(const Operand& x);
Array gelu(const Operand& x, bool approximate);
Array sigmoid(const Operand& x);
Array log_sigmoid(const Operand& x);
Array silu(const Operand& x);
Array softplus(const Operand& x);
Array soft_sign(const Operand& x);
Array mish(const Operand& x);
Array hard_tanh(const Operand& x);
Array hard_sigmoid(const Operand& x);

// These work along the last axis, unless others are given.

/// The first half, times the sigmoid of the second.
Array glu(const Operand& x);
Array glu(const Operand& x, std::int64_t axis);
Array softmax(const Operand& x);
Array softmax(const Operand& x, const Axes& axes);
Array log_softmax(const Operand& x);
Array log_softmax(const Operand& x, const Axes& axes);
/// `(x - mean) / sqrt(variance + epsilon)`. Over the batch, this is batch normalisation.
Array standardize(const Operand& x);
Array standardize(const Operand& x, const Axes& axes, double epsilon = 1e-5);
/// `standardize(x) * scale + bias`
Array layer_norm(const Operand& x, const Operand& scale, const Operand& bias,
                 double epsilon = 1e-5);
/// `x / sqrt(mean(x * x) + epsilon) * scale`
Array rms_norm(const Operand& x, const Operand& scale, double epsilon = 1e-6);

/// A new last axis of `count` elements, with a 1 at each label. One out of range gives zeros.
Array one_hot(const Operand& labels, Dim count, DType dtype = f32);
/// The loss of each example. `labels` holds probabilities, or integers without the last axis.
Array softmax_cross_entropy(const Operand& logits, const Operand& labels);

} // namespace top::inline nn
