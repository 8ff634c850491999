// The border between Top's exceptions and MLIR's diagnostics. LLVM is built without exceptions, so
// every function that MLIR calls back must catch them, with `guarded`.
#pragma once

#include <top/error.h>
#include <top/format.h>

#include <mlir/IR/Location.h>
#include <mlir/Support/LLVM.h>

namespace top::ir {

/// The user's file and line within `location`.
SourceLocation sourceOf(mlir::Location location);
/// Gives an inlined op the place of its call, if it has no line of its own. The ops within JAX's
/// library functions have none.
void placeInlined(mlir::Operation* op, mlir::Location call);

template <class... Args>
[[noreturn]] void fail(mlir::Location location, ErrorKind kind, fmt::format_string<Args...> format,
                       Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...), sourceOf(location));
}

/// Runs `work` and turns an exception into an error diagnostic, at `fallback` if it has no place.
mlir::LogicalResult guarded(mlir::Location fallback, llvm::function_ref<void()> work);

/// Runs `work`, and if it fails throws its first error diagnostic. One that came from `guarded`
/// keeps its kind; any other gets `kind`.
void throwOnFailure(mlir::MLIRContext* context, ErrorKind kind,
                    llvm::function_ref<mlir::LogicalResult()> work);

} // namespace top::ir
