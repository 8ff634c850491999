#include "transform/staging.h"

#include <top/vmap.h>

namespace top::detail {
namespace {

using transforms::BatchAxis;

/// Finds which child of the root each leaf lies in.
class Members final : public TreeVisitor {
public:
  void enter(const TreeKey&) override { count += depth_++ == 0; }
  void leave() override { --depth_; }
  void leaf(Array&) override { of_leaf.push_back(count - 1); }

  std::size_t count = 0;
  std::vector<std::size_t> of_leaf;

private:
  int depth_ = 0;
};

std::vector<BatchAxis> result_axes(const Tree& result, const OutAxes& out) {
  Members members;
  walk(result, members);
  if (out.axes.size() != 1 && (out.axes.size() != members.count || out.axes.empty())) {
    fail(ErrorKind::invalid_argument, "out_axes has {} entries, but the result has {} members",
         out.axes.size(), members.count);
  }
  std::vector<BatchAxis> axes;
  for (auto [leaf, member] : llvm::zip_equal(result.leaves(), members.of_leaf)) {
    const BatchAxis axis = out.axes[out.axes.size() == 1 ? 0 : member].axis;
    axes.push_back(axis ? BatchAxis(axis_of(*axis, rank_of(leaf) + 1)) : axis);
  }
  return axes;
}

} // namespace

Tree vmap(const TreeFunction& f, TreeViews args, const InAxes& in, const OutAxes& out,
          Where where) {
  Trees result = transformation("vmap", where, [&] {
    if (in.axes.size() != 1 && in.axes.size() != args.size()) {
      fail(ErrorKind::invalid_argument, "in_axes has {} entries, but there are {} arguments",
           in.axes.size(), args.size());
    }
    Trees trees = copy_arguments(args);
    std::optional<Dim> size;
    Arrays mapped, examples;
    std::vector<BatchAxis> axes;
    const auto axis_for = [&](std::size_t arg) { return in.axes[arg % in.axes.size()].axis; };
    for (auto [arg, tree] : llvm::enumerate(trees)) {
      if (!axis_for(arg)) continue;
      for (auto [index, leaf] : llvm::enumerate(tree.leaves())) {
        const auto what = [&] {
          return describe_leaf(fmt::format("argument {}", arg), tree, index);
        };
        if (*axis_for(arg) < -rank_of(leaf) || *axis_for(arg) >= rank_of(leaf)) {
          fail(ErrorKind::rank_mismatch, "{} is {}, which has no axis {}; see top::in_axes", what(),
               leaf.spec(), *axis_for(arg));
        }
        const std::int64_t axis = axis_of(*axis_for(arg), rank_of(leaf));
        if (size && leaf.shape(axis) != *size) {
          fail(ErrorKind::shape_mismatch, "{} is {}, but an earlier one has {} examples", what(),
               leaf.spec(), *size);
        }
        size = leaf.shape(axis);
        Spec example = leaf.spec();
        example.shape.erase(example.shape.begin() + axis);
        mapped.push_back(leaf);
        examples.push_back(example_of(example, leaf));
        axes.emplace_back(axis);
      }
    }
    if (!size) fail(ErrorKind::invalid_argument, "no array is mapped");

    Trees results;
    const auto flat = [&](const Arrays& parameters) {
      std::span<const Array> rest = parameters;
      for (auto [arg, tree] : llvm::enumerate(trees)) {
        if (!axis_for(arg)) continue;
        tree = Tree(tree, rest);
        rest = rest.subspan(tree.leaves().size());
      }
      results = call_user(f, trees);
      return leaves_of(results);
    };
    Closure closure = trace_flat(flat, examples).closure;
    axes.resize(closure.function.getNumArguments());
    transforms::vmap(closure.function, *size, axes, result_axes(results[0], out));
    return refill(results, inline_closure(std::move(closure), mapped));
  });
  return std::move(result.front());
}

} // namespace top::detail
