/// @file
/// Programs as values: to print, export, load, call and compile ahead of time.
#pragma once

#include <top/detail/located.h>
#include <top/module.h>

namespace top {

namespace detail {
class Program;
struct GraphAccess;

/// The leaves of a tree, and the place where it was passed.
struct Leaves {
  template <class T>
  Leaves(const T& tree, Where where = Where::current())
      : arrays(tree_leaves(traceable(tree))), where(where) {}

  Arrays arrays;
  Where where;
};
} // namespace detail

/// Which machines to compile for, and which arguments may be overwritten.
struct CompileOptions {
  /// `native`, `x86-64-v2`, `x86-64-v3`, `x86-64-v4`, `aarch64`, a CPU that LLVM knows, or a GPU
  /// such as `sm_80`, `gfx90a` or `vulkan1.2`. A list with commas gives code for each. By default
  /// the code is for `device`, or for a default arch of each `target`.
  std::string arch;
  /// `cpu`, `cuda`, `rocm` or `spirv`, or a list with commas. By default, those of `arch`.
  std::string target;
  /// Where the module runs.
  Device device;
  /// The arguments that `Entry::consume` and prepared calls update in place.
  std::vector<std::size_t> donate;
};

/// What to compile an object file for. docs/objects.md is the reference.
struct ObjectOptions {
  /// A C identifier. The functions are `NAME_ENTRY`.
  std::string name = "model";
  /// One CPU, as in `CompileOptions`, or `armv7-a`, `cortex-m4` or `cortex-m7`.
  std::string arch = "native";
  // NOLINTBEGIN(readability-redundant-member-init): spares users a warning for what they leave out.
  /// The arguments that a caller may also pass as results, to update them in place.
  std::vector<std::size_t> donate = {};
  // NOLINTEND(readability-redundant-member-init)
  /// Room in the workspace for what the gradient of a `while_loop` or of `odeint` stores.
  std::int64_t loop_bytes = 0;
};

/// Code that links into any C program, and needs nothing of Top's.
struct ObjectFile {
  std::string code;   ///< The bytes of an ELF object.
  std::string header; ///< The C header that declares its functions.

  /// Writes the code to `path`, and the header beside it with the extension `.h`. Throws rather
  /// than replace a header that Top has not written.
  void save(const Path& path, Where where = Where::current()) const;
};

/// How `Graph::load` and `Graph::parse` read a program.
struct LoadOptions {
  /// The name of the function to read.
  std::string entry = "main";
  /// Differentiates a program from JAX by its ops as they stand, and not by its stored VJPs. The
  /// ops have lost `stop_gradient` and all custom rules, so the result may differ from JAX's.
  bool as_written = false;
};

/// A replacement for one symbol, for `Graph::specialize`.
struct SymbolValue {
  std::string symbol; ///< Its name, which the graph must have.
  Dim value;          ///< A number, or an expression in other symbols.
};

/// A function from some arrays to some arrays, whose sizes may be symbolic. It is immutable, and
/// many threads may use one at once.
class Graph {
public:
  /// For Top's own use: get one from `trace`, `load` or `parse`.
  explicit Graph(std::shared_ptr<const detail::Program> program) : program_(std::move(program)) {}
  /// Reads the function `entry` from a file of `jax.export`, StableHLO text or bytecode, or `top`
  /// text. The content tells which. @{
  [[nodiscard]] static Graph load(const Path& path, std::string_view entry = "main",
                                  Where where = Where::current());
  [[nodiscard]] static Graph load(const Path& path, const LoadOptions& options,
                                  Where where = Where::current());
  /// @}
  /// Reads the same from memory. @{
  [[nodiscard]] static Graph parse(std::string_view text, std::string_view entry = "main",
                                   Where where = Where::current());
  [[nodiscard]] static Graph parse(std::string_view text, const LoadOptions& options,
                                   Where where = Where::current());
  /// @}

