// The derivatives of a function that JAX has lowered. Its ops have lost `stop_gradient` and every
// custom rule, so they become a call that is differentiated by JAX's own VJPs, or not at all:
//
//   @main(x)           = call @main.ops(x)      {top.vjp = @main.rule1}
//   @main.rule1(x, dy) = call @main.vjp1(x, dy) {top.no_derivative = "save vjp_order=2"}
#pragma once

#include <top/ir/ops.h>

namespace top::ir::hlo {

/// `vjps` are functions in the module of `entry`, each the VJP of the one before it. `refusal` is
/// the error for a derivative beyond them.
void attachStoredRules(mlir::func::FuncOp entry, llvm::ArrayRef<mlir::func::FuncOp> vjps,
                       llvm::StringRef refusal);

/// The line of Python that saves a function with its VJPs up to `order`.
std::string howToSave(size_t order);
/// The other way out of any refusal.
inline constexpr std::string_view orAsWritten =
    "or differentiate its ops as they stand, with --as-written (in C++, Graph::load(path, "
    "{.as_written = true}))";
/// The refusal where there are no VJPs at all.
std::string noRulesFromJax();

} // namespace top::ir::hlo
