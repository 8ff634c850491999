// Loops that run within one kernel of a GPU, and products that run in blocks.
#include "op_batch.h"

#include <top/codegen/compile.h>
#include <top/ir/matrices.h>
#include <top/ir/program.h>
#include <top/runtime/driver.h>

#include <catch2/catch.hpp>

namespace top::test {
namespace {

using Catch::Contains;
using ir::Combiner;
using ir::Val;
using ir::Values;
using mlir::ValueRange;

const Dim n = "n";

/// Checks the batch on the GPU, and returns its plan.
std::string checkedPlan(OpBatch& b, llvm::ArrayRef<int64_t> sizes) {
  std::string plan;
  b.checkWith(sizes, [&](mlir::ModuleOp module) {
    plan = codegen::emit(*mlir::OwningOpRef(module.clone()), codegen::Artifact::kernels,
                         {.gpu = testGpu().driver().target().gpu, .tuning = b.tuning});
    return compileFor(module, testGpu(), "native", b.tuning);
  });
  return plan;
}

size_t count(llvm::StringRef text, llvm::StringRef part) { return text.count(part); }

/// Each kind of memory, in one launch and in many.
std::vector<codegen::Setting> anyPlacement() {
  std::vector<codegen::Setting> tuning;
  const int placement = GENERATE(0, 1, 2);
  if (placement > 0) tuning.push_back({.name = "thread-elements", .value = 0});
  if (placement > 1) tuning.push_back({.name = "shared-bytes", .value = 0});
  if (GENERATE(false, true)) tuning.push_back({.name = "launch-work", .value = 700});
  return tuning;
}

Val alongRows(Val rows, Val like) { return like.builder().broadcast(rows, like.shape(), {0}); }
Val wrapped(Val x) { return ir::apply(ir::Elementwise::rem, x, x.like(101)); }

TEST_CASE("a scan over small arrays is one kernel") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = anyPlacement();
  const Val weights = b.input(i32, {3, 3});
  const bool reverse = b.tuning.size() % 2 == 0;
  // The carries exchange places, and one is updated where it is.
  b.compare(b.scan({b.input(i32, {3}), b.input(i32, {3}), b.input(i32, {70}), b.scalar(i32, 0)},
                   b.input(i32, {n, 3}), n, reverse, [&](ValueRange x) -> Values {
                     const Val next = wrapped(b.dot(weights, x[1], {{1}, {0}, {}, {}}) + b(x[4]));
                     const Val history = b.dynamicUpdateSlice(x[2], next, x[3]);
                     return {next,
                             x[0],
                             history,
                             b(x[3]) + 1,
                             b.reduce(Combiner::max, next, {0}),
                             b.reshape(x[0], {3, 1})};
                   }));
  CHECK(count(checkedPlan(b, {0, 1, 75}), "launch loop") == 1);
}

TEST_CASE("each example of a batch has a thread or a workgroup") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = anyPlacement();
  const Dim batch = 67;
  const Val rates = b.input(i32, {batch});
  const auto inner = [&](ValueRange y) -> Values {
    return {wrapped(b(y[0]) * 3 + b.reverse(y[0], {1}) + alongRows(b(y[1]), b(y[0]))),
            b.reduce(Combiner::add, y[0], {1})};
  };
  b.compare(b.scan({b.input(i32, {batch, 4}), b.scalar(i32, 0)}, b.input(i32, {9, 2, batch}), 9,
                   false, [&](ValueRange x) -> Values {
                     const Values after = b.scan(x[0], x[2], 2, false, inner);
                     const Values chosen =
                         b.cond(b(x[1]) & b(x[1]).like(3), 3, [&](size_t branch) -> Values {
                           return {branch == 0 ? b(after[0])
                                               : b(after[0]) + alongRows(rates, b(x[0])) *
                                                                   static_cast<double>(branch)};
                         });
                     return {chosen[0], b(x[1]) + 1, after[1], x[1]};
                   }));
  const std::string plan = checkedPlan(b, 1);
  CHECK(count(plan, "launch loop") == 1);
  CHECK_THAT(plan, Contains("for each of 67 examples"));
}

TEST_CASE("a result that the examples share exists even if there are none") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.compare(b.scan({b.input(i32, {n}), b.scalar(i32, 1)}, {}, 5, false,
                   [&](ValueRange x) { return Values{b(x[0]) + b(x[1]), b(x[1]) * 2}; }));
  b.checkOnGpu({0, 3});
}

TEST_CASE("examples that meet are not taken apart") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const auto loop = [&](auto step) {
    b.compare(b.scan(b.input(i32, {6, 6}), {}, 5, false,
                     [&](ValueRange x) { return Values{wrapped(step(b(x[0])))}; }));
  };
  loop([&](Val x) { return x + b.transpose(x, {1, 0}) * 2; });
  loop([&](Val x) { return b.reverse(x, {0, 1}) * 2 + x; });
  loop([&](Val x) { return x + b.reduce(Combiner::add, x, {0, 1}); });
  // This one stops for all when the last is ready, and changes the others until then.
  b.compare(b.whileLoop(
      b.input(i32, {40}),
      [&](ValueRange x) { return Values{b.reduce(Combiner::any, b(x[0]) < 20, {0})}; },
      [&](ValueRange x) { return Values{b(x[0]) + 3}; }));
  CHECK(count(checkedPlan(b, 1), "for each of 1 examples") == 4);
}

