// How each `DecomposableOp` is written with other ops.
#include <top/ir/builder.h>

namespace top::ir {

Values DiagonalSylvesterOp::decompose(Builder& builder) {
  return {builder(getRhs()) * builder(getScale())};
}

} // namespace top::ir
