// Rules for control flow, calls, tuples, custom calls and annotations.
#include "stablehlo/import/rules.h"
#include "stablehlo/import/shardings.h"

#include <top/ir/stablehlo.h>
#include <top/runtime/reports.h>

#include <llvm/Support/Regex.h>

namespace top::ir::hlo {
namespace {

Values passThrough(const Site& s) { return s.operands; }

/// `values` in the shapes of `like`, which the program says that they have.
Values shapedAs(const Site& s, Values values, mlir::TypeRange like) {
  for (auto [value, type] : llvm::zip(values, like))
    value = s.symbols.resized(s.b(value), llvm::cast<ArrayType>(type).getShape());
  return values;
}

Values whileLoop(const Site& s) {
  // A carry that is only passed on may hold a size, which the regions need to see.
  const Region& body = s.region(1);
  const auto seenThrough = [&](mlir::ValueRange carries) {
    Values values = carries;
    for (const auto [i, returned] : llvm::enumerate(body.returned))
      if (i < values.size() && returned == body.firstArgument + i) values[i] = s[i];
    return values;
  };
  return s.b.whileLoop(
      s.operands, [&](mlir::ValueRange carries) { return s.inlineRegion(0, seenThrough(carries)); },
      [&](mlir::ValueRange carries) {
        return shapedAs(s, s.inlineRegion(1, seenThrough(carries)), carries);
      });
}

Values choose(const Site& s, size_t count, llvm::function_ref<size_t(size_t)> regionOf) {
  llvm::SmallVector<mlir::Type> first;
  return s.b.cond(s[0], count, [&](size_t branch) {
    Values results = shapedAs(s, s.inlineRegion(regionOf(branch), {}), first);
    if (branch == 0) first = llvm::to_vector(mlir::ValueRange(results).getTypes());
    return results;
  });
}

Values caseOf(const Site& s) {
  if (s[0].dtype() != i32) s.fail("its index must be i32, not {}", s[0].dtype());
  const size_t count = std::max<size_t>(s.op.regions.size(), 1);
  // The branches for other platforms may hold what Top cannot translate.
  if (const std::optional<Axes> index = s[0].rank() == 0 ? foldIntegers(s[0]) : std::nullopt)
    return s.inlineRegion(std::min<size_t>(index->front(), count - 1), {});
  return choose(s, count, [](size_t branch) { return branch; });
}

Values ifElse(const Site& s) {
  if (s[0].dtype() != bool_) s.fail("its condition must be bool, not {}", s[0].dtype());
  return choose(s, 2, [](size_t branch) { return 1 - branch; });
}

Values composite(const Site& s) {
  // JAX's exporter wraps CHLO's functions so, around formulas that are slower, less accurate and
  // differentiate less well.
  const llvm::StringRef name = s.word("name");
  const Rule* rule = name.starts_with("chlo.") ? findRule(name) : nullptr;
  if (rule == nullptr || !s.op.regions.empty()) return s.call("decomposition");
  Op named = s.op;
  const auto own =
      llvm::dyn_cast_if_present<mlir::DictionaryAttr>(s.op.find("composite_attributes"));
  if (own) llvm::append_range(named.attributes, own);
  return applyRule(*rule, s.as(named));
}

/// A custom call may end with an operand for the shape of each result.
Values applyWithShapes(const Rule& rule, const Site& s, size_t done = 0) {
  const size_t count = s.integers("indices_of_shape_operands").size();
  if (done == count) return applyRule(rule, s);
  return applyWithShapes(rule, s.withResultShape(count - 1 - done), done + 1);
}

std::string whyNotRun(const Site& s) {
  const llvm::StringRef target = s.word("call_target_name");
  if (s.module().hasPython)
    return fmt::format("@{} is native code for XLA, which Top cannot call; write that step with "
                       "jax.numpy or jax.lax, or run it on the platform cpu, in a pure_callback",
                       target.str());
  if (target.ends_with("_callback"))
    return "this calls back into Python, which Top cannot do. Equinox and Diffrax report a failure "
           "so. Otherwise, save the function without jax.debug.print, pure_callback and "
           "io_callback";
  if (llvm::Regex("^(cu|hip)(_|solver|sparse|blas|hybrid)").match(target))
    return fmt::format("@{} is in a GPU library; export the function for the cpu, with "
                       "jax.export.export(f, platforms=['cpu'])",
                       target.str());
  if (target.starts_with("lapack_"))
    return fmt::format("Top lacks @{}; docs/jax.md lists the routines of LAPACK that it has",
                       target.str());
  return fmt::format("@{} is code of the exporter's own, which the program does not hold; write "
                     "that step with jax.numpy or jax.lax, or do it in C++ around the program",
                     target.str());
}

/// Libraries keep such calls on branches for failures, so the program fails only if it gets there.
Values failIfReached(const Site& s) {
  failWhenRun(s, s.b.scalar(bool_, 1), whyNotRun(s));
  return llvm::map_to_vector(s.resultTypes,
                             [&](ArrayType type) -> mlir::Value { return s.b.zeros(type); });
}

/// The package `top_jax` writes this in place of XLA's callbacks.
Values callPython(const Site& s) {
  if (!s.module().hasPython) return failIfReached(s);
  return onOneDevice(s, [&] {
    return s.b.hostCall(pythonCallback, std::to_string(s.integer("top.callback")), s.operands,
                        toTypes(s.op.resultTypes), /*pure=*/s.integer("has_side_effect", 0) == 0);
  });
}

Values customCall(const Site& s) {
  const std::string target = s.word("call_target_name").str();
  if (target.starts_with("check."))
    return s.b.hostCall(target, "", s.operands, toTypes(s.op.resultTypes), /*pure=*/false);
  const Rule* rule = findRule("@" + target);
  return applyWithShapes(rule != nullptr ? *rule : Rule{.translate = failIfReached}, s);
}

Values barrier(const Site& s) {
  Values results;
  for (const mlir::Value operand : s.operands) results.push_back(s.b.barrier(operand));
  return results;
}

} // namespace

void failWhenRun(const Site& site, Val condition, std::string_view why) {
  // The message is a format, in which a brace stands twice.
  std::string message = site.op.name.str() + ": ";
  for (const char c : why) message.append(c == '{' || c == '}' ? 2 : 1, c);
  site.b.hostCall(reports::check, reports::placed(sourceOf(site.op.location), message),
                  Values{condition}, {}, /*pure=*/false);
}

void addControlRules(Rules& rules) {
  constexpr int any = Rule::variadic;
  rules["stablehlo.while"] = {any, whileLoop};
  rules["stablehlo.case"] = {1, caseOf};
  rules["stablehlo.if"] = {1, ifElse};
  rules["func.call"] = {any, [](const Site& s) { return s.call("callee"); }};
  rules["stablehlo.composite"] = {any, composite};
  rules["stablehlo.custom_call"] = {any, customCall};
  rules["@top_python_callback"] = {any, callPython};
  rules["stablehlo.optimization_barrier"] = {any, barrier};
  rules["sdy.named_computation"] = {any,
                                    [](const Site& s) { return s.inlineRegion(0, s.operands); }};
  rules["sdy.sharding_group"] = rules["@dce_sink"] = {1, [](const Site&) { return Values(); }};

  // The readers have taken tuples apart, and dropped tokens.
  for (const char* name :
       {"stablehlo.tuple", "stablehlo.get_tuple_element", "stablehlo.after_all",
        "stablehlo.create_token", "builtin.unrealized_conversion_cast", "sdy.propagation_barrier",
        "@LayoutConstraint", "@annotate_device_placement", "@xla.sdy.FuncResultSharding"})
    rules[name] = {any, passThrough};
}

} // namespace top::ir::hlo
