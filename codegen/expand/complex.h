// Complex arithmetic on pairs of real arrays.
#pragma once

#include <top/ir/builder.h>

namespace top::codegen {

struct Complex {
  ir::Val re, im;

  [[nodiscard]] ir::Builder& builder() const { return re.builder(); }
  /// Applies `change` to each part.
  template <class Change>
  [[nodiscard]] Complex map(const Change& change) const {
    return {change(re), change(im)};
  }
};

inline Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
inline Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
inline Complex operator-(Complex a) { return {-a.re, -a.im}; }
inline Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
inline Complex conj(Complex z) { return {z.re, -z.im}; }
inline Complex select(ir::Val condition, Complex a, Complex b) {
  return {a.builder().select(condition, a.re, b.re), a.builder().select(condition, a.im, b.im)};
}

/// Takes the two parts from an axis of size 2, which goes.
inline Complex unstack(ir::Val pairs, int64_t axis) {
  ir::Builder& builder = pairs.builder();
  Shape shape = pairs.shape();
  shape.erase(shape.begin() + axis);
  return {builder.reshape(builder.sliceAxis(pairs, axis, 0, 1), shape),
          builder.reshape(builder.sliceAxis(pairs, axis, 1, 2), shape)};
}

/// Puts the two parts along a new axis.
inline ir::Val stack(Complex z, int64_t axis) {
  Shape shape = z.re.shape();
  shape.insert(shape.begin() + axis, 1);
  return z.builder().concatenate(
      {z.builder().reshape(z.re, shape), z.builder().reshape(z.im, shape)}, axis);
}

/// An elementwise op, other than `select`, on complex operands. A result that is real or boolean
/// has a null `im`.
Complex applyComplex(ir::Elementwise kind, llvm::ArrayRef<Complex> operands, bool staysSingle);

} // namespace top::codegen
