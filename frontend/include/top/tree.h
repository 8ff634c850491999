/// @file
/// Trees: how transformations see the arrays inside other types.
///
/// A tree is an `Array`, or a tuple, pair, array, vector, map, optional or aggregate of trees.
/// Numbers, enums, strings, sizes, function pointers and `Static` values in it are static: they are
/// carried along unchanged, and `jit` traces once for each value.
#pragma once

#include <top/array.h>
#include <top/detail/members.h>

#include <map>
#include <tuple>
#include <type_traits>
#include <utility>

namespace top {

/// Makes a type a tree. Name each child, array or not, in a fixed order:
///
///     template <> struct top::tree_traits<Layer> {
///       static void children(Layer& layer, top::TreeVisitor& visit) {
///         visit("w", layer.w);
///         visit("b", layer.b);
///       }
///     };
///
/// The type must be copyable: a new tree is a copy of an old one with other leaves put in.
template <class T>
struct tree_traits {};

/// A value that `jit` does not trace, but traces once for each of. `T` needs `==`.
template <class T>
struct Static {
  /// Holds `T{}`.
  Static() = default;
  /// Wraps a value, as in `f(x, Static{3})`.
  Static(T value) : value(std::move(value)) {}
  /// Access to the value. @{
  operator const T&() const { return value; }
  const T& operator*() const { return value; }
  const T* operator->() const { return &value; }
  /// @}

  T value{}; ///< Part of the key by which `jit` finds a trace.
};

/// What a child is called in a path such as `layers.0.w`.
struct TreeKey {
  /// A name, which must outlive the key. @{
  TreeKey(const char* name) : name(name) {}
  TreeKey(const std::string& name) : name(name) {}
  TreeKey(std::string_view name) : name(name) {}
  /// @}
  /// A position, as in a tuple or a vector, or an integer key of a map.
  template <class T>
    requires std::integral<T> || std::is_enum_v<T>
  TreeKey(T position, const char* spelling = nullptr)
      : position(static_cast<std::int64_t>(position)), spelling(spelling) {}

  std::optional<std::string_view> name; ///< Absent for a position.
  std::int64_t position = 0;            ///< In use if there is no name.
  const char* spelling = nullptr; ///< For a member of an aggregate, text that ends in its name.
};

namespace detail {
/// Compares two static values of a type that Top knows nothing of.
using Equality = bool (*)(const void*, const void*);

template <class T>
bool equal_objects(const void* a, const void* b) {
  return static_cast<bool>(*static_cast<const T*>(a) == *static_cast<const T*>(b));
}
} // namespace detail

/// Walks a tree. `tree_traits` need only its call operator.
class TreeVisitor {
public:
  /// Visits one child, which may be an array, a static value or a tree, under this key.
  template <class T>
  void operator()(const TreeKey& key, T& child) {
    enter(key);
    walk(child);
    leave();
  }
  /// Visits all of `tree`, without adding a key to the path.
  template <class T>
  void walk(T& tree);

