// The host functions for sparse matrices. Each takes the starts of the rows, the columns and the
// values of the entries, and lastly a right side, which its result is like. A matrix that it cannot
// factor gives NaN.
#include "cholesky.h"

#include <top/error.h>
#include <top/host_function.h>

#include <Eigen/SparseLU>
#include <list>

namespace top::sparse {
namespace {

using Buffers = std::span<const Buffer>;

void expect(bool holds) {
  if (!holds)
    throw Error(ErrorKind::invalid_program, "the operands of a sparse solve do not fit each other");
}

Pattern pattern_of(Buffers inputs, Buffers outputs, std::size_t count) {
  expect(inputs.size() == count && outputs.size() == 1 &&
         outputs[0].spec() == inputs.back().spec() && !outputs[0].shape().empty());
  const std::int64_t columns = outputs[0].shape()[0].value();
  expect(inputs[0].size() > 0 && inputs[2].size() == inputs[1].size() &&
         std::in_range<std::int32_t>(columns));
  return {inputs[0].elements<const std::int32_t>(), inputs[1].elements<const std::int32_t>(),
          static_cast<std::int32_t>(columns)};
}

void check(const Pattern& pattern) {
  expect(pattern.starts.front() == 0 && std::ranges::is_sorted(pattern.starts) &&
         pattern.starts.back() == std::ssize(pattern.indices));
  for (std::int32_t i = 0; i < pattern.rows(); ++i) {
    std::int32_t previous = -1;
    for (const std::int32_t column : pattern.row(i))
      expect(column > std::exchange(previous, column) && column < pattern.columns);
  }
}

/// An iteration factors one pattern again and again, so each thread keeps its last few.
const Analysis& analysis_of(const Pattern& pattern) {
  constexpr std::size_t most_kept = 4;
  struct Known {
    std::vector<std::int32_t> starts, indices;
    Analysis analysis;
  };
  thread_local std::list<Known> recent;
  const auto found = std::ranges::find_if(recent, [&](const Known& known) {
    return std::ssize(known.analysis.order) == pattern.columns &&
           std::ranges::equal(known.starts, pattern.starts) &&
           std::ranges::equal(known.indices, pattern.indices);
  });
  if (found != recent.end()) {
    recent.splice(recent.begin(), recent, found);
  } else {
    check(pattern);
    if (recent.size() == most_kept) recent.pop_back();
    recent.push_front({{pattern.starts.begin(), pattern.starts.end()},
                       {pattern.indices.begin(), pattern.indices.end()},
                       Analysis(pattern)});
  }
  return recent.front().analysis;
}

/// (AᵀA + damping I) x = b, with the damping before b.
void normal(std::string_view, Buffers inputs, Buffers outputs) {
  const Pattern pattern = pattern_of(inputs, outputs, 5);
  const std::span x = outputs[0].elements<double>();
  expect(inputs[3].size() == 1 && std::ssize(x) == pattern.columns);
  const auto numbers = [&](std::size_t input) {
    return inputs[input].elements<const double>().data();
  };
  if (!solve_normal_equations(analysis_of(pattern), pattern, numbers(2), *numbers(3), numbers(4),
                              x.data()))
    std::ranges::fill(x, NAN);
}

template <class T>
void solve_by_lu(const Pattern& pattern, bool transposed, Buffers inputs, const Buffer& output) {
  const Eigen::Index n = pattern.columns, count = output.size() / n;
  const Eigen::Map<const Eigen::SparseMatrix<T, Eigen::RowMajor>> rows(
      n, n, std::ssize(pattern.indices), pattern.starts.data(), pattern.indices.data(),
      inputs[2].elements<const T>().data());
  using Sides = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Columns = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
  Eigen::Map<Sides> x(output.elements<T>().data(), n, count);
  x.setConstant(T(NAN) * T(NAN));
  // Eigen's estimate of the memory that it needs never ends for a matrix with too few entries.
  if (rows.nonZeros() < n || !rows.coeffs().allFinite()) return;
  Eigen::SparseMatrix<T> matrix = rows;
  if (transposed) matrix = rows.transpose();
  const Eigen::SparseLU<Eigen::SparseMatrix<T>> factors(matrix);
  if (factors.info() == Eigen::Success)
    x = Columns(factors.solve(
        Columns(Eigen::Map<const Sides>(inputs[3].elements<const T>().data(), n, count))));
}

/// A x = b, or with the config `transposed` Aᵀ x = b.
void lu(std::string_view config, Buffers inputs, Buffers outputs) {
  const Pattern pattern = pattern_of(inputs, outputs, 4);
  check(pattern);
  expect(pattern.rows() == pattern.columns);
  if (outputs[0].size() == 0) return;
  (outputs[0].dtype() == c128
       ? solve_by_lu<std::complex<double>>
       : solve_by_lu<double>)(pattern, config == "transposed", inputs, outputs[0]);
}

} // namespace
} // namespace top::sparse

/// The plug-in's entry point. It leaves `function` empty for a name that it lacks.
extern "C" void top_sparse_find(std::string_view name, top::HostFunction* function) {
  if (name == "top.sparse.normal") *function = top::sparse::normal;
  if (name == "top.sparse.lu") *function = top::sparse::lu;
}
