// From device functions to what a GPU's driver loads.
#pragma once

#include "emit/llvm_code.h"
#include "gpu/schedule.h"

#include <top/codegen/compile.h>
#include <top/error.h>

namespace llvm {
class Function;
} // namespace llvm

namespace top::codegen::gpu {

using Functions = llvm::ArrayRef<DeviceFunction>;

/// What is particular to one kind of GPU. Each method that takes a `module` uses it up.
class Lowering {
public:
  virtual ~Lowering() = default;

  /// Throws for a name that is unknown. An empty one means the default.
  [[nodiscard]] virtual GpuTarget targetNamed(std::string_view arch) const = 0;
  /// The text or bytes of one file that holds all the functions.
  [[nodiscard]] virtual std::string emit(mlir::ModuleOp module, Functions functions,
                                         const GpuTarget& target, Stage stage) const = 0;
  /// Fills in the binaries, which of them holds each kernel, and the features that they use.
  virtual void compile(mlir::ModuleOp module, Functions functions, GpuCode& code) const {
    code.binaries = {emit(module, functions, code.target, Stage::binary)};
  }
};

const Lowering& cudaLowering();
const Lowering& rocmLowering();
const Lowering& spirvLowering();

/// `functions` are those of the unit's that anything launches.
GpuCode compile(DeviceUnit& unit, Functions functions);
std::string emit(DeviceUnit& unit, Functions functions, Stage stage);

llvm::Function& kernelOf(LlvmCode& code, const DeviceFunction& device);

/// Keeps a binary, and the LLVM IR that it came from, if `TOP_DUMP_DIR` names a folder for them.
class Dump {
public:
  /// Takes the IR now, since generating code uses it up.
  explicit Dump(const LlvmCode* code = nullptr);
  void write(std::string_view binary, std::string_view extension) const;

private:
  std::string folder_, ir_;
};

/// The passes that device code gets before instruction selection. Knowing the ranges of indices
/// narrows their divisions, which a GPU has no instruction for. A loop that tests at its top would
/// keep two copies of a product's sums in registers.
inline constexpr const char* devicePasses =
    "cgscc(inline),globaldce,function(early-cse<memssa>,instcombine<no-verify-fixpoint>,"
    "correlated-propagation,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),loop-unroll<O2>,instcombine<no-verify-fixpoint>,simplifycfg)";

} // namespace top::codegen::gpu
