// `fma` rounds once, with the instruction and without it.
#include "op_batch.h"

#include <top/ir/constants.h>
#include <top/ir/interpreter.h>
#include <top/ir/program.h>
#include <top/ir/stablehlo.h>

#include <catch2/catch.hpp>

#include <cmath>

namespace top::test {
namespace {

constexpr int64_t count = 60000;

/// Products of few bits make ties, which a far smaller addend or a subnormal result then decides.
std::vector<Buffer> hardOperands(DType dtype) {
  const llvm::fltSemantics& format = ir::semanticsOf(dtype);
  const int64_t digits = llvm::APFloat::semanticsPrecision(format);
  const int64_t highest = llvm::APFloat::semanticsMaxExponent(format);
  const int64_t lowest = llvm::APFloat::semanticsMinExponent(format) - digits;
  Random random(1);
  const auto number = [&](int64_t exponent) {
    const auto bit = [&] { return std::ldexp(1.0, -static_cast<int>(random.integer(1, digits))); };
    double mantissa = random.chance(0.3) ? random.real(1, 2) : 1 + bit();
    if (random.chance(0.3)) mantissa -= bit();
    return std::ldexp(random.chance(0.5) ? mantissa : -mantissa, static_cast<int>(exponent));
  };
  std::vector<Buffer> operands(3);
  for (Buffer& operand : operands) operand = edgeData(random, {dtype, {count}});
  for (int64_t i = count / 10; i < count; ++i) {
    const std::array scales{random.integer(2 * lowest, 2 * highest), random.integer(-4, 4),
                            lowest + random.integer(-2, digits + 2),
                            highest + random.integer(-1, 2)};
    const int64_t scale = scales[random.integer(0, 3)];
    const int64_t share = random.integer(std::max(lowest, scale - highest),
                                         std::max(lowest, std::min(highest, scale - lowest)));
    set_element(operands[0], i, number(share));
    set_element(operands[1], i, number(scale - share));
    const std::array addends{-element(operands[0], i).real() * element(operands[1], i).real(),
                             number(scale + random.integer(-2 * digits - 4, digits + 12)),
                             number(random.integer(lowest, highest)), 0.0};
    set_element(operands[2], i, addends[random.integer(0, 3)]);
  }
  return operands;
}

struct Fused {
  explicit Fused(DType dtype)
      : module(ir::parseProgram(context.get(),
                                fmt::format(R"(
    func.func @main(%a: !top<{0}>, %b: !top<{0}>, %c: !top<{0}>) -> !top<{0}> {{
      %r = top.fma %a, %b, %c : {0}
      return %r : !top<{0}>
    }})",
                                            to_string(Spec{dtype, {count}})),
                                "fma.mlir")),
        operands(hardOperands(dtype)),
        expected(ir::interpret(ir::findFunction(*module, "main"), operands)) {}

  [[nodiscard]] std::string errorOf(const Callable& function) const {
    return difference(function(operands), expected, OpBatch::exactly);
  }

  decltype(ir::makeContext()) context = ir::makeContext();
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<Buffer> operands, expected;
};

TEST_CASE("fma rounds once on each CPU") {
  const DType dtype = GENERATE(f16, bf16, f32, f64);
  INFO(to_string(dtype));
  const Fused fused(dtype);
  CHECK(fused.errorOf(compileFor(*fused.module, Device())) == "");
#ifdef __x86_64__
  CHECK(fused.errorOf(compileFor(*fused.module, Device(), "x86-64-v2")) == "");
#endif
}

TEST_CASE("fma rounds once on a GPU", "[gpu]") {
  const DType dtype = GENERATE(f16, bf16, f32, f64);
  INFO(to_string(dtype));
  const Fused fused(dtype);
  CHECK(fused.errorOf(compileFor(*fused.module, testGpu())) == "");
}

TEST_CASE("fma rounds once when it is exported as other ops") {
  const DType dtype = GENERATE(f16, bf16, f32, f64);
  INFO(to_string(dtype));
  const Fused fused(dtype);
  const std::string text = ir::exportStablehlo(*fused.module);
  CHECK_THAT(text, !Catch::Contains("stablehlo.fma"));
  const auto imported = ir::importStablehlo(fused.context.get(), text, "exported.mlir");
  CHECK(fused.errorOf(compileFor(*imported, Device())) == "");
}

} // namespace
} // namespace top::test
