// Rules for contractions, convolutions, Fourier transforms and triangular matrices.
#include "stablehlo/import/rules.h"

#include <top/ir/matrices.h>

namespace top::ir::hlo {
namespace {

/// A dtype for products and their sum, that holds the operands and is no narrower than the result.
DType productDtype(const Site& s) {
  DType dtype = s.resultType().getDtype();
  for (const DType operand : {s[0].dtype(), s[1].dtype()}) {
    if (operand == dtype || !is_inexact(operand)) continue;
    const bool wide = real_dtype(operand) == f64 || real_dtype(dtype) == f64;
    if (is_complex(operand) || is_complex(dtype))
      dtype = wide ? c128 : c64;
    else
      dtype = wide ? f64 : f32;
  }
  return dtype == bool_ ? i32 : dtype;
}

Values dotGeneral(const Site& s) {
  return {contract(s, s[0], s[1],
                   {.lhsContracting = s.integers("lhs_contracting_dimensions"),
                    .rhsContracting = s.integers("rhs_contracting_dimensions"),
                    .lhsBatch = s.integers("lhs_batching_dimensions"),
                    .rhsBatch = s.integers("rhs_batching_dimensions")})};
}

Values dot(const Site& s) {
  return {contract(s, s[0], s[1], {.lhsContracting = {s[0].rank() - 1}, .rhsContracting = {0}})};
}

/// An operand of `einsum`, with a letter for each axis.
struct Labelled {
  Val value;
  std::string letters;

  /// Sums the axes whose letters are not `needed`.
  Labelled(const Site& s, Val operand, llvm::StringRef all, const std::string& needed) {
    if (std::ssize(all) != operand.rank())
      s.fail("'{}' does not label the axes of {}", all.str(), operand.type().getSpec());
    Axes summed;
    for (const auto [axis, letter] : llvm::enumerate(all)) {
      if (all.count(letter) != 1) s.fail("'{}' repeats a letter", all.str());
      if (needed.find(letter) == std::string::npos)
        summed.push_back(static_cast<int64_t>(axis));
      else
        letters += letter;
    }
    value = summed.empty() ? operand : s.b.reduce(Combiner::add, operand, summed);
  }

  [[nodiscard]] int64_t axisOf(char letter) const {
    return static_cast<int64_t>(letters.find(letter));
  }

