// Attributes that say where arrays live. They never change a value.
#pragma once

#include <llvm/ADT/StringRef.h>

namespace top::ir {

/// On an argument of an entry point, a unit: compiled code may overwrite its memory.
inline constexpr llvm::StringLiteral donateAttribute = "top.donate";
/// On a `barrier`, the places that it moves its array from and to. Its transpose moves back.
inline constexpr llvm::StringLiteral moveAttribute = "top.move";

} // namespace top::ir
