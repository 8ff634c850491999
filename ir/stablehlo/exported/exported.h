// The file that JAX's `Exported.serialize` writes: a function and its VJPs as portable artifacts,
// and what those leave out of the signatures.
#pragma once

#include "stablehlo/bytecode/cursor.h"
#include "stablehlo/syntax.h"

namespace top::ir::hlo {

/// An array among the arguments or the results.
struct Leaf {
  /// The keys that lead to it in its tree. The first of an argument is its position or keyword.
  llvm::SmallVector<std::string> path;
  /// Whether the path passes through a class, whose fields the file numbers but does not name.
  bool isInClass = false;
  ArrayType type;
  /// JAX's `float0`, the tangent of an integer, holds no information. Its type here is `bool`.
  bool isFloat0 = false;
};

/// One function. The VJP of `x... -> y...` is `(x..., cotangents of y...) -> cotangents of x...`.
struct Exported {
  std::vector<Leaf> arguments, results;
  /// The positions of the arguments that the module's `main` takes. JAX drops those that are
  /// unused.
  llvm::SmallVector<unsigned> kept;
  /// With several, `main` first takes the number of one.
  llvm::SmallVector<llvm::StringRef> platforms;
  llvm::StringRef bytecode;
};

/// True of any file that starts as one does, whole or not. The format has no magic number.
bool looksExported(std::string_view bytes);

/// The function, then its VJP, then the VJP of that, as far as they were saved.
std::vector<Exported> readExported(mlir::MLIRContext* context, const bytecode::Source& source);

} // namespace top::ir::hlo
