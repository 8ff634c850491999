// What Vulkan leaves to a driver, and what lavapipe does with that.
#include "op_batch.h"

#include <top/codegen/compile.h>
#include <top/ir/program.h>
#include <top/runtime/driver.h>

#include <catch2/catch.hpp>

#include <regex>
#include <spirv-tools/libspirv.hpp>

namespace top::test {
namespace {

using Catch::Contains;
using ir::Combiner;
using ir::Elementwise;
using ir::Val;
using ir::Values;
using Change = std::function<void(ModuleImage&)>;

void checkChanged(OpBatch& b, const Change& change) {
  b.checkWith(1, [&](mlir::ModuleOp module) -> Callable {
    const Device device = "vulkan";
    ModuleImage image = codegen::compile(*mlir::OwningOpRef(module.clone()),
                                         {.gpu = device.driver().target().gpu, .tuning = b.tuning});
    change(image);
    return [device,
            entry = Module(std::move(image), device).entry()](std::span<const Buffer> arguments) {
      std::vector<Buffer> placed;
      for (const Buffer& argument : arguments) placed.push_back(argument.to(device));
      std::vector<Buffer> results = entry(placed);
      for (Buffer& result : results) result = result.to(Device());
      return results;
    };
  });
}

std::string textOf(const std::string& binary) {
  std::string text;
  REQUIRE(
      spvtools::SpirvTools(SPV_ENV_VULKAN_1_2)
          .Disassemble(reinterpret_cast<const uint32_t*>(binary.data()), binary.size() / 4, &text));
  return text;
}

std::string textOf(const ModuleImage& image) {
  std::string text;
  for (const std::string& binary : image.gpu->binaries) text += textOf(binary);
  return text;
}

/// As a device whose quotients and roots are all too small by the last place of an `f32`.
void coarsen(ModuleImage& image) {
  for (std::string& binary : image.gpu->binaries) {
    std::string text =
        std::regex_replace(textOf(binary), std::regex(R"((%\w+) = (OpFDiv %(\w+) .*))"),
                           "$1_near = $2\n$1 = OpFMul %$3 $1_near %$3_less");
    text = std::regex_replace(text, std::regex(R"((%\w+) = (OpExtInst %(\w+) %\w+ Sqrt .*))"),
                              "$1_near = $2\n$1 = OpFMul %$3 $1_near %$3_less");
    text = std::regex_replace(text, std::regex(R"(%(\w+) = OpTypeFloat \d+)"),
                              "$&\n%$1_less = OpConstant %$1 0x1.fffffcp-1");
    std::vector<uint32_t> words;
    REQUIRE(spvtools::SpirvTools(SPV_ENV_VULKAN_1_2).Assemble(text, &words));
    binary.assign(reinterpret_cast<const char*>(words.data()), 4 * words.size());
  }
}

/// A remainder that takes 180 iterations, in an ordered reduction, a sum or a loop.
void addSlowCount(OpBatch& b, int kind) {
  const auto slowly = [&](Val x) {
    return b.convert(ir::apply(Elementwise::rem, x * 1e300, x.like(1e-300)) < 5e-301, f64);
  };
  const Val x = b.input(f64, {1024}, realData(1, 2)), zero = b.scalar(f64, 0);
  const auto add = [&](mlir::ValueRange pair) { return Values{b(pair[0]) + slowly(b(pair[1]))}; };
  if (kind == 0) b.compare(b.reduceWith(x, zero, 0, add));
  if (kind == 1) b.compare(b.reduce(Combiner::add, slowly(x), {0}));
  if (kind == 2) b.compare(b.scan(zero, x, 1024, false, add));
  b.tuning = {{.name = "team-threads", .value = 1}, {.name = "launch-cost", .value = 100000}};
}

TEST_CASE("a launch keeps within lavapipe's limit on iterations") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  addSlowCount(b, GENERATE(0, 1, 2));
  b.check(1, "vulkan", "native");
}

// It poisons the backend, so CTest runs it alone.
TEST_CASE("a launch that lavapipe cuts short is an error", "[.cut]") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  addSlowCount(b, 0);
  b.tuning.push_back({.name = "launch-trips", .value = 1 << 30});
  CHECK_THROWS_WITH(b.check(1, "vulkan", "native"), Contains("ended a kernel's loops early"));
}

