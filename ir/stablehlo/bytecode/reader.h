// StableHLO's portable artifacts: MLIR bytecode in the VHLO dialect.
//
// MLIR's own reader is not used. It trusts its input, so one damaged byte can end the process. It
// also decodes all that a file holds, so a file of a later version would be refused for an
// attribute that Top ignores.
#pragma once

#include "stablehlo/bytecode/cursor.h"
#include "stablehlo/syntax.h"

namespace top::ir::hlo::bytecode {

/// Reads the part `bytecode` of `source`, with the checks that the parser of text makes.
Module read(mlir::MLIRContext* context, const Source& source, llvm::StringRef bytecode);

} // namespace top::ir::hlo::bytecode
