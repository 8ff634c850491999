// Convolution and pooling. An empty list of strides or dilations means ones.
#pragma once

#include <top/layout.h>

namespace top {

/// `"VALID"` for none, `"SAME"` for a result of `ceil(size / stride)`, or `{low, high}` for each
/// axis.
struct WindowPadding {
  WindowPadding(const char* rule = "VALID") : rule(rule) {}
  WindowPadding(std::initializer_list<Padding> edges) : edges(edges) {}
  WindowPadding(std::vector<Padding> edges) : edges(std::move(edges)) {}

  std::string rule;
  std::vector<Padding> edges;
};

/// The order of the axes, such as `{"NHWC", "HWIO", "NHWC"}`. N is the batch, C the channels, I and
/// O the kernel's input and output channels, and any other letter an axis of space.
struct ConvLayout {
  std::string input, kernel, output;
};

// NOLINTBEGIN(readability-redundant-member-init): spares users a warning for what they leave out.

/// Lists have an entry for each axis of space, in the kernel's order.
struct ConvOptions {
  Axes strides = {};
  WindowPadding padding = {};
  /// Spreads the input out with zeros, as a transposed convolution does.
  Axes input_dilation = {};
  Axes kernel_dilation = {};
  /// By default as in JAX: `{"NCHW", "OIHW", "NCHW"}`, for any number of axes of space.
  ConvLayout layout = {};
  /// The number of groups of channels that are convolved apart.
  std::int64_t groups = 1;
};

/// JAX's `conv_general_dilated`: a cross-correlation, which does not flip the kernel.
Array conv(const Operand& input, const Operand& kernel, const ConvOptions& options = {});

/// Lists have an entry for every axis, the batch and the channels too.
struct PoolOptions {
  /// By default the window, so that windows do not overlap.
  Axes strides = {};
  WindowPadding padding = {};
};

// NOLINTEND(readability-redundant-member-init)

/// The derivative goes to the first of the largest elements in each window.
Array max_pool(const Operand& x, const Axes& window, const PoolOptions& options = {});
Array min_pool(const Operand& x, const Axes& window, const PoolOptions& options = {});
Array sum_pool(const Operand& x, const Axes& window, const PoolOptions& options = {});
/// Padding counts as zeros.
Array avg_pool(const Operand& x, const Axes& window, const PoolOptions& options = {});

/// NumPy's, of two vectors. `mode` is `"full"`, `"same"` or `"valid"`.
Array convolve(const Operand& a, const Operand& b, std::string_view mode = "full");

} // namespace top
