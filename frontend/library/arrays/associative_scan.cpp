// Blelloch's scan: combine the neighbours, scan those pairs, and fill in the elements between.
#include "transform/staging.h"

#include <top/control.h>
#include <top/layout.h>

namespace top::detail {
namespace {

/// Works on leaves whose elements lie along their first axes.
class Scanner {
public:
  Scanner(const TreeFunction& f, TreeView like, std::int64_t axis)
      : f_(f), like_(like), axis_(axis) {}

  [[nodiscard]] Arrays run(const Arrays& xs) const {
    const Dim length = xs[0].shape(0);
    if (!length.is_static()) return in_sequence(xs);
    if (length < 2) return xs;
    const Arrays odd = run(combine(part(xs, slice(0, -1, 2)), part(xs, slice(1, none, 2))));
    const Arrays even =
        length == 2 ? part(xs, slice(0))
                    : combine(part(odd, slice((length - 1) / 2)), part(xs, slice(2, none, 2)));
    Arrays all;
    for (auto [x, at_odd, at_even] : llvm::zip_equal(xs, odd, even)) {
      const Array evens = concatenate({x[slice(1)], at_even});
      Shape paired = x.shape();
      paired[0] = length / 2 * 2;
      all.push_back(concatenate({reshape(stack({evens[slice(length / 2)], at_odd}, 1), paired),
                                 evens[slice(length / 2, none)]}));
    }
    return all;
  }

private:
  static Arrays part(Arrays xs, const Index& index) {
    for (Array& x : xs) x = x[index];
    return xs;
  }

  [[nodiscard]] Arrays combine(Arrays earlier, Arrays later) const {
    for (Array& x : llvm::concat<Array>(earlier, later)) x = moveaxis(x, 0, axis_);
    const Tree result = call_user(f_, trees_of(Tree(like_, earlier), Tree(like_, later)))[0];
    check_structure("the function's result", result, "its argument", like_, Statics::ignored);
    Arrays leaves = result.leaves();
    for (auto [leaf, given] : llvm::zip_equal(leaves, later)) {
      if (leaf.shape() != given.shape())
        fail(ErrorKind::shape_mismatch, "the function must return {}, but returns {}", given.spec(),
             leaf.spec());
      leaf = moveaxis(leaf, axis_, 0);
    }
    return leaves;
  }

  /// The depth of the recursion would depend on a symbolic length.
  [[nodiscard]] Arrays in_sequence(const Arrays& xs) const {
    const auto step = [&](const Arrays& total, const Arrays& x) {
      const Arrays next = combine(total, part(x, newaxis));
      return std::pair(next, part(next, 0));
    };
    Arrays all = top::scan(step, part(xs, slice(1)), part(xs, slice(1, none))).second;
    for (auto [rest, x] : llvm::zip_equal(all, xs)) rest = concatenate({x[slice(1)], rest});
    return all;
  }

  const TreeFunction& f_;
  TreeView like_;
  std::int64_t axis_;
};

} // namespace

Tree associative_scan(const TreeFunction& f, TreeView xs, const AssociativeScanOptions& options,
                      Where where) {
  return transformation("associative_scan", where,
                        [&] {
                          Arrays leaves = copy_arguments({&xs, 1})[0].leaves();
                          if (leaves.empty()) return trees_of(Tree(xs));
                          for (Array& leaf : leaves) {
                            leaf = moveaxis(options.reverse ? flip(leaf, options.axis) : leaf,
                                            options.axis, 0);
                            if (leaf.shape(0) != leaves[0].shape(0))
                              fail(ErrorKind::shape_mismatch,
                                   "one leaf has {} elements along the axis, and another {}",
                                   leaves[0].shape(0), leaf.shape(0));
                          }
                          leaves = Scanner(f, xs, options.axis).run(leaves);
                          for (Array& leaf : leaves)
                            leaf =
                                moveaxis(options.reverse ? flip(leaf, 0) : leaf, 0, options.axis);
                          return trees_of(Tree(xs, leaves));
                        })
      .front();
}

} // namespace top::detail
