// How users' own derivative rules and checkpoints appear in the IR: as attributes on a `func.call`,
// or on the `top.host_call` of a user's primitive. Such an op runs as if it had none, and
// `inlineCalls` discards them, so that comes after the last transformation.
//
//   %y = call @f(%x) {top.jvp = @f_jvp}
//   %y = call @f(%x) {top.forward = @f_forward, top.backward = @f_backward}
//   %y = call @f(%x) {top.vjp = @f_vjp}
//   %y = call @f(%x) {top.checkpoint}
//
// A rule is a private function of the same module. Since it may call its own function, it can stay
// a declaration, of any type, until `DiffOptions::defineRule` is asked for its body.
//
// A rule may cover only the first K operands, leaving out captured values at the end. Its type
// gives K, and it is an error to differentiate in the others.
#pragma once

#include <top/ir/ops.h>

namespace top::ir {

/// (operands..., K tangents...) -> (results..., a tangent for each result...)
inline constexpr llvm::StringLiteral jvpAttribute = "top.jvp";

/// operands... -> (results..., residuals...). It is defined before the backward rule.
inline constexpr llvm::StringLiteral forwardAttribute = "top.forward";
/// (residuals..., a cotangent for each result...) -> K cotangents...
inline constexpr llvm::StringLiteral backwardAttribute = "top.backward";

/// For an op that is linear in its last K operands, which needs no other rule:
/// (the other operands..., a cotangent for each result...) -> K cotangents...
inline constexpr llvm::StringLiteral transposeAttribute = "top.transpose";

/// A stored VJP, which repeats what it needs of the call's own work:
/// (operands..., a cotangent for each result...) -> K cotangents...
inline constexpr llvm::StringLiteral vjpAttribute = "top.vjp";
/// A string: the error for differentiating the call, whose rules were lost or never saved.
inline constexpr llvm::StringLiteral noDerivativeAttribute = "top.no_derivative";

/// A unit attribute. The backward pass recomputes all of the call from its operands.
inline constexpr llvm::StringLiteral checkpointAttribute = "top.checkpoint";

/// The `vmap`s of a call that its rules have yet to follow, first to last. Each is a pair of the
/// batch's size and a flag for each operand that has the batch axis. All results have it.
inline constexpr llvm::StringLiteral batchesAttribute = "top.batches";

/// A unit attribute on the host call of a check that Top has added, as after a solver. It may run
/// twice, and a format that has no errors leaves it out.
inline constexpr llvm::StringLiteral optionalCheckAttribute = "top.optional_check";

/// A unit attribute on a select between two ways of computing one function. The first gives the
/// tangent, so that a gradient need not wait for the choice. A rewrite may drop it.
inline constexpr llvm::StringLiteral sameFunctionAttribute = "top.same_function";

/// The attributes that name a rule.
inline constexpr std::array ruleAttributes{jvpAttribute, forwardAttribute, backwardAttribute,
                                           transposeAttribute, vjpAttribute};

/// True of a call whose callee's ops say nothing of its derivatives, of any order.
inline bool isOpaqueCall(mlir::Operation* op) {
  return op->hasAttr(vjpAttribute) || op->hasAttr(noDerivativeAttribute);
}

/// True of a call or a host call that is not differentiated by the ops that it runs.
inline bool hasCustomRule(mlir::Operation* op) {
  return llvm::isa<mlir::func::CallOp, HostCallOp>(op) &&
         (isOpaqueCall(op) ||
          llvm::any_of(ruleAttributes, [&](llvm::StringRef rule) { return op->hasAttr(rule); }));
}

/// Erases the private functions that no public one leads to, by calls or by rules. `prepare` may
/// change each body that is kept, before that is searched.
void keepNeededFunctions(mlir::ModuleOp module,
                         llvm::function_ref<void(mlir::func::FuncOp)> prepare);

} // namespace top::ir
