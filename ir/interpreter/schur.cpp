// The Schur form by Francis's QR steps with two shifts, and eigenvectors from it by substitution.
#include "interpreter/matrix.h"

namespace top::ir::interpreter {
namespace {

constexpr Real epsilon = std::numeric_limits<Real>::epsilon();

template <class Number>
constexpr bool isReal = std::same_as<Number, Real>;

/// A matrix as z t z^H, with a unitary `z`.
template <class Number>
struct Similar {
  /// Clears a part of a column of `t`.
  void clear(int64_t column, int64_t first, int64_t limit) {
    finish(Reflection<Number>::clear(t, column, first, limit));
  }

  /// Changes the basis from row `first` on, so that its first vector has this direction.
  void turnTo(std::vector<Number> direction, int64_t first) {
    const Reflection<Number> h(std::move(direction), first);
    h.fromLeft(t, /*adjoint=*/true);
    finish(h);
  }

  /// Makes the 2 by 2 block at `k` triangular, or else gives it equal diagonal elements.
  void settleBlock(int64_t k) {
    Number &a = t(k, k), &b = t(k, k + 1), &c = t(k + 1, k), &d = t(k + 1, k + 1);
    const auto halfGap = [&] { return (a - d) / Real{2}; };
    const auto discriminant = [&] { return (halfGap() * halfGap()) + (b * c); };
    if constexpr (isReal<Number>) {
      if (discriminant() < 0 && a != d) {
        const Real angle = std::atan2(d - a, b + c) / 2;
        turnTo({std::cos(angle), std::sin(angle)}, k);
        a = d = (a + d) / 2;
      }
      if (discriminant() < 0) return;
    }
    // An eigenvector, for the root that does not cancel.
    const Number root = std::sqrt(discriminant());
    const bool adds = std::abs(halfGap() + root) >= std::abs(halfGap() - root);
    turnTo({adds ? halfGap() + root : halfGap() - root, c}, k);
    c = 0;
  }

  /// One step on the rows from `low` to `high`, shifted by the eigenvalues of their last block, or
  /// if `isStuck` by others that break a cycle.
  void step(int64_t low, int64_t high, bool isStuck) {
    Number p = t(high - 1, high - 1), q = t(high, high);
    Number product = t(high - 1, high) * t(high, high - 1);
    if (isStuck) {
      const Real size = std::abs(t(high, high - 1)) + std::abs(t(high - 1, high - 2));
      p = q += size * 3 / 4;
      product = -size * size * 7 / 16;
    }
    const Number corner = t(low, low), below = t(low + 1, low);
    turnTo({((corner - p) * (corner - q)) - product + (t(low, low + 1) * below),
            below * ((corner - p) + (t(low + 1, low + 1) - q)), below * t(low + 2, low + 1)},
           low);
    for (int64_t k = low; k < high - 1; ++k) clear(k, k + 1, std::min(k + 4, high + 1));
  }

  /// Brings `t` to its Schur form. False if it is not finite, or the steps do not converge.
  bool triangularize() {
    constexpr int stepsToCycle = 10, patientSteps = 30, mostSteps = 1000;
    if (!t.isFinite()) return false;
    for (int64_t k = 0; k + 2 < t.rows; ++k) clear(k, k + 1, t.rows);
    Real largest = 0;
    for (const Number x : t.elements) largest = std::max(largest, std::abs(x));
    int steps = 0;
    // Small eigenvalues keep their digits if an element is measured against its neighbours alone.
    const auto isNegligible = [&](int64_t i) {
      const Real scale = std::abs(t(i - 1, i - 1)) + std::abs(t(i, i));
      return std::abs(t(i, i - 1)) <= epsilon * (steps < patientSteps ? scale : scale + largest);
    };
    for (int64_t high = t.rows - 1; high > 0;) {
      int64_t low = high;
      while (low > 0 && !isNegligible(low)) --low;
      if (low > 0) t(low, low - 1) = 0;
      if (low < high - 1) {
        if (++steps > mostSteps) return false;
        step(low, high, steps % stepsToCycle == 0);
        continue;
      }
      if (low < high) settleBlock(low);
      high = low - 1;
      steps = 0;
    }
    return true;
  }

  void finish(const Reflection<Number>& h) {
    h.fromRight(t);
    h.fromRight(z);
  }

