#include "core/floats.h"
#include "core/operation.h"
#include "core/scaling.h"
#include "core/structure.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/layout.h>
#include <top/optimizers.h>
#include <top/reductions.h>

#include <cmath>

namespace top::detail {
namespace {

/// What to subtract from a parameter, given it and its gradient. It updates its moments in place.
using Rule =
    llvm::function_ref<Array(const Array& parameter, const Array& gradient, Arrays& moments)>;

/// A real scalar in the precision of `like`.
Array factor_for(const Array& like, const Array& factor) {
  return convert(factor, real_dtype(like.dtype()));
}

/// `trees` are the parameters, the gradients, then the moments. Returns the leaves of all but the
/// gradients, one tree after another.
Arrays descend(TreeViews trees, const Array& learning_rate, Rule rule) {
  if (learning_rate.rank() != 0)
    fail(ErrorKind::rank_mismatch, "the learning rate must be a scalar, not {}",
         learning_rate.spec());
  std::vector<Arrays> leaves{trees[0].leaves()};
  for (const TreeView& tree : trees.subspan(1)) {
    const char* role = leaves.size() == 1 ? "the gradients" : "the state";
    check_structure(role, tree, "the parameters", trees[0], Statics::ignored);
    leaves.push_back(tree.leaves());
    for (auto [i, leaf] : llvm::enumerate(leaves.back())) {
      if (leaf.shape() == leaves[0][i].shape()) continue;
      fail(ErrorKind::shape_mismatch, "the leaf '{}' is {} in the parameters, but {} in {}",
           trees[0].paths()[i], leaves[0][i].spec(), leaf.spec(), role);
    }
  }
  for (auto [i, parameter] : llvm::enumerate(leaves[0])) {
    if (!is_inexact(parameter.dtype())) continue;
    const Array wide = to_single_or_wider(parameter);
    Arrays moments;
    for (const Arrays& all : llvm::drop_begin(leaves, 2)) moments.push_back(all[i]);
    const Array direction = rule(wide, convert(leaves[1][i], wide.dtype()), moments);
    parameter = cast(wide - factor_for(wide, learning_rate) * direction, Type::of(parameter));
    for (auto [all, moment] : llvm::zip_equal(llvm::drop_begin(leaves, 2), moments))
      all[i] = moment;
  }
  for (const Arrays& all : llvm::drop_begin(leaves, 2)) llvm::append_range(leaves[0], all);
  return leaves[0];
}

/// `count` trees like `like`, from the front of `leaves`.
Trees regroup(TreeView like, std::span<const Array> leaves, std::size_t count) {
  const std::size_t each = like.leaves().size();
  Trees trees;
  for (std::size_t i = 0; i < count; ++i) trees.emplace_back(like, leaves.subspan(i * each, each));
  return trees;
}

/// The norm of all leaves together is `size` times `unit`, which may overflow.
struct GlobalNorm {
  explicit GlobalNorm(const Arrays& leaves) {
    for (const Array& leaf : leaves) {
      if (is_inexact(leaf.dtype()))
        dtype = promote_types(dtype, dtypes::widened(real_dtype(leaf.dtype())));
    }
    Array largest = zeros({}, dtype);
    for (const Array& leaf : leaves)
      largest = maximum(largest, reshape(largest_part(widened(leaf), every_axis(leaf)), {}));
    unit = unit_for(largest);
    Array total = zeros({}, dtype);
    for (const Array& leaf : leaves)
      total = total + sum(squared_magnitude(scaled(widened(leaf), 1 / unit)));
    size = sqrt(total);
  }

  [[nodiscard]] Array widened(const Array& leaf) const {
    return convert(leaf, is_inexact(leaf.dtype())
                             ? promote_types(dtypes::widened(leaf.dtype()), dtype)
                             : dtype);
  }

  DType dtype = f32;
  Array size, unit;
};

} // namespace

Tree zero_moments(TreeView params, Where where) {
  return {params, operations("init", where, [&] {
            Arrays leaves = params.leaves();
            for (Array& leaf : leaves)
              leaf = zeros_like(leaf)
                         .astype(promote_types(dtypes::widened(leaf.dtype()), f32))
                         .to(leaf.device());
            return leaves;
          })};
}

Array zero_count() { return zeros({}, i64); }

Trees sgd_step(const Sgd& settings, TreeViews trees, Where where) {
  const auto rule = [&](const Array&, const Array& gradient, Arrays& moments) {
    if (settings.momentum == 0) return gradient;
    moments[0] = settings.momentum * moments[0] + gradient;
    return settings.nesterov ? settings.momentum * moments[0] + gradient : moments[0];
  };
  return regroup(
      trees[0],
      operations("Sgd::step", where, [&] { return descend(trees, settings.learning_rate, rule); }),
      2);
}

// Kingma and Ba, "Adam: a method for stochastic optimization".
Trees adam_step(const Adam& settings, TreeViews trees, const Array& count, Where where) {
  const Arrays leaves = operations("Adam::step", where, [&] {
    const Array steps = count + 1;
    // Bias correction: the moments start at zero, so their first values are too small.
    const Array mean_gain = 1 / (1 - pow(settings.b1, convert(steps, f64)));
    const Array spread_gain = rsqrt(1 - pow(settings.b2, convert(steps, f64)));
    const auto rule = [&](const Array& parameter, const Array& gradient, Arrays& moments) {
      moments[0] = settings.b1 * moments[0] + (1 - settings.b1) * gradient;
      // The square alone may overflow where the moment does not.
      moments[1] = settings.b2 * moments[1] + real(conj(gradient) * ((1 - settings.b2) * gradient));
      const Array spread = sqrt(real(moments[1])) * factor_for(parameter, spread_gain);
      // An infinite second moment would silently freeze the parameter, so it gives NaN instead.
      const Array divisor = top::where(isinf(spread), NAN, spread + settings.epsilon);
      const Array direction = moments[0] * factor_for(parameter, mean_gain) / divisor;
      return settings.weight_decay == 0 ? direction : direction + settings.weight_decay * parameter;
    };
    Arrays all = descend(trees, settings.learning_rate, rule);
    all.push_back(steps);
    return all;
  });
  Trees next = regroup(trees[0], leaves, 3);
  next.push_back(Tree::make(leaves.back()));
  return next;
}

Array global_norm(TreeView tree, Where where) {
  return operation("global_norm", where, [&] {
    const GlobalNorm norm(tree.leaves());
    return norm.size * norm.unit;
  });
}

Tree clip_by_global_norm(TreeView tree, const Operand& limit) {
  return {tree, operations("clip_by_global_norm", limit.where(), [&] {
            Arrays leaves = tree.leaves();
            const GlobalNorm norm(leaves);
            const Array bound = factor_for(norm.size, limit);
            const Array within = norm.size * norm.unit <= bound;
            // The product of these two could underflow.
            const Array first = where(within, 1, 1 / norm.unit);
            const Array second = where(within, 1, bound) / where(within, 1, norm.size);
            for (Array& leaf : leaves) {
              if (!is_inexact(leaf.dtype())) continue;
              leaf = cast(scaled(scaled(norm.widened(leaf), first), second), Type::of(leaf));
            }
            return leaves;
          })};
}

} // namespace top::detail
