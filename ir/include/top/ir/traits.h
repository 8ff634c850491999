// The classes behind the traits of traits.td, which gives their meanings.
#pragma once

#include <mlir/IR/OpDefinition.h>

namespace top::ir {
namespace trait {

// A trait is a base of the op and is never constructed alone.
// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-crtp-constructor-accessibility)
#define TOP_TRAIT(Name)                                                                            \
  template <class Op>                                                                              \
  struct Name : mlir::OpTrait::TraitBase<Op, Name> {}
TOP_TRAIT(Accumulates);
TOP_TRAIT(AnySize);
TOP_TRAIT(Composite);
TOP_TRAIT(ControlFlow);
TOP_TRAIT(Factorization);
TOP_TRAIT(Fusible);
TOP_TRAIT(Identity);
TOP_TRAIT(InScalarBody);
TOP_TRAIT(Linear);
TOP_TRAIT(NoSpeculation);
TOP_TRAIT(Pointwise);
TOP_TRAIT(RunsOnHost);
TOP_TRAIT(ScalarBody);
TOP_TRAIT(TakesBlocks);
TOP_TRAIT(View);
#undef TOP_TRAIT
// NOLINTEND(bugprone-macro-parentheses,bugprone-crtp-constructor-accessibility)

} // namespace trait

/// Whether the op has any of the traits. False for null.
template <template <class> class... Traits>
bool has(mlir::Operation* op) {
  return op != nullptr && (op->hasTrait<Traits>() || ...);
}

} // namespace top::ir
