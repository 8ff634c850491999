// Differentiation. Each transformation rewrites a function in place, inlines its ordinary calls,
// keeps those that custom.h marks, and adds private functions to its module where it needs them.
//
// `arguments` lists the arguments that take part, and tangents and gradients come in that order.
// A tangent has its value's type; for an integer or a bool it is ignored going in and zero coming
// out. Complex cotangents are not conjugated, as in JAX.
#pragma once

#include <top/ir/ops.h>

#include <functional>
#include <string_view>

namespace top::transforms {

/// Which values of the forward pass the backward pass finds stored. It recomputes the others.
enum class Checkpointing : uint8_t {
  disabled, ///< All that it needs, except constants and other layouts of what is stored.
  balanced, ///< Contractions and other costly results, and cheap ones where that saves memory.
  custom,   ///< Those that `DiffOptions::keep` chooses.
};

struct DiffOptions {
  /// This many results, the last ones, are auxiliary: they get no tangent and take no cotangent.
  unsigned auxiliary = 0;
  Checkpointing checkpointing = Checkpointing::balanced;
  /// Whether to store a result of the op with this name, such as `dot_general`.
  std::function<bool(std::string_view op, const Spec& result)> keep;
  /// Stores a scan's carries only every √T steps, and runs the steps between them twice.
  bool sqrtScans = false;
  /// A zero cotangent times an infinite or NaN derivative is zero.
  bool strongZeros = false;
  /// Gives a body to a custom rule that is still a declaration, and may change its type.
  std::function<void(mlir::func::FuncOp rule)> defineRule;
};

/// Reads the text of `--checkpoint` into `options`. It is a comma-separated list of `disabled`,
/// `balanced`, `sqrt`, `nothing` (a custom policy that stores no op), or names of ops to store.
void parseCheckpointing(std::string_view text, DiffOptions& options);

///   x... -> (y..., aux...)   becomes   (x..., dx...) -> (y..., aux..., dy...)
void jvp(mlir::func::FuncOp function, llvm::ArrayRef<unsigned> arguments,
         const DiffOptions& options = {});

///   x... -> (y..., aux...)   becomes   x... -> (y..., aux..., residuals...)
/// and the new function that is returned is   (residuals..., dx...) -> dy...
/// The residuals of a `while` are stacks, which can be inlined but not passed to compiled code.
mlir::func::FuncOp linearize(mlir::func::FuncOp function, llvm::ArrayRef<unsigned> arguments,
                             const DiffOptions& options = {});

/// Transposes a function that is linear in `arguments`, here `x`. The others keep their order.
///   (others..., x...) -> y...   becomes   (others..., dy...) -> dx...
void transpose(mlir::func::FuncOp function, llvm::ArrayRef<unsigned> arguments,
               const DiffOptions& options = {});

/// As `linearize`, but the function that is returned is   (residuals..., dy...) -> dx...
mlir::func::FuncOp vjp(mlir::func::FuncOp function, llvm::ArrayRef<unsigned> arguments,
                       const DiffOptions& options = {});

/// Both halves of `vjp` in one function.
///   x... -> (y..., aux...)   becomes   (x..., dy...) -> (y..., aux..., dx...)
void valueAndVjp(mlir::func::FuncOp function, llvm::ArrayRef<unsigned> arguments,
                 const DiffOptions& options = {});

/// For a real floating-point scalar y,
///   x... -> (y, aux...)   becomes   x... -> (y, aux..., dy/dx...)
void valueAndGrad(mlir::func::FuncOp function, llvm::ArrayRef<unsigned> arguments,
                  const DiffOptions& options = {});

} // namespace top::transforms