TEST_CASE("each example of a while stops by its own test") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = anyPlacement();
  const Val start = b.input(i32, {n}, wholeData(1, 200));
  b.compare(b.whileLoop(
      {start, b.input(f32, {n, 2})},
      [&](ValueRange x) { return Values{b.reduce(Combiner::any, b(x[0]) > 1, {0})}; },
      [&](ValueRange x) -> Values {
        const Val value = b(x[0]), steps = b(x[1]), runs = value > 1;
        const Val next = b.select((value & value.like(1)) > 0, 3 * value + 1, value / 2);
        return {b.select(runs, next, value), b.select(alongRows(runs, steps), steps + 1, steps)};
      }));
  CHECK_THAT(checkedPlan(b, {0, 70}),
             Contains("until it ends") && Contains("for each of 2*n examples"));
}

TEST_CASE("an example that waits for a flag and records its steps stops by its own test") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Dim batch = 70;
  const auto running = [&](mlir::Value done) { return ir::apply(ir::Elementwise::not_, b(done)); };
  const Val start = b.input(i32, {batch}, wholeData(0, 9));
  b.compare(b.whileLoop(
      {start > 7, start, b.input(i32, {batch, 100})},
      [&](ValueRange x) { return Values{b.reduce(Combiner::any, running(x[0]), {0})}; },
      [&](ValueRange x) -> Values {
        const Val runs = running(x[0]), step = b(x[1]);
        const Val record = b.scatter(
            Combiner::set, x[2], b.reshape(step, {batch, 1}), step * 2,
            {.collapsed = {1}, .operandBatch = {0}, .indexBatch = {0}, .indexed = {1}}, true);
        return {b.select(runs, step > 6, x[0]), b.select(runs, step + 1, step),
                b.select(alongRows(runs, record), record, x[2])};
      }));
  CHECK_THAT(checkedPlan(b, 1), Contains("for each of 70 examples"));
}

TEST_CASE("a loop over large arrays keeps its launches") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.compare(b.scan(b.input(i32, {200, 200}), {}, 2, false,
                   [&](ValueRange x) { return Values{b(x[0]) + b.reverse(x[0], {0, 1})}; }));
  CHECK_THAT(checkedPlan(b, 1), !Contains("launch loop"));
}

TEST_CASE("eigh and svd of small matrices run on the GPU, and of large ones on the host") {
  using namespace ir::matrices;
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const bool isSmall = GENERATE(true, false);
  constexpr Tolerance close{.absolute = 1e-10};
  const Val x = b.input(f64, isSmall ? Shape{9, 5, 5} : Shape{1, 33, 33}, realData(-1, 1));
  const auto [values, vectors] = b.eigh(x);
  const auto [u, singular, vh] = b.svd(x, false);
  const auto rebuilt = [&](Val left, Val diagonal, Val right) {
    return b.dot(left * b.broadcast(diagonal, left.shape(), {0, 2}), right, {{2}, {1}, {0}, {0}});
  };
  b.compare(
      {values, rebuilt(vectors, values, adjoint(vectors)), singular, rebuilt(u, singular, vh)},
      close);
  const std::string plan = checkedPlan(b, 1);
  CHECK(count(plan, "host_call") == (isSmall ? 0 : 2));
  if (isSmall)
    CHECK(count(plan, "until it ends: a workgroup for each of 9") +
              count(plan, "until it ends: a thread for each of 9") ==
          2);
}

TEST_CASE("attention and its gradient run in blocks") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = {{.name = "streamed-bytes", .value = 2048}};
  const Dim batch = GENERATE(1, 3), length = 75;
  const Val q = b.input(f32, {batch, length, 4}), k = b.input(f32, {batch, length, 4}),
            v = b.input(f32, {batch, length, 5});
  const Val raw = b.dot(q, k, {{2}, {2}, {0}, {0}});
  const Val scores =
      b.select(b.iota(i32, raw.shape(), 1) >= b.iota(i32, raw.shape(), 2), raw, raw.like(-1e30));
  const auto overRows = [&](Combiner combiner, Val x) {
    return b.broadcast(b.reduce(combiner, x, {2}), x.shape(), {0, 1});
  };
  const Val powers = ir::apply(ir::Elementwise::exp, scores - overRows(Combiner::max, scores));
  const Val weights = powers / overRows(Combiner::add, powers),
            result = b.dot(weights, v, {{2}, {1}, {0}, {0}});
  // The cotangent depends on all of the result, so the gradient needs a second loop.
  const Val cotangent = result - b.reduce(Combiner::max, result, {0, 1, 2});
  const Val onWeights = b.dot(cotangent, v, {{2}, {2}, {0}, {0}});
  const Val onScores = weights * (onWeights - overRows(Combiner::add, onWeights * weights));
  b.compare({result, b.dot(onScores, k, {{2}, {1}, {0}, {0}}),
             b.dot(onScores, q, {{1}, {1}, {0}, {0}}),
             b.dot(weights, cotangent, {{1}, {1}, {0}, {0}})},
            {.absolute = 1e-4, .relative = 1e-5});
  CHECK_THAT(checkedPlan(b, 1), !Contains("75,75]"));
}

TEST_CASE("truth values of a large product come in blocks") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = {{.name = "streamed-bytes", .value = 2048}};
  const Val x = b.input(f32, {75, 4}, wholeData(-3, 3)),
            near = b.dot(x, x, {{1}, {1}, {}, {}}) > 14;
  b.compare({b.reduce(Combiner::any, near, {1}), b.reduce(Combiner::all, near, {0})});
  CHECK_THAT(checkedPlan(b, 1), !Contains("75,75]"));
}

TEST_CASE("a large product that is needed whole stays whole") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = {{.name = "streamed-bytes", .value = 2048}};
  const Val x = b.input(f32, {80, 4}), product = b.dot(x, x, {{1}, {1}, {}, {}});
  b.compare({product, b.reduce(Combiner::max, product, {0})});
  CHECK(count(checkedPlan(b, 1), "scan(") == 0);
}

} // namespace
} // namespace top::test
