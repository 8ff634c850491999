// A sparse derivative is one dense derivative, batched over a seed for each colour, from whose
// results a gather picks the entries.
#include "transform/staging.h"

#include <top/autodiff.h>
#include <top/creation.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/layout.h>
#include <top/sparse.h>
#include <top/transforms/sparsity.h>

namespace top {
using namespace detail;
using transforms::Colouring;
using transforms::Pattern;

struct detail::SparsityState {
  static const Pattern& of(const Sparsity& sparsity) { return sparsity.state_->pattern; }
  static Sparsity wrap(Pattern pattern) {
    return Sparsity(std::make_shared<const SparsityState>(SparsityState{std::move(pattern)}));
  }

  Pattern pattern;
};

namespace {

/// The function whose Jacobian is wanted, from one vector to another.
class VectorFunction {
public:
  VectorFunction(SparseOrder order, const TreeFunction& f, TreeViews args, Where where)
      : order_(order), f_(f), args_(copy_arguments(args)), where_(where) {
    for (const Tree& arg : args_) check_differentiable({&arg, 1});
    for (const Array& leaf : leaves_of(args_)) {
      if (order == SparseOrder::hessian ? is_floating(leaf.dtype()) : is_inexact(leaf.dtype()))
        continue;
      fail(ErrorKind::dtype_mismatch, "cannot differentiate in {}", leaf.spec());
    }
    x = ravel(TreeView::of(leaves_of(args_)), where);
  }

  Array operator()(const Array& vector) const {
    const auto results = [this](const Array& v) {
      const Arrays leaves = leaves_of(args_);
      outputs_ = leaves_of(call_user(f_, refill(args_, unravel(TreeView::of(leaves), v).leaves())));
      return outputs_;
    };
    if (order_ == SparseOrder::jacobian) return ravel(TreeView::of(results(vector)), where_);
    const auto scalar = [&](const Array& v) {
      const Arrays all = results(v);
      if (all.size() != 1 || all[0].rank() != 0)
        fail(ErrorKind::shape_mismatch, "a Hessian is of a function that returns one scalar");
      return all[0];
    };
    return grad(scalar, {}, where_)(vector);
  }

  /// Throws unless either mode would give the whole derivative of the function as it was traced.
  void check_complex(bool promised) const {
    const Arrays inputs = leaves_of(args_);
    check_complex_derivative(inputs, outputs_, promised);
    const auto complex = [](const Array& leaf) { return is_complex(leaf.dtype()); };
    if (llvm::none_of(inputs, complex) || llvm::none_of(outputs_, complex)) return;
    for (const Array& leaf : join(inputs, outputs_)) {
      if (!is_floating(leaf.dtype())) continue;
      fail(ErrorKind::dtype_mismatch,
           "all inputs and outputs of a holomorphic function must be complex, but one is {}; use "
           "astype",
           leaf.spec());
    }
  }

