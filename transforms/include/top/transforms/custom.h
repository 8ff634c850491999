// How users' own derivative rules and checkpoints appear in the IR: as attributes on a `func.call`,
// or on the `top.host_call` of a user's primitive. Such an op runs as if it had none, and
// `inlineCalls` discards them, so that comes after the last transformation.
//
//   %y = call @f(%x) {top.jvp = @f_jvp}
//   %y = call @f(%x) {top.forward = @f_forward, top.backward = @f_backward}
//   %y = call @f(%x) {top.checkpoint}
//
// A rule is a private function of the same module. Since it may call its own function, it can stay
// a declaration, of any type, until `DiffOptions::defineRule` is asked for its body.
//
// A rule may cover only the first K operands, leaving out captured values at the end. Its type
// gives K, and it is an error to differentiate in the others.
#pragma once

#include <llvm/ADT/StringRef.h>

namespace top::transforms {

/// (operands..., K tangents...) -> (results..., a tangent for each result...)
inline constexpr llvm::StringLiteral jvpAttribute = "top.jvp";

/// operands... -> (results..., residuals...). It is defined before the backward rule.
inline constexpr llvm::StringLiteral forwardAttribute = "top.forward";
/// (residuals..., a cotangent for each result...) -> K cotangents...
inline constexpr llvm::StringLiteral backwardAttribute = "top.backward";

/// For an op that is linear in its last K operands, which needs no other rule:
/// (the other operands..., a cotangent for each result...) -> K cotangents...
inline constexpr llvm::StringLiteral transposeAttribute = "top.transpose";

/// A unit attribute. The backward pass recomputes all of the call from its operands.
inline constexpr llvm::StringLiteral checkpointAttribute = "top.checkpoint";

} // namespace top::transforms
