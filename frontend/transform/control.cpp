#include "core/debug.h"
#include "core/literals.h"
#include "transform/staging.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/debug.h>
#include <top/elementwise.h>

#include <cmath>

namespace top::detail {
namespace {

/// Maps a carry, and the other arguments of a body, to the next carry and perhaps another result.
using Step = llvm::function_ref<Trees(Tree carry, std::span<const Array> others)>;

/// The type in which a carry holds both its first value and the next.
Type carry_type(const Array& first, const Array& next, llvm::function_ref<std::string()> what) {
  if (first.shape() != next.shape()) {
    fail(ErrorKind::shape_mismatch, "{} starts as {}, but the body returns {}", what(),
         first.spec(), next.spec());
  }
  const Type type = promote(Type::of(first), Type::of(next));
  if (first.is_weak()) return type;
  if (type.dtype != first.dtype()) {
    fail(ErrorKind::dtype_mismatch,
         "{} starts as {}, but the body returns {}, which it cannot hold; use astype on either",
         what(), first.spec(), next.spec());
  }
  return Type::of(first);
}

/// Traces a loop's body with the parameters (carry..., others...), again each time that a weakly
/// typed part of `init` has to be converted to what the body makes of it.
Traced trace_body(Tree& init, const Arrays& others, Step step) {
  for (;;) {
    Arrays firsts = init.leaves();
    std::vector<Type> types;
    Trees results;
    const auto body = [&](const Arrays& parameters) {
      results = step(Tree(init, parameters), std::span(parameters).subspan(firsts.size()));
      check_structure("the body's result", results[0], "the carry", init, Statics::compared);
      Arrays outputs = leaves_of(results);
      for (std::size_t i = 0; i < firsts.size(); ++i) {
        types.push_back(
            carry_type(firsts[i], outputs[i], [&] { return describe_leaf("the carry", init, i); }));
        outputs[i] = cast(outputs[i], types[i]);
      }
      return outputs;
    };
    Traced traced = trace_flat(body, join(firsts, others));
    traced.results = std::move(results);
    if (llvm::equal(llvm::map_range(firsts, Type::of), types)) return traced;
    for (auto [first, type] : llvm::zip_equal(firsts, types)) first = cast(first, type);
    init = Tree(init, firsts);
  }
}

/// Fills a region with a closure.
auto region_of(Closure& closure) {
  return [&closure](mlir::ValueRange arguments) {
    return Scope::current()->inline_closure(std::move(closure), arguments);
  };
}

Tree copy_carry(TreeView init) { return std::move(copy_arguments({&init, 1}).front()); }

Trees emit_scan(Tree carry, const Arrays& xs, Dim length, bool reverse, Step step) {
  Arrays slices;
  for (const Array& x : xs) {
    slices.push_back(example_of({x.dtype(), {x.shape().begin() + 1, x.shape().end()}}, x));
  }
  Traced body = trace_body(carry, slices, step);
  const ir::Values inits = values(carry.leaves()), inputs = values(xs);
  const ir::Values results =
      builder().scan(inits, inputs, length, reverse, region_of(body.closure));
  body.results[0] = std::move(carry);
  return refill(body.results, wrap_all(results));
}

/// A `while` as a scan that carries the test's result, and whose steps do nothing once it is false.
/// The test's last result comes first.
ir::Values bounded_while(const ir::Values& inits, Closure& test, Closure& body, Dim max_steps) {
  const auto tested = [](Closure closure, mlir::ValueRange carry) {
    ir::Values all = region_of(closure)(carry);
    llvm::append_range(all, carry);
    return all;
  };
  const auto step = [&](mlir::ValueRange state) {
    return builder().cond(state.front(), 2, [&](std::size_t going) {
      if (going == 0) return ir::Values(state);
      return tested(std::move(test), region_of(body)(state.drop_front()));
    });
  };
  const ir::Values first = tested(test.clone(), inits);
  return builder().scan(first, {}, max_steps, false, step);
}

/// The leaves of a loop's last carry, once it has dealt with being `cut_short`.
Arrays after_last_step(Arrays leaves, const Array& cut_short, Dim max_steps, OnFailure on_failure) {
  if (on_failure == OnFailure::keep) return leaves;
  const auto holds_nan = [](const Array& leaf) { return is_inexact(leaf.dtype()); };
  const bool shows = llvm::any_of(leaves, holds_nan);
  if (on_failure == OnFailure::error) {
    constexpr std::string_view message =
        "while_loop: the test is still true after max_steps = {} steps; allow more, or set "
        "on_failure to handle that yourself";
    const Arrays values{zeros({}, i64) + max_steps};
    if (shows)
      check_unless_exported(~cut_short, message, values);
    else
      check(~cut_short, message, values);
  } else if (!shows) {
    fail(ErrorKind::dtype_mismatch,
         "OnFailure::nan needs a floating-point array in the carry; use OnFailure::keep, and apply "
         "the test to the result");
  }
  // A product, since the derivative of a NaN that was merely selected is zero.
  for (Array& leaf : llvm::make_filter_range(leaves, holds_nan)) {
    const Array factor = where(cut_short, NAN, ones({}, real_dtype(leaf.dtype())));
    leaf = is_complex(leaf.dtype()) ? complex(real(leaf) * factor, imag(leaf) * factor)
                                    : leaf * factor;
  }
  return leaves;
}

Tree emit_while(Tree carry, llvm::function_ref<Array(const Tree&)> test, Step step,
                const WhileOptions& options = {}) {
  Traced body = trace_body(carry, {}, step);
  const auto flat_test = [&](const Arrays& parameters) {
    const Array going = test(Tree(carry, parameters));
    if (going.spec() != spec(bool_)) {
      fail(going.rank() == 0 ? ErrorKind::dtype_mismatch : ErrorKind::shape_mismatch,
           "the test must return a bool[], but returns {}", going.spec());
    }
    return Arrays{going};
  };
  Traced going = trace_flat(flat_test, carry.leaves());
  const ir::Values inits = values(carry.leaves());
  Arrays leaves;
  if (const std::optional<Dim> max_steps = options.max_steps.position) {
    const Arrays last = wrap_all(bounded_while(inits, going.closure, body.closure, *max_steps));
    leaves =
        after_last_step({last.begin() + 1, last.end()}, last[0], *max_steps, options.on_failure);
  } else {
    leaves =
        wrap_all(builder().whileLoop(inits, region_of(going.closure), region_of(body.closure)));
  }
  return std::move(refill({&carry, 1}, leaves).front());
}

/// A bound of a loop, if it is known before the program runs.
std::optional<Dim> known_size(const Array& bound) {
  if (const Tracer* tracer = Access::tracer(bound)) {
    Scope::of(*tracer);
    if (auto size = tracer->value.getDefiningOp<ir::SizeOp>()) return size.getValue();
  }
  const Buffer known = try_evaluate(bound);
  return known ? std::optional<Dim>(Array(known).item<std::int64_t>()) : std::nullopt;
}

Tree emit_cond(const Array& index, std::vector<Branch> branches) {
  const auto call = [](void* branch, const Trees&) {
    return trees_of((*static_cast<Branch*>(branch))());
  };
  std::vector<Traced> traced;
  std::vector<Type> types;
  for (auto [number, branch] : llvm::enumerate(branches)) {
    const Traced& now = traced.emplace_back(trace_trees({call, &branch}, {}));
    const Traced& first = traced.front();
    check_structure("one branch", now.results[0], "another", first.results[0], Statics::compared);
    types.resize(now.outputs.size());
    for (auto [i, type, output, other] : llvm::enumerate(types, now.outputs, first.outputs)) {
      const bool clash = !type.weak && !output.is_weak() && type.dtype != output.dtype();
      if (clash || output.shape() != other.shape()) {
        fail(clash ? ErrorKind::dtype_mismatch : ErrorKind::shape_mismatch,
             "{} is {} in one branch and {} in another",
             describe_leaf("the result", first.results[0], i), spec(type.dtype, other.shape()),
             output.spec());
      }
      type = promote(type, Type::of(output));
    }
  }
  for (const Traced& branch : traced) {
    for (auto [output, type] : llvm::zip_equal(branch.outputs, types)) {
      // An array that the branch computed cannot be checked here, since the branch's scope has
      // ended.
      const Tracer* tracer = Access::tracer(output);
      if (!tracer || Scope::is_open(*tracer)) check_holds(output, type.dtype);
    }
  }
  const ir::Val chooser = value(index);
  const ir::Values results = builder().cond(chooser, traced.size(), [&](std::size_t number) {
    ir::Values outputs = region_of(traced[number].closure)({});
    for (auto [output, type] : llvm::zip_equal(outputs, types)) {
      output = builder().convert(output, type.dtype);
    }
    return outputs;
  });
  Arrays leaves;
  for (auto [result, type] : llvm::zip_equal(results, types)) {
    leaves.push_back(wrap(result, type.weak));
  }
  return {traced.front().results[0], leaves};
}

void check_scalar(const char* what, const Array& x, bool integer) {
  if (x.rank() != 0)
    fail(ErrorKind::shape_mismatch, "{} must be a scalar, but is {}", what, x.spec());
  if (integer && !is_integer(x.dtype())) {
    fail(ErrorKind::dtype_mismatch, "{} must be an integer, but is {}", what, x.spec());
  }
}

Tree single(const char* name, Where where, llvm::function_ref<Tree()> body) {
  return std::move(transformation(name, where, [&] { return trees_of(body()); }).front());
}

} // namespace

Trees scan(const TreeFunction& f, TreeView init, TreeView xs, const ScanOptions& options,
           Where where) {
  return transformation("scan", where, [&] {
    const Arrays inputs = xs.leaves();
    std::optional<Dim> length = options.length.position;
    for (auto [index, x] : llvm::enumerate(inputs)) {
      if (x.rank() == 0) {
        fail(ErrorKind::rank_mismatch, "{} is a scalar, with no axis to scan",
             describe_leaf("xs", xs, index));
      }
      if (length && x.shape(0) != *length) {
        fail(ErrorKind::shape_mismatch, "{} is {}, but there are {} steps",
             describe_leaf("xs", xs, index), x.spec(), *length);
      }
      length = x.shape(0);
    }
    if (!length) fail(ErrorKind::invalid_argument, "with no arrays in xs, give a length");
    if (*length < 0) fail(ErrorKind::invalid_argument, "the length {} is negative", *length);
    return emit_scan(copy_carry(init), inputs, *length, options.reverse,
                     [&](Tree carry, std::span<const Array> slices) {
                       return call_user(f, trees_of(std::move(carry), Tree(xs, slices)));
                     });
  });
}

Tree fori_loop(const Operand& low, const Operand& high, const TreeFunction& f, TreeView init) {
  // Outside a trace, a `while` keeps the number of steps out of the code, which can then be reused.
  const bool traced = Scope::current() != nullptr;
  return single("fori_loop", low.where(), [&] {
    check_scalar("the lower bound", low, true);
    check_scalar("the upper bound", high, true);
    const Tree like = copy_carry(init);
    const Array counter = cast(low, promote({low, high}));
    check_holds(high, counter.dtype());

    // The counter goes last, so that leaves keep their numbers.
    struct Counted {
      Tree carry;
      Array counter;
    };
    static constexpr TreeType counted_type{
        [](const void* tree) -> void* { return new Counted(*static_cast<const Counted*>(tree)); },
        [](void* tree) { delete static_cast<Counted*>(tree); },
        [](void* tree, TreeVisitor& visit) {
          walk(static_cast<Counted*>(tree)->carry, visit);
          visit("counter", static_cast<Counted*>(tree)->counter);
        }};
    const auto counted = [](const Counted& parts) { return Tree({&counted_type, &parts}); };
    const auto step = [&](const Tree& both, std::span<const Array>) {
      const auto& [carry, i] = both.get<Counted>();
      Trees next = call_user(f, trees_of(Tree::make(i), carry));
      return trees_of(counted({std::move(next[0]), i + 1}));
    };

    const std::optional<Dim> first = known_size(low), last = known_size(high);
    Tree result = counted({like, counter});
    if (traced && first && last) {
      const Dim length = *last - *first;
      result = emit_scan(result, {}, length >= 0 ? length : Dim::max(length, 0), false, step)[0];
    } else {
      result = emit_while(
          result, [&](const Tree& both) { return both.get<Counted>().counter < high; }, step);
    }
    return result.take<Counted>().carry;
  });
}

Tree while_loop(const TreeFunction& test, const TreeFunction& f, TreeView init,
                const WhileOptions& options, Where where) {
  return single("while_loop", where, [&] {
    const std::optional<Dim> max_steps = options.max_steps.position;
    if (max_steps && *max_steps < 0) {
      fail(ErrorKind::invalid_argument, "max_steps = {} is negative", *max_steps);
    }
    return emit_while(
        copy_carry(init),
        [&](const Tree& carry) { return call_user(test, trees_of(carry))[0].take<Array>(); },
        [&](Tree carry, std::span<const Array>) {
          return call_user(f, trees_of(std::move(carry)));
        },
        options);
  });
}

Tree cond(const Operand& predicate, const Branch& if_true, const Branch& if_false) {
  return single("cond", predicate.where(), [&] {
    check_scalar("the predicate", predicate, false);
    // The result takes its C++ type from the first branch.
    return emit_cond(logical_not(predicate), {if_true, if_false});
  });
}

Tree switch_(const Operand& index, const std::vector<Branch>& branches) {
  return single("switch_", index.where(), [&] {
    check_scalar("the index", index, true);
    if (branches.empty()) fail(ErrorKind::invalid_argument, "needs at least one branch");
    const Array wide = convert(index, is_signed(index.dtype()) ? i64 : u64);
    return emit_cond(convert(clip(wide, 0, branches.size() - 1), i32), branches);
  });
}

} // namespace top::detail
