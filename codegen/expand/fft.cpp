// Fourier transforms as a few matrix products. Each stage of Cooley and Tukey's method applies a
// small DFT matrix to the leading digit of the index, then twiddle factors. A length with a large
// prime factor becomes a convolution of a smooth length, by Bluestein's method.
#include "expand/complex.h"
#include "expand/composites.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace top::codegen {
namespace {

using ir::Builder;
using ir::Elementwise;
using ir::Val;

// Below the entry point, a signal is [batch, length].

/// Small primes are grouped up to this radix. Matrix products make large ones cheap.
constexpr int64_t groupedRadix = 16;
/// A larger table of twiddle factors is stored as the two whose product it is.
constexpr int64_t largestTable = int64_t{1} << 16;

/// exp(-2πi k/n), exact on the axes, and correctly rounded or nearly so elsewhere.
std::complex<double> rootOfUnity(int64_t k, int64_t n) {
  k %= n;
  const int64_t quarters = (8 * k + n) / (2 * n);
  const long double angle = std::numbers::pi_v<long double> / 2 * (4 * k - quarters * n) / n;
  const auto c = static_cast<double>(std::cos(angle));
  const auto s = static_cast<double>(std::sin(angle));
  const std::array<std::complex<double>, 4> turned{{{c, -s}, {-s, -c}, {-c, s}, {s, c}}};
  return turned[quarters % 4];
}

Val literal(Builder& builder, DType dtype, Shape shape, llvm::ArrayRef<double> values) {
  const Buffer buffer = Buffer::allocate({dtype, std::move(shape)});
  if (dtype == f64) {
    llvm::copy(values, buffer.elements<double>().begin());
  } else {
    llvm::transform(values, buffer.elements<float>().begin(),
                    [](double value) { return static_cast<float>(value); });
  }
  return builder.constant(buffer);
}

/// A constant of `shape` whose element number i is exp(-2πi exponent(i)/n).
Complex roots(Val like, const Shape& shape, int64_t n,
              llvm::function_ref<int64_t(int64_t)> exponent) {
  // Asking for the memory first turns a hopeless length into an error.
  const Buffer re = Buffer::allocate({f64, shape});
  const Buffer im = Buffer::allocate({f64, shape});
  for (int64_t i = 0; i < re.size(); ++i) {
    const std::complex<double> root = rootOfUnity(exponent(i), n);
    re.elements<double>()[i] = root.real();
    im.elements<double>()[i] = root.imag();
  }
  const auto constant = [&](const Buffer& part) {
    return literal(like.builder(), like.dtype(), shape,
                   {part.elements<double>().data(), static_cast<size_t>(part.size())});
  };
  return {constant(re), constant(im)};
}

Complex reshape(Complex z, ir::ShapeRef shape) {
  return z.map([&](Val part) { return z.builder().reshape(part, shape); });
}

Complex broadcast(Complex z, ir::ShapeRef shape, ir::AxesRef axes) {
  return z.map([&](Val part) { return z.builder().broadcast(part, shape, axes); });
}

Complex columns(Complex z, Dim start, Dim limit) {
  return z.map([&](Val part) { return z.builder().sliceAxis(part, 1, start, limit); });
}

Complex backwards(Complex z) {
  return z.map([&](Val part) { return z.builder().reverse(part, {1}); });
}

Complex zeroPadded(Complex z, Dim after) {
  const Val zero = z.builder().scalar(z.re.dtype(), 0);
  return z.map([&](Val part) { return z.builder().pad(part, zero, {0, 0}, {0, after}); });
}

Complex join(Complex a, Complex b) {
  return {a.builder().concatenate({a.re, b.re}, 1), a.builder().concatenate({a.im, b.im}, 1)};
}

/// Exchanging the parts before and after a transform inverts it, but for the scale.
Complex swapped(Complex z) { return {z.im, z.re}; }

/// The radices whose product is `n`, or none if it has a prime factor above `largestPrime`.
ir::Axes radicesOf(int64_t n, int64_t largestPrime) {
  ir::Axes radices;
  for (int64_t prime = largestPrime; prime >= 2; --prime) {
    if (llvm::any_of(llvm::seq<int64_t>(2, prime), [&](int64_t d) { return prime % d == 0; }))
      continue;
    for (; n % prime == 0; n /= prime) {
      auto* group = llvm::find_if(radices, [&](int64_t r) { return r * prime <= groupedRadix; });
      if (group == radices.end()) group = &radices.emplace_back(1);
      *group *= prime;
    }
  }
  return n == 1 ? radices : ir::Axes{};
}

/// [batch, radix, rest] to [batch, rest, radix], as one real product over both parts.
Complex smallTransform(Complex x, int64_t radix) {
  std::vector<double> matrix; // [part in, j, part out, k]
  for (const std::complex<double> unit : {std::complex<double>(1, 0), std::complex<double>(0, 1)})
    for (int64_t j = 0; j < radix; ++j)
      for (const bool imaginary : {false, true})
        for (int64_t k = 0; k < radix; ++k) {
          const std::complex<double> entry = unit * rootOfUnity(j * k, radix);
          matrix.push_back(imaginary ? entry.imag() : entry.real());
        }
  Builder& builder = x.builder();
  const Val stacked = stack(x, 1);
  const Val weights = literal(builder, x.re.dtype(), {2, radix, 2, radix}, matrix);
  return unstack(builder.dot(stacked, weights, {{1, 2}, {0, 1}, {}, {}}), 2);
}

/// Multiplies element [batch, j, done, k] by exp(-2πi jk/n), where n is the product of `radices`.
Complex twiddle(Complex x, ir::AxesRef radices, int64_t done) {
  const int64_t radix = radices.front();
  const int64_t rest = llvm::product_of(radices.drop_front());
  int64_t low = rest;
  if (rest * radix > largestTable) low = llvm::product_of(radices.take_back(radices.size() / 2));
  const Shape shape{x.re.shape()[0], rest / low, low, done, radix};
  x = reshape(x, shape);
  for (const int64_t axis : {1, 2}) {
    if (shape[axis] == 1) continue;
    const int64_t unit = axis == 1 ? low : 1;
    const Complex table = roots(x.re, {shape[axis], radix}, rest * radix,
                                [&](int64_t i) { return i / radix * unit * (i % radix); });
    x = x * broadcast(table, shape, {axis, 4});
  }
  return x;
}

Complex mixedRadix(Complex x, ir::AxesRef radices) {
  const Shape shape = x.re.shape();
  Shape digits{shape[0]};
  ir::Axes reversal{0};
  int64_t done = 1;
  for (auto [stage, radix] : llvm::enumerate(radices)) {
    x = smallTransform(reshape(x, {shape[0], radix, shape[1] / radix}), radix);
    if (stage + 1 < radices.size()) x = twiddle(x, radices.drop_front(stage), done);
    done *= radix;
    digits.emplace_back(radix);
    reversal.push_back(static_cast<int64_t>(radices.size() - stage));
  }
  // The first stage found the least significant digit of the frequency.
  x = reshape(x, digits).map([&](Val part) { return x.builder().transpose(part, reversal); });
  return reshape(x, shape);
}

// 2jk = j² + k² - (k - j)², so the transform is a convolution with a chirp, between two more.
Complex bluestein(Complex x, int64_t n) {
  const auto m = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
  const Complex chirp = roots(x.re, {1, n}, 2 * n, [&](int64_t j) {
    return static_cast<int64_t>(static_cast<__uint128_t>(j) * j % (2 * n));
  });
  const Complex chirps = broadcast(chirp, x.re.shape(), {0, 1});
  const Complex filter =
      conj(join(zeroPadded(chirp, m - 2 * n + 1), backwards(columns(chirp, 1, n))));

  const ir::Axes radices = radicesOf(m, 2);
  const Complex response = mixedRadix(filter, radices).map([&](Val part) {
    return part * (1.0 / static_cast<double>(m));
  });
  Complex y = mixedRadix(zeroPadded(x * chirps, m - n), radices);
  y = y * broadcast(response, y.re.shape(), {0, 1});
  return columns(swapped(mixedRadix(swapped(y), radices)), 0, n) * chirps;
}

Complex forward(Complex x, int64_t largestPrime) {
  const Dim n = x.re.shape()[1];
  if (n == 1) return x;
  const ir::Axes radices = radicesOf(n.value(), largestPrime);
  return radices.empty() ? bluestein(x, n.value()) : mixedRadix(x, radices);
}

Complex inverse(Complex x, int64_t largestPrime) {
  const Val n = x.builder().size(x.re.shape()[1], x.re.dtype());
  return swapped(forward(swapped(x), largestPrime)).map([&](Val part) { return part / n; });
}

/// A spectrum of length `n` whose inverse has the real part that `irfft` gives for `half`: each
/// term with a mirror image counts twice, and the others have no imaginary part.
Complex oneSided(Complex half, Dim n) {
  Builder& builder = half.builder();
  const Val k = builder.iota(i64, half.re.shape(), 1);
  const Val hasMirror = (k > 0) & (k + k < builder.size(n));
  return zeroPadded(select(hasMirror, half + half, {half.re, half.im.like(0)}),
                    n - half.re.shape()[1]);
}

} // namespace

Val expandFft(ir::FftKind kind, Val input, Dim length, int64_t largestPrime) {
  Builder& builder = input.builder();
  Shape shape = input.shape();
  const Val signals =
      builder.reshape(input, {element_count(input.shape().drop_back()), shape.back()});
  Complex z = kind == ir::FftKind::rfft ? Complex{signals, signals.like(0)}
                                        : Complex{ir::apply(Elementwise::real, signals),
                                                  ir::apply(Elementwise::imag, signals)};
  switch (kind) {
  case ir::FftKind::fft: z = forward(z, largestPrime); break;
  case ir::FftKind::ifft: z = inverse(z, largestPrime); break;
  case ir::FftKind::rfft: z = columns(forward(z, largestPrime), 0, length / 2 + 1); break;
  case ir::FftKind::irfft: z = inverse(oneSided(z, length), largestPrime); break;
  }
  shape.back() = z.re.shape()[1];
  return builder.reshape(
      kind == ir::FftKind::irfft ? z.re : ir::apply(Elementwise::complex, z.re, z.im), shape);
}

} // namespace top::codegen
