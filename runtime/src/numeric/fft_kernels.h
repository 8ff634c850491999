// The inner loops of Fourier transforms, on interleaved complex numbers of one precision.
#pragma once

#include <cstddef>
#include <cstdint>

namespace top::fourier {

/// How many signals are transformed side by side, each in its own lanes of the vectors.
inline constexpr int group_size = 8;
/// For a larger prime factor, Bluestein's algorithm is faster than a stage of that radix.
inline constexpr int largest_radix = 83;

/// One stage of Stockham's method. For each p below `count` and q below the stride s:
///   out[q + s (kept p + k)] = twiddles[p, k - 1] * DFT over j of in[q + s (p + count j)]
struct Stage {
  int radix;
  /// The number of outputs k: `radix`, or for a real signal only the lower half, since the upper
  /// half holds their conjugates.
  int kept;
  std::int64_t count;
  const std::byte* twiddles;
  const std::byte* roots; ///< exp(-2πi k / radix)
};

/// Some signals in memory. Distances are in bytes.
struct Signals {
  std::byte* data;
  std::int64_t apart; ///< From one signal to the next.
  std::int64_t step;  ///< From one element to the next.
};

struct Kernels {
  std::int64_t item; ///< The bytes of a complex number.
  int lanes;         ///< The numbers in a vector. Strides and counts are multiples of it.

  void (*stage)(const Stage& stage, const std::byte* in, std::byte* out, std::int64_t stride,
                bool inverse);
  /// Multiplies `x` by `scale`, and by `factors` or their conjugates unless `factors` is null.
  void (*multiply)(std::byte* x, const std::byte* factors, std::int64_t count, bool conjugate,
                   double scale);
  /// Turns the spectrum of a real signal, taken as `half` complex numbers, into its own `half + 1`
  /// frequencies, or back. `turns[k]` is -i exp(-πi k / half). It may work in place.
  void (*untangle)(std::byte* to, const std::byte* from, const std::byte* turns, std::int64_t half,
                   bool inverse);
  /// `x` has the spectra, an odd number of `rows` long, of `width` pairs of real signals. For each
  /// k up to `rows / 2`, row k gets frequency k of the first of each pair, and row `rows - k` i
  /// times that of the second. Both are multiplied by `factors`, which lie likewise.
  void (*separate)(std::byte* x, const std::byte* factors, std::int64_t rows, std::int64_t width);
  /// The Hartley transform, which is real and its own inverse, from a half spectrum.
  void (*hartley)(std::byte* to, const std::byte* from, std::int64_t length);
  /// Real signals of an odd length as complex ones. For the inverse, a half spectrum becomes its
  /// Hartley transform.
  void (*widen)(const Signals& to, const Signals& from, int signals, std::int64_t length,
                bool inverse);
  /// Makes the results from the forward transforms of what `widen` gave. Of every `radix`
  /// frequencies, `from` has only the lower half.
  void (*narrow)(const Signals& to, const Signals& from, int signals, std::int64_t length,
                 std::int64_t radix, bool inverse);
  /// Copies up to `group_size` signals.
  void (*copy)(const Signals& to, const Signals& from, int signals, std::int64_t length);
};

/// The fastest for this CPU.
const Kernels& kernels_for(bool doubles);

} // namespace top::fourier
