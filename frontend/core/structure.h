// Describing and comparing the structure of trees.
#pragma once

#include <top/tree.h>

namespace top::detail {

/// Only the owner of the tree may use a visitor that changes it.
inline void walk(TreeView tree, TreeVisitor& visitor) {
  tree.type->walk(const_cast<void*>(tree.object), visitor);
}

/// A leaf or a static value.
struct Part {
  std::string path;
  std::string route; ///< The path with positions for members, so that a tuple can match a struct.
  bool is_leaf = false;
  std::string text; ///< A static value, where it can be written.
  Array leaf;
  Equality equal = nullptr; ///< For any other static value, which is at `object`.
  const void* object = nullptr;

  [[nodiscard]] bool same_static(const Part& other) const {
    return text == other.text && equal == other.equal && (!equal || equal(object, other.object));
  }
};
std::vector<Part> parts_of(TreeView tree);

/// `what`, or `what at layers.0.w`.
std::string describe(std::string_view what, const Part& part);
std::string describe_leaf(std::string_view what, TreeView tree, std::size_t leaf);

enum class Statics : std::uint8_t { ignored, compared };
/// Throws unless the two have leaves in the same places.
void check_structure(std::string_view what, TreeView tree, std::string_view like_what,
                     TreeView like, Statics statics);

} // namespace top::detail
