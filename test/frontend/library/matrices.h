// Matrices for tests, and finite differences of functions of them.
#pragma once

#include "library/expect.h"

namespace top::test {

namespace la = linalg;
using Function = std::function<Array(const Array&)>;

inline Array noise(const Shape& shape, DType dtype, double seed = 0) {
  const Array index = arange(element_count(shape), f64) + seed;
  const Array re = sin(index * index * 0.37 + 1), im = cos(index * index * 0.91);
  return reshape(is_complex(dtype) ? complex(re, im) : re, shape).astype(dtype);
}

inline Array adjoint(const Array& a) { return conj(matrix_transpose(a)); }
inline Array product(const la::Svd& f) { return matmul(f.u * expand_dims(f.s, -2), f.vh); }
inline Array projector(const Array& columns) { return matmul(columns, adjoint(columns)); }
inline Array columns(const Array& a, Dim start, Dim stop) {
  return a(ellipsis, slice(start, stop));
}

/// A matrix with these singular values, or eigenvalues, and irregular vectors.
inline Array with_spectrum(const std::vector<double>& values, Dim rows, DType dtype,
                           bool hermitian) {
  const Dim k = values.size();
  const Array u = la::qr(noise({rows, k}, dtype)).q;
  return matmul(u * doubles(values), adjoint(hermitian ? u : la::qr(noise({k, k}, dtype, 5)).q));
}

/// A real number that depends on every element of `f(a)`, and its slope along one direction.
struct Probe {
  Array operator()(const Array& a) const {
    const Array y = f(a);
    return sum(real(y * noise(y.shape(), y.dtype(), 3)));
  }
  Function f;
};

/// The relative errors of the first `orders` derivatives of `f` along a line, in reverse mode.
inline double derivative_error(const Function& f, const Array& at, int orders = 1,
                               double h = 1e-5) {
  const Array direction = noise(at.shape(), at.dtype(), 7);
  Function along = [=](const Array& t) { return Probe{f}(at + t * direction); };
  double worst = 0;
  for (int order = 0; order < orders; ++order) {
    const auto both = jit(value_and_grad(along));
    const auto rise = [&](double t) {
      return (both(scalar(t)).first - both(scalar(-t)).first).item<double>();
    };
    const auto slope = both(scalar(0.0)).second.item<double>();
    const double difference = (8 * rise(h) - rise(2 * h)) / (12 * h);
    const double error = std::abs(slope - difference) / std::max(1.0, std::abs(difference));
    if (!(error <= worst)) worst = error;
    along = grad(along);
  }
  return worst;
}

} // namespace top::test
