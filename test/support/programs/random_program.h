// Seeded random programs for property tests.
#pragma once

#include <top/buffer.h>
#include <top/ir/ops.h>

#include <llvm/ADT/DenseMap.h>
#include <mlir/IR/OwningOpRef.h>

#include <vector>

namespace top::test {

struct ProgramOptions {
  /// The most steps in the function. Each adds a few ops, or a loop or branch with its own steps.
  int steps = 12;
  /// For derivatives: every float is an f64, those among the arguments are not whole, values stay
  /// moderate, and no op jumps as they vary, though `max` and its like have kinks. The first
  /// argument and every result is an f64 array. `tolerance` does not apply.
  bool smooth = false;
  /// Whether some programs have the symbolic sizes `n` and `m`.
  bool symbolic = true;
  /// Whether a few programs have arrays large enough for threads and packed matrix products.
  bool large = true;
};

/// A function `@main`, and arguments on which it is well conditioned.
struct RandomProgram {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<Buffer> arguments;
  /// Values outside loops and branches, each with a bound on its rounding error.
  llvm::DenseMap<mlir::Value, double> errors;

  [[nodiscard]] mlir::func::FuncOp function() const;
  [[nodiscard]] RandomProgram clone() const;
  /// How far two right evaluations of a result can lie apart, in whatever order they add and
  /// whether or not they fuse multiplications. It is 0 for most. Zeros may differ in sign.
  [[nodiscard]] double tolerance(unsigned result) const;

  /// Returns these values, which must be in `errors`, and erases the ops that they do not need.
  void setResults(mlir::ValueRange results);
  mlir::Value addArgument(mlir::Type type, Buffer value);
};

RandomProgram randomProgram(mlir::MLIRContext* context, uint64_t seed,
                            const ProgramOptions& options = {});

/// A smaller program for which `fails` still holds: it has fewer or earlier results, and arguments
/// in place of the ops that do not matter.
RandomProgram shrink(RandomProgram program, llvm::function_ref<bool(const RandomProgram&)> fails);

/// The spacing of a floating-point dtype's numbers just above 1.
double epsilon(DType dtype);

/// The seeds that a property test should try: `count` of them from 0, unless the environment sets
/// TOP_RANDOM_SEED, the first, or TOP_RANDOM_COUNT.
std::vector<uint64_t> randomSeeds(uint64_t count);

} // namespace top::test
