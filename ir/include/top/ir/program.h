// Whole programs: modules of `func.func` on `top` types. The public functions are the entry points.
#pragma once

#include <top/ir/ops.h>
#include <top/runtime/file.h>
#include <top/signature.h>

#include <mlir/IR/OwningOpRef.h>

#include <memory>
#include <string>
#include <string_view>

namespace top::ir {

/// The string attribute that names an argument or a result.
inline constexpr llvm::StringLiteral nameAttribute = "top.name";

/// The most elements of a constant that is copied wherever it is used. Larger ones are shared.
inline constexpr int64_t largestSmallConstant = 256;

/// A single-threaded context with the `top` and `func` dialects loaded.
std::unique_ptr<mlir::MLIRContext> makeContext();

struct ReadOptions {
  /// A program from JAX is differentiated by its ops as they stand, and not by its stored VJPs.
  bool asWritten = false;
  /// The shardings of StableHLO become `distribute` ops, so that the program needs its replicas.
  bool partition = false;
};

/// Reads and verifies `top` text, or StableHLO in any form. `fileName` is for locations.
mlir::OwningOpRef<mlir::ModuleOp> parseProgram(mlir::MLIRContext* context, std::string_view text,
                                               std::string_view fileName,
                                               const ReadOptions& options = {});
/// The same for a file as it was saved, whose text may have a byte-order mark or CRLF.
mlir::OwningOpRef<mlir::ModuleOp> readProgram(mlir::MLIRContext* context, const FileContents& file,
                                              const ReadOptions& options = {});
std::string printProgram(mlir::ModuleOp module);
/// Throws unless the module is well formed.
void verifyProgram(mlir::ModuleOp module);
/// The last part of `verifyProgram`, for a module whose ops are each valid. Once it has passed,
/// calls have bodies, do not recurse, and can be inlined within the limits in docs/ir.md.
void verifyFunctions(mlir::ModuleOp module);
/// Checks that much of the calls that `function` leads to, in a module that may be unfinished.
void verifyCalls(mlir::func::FuncOp function);
/// The symbolic sizes that must not be negative for `op` to be valid, such as `n - 1` for a slice
/// from 1 to `n`. Verification cannot decide them, so whoever binds the symbols must.
llvm::SmallVector<Dim> assumptionsOf(mlir::Operation* op);

/// Throws, listing the functions that there are, if none has that name.
mlir::func::FuncOp findFunction(mlir::ModuleOp module, std::string_view name);
Signature signatureOf(mlir::func::FuncOp function);

} // namespace top::ir
