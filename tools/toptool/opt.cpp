// `toptool opt`: runs passes by name, with the flags of `mlir-opt` that lit tests use.
#include "commands.h"

#include <top/codegen/compile.h>
#include <top/ir/diagnostics.h>
#include <top/ir/program.h>
#include <top/transforms/transforms.h>

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/ToolOutputFile.h>
#include <mlir/IR/AsmState.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Pass/PassRegistry.h>
#include <mlir/Support/FileUtilities.h>
#include <mlir/Transforms/Passes.h>

namespace top::tool {
namespace {

namespace cl = llvm::cl;

constexpr llvm::StringLiteral splitMarker = "// -----";

struct Flags {
  cl::opt<std::string> input{cl::Positional, cl::desc("FILE"), cl::init("-")};
  cl::opt<std::string> output{"o", cl::desc("Where to write the result"), cl::init("-")};
  cl::opt<bool> split{"split-input-file", cl::desc("Treat each part between `// -----` alone")};
  cl::opt<bool> verify{"verify-diagnostics", cl::desc("Match errors to `expected-error` comments")};
  cl::opt<bool> asWritten{"as-written", cl::desc("Differentiate a program from JAX by its ops")};
  mlir::PassPipelineCLParser passes{"", "Passes, which run in the order given"};
};

mlir::LogicalResult runPasses(const Flags& flags, mlir::MLIRContext* context,
                              const llvm::MemoryBuffer& source, llvm::raw_ostream& out) {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  try {
    module = ir::parseProgram(context, source.getBuffer(), source.getBufferIdentifier(),
                              {.asWritten = flags.asWritten});
  } catch (const Error& error) {
    const SourceLocation& where = error.where();
    return mlir::emitError(mlir::FileLineColLoc::get(context, where.file, where.line, where.column),
                           error.message());
  }
  mlir::PassManager manager(context, mlir::ModuleOp::getOperationName(),
                            mlir::PassManager::Nesting::Implicit);
  manager.enableVerifier();
  const auto report = [&](const llvm::Twine& text) -> mlir::LogicalResult {
    return mlir::emitError(mlir::UnknownLoc::get(context), text);
  };
  if (failed(mlir::applyPassManagerCLOptions(manager)) ||
      failed(flags.passes.addToPipeline(manager, report)) || failed(manager.run(*module)))
    return mlir::failure();
  out << ir::printProgram(*module);
  return mlir::success();
}

bool process(const Flags& flags, llvm::StringRef text, llvm::StringRef name,
             llvm::raw_ostream& out) {
  const auto context = ir::makeContext();
  context->printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  const llvm::MemoryBuffer& source = *sources.getMemoryBuffer(
      sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, name), {}));
  if (flags.verify) {
    mlir::SourceMgrDiagnosticVerifierHandler handler(sources, context.get());
    std::ignore = runPasses(flags, context.get(), source, out);
    return succeeded(handler.verify());
  }
  const mlir::SourceMgrDiagnosticHandler handler(sources, context.get());
  return succeeded(runPasses(flags, context.get(), source, out));
}

} // namespace

int opt(std::span<char* const> words) {
  transforms::registerPasses();
  codegen::registerPasses();
  mlir::registerCanonicalizer();
  mlir::registerCSE();
  mlir::registerAsmPrinterCLOptions();
  mlir::registerPassManagerCLOptions();
  Flags flags;
  std::vector<const char*> arguments{"toptool opt"};
  llvm::append_range(arguments, words);
  if (!cl::ParseCommandLineOptions(static_cast<int>(arguments.size()), arguments.data(),
                                   "Runs passes on a program\n", &llvm::errs()))
    return exitUsage;

  std::string problem;
  const auto file = mlir::openInputFile(flags.input, &problem);
  const auto output = file ? mlir::openOutputFile(flags.output, &problem) : nullptr;
  if (!output) {
    llvm::errs() << problem << "\n";
    return exitFailure;
  }
  llvm::SmallVector<llvm::StringRef> parts;
  file->getBuffer().split(parts, splitMarker, flags.split ? -1 : 0);

  bool passed = true;
  // Blank lines stand in for the earlier parts, so that diagnostics have the file's line numbers.
  std::string blankLines;
  for (const auto [index, part] : llvm::enumerate(parts)) {
    if (index > 0) output->os() << splitMarker << "\n";
    passed &= process(flags, blankLines + part.str(), file->getBufferIdentifier(), output->os());
    blankLines.append(part.count('\n'), '\n');
  }
  if (!passed) return exitFailure;
  output->keep();
  return 0;
}

} // namespace top::tool
