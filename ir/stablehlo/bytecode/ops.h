// What bytecode leaves to the definitions of its ops.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <optional>
#include <string>

namespace top::ir::hlo::bytecode {

/// The last version of StableHLO that the tables of this reader were checked against.
inline constexpr llvm::StringLiteral newestVersion = "1.27.4";

/// The names of an op's properties, in the order in which they are stored. A `-` stands for one
/// that Top has no use for, and a name that ends in `?` may be absent. Null for an op that is not
/// listed.
std::optional<llvm::SmallVector<llvm::StringRef>> propertiesOf(llvm::StringRef op);

/// `stablehlo.gather` for `vhlo.gather_v2`. An op that Top does not know in this version keeps its
/// name, for which there is no rule.
std::string unversioned(llvm::StringRef op, bool hasProperties);

} // namespace top::ir::hlo::bytecode
