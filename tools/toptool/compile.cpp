// `toptool compile` and `toptool inspect`.
#include "program.h"

#include <top/error.h>
#include <top/format.h>
#include <top/ir/program.h>
#include <top/ir/stablehlo.h>
#include <top/transforms/transforms.h>

namespace top::tool {
namespace {

std::string stageOf(mlir::ModuleOp module, Emit emit, llvm::ArrayRef<codegen::Options> targets) {
  if (emit == Emit::top) return ir::printProgram(module);
  emit == Emit::stablehlo ? transforms::inlinePlainCalls(module) : transforms::inlineCalls(module);
  if (targets.size() > 1)
    throw Error(ErrorKind::invalid_argument, "--emit shows one target, and several are named");
  const codegen::Options& options = targets.front();
  switch (emit) {
  case Emit::stablehlo: return ir::exportStablehlo(module);
  case Emit::dot: return toDot(module);
  case Emit::kernels: return codegen::emit(module, codegen::Stage::kernels, options);
  case Emit::llvm: return codegen::emit(module, codegen::Stage::llvm, options);
  case Emit::assembly: return codegen::emit(module, codegen::Stage::assembly, options);
  default: return codegen::emit(module, codegen::Stage::binary, options);
  }
}

void printParameters(std::string_view kind, std::span<const Parameter> parameters) {
  for (const auto& [index, parameter] : llvm::enumerate(parameters))
    fmt::print("  {:<12} {}{}{}, {} bytes\n", fmt::format("{} {}", kind, index), parameter.spec,
               parameter.name.empty() ? "" : " ", parameter.name, byte_count(parameter.spec));
}

/// `size >= 0` with no minus sign on either side.
std::string asInequality(Dim size) {
  Dim left = std::max<int64_t>(size.constant(), 0);
  for (const Dim::Term& term : size.terms()) {
    Dim product = std::max<int64_t>(term.coefficient, 0);
    for (const Dim::Factor& factor : term.factors) product *= factor.self;
    left += product;
  }
  return left.is_static() ? fmt::format("{} <= {}", left - size, left)
                          : fmt::format("{} >= {}", left, left - size);
}

void printSymbols(const EntryInfo& entry) {
  Shape given;
  for (const Parameter& argument : entry.signature.arguments)
    for (const Dim size : argument.spec.shape) llvm::append_range(given, size.symbols());
  for (const Dim symbol : entry.symbols)
    fmt::print("  symbol       {}{}\n", symbol,
               llvm::is_contained(given, symbol) ? "" : ", from data");
  for (const Assumption& assumption : entry.assumptions)
    fmt::print("  requires     {} ({})\n", asInequality(assumption.size), assumption.op);
}

void printEntry(const EntryInfo& entry) {
  fmt::print("\n@{}\n", entry.name);
  printParameters("argument", entry.signature.arguments);
  printParameters("result", entry.signature.results);
  printSymbols(entry);
  fmt::print("  arena        {} bytes\n", entry.arena_bytes);
  fmt::print("  scratch      {} bytes for each thread\n", entry.scratch_bytes);
  fmt::print("  threads      {}\n", entry.parallel ? "the pool" : "the caller alone");
  for (const auto [argument, result] : entry.donations)
    fmt::print("  donated      argument {}{}\n", argument,
               result < 0 ? "" : fmt::format(", which becomes result {}", result));
  for (const HostCallInfo& call : entry.host_calls) fmt::print("  host call    {}\n", call.name);
  for (const auto& [index, kernel] : llvm::enumerate(entry.kernels))
    fmt::print("  kernel {:<5} {}\n", index, kernel);
}

void printImage(const ModuleImage& image, const std::string& only) {
  fmt::print("target     {} {}\n", image.triple, image.cpu);
  fmt::print("features   {}\n", fmt::join(image.features, " "));
  fmt::print("code       {} bytes\n", image.library.size());
  if (image.gpu) {
    const GpuTarget& gpu = image.gpu->target;
    size_t bytes = 0;
    for (const std::string& binary : image.gpu->binaries) bytes += binary.size();
    fmt::print("gpu        {} {}{}{}\n", gpu.backend, gpu.arch, gpu.features.empty() ? "" : " ",
               fmt::join(gpu.features, " "));
    fmt::print("gpu code   {} bytes\n", bytes);
  }
  fmt::print("constants  {} bytes\n", image.constants ? image.constants.byte_size() : 0);
  for (const EntryInfo& entry : image.entries)
    if (only.empty() || entry.name == only) printEntry(entry);
}

} // namespace

int compile(const ProgramOptions& source, Emit emit, const std::string& output) {
  Program program(read_file(source.file), source);
  const mlir::ModuleOp module = program.text("compiling");
  if (emit == Emit::module)
    program.compile().save(output);
  else
    write_file(output, stageOf(module, emit, program.targets()));
  return 0;
}

int inspect(const ProgramOptions& source) {
  Program program(read_file(source.file), source);
  const Module module = program.compile();
  for (const ModuleImage& image : module.images()) {
    if (&image != module.images().data()) fmt::print("\n");
    printImage(image, source.entry);
  }
  return 0;
}

} // namespace top::tool
