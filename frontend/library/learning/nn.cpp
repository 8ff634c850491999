#include "core/floats.h"
#include "core/operation.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/layout.h>
#include <top/nn.h>
#include <top/reductions.h>

#include <cmath>
#include <numbers>

namespace top {
using namespace detail;

namespace {

/// Applies `formula` in at least single precision, and rounds once.
Array in_floats(const char* name, const Operand& x,
                llvm::function_ref<Array(const Array&)> formula) {
  return operation(name, x.where(),
                   [&] { return cast(formula(to_single_or_wider(x)), inexact(Type::of(x))); });
}

/// The shift cancels in a softmax, so it needs no derivative.
Array below_largest(const Array& x, const Axes& axes) {
  return x - expand_dims(reduce_max(stop_gradient(x), axes), axes);
}

/// `x / sqrt(mean(|x|^2) + epsilon)`. Where the squares could overflow, which would give zeros, a
/// power of two scales `x` down first. It cancels, so it needs no derivative.
Array over_rms(const Array& x, const Axes& axes, double epsilon) {
  const bool single = real_dtype(x.dtype()) == f32;
  const Array largest = expand_dims(reduce_max(abs(stop_gradient(x)), axes), axes);
  const Array scale =
      where(largest > (single ? 0x1p50 : 0x1p450), single ? 0x1p-80 : 0x1p-650, ones_like(largest));
  const Array scaled = x * scale;
  return scaled * rsqrt(mean(squared_magnitude(scaled), axes, true) + epsilon * scale * scale);
}

} // namespace

inline namespace nn {

Array relu(const Operand& x) {
  return operation("relu", x.where(), [&] { return where(x <= 0, 0, x); });
}

Array relu6(const Operand& x) {
  return operation("relu6", x.where(), [&] { return where(x >= 6, 6, relu(x)); });
}

Array leaky_relu(const Operand& x, const Operand& slope) {
  return operation("leaky_relu", x.where(), [&] { return where(x >= 0, x, slope * x); });
}
Array leaky_relu(const Operand& x) { return leaky_relu(x, 0.01); }

Array elu(const Operand& x, const Operand& alpha) {
  // The inner `where` keeps `expm1` from overflowing for large x, which would make the derivative
  // NaN.
  return operation("elu", x.where(),
                   [&] { return where(x > 0, x, alpha * expm1(where(x > 0, 0, x))); });
}
Array elu(const Operand& x) { return elu(x, 1); }

Array selu(const Operand& x) {
  // From Klambauer et al., "Self-normalizing neural networks".
  return in_floats("selu", x,
                   [](const Array& t) { return 1.0507009873554805 * elu(t, 1.6732632423543772); });
}

Array gelu(const Operand& x, bool approximate) {
  using std::numbers::sqrt2;
  return in_floats("gelu", x, [&](const Array& t) {
    if (!approximate) return 0.5 * t * erfc(t * (-sqrt2 / 2));
    // (1 + tanh(u)) / 2 is logistic(2u), which does not cancel for negative u.
    constexpr double scale = 2 * sqrt2 * std::numbers::inv_sqrtpi;
    return t * logistic(t * (scale + scale * 0.044715 * (t * t)));
  });
}
Array gelu(const Operand& x) { return gelu(x, true); }

Array sigmoid(const Operand& x) {
  return operation("sigmoid", x.where(), [&] { return logistic(x); });
}

Array log_sigmoid(const Operand& x) {
  return in_floats("log_sigmoid", x, [](const Array& t) { return -softplus(-t); });
}

Array silu(const Operand& x) {
  return in_floats("silu", x, [](const Array& t) { return t * logistic(t); });
}

Array softplus(const Operand& x) {
  return operation("softplus", x.where(), [&] { return logaddexp(x, 0); });
}

Array soft_sign(const Operand& x) {
  return in_floats("soft_sign", x, [](const Array& t) { return t / (abs(t) + 1); });
}

Array mish(const Operand& x) {
  return in_floats("mish", x, [](const Array& t) { return t * tanh(softplus(t)); });
}

Array hard_tanh(const Operand& x) {
  return operation("hard_tanh", x.where(), [&] { return where(abs(x) > 1, sign(x), x); });
}

Array hard_sigmoid(const Operand& x) {
  return in_floats("hard_sigmoid", x, [](const Array& t) { return relu6(t + 3) / 6; });
}

Array glu(const Operand& x, std::int64_t axis) {
  return in_floats("glu", x, [&](const Array& t) {
    const Arrays halves = split(t, 2, axis);
    return halves[0] * logistic(halves[1]);
  });
}
Array glu(const Operand& x) { return glu(x, -1); }

Array softmax(const Operand& x, const Axes& axes) {
  return in_floats("softmax", x, [&](const Array& t) {
    const Array weights = exp(below_largest(t, axes));
    return weights / sum(weights, axes, true);
  });
}
Array softmax(const Operand& x) { return softmax(x, -1); }

Array log_softmax(const Operand& x, const Axes& axes) {
  return in_floats("log_softmax", x, [&](const Array& t) {
    const Array shifted = below_largest(t, axes);
    return shifted - log(sum(exp(shifted), axes, true));
  });
}
Array log_softmax(const Operand& x) { return log_softmax(x, -1); }

Array standardize(const Operand& x, const Axes& axes, double epsilon) {
  return in_floats("standardize", x, [&](const Array& t) {
    return over_rms(t - mean(t, axes, true), axes, epsilon);
  });
}
Array standardize(const Operand& x) { return standardize(x, -1); }

Array layer_norm(const Operand& x, const Operand& scale, const Operand& bias, double epsilon) {
  return operation("layer_norm", x.where(),
                   [&] { return standardize(x, -1, epsilon) * scale + bias; });
}

Array rms_norm(const Operand& x, const Operand& scale, double epsilon) {
  const auto normalize = [&](const Array& t) { return over_rms(t, -1, epsilon); };
  return operation("rms_norm", x.where(),
                   [&] { return in_floats("rms_norm", x, normalize) * scale; });
}

Array one_hot(const Operand& labels, Dim count, DType dtype) {
  return operation("one_hot", labels.where(), [&] {
    if (is_inexact(labels.dtype()))
      fail(ErrorKind::dtype_mismatch, "labels must be integers, not {}", labels.spec());
    return convert(expand_dims(convert(labels, i64), -1) == iota(i64, {count}), dtype);
  });
}

Array softmax_cross_entropy(const Operand& logits, const Operand& labels) {
  return operation("softmax_cross_entropy", logits.where(), [&] {
    const Array logs = log_softmax(logits);
    const bool probabilities = is_inexact(labels.dtype());
    const Shape expected(logs.shape().begin(), logs.shape().end() - (probabilities ? 0 : 1));
    if (labels.shape() != expected) {
      fail(ErrorKind::shape_mismatch, "the labels of {} must have the shape {}, but are {}",
           logits.spec(), expected, labels.spec());
    }
    // A class with probability 0 and a logit of -inf adds 0 to the loss, not NaN.
    if (probabilities) return -sum(labels * where((labels == 0) & isinf(logs), 0, logs), -1);
    const Dim count = logs.shape(-1);
    const Array wide = convert(labels, i64);
    return where((wide >= 0) & (wide < count),
                 -sum(where(one_hot(wide, count, bool_), logs, 0), -1), NAN);
  });
}

} // namespace nn
} // namespace top
