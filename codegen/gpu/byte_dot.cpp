// Each vendor's instruction for the dot product of two words of signed bytes.
#include "gpu/thread.h"

namespace top::codegen::gpu {

ScalarLowering::ByteDot byteDotOf(const GpuTarget& target) {
  using Builder = mlir::ImplicitLocOpBuilder;
  using mlir::Value;
  static constexpr auto call = [](Builder& builder, const char* name, const Values& operands) {
    return mlir::LLVM::CallIntrinsicOp::create(builder, builder.getI32Type(),
                                               builder.getStringAttr(name), operands)
        .getResult(0);
  };
  static constexpr auto flag = [](Builder& builder, bool value) -> Value {
    return mlir::arith::ConstantOp::create(builder, builder.getBoolAttr(value));
  };
  const auto isAmong = [&](std::initializer_list<std::string_view> prefixes) {
    return llvm::any_of(prefixes, [&](auto prefix) { return target.arch.starts_with(prefix); });
  };

  if (target.backend == Backend::cuda)
    return [](Builder& builder, Value a, Value b, Value c) -> Value {
      return call(builder, "llvm.nvvm.idp4a.s.s", {a, b, c});
    };
  if (llvm::is_contained(target.features, "shaderIntegerDotProduct"))
    return [](Builder& builder, Value a, Value b, Value c) -> Value {
      return call(builder, "llvm.spv.dot4add.i8packed", {c, a, b});
    };
  // The flags say that the bytes are signed, and that the sum does not saturate.
  if (isAmong({"gfx11", "gfx120"}))
    return [](Builder& builder, Value a, Value b, Value c) -> Value {
      const Value yes = flag(builder, true);
      return call(builder, "llvm.amdgcn.sudot4", {yes, a, yes, b, c, flag(builder, false)});
    };
  if (isAmong({"gfx906", "gfx908", "gfx90a", "gfx94", "gfx95", "gfx1011", "gfx1012", "gfx103"}))
    return [](Builder& builder, Value a, Value b, Value c) -> Value {
      return call(builder, "llvm.amdgcn.sdot4", {a, b, c, flag(builder, false)});
    };
  return nullptr;
}

} // namespace top::codegen::gpu