  /// Called for each array, which it may replace.
  virtual void leaf(Array& array) = 0;
  /// Called before and after each child. @{
  virtual void enter(const TreeKey&) {}
  virtual void leave() {}
  /// @}
  /// Called for a static number, enum or function pointer, with its dtype and its address.
  virtual void number(DType, const void*) {}
  /// Called for a static string or size.
  virtual void text(std::string_view) {}
  /// Called for any other static value, with a function that compares two of its type.
  virtual void object(detail::Equality, const void*) {}

protected:
  /// A visitor is never deleted through this base.
  ~TreeVisitor() = default;
};

template <class T>
void TreeVisitor::walk(T& tree) {
  if constexpr (std::is_base_of_v<Array, T>) {
    static_assert(!std::is_const_v<T>, "the arrays of a tree cannot be const or references");
    leaf(tree);
  } else if constexpr (requires { tree_traits<T>::children(tree, *this); }) {
    tree_traits<T>::children(tree, *this);
  } else if constexpr (Element<std::remove_const_t<T>>) {
    number(dtype_of<std::remove_const_t<T>>, &tree);
  } else if constexpr (std::is_enum_v<T>) {
    number(dtype_of<std::underlying_type_t<T>>, &tree);
  } else if constexpr (std::is_convertible_v<T&, std::string_view>) {
    text(tree);
  } else if constexpr (std::is_function_v<std::remove_pointer_t<T>>) {
    number(u64, &tree);
  } else if constexpr (std::is_empty_v<T> || !std::is_aggregate_v<T>) {
    static_assert(std::is_empty_v<T>,
                  "not a tree: specialise top::tree_traits, or wrap the value in top::Static");
  } else {
    static constexpr auto spellings =
        detail::spell_members<T>(std::make_index_sequence<detail::count_members<T>()>());
    detail::with_members(tree, [this](auto&... members) {
      std::size_t position = 0;
      (((*this)(TreeKey(position, spellings[position]), members), ++position), ...);
    });
  }
}

namespace detail {
struct SequenceTraits {
  template <class Sequence>
  static void children(Sequence& sequence, TreeVisitor& visit) {
    for (std::size_t i = 0; i < sequence.size(); ++i) visit(i, sequence[i]);
  }
};
} // namespace detail

/// A vector's children are its elements, by position.
template <class T, class Allocator>
struct tree_traits<std::vector<T, Allocator>> : detail::SequenceTraits {};
/// An array's children are its elements, by position.
template <class T, std::size_t Size>
struct tree_traits<std::array<T, Size>> : detail::SequenceTraits {};

/// Makes a pair a tree.
template <class First, class Second>
struct tree_traits<std::pair<First, Second>> {
  /// Visits `first` as child 0, and `second` as child 1.
  static void children(std::pair<First, Second>& pair, TreeVisitor& visit) {
    visit(0, pair.first);
    visit(1, pair.second);
  }
};

/// Makes a tuple a tree, unless it holds references.
template <class... Children>
struct tree_traits<std::tuple<Children...>> {
  static_assert(!(std::is_reference_v<Children> || ...), "a tree cannot hold references");
  /// Visits the elements by position.
  static void children(std::tuple<Children...>& tuple, TreeVisitor& visit) {
    [&]<std::size_t... Position>(std::index_sequence<Position...>) {
      (visit(Position, std::get<Position>(tuple)), ...);
    }(std::index_sequence_for<Children...>());
  }
};

/// Makes a map a tree, if its keys are strings, integers or enums.
template <class Key, class T, class Less, class Allocator>
struct tree_traits<std::map<Key, T, Less, Allocator>> {
  /// Visits the values in the order of their keys.
  static void children(std::map<Key, T, Less, Allocator>& map, TreeVisitor& visit) {
    for (auto& [key, child] : map) visit(key, child);
  }
};

/// Makes an optional a tree, which is empty if it has no value.
template <class T>
struct tree_traits<std::optional<T>> {
  /// Visits the value, without adding a key to its path.
  static void children(std::optional<T>& optional, TreeVisitor& visit) {
    if (optional) visit.walk(*optional);
  }
};

/// Makes a size a static value.
template <>
struct tree_traits<Dim> {
  /// Visits it as its text.
  static void children(Dim& size, TreeVisitor& visit) { visit.text(to_string(size)); }
};

/// Makes a `Static` a part of a tree.
template <class T>
struct tree_traits<Static<T>> {
  /// Visits the value as a number or as text where it is one, and otherwise compares it by `==`.
  static void children(Static<T>& wrapped, TreeVisitor& visit) {
    if constexpr (Element<T> || std::is_enum_v<T> || std::is_convertible_v<T, std::string_view> ||
                  std::is_empty_v<T> || !std::equality_comparable<T>) {
      visit.walk(wrapped.value);
    } else {
      visit.object(detail::equal_objects<T>, &wrapped.value);
    }
  }
};

// The templates of the API only erase and restore types. The work is done on these.
namespace detail {

struct TreeType {
  void* (*copy)(const void*);
  void (*destroy)(void*);
  void (*walk)(void*, TreeVisitor&);
};

template <class T>
inline constexpr TreeType tree_type{
    [](const void* tree) -> void* { return new T(*static_cast<const T*>(tree)); },
    [](void* tree) { delete static_cast<T*>(tree); },
    [](void* tree, TreeVisitor& visit) { visit.walk(*static_cast<T*>(tree)); }};

/// A tree of any type that someone else owns.
struct TreeView {
  template <class T>
  static TreeView of(const T& tree) {
    return {&tree_type<T>, &tree};
  }

