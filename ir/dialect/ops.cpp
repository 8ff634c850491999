// The code generated from ops.td.
#include "dialect/hooks.h"

#include <mlir/IR/Builders.h>

#define GET_OP_CLASSES
#include <top/ir/ops.cpp.inc>

void top::ir::TopDialect::initialize() {
  registerTypesAndAttributes();
  registerElementwiseOps();
  addOperations<
#define GET_OP_LIST
#include <top/ir/ops.cpp.inc>
      >();
  addInterfacesTo(*this);
}
