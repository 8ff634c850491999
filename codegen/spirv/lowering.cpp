// Device functions to SPIR-V for Vulkan 1.2.
#include "gpu/lowering.h"

#include "spirv/convert.h"
#include "spirv/legalize.h"

#include <bit>
#include <spirv-tools/libspirv.h>

namespace top::codegen::gpu {
namespace {

constexpr llvm::StringLiteral version = "vulkan1.2";

/// What most desktop GPUs have.
constexpr std::array usualFeatures{"shaderInt8",
                                   "shaderInt16",
                                   "shaderInt64",
                                   "shaderFloat64",
                                   "storageBuffer8BitAccess",
                                   "storageBuffer16BitAccess",
                                   "shaderBufferInt64Atomics",
                                   "shaderIntegerDotProduct",
                                   "subgroupShuffle",
                                   "vulkanMemoryModel",
                                   "shaderRoundingModeRTEFloat32",
                                   "shaderRoundingModeRTEFloat64",
                                   "shaderSignedZeroInfNanPreserveFloat32",
                                   "shaderSignedZeroInfNanPreserveFloat64"};

/// Applies `subgroupN` or `FEATURE-`, or says that the text is neither.
bool modify(GpuTarget& target, llvm::StringRef modifier) {
  if (modifier.consume_back("-")) return std::erase(target.features, modifier) != 0;
  unsigned size = 0;
  if (!modifier.consume_front("subgroup") || !llvm::to_integer(modifier, size, 10)) return false;
  target.subgroup_size = size;
  return std::has_single_bit(size) && size >= 4 && size <= 128;
}

/// Holds an object of SPIRV-Tools.
template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string disassemble(llvm::ArrayRef<uint32_t> words) {
  const Owned<spv_context_t> context(spvContextCreate(SPV_ENV_VULKAN_1_2), spvContextDestroy);
  spv_text text = nullptr;
  if (spvBinaryToText(context.get(), words.data(), words.size(),
                      SPV_BINARY_TO_TEXT_OPTION_INDENT | SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES,
                      &text, nullptr) != SPV_SUCCESS)
    throw Error(ErrorKind::internal, "the SPIR-V code cannot be disassembled");
  const Owned<spv_text_t> owner(text, spvTextDestroy);
  return {text->str, text->length};
}

void validate(llvm::ArrayRef<uint32_t> words) {
  const Owned<spv_context_t> context(spvContextCreate(SPV_ENV_VULKAN_1_2), spvContextDestroy);
  spv_diagnostic problem = nullptr;
  const spv_result_t result =
      spvValidateBinary(context.get(), words.data(), words.size(), &problem);
  const Owned<spv_diagnostic_t> owner(problem, spvDiagnosticDestroy);
  if (result != SPV_SUCCESS)
    throw Error(ErrorKind::internal,
                fmt::format("invalid SPIR-V: {}", problem != nullptr ? problem->error : ""));
}

std::string binaryOf(const spirv::Shader& shader) {
  const std::vector<uint32_t> words = spirv::serialize(shader);
  std::string bytes(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t));
  Dump().write(bytes, "spv");
  if (shouldVerify()) validate(words);
  return bytes;
}

/// A driver reads a whole SPIR-V module for each pipeline, so each kernel has its own.
class Shaders final : public DeviceCode {
public:
  Shaders(mlir::ModuleOp module, Functions functions, const GpuTarget& target)
      : symbols_(module), functions_(functions), target_(target) {
    for (const DeviceFunction& function : functions)
      shaders_.push_back(spirv::convert(function, symbols_, target));
  }

  std::string text() override {
    std::string text;
    llvm::raw_string_ostream(text) << *allInOne().module.get() << "\n";
    return text;
  }
  std::string assembly() override { return disassemble(spirv::serialize(allInOne())); }
  std::string binary() override { return binaryOf(allInOne()); }

  void addTo(GpuCode& code) override {
    spirv::Features used;
    for (auto [shader, kernel] : llvm::zip_equal(shaders_, code.kernels)) {
      used.insert(shader.features.begin(), shader.features.end());
      kernel.binary = std::ssize(code.binaries);
      code.binaries.push_back(binaryOf(shader));
    }
    code.target.features.assign(used.begin(), used.end());
    if (!used.contains("subgroupShuffle")) code.target.subgroup_size = 0;
  }

private:
  [[nodiscard]] spirv::Shader allInOne() const {
    return spirv::convert(functions_, symbols_, target_);
  }

  mlir::SymbolTable symbols_;
  Functions functions_;
  const GpuTarget& target_;
  std::vector<spirv::Shader> shaders_;
};

class SpirvLowering final : public Lowering {
public:
  [[nodiscard]] GpuTarget targetNamed(std::string_view arch) const override {
    // The code also runs in larger subgroups.
    GpuTarget target{.backend = Backend::vulkan,
                     .arch = version.str(),
                     .subgroup_size = 8,
                     .max_block_threads = 256,
                     .max_shared_bytes = 32 * 1024,
                     .features = {usualFeatures.begin(), usualFeatures.end()}};
    if (arch.empty()) return target;
    llvm::SmallVector<llvm::StringRef> parts;
    llvm::StringRef(arch).split(parts, ':');
    const auto applies = [&](llvm::StringRef modifier) { return modify(target, modifier); };
    if (parts[0] != version || !llvm::all_of(llvm::drop_begin(parts), applies))
      throw Error(ErrorKind::invalid_argument,
                  fmt::format("cannot generate SPIR-V for '{0}': use {1}, which can be followed by "
                              "a subgroup size and by features to do without, as in "
                              "{1}:subgroup32:shaderFloat64-",
                              arch, version.str()));
    return target;
  }

  [[nodiscard]] std::unique_ptr<DeviceCode> lower(mlir::ModuleOp module, Functions functions,
                                                  const GpuTarget& target) const override {
    spirv::legalize(module);
    return std::make_unique<Shaders>(module, functions, target);
  }
};

} // namespace

const Lowering& spirvLowering() {
  static const SpirvLowering lowering;
  return lowering;
}

} // namespace top::codegen::gpu
