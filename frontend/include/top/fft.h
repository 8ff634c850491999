// Discrete Fourier transforms, with NumPy's conventions, in O(n log n) at every length.
#pragma once

#include <top/array.h>

namespace top::fft {

/// Which direction is divided by the length. `ortho` divides both by its root.
enum class Norm : std::uint8_t { backward, ortho, forward };

struct Options {
  /// The length of the signal. The input is cropped, or padded with zeros, to suit it.
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Slice::End n = {};
  std::int64_t axis = -1;
  Norm norm = Norm::backward;
};

Array fft(const Operand& x);
Array fft(const Operand& x, const Options& options);
Array ifft(const Operand& x);
Array ifft(const Operand& x, const Options& options);
/// The n / 2 + 1 frequencies of a real signal that are not negative.
Array rfft(const Operand& x);
Array rfft(const Operand& x, const Options& options);
/// The inverse of `rfft`. Without `n`, the signal has an even length.
Array irfft(const Operand& x);
Array irfft(const Operand& x, const Options& options);

struct OptionsN {
  /// The lengths of the signal along `axes`, like `Options::n`.
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Shape s = {};
  /// By default the last ones: as many as `s` has, or else all, or two for the functions named so.
  /// A real transform halves the last of these.
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  Axes axes = {};
  Norm norm = Norm::backward;
};

Array fftn(const Operand& x);
Array fftn(const Operand& x, const OptionsN& options);
Array ifftn(const Operand& x);
Array ifftn(const Operand& x, const OptionsN& options);
Array rfftn(const Operand& x);
Array rfftn(const Operand& x, const OptionsN& options);
Array irfftn(const Operand& x);
Array irfftn(const Operand& x, const OptionsN& options);

Array fft2(const Operand& x);
Array fft2(const Operand& x, const OptionsN& options);
Array ifft2(const Operand& x);
Array ifft2(const Operand& x, const OptionsN& options);
Array rfft2(const Operand& x);
Array rfft2(const Operand& x, const OptionsN& options);
Array irfft2(const Operand& x);
Array irfft2(const Operand& x, const OptionsN& options);

/// The frequencies of `fft` or of `rfft`, for `n` samples that lie `spacing` apart.
Array fftfreq(Dim n, const Operand& spacing = 1.0, DType dtype = f64);
Array rfftfreq(Dim n, const Operand& spacing = 1.0, DType dtype = f64);

/// Moves frequency zero to the middle of all axes or of some, and back.
Array fftshift(const Operand& x);
Array fftshift(const Operand& x, const Axes& axes);
Array ifftshift(const Operand& x);
Array ifftshift(const Operand& x, const Axes& axes);

} // namespace top::fft
