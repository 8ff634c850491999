/// @file
/// Convolution and pooling. An empty list of strides or dilations means ones.
#pragma once

#include <top/layout.h>

namespace top {

/// `"VALID"` for none, `"SAME"` for a result of `ceil(size / stride)`, or `{low, high}` for each
/// axis.
struct WindowPadding {
  /// Padding by the rule `"VALID"` or `"SAME"`.
  WindowPadding(const char* rule = "VALID") : rule(rule) {}
  /// Padding by a `{low, high}` for each axis. @{
  WindowPadding(std::initializer_list<Padding> edges) : edges(edges) {}
  WindowPadding(std::vector<Padding> edges) : edges(std::move(edges)) {}
  /// @}

  std::string rule;           ///< Empty if `edges` are given.
  std::vector<Padding> edges; ///< Empty if a `rule` is given.
};

/// The order of the axes, such as `{"NHWC", "HWIO", "NHWC"}`. N is the batch, C the channels, I and
/// O the kernel's input and output channels, and any other letter an axis of space.
struct ConvLayout {
  /// A letter for each axis of that array. @{
  std::string input, kernel, output;
  /// @}
};

// NOLINTBEGIN(readability-redundant-member-init): spares users a warning for what they leave out.

/// Lists have an entry for each axis of space, in the kernel's order.
struct ConvOptions {
  /// How far the kernel moves from one output to the next.
  Axes strides = {};
  /// Zeros around the input. By default there are none.
  WindowPadding padding = {};
  /// Spreads the input out with zeros, as a transposed convolution does.
  Axes input_dilation = {};
  /// Spreads the kernel out, as an atrous convolution does.
  Axes kernel_dilation = {};
  /// By default as in JAX: `{"NCHW", "OIHW", "NCHW"}`, for any number of axes of space.
  ConvLayout layout = {};
  /// The number of groups of channels that are convolved apart.
  std::int64_t groups = 1;
};

/// JAX's `conv_general_dilated`: a cross-correlation, which does not flip the kernel.
Array conv(const Operand& input, const Operand& kernel, const ConvOptions& options = {});

/// Lists have an entry for each axis of space, in the kernel's order.
struct ConvTransposeOptions {
  /// How far apart the inputs land.
  Axes strides = {};
  /// A rule names that of the convolution that this transposes. Pairs go around the spread input.
  WindowPadding padding = {};
  /// Spreads the kernel out.
  Axes kernel_dilation = {};
  /// By default as in JAX, and unlike in `conv`: `{"NHWC", "HWIO", "NHWC"}`.
  ConvLayout layout = {};
  /// Flips the kernel and swaps its I and O, which gives the gradient of `conv` with that kernel.
  bool transpose_kernel = false;
};

/// JAX's `conv_transpose`: a convolution of the input spread out by the strides.
Array conv_transpose(const Operand& input, const Operand& kernel,
                     const ConvTransposeOptions& options = {});

/// Lists have an entry for every axis, the batch and the channels too.
struct PoolOptions {
  /// By default the window, so that windows do not overlap.
  Axes strides = {};
  /// Added around the input, as values that do not change a maximum, a minimum or a sum.
  WindowPadding padding = {};
};

// NOLINTEND(readability-redundant-member-init)

/// The largest element of each window. The derivative goes to the first of a tie.
Array max_pool(const Operand& x, const Axes& window, const PoolOptions& options = {});
/// The smallest element of each window. The derivative goes to the first of a tie.
Array min_pool(const Operand& x, const Axes& window, const PoolOptions& options = {});
/// The sum of each window.
Array sum_pool(const Operand& x, const Axes& window, const PoolOptions& options = {});
/// The mean of each window. Padding counts as zeros.
Array avg_pool(const Operand& x, const Axes& window, const PoolOptions& options = {});

/// NumPy's convolution of two vectors, which flips one of them. `mode` is `"full"`, `"same"` or
/// `"valid"`.
Array convolve(const Operand& a, const Operand& b, std::string_view mode = "full");

} // namespace top
