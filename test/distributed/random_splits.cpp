// Random programs with random splits, against the same programs on one process. To try others:
//   TOP_RANDOM_SEED=1000 TOP_RANDOM_COUNT=2000 mpirun -n 3 build/bin/test_random_splits
#include "support/buffers.h"
#include "support/programs/random_program.h"

#include <top/codegen/compile.h>
#include <top/ir/collectives.h>
#include <top/ir/interpreter.h>
#include <top/ir/program.h>
#include <top/module.h>
#include <top/replicas.h>
#include <top/transforms/partition.h>
#include <top/transforms/transforms.h>

#include <catch2/catch.hpp>

namespace top::test {
namespace {

using mlir::func::FuncOp;

/// Along all replicas in either order, or along the axes of a grid of them.
ir::Sharding random_sharding(Random& random, int64_t rank) {
  const int count = replica_count(), columns = count % 2 == 0 && random.chance(0.6) ? 2 : 1;
  const bool is_reversed = random.chance(0.15);
  ir::Axes by_row, by_column;
  for (const int replica : llvm::seq(count)) {
    by_row.push_back((is_reversed ? count - 1 - replica : replica) / columns);
    by_column.push_back(replica % columns);
  }
  ir::Sharding sharding(rank);
  for (const ir::Cut cut : {ir::Cut(by_row), ir::Cut(by_column)})
    if (cut && random.chance(0.9)) sharding[random.integer(0, rank - 1)] = cut;
  return sharding;
}

/// Splits most arguments, and some of the other arrays, also in loops and branches.
void split_at_random(FuncOp function, uint64_t seed) {
  Random random(seed);
  ir::Values arrays(function.getArguments());
  function.getBody().walk([&](mlir::Operation* op) {
    if (random.chance(0.12)) llvm::append_range(arrays, op->getResults());
  });
  for (mlir::Value array : arrays) {
    const auto type = llvm::dyn_cast<ir::ArrayType>(array.getType());
    if (!type || type.getRank() == 0 || random.chance(0.1)) continue;
    ir::Builder b(array.getLoc(), array.getParentBlock(), array.getParentBlock()->begin());
    b.setInsertionPointAfterValue(array);
    const mlir::Value split = ir::distribute(b(array), random_sharding(random, type.getRank()));
    array.replaceAllUsesExcept(split, split.getDefiningOp());
  }
}

/// One in eight is compiled. Returns whether the replicas have sent anything.
bool check(const RandomProgram& whole, const RandomProgram& split, uint64_t seed,
           llvm::function_ref<Tolerance(unsigned)> tolerance) {
  INFO("TOP_RANDOM_SEED=" << seed << "\n" << ir::printProgram(*split.module));
  transforms::inlineCalls(*split.module);
  transforms::partition(split.function());
  ir::verifyProgram(*split.module);
  const std::vector<Buffer> expected = ir::interpret(whole.function(), whole.arguments);
  const std::vector<Buffer> actual =
      seed % 8 == 0 ? Module(codegen::compile(*split.module, {})).entry()(whole.arguments)
                    : ir::interpret(split.function(), whole.arguments);
  REQUIRE(actual.size() == expected.size());
  for (unsigned i = 0; i < actual.size(); ++i)
    CHECK(difference(actual[i], expected[i], tolerance(i)).empty());
  return split.function()
      .walk([](ir::CollectiveOp) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}

TEST_CASE("random programs give the same when they are split") {
  const std::vector<uint64_t> seeds = randomSeeds(200);
  size_t sending = 0;
  for (const uint64_t seed : seeds) {
    const auto context = ir::makeContext();
    const RandomProgram whole = randomProgram(context.get(), seed, {.large = false}),
                        split = whole.clone();
    split_at_random(split.function(), seed);
    sending +=
        check(whole, split, seed,
              [&](unsigned result) { return Tolerance{.absolute = whole.tolerance(result)}; })
            ? 1
            : 0;
  }
  CHECK(2 * sending > seeds.size());
}

TEST_CASE("and so do their gradients") {
  for (const uint64_t seed : randomSeeds(100)) {
    const auto context = ir::makeContext();
    RandomProgram whole = randomProgram(context.get(), seed, {.smooth = true, .large = false});
    const RandomProgram split = whole.clone();
    Random random(seed);
    std::vector<unsigned> floats;
    // At a kink, such as a tie, rounding would choose the slope.
    for (const auto [position, argument] : llvm::enumerate(whole.arguments)) {
      if (argument.dtype() != f64) continue;
      floats.push_back(position);
      std::vector<double> values = to_doubles(argument);
      for (double& value : values) value += random.real(0.01, 0.05);
      argument = make_buffer(argument.spec(), values);
    }
    for (const Buffer& result : ir::interpret(whole.function(), whole.arguments))
      whole.arguments.push_back(random_buffer(random, result.spec()));

    const bool splits_first = seed % 3 != 0;
    if (splits_first) split_at_random(split.function(), seed);
    for (const FuncOp function : {whole.function(), split.function()})
      transforms::valueAndVjp(function, floats);
    if (!splits_first) split_at_random(split.function(), seed);
    check(whole, split, seed,
          [](unsigned) { return Tolerance{.absolute = 1e-9, .relative = 1e-9}; });
  }
}

} // namespace
} // namespace top::test