  Matrix<Number> t, z = Matrix<Number>::identity(t.rows);
};

/// Replaces `a` by D^-1 a D, so that each row is about as long as its column, and returns the
/// powers of two in D. Otherwise the rounding errors of large elements would swamp small
/// eigenvalues.
template <class Number>
std::vector<Real> balance(Matrix<Number>& a) {
  constexpr int mostSweeps = 200;
  std::vector<Real> scales(a.rows, 1);
  bool changed = a.isFinite();
  for (int sweep = 0; sweep < mostSweeps && std::exchange(changed, false); ++sweep)
    for (int64_t i = 0; i < a.rows; ++i) {
      Real row = 0, column = 0;
      for (int64_t j = 0; j < a.rows; ++j) {
        row += std::norm(a(i, j));
        column += std::norm(a(j, i));
      }
      const int exponent = row == 0 || column == 0 ? 0 : (std::ilogb(row) - std::ilogb(column)) / 4;
      if (exponent == 0) continue;
      changed = true;
      const Real factor = std::ldexp(Real{1}, exponent);
      scales[i] *= factor;
      for (int64_t j = 0; j < a.rows; ++j) {
        a(i, j) /= factor;
        a(j, i) *= factor;
      }
    }
  return scales;
}

/// The eigenvector for element `j` of the diagonal of an upper or a lower triangle.
std::vector<Complex> eigenvector(const Matrix<Complex>& t, int64_t j, bool isLower) {
  std::vector<Complex> x(t.rows);
  x[j] = 1;
  // Repeated values are moved apart by a rounding error.
  const Real least =
      std::max(epsilon * std::abs(t(j, j)), std::sqrt(std::numeric_limits<Real>::min()));
  const int64_t step = isLower ? 1 : -1;
  for (int64_t i = j + step; i >= 0 && i < t.rows; i += step) {
    const Complex gap = t(j, j) - t(i, i);
    for (int64_t k = j; k != i; k += step) x[i] += multiply(t(i, k), x[k]);
    x[i] /= std::abs(gap) < least ? least : gap;
    if (const Real size = std::abs(x[i]); size > 1)
      for (Complex& element : x) element /= size;
  }
  return x;
}

/// The eigenvectors of D z t z^H D^-1, each of length 1 and with a positive largest element.
Matrix<Complex> eigenvectors(const Similar<Complex>& form, llvm::ArrayRef<Real> scales,
                             bool areLeft) {
  const int64_t n = form.t.rows;
  const Matrix<Complex> t = areLeft ? form.t.adjoint() : form.t;
  Matrix<Complex> vectors(n, n);
  for (int64_t j = 0; j < n; ++j) {
    const std::vector<Complex> x = eigenvector(t, j, areLeft);
    int64_t largest = 0;
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t k = 0; k < n; ++k) vectors(i, j) += multiply(form.z(i, k), x[k]);
      vectors(i, j) *= areLeft ? 1 / scales[i] : scales[i];
      if (std::abs(vectors(i, j)) > std::abs(vectors(largest, j))) largest = i;
    }
    const Complex divisor = vectors(largest, j) / std::abs(vectors(largest, j)) *
                            std::sqrt(vectors.inner(j, vectors, j).real());
    for (int64_t i = 0; i < n; ++i) vectors(i, j) /= divisor;
    vectors(largest, j).imag(0);
  }
  return vectors;
}

/// Makes the columns of `results` exactly real or conjugate, as the real Schur form `t` has them.
/// The first result is the row of eigenvalues.
void pairUp(Results<Complex>& results, const Matrix<Real>& t) {
  for (int64_t j = 0; j < t.rows; ++j) {
    const bool isPair = j + 1 < t.rows && t(j + 1, j) != 0;
    const bool isSwapped = results[0](0, j).imag() < 0;
    if (isPair) results[0](0, j).real(t(j, j));
    for (Matrix<Complex>& x : results)
      for (int64_t i = 0; i < x.rows; ++i) {
        if (isSwapped) x(i, j) = std::conj(x(i, j));
        if (isPair)
          x(i, j + 1) = std::conj(x(i, j));
        else
          x(i, j).imag(0);
      }
    if (isPair) ++j;
  }
}

template <class Number>
Results<Complex> eig(Matrix<Number> a) {
  const int64_t n = a.rows;
  const std::vector<Real> scales = balance(a);
  Similar<Number> form{.t = std::move(a)};
  if (!form.triangularize()) return {};
  Similar<Complex> split{.t = {n, n}};
  llvm::copy(form.t.elements, split.t.elements.begin());
  llvm::copy(form.z.elements, split.z.elements.begin());
  Matrix<Complex> values(1, n);
  for (int64_t j = 0; j < n; ++j) {
    if (j + 1 < n && form.t(j + 1, j) != Number()) split.settleBlock(j);
    values(0, j) = split.t(j, j);
  }
  Results<Complex> results{values, eigenvectors(split, scales, /*areLeft=*/true),
                           eigenvectors(split, scales, /*areLeft=*/false)};
  if constexpr (isReal<Number>) pairUp(results, form.t);
  return results;
}

} // namespace

Buffers run(SchurOp op, const Call& call) {
  return forEachMatrix(op, call, []<class Number>(Matrix<Number> a) {
    Similar<Number> form{.t = std::move(a)};
    return form.triangularize() ? Results<Number>{form.t, form.z} : Results<Number>();
  });
}

Buffers run(EigOp op, const Call& call) {
  return forEachMatrix(op, call, [](auto a) { return eig(std::move(a)); });
}

} // namespace top::ir::interpreter
