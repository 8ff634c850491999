// A function with rules becomes a call, whose attributes name the rules. A rule's closure may
// refer to the caller's locals, so it is traced at the call, once for each differentiation that
// is open around it. That also ends the recursion of a rule that calls its own function.
#include "transform/staging.h"

#include <top/creation.h>
#include <top/custom.h>
#include <top/host_function.h>
#include <top/primitive.h>

namespace top::detail {
namespace {

using mlir::func::FuncOp;

/// A call that is being put together. Its operands are its inputs, then all that any of its
/// functions capture.
class CustomCall {
public:
  /// A traced function, and where among the operands its captured arrays are.
  struct Piece {
    Traced traced;
    std::size_t first_captured = 0, captured_count = 0;

    [[nodiscard]] Arrays captured(const Arrays& operands) const {
      return llvm::ArrayRef(operands).slice(first_captured, captured_count).vec();
    }
    Arrays apply(const Arrays& parameters, const Arrays& captured) {
      return inline_closure(std::move(traced.closure), join(parameters, captured));
    }
  };

  CustomCall(Arrays inputs, FlatFunction f)
      : inputs(std::move(inputs)), operands(this->inputs), primal_(trace(f, this->inputs, 0)) {}

  [[nodiscard]] const Arrays& outputs() const { return primal_.traced.outputs; }
  static int derivatives() { return Scope::current()->settings().derivatives; }

  Piece trace(FlatFunction f, const Arrays& examples, int derivatives) {
    TraceSettings settings = Scope::inherited();
    settings.derivatives = std::min(settings.derivatives, derivatives);
    Piece piece{trace_flat(f, examples, settings), operands.size()};
    llvm::append_range(operands, piece.traced.closure.release_captured());
    piece.captured_count = operands.size() - piece.first_captured;
    return piece;
  }
  Piece trace_rule(FlatFunction f, const Arrays& examples) {
    return trace(f, examples, derivatives() - 1);
  }

  [[nodiscard]] Arrays own_inputs(const Arrays& all) const {
    return llvm::ArrayRef(all).take_front(inputs.size()).vec();
  }

  /// Adds a rule, once all pieces are traced.
  void define(llvm::StringRef attribute, FlatFunction f, const Arrays& examples) {
    rules_.emplace_back(attribute, function_of(f, examples));
  }
  void declare(llvm::StringRef attribute) {
    FuncOp rule = function_of([](const Arrays&) { return Arrays(); }, {});
    rule.eraseBody();
    rules_.emplace_back(attribute, rule);
  }

  Arrays emit(bool inputs_last = false) {
    const auto rotated = [](Arrays arrays, std::size_t first) {
      std::ranges::rotate(arrays, arrays.begin() + static_cast<std::ptrdiff_t>(first));
      return arrays;
    };
    const std::size_t moved = inputs_last ? inputs.size() : 0;
    const auto whole = [&](const Arrays& parameters) {
      const Arrays all = rotated(parameters, parameters.size() - moved);
      return primal_.apply(own_inputs(all), primal_.captured(all));
    };
    const FuncOp callee = function_of(whole, rotated(operands, moved));
    const ir::Values arguments = values(rotated(operands, moved));
    auto call = mlir::func::CallOp::create(builder(), callee, arguments);
    for (auto [attribute, rule] : rules_) call->setAttr(attribute, mlir::SymbolRefAttr::get(rule));
    Arrays results;
    for (auto [result, output] : llvm::zip_equal(call.getResults(), outputs())) {
      results.push_back(wrap(result, output.is_weak()));
    }
    return results;
  }

  Arrays inputs, operands;

private:
  static FuncOp function_of(FlatFunction f, const Arrays& examples) {
    Closure closure = trace_flat(f, examples).closure;
    return Scope::current()->adopt(closure);
  }

  Piece primal_;
  std::vector<std::pair<llvm::StringRef, FuncOp>> rules_;
};

Arrays tail(const Arrays& arrays, std::size_t count) {
  return llvm::ArrayRef(arrays).take_back(count).vec();
}

/// Checks what a rule returns. The result of a function is no tangent, and may be an integer.
Arrays conform_all(std::string_view what, Arrays given, const Arrays& like, bool tangents = true) {
  if (given.size() != like.size()) {
    fail(ErrorKind::invalid_argument, "the rule must return {} arrays as {}, but returns {}",
         like.size(), what, given.size());
  }
  for (std::size_t i = 0; i < like.size(); ++i) {
    const auto name = [&] { return fmt::format("array {} of the rule's {}", i, what); };
    if (tangents || is_inexact(like[i].dtype())) {
      given[i] = conform(given[i], like[i], name);
    } else if (given[i].spec() != like[i].spec()) {
      fail(ErrorKind::dtype_mismatch, "{} must be {}, but is {}", name(), like[i].spec(),
           given[i].spec());
    }
  }
  return given;
}

/// Finds the leaves of each child of the root, or nothing for a child that is wholly empty.
class Children final : public TreeVisitor {
public:
  void enter(const TreeKey&) override {
    if (depth_++ == 0) leaves.emplace_back();
  }
  void leave() override { --depth_; }
  void leaf(Array& array) override { current().push_back(array); }
  void number(DType, const void*) override { current(); }