  [[nodiscard]] Val arranged(llvm::StringRef order) const {
    Axes permutation;
    for (const char letter : order) permutation.push_back(axisOf(letter));
    return value.builder().transpose(value, permutation);
  }
};

Values einsum(const Site& s) {
  const auto [inputs, output] = s.word("einsum_config").split("->");
  const auto [first, second] = inputs.split(',');
  if (s.operands.size() == 1) return {Labelled(s, s[0], first, output.str()).arranged(output)};
  const Labelled lhs(s, s[0], first, (output + second).str());
  const Labelled rhs(s, s[1], second, (output + first).str());
  DotAxes axes;
  std::string batch;
  std::string free;
  for (const char letter : lhs.letters) {
    if (rhs.axisOf(letter) < 0) {
      free += letter;
      continue;
    }
    const bool kept = output.contains(letter);
    (kept ? axes.lhsBatch : axes.lhsContracting).push_back(lhs.axisOf(letter));
    (kept ? axes.rhsBatch : axes.rhsContracting).push_back(rhs.axisOf(letter));
    if (kept) batch += letter;
  }
  for (const char letter : rhs.letters)
    if (lhs.axisOf(letter) < 0) free += letter;
  const Val product = contract(s, lhs.value, rhs.value, axes);
  return {Labelled(s, product, batch + free, output.str()).arranged(output)};
}

/// Splits `axis` into (groups, rest) and moves the groups to the front.
Val splitGroups(const Site& s, Val x, int64_t axis, int64_t groups) {
  Shape shape = x.shape().vec();
  if (groups < 1 || shape[axis] % groups > 0)
    s.fail("cannot split a size of {} into {} groups", shape[axis], groups);
  shape[axis] = shape[axis] / groups;
  shape.insert(shape.begin() + (groups == 1 ? 0 : axis), groups);
  return s.b.moveAxis(s.b.reshape(x, shape), groups == 1 ? 0 : axis, 0);
}

Values convolution(const Site& s) {
  Builder& b = s.b;
  const auto order = [&](const std::string& array, const char* before, const char* after) {
    Axes axes = s.integers(array + "_spatial_dimensions");
    // A kernel has both of its other axes last.
    axes.insert(array == "kernel" ? axes.end() : axes.begin(), s.integer(array + before));
    axes.push_back(s.integer(array + after));
    return axes;
  };
  const DType dtype = productDtype(s);
  Val input =
      b.transpose(b.convert(s[0], dtype), order("input", "_batch_dimension", "_feature_dimension"));
  Val kernel = b.transpose(b.convert(s[1], dtype), order("kernel", "_input_feature_dimension",
                                                         "_output_feature_dimension"));
  const int64_t last = input.rank() - 1;
  const size_t spatial = last - 1;
  if (kernel.rank() != input.rank()) s.fail("its input and its kernel must have the same rank");

  Axes reversed;
  for (const auto [axis, flag] : llvm::enumerate(s.integers("window_reversal", spatial, 0)))
    if (flag != 0) reversed.push_back(static_cast<int64_t>(axis));
  kernel = b.reverse(kernel, reversed);

  const int64_t batchGroups = s.integer("batch_group_count", 1);
  const int64_t featureGroups = s.integer("feature_group_count", 1);
  if (batchGroups != 1 && featureGroups != 1) s.fail("cannot group both the batch and features");
  const int64_t groups = batchGroups != 1 ? batchGroups : featureGroups;
  input = splitGroups(s, input, batchGroups != 1 ? 0 : last, groups);
  kernel = splitGroups(s, kernel, last, groups);

  Shape pairs =
      s.operands.size() == 3 ? s.sizeOperand(2) : toShape(s.integers("padding", 2 * spatial, 0));
  pairs.insert(pairs.begin(), 4, 0);
  pairs.resize(pairs.size() + 2);
  Axes interior{0, 0};
  for (const int64_t dilation : s.integers("lhs_dilation", spatial, 1))
    interior.push_back(std::max<int64_t>(dilation, 0) - 1);
  interior.push_back(0);
  const Edges edges = Edges::of(pairs);
  input = b.pad(input, b.scalar(dtype, 0), edges.low, edges.high, interior);
  input = s.symbols.simplest(input);

  const Val grouped = b.convolution(input, kernel, s.integers("window_strides", spatial, 1),
                                    s.integers("rhs_dilation", spatial, 1));
  Shape shape = grouped.shape().drop_front().vec();
  shape.back() *= groups;
  const Val output = b.reshape(groups == 1 ? grouped : b.moveAxis(grouped, 0, last), shape);
  const Axes layout = order("output", "_batch_dimension", "_feature_dimension");
  if (!std::ranges::is_permutation(layout, axesBetween(0, output.rank())))
    s.fail("the layout of its result must name each of {} axes once", output.rank());
  return {b.convert(b.transpose(output, inverse(layout)), s.resultType().getDtype())};
}

Values fft(const Site& s) {
  Builder& b = s.b;
  const std::optional<FftKind> kind = symbolizeFftKind(s.word("fft_type").lower());
  if (!kind) s.fail("its type must be FFT, IFFT, RFFT or IRFFT");
  const Axes lengths = s.integers("fft_length");
  Val x = s[0];
  const int64_t last = x.rank() - 1;
  if (lengths.empty() || std::ssize(lengths) > x.rank())
    s.fail("cannot transform {} axes of {}", lengths.size(), x.type().getSpec());
  if (x.type().isStatic() && x.type().getNumElements() == 0) return {b.zeros(s.resultType())};

  // Only the last axis is real, so it is transformed first on the way in and last on the way out.
  const bool isInverse = kind == FftKind::ifft || kind == FftKind::irfft;
  if (!isInverse) x = b.fft(*kind, x, lengths.back());
  for (const int64_t axis : axesBetween(x.rank() - std::ssize(lengths), last)) {
    const Val moved = b.moveAxis(x, axis, last);
    x = b.moveAxis(b.fft(isInverse ? FftKind::ifft : FftKind::fft, moved, x.shape()[axis]), last,
                   axis);
  }
  return {isInverse ? b.fft(*kind, x, lengths.back()) : x};
}

Val transposed(const Site& s, Val x) {
  if (x.rank() < 2) s.fail("takes matrices, not {}", x.type().getSpec());
  return s.b.moveAxis(x, x.rank() - 2, x.rank() - 1);
}

Val conjugated(Val x) { return is_complex(x.dtype()) ? apply(Elementwise::conj, x) : x; }

Val cholesky(const Site& s, bool lower) {
  if (lower) return s.b.cholesky(s[0]);
  return conjugated(transposed(s, s.b.cholesky(conjugated(transposed(s, s[0])))));
}

struct Solve {
  bool leftSide = false, lower = false, unitDiagonal = false, transpose = false, conjugate = false;
};

Val solve(const Site& s, Solve how) {
  Val matrix = how.conjugate ? conjugated(s[0]) : s[0];
  // x A = b is A' x' = b'.
  const bool flip = how.transpose == how.leftSide;
  if (flip) matrix = transposed(s, matrix);
  const Val rhs = how.leftSide ? s[1] : transposed(s, s[1]);
  const Val x = s.b.triangularSolve(matrix, rhs, how.lower != flip, how.unitDiagonal);
  return how.leftSide ? x : transposed(s, x);
}

Values triangularSolve(const Site& s) {
  const llvm::StringRef transpose = s.word("transpose_a");
  if (transpose != "NO_TRANSPOSE" && transpose != "TRANSPOSE" && transpose != "ADJOINT")
    s.fail("transpose_a must be NO_TRANSPOSE, TRANSPOSE or ADJOINT");
  return {solve(s, {.leftSide = s.integer("left_side") != 0,
                    .lower = s.integer("lower") != 0,
                    .unitDiagonal = s.integer("unit_diagonal") != 0,
                    .transpose = transpose != "NO_TRANSPOSE",
                    .conjugate = transpose == "ADJOINT"})};
}

Values lapackTrsm(const Site& s) {
  return {solve(s, {.leftSide = s.integer("side") == 'L',
                    .lower = s.integer("uplo") == 'L',
                    .unitDiagonal = s.integer("diag") == 'U',
                    .transpose = s.integer("trans_x") != 'N',
                    .conjugate = s.integer("trans_x") == 'C'})};
}

/// The second result is not 0 where a matrix was not positive definite.
Values lapackPotrf(const Site& s) {
  const Val factor = cholesky(s, s.integer("uplo") == 'L');
  // A failure spoils the whole triangle, so its corner tells.
  const Dim corner = Dim::min(factor.shape().back(), 1);
  const Val first = matrices::resized(factor, corner, corner);
  const Val failed =
      s.b.reduce(Combiner::any, ne(first, first), {first.rank() - 2, first.rank() - 1});
  return {factor, s.b.convert(failed, i32)};
}

} // namespace

Val contract(const Site& s, Val lhs, Val rhs, const DotAxes& axes) {
  const DType dtype = productDtype(s);
  lhs = s.b.convert(lhs, dtype);
  rhs = s.b.convert(rhs, dtype);
  return s.b.convert(s.b.dot(lhs, rhs, axes), s.resultType().getDtype());
}

void addLinearAlgebraRules(Rules& rules) {
  rules["stablehlo.dot_general"] = {2, dotGeneral};
  rules["stablehlo.dot"] = {2, dot};
  rules["stablehlo.einsum"] = {2, einsum};
  rules["stablehlo.unary_einsum"] = {1, einsum};
  rules["stablehlo.convolution"] = {2, convolution};
  rules["stablehlo.dynamic_conv"] = {3, convolution};
  rules["stablehlo.fft"] = {1, fft};
  rules["stablehlo.triangular_solve"] = {2, triangularSolve};
  rules["stablehlo.cholesky"] = {
      1, [](const Site& s) -> Values { return {cholesky(s, s.integer("lower", 0) != 0)}; }};
  // What JAX prints for these two on a CPU.
  for (const char precision : {'s', 'd', 'c', 'z'}) {
    rules[fmt::format("@lapack_{}trsm_ffi", precision)] = {2, lapackTrsm};
    rules[fmt::format("@lapack_{}potrf_ffi", precision)] = {1, lapackPotrf};
  }
}

} // namespace top::ir::hlo
