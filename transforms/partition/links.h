// The rule of each op for how a cut passes through it.
#pragma once

#include "common/rewriting.h"

#include <top/ir/factors.h>

namespace top::transforms {

/// Axes of an op's operands and results that can be cut together. An `ir::Factor` is one, and so is
/// an axis along which the op shifts elements, or reads their neighbours.
struct Link : ir::Factor {
  /// Position p of the link is the elements from `p * scale + offset` to `reach` after that.
  struct Map {
    Dim scale = 1, offset, reach;
  };

  SmallVector<Map, 2> operandMaps;
  Dim resultScale = 1;
  /// The arrays' axes differ in length, so a replica may need elements of its neighbours' parts.
  bool shifts = false;
  /// The op reads or writes single positions of its first operand's axis, which are known only at
  /// run time.
  bool indexes = false;
};
using Links = SmallVector<Link, 2>;

Links linksOf(Operation* op);

/// Links the last axes of two arrays, one of which may be a stack of the other.
Links linksBetween(ir::ArrayType operand, ir::ArrayType result);

/// The clamped starts of an update whose place is constant.
std::optional<Axes> constantStarts(ir::DynamicUpdateSliceOp op);

} // namespace top::transforms