  std::vector<std::optional<Arrays>> leaves;

private:
  Arrays& current() {
    if (depth_ == 0) leaves.emplace_back();
    return leaves.back() ? *leaves.back() : leaves.back().emplace();
  }
  int depth_ = 0;
};

/// What a backward rule returns, with zeros for each argument for which it has `none`.
Arrays cotangents_of(const Tree& returned, const Trees& args) {
  Arrays all = returned.leaves();
  Children children;
  walk(returned, children);
  if (all.size() == leaves_of(args).size() || children.leaves.size() != args.size()) return all;
  all.clear();
  for (auto [given, arg] : llvm::zip_equal(children.leaves, args)) {
    if (given) {
      llvm::append_range(all, *given);
    } else {
      for (const Array& leaf : arg.leaves()) all.push_back(zeros(leaf.shape(), leaf.dtype()));
    }
  }
  return all;
}

/// `rule` maps (inputs..., tangents...) to (results..., tangents...).
Arrays call_with_jvp(CustomCall& call, FlatFunction rule) {
  if (CustomCall::derivatives() <= 0) {
    call.declare(ir::jvpAttribute);
    return call.emit();
  }
  CustomCall::Piece piece = call.trace_rule(rule, join(call.inputs, call.inputs));
  const auto whole = [&](const Arrays& all) {
    return piece.apply(join(call.own_inputs(all), tail(all, call.inputs.size())),
                       piece.captured(all));
  };
  call.define(ir::jvpAttribute, whole, join(call.operands, call.inputs));
  return call.emit();
}

/// `forward` maps inputs to (results..., residuals...), and `backward` maps (residuals...,
/// cotangents...) to cotangents.
Arrays call_with_vjp(CustomCall& call, FlatFunction forward, FlatFunction backward) {
  if (CustomCall::derivatives() <= 0) {
    call.declare(ir::forwardAttribute);
    call.declare(ir::backwardAttribute);
    return call.emit();
  }
  const Arrays& outputs = call.outputs();
  CustomCall::Piece first = call.trace_rule(forward, call.inputs);
  const Arrays residuals = tail(first.traced.outputs, first.traced.outputs.size() - outputs.size());
  CustomCall::Piece second = call.trace_rule(backward, join(residuals, outputs));

  // What the backward rule captures reaches it as more residuals.
  const auto whole_forward = [&](const Arrays& all) {
    return join(first.apply(call.own_inputs(all), first.captured(all)), second.captured(all));
  };
  const auto whole_backward = [&](const Arrays& all) {
    const llvm::ArrayRef given(all);
    return second.apply(join(given.take_front(residuals.size()).vec(), tail(all, outputs.size())),
                        given.slice(residuals.size(), second.captured_count).vec());
  };
  call.define(ir::forwardAttribute, whole_forward, call.operands);
  call.define(ir::backwardAttribute, whole_backward,
              join(residuals, second.captured(call.operands), outputs));
  return call.emit();
}

/// `transpose` maps the cotangents of the results to those of the inputs.
Arrays call_linear(CustomCall& call, FlatFunction transpose) {
  // Another rule may apply this call to a tangent, which is then transposed. So the transpose rule
  // is traced to one more order than JVP and VJP rules are.
  if (CustomCall::derivatives() < 0) {
    call.declare(ir::transposeAttribute);
    return call.emit();
  }
  CustomCall::Piece piece = call.trace_rule(transpose, call.outputs());
  const Arrays captured = piece.captured(call.operands);
  const auto whole = [&](const Arrays& all) {
    return piece.apply(tail(all, call.outputs().size()),
                       llvm::ArrayRef(all).take_front(captured.size()).vec());
  };
  call.define(ir::transposeAttribute, whole, join(captured, call.outputs()));
  return call.emit(/*inputs_last=*/true);
}

/// Runs `f` as it is outside a trace, and otherwise has `with_rules` make the call.
Tree custom(
    const char* name, const TreeFunction& f, TreeViews args, Where where,
    llvm::function_ref<Arrays(CustomCall&, const Trees& args, const Tree& result)> with_rules) {
  const Call scope(name, where);
  const Trees trees = copy_arguments(args);
  if (!Scope::current()) return std::move(call_user(f, trees).front());
  Trees results;
  CustomCall call(leaves_of(trees), [&](const Arrays& x) {
    results = call_user(f, refill(trees, x));
    return leaves_of(results);
  });
  return {results[0], with_rules(call, trees, results[0])};
}

} // namespace

Tree custom_jvp(const TreeFunction& f, const TreeFunction& rule, TreeViews args, Where where) {
  const auto with_rules = [&](CustomCall& call, const Trees& trees, const Tree&) {
    return call_with_jvp(call, [&](const Arrays& both) {
      const Trees results = call_user(rule, refill(join(trees, trees), both));
      const Arrays outputs = conform_all("result", results[0].leaves(), call.outputs(), false);
      return join(outputs, conform_all("tangent", results[1].leaves(), call.outputs()));
    });
  };
  return custom("custom_jvp", f, args, where, with_rules);
}

Tree custom_vjp(const TreeFunction& f, const TreeFunction& forward, const TreeFunction& backward,
                TreeViews args, Where where) {
  const auto with_rules = [&](CustomCall& call, const Trees& trees, const Tree& result) {
    Tree residuals;
    const auto flat_forward = [&](const Arrays& x) {
      const Trees results = call_user(forward, refill(trees, x));
      residuals = results[1];
      return join(conform_all("result", results[0].leaves(), call.outputs(), false),
                  residuals.leaves());
    };
    const auto flat_backward = [&](const Arrays& both) {
      const Trees results = call_user(backward, refill(trees_of(residuals, result), both));
      return conform_all("cotangents", cotangents_of(results[0], trees), call.inputs);
    };
    return call_with_vjp(call, flat_forward, flat_backward);
  };
  return custom("custom_vjp", f, args, where, with_rules);
}

Tree checkpoint(const TreeFunction& f, TreeViews args, Where where) {
  const Call scope("checkpoint", where);
  const Trees trees = copy_arguments(args);
  if (!Scope::current()) return std::move(call_user(f, trees).front());
  Traced traced = trace_trees(f, trees);
  const ir::Values operands = values(join(leaves_of(trees), traced.closure.captured));
  const FuncOp callee = Scope::current()->adopt(traced.closure);
  auto call = mlir::func::CallOp::create(builder(), callee, operands);
  call->setAttr(ir::checkpointAttribute, builder().getUnitAttr());
  return std::move(refill(traced.results, wrap_all(call.getResults())).front());
}

Tree stop_gradient(TreeView tree, Where where) {
  const Call call("stop_gradient", where);
  Arrays leaves = tree.leaves();
  for (Array& leaf : leaves) {
    if (leaf.is_traced()) leaf = top::stop_gradient(leaf);
  }
  return {tree, leaves};
}

} // namespace top::detail

