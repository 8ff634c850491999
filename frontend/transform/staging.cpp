#include "transform/staging.h"

#include <top/creation.h>
#include <top/ir/diagnostics.h>

namespace top::detail {
namespace {

void check_leaves(llvm::function_ref<std::string()> what, TreeView tree) {
  for (auto [index, leaf] : llvm::enumerate(tree.leaves())) {
    if (leaf.is_null()) {
      fail(ErrorKind::invalid_argument, "{} is a null array", describe_leaf(what(), tree, index));
    }
  }
}

} // namespace

Trees transformation(const char* name, Where where, llvm::function_ref<Trees()> body) {
  const Call call(name, where);
  try {
    if (Scope::current()) return body();
    Trees results;
    const Arrays leaves = staged(Sizes::fixed, [&] {
      results = body();
      return leaves_of(results);
    });
    return refill(results, leaves);
  } catch (const Error& error) {
    if (error.where().known()) throw;
    throw error.at(source_of(Call::where()));
  }
}

Traced trace_flat(FlatFunction f, const Arrays& examples, TraceSettings settings) {
  Scope scope(settings);
  Arrays parameters;
  for (const Array& example : examples) {
    parameters.push_back(scope.parameter(example));
  }
  Arrays outputs = f(parameters);
  Closure closure = scope.close(outputs);
  return {std::move(closure), std::move(outputs), {}};
}

Traced trace_trees(const TreeFunction& f, const Trees& examples, TraceSettings settings) {
  Trees results;
  const auto flat = [&](const Arrays& parameters) {
    results = call_user(f, refill(examples, parameters));
    return leaves_of(results);
  };
  Traced traced = trace_flat(flat, leaves_of(examples), settings);
  traced.results = std::move(results);
  return traced;
}

Trees call_user(const TreeFunction& f, const Trees& args) {
  Trees results = [&] {
    const Callback callback;
    return f(args);
  }();
  for (const Tree& result : results) check_leaves([] { return "the function's result"; }, result);
  return results;
}

TraceSettings differentiated() {
  TraceSettings settings = Scope::inherited();
  settings.derivatives = std::max(settings.derivatives, 0) + 1;
  return settings;
}

transforms::DiffOptions diff_options() {
  // A rule's closure may refer to locals that are gone by now, so it cannot be traced this late.
  return {.defineRule = [](mlir::func::FuncOp rule) {
    ir::fail(rule.getLoc(), ErrorKind::unsupported,
             "this custom rule was traced for fewer derivatives than are now taken; take them "
             "around the function itself, rather than around a Graph or a pullback of it");
  }};
}

llvm::SmallVector<unsigned> first_arguments(std::size_t count) {
  return llvm::to_vector(llvm::seq(static_cast<unsigned>(count)));
}

void check_differentiable(std::span<const Tree> args) {
  if (llvm::any_of(leaves_of(args), [](const Array& leaf) { return is_inexact(leaf.dtype()); }))
    return;
  for (const Tree& arg : args) {
    if (const Arrays leaves = arg.leaves(); !leaves.empty()) {
      const bool blocks = is_quantized(leaves.front().dtype());
      fail(ErrorKind::dtype_mismatch,
           "cannot differentiate in {}: nothing in the argument is floating-point; {}",
           leaves.front().spec(),
           blocks ? "dequantize it first" : "write 3.0 for 3, or use astype");
    }
  }
  if (llvm::any_of(args, [](const Tree& arg) { return !parts_of(arg).empty(); })) {
    fail(ErrorKind::dtype_mismatch,
         "cannot differentiate in an argument that has only static values; make its numbers "
         "top::Array");
  }
}

Trees copy_arguments(TreeViews args) {
  Trees trees;
  for (const TreeView arg : args) {
    check_leaves([&] { return fmt::format("argument {}", trees.size()); }, arg);
    trees.emplace_back(arg);
  }
  return trees;
}

Arrays leaves_of(std::span<const Tree> trees) {
  Arrays leaves;
  for (const Tree& tree : trees) llvm::append_range(leaves, tree.leaves());
  return leaves;
}

Trees refill(std::span<const Tree> like, std::span<const Array> leaves) {
  Trees trees;
  std::size_t next = 0;
  for (const Tree& tree : like) {
    Arrays own = tree.leaves();
    for (Array& leaf : own) leaf = Access::with_weak(leaves[next++], leaf.is_weak());
    trees.emplace_back(tree, own);
  }
  return trees;
}

Tree example_tree(TreeView tree) {
  Arrays leaves = tree.leaves();
  for (Array& leaf : leaves) leaf = example_of(leaf.spec(), leaf);
  return {tree, leaves};
}

Array conform(const Array& given, const Array& like, llvm::function_ref<std::string()> what) {
  if (!is_inexact(like.dtype())) return zeros(like.shape(), like.dtype());
  if (given.is_null()) fail(ErrorKind::invalid_argument, "{} is a null array", what());
  const bool yields = given.is_weak() && (is_complex(like.dtype()) || !is_complex(given.dtype()));
  if (given.shape() != like.shape() || (given.dtype() != like.dtype() && !yields)) {
    fail(given.shape() == like.shape() ? ErrorKind::dtype_mismatch : ErrorKind::shape_mismatch,
         "{} must be {}, but is {}", what(), like.spec(), given.spec());
  }
  return cast(given, {like.dtype(), false});
}

Arrays conform(std::string_view what, TreeView given, TreeView like) {
  check_structure(what, given, "its value", like, Statics::ignored);
  Arrays leaves = given.leaves();
  const Arrays expected = like.leaves();
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    leaves[i] = conform(leaves[i], expected[i], [&] { return describe_leaf(what, like, i); });
  }
  return leaves;
}

} // namespace top::detail
