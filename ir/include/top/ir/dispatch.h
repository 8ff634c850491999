// From an op to the overload for its class, over the list of ops that ODS generates.
#pragma once

#include <top/ir/ops.h>

namespace top::ir {
namespace detail {

template <class... Ops>
struct OpList {
  template <class Result, class Visitor>
  static bool visit(mlir::Operation* op, Visitor& visitor, Result& result) {
    const auto visitAs = [&]<class Op>() {
      if constexpr (std::invocable<Visitor&, Op>) {
        if (auto typed = llvm::dyn_cast<Op>(op)) {
          if constexpr (std::is_void_v<std::invoke_result_t<Visitor&, Op>>)
            visitor(typed);
          else
            result = visitor(typed);
          return true;
        }
      }
      return false;
    };
    return (visitAs.template operator()<Ops>() || ...);
  }
};

using AllOps = OpList<
#define GET_OP_LIST
#include <top/ir/ops.cpp.inc>
    , ElementwiseOp>;

} // namespace detail

/// Calls `visitor` with the op as its own class, or as an `ElementwiseOp`. False if the visitor
/// does not take that class, which a constraint or a trailing return type can tell:
///
///   dispatch(op, [&](auto typed) -> decltype(lower(typed)) { lower(typed); });
template <class Visitor>
bool dispatch(mlir::Operation* op, Visitor visitor) {
  std::nullptr_t nothing = nullptr;
  return detail::AllOps::visit(op, visitor, nothing);
}

/// Likewise, but gives what the visitor returns, or else a default `Result`.
template <class Result, class Visitor>
Result dispatchFor(mlir::Operation* op, Visitor visitor) {
  Result result{};
  detail::AllOps::visit(op, visitor, result);
  return result;
}

} // namespace top::ir
