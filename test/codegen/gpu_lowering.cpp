// What lies between the schedules and a GPU: its arithmetic, its features, and LLVM's failures.
#include "emit/llvm_code.h"
#include "op_batch.h"

#include <top/codegen/compile.h>
#include <top/ir/program.h>

#include <catch2/catch.hpp>
#include <mlir/Parser/Parser.h>

#include <cstring>
#include <numbers>

namespace top::test {
namespace {

using Catch::Contains;

/// All exponents, the special values, and the numbers at which the functions change their method.
Buffer wideData(Random& random, const Spec& spec) {
  const Buffer buffer = edgeData(random, spec);
  for (int64_t i = 0; i < buffer.size(); ++i) {
    const uint64_t bits = random.bits();
    if (i % 5 == 1)
      std::memcpy(buffer.data() + i * itemsize(spec.dtype), &bits, itemsize(spec.dtype));
    if (i % 5 == 2) set_element(buffer, i, random.real(-1.1, 1.1));
    if (i % 5 == 3) set_element(buffer, i, random.real(-120, 120));
    if (i % 5 == 4) set_element(buffer, i, std::numbers::pi / 2 * random.integer(-9999, 9999));
  }
  return buffer;
}

#ifdef __x86_64__
// The CPU's functions are tested to 2 ULP. Like Vulkan, this CPU has no fused multiply-add.
TEST_CASE("the real functions on Vulkan are within one ULP of the CPU's") {
  const DType dtype = GENERATE(f32, f64);
  const Spec spec{dtype, {4001}};
  const auto context = ir::makeContext();
  Random random(1);
  for (const ir::ElementwiseInfo& info : ir::allElementwise()) {
    if (!info.accepts(dtype) || info.accepts(i32) || info.kind <= ir::Elementwise::sqrt) continue;
    INFO(info.opName.str() << " of " << to_string(dtype));
    const std::string text =
        fmt::format("func.func @main(%x: !top<{0}>, %y: !top<{0}>) -> !top<{0}> {{\n"
                    "  %r = {1} %x{2} : {0}\n  return %r : !top<{0}>\n}}",
                    to_string(spec), info.opName.str(), info.arity == 2 ? ", %y" : "");
    const auto module = ir::parseProgram(context.get(), text, "test.mlir");
    const std::array arguments{wideData(random, spec), wideData(random, spec)};
    CHECK(difference(compileFor(*module, "vulkan")(arguments),
                     compileFor(*module, Device(), "x86-64-v2")(arguments),
                     {.ulps = 1, .signed_zeros = true}) == "");
  }
}
#endif

TEST_CASE("a widened integer compares with a constant on a GPU") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  for (const DType dtype : {i8, i16, i32, u32}) {
    const ir::Val x = b.convert(b.input(dtype, {"n"}, edgeData), i64);
    b.compare({x < 9, x > 9, x >= -9, x <= -9});
  }
  b.checkOnGpu({99});
}

TEST_CASE("arithmetic with a constant zero keeps NaN, infinity and signs on a GPU") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  for (const DType dtype : {f16, f32, f64}) {
    const ir::Val x = b.input(dtype, {"n"}, edgeData);
    for (const double zero : {0.0, -0.0})
      b.compare({x + zero, zero - x, x * zero, x / zero, zero / x}, OpBatch::exactly);
  }
  b.checkOnGpu({201});
}

TEST_CASE("SPIR-V asks for only the features that it uses") {
  const auto context = ir::makeContext();
  const auto compile = [&](const std::string& type, const std::string& arch) {
    const std::string text = fmt::format("func.func @main(%x: !top<{0}>) -> !top<{0}> {{\n"
                                         "  %r = top.neg %x : {0}\n  return %r : !top<{0}>\n}}",
                                         type);
    const auto module = ir::parseProgram(context.get(), text, "test.mlir");
    return codegen::compile(*module, {.gpu = codegen::gpuTarget(Backend::vulkan, arch)})
        .gpu->target;
  };
  const GpuTarget plain = compile("i32[9]", "vulkan1.2:subgroup64");
  CHECK(plain.features == std::vector<std::string>{"shaderInt64"});
  CHECK(plain.subgroup_size == 0);
  CHECK(compile("i8[9]", "").features ==
        std::vector<std::string>{"shaderInt64", "shaderInt8", "storageBuffer8BitAccess"});
  CHECK_THROWS_WITH(compile("f64[9]", "vulkan1.2:shaderFloat64-"),
                    Contains("test.mlir:2") && Contains("neg") && Contains("shaderFloat64"));
}

TEST_CASE("an instruction that a GPU lacks is an error, after which compiling still works") {
  const auto context = ir::makeContext();
  codegen::loadLlvmDialects(context.get());
  const auto assemble = [&](const char* cpu) {
    const auto module = mlir::parseSourceString<mlir::ModuleOp>(R"(
      llvm.func @f(%x: i32) -> i32 {
        %sum = llvm.call_intrinsic "llvm.nvvm.redux.sync.add"(%x, %x) : (i32, i32) -> i32
        llvm.return %sum : i32
      })",
                                                                context.get());
    return codegen::LlvmCode(*module, {"nvptx64-nvidia-cuda", cpu}).assembly();
  };
  for (int attempt = 0; attempt < 2; ++attempt) {
    CHECK_THROWS_WITH(assemble("sm_70"), Contains("sm_70") && Contains("redux"));
    CHECK_THAT(assemble("sm_80"), Contains("redux.sync.add"));
  }
}

} // namespace
} // namespace top::test
