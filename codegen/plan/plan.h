// A function as a sequence of kernels and host ops.
#pragma once

#include "kernel/kernel.h"
#include "machine.h"

#include <llvm/ADT/SetVector.h>

namespace top::codegen {

struct BlockPlan;

struct Step {
  enum class Kind : uint8_t {
    kernel,
    update, ///< A kernel that changes the `updated` arrays into the results of `op`.
    alias,  ///< The result of `op` is the memory of its operand.
    host,   ///< `op` is a constant, control flow, a host call or an op on a stack.
  };
  Kind kind = Kind::kernel;
  mlir::Operation* op = nullptr;
  Kernel kernel;
  std::vector<BlockPlan> regions;
  /// The arrays from outside the step that its kernel or regions read.
  llvm::SmallSetVector<mlir::Value, 4> captures;
  /// The arrays that it writes, but for those that stay within a kernel.
  llvm::SmallSetVector<mlir::Value, 4> writes;
  /// Of an update: what each result starts as, or null where the kernel fills it.
  llvm::SmallVector<mlir::Value, 1> updated;

  /// Of a kernel: results, each with a capture that it may be written over if that is dead.
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>, 1> overwritable;

  /// The captures and the operands, each as often as it is used.
  [[nodiscard]] llvm::SmallVector<mlir::Value> reads() const;
};

struct BlockPlan {
  mlir::Block* block = nullptr;
  std::vector<Step> steps;
  /// If the block is too long for one function: how many steps go into each of its parts.
  std::vector<size_t> parts;
  /// Roughly how many instructions it adds to the function that holds it.
  double size = 0;
};

// The stages that make a plan, in their order.

/// Gives each array that is worth keeping in memory its nests, each in a kernel of its own. `pool`
/// owns their nodes.
BlockPlan materialize(mlir::func::FuncOp function, NodePool& pool, const Machine& machine);
/// Joins kernels that can run tile by tile together, and reorders the steps to suit.
void fuse(BlockPlan& plan, const NodePool& pool, const Machine& machine);
/// Merges the nests of each kernel that have the same loops, and finds the arrays that need not
/// leave their kernel.
void mergeNests(BlockPlan& plan, const NodePool& pool, const Machine& machine);
/// Runs a kernel as soon as it can, if that frees more memory than it takes.
void releaseEarly(BlockPlan& plan, const NodePool& pool, const Machine& machine);
/// On a GPU, makes one kernel of each loop over small arrays, or over a batch of them.
void fuseLoops(BlockPlan& plan, const NodePool& pool, const Machine& machine);

/// Cuts long blocks into parts.
void outline(BlockPlan& plan, const NodePool& pool, const Machine& machine);

/// Appends the kernels that compute anything, in the program's order, and gives each its position.
void numberKernels(BlockPlan& plan, std::vector<const Kernel*>& kernels);

} // namespace top::codegen
