// No tuning may change what a program computes. Small values also take small programs down the
// paths that only large ones reach by default. TOP_RANDOM_SEED and TOP_RANDOM_COUNT try others.
#include "op_batch.h"
#include "support/programs/random_program.h"

#include <top/codegen/compile.h>
#include <top/ir/interpreter.h>
#include <top/ir/program.h>
#include <top/ir/quantized.h>

#include <catch2/catch.hpp>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include <random>

namespace top::test {
namespace {

using codegen::Setting;
using ir::Combiner;
using ir::Val;

/// Sets half of the device's parameters, each to at most four times its default where it has one.
std::vector<Setting> randomTuning(Device device, uint64_t seed) {
  std::mt19937_64 random(seed);
  const std::string machine = codegen::describeMachine(codegen::optionsFor(device));
  const llvm::Regex row(R"(^([a-z0-9-]+)=([0-9]+) .*\(([0-9]+) to ([0-9]+)\)$)");
  std::vector<Setting> tuning;
  for (const llvm::StringRef line : llvm::split(machine, '\n')) {
    llvm::SmallVector<llvm::StringRef> parts;
    if (!row.match(line, &parts) || random() % 2 == 0) continue;
    const auto number = [&](int part) { return std::stoll(parts[part].str()); };
    const int64_t least = number(3);
    const int64_t most = number(2) == 0 ? number(4) : std::min(number(4), 4 * number(2));
    // Each order of magnitude is as likely as the next.
    const auto range = static_cast<uint64_t>(most - least) + 1;
    const uint64_t offset = random() % range;
    tuning.push_back(
        {parts[1].str(), least + static_cast<int64_t>(offset >> random() % std::bit_width(range))});
  }
  REQUIRE(tuning.size() > 3);
  return tuning;
}

std::string asFlag(const std::vector<Setting>& tuning) {
  std::string text = "--tune ";
  for (const Setting& setting : tuning) text += fmt::format("{}={},", setting.name, setting.value);
  return text;
}

Device eachDevice() { return GENERATE(false, true) ? testGpu() : Device(); }

TEST_CASE("random programs agree with the interpreter under any tuning") {
  const Device device = eachDevice();
  for (const uint64_t seed : randomSeeds(device == Device() ? 80 : 20)) {
    const auto context = ir::makeContext();
    const RandomProgram program = randomProgram(context.get(), seed);
    const std::vector<Setting> tuning = randomTuning(device, seed);
    INFO("TOP_RANDOM_SEED=" << seed << " " << asFlag(tuning));
    const std::vector<Buffer> expected = ir::interpret(program.function(), program.arguments);
    const std::vector<Buffer> actual =
        compileFor(*program.module, device, "native", tuning)(program.arguments);
    for (unsigned i = 0; i < expected.size(); ++i)
      CHECK(difference(actual.at(i), expected[i], {.absolute = program.tolerance(i)}) == "");
  }
}

TEST_CASE("products and reductions are exact under any tuning") {
  const Device device = eachDevice();
  const Dim n = "n";
  for (const uint64_t seed : randomSeeds(device == Device() ? 12 : 3)) {
    const auto context = ir::makeContext();
    OpBatch b(context.get());
    b.tuning = randomTuning(device, seed);
    INFO("TOP_RANDOM_SEED=" << seed << " " << asFlag(b.tuning));
    const Val scores = b.dot(b.input(f32, {n, 70}) + 1, b.input(f32, {70, 48}), {{1}, {0}});
    const Val shifted =
        scores - b.broadcast(b.reduce(Combiner::max, scores, {1}), scores.shape(), {0});
    b.compare(b.dot(shifted, b.input(f32, {9, 48}), {{1}, {1}}));
    b.compare(b.dot(b.input(f64, {1100, 10}), b.input(f64, {1100, 21}), {{0}, {0}}));
    b.compare(b.dot(b.input(i32, {2, 17, n}), b.input(i32, {2, n, 19}), {{2}, {1}, {0}, {0}}));
    b.compare(b.convolution(b.input(f32, {1, 2, 9, 7, 5}), b.input(f32, {1, 3, 3, 5, 17}), {1, 2},
                            {2, 1}));
    const Val cube = b.input(f32, {7, 33, 67});
    for (const ir::Axes& axes : std::vector<ir::Axes>{{0}, {2}, {0, 1, 2}})
      b.compare(b.reduce(Combiner::add, cube * cube, axes));
    b.compare(-b.transpose(cube, {0, 2, 1}));
    b.compare(b.cumulative(Combiner::add, b.input(f32, {3, n}), 1));
    b.compare(b.make<ir::TopKOp, 2>(b.input(f32, {2, 300}), Dim(5), 1));
    const Val rows = ir::quantize(b.input(f32, {n, 64}, realData(-1, 1)), q8_0);
    const Val weights = ir::quantize(b.input(f32, {37, 64}, realData(-1, 1)), q4_0);
    b.compare(ir::quantizedDot(rows, weights), {.absolute = 1e-4});
    b.check({0, 5, 131}, device, "native");
  }
}

} // namespace
} // namespace top::test
