// StableHLO, in and out. docs/jax.md lists the ops.
#pragma once

#include <top/ir/program.h>
#include <top/ir/sharding.h>

#include <array>
#include <string>
#include <string_view>

namespace top::ir {

/// True of a portable artifact and of a file of `jax.export`, by their first bytes.
bool isBinaryStablehlo(std::string_view bytes);
/// True of those, of text on StableHLO's `tensor` types, and of forms for which import has advice.
bool isStablehlo(std::string_view text);

/// Translates each public function, with its calls inlined and with the loops and formulas that
/// JAX takes apart put back together. `fileName` is for locations. Throws a located `Error`.
mlir::OwningOpRef<mlir::ModuleOp> importStablehlo(mlir::MLIRContext* context,
                                                  std::string_view bytes, std::string_view fileName,
                                                  const ReadOptions& options = {});

/// The host function behind JAX's callbacks. Its text is the callback's number.
inline constexpr const char* pythonCallback = "python";

/// How JAX spreads an array over its devices.
struct Spread {
  Sharding sharding;
  /// The array is the sum of what the devices along this have.
  Cut unreduced;
  /// The compiler may cut more axes.
  bool isOpen = false;
};

/// What JAX sees of a program beyond the signature of its entry point.
struct CallingConvention {
  std::string name;
  /// Where JAX passes and expects tokens, in rising order. They order effects, and hold no data.
  std::vector<int64_t> tokenArguments, tokenResults;
  /// For each array, if the program has several partitions.
  std::vector<Spread> arguments, results;
};

/// Translates the portable artifact that a running JAX wants compiled. Unlike a saved one, it gets
/// its captured arrays as arguments, may call `pythonCallback`, and is not to be differentiated.
std::pair<mlir::OwningOpRef<mlir::ModuleOp>, CallingConvention>
importFromJax(mlir::MLIRContext* context, std::string_view bytes);

/// The latest version of StableHLO whose every op import knows of, as major, minor and patch.
std::array<int64_t, 3> newestStablehlo();

/// Throws for what StableHLO cannot express: stacks, sizes from data, host calls other than checks.
/// Derivative rules go into attributes that only Top reads. If one cannot, the text says that the
/// program is not to be differentiated.
std::string exportStablehlo(mlir::ModuleOp module);

} // namespace top::ir
