/// @file
/// Discrete Fourier transforms, with NumPy's conventions, in O(n log n) at every length.
#pragma once

#include <top/array.h>

/// Discrete Fourier transforms.
namespace top::fft {

/// Which direction is divided by the length. `ortho` divides both by its root.
enum class Norm : std::uint8_t { backward, ortho, forward };

/// How to transform along one axis.
struct Options {
  /// The length of the signal. The input is cropped, or padded with zeros, to suit it.
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Slice::End n = {};
  std::int64_t axis = -1;     ///< The axis of the signal. The others are a batch.
  Norm norm = Norm::backward; ///< Which direction is divided by the length.
};

/// The complex spectrum `X[k] = sum(x[j] exp(-2πi jk / n))`, by default along the last axis. @{
Array fft(const Operand& x);
Array fft(const Operand& x, const Options& options);
/// @}
/// The inverse of `fft`, which by default divides by the length. @{
Array ifft(const Operand& x);
Array ifft(const Operand& x, const Options& options);
/// @}
/// The n / 2 + 1 frequencies of a real signal that are not negative. @{
Array rfft(const Operand& x);
Array rfft(const Operand& x, const Options& options);
/// @}
/// The inverse of `rfft`. Without `n`, the signal has an even length. @{
Array irfft(const Operand& x);
Array irfft(const Operand& x, const Options& options);
/// @}

/// How to transform along several axes.
struct OptionsN {
  /// The lengths of the signal along `axes`, like `Options::n`.
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Shape s = {};
  /// By default the last ones: as many as `s` has, or else all, or two for the functions named so.
  /// A real transform halves the last of these.
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Axes axes = {};
  Norm norm = Norm::backward; ///< Which direction is divided by the product of the lengths.
};

/// `fft` or `ifft` along several axes: by default, all of them. @{
Array fftn(const Operand& x);
Array fftn(const Operand& x, const OptionsN& options);
Array ifftn(const Operand& x);
Array ifftn(const Operand& x, const OptionsN& options);
/// @}
/// The transform of a real signal along several axes, by default all, and its inverse. Along the
/// last of them the spectrum has n / 2 + 1 frequencies. @{
Array rfftn(const Operand& x);
Array rfftn(const Operand& x, const OptionsN& options);
Array irfftn(const Operand& x);
Array irfftn(const Operand& x, const OptionsN& options);
/// @}

/// `fftn`, `ifftn`, `rfftn` and `irfftn`, by default along the last two axes. @{
Array fft2(const Operand& x);
Array fft2(const Operand& x, const OptionsN& options);
Array ifft2(const Operand& x);
Array ifft2(const Operand& x, const OptionsN& options);
Array rfft2(const Operand& x);
Array rfft2(const Operand& x, const OptionsN& options);
Array irfft2(const Operand& x);
Array irfft2(const Operand& x, const OptionsN& options);
/// @}

/// The frequencies of `fft` or of `rfft`, for `n` samples that lie `spacing` apart. @{
Array fftfreq(Dim n, const Operand& spacing = 1.0, DType dtype = f64);
Array rfftfreq(Dim n, const Operand& spacing = 1.0, DType dtype = f64);
/// @}

/// Moves frequency zero to the middle of all axes or of some, and back. @{
Array fftshift(const Operand& x);
Array fftshift(const Operand& x, const Axes& axes);
Array ifftshift(const Operand& x);
Array ifftshift(const Operand& x, const Axes& axes);
/// @}

} // namespace top::fft
