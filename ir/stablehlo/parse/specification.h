// Shapes as JAX prints them: `(2*a + 1, floordiv(a^2, 3), 8)`.
#pragma once

#include "stablehlo/syntax.h"

namespace top::ir::hlo {

/// Reads the sizes from just after the opening parenthesis to the closing one. Null if the text is
/// no such shape.
std::optional<Shape> parseSpecification(llvm::StringRef text);

} // namespace top::ir::hlo
