// Fourier transforms of any length in O(n log n): radix 2, and Bluestein's method for the rest.
#include "interpreter/kernels.h"
#include "interpreter/numbers.h"

#include <numbers>

namespace top::ir::interpreter {
namespace {

using Signal = std::vector<Complex>;

/// exp(-2 pi i k / n), exact on the axes.
Complex rootOfUnity(size_t k, size_t n) {
  const size_t quadrant = 4 * k / n;
  const Real angle =
      std::numbers::pi_v<Real> / 2 * static_cast<Real>(4 * k % n) / static_cast<Real>(n);
  Complex root = std::polar<Real>(1, -angle);
  for (size_t turn = 0; turn < quadrant; ++turn) root = {root.imag(), -root.real()};
  return root;
}

void conjugate(Signal& x) {
  for (Complex& z : x) z = std::conj(z);
}

/// The forward transform of one length.
class Transform {
public:
  explicit Transform(size_t n)
      : n_(n), padded_(std::has_single_bit(n) ? n : std::bit_ceil((2 * n) - 1)) {
    for (size_t k = 0; k < padded_ / 2; ++k) roots_.push_back(rootOfUnity(k, padded_));
    if (padded_ == n) return;
    // As jk = (j² + k² - (k - j)²) / 2, the transform is a convolution with a chirp.
    filter_.resize(padded_);
    for (size_t k = 0, square = 0; k < n; square = (square + (2 * k) + 1) % (2 * n), ++k) {
      chirp_.push_back(rootOfUnity(square, 2 * n));
      filter_[k] = filter_[(padded_ - k) % padded_] = std::conj(chirp_[k]);
    }
    radix2(filter_);
  }

  void operator()(Signal& x) const {
    if (padded_ == n_) {
      radix2(x);
      return;
    }
    for (size_t k = 0; k < n_; ++k) x[k] = multiply(x[k], chirp_[k]);
    x.resize(padded_);
    radix2(x);
    for (size_t k = 0; k < padded_; ++k) x[k] = std::conj(multiply(x[k], filter_[k]));
    radix2(x);
    x.resize(n_);
    for (size_t k = 0; k < n_; ++k)
      x[k] = multiply(std::conj(x[k]), chirp_[k]) / static_cast<Real>(padded_);
  }

private:
  void radix2(Signal& x) const {
    for (size_t i = 1; i < padded_; ++i)
      if (const size_t j = llvm::reverseBits(i) >> (64 - std::countr_zero(padded_)); i < j)
        std::swap(x[i], x[j]);
    for (size_t half = 1; half < padded_; half *= 2)
      for (size_t start = 0; start < padded_; start += 2 * half)
        for (size_t k = 0; k < half; ++k) {
          Complex odd = x[start + half + k];
          if (k > 0) odd = multiply(odd, roots_[k * (padded_ / 2 / half)]);
          x[start + half + k] = x[start + k] - odd;
          x[start + k] += odd;
        }
  }

  size_t n_, padded_;
  Signal roots_, chirp_, filter_;
};

} // namespace

Buffer run(FftOp op, const Call& call) {
  const FftKind kind = op.getKind();
  const bool inverse = kind == FftKind::ifft || kind == FftKind::irfft;
  const int64_t given = call.operands[0].shape().back().value();
  const int64_t wanted = call.result.shape.back().value();
  const int64_t n = kind == FftKind::irfft ? wanted : given;
  Buffer result = Buffer::zeros(call.result);
  if (n == 0) return result;

  const Transform transform(n);
  const Signal input = widen<Complex>(call.operands[0]);
  for (int64_t row = 0; row < result.size() / wanted; ++row) {
    Signal x(input.begin() + (row * given), input.begin() + ((row + 1) * given));
    if (kind == FftKind::irfft) {
      // The spectrum of a real signal is its own conjugate, mirrored.
      x[0].imag(0);
      if (n % 2 == 0) x.back().imag(0);
      for (int64_t k = given; k < n; ++k) x.push_back(std::conj(x[n - k]));
    }
    if (inverse) conjugate(x);
    transform(x);
    if (inverse)
      for (Complex& z : x) z = std::conj(z) / static_cast<Real>(n);
    if (kind == FftKind::rfft) {
      x[0].imag(0);
      if (n % 2 == 0) x[n / 2].imag(0);
    }
    store(result.dtype(), x.data(), result.data() + (row * wanted * itemsize(result.dtype())),
          wanted);
  }
  return result;
}

} // namespace top::ir::interpreter
