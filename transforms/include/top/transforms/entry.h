// What a caller can ask of a program's entry point before it is compiled, whichever way the program
// came in. It declares no more of MLIR than it needs, so that parsers of options stay light.
#pragma once

#include <top/dim.h>

#include <optional>
#include <string>
#include <vector>

namespace mlir {
class ModuleOp;
namespace func {
class FuncOp;
}
} // namespace mlir

namespace top::transforms {

struct Transformation {
  enum class Kind : std::uint8_t { grad, jvp, vjp, vmap, bind };
  Kind kind = Kind::grad;
  std::vector<unsigned> arguments;
  std::optional<Dim> batchSize;            ///< For `vmap`, which otherwise makes up a symbol.
  std::vector<std::pair<Dim, Dim>> values; ///< For `bind`: symbols, and what replaces them.
};

/// Which function to work on, and what to turn it into.
struct EntryOptions {
  std::string entry; ///< Empty for `main`, or for every public function where that makes sense.
  std::vector<Transformation> transformations; ///< In the order in which they apply.
  std::string checkpoint;                      ///< As `parseCheckpointing` takes it, or empty.
  bool strongZeros = false;
  bool checkNans = false;
  std::vector<unsigned> donated; ///< Arguments of the transformed function.

  [[nodiscard]] std::string entryName() const { return entry.empty() ? "main" : entry; }
};

/// Applies the options. If they name an entry point or change a signature, that function becomes
/// the only public one. Its callers within the module keep the original.
void transformEntry(mlir::ModuleOp module, const EntryOptions& options);

/// Makes a function the only entry point. Throws if there is none of that name.
void keepOnlyEntry(mlir::ModuleOp module, const std::string& name);

/// Lets the compiled function overwrite an argument. Throws if it has no such argument.
void donate(mlir::func::FuncOp function, std::size_t argument);

} // namespace top::transforms
