// `toptool compile` and `toptool inspect`.
#include "program.h"

#include <top/error.h>
#include <top/format.h>
#include <top/ir/collectives.h>
#include <top/ir/program.h>
#include <top/ir/stablehlo.h>
#include <top/transforms/transforms.h>

namespace top::tool {
namespace {

codegen::Options onlyTarget(const Program& program, const CompileOptions& wanted) {
  const std::vector<codegen::Options> targets = program.targets();
  if (targets.size() > 1)
    throw Error(ErrorKind::invalid_argument, "--emit shows one target, and several are named");
  codegen::Options options = targets.front();
  if (wanted.emit != Emit::object && !wanted.name && !wanted.loopBytes &&
      !codegen::takesOnlyObjects(options.arch))
    return options;
  const std::string stem =
      codegen::identifierFor(std::filesystem::path(wanted.output).stem().string());
  options.object = {wanted.name.value_or(stem.empty() ? "model" : stem),
                    wanted.loopBytes.value_or(0)};
  return options;
}

/// Gives the results of `--grad` the names that an object's header shows.
void nameGradients(mlir::func::FuncOp function, const Transformation& grad) {
  const Signature signature = ir::signatureOf(function);
  if (signature.results.size() != 1 + grad.arguments.size()) return;
  const auto name = [&](size_t result, const std::string& text) {
    function.setResultAttr(result, ir::nameAttribute,
                           mlir::StringAttr::get(function.getContext(), text));
  };
  name(0, "value");
  for (const auto [number, argument] : llvm::enumerate(grad.arguments)) {
    const std::string& own = signature.arguments[argument].name;
    name(1 + number, grad.arguments.size() == 1
                         ? "gradient"
                         : "gradient_" + (own.empty() ? std::to_string(argument) : own));
  }
}

void writeObject(Program& program, const ProgramOptions& source, const CompileOptions& wanted) {
  if (!source.entry.empty()) program.keepOnlyEntry();
  const mlir::ModuleOp module = program.text("compiling");
  const auto steps = llvm::reverse(source.transformations);
  const auto last = llvm::find_if(steps, [](const Transformation& each) {
    return each.kind != Transformation::Kind::bind && each.kind != Transformation::Kind::vmap;
  });
  if (last != steps.end() && last->kind == Transformation::Kind::grad)
    nameGradients(ir::findFunction(module, program.entryName()), *last);
  codegen::compileObject(module, onlyTarget(program, wanted)).save(wanted.output);
}

std::string artifactOf(const Program& program, const CompileOptions& wanted) {
  const mlir::ModuleOp module = program.text("compiling");
  const Emit emit = wanted.emit;
  if (emit == Emit::top) return ir::printProgram(module);
  emit == Emit::stablehlo ? transforms::inlinePlainCalls(module) : transforms::inlineCalls(module);
  const codegen::Options options = onlyTarget(program, wanted);
  switch (emit) {
  case Emit::stablehlo: return ir::exportStablehlo(module);
  case Emit::dot: return toDot(module);
  case Emit::machine: return codegen::describeMachine(options);
  case Emit::kernels: return codegen::emit(module, codegen::Artifact::kernels, options);
  case Emit::llvm: return codegen::emit(module, codegen::Artifact::llvm, options);
  case Emit::assembly: return codegen::emit(module, codegen::Artifact::assembly, options);
  default: return codegen::emit(module, codegen::Artifact::binary, options);
  }
}

/// The time of each stage, summed over the targets.
class StageTimes {
public:
  void add(std::string_view stage, double seconds) { seconds_[std::string(stage)] += seconds; }

  void print() const {
    double total = 0;
    for (const double seconds : llvm::make_second_range(seconds_)) total += seconds;
    const auto line = [&](std::string_view name, double seconds) {
      fmt::print(stderr, "{:<18} {:9.2f} ms {:5.1f}%\n", name, 1e3 * seconds,
                 100 * seconds / total);
    };
    for (const std::string& stage : codegen::stageNames())
      if (const auto found = seconds_.find(stage); found != seconds_.end())
        line(stage, found->second);
    line("total", total);
  }

private:
  std::map<std::string, double> seconds_;
};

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

void printHostCall(const HostCallInfo& call) {
  if (call.name != ir::collectiveFunction) return fmt::print("  host call    {}\n", call.name);
  Dim bytes;
  for (const Spec& input : call.inputs) bytes += byte_count(input);
  fmt::print("  collective   {}: {} bytes{}{}\n", call.config, bytes,
             call.origin.empty() ? "" : ", for ", call.origin);
}

void printEntry(const EntryInfo& entry) {
  fmt::print("\n@{}\n", entry.name);
  printParameters("argument", entry.signature.arguments);
  printParameters("result", entry.signature.results);
  printSymbols(entry);
  fmt::print("  arena        {} bytes\n", entry.arena_bytes + entry.bank_bytes);
  fmt::print("  scratch      {} bytes for each thread\n", entry.scratch_bytes);
  fmt::print("  threads      {}\n", entry.parallel ? "the pool" : "the caller alone");
  for (const auto [argument, result] : entry.donations)
    fmt::print("  donated      argument {}{}\n", argument,
               result < 0 ? "" : fmt::format(", which becomes result {}", result));
  llvm::for_each(entry.host_calls, printHostCall);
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

int compile(ProgramOptions source, const CompileOptions& options) {
  StageTimes times;
  source.watcher = {.printAfter = options.printAfter,
                    .print = [](std::string_view stage, std::string_view text) {
                      fmt::print(stderr, "// ===== after {} =====\n{}", stage, text);
                    }};
  if (options.timeStages) source.watcher.time = std::bind_front(&StageTimes::add, &times);
  source.isForLater = options.emit != Emit::object;
  Program program(read_file(source.file), source);
  program.text("compiling");
  if (options.emit == Emit::object)
    writeObject(program, source, options);
  else if (options.emit != Emit::module)
    write_file(options.output, artifactOf(program, options));
  else if (const Module compiled = program.compile(); !options.output.empty())
    compiled.save(options.output);
  if (options.timeStages) times.print();
  return 0;
}

int inspect(ProgramOptions source) {
  source.isForLater = true;
  Program program(read_file(source.file), source);
  const Module module = program.compile();
  for (const ModuleImage& image : module.images()) {
    if (&image != module.images().data()) fmt::print("\n");
    printImage(image, source.entry);
  }
  return 0;
}

} // namespace top::tool
