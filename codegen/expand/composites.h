// The expansions behind `expandComposites`. Each takes and gives what the op of its name does, for
// arrays that are not empty and not of half precision.
#pragma once

#include <top/ir/builder.h>

namespace top::codegen {

ir::Val expandFft(ir::FftKind kind, ir::Val input, Dim length);
ir::Val expandCholesky(ir::Val input);
ir::Val expandTriangularSolve(ir::Val matrix, ir::Val rhs, bool lower, bool unitDiagonal);

} // namespace top::codegen