TEST_CASE("a device may divide and take roots coarsely") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  for (const DType dtype : {f32, f64}) {
    const Val x = b.input(dtype, {500}, wholeData(1, 50));
    b.compare({ir::apply(Elementwise::rem, x, x),
               ir::apply(Elementwise::rem, x, b.input(dtype, {500}, wholeData(1, 50)))},
              OpBatch::exactly);
  }
  for (const double size : {1e-150, 1.0, 1e150}) {
    const Val x = b.input(f64, {500}, realData(0, size));
    b.compare({x / b.input(f64, {500}, realData(-3, 3)), ir::apply(Elementwise::sqrt, x)},
              {.relative = 0x1p-51});
  }
  checkChanged(b, coarsen);
}

TEST_CASE("shaders ask for rounding to nearest, and give GLSL's functions no NaN to keep") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val x = b.input(f32, {300}, edgeData), matrix = b.input(f32, {40, 40});
  for (const Elementwise op : {Elementwise::is_finite, Elementwise::abs, Elementwise::floor,
                               Elementwise::ceil, Elementwise::round_even})
    b.compare(ir::apply(op, x), OpBatch::exactly);
  b.compare(b.dot(matrix, matrix, {{1}, {0}, {}, {}}));
  b.checkWith(1, [&](mlir::ModuleOp module) {
    CHECK_THAT(textOf(codegen::compile(*mlir::OwningOpRef(module.clone()),
                                       {.gpu = codegen::gpuTarget(Backend::vulkan)})),
               Contains("RoundingModeRTE 32") && !Contains("OpExtInst "));
    return compileFor(module, "vulkan");
  });
}

TEST_CASE("threads that pass values through global memory use Vulkan's memory model") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val x = b.input(f32, {50, 300}), largest = b.reduce(Combiner::max, x, {1});
  b.compare({largest, x - b.broadcast(largest, x.shape(), {0})});
  checkChanged(b, [](ModuleImage& image) {
    CHECK(llvm::is_contained(image.gpu->target.features, "vulkanMemoryModel"));
    const std::string text = textOf(image);
    CHECK_THAT(text, Contains("PhysicalStorageBuffer64 Vulkan") &&
                         Contains("Aligned|NonPrivatePointer") && !Contains(" Aligned "));
    // AcquireRelease, both kinds of memory, MakeAvailable and MakeVisible.
    CHECK(std::regex_search(text, std::regex(R"(OpControlBarrier \S+ \S+ %uint_24904)")));
  });
}

TEST_CASE("a launch that would take too long runs in parts") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.compare(b.input(i32, {100'003}) + b.iota(i32, {100'003}, 0));
  checkChanged(b, [](ModuleImage& image) {
    for (GpuKernel& kernel : image.gpu->kernels) kernel.work = int64_t{1} << 40;
  });
}

TEST_CASE("temporaries that are too large for one allocation get several") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = {{.name = "bank-bytes", .value = 50'000}};
  const auto sorted = [&](Val x, int64_t axis) {
    return b(b.sort(x, axis, [&](mlir::ValueRange a) { return Values{b(a[0]) < b(a[1])}; })[0]);
  };
  const Val x = b.input(i32, {100, 100}), rows = sorted(x, 1), columns = sorted(x, 0),
            both = sorted(rows, 0);
  b.compare(b.reduce(Combiner::add, rows * columns * both, {1}));
  checkChanged(b, [](ModuleImage& image) {
    CHECK(image.entries[0].arena_bytes.value() <= 50'000);
    CHECK(image.entries[0].bank_bytes.value() >= 80'000);
  });
}

} // namespace
} // namespace top::test
