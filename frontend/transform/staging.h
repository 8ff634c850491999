// What transformations share: tracing users' functions, and going between trees and leaves.
#pragma once

#include "core/operation.h"
#include "core/structure.h"

#include <top/transforms/transforms.h>

namespace top::detail {

using FlatFunction = llvm::function_ref<Arrays(const Arrays&)>;

/// Runs the body of a transformation. It finds a trace open: the caller's, or one that is run when
/// it returns.
Trees transformation(const char* name, Where where, llvm::function_ref<Trees()> body);

struct Traced {
  Closure closure;
  Arrays outputs; ///< Only to look at.
  Trees results;  ///< The same as trees, if the function returns trees.
};

/// Traces `f` with a parameter like each of `examples`.
Traced trace_flat(FlatFunction f, const Arrays& examples,
                  TraceSettings settings = Scope::inherited());
Traced trace_trees(const TreeFunction& f, const Trees& examples,
                   TraceSettings settings = Scope::inherited());
/// Calls a user's function.
Trees call_user(const TreeFunction& f, const Trees& args);

/// The settings for a function that is about to be differentiated.
TraceSettings differentiated();
transforms::DiffOptions diff_options();
/// 0, 1, ... `count - 1`
llvm::SmallVector<unsigned> first_arguments(std::size_t count);
/// The results of a function that was traced on `inputs`, then its JVP or VJP for each of `count`
/// seeds, which lie along first axes.
Arrays batched_derivative(bool forward, Traced traced, const Arrays& inputs, Dim count,
                          const Arrays& seeds, std::size_t auxiliaries = 0);

/// Throws if no leaf of `args` has a derivative, unless they are empty. The zeros that integers get
/// would pass for the derivative of a function of real numbers.
void check_differentiable(std::span<const Tree> args);
/// Throws unless the Jacobian, or else the Hessian, of a function with these inputs and outputs is
/// one matrix. `promised` says that the function is holomorphic.
void check_complex_derivative(const Arrays& inputs, const Arrays& outputs, bool promised,
                              bool hessian = false);

/// Copies arguments, and checks that they have no null leaves.
Trees copy_arguments(TreeViews args);
Arrays leaves_of(std::span<const Tree> trees);
/// Copies of `like`, with leaves taken from the front of `leaves`, as weak as the ones they
/// replace.
Trees refill(std::span<const Tree> like, std::span<const Array> leaves);
/// A copy of `tree` that keeps no arrays alive.
Tree example_tree(TreeView tree);

/// `given`, checked to be a tangent or cotangent for `like`. `what` names it in errors.
Array conform(const Array& given, const Array& like, llvm::function_ref<std::string()> what);
Arrays conform(std::string_view what, TreeView given, TreeView like);

template <class T, class... Rest>
std::vector<T> join(std::vector<T> first, const Rest&... rest) {
  (first.insert(first.end(), rest.begin(), rest.end()), ...);
  return first;
}

} // namespace top::detail