namespace top {
using namespace detail;

Primitive::Primitive(Definition definition, Where where)
    : definition_(std::make_shared<const Definition>(std::move(definition))) {
  const Call call("Primitive", where);
  if (definition_->name.empty() || !definition_->shape || !definition_->kernel) {
    fail(ErrorKind::invalid_argument, "needs a name, a shape rule and a kernel");
  }
  register_host_function(definition_->name,
                         [kernel = definition_->kernel](std::string_view, auto inputs,
                                                        auto outputs) { kernel(inputs, outputs); });
}

Arrays Primitive::operator()(const Arrays& inputs, Where where) const {
  const Definition& self = *definition_;
  const auto user = [](const auto& rule, const auto&... args) {
    const Callback callback;
    return rule(args...);
  };
  Trees results = transformation(self.name.c_str(), where, [&] {
    std::vector<Spec> specs;
    for (const Array& input : inputs) specs.push_back(input.spec());
    const auto plain = [&](const Arrays& x) {
      llvm::SmallVector<mlir::Type> types;
      for (const Spec& output : user(self.shape, specs)) {
        check_shape(output.shape);
        types.push_back(builder().arrayType(output.dtype, output.shape));
      }
      const ir::Values operands = values(x);
      return wrap_all(builder().hostCall(self.name, "", operands, types, true));
    };
    if (!self.jvp && !self.vjp && !self.transpose) return trees_of(Tree::make(plain(inputs)));

    CustomCall call(inputs, plain);
    const std::size_t count = call.outputs().size();
    const auto jvp = [&](const Arrays& both) {
      const Arrays x = call.own_inputs(both), y = (*this)(x);
      return join(y, conform_all("tangents", user(self.jvp, x, y, tail(both, x.size())), y));
    };
    const auto forward = [&](const Arrays& x) {
      const Arrays y = (*this)(x);
      return join(y, x, y);
    };
    const auto backward = [&](const Arrays& all) {
      const Arrays y = llvm::ArrayRef(all).slice(inputs.size(), count).vec();
      return conform_all("cotangents", user(self.vjp, call.own_inputs(all), y, tail(all, count)),
                         inputs);
    };
    const auto transpose = [&](const Arrays& cotangents) {
      return conform_all("cotangents", user(self.transpose, specs, cotangents), inputs);
    };
    if (self.transpose) return trees_of(Tree::make(call_linear(call, transpose)));
    return trees_of(
        Tree::make(self.jvp ? call_with_jvp(call, jvp) : call_with_vjp(call, forward, backward)));
  });
  return results.front().take<Arrays>();
}

Array Primitive::only_output(const Arrays& inputs, Where where) const {
  Arrays outputs = (*this)(inputs, where);
  if (outputs.size() != 1) {
    const Call call(definition_->name.c_str(), where);
    fail(ErrorKind::invalid_argument, "has {} outputs; pass it a vector of arrays to get them all",
         outputs.size());
  }
  return outputs.front();
}

} // namespace top