  [[nodiscard]] Arrays leaves() const;
  [[nodiscard]] std::vector<std::string> paths() const;

  const TreeType* type = nullptr;
  const void* object = nullptr;
};

/// A tree of any type.
class Tree : public TreeView {
public:
  Tree() = default;
  explicit Tree(TreeView view);
  /// A copy of `like` with other leaves.
  Tree(TreeView like, std::span<const Array> leaves);
  Tree(const Tree& other) : Tree(TreeView(other)) {}
  Tree(Tree&& other) noexcept : TreeView(other) { other.object = nullptr; }
  Tree& operator=(Tree other) noexcept;
  ~Tree();

  template <class T>
  static Tree make(T tree) {
    Tree made;
    made.object = new T(std::move(tree));
    made.type = &tree_type<T>;
    return made;
  }
  template <class T>
  [[nodiscard]] const T& get() const {
    return *static_cast<const T*>(object);
  }
  template <class T>
  [[nodiscard]] T take() {
    return std::move(const_cast<T&>(get<T>()));
  }
};

using Trees = std::vector<Tree>;
using TreeViews = std::span<const TreeView>;

/// A reference to a function of any type.
template <class Result, class Argument>
struct FunctionRef {
  Result operator()(Argument argument) const { return call(function, argument); }

  Result (*call)(void*, Argument);
  void* function;
};
using TreeFunction = FunctionRef<Trees, const Trees&>;

/// What an overloaded library function, such as `top::sum`, is taken to be when passed by name.
using Unary = Array (*)(const Operand&);

/// With a member `Type`, the tree that a `T` is converted to in order to be traced.
template <class T>
struct TracedAs {};

/// A C++ scalar as a weakly typed array; any tree as it is.
template <class T>
decltype(auto) traceable(const T& value) {
  if constexpr (Element<T> || std::is_same_v<T, Operand>) {
    return Array(value);
  } else if constexpr (requires { typename TracedAs<T>::Type; }) {
    return typename TracedAs<T>::Type(value);
  } else if constexpr (std::is_array_v<T>) {
    return std::string(value);
  } else {
    return value;
  }
}
template <class T>
using Traceable = std::decay_t<decltype(traceable(std::declval<const T&>()))>;

/// Calls `f`, with `none` for no result.
template <class F, class... Args>
auto result_of(F& f, const Args&... args) {
  static_assert(std::is_invocable_v<F&, const Args&...>,
                "cannot call the function with these arguments; note that a number that is traced "
                "arrives as a top::Array, unless it is wrapped in top::Static");
  using Returned = decltype(f(args...));
  if constexpr (std::is_void_v<Returned>) {
    f(args...);
    return none;
  } else {
    return Traceable<std::decay_t<Returned>>(f(args...));
  }
}
/// The tree that `F` returns.
template <class F, class... Args>
using Result = decltype(result_of(std::declval<F&>(), std::declval<const Args&>()...));

/// A pair, a tuple of two or an aggregate of two, as a pair.
template <class Two>
auto halves(const Two& two) {
  const auto& [first, second] = two;
  return std::pair(traceable(first), traceable(second));
}
template <class F, class... Args>
using Halves = decltype(halves(std::declval<Result<F, Args...>>()));

Trees trees_of(Tree only);
Trees trees_of(Tree first, Tree second);

template <class... Args, class F, std::size_t... Position>
auto call_with(F& f, [[maybe_unused]] const Trees& args, std::index_sequence<Position...>) {
  return result_of(f, args[Position].template get<Args>()...);
}

/// `f`, which must outlive the result, as a function from trees with the types `Args` to one tree.
template <class... Args, class F>
TreeFunction erased(F& f) {
  return {[](void* function, const Trees& args) {
            return trees_of(Tree::make(call_with<Args...>(*static_cast<F*>(function), args,
                                                          std::index_sequence_for<Args...>())));
          },
          static_cast<void*>(&f)};
}

/// As `erased`, for a function that returns two trees.
template <class... Args, class F>
TreeFunction erased_pair(F& f) {
  return {[](void* function, const Trees& args) {
            auto two = halves(call_with<Args...>(*static_cast<F*>(function), args,
                                                 std::index_sequence_for<Args...>()));
            return trees_of(Tree::make(std::move(two.first)), Tree::make(std::move(two.second)));
          },
          static_cast<void*>(&f)};
}

template <class... Args>
std::array<TreeView, sizeof...(Args)> views(const Args&... args) {
  return {TreeView::of(args)...};
}

template <class... Results>
std::tuple<Results...> take_all([[maybe_unused]] Tree* trees) {
  return [&]<std::size_t... Position>(std::index_sequence<Position...>) {
    return std::tuple<Results...>{trees[Position].template take<Results>()...};
  }(std::index_sequence_for<Results...>());
}

Tree map_leaves(TreeViews trees, FunctionRef<Array, const Array*> f, Where where);
Tree unflatten(TreeView like, const Arrays& leaves, Where where);
Array ravel(TreeView tree, Where where);
Tree unravel(TreeView like, const Operand& vector);

template <class F, class T, class... Rest>
T tree_map(Where where, F& f, const T& tree, const Rest&... rest) {
  const auto apply = [](void* function, const Array* leaves) {
    return [&]<std::size_t... Position>(std::index_sequence<Position...>) -> Array {
      return (*static_cast<F*>(function))(leaves[Position]...);
    }(std::index_sequence_for<T, Rest...>());
  };
  return map_leaves(views(tree, rest...), {apply, static_cast<void*>(&f)}, where)
      .template take<T>();
}

} // namespace detail

/// The arrays of a tree, in order of declaration or key.
template <class T>
[[nodiscard]] Arrays tree_leaves(const T& tree) {
  return detail::TreeView::of(tree).leaves();
}

/// The path of each leaf, such as `layers.0.w`.
template <class T>
[[nodiscard]] std::vector<std::string> tree_paths(const T& tree) {
  return detail::TreeView::of(tree).paths();
}

/// A copy of `like` with these leaves.
template <class T>
[[nodiscard]] T tree_unflatten(const T& like, const Arrays& leaves,
                               Where where = Where::current()) {
  return detail::unflatten(detail::TreeView::of(like), leaves, where).template take<T>();
}

/// Applies `f` to each leaf, or to matching leaves of several trees. The result is like the
/// first. @{
template <class F = detail::Unary, class T>
[[nodiscard]] T tree_map(F f, const T& tree, Where where = Where::current()) {
  return detail::tree_map(where, f, tree);
}
template <class F, class T, class U>
[[nodiscard]] T tree_map(F f, const T& a, const U& b, Where where = Where::current()) {
  return detail::tree_map(where, f, a, b);
}
template <class F, class T, class U, class V>
[[nodiscard]] T tree_map(F f, const T& a, const U& b, const V& c, Where where = Where::current()) {
  return detail::tree_map(where, f, a, b, c);
}
template <class F, class T, class... Rest>
  requires(sizeof...(Rest) > 2)
[[nodiscard]] T tree_map(F f, const T& a, const Rest&... rest) {
  return detail::tree_map(Where(), f, a, rest...);
}
/// @}

/// Turns a vector from `ravel` back into a tree.
template <class T>
class Unravel {
public:
  /// Keeps `like` for its structure, shapes and dtypes.
  explicit Unravel(T like) : like_(std::move(like)) {}
  /// Cuts the vector into leaves. Throws unless it has as many elements as the tree.
  [[nodiscard]] T operator()(const Operand& vector) const {
    return detail::unravel(detail::TreeView::of(like_), vector).template take<T>();
  }

private:
  T like_;
};

/// All elements of a tree as one vector of their common dtype, and the way back.
template <class T>
  requires(!std::is_same_v<T, Operand>)
[[nodiscard]] std::pair<Array, Unravel<T>> ravel(const T& tree, Where where = Where::current()) {
  return {detail::ravel(detail::TreeView::of(tree), where), Unravel<T>(tree)};
}

} // namespace top
