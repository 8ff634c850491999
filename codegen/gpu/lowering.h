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

/// Device functions in LLVM IR, or in the SPIR-V dialect.
class DeviceCode {
public:
  virtual ~DeviceCode() = default;

  // Each of these gives one file that holds all the functions.
  virtual std::string text() = 0;
  virtual std::string assembly() = 0;
  /// Uses the code up.
  virtual std::string binary() = 0;

  /// Fills in the binaries, which of them holds each kernel, and the features that they use. It
  /// uses the code up.
  virtual void addTo(GpuCode& code) { code.binaries = {binary()}; }
};

/// Code that goes through LLVM, which differs only in how it becomes a binary.
class LlvmDeviceCode : public DeviceCode {
public:
  explicit LlvmDeviceCode(std::unique_ptr<LlvmCode> code) : code_(std::move(code)) {}

  std::string text() override { return code_->text(); }
  std::string assembly() override { return code_->assembly(); }

protected:
  std::unique_ptr<LlvmCode> code_;
};

/// What is particular to one kind of GPU.
class Lowering {
public:
  virtual ~Lowering() = default;

  /// Throws for a name that is unknown. An empty one means the default.
  [[nodiscard]] virtual GpuTarget targetNamed(std::string_view arch) const = 0;
  /// Uses `module` up. The result may refer to each of the arguments.
  [[nodiscard]] virtual std::unique_ptr<DeviceCode>
  lower(mlir::ModuleOp module, Functions functions, const GpuTarget& target) const = 0;
};

const Lowering& cudaLowering();
const Lowering& rocmLowering();
const Lowering& spirvLowering();

// `functions` are those of the unit's that anything launches.

/// What a module says of its kernels, which lacks only what `DeviceCode::addTo` fills in.
GpuCode describeKernels(const GpuTarget& target, Functions functions);
std::unique_ptr<DeviceCode> lower(DeviceUnit& unit, Functions functions);

llvm::Function& kernelOf(LlvmCode& code, const DeviceFunction& device);

/// Keeps a binary, and the LLVM IR that it came from, if `TOP_DUMP_DIR` names a folder for them.
class Dump {
public:
  /// Takes the IR now, since generating code uses it up.
  explicit Dump(const LlvmCode* code = nullptr);
  void write(std::string_view binary, std::string_view extension) const;
  /// Empty if nothing is kept.
  static llvm::StringRef folder();

private:
  std::string folder_, ir_;
};

/// The passes that device code gets before instruction selection. Knowing the ranges of indices
/// narrows their divisions, which a GPU has no instruction for. A loop that tests at its top would
/// keep two copies of a product's sums in registers.
inline constexpr const char* devicePasses =
    "cgscc(inline),globaldce,function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,"
    "correlated-propagation,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),loop-unroll<O2>,sroa,instcombine<no-verify-fixpoint>,simplifycfg)";

} // namespace top::codegen::gpu
