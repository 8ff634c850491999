// Rules for control flow, calls, tuples, custom calls and annotations.
#include "stablehlo/import/rules.h"

namespace top::ir::hlo {
namespace {

Values passThrough(const Site& s) { return s.operands; }

Values whileLoop(const Site& s) {
  return s.b.whileLoop(
      s.operands, [&](mlir::ValueRange carries) { return s.inlineRegion(0, carries); },
      [&](mlir::ValueRange carries) { return s.inlineRegion(1, carries); });
}

Values caseOf(const Site& s) {
  if (s[0].dtype() != i32) s.fail("its index must be i32, not {}", s[0].dtype());
  return s.b.cond(s[0], std::max<size_t>(s.op.regions.size(), 1),
                  [&](size_t branch) { return s.inlineRegion(branch, {}); });
}

Values ifElse(const Site& s) {
  if (s[0].dtype() != bool_) s.fail("its condition must be bool, not {}", s[0].dtype());
  return s.b.cond(s[0], 2, [&](size_t branch) { return s.inlineRegion(1 - branch, {}); });
}

Values composite(const Site& s) {
  // JAX's exporter wraps CHLO's functions so, around polynomials that differentiate less well.
  const llvm::StringRef name = s.word("name");
  const Rule* rule = name.starts_with("chlo.") ? findRule(name) : nullptr;
  if (rule != nullptr && !s.op.find("composite_attributes")) return applyRule(*rule, s);
  return s.inlineCall("decomposition");
}

Values customCall(const Site& s) {
  const std::string target = s.word("call_target_name").str();
  if (target.starts_with("check."))
    return s.b.hostCall(target, "", s.operands, toTypes(s.op.resultTypes), /*pure=*/false);
  if (const Rule* rule = findRule("@" + target)) return applyRule(*rule, s);
  if (target.ends_with("_callback"))
    s.reject(ErrorKind::unsupported,
             "this calls back into Python; export the function without jax.debug.print, "
             "pure_callback and io_callback");
  if (target.starts_with("cu") && target.ends_with("_ffi"))
    s.reject(ErrorKind::unsupported,
             fmt::format("@{} is in a GPU library; export the function for the cpu, with "
                         "jax.export.export(f, platforms=['cpu'])",
                         target));
  s.reject(ErrorKind::unsupported,
           fmt::format("@{} is code of the exporter's own, which the text does not hold; write "
                       "that step with jax.numpy or jax.lax, or do it in C++ around the program",
                       target));
}

Values barrier(const Site& s) {
  Values results;
  for (const mlir::Value operand : s.operands) results.push_back(s.b.barrier(operand));
  return results;
}

} // namespace

void addControlRules(Rules& rules) {
  constexpr int any = Rule::variadic;
  rules["stablehlo.while"] = {any, whileLoop};
  rules["stablehlo.case"] = {1, caseOf};
  rules["stablehlo.if"] = {1, ifElse};
  rules["func.call"] = {any, [](const Site& s) { return s.inlineCall("callee"); }};
  rules["stablehlo.composite"] = {any, composite};
  rules["stablehlo.custom_call"] = {any, customCall};
  rules["stablehlo.optimization_barrier"] = {any, barrier};
  rules["sdy.named_computation"] = {any,
                                    [](const Site& s) { return s.inlineRegion(0, s.operands); }};
  rules["sdy.sharding_group"] = {1, [](const Site&) { return Values(); }};

  // The parser has taken tuples apart, and dropped tokens.
  for (const char* name : {"stablehlo.tuple", "stablehlo.get_tuple_element", "stablehlo.after_all",
                           "stablehlo.create_token", "sdy.sharding_constraint", "sdy.reshard",
                           "sdy.propagation_barrier", "@Sharding", "@LayoutConstraint",
                           "@annotate_device_placement", "@xla.sdy.FuncResultSharding"})
    rules[name] = {any, passThrough};
}

} // namespace top::ir::hlo
