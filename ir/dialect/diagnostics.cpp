#include <top/ir/diagnostics.h>

#include <mlir/IR/Diagnostics.h>
#include <mlir/IR/Operation.h>

namespace top::ir {
namespace {

/// Emits `error` with its kind as metadata, for `throwOnFailure` to find.
mlir::LogicalResult emit(const Error& error, mlir::Location location) {
  if (const SourceLocation& where = error.where(); where.known())
    location =
        mlir::FileLineColLoc::get(location.getContext(), where.file, where.line, where.column);
  mlir::InFlightDiagnostic diagnostic = mlir::emitError(location, error.message());
  diagnostic.getUnderlyingDiagnostic()->getMetadata().emplace_back(
      static_cast<unsigned>(error.kind()));
  return diagnostic;
}

} // namespace

SourceLocation sourceOf(mlir::Location location) {
  const auto place = location->findInstanceOf<mlir::FileLineColRange>();
  if (!place) return {};
  return {.file = place.getFilename().str(),
          .line = place.getStartLine(),
          .column = place.getStartColumn()};
}

void placeInlined(mlir::Operation* op, mlir::Location call) {
  const auto hasLine = [](mlir::Location location) {
    const auto place = location->findInstanceOf<mlir::FileLineColRange>();
    return place && place.getStartLine() != 0;
  };
  if (!hasLine(op->getLoc()) && hasLine(call)) op->setLoc(call);
}

mlir::LogicalResult guarded(mlir::Location fallback, llvm::function_ref<void()> work) {
  try {
    work();
    return mlir::success();
  } catch (const Error& error) {
    return emit(error, fallback);
  } catch (const std::bad_alloc&) {
    return emit(Error(ErrorKind::out_of_memory, "out of memory"), fallback);
  } catch (const std::exception& error) {
    return emit(Error(ErrorKind::internal, error.what()), fallback);
  }
}

void throwOnFailure(mlir::MLIRContext* context, ErrorKind kind,
                    llvm::function_ref<mlir::LogicalResult()> work) {
  std::optional<Error> first;
  const mlir::ScopedDiagnosticHandler handler(context, [&](mlir::Diagnostic& diagnostic) {
    if (first || diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error) return;
    const auto& metadata = diagnostic.getMetadata();
    first.emplace(metadata.empty() ? kind : static_cast<ErrorKind>(metadata[0].getAsUnsigned()),
                  diagnostic.str(), sourceOf(diagnostic.getLocation()));
  });
  if (succeeded(work())) return;
  if (first) throw Error(*first);
  throw Error(ErrorKind::internal, "a compiler step failed without saying why");
}

} // namespace top::ir
