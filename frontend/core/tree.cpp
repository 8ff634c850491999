#include "core/operation.h"
#include "core/structure.h"

#include <top/creation.h>
#include <top/indexing.h>
#include <top/layout.h>

namespace top::detail {
namespace {

template <class Use>
void for_each_leaf(TreeView tree, Use use) {
  struct Visitor final : TreeVisitor {
    explicit Visitor(Use& use) : use(use) {}
    void leaf(Array& array) override { use(array); }
    Use& use;
  } visitor(use);
  walk(tree, visitor);
}

} // namespace

Arrays TreeView::leaves() const {
  Arrays all;
  for_each_leaf(*this, [&](Array& leaf) { all.push_back(leaf); });
  return all;
}

std::vector<std::string> TreeView::paths() const {
  std::vector<std::string> all;
  for (Part& part : parts_of(*this)) {
    if (part.is_leaf) all.push_back(std::move(part.path));
  }
  return all;
}

Tree::Tree(TreeView view)
    : TreeView{view.type, view.object ? view.type->copy(view.object) : nullptr} {}

Tree::Tree(TreeView like, std::span<const Array> leaves) : Tree(like) {
  std::size_t next = 0;
  for_each_leaf(*this, [&](Array& leaf) { leaf = leaves[next++]; });
}

Tree& Tree::operator=(Tree other) noexcept {
  std::swap(type, other.type);
  std::swap(object, other.object);
  return *this;
}

Tree::~Tree() {
  if (object) type->destroy(const_cast<void*>(object));
}

Trees trees_of(Tree only) {
  Trees trees;
  trees.push_back(std::move(only));
  return trees;
}

Trees trees_of(Tree first, Tree second) {
  Trees trees = trees_of(std::move(first));
  trees.push_back(std::move(second));
  return trees;
}

Tree map_leaves(TreeViews trees, FunctionRef<Array, const Array*> f, Where where) {
  const Call call("tree_map", where);
  std::vector<Arrays> leaves;
  for (auto [index, tree] : llvm::enumerate(trees)) {
    if (index > 0) {
      check_structure(fmt::format("tree {}", index), tree, "tree 0", trees[0], Statics::ignored);
    }
    leaves.push_back(tree.leaves());
  }
  const Callback callback;
  Arrays results, matching(trees.size());
  for (std::size_t i = 0; i < leaves[0].size(); ++i) {
    for (auto [leaf, all] : llvm::zip_equal(matching, leaves)) leaf = all[i];
    results.push_back(f(matching.data()));
  }
  return {trees[0], results};
}

Tree unflatten(TreeView like, const Arrays& leaves, Where where) {
  const Call call("tree_unflatten", where);
  if (const std::size_t count = like.leaves().size(); count != leaves.size()) {
    fail(ErrorKind::invalid_argument, "the tree has {} leaves, but got {}", count, leaves.size());
  }
  return {like, leaves};
}

Array ravel(TreeView tree, Where where) {
  return operation("ravel", where, [&] {
    Arrays parts = tree.leaves();
    for (Array& part : parts) part = flatten(part);
    return parts.empty() ? zeros({0}) : concatenate(parts);
  });
}

Tree unravel(TreeView like, const Operand& vector) {
  return {like, operations("unravel", vector.where(), [&] {
            Arrays leaves = like.leaves();
            Dim total = 0;
            for (const Array& leaf : leaves) total += leaf.size();
            if (vector.shape() != Shape{total}) {
              fail(ErrorKind::shape_mismatch, "the tree has {} elements, but got {}", total,
                   vector.spec());
            }
            Dim start = 0;
            for (Array& leaf : leaves) {
              const Array part = slice(vector, {start}, {start + leaf.size()});
              start += leaf.size();
              leaf = cast(reshape(part, leaf.shape()), Type::of(leaf));
            }
            return leaves;
          })};
}

} // namespace top::detail
