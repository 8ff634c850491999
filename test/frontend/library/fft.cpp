#include "library/expect.h"

#include <top/threads.h>

#include <numbers>

namespace top::test {
namespace {

using Complex = std::complex<double>;

Array signals(const Shape& shape, DType dtype) {
  const Array x = ramp(shape);
  return complex(x, sin(40 * x + 1)).astype(dtype);
}

/// The largest error at some frequencies along the middle of three axes, against the definition,
/// in units of the typical size of a frequency.
double error_of(const Array& signal, const Array& spectrum) {
  const std::vector<Complex> x = signal.to_vector<Complex>(), y = spectrum.to_vector<Complex>();
  const std::int64_t n = signal.shape(1).value(), inner = signal.shape(2).value();
  const std::int64_t bins = spectrum.shape(1).value();
  std::vector<Complex> roots(n);
  for (std::int64_t j = 0; j < n; ++j)
    roots[j] =
        std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(j) / static_cast<double>(n));
  double worst = 0;
  for (std::int64_t line = 0; line < signal.shape(0).value() * inner; ++line) {
    const std::int64_t outer = line / inner, column = line % inner;
    for (const std::int64_t k : {std::int64_t{0}, (line * 7 + 1) % bins, bins / 3, bins - 1}) {
      std::complex<long double> sum;
      for (std::int64_t j = 0; j < n; ++j)
        sum += x[(outer * n + j) * inner + column] * roots[j * k % n];
      const double error = std::abs(Complex(sum) - y[(outer * bins + k) * inner + column]);
      if (!(error <= worst)) worst = error;
    }
  }
  return worst / std::sqrt(n);
}

TEST_CASE("one compiled transform serves every length") {
  const DType dtype = GENERATE(c64, c128);
  const double tolerance = 24 * (dtype == c64 ? 0x1p-23 : 0x1p-52);
  const auto transforms = [](const Array& z) {
    const Array x = real(z), spectrum = fft::fft(z, {.axis = 1}), half = fft::rfft(x, {.axis = 1});
    return Arrays{spectrum, x, half, max(abs(fft::ifft(spectrum, {.axis = 1}) - z)),
                  max(abs(fft::irfft(half, {.n = z.shape(1), .axis = 1}) - x))};
  };
  const Graph graph = trace(transforms, spec(dtype, {"outer", "n", "inner"}));
  std::vector<Shape> shapes{{1, 131, 1},  {2, 89, 1},   {1, 166, 1},  {3, 249, 1},
                            {3, 262, 2},  {2, 127, 1},  {9, 360, 1},  {1, 1001, 1},
                            {1, 1024, 9}, {1, 2500, 5}, {1, 4099, 1}, {1, 3 << 13, 1},
                            {3, 183, 1},  {9, 2187, 1}, {2, 6561, 1}, {1, 6889, 1}};
  for (int n = 1; n <= 40; ++n) shapes.push_back({n % 11 + 1, n, n % 3 == 0 ? n % 10 + 1 : 1});
  for (const Shape& shape : shapes) {
    CAPTURE(dtype, fmt::format("{}", shape));
    const Array z = signals(shape, dtype);
    const Arrays results = graph({z});
    CHECK(error_of(z, results[0]) < tolerance);
    CHECK(error_of(results[1], results[2]) < tolerance);
    CHECK(results[3].item<double>() < tolerance);
    CHECK(results[4].item<double>() < tolerance);
  }
}

TEST_CASE("a transform is the same for any number of threads") {
  const auto transform = jit([](const Array& z) { return fft::fft2(z); });
  const Array z = signals({3, 10007}, c64);
  set_thread_count(1);
  const Array one = transform(z);
  set_thread_count(4);
  const Array four = transform(z);
  set_thread_count(0);
  CHECK(array_equal(one, four).item<bool>());
}

TEST_CASE("a real signal of NaN spoils no other in its batch") {
  const int n = GENERATE(45, 2187);
  const Array x = ramp({8, n}), spoilt = x.at(3).set(NAN);
  const auto others =
      jit([n](const Array& batch) { return fft::irfft(fft::rfft(batch), {.n = n}).at(3).set(0); });
  CHECK(array_equal(others(spoilt), others(x)).item<bool>());
}

TEST_CASE("lengths, axes and norms follow NumPy") {
  const Array x = doubles({1, 2, 3, 4});
  CHECK_CLOSE(real(fft::fft(x)), {10, -2, -2, -2});
  CHECK_CLOSE(imag(fft::rfft(x, {.norm = fft::Norm::ortho})), {0, 1, 0});
  CHECK_CLOSE(real(fft::fft(x, {.n = 2, .norm = fft::Norm::forward})), {1.5, -0.5});
  CHECK_CLOSE(fft::irfft(fft::rfft(x, {.n = 6})), {1, 2, 3, 4, 0, 0}, 1e-11);
  CHECK(fft::fft(array<int>({1, 2})).dtype() == c64);
  CHECK_CLOSE(fft::fftfreq(5, 0.1), {0, 2, 4, -4, -2});
  CHECK_CLOSE(fft::rfftfreq(4), {0, 0.25, 0.5});
  CHECK_CLOSE(fft::fftshift(fft::fftfreq(5, 0.2)), {-2, -1, 0, 1, 2});
  CHECK_CLOSE(fft::ifftshift(doubles({-2, -1, 0, 1, 2})), {0, 1, 2, -2, -1});

  const Array cube = ramp({3, 20, 19});
  const Array by_axis = fft::fft(fft::fft(fft::rfft(cube, {.axis = 1}), {.axis = 0}));
  const fft::OptionsN options{.s = {19, 3, 20}, .axes = {2, 0, 1}};
  CHECK(allclose(fft::rfftn(cube, options), by_axis, 0, 1e-12).item<bool>());
  CHECK(allclose(fft::irfftn(by_axis, options), cube, 0, 1e-14).item<bool>());
  CHECK(allclose(fft::ifftn(fft::fftn(cube)), cube, 0, 1e-14).item<bool>());

  CHECK_FAILS(dtype_mismatch, "fft::rfft: takes a real array", fft::rfft(complex(x, x)));
  CHECK_FAILS(invalid_argument, "at least one point", fft::irfft(ones({1})));
  CHECK_FAILS(rank_mismatch, "out of range", fft::fft2(x));
}

TEST_CASE("Parseval's identity has the same gradient on both sides") {
  const auto energy = [](const Array& x) {
    const Array y = fft::irfft2(fft::rfft2(x), {.s = x.shape()});
    return sum(square(abs(fft::fftn(y, {.norm = fft::Norm::ortho}))));
  };
  const Array x = ramp({2, 18, 21});
  CHECK(allclose(jit(vmap(grad(energy)))(x), 2 * x, 0, 1e-13).item<bool>());
}

} // namespace
} // namespace top::test
