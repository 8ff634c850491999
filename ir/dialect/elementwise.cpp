// The code generated from elementwise.td. No other file sees these op classes.
#include "dialect/hooks.h"

#include <mlir/IR/Builders.h>

#include <array>

#define GET_OP_CLASSES
#include <top/ir/elementwise.h.inc>
#define GET_OP_CLASSES
#include <top/ir/elementwise.cpp.inc>

namespace top::ir {
namespace {

template <class... Ops>
constexpr auto rowsByKind() {
  std::array rows{Ops::info...};
  ((rows[static_cast<size_t>(Ops::info.kind)] = Ops::info), ...);
  return rows;
}

constexpr auto rows = rowsByKind<
#define GET_OP_LIST
#include <top/ir/elementwise.cpp.inc>
    >();

} // namespace

llvm::ArrayRef<ElementwiseInfo> allElementwise() { return rows; }

void TopDialect::registerElementwiseOps() {
  addOperations<
#define GET_OP_LIST
#include <top/ir/elementwise.cpp.inc>
      >();
}

} // namespace top::ir
