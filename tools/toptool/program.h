#pragma once

#include "commands.h"

#include <top/codegen/compile.h>
#include <top/ir/ops.h>
#include <top/module.h>
#include <top/runtime/image.h>

#include <mlir/IR/OwningOpRef.h>

namespace top::tool {

/// The FILE of a command: program text after its transformations, or a compiled module.
class Program {
public:
  Program(const FileContents& file, ProgramOptions options);

  /// The program in the `top` dialect. If the file is compiled, the error says what `needs` text.
  mlir::ModuleOp text(std::string_view needs) const;
  /// Throws unless there is such an entry point, and makes it the only one of a text.
  void keepOnlyEntry();
  [[nodiscard]] Signature signature() const;

  [[nodiscard]] std::vector<codegen::Options> targets(Device device = {}) const;
  /// Uses the text up. The code is for the options' targets, or else for `device`.
  Module compile(Device device = {}, bool profile = false);
  /// Runs the entry point. The function may use this object.
  using Function = std::function<std::vector<Buffer>(std::span<const Buffer>)>;
  Function load(Device device);
  [[nodiscard]] std::string entryName() const { return options_.entryName(); }
  /// The entry point's part of `image`.
  const EntryInfo& entryIn(const ModuleImage& image) const;

private:
  /// Throws if the options ask for something that a compiled module cannot give.
  void checkCompiled();

  ProgramOptions options_;
  std::string fileName_;
  std::unique_ptr<mlir::MLIRContext> context_;
  mlir::OwningOpRef<mlir::ModuleOp> text_;
  std::optional<Module> compiled_;
};

/// The data flow of each function, for Graphviz.
std::string toDot(mlir::ModuleOp module);

} // namespace top::tool
