#pragma once

#include "machine.h"

namespace top::codegen {

/// Keeps what follows a product in the order of axes that the product wrote, by moving transposes
/// later until they cancel or reach a result. So a network stays channels-last from layer to layer,
/// and attention's scores stay in the tiles that made them.
///   exp(transpose(dot))   becomes   transpose(exp(dot))
void keepLayouts(mlir::func::FuncOp function, const Machine& machine);

} // namespace top::codegen
