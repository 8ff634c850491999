#include "program.h"

#include <top/ir/diagnostics.h>
#include <top/ir/interpreter.h>
#include <top/ir/program.h>
#include <top/runtime/command_line.h>

namespace top::tool {

using mlir::func::FuncOp;

Program::Program(const FileContents& file, ProgramOptions options)
    : options_(std::move(options)), fileName_(file.name) {
  if (is_image(file.bytes)) {
    compiled_.emplace(read_images(file));
    checkCompiled();
    return;
  }
  context_ = ir::makeContext();
  const bool partition = !options_.ignoreShardings && (options_.isForLater || has_peers());
  const auto print = [&] { return ir::printProgram(*text_); };
  options_.watcher.run(
      "import",
      [&] {
        text_ = ir::readProgram(context_.get(), file,
                                {.asWritten = options_.asWritten, .partition = partition});
      },
      print);
  options_.watcher.run("transform", [&] { transforms::transformEntry(*text_, options_); }, print);
}

void Program::checkCompiled() {
  if (!options_.arch.empty()) text("--arch");
  if (!options_.target.empty()) text("--target");
  if (!options_.tuning.empty()) text("--tune");
  if (!options_.entry.empty()) keepOnlyEntry();
  for (const Transformation& each : options_.transformations)
    text(each.kind == Transformation::Kind::bind ? "--bind" : "a transformation");
  if (!options_.donated.empty()) text("--donate");
  if (options_.ignoreShardings) text("--ignore-shardings");
  if (options_.checkNans) text("--check-nans");
}

mlir::ModuleOp Program::text(std::string_view needs) const {
  if (!text_)
    throw Error(ErrorKind::invalid_argument,
                fmt::format("{} needs the program's text, and this is a compiled module", needs),
                {fileName_});
  return *text_;
}

const EntryInfo& Program::entryIn(const ModuleImage& image) const {
  std::vector<std::string> names;
  for (const EntryInfo& entry : image.entries) {
    if (entry.name == entryName()) return entry;
    names.push_back("@" + entry.name);
  }
  throw Error(
      ErrorKind::invalid_argument,
      fmt::format("there is no entry point @{}, only {}", entryName(), fmt::join(names, ", ")),
      {fileName_});
}

void Program::keepOnlyEntry() {
  if (text_)
    transforms::keepOnlyEntry(*text_, entryName());
  else
    entryIn(compiled_->images().front());
}

Signature Program::signature() const {
  if (compiled_) return entryIn(compiled_->images().front()).signature;
  return ir::signatureOf(ir::findFunction(*text_, entryName()));
}

std::vector<codegen::Options> Program::targets(Device device) const {
  std::vector<codegen::Options> all = options_.target.empty() && options_.arch.empty()
                                          ? std::vector{codegen::optionsFor(device)}
                                          : codegen::parseTargets(options_.target, options_.arch);
  for (codegen::Options& each : all) {
    each.tuning = options_.tuning;
    each.watcher = options_.watcher;
    each.useCache = options_.useCache;
  }
  return all;
}

Module Program::compile(Device device, bool profile) {
  if (!compiled_) {
    std::vector<codegen::Options> all = targets(device);
    for (codegen::Options& options : all) options.profile = profile;
    compiled_.emplace(codegen::compileAll(*text_, all));
    text_ = nullptr;
  }
  compiled_ = compiled_->on(device);
  return *compiled_;
}

Program::Function Program::load(Device device) {
  if (device.backend() == Backend::interp) {
    const FuncOp function = ir::findFunction(text("the interpreter"), entryName());
    return [=](std::span<const Buffer> arguments) { return ir::interpret(function, arguments); };
  }
  keepOnlyEntry();
  return compile(device).entry(entryName());
}

} // namespace top::tool
