#include "trace/program.h"
#include "transform/staging.h"

#include <top/autodiff.h>
#include <top/ir/sizes.h>

namespace top::detail {

struct Linear {
  /// From (residuals..., inputs...) to outputs.
  std::unique_ptr<Program> program;
  Arrays residuals;
  Trees inputs, outputs; ///< Examples.
  bool transposed = false;
  /// It is part of a trace, in which its sizes from data are defined already.
  bool traced = false;
};

namespace {

using mlir::func::FuncOp;

unsigned count_auxiliary(const Traced& traced) {
  return static_cast<unsigned>(leaves_of(std::span(traced.results).subspan(1)).size());
}

std::shared_ptr<Linear> make_linear(const Trees& args, const Tree& result, bool transposed) {
  auto linear = std::make_shared<Linear>();
  for (const Tree& arg : args) linear->inputs.push_back(example_tree(arg));
  linear->outputs.push_back(example_tree(result));
  linear->transposed = transposed;
  if (transposed) std::swap(linear->inputs, linear->outputs);
  return linear;
}

/// Moves a function that a transformation has added into a closure of its own.
Closure detach(Closure& closure, FuncOp function) {
  Closure detached = closure.clone();
  detached.function.erase();
  detached.function = detached.module->lookupSymbol<FuncOp>(function.getSymNameAttr());
  detached.function.setSymName("main");
  detached.function.setPublic();
  function.erase();
  return detached;
}

bool has_while(mlir::ModuleOp module) {
  return module.walk([](ir::WhileOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
}

Linearized split(const char* name, const TreeFunction& f, TreeViews views, Where where,
                 bool transposed) {
  std::shared_ptr<Linear> linear;
  const bool in_trace = Scope::current() != nullptr;
  Trees results = transformation(name, where, [&] {
    const Trees args = copy_arguments(views);
    check_differentiable(args);
    const Arrays leaves = leaves_of(args);
    Traced traced = trace_trees(f, args, differentiated());
    linear = make_linear(args, traced.results[0], transposed);
    Closure& primal = traced.closure;
    const Arrays inputs = join(leaves, primal.release_captured());
    const auto chosen = first_arguments(leaves.size());
    transforms::DiffOptions options = diff_options();
    options.auxiliary = count_auxiliary(traced);

    // The residuals of a `while` are stacks, which no array can hold, so they are computed again.
    // So are those of sizes from data, which outside a trace would have lost their symbols.
    const bool has_data_sizes = !ir::DataSizes(primal.module.get().getOperation()).empty();
    const bool recompute = has_while(*primal.module) || (has_data_sizes && !in_trace);
    linear->traced = in_trace;
    Closure rest;
    if (recompute) {
      rest = primal.clone();
      (transposed ? transforms::valueAndVjp : transforms::jvp)(rest.function, chosen, options);
      rest.function.front().getTerminator()->eraseOperands(0, traced.outputs.size());
      retype(rest.function);
    } else {
      const auto halve = transposed ? transforms::vjp : transforms::linearize;
      rest = detach(primal, halve(primal.function, chosen, options));
    }
    linear->program = std::make_unique<Program>(rest);

    const Arrays outputs = inline_closure(std::move(primal), inputs);
    Trees all = refill(traced.results, outputs);
    all.push_back(Tree::make(
        recompute ? inputs : Arrays(outputs.begin() + std::ssize(traced.outputs), outputs.end())));
    return all;
  });
  linear->residuals = results.back().take<Arrays>();
  results.pop_back();
  // Only now are the sizes of a result that has run known.
  if (transposed) linear->inputs[0] = example_tree(results[0]);
  return {std::move(results), linear};
}

} // namespace

Trees value_and_grad(const TreeFunction& f, TreeViews args, const GradOptions& options,
                     Where where) {
  return transformation("grad", where, [&] {
    const Trees chosen = copy_arguments(args);
    for (const Tree& arg : chosen) check_differentiable({&arg, 1});
    const Arrays leaves = leaves_of(chosen);
    Traced traced = trace_trees(f, chosen, differentiated());
    const Spec& result = traced.outputs.front().spec();
    if (result.rank() != 0) {
      fail(ErrorKind::shape_mismatch,
           "the function must return a scalar, but returns {}; sum it, or use top::jacrev", result);
    }
    if (!is_floating(result.dtype)) {
      fail(ErrorKind::dtype_mismatch,
           "the function must return a real floating-point scalar, but returns {}", result);
    }

    transforms::DiffOptions settings = diff_options();
    settings.auxiliary = count_auxiliary(traced);
    if (options.checkpointing == Checkpointing::disabled) {
      settings.checkpointing = transforms::Checkpointing::disabled;
    }
    if (options.keep) settings.checkpointing = transforms::Checkpointing::custom;
    settings.keep = options.keep;
    settings.sqrtScans = options.sqrt_scans;
    settings.strongZeros = options.strong_zeros;
    transforms::valueAndGrad(traced.closure.function, first_arguments(leaves.size()), settings);
    return refill(join(traced.results, chosen), inline_closure(std::move(traced.closure), leaves));
  });
}

Trees jvp(const TreeFunction& f, TreeViews primals, TreeViews tangents, Where where) {
  return transformation("jvp", where, [&] {
    const Trees args = copy_arguments(primals);
    check_differentiable(args);
    const Arrays leaves = leaves_of(args);
    Arrays directions;
    for (auto [index, tangent, primal] : llvm::enumerate(tangents, primals)) {
      llvm::append_range(directions, conform(fmt::format("tangent {}", index), tangent, primal));
    }
    Traced traced = trace_trees(f, args, differentiated());
    const Arrays inputs = join(leaves, traced.closure.release_captured(), directions);
    transforms::DiffOptions options = diff_options();
    options.auxiliary = count_auxiliary(traced);
    transforms::jvp(traced.closure.function, first_arguments(leaves.size()), options);
    return refill(join(traced.results, std::span(traced.results).first(1)),
                  inline_closure(std::move(traced.closure), inputs));
  });
}

Linearized vjp(const TreeFunction& f, TreeViews args, Where where) {
  return split("vjp", f, args, where, true);
}

Linearized linearize(const TreeFunction& f, TreeViews args, Where where) {
  return split("linearize", f, args, where, false);
}

Linearized linear_transpose(const TreeFunction& f, TreeViews args, Where where) {
  std::shared_ptr<Linear> linear;
  transformation("linear_transpose", where, [&] {
    const Trees examples = copy_arguments(args);
    check_differentiable(examples);
    Traced traced = trace_trees(f, examples, differentiated());
    linear = make_linear(examples, traced.results[0], true);
    const auto chosen = first_arguments(traced.closure.parameter_count());
    linear->residuals = traced.closure.release_captured();
    transforms::transpose(traced.closure.function, chosen, diff_options());
    linear->program = std::make_unique<Program>(traced.closure);
    return Trees();
  });
  return {{}, linear};
}

Trees apply_linear(const Linear& linear, TreeViews args, Where where) {
  return transformation(linear.transposed ? "pullback" : "pushforward", where, [&] {
    Arrays inputs = linear.residuals;
    for (auto [index, arg, like] : llvm::enumerate(args, linear.inputs)) {
      const std::string what =
          linear.transposed ? "the cotangent" : fmt::format("tangent {}", index);
      llvm::append_range(inputs, conform(what, arg, like));
    }
    return refill(linear.outputs, linear.program->splice(inputs, linear.traced));
  });
}

} // namespace top::detail
