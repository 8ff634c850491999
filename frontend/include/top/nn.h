/// @file
/// The functions of `jax.nn`, with its defaults. `top::nn::relu` is also `top::relu`.
#pragma once

#include <top/array.h>

/// Activations, normalisations and losses.
namespace top::inline nn {

/// `max(x, 0)`. Its derivative at 0 is 0, where that of `maximum(x, 0)` is a half.
Array relu(const Operand& x);
/// `relu`, capped at 6.
Array relu6(const Operand& x);
/// `x`, times `slope` where it is negative. The slope is 0.01 unless given. @{
Array leaky_relu(const Operand& x);
Array leaky_relu(const Operand& x, const Operand& slope);
/// @}
/// `x` where it is positive, and otherwise `alpha * expm1(x)`. Alpha is 1 unless given. @{
Array elu(const Operand& x);
Array elu(const Operand& x, const Operand& alpha);
/// @}
/// About `1.0507 * elu(x, 1.6733)`, with the constants of self-normalising networks.
Array selu(const Operand& x);
/// `x` times the normal distribution function of `x`. It uses the approximation by `tanh`, unless
/// `approximate` is false. @{
Array gelu(const Operand& x);
Array gelu(const Operand& x, bool approximate);
/// @}
/// `1 / (1 + exp(-x))`, the same as `logistic`.
Array sigmoid(const Operand& x);
/// `log(sigmoid(x))`, which stays finite for a very negative `x`.
Array log_sigmoid(const Operand& x);
/// `x * sigmoid(x)`, also known as swish.
Array silu(const Operand& x);
/// `log(1 + exp(x))`, without overflow.
Array softplus(const Operand& x);
/// `x / (|x| + 1)`
Array soft_sign(const Operand& x);
/// `x * tanh(softplus(x))`
Array mish(const Operand& x);
/// `x`, limited to between -1 and 1.
Array hard_tanh(const Operand& x);
/// `relu6(x + 3) / 6`
Array hard_sigmoid(const Operand& x);

/// The first half of an axis, by default the last, times the sigmoid of the second half. @{
Array glu(const Operand& x);
Array glu(const Operand& x, std::int64_t axis);
/// @}
/// `exp(x) / sum(exp(x))` along `axes`, by default the last, without overflow. @{
Array softmax(const Operand& x);
Array softmax(const Operand& x, const Axes& axes);
/// @}
/// The logarithm of `softmax`, which stays finite where that underflows. @{
Array log_softmax(const Operand& x);
Array log_softmax(const Operand& x, const Axes& axes);
/// @}
/// `(x - mean) / sqrt(variance + epsilon)` along `axes`, by default the last. Over the batch, this
/// is batch normalisation. @{
Array standardize(const Operand& x);
Array standardize(const Operand& x, const Axes& axes, double epsilon = 1e-5);
/// @}
/// `standardize(x) * scale + bias`, along the last axis.
Array layer_norm(const Operand& x, const Operand& scale, const Operand& bias,
                 double epsilon = 1e-5);
/// `x / sqrt(mean(x * x) + epsilon) * scale`, along the last axis.
Array rms_norm(const Operand& x, const Operand& scale, double epsilon = 1e-6);

/// A new last axis of `count` elements, with a 1 at each label. One out of range gives zeros.
Array one_hot(const Operand& labels, Dim count, DType dtype = f32);
/// The loss of each example. `labels` holds probabilities, or integers without the last axis.
Array softmax_cross_entropy(const Operand& logits, const Operand& labels);

} // namespace top::inline nn
