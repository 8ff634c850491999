// Compiled code against the interpreter, on random programs. To try others, or to try one again:
//   TOP_RANDOM_SEED=1000 TOP_RANDOM_COUNT=20000 build/bin/test_codegen "[random]"
// "[random-gpu]" runs them on the device that TOP_TEST_GPU names, or else on Vulkan.
// "[random-objects]" runs them as object files, for this CPU and under QEMU for others.
#include "object_runner.h"
#include "support/programs/random_program.h"

#include <top/error.h>
#include <top/ir/interpreter.h>
#include <top/ir/program.h>

#include <catch2/catch.hpp>

#include <iostream>
#include <set>

namespace top::test {
namespace {

Compiler on(Device device) {
  return [=](mlir::ModuleOp module) { return compileFor(module, device); };
}

/// What is wrong with the compiled program, or nothing.
std::string fault(const RandomProgram& program, const Compiler& compile) {
  const std::vector<Buffer> expected = ir::interpret(program.function(), program.arguments);
  std::vector<Buffer> actual;
  try {
    actual = compile(*program.module)(program.arguments);
  } catch (const Error& error) {
    return error.what();
  }
  if (actual.size() != expected.size()) return "the number of results differs";
  for (unsigned i = 0; i < actual.size(); ++i) {
    const std::string text = difference(actual[i], expected[i], {.absolute = program.tolerance(i)});
    if (!text.empty()) return fmt::format("result {}: {}", i, text);
  }
  return "";
}

std::string describe(const RandomProgram& program) {
  constexpr int64_t mostElements = 60;
  std::string text = ir::printProgram(*program.module);
  for (const auto [index, argument] : llvm::enumerate(program.arguments))
    text += fmt::format("%arg{} : {} = {}\n", index, to_string(argument.spec()),
                        argument.size() <= mostElements ? to_string(argument) : "...");
  return text;
}

void checkPrograms(uint64_t count, const Compiler& compile) {
  for (const uint64_t seed : randomSeeds(count)) {
    const auto context = ir::makeContext();
    RandomProgram program = randomProgram(context.get(), seed);
    {
      // Catch2 prints this if the process crashes.
      INFO("TOP_RANDOM_SEED=" << seed << "\n" << describe(program));
      REQUIRE_NOTHROW(ir::verifyProgram(*program.module));
      if (fault(program, compile).empty()) continue;
      program = shrink(std::move(program), [&](const RandomProgram& smaller) {
        return !fault(smaller, compile).empty();
      });
    }
    FAIL_CHECK("TOP_RANDOM_SEED=" << seed << ": " << fault(program, compile));
    // Catch2 would wrap the lines, and the text would no longer parse.
    std::cout << describe(program) << std::flush;
  }
}

TEST_CASE("random programs give what the interpreter gives", "[random]") {
  checkPrograms(100, on(Device()));
}

TEST_CASE("random programs give the same on a GPU", "[random-gpu]") {
  checkPrograms(25, on(testGpu()));
}

TEST_CASE("random programs give the same as objects", "[random-objects]") {
  const std::string arch = GENERATE(from_range(objectArchs()));
  CAPTURE(arch);
  checkPrograms(40, [&](mlir::ModuleOp module) { return asObject(module, {.arch = arch}); });
}

TEST_CASE("random programs vary in ops, dtypes and sizes") {
  const auto context = ir::makeContext();
  std::set<std::string> found;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const RandomProgram program = randomProgram(context.get(), seed);
    ir::verifyProgram(*program.module);
    program.function().walk([&](mlir::Operation* op) {
      found.insert(op->getName().stripDialect().str());
      if (op->getParentOfType<ir::ScanOp>() && llvm::isa<ir::ScanOp>(op)) found.insert("nested");
      for (const mlir::Value result : op->getResults()) {
        const ir::ArrayType type = ir::typeOf(result);
        found.emplace(to_string(type.getDtype()));
        if (!type.isStatic()) found.insert("symbolic");
        if (type.getNumElements() == 0) found.insert("empty");
        if (type.getNumElements() > 50'000) found.insert("large");
      }
    });
  }
  for (const char* wanted : {"bf16", "c128", "u8", "symbolic", "empty", "large", "nested", "cond",
                             "while", "convolution", "dot_general", "gather", "scatter", "sort",
                             "overlap_add", "reduce_with", "dynamic_update_slice"}) {
    CAPTURE(wanted);
    CHECK(found.contains(wanted));
  }
}

TEST_CASE("shrinking leaves the op that matters") {
  const auto context = ir::makeContext();
  const auto transposes = [](const RandomProgram& program) {
    return !program.function().getOps<ir::TransposeOp>().empty();
  };
  int shrunk = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    RandomProgram program = randomProgram(context.get(), seed, {.large = false});
    if (!transposes(program)) continue;
    program = shrink(std::move(program), transposes);
    INFO(describe(program));
    CHECK(program.function().front().getOperations().size() == 2);
    CHECK(ir::interpret(program.function(), program.arguments).size() == 1);
    ++shrunk;
  }
  CHECK(shrunk > 0);
}

} // namespace
} // namespace top::test
