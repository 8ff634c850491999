#pragma once

#include <top/ir/ops.h>

#include <string>
#include <vector>

namespace top::detail {

/// What a function computes, whatever its context, its locations and its scalar constants.
struct Fingerprint {
  explicit Fingerprint(mlir::func::FuncOp function);

  std::string structure;
  /// The constants that `structure` leaves out. Each could be an argument instead.
  std::vector<ir::ConstantOp> scalars;
};

} // namespace top::detail
