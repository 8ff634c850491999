// From upstream MLIR dialects through LLVM, for the CPU, CUDA and ROCm alike.
#pragma once

#include "emit/frames.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <mlir/IR/BuiltinOps.h>

#include <memory>
#include <string>

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm
namespace mlir {
class LLVMTypeConverter;
class RewritePatternSet;
} // namespace mlir

namespace top::codegen {

/// Loads the dialects that `LlvmCode` accepts: func, scf, cf, arith, math, vector and llvm.
void loadLlvmDialects(mlir::MLIRContext* context);

/// Whether `TOP_VERIFY` asks for the work of each stage to be checked.
bool shouldVerify();

/// A processor, by LLVM's names.
struct LlvmTarget {
  std::string triple, cpu, features;
  /// Whether it reorders instructions itself. LLVM then need not, which takes it a time that is
  /// quadratic in a block's loads and stores.
  bool isOutOfOrder = false;
  bool isPositionIndependent = true;
};

/// A module of LLVM IR. Whatever LLVM cannot do with it throws, even what LLVM holds to be fatal.
/// Threads may each have their own.
class LlvmCode {
public:
  using Patterns = llvm::function_ref<void(mlir::LLVMTypeConverter&, mlir::RewritePatternSet&)>;

  /// `source` is used up. `addPatterns` converts its ops of other dialects.
  LlvmCode(mlir::ModuleOp source, LlvmTarget machine, Patterns addPatterns = nullptr);
  LlvmCode(const LlvmCode&) = delete;
  LlvmCode& operator=(const LlvmCode&) = delete;
  ~LlvmCode();

  llvm::Module& module() { return *module_; }
  void runPasses(const char* pipeline);
  [[nodiscard]] std::string text() const;
  std::string assembly();
  /// Uses the module up.
  std::string object() { return generate(true); }
  /// After `object`, those of the functions, by name.
  [[nodiscard]] const Frames& frames() const { return frames_; }
  /// The same as several objects to link, made on several threads if the module is large. They do
  /// not depend on the number of threads.
  std::vector<std::string> objects();

private:
  /// The functions of a module whose entries in `shares` are `share`, and declarations of the rest.
  LlvmCode(llvm::StringRef bitcode, llvm::ArrayRef<size_t> shares, size_t share,
           LlvmTarget machine);
  explicit LlvmCode(LlvmTarget machine);

  std::string generate(bool asObject);
  void guarded(llvm::function_ref<void()> work);

  LlvmTarget machine_;
  std::unique_ptr<llvm::LLVMContext> context_;
  std::unique_ptr<llvm::Module> module_;
  std::string error_;
  Frames frames_;
};

} // namespace top::codegen