  /// The specs of the arguments and results, and their names where the program has any.
  [[nodiscard]] const Signature& signature() const;

  /// Inside a trace, becomes part of it, to be differentiated or batched with the rest. Outside,
  /// runs code that is compiled once for all sizes.
  [[nodiscard]] Arrays operator()(const Arrays& arguments = {},
                                  Where where = Where::current()) const;
  /// Passes the leaves of some trees.
  template <class... Rest>
  [[nodiscard]] Arrays operator()(const detail::Leaves& first, const Rest&... rest) const {
    Arrays all;
    for (const detail::Leaves& tree : {first, detail::Leaves(rest)...}) {
      all.insert(all.end(), tree.arrays.begin(), tree.arrays.end());
    }
    return (*this)(all, first.where);
  }

  /// The graph with numbers or expressions in place of symbols: `specialize({{"batch", 32}})`.
  [[nodiscard]] Graph specialize(const std::vector<SymbolValue>& values,
                                 Where where = Where::current()) const;

  /// The graph with names for its arguments and its results, which an object's header shows.
  [[nodiscard]] Graph named(const std::vector<std::string>& arguments,
                            const std::vector<std::string>& results,
                            Where where = Where::current()) const;

  /// `top` text, which `load` and `toptool` read. Both forms keep the derivative rules.
  [[nodiscard]] std::string to_string() const;
  /// StableHLO text, for XLA and other tools. Throws for what that cannot express, such as sizes
  /// from data.
  [[nodiscard]] std::string to_stablehlo(Where where = Where::current()) const;
  /// Native code with the entry point `main`, to call or to save.
  [[nodiscard]] Module compile(const CompileOptions& options = {},
                               Where where = Where::current()) const;
  /// An object file with the C function `NAME_main`. The sizes must be static.
  [[nodiscard]] ObjectFile compile_object(const ObjectOptions& options = {},
                                          Where where = Where::current()) const;

private:
  friend struct detail::GraphAccess;
  std::shared_ptr<const detail::Program> program_;
};

/// One function of a module that `compile` makes.
struct EntryPoint {
  std::string name; ///< What `Module::entry` finds it by.
  Graph graph;      ///< What it computes.

  /// As in `CompileOptions`, for this entry point alone.
  std::vector<std::size_t> donate;
};

/// One module with several entry points, which share their constants.
[[nodiscard]] Module compile(const std::vector<EntryPoint>& entries,
                             const CompileOptions& options = {}, Where where = Where::current());

/// One object file with a C function for each entry point.
[[nodiscard]] ObjectFile compile_object(const std::vector<EntryPoint>& entries,
                                        const ObjectOptions& options = {},
                                        Where where = Where::current());

/// An array with a spec and no values, for a leaf of a tree that is given to `trace`.
Array placeholder(Spec spec, Where where = Where::current());

namespace detail {
Graph trace(const TreeFunction& f, TreeViews args, Where where);

inline Array example(const Spec& spec) { return placeholder(spec); }
Arrays example(const std::vector<Spec>& specs);
template <class T>
decltype(auto) example(const T& value) {
  return traceable(value);
}

template <class F, class... Args>
Graph trace_at(Where where, F& f, const Args&... args) {
  return trace(erased<std::decay_t<decltype(example(args))>...>(f), views(example(args)...), where);
}
} // namespace detail

/// `trace(f, args...)` gives the `Graph` of what `f` does to arguments like these. Each is a
/// `Spec`, a vector of them, or a tree of which only the specs and static values matter. The graph
/// takes and returns the leaves in order.
TOP_LOCATED(trace)

/// The graph as `top` text.
inline std::string to_string(const Graph& graph) { return graph.to_string(); }
/// Writes the graph as `top` text.
std::ostream& operator<<(std::ostream& out, const Graph& graph);

} // namespace top

/// Lets fmt print a graph as `top` text.
template <>
struct fmt::formatter<top::Graph> : top::detail::FormatAsString {};