  Array x;

private:
  SparseOrder order_;
  TreeFunction f_;
  Trees args_;
  mutable Arrays outputs_; ///< Of the latest trace, only to look at.
  Where where_;
};

Pattern detect(SparseOrder order, const VectorFunction& f) {
  Closure closure =
      trace_flat([&](const Arrays& x) { return Arrays{f(x[0])}; }, {f.x}, differentiated()).closure;
  std::vector<Buffer> constants(1);
  for (const Array& array : closure.release_captured()) {
    const Buffer value = try_evaluate(array);
    constants.push_back(value ? value.to(Device()) : value);
  }
  transforms::jvp(closure.function, {0}, diff_options());
  transforms::inlineCalls(*closure.module);
  Pattern pattern = transforms::linearPattern(closure.function, constants);
  if (order == SparseOrder::jacobian) return pattern;

  // An entry is zero if its mirror image is.
  const Pattern mirror = pattern.transposed();
  Pattern both{.columns = pattern.columns};
  for (std::int32_t i = 0; i < pattern.rows(); ++i) {
    std::ranges::set_intersection(pattern.row(i), mirror.row(i), std::back_inserter(both.indices));
    both.starts.push_back(static_cast<std::int32_t>(both.indices.size()));
  }
  return both;
}

/// The derivatives to take, and where each entry is among their results.
struct Passes {
  bool forward = true;
  Colouring colouring;
  std::vector<std::int64_t> places;
};

std::int64_t longest_row(const Pattern& pattern) {
  std::int64_t longest = 0;
  for (std::int32_t i = 0; i < pattern.rows(); ++i)
    longest = std::max(longest, std::ssize(pattern.row(i)));
  return longest;
}

/// Chooses the mode and the colouring. Seeds are real, so if only one side is complex, the real
/// side is seeded: forward mode for complex outputs, and reverse mode for complex inputs.
Passes plan_jacobian(const Pattern& pattern, DType input, DType output) {
  const Pattern transposed = pattern.transposed();
  const bool either = is_complex(input) == is_complex(output);
  // The densest row bounds the passes of forward mode from below, and the densest column those of
  // reverse mode.
  Passes passes{either ? longest_row(pattern) <= longest_row(transposed) : is_complex(output)};
  passes.colouring = transforms::colourColumns(passes.forward ? pattern : transposed);
  if (const Pattern& other = passes.forward ? transposed : pattern;
      either && longest_row(other) < passes.colouring.count) {
    if (Colouring rival = transforms::colourColumns(other); rival.count < passes.colouring.count)
      passes = {!passes.forward, std::move(rival)};
  }
  const std::vector<std::int32_t>& colours = passes.colouring.colours;
  for (std::int32_t i = 0; i < pattern.rows(); ++i) {
    for (const std::int32_t j : pattern.row(i)) {
      passes.places.push_back(passes.forward ? std::int64_t{colours[j]} * pattern.rows() + i
                                             : std::int64_t{colours[i]} * pattern.columns + j);
    }
  }
  return passes;
}

Passes plan_hessian(const Pattern& pattern) {
  if (pattern != pattern.transposed())
    fail(ErrorKind::invalid_argument, "the pattern of a Hessian must have both triangles");
  Passes passes{.colouring = transforms::colourSymmetric(pattern)};
  const std::vector<std::int32_t>& colours = passes.colouring.colours;
  std::vector<int> counts(passes.colouring.count);
  for (std::int32_t i = 0; i < pattern.rows(); ++i) {
    for (const std::int32_t j : pattern.row(i)) ++counts[colours[j]];
    for (const std::int32_t j : pattern.row(i)) {
      const auto [row, column] = counts[colours[j]] == 1 ? std::pair(i, j) : std::pair(j, i);
      passes.places.push_back(std::int64_t{colours[column]} * pattern.rows() + row);
    }
    for (const std::int32_t j : pattern.row(i)) counts[colours[j]] = 0;
  }
  return passes;
}

const char* name_of(SparseOrder order, const char* jacobian, const char* hessian) {
  return order == SparseOrder::jacobian ? jacobian : hessian;
}

} // namespace

Sparsity detail::sparsity(SparseOrder order, const TreeFunction& f, TreeViews args, Where where) {
  Pattern pattern;
  transformation(name_of(order, "jacobian_sparsity", "hessian_sparsity"), where, [&] {
    pattern = detect(order, VectorFunction(order, f, args, where));
    return Trees();
  });
  return SparsityState::wrap(std::move(pattern));
}

SparseMatrix detail::sparse_derivative(SparseOrder order, bool promised, const TreeFunction& f,
                                       TreeViews args, const std::optional<Sparsity>& pattern,
                                       Where where) {
  const auto body = [&] {
    const VectorFunction function(order, f, args, where);
    const Array& x = function.x;
    const Sparsity sparsity = pattern ? *pattern : SparsityState::wrap(detect(order, function));
    const Pattern& entries = SparsityState::of(sparsity);

    Traced traced =
        trace_flat([&](const Arrays& v) { return Arrays{function(v[0])}; }, {x}, differentiated());
    function.check_complex(promised);
    const Spec y = traced.outputs[0].spec();
    if (y.shape[0] != entries.rows() || x.size() != entries.columns) {
      fail(ErrorKind::shape_mismatch, "the pattern is {} by {}, but the derivative is {} by {}",
           entries.rows(), entries.columns, y.shape[0], x.size());
    }
    const Passes passes = order == SparseOrder::hessian
                              ? plan_hessian(entries)
                              : plan_jacobian(entries, x.dtype(), y.dtype);
    const Dim count = passes.colouring.count;
    const Array seeds = convert(array(passes.colouring.colours) == iota(i32, {count, 1}),
                                passes.forward ? x.dtype() : y.dtype);
    const Array products =
        batched_derivative(passes.forward, std::move(traced), {x}, count, {seeds})[1];
    const Array values =
        passes.places.empty() ? zeros({0}, products.dtype()) : take(products, array(passes.places));
    return trees_of(Tree::make(SparseMatrix{values, sparsity, passes.colouring.count}));
  };
  return transformation(name_of(order, "sparse_jacobian", "sparse_hessian"), where, body)[0]
      .take<SparseMatrix>();
}

Sparsity::Sparsity() : Sparsity(SparsityState::wrap({})) {}

Sparsity::Sparsity(std::int64_t columns, std::vector<std::int32_t> row_starts,
                   std::vector<std::int32_t> column_indices, Where where) {
  const Call call("Sparsity", where);
  if (!std::in_range<std::int32_t>(columns) || columns < 0)
    fail(ErrorKind::invalid_argument, "cannot have {} columns", columns);
  if (row_starts.empty() || row_starts.front() != 0 || !std::ranges::is_sorted(row_starts) ||
      row_starts.back() != std::ssize(column_indices)) {
    fail(ErrorKind::invalid_argument, "the rows' starts must ascend from 0 to {}",
         column_indices.size());
  }
  Pattern pattern{static_cast<std::int32_t>(columns), std::move(row_starts),
                  std::move(column_indices)};
  for (std::int32_t i = 0; i < pattern.rows(); ++i) {
    std::int32_t previous = -1;
    for (const std::int32_t column : pattern.row(i)) {
      if (column <= std::exchange(previous, column) || column >= columns) {
        fail(ErrorKind::invalid_argument,
             "the columns of row {} must ascend and lie below {}, but one is {}", i, columns,
             column);
      }
    }
  }
  *this = SparsityState::wrap(std::move(pattern));
}

std::int64_t Sparsity::rows() const { return state_->pattern.rows(); }
std::int64_t Sparsity::columns() const { return state_->pattern.columns; }
std::int64_t Sparsity::nonzeros() const { return std::ssize(state_->pattern.indices); }
std::span<const std::int32_t> Sparsity::row_starts() const { return state_->pattern.starts; }
std::span<const std::int32_t> Sparsity::column_indices() const { return state_->pattern.indices; }

bool operator==(const Sparsity& a, const Sparsity& b) {
  return a.state_ == b.state_ || a.state_->pattern == b.state_->pattern;
}

Array SparseMatrix::dense(Where where) const {
  return operation("dense", where, [&] {
    const Pattern& entries = SparsityState::of(pattern);
    // `vmap` may have put more axes in front.
    if (values.rank() == 0 || values.shape(-1) != pattern.nonzeros()) {
      fail(ErrorKind::shape_mismatch, "the pattern has {} entries, but the values are {}",
           pattern.nonzeros(), values.spec());
    }
    std::vector<std::int64_t> places;
    for (std::int32_t i = 0; i < entries.rows(); ++i) {
      for (const std::int32_t j : entries.row(i)) places.push_back(i * pattern.columns() + j);
    }
    const Shape batch = ir::ShapeRef(values.shape()).drop_back().vec();
    const Array flat =
        zeros(join(batch, Shape{pattern.rows() * pattern.columns()}), values.dtype());
    return reshape(flat.at(ellipsis, array(places)).set(values),
                   join(batch, Shape{pattern.rows(), pattern.columns()}));
  });
}

const void* SparseMatrix::elements(DType dtype, Where where) const {
  const Call call("map", where);
  if (const Spec wanted{dtype, {pattern.nonzeros()}}; values.spec() != wanted) {
    fail(values.dtype() == dtype ? ErrorKind::shape_mismatch : ErrorKind::dtype_mismatch,
         "the values must be {}, but are {}", wanted, values.spec());
  }
  if (values.is_traced())
    fail(ErrorKind::tracer_misuse, "a traced matrix has no values; return it");
  return Access::buffer(values).data();
}

} // namespace top
