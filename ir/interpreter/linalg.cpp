// Contractions and factorisations, by their definitions.
#include "interpreter/kernels.h"
#include "interpreter/numbers.h"

#include <cmath>

namespace top::ir::interpreter {
namespace {

/// The axes of one side of a contraction.
struct Factor {
  View batch, free, summed;
};

Buffer contract(const Call& call, const Factor& lhs, const Factor& rhs) {
  Buffer result = Buffer::allocate(call.result);
  const Positions lhsBatch = lhs.batch.positions();
  const Positions rhsBatch = rhs.batch.positions();
  const Positions rows = lhs.free.positions();
  const Positions columns = rhs.free.positions();
  const Positions lhsSummed = lhs.summed.positions();
  const Positions rhsSummed = rhs.summed.positions();
  const int64_t* inRow = lhsSummed.data();
  const int64_t* inColumn = rhsSummed.data();
  const size_t depth = lhsSummed.size();
  const Accumulation in(result.dtype(), depth);

  withNumber(result.dtype(), [&]<class Number>(Number) {
    const std::vector<Number> left = widen<Number>(call.operands[0]);
    const std::vector<Number> right = widen<Number>(call.operands[1]);
    const Number* a = left.data();
    const Number* b = right.data();
    std::vector<Number> sums;
    sums.reserve(result.size());
    for (size_t batch = 0; batch < lhsBatch.size(); ++batch)
      for (const int64_t row : rows)
        for (const int64_t column : columns) {
          const int64_t i = lhsBatch[batch] + row;
          const int64_t j = rhsBatch[batch] + column;
          Number sum{};
          for (size_t k = 0; k < depth; ++k)
            sum = in.add(sum, in.times(a[i + inRow[k]], b[j + inColumn[k]]));
          sums.push_back(sum);
        }
    store(result.dtype(), sums.data(), result.data(), result.size());
  });
  return result;
}

Factor factorOf(const Buffer& array, AxesRef batch, AxesRef summed) {
  const View view = View::of(array.shape());
  return {
      .batch = view.only(batch), .free = view.without(batch, summed), .summed = view.only(summed)};
}

Axes range(int64_t begin, int64_t end) { return llvm::to_vector<4>(llvm::seq(begin, end)); }

Real conjugate(Real x) { return x; }
Complex conjugate(Complex z) { return std::conj(z); }

/// Overwrites the lower triangle of `a`. False if it is not positive definite.
template <class Number>
bool factorize(Number* a, int64_t n) {
  for (int64_t i = 0; i < n; ++i)
    for (int64_t j = 0; j <= i; ++j) {
      Number rest = a[(i * n) + j];
      for (int64_t k = 0; k < j; ++k) rest -= multiply(a[(i * n) + k], conjugate(a[(j * n) + k]));
      if (j == i && !(std::real(rest) > 0)) return false;
      a[(i * n) + j] = j == i ? std::sqrt(std::real(rest)) : rest / std::real(a[(j * n) + j]);
    }
  return true;
}

template <class Number>
Buffer cholesky(const Buffer& input, Number notANumber) {
  const int64_t n = input.shape().back().value();
  std::vector<Number> numbers = widen<Number>(input);
  for (int64_t start = 0; start < input.size(); start += n * n) {
    Number* a = numbers.data() + start;
    if (!factorize(a, n)) std::fill_n(a, n * n, notANumber);
    for (int64_t i = 0; i < n; ++i) std::fill_n(a + (i * n) + i + 1, n - i - 1, Number());
  }
  return narrow(input.spec(), numbers);
}

template <class Number>
Buffer substitute(const Buffer& matrix, const Buffer& rhs, bool lower, bool unitDiagonal) {
  const int64_t n = matrix.shape().back().value();
  const int64_t m = rhs.shape().back().value();
  const std::vector<Number> matrices = widen<Number>(matrix);
  std::vector<Number> solutions = widen<Number>(rhs);
  const auto nth = [&](int64_t step) { return lower ? step : n - 1 - step; };
  for (int64_t batch = 0; batch < rhs.size() / (n * m); ++batch) {
    const Number* a = matrices.data() + (batch * n * n);
    Number* x = solutions.data() + (batch * n * m);
    for (int64_t step = 0; step < n; ++step) {
      const int64_t i = nth(step);
      for (int64_t earlier = 0; earlier < step; ++earlier)
        for (int64_t k = nth(earlier), j = 0; j < m; ++j)
          x[(i * m) + j] -= multiply(a[(i * n) + k], x[(k * m) + j]);
      for (int64_t j = 0; j < m && !unitDiagonal; ++j) x[(i * m) + j] /= a[(i * n) + i];
    }
  }
  return narrow(rhs.spec(), solutions);
}

} // namespace

Buffer run(DotOp op, const Call& call) {
  return contract(call, factorOf(call.operands[0], op.getLhsBatch(), op.getLhsContracting()),
                  factorOf(call.operands[1], op.getRhsBatch(), op.getRhsContracting()));
}

// A contraction of the input's windows, which span its channels, with the kernel.
Buffer run(ConvolutionOp op, const Call& call) {
  const int64_t rank = op.getType().getRank();
  const Axes kernel = sizesOf(call.operands[1].shape());
  Axes shape = sizesOf(call.result.shape);
  shape.back() = 1;
  shape.append({1, 1});
  shape.append(kernel.begin() + 1, kernel.end() - 1);
  const auto forAllAxes = [](AxesRef spatial) {
    Axes all{1, 1};
    llvm::append_range(all, spatial);
    all.push_back(1);
    return all;
  };
  const View windows =
      View::of(call.operands[0].shape())
          .windows(shape, forAllAxes(op.getStrides()), forAllAxes(op.getDilations()));
  return contract(call,
                  {.batch = windows.only(0),
                   .free = windows.only(range(1, rank)),
                   .summed = windows.only(range(rank, 2 * rank))},
                  factorOf(call.operands[1], 0, range(1, rank - 1)));
}

Buffer run(CholeskyOp, const Call& call) {
  constexpr Real notANumber = std::numeric_limits<Real>::quiet_NaN();
  return is_complex(call.result.dtype) ? cholesky(call.operands[0], Complex(notANumber, notANumber))
                                       : cholesky(call.operands[0], notANumber);
}

Buffer run(TriangularSolveOp op, const Call& call) {
  const auto solve = is_complex(call.result.dtype) ? substitute<Complex> : substitute<Real>;
  return solve(call.operands[0], call.operands[1], op.getLower(), op.getUnitDiagonal());
}

} // namespace top::ir::interpreter
