// Random loops that read and write a few elements of a long array, and their gradients. They must
// agree with the interpreter, and the work of a step must not grow with the array.
#include "op_batch.h"
#include "plan/forms.h"
#include "plan/memory.h"
#include "support/programs/random_program.h"

#include <top/ir/interpreter.h>
#include <top/ir/program.h>
#include <top/transforms/transforms.h>

#include <catch2/catch.hpp>

namespace top::test {
namespace {

using namespace codegen;
using ir::Combiner;
using ir::Val;
using ir::Values;

/// The same loop for each length of the array.
class RandomLoop {
public:
  RandomLoop(mlir::MLIRContext* context, uint64_t seed, int64_t length)
      : module(mlir::ModuleOp::create(mlir::UnknownLoc::get(context))), random_(seed),
        b_(module->getLoc(), context), width_(random_.chance(0.5) ? 1 : 3) {
    const ir::ArrayType type = b_.arrayType(f64, {length, width_});
    b_.setInsertionPointToEnd(module->getBody());
    function = mlir::func::FuncOp::create(b_, "main", b_.getFunctionType(type, b_.arrayType(f64)));
    b_.setInsertionPointToEnd(function.addEntryBlock());
    const Val last = loop(b_(function.getArgument(0)), 6, 0);
    mlir::func::ReturnOp::create(b_, Values{b_.reduce(Combiner::add, last * last, {0, 1})});
  }

  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp function;

private:
  Val loop(Val array, int64_t steps, int depth) {
    const auto step = [&](mlir::ValueRange carries) {
      const Val counter = b_(carries[0]);
      return Values{counter + 1, statements(b_(carries[1]), counter, depth + 1)};
    };
    const Values inits{b_.scalar(i32, 0), array};
    const auto test = [&](mlir::ValueRange carries) {
      return Values{b_(carries[0]) < static_cast<double>(steps)};
    };
    return b_(depth > 0 || random_.chance(0.7) ? b_.scan(inits, {}, steps, false, step)[1]
                                               : b_.whileLoop(inits, test, step)[1]);
  }

  /// Few places, so that windows often meet. Some lie before the array.
  Val place(Val counter) {
    const auto stride = static_cast<double>(random_.integer(0, 2));
    return counter * stride + static_cast<double>(random_.integer(-1, 4));
  }

  Val read(Val array, Val counter, int64_t rows) {
    if (random_.chance(0.15)) return b_.sliceAxis(array, 0, 2, 2 + rows);
    if (random_.chance(0.5))
      return b_.dynamicSlice(array, {place(counter), b_.scalar(i32, 0)}, {rows, width_});
    return b_.gather(array, places(counter, rows), rowIndexing, {1, width_});
  }

  Val places(Val counter, int64_t count) {
    Values each;
    for (int64_t i = 0; i < count; ++i) each.push_back(b_.reshape(place(counter), {1, 1}));
    return b_.concatenate(each, 0);
  }

  Val condition(Val array, Val counter) {
    return b_.reduce(Combiner::add, read(array, counter, 1), {0, 1}) > 0;
  }

  /// Its new values come from the array as it is, and as it was `before`.
  Val update(Val array, Val before, Val counter) {
    const int64_t rows = random_.integer(1, 3);
    const Val first = ir::apply(ir::Elementwise::sin, read(array, counter, rows));
    const Val window =
        first * ir::apply(ir::Elementwise::tanh, read(before, counter, rows)) / 2 - 0.25;
    if (random_.chance(0.4))
      return b_.dynamicUpdateSlice(array, window, {place(counter), b_.scalar(i32, 0)});
    const Combiner combiner = random_.chance(0.5) ? Combiner::set : Combiner::add;
    return b_.scatter(combiner, array, places(counter, rows), window, rowIndexing);
  }

  Val statements(Val array, Val counter, int depth) {
    const Val before = array;
    for (int64_t count = random_.integer(1, depth == 1 ? 3 : 2); count > 0; --count) {
      const Val now = array;
      const auto updated = [&] {
        return update(now, count == 1 && depth > 1 ? before : now, counter);
      };
      switch (random_.integer(0, depth < 3 ? 5 : 3)) {
      case 0: array = updated(); break;
      case 1: array = update(updated(), now, counter); break;
      case 2: {
        const Val chosen = condition(now, counter), first = update(updated(), now, counter);
        array = b_.select(chosen, first, now);
        break;
      }
      case 3: {
        const Val chosen = condition(now, counter), first = updated();
        array = b_.select(chosen, first, updated());
        break;
      }
      case 4:
        array = b_(b_.cond(condition(now, counter), 2, [&](size_t branch) {
          return Values{branch == 0 && random_.chance(0.6) ? now
                                                           : statements(now, counter, depth + 1)};
        })[0]);
        break;
      default: array = loop(now, 2, depth);
      }
    }
    return array;
  }

  inline static const ir::Indexing rowIndexing{.window = {1}, .collapsed = {0}, .indexed = {0}};

  Random random_;
  ir::Builder b_;
  int64_t width_;
};

/// The elements that the kernels in loops compute, and the bytes that are copied there.
double workInLoops(const BlockPlan& block, const MemoryPlan& memory, bool repeats) {
  double inner = 0, own = 0;
  const auto add = [&](llvm::ArrayRef<Copy> copies) {
    for (const Copy& copy : copies)
      if (copy.from->root() != copy.to->root()) own += estimate(copy.from->bytes);
  };
  for (const Step& step : block.steps) {
    const StepMemory& its = memory.steps.at(&step);
    add(its.before);
    for (const Carry& carry : its.carries)
      if (carry.moves()) own += estimate(carry.current->bytes);
    if (auto push = llvm::dyn_cast_if_present<ir::PushOp>(step.op))
      own += estimate(bytesOf(push.getElement().getType()));
    for (const Nest& nest : step.kernel.nests) own += estimate(product(nest.extents));
    for (const BlockPlan& region : step.regions)
      inner += workInLoops(region, memory, repeats || !llvm::isa<ir::CondOp>(step.op));
  }
  add(memory.atEnd.lookup(&block));
  return inner + (repeats ? own : 0);
}

double workOfStep(uint64_t seed, int64_t length, bool differentiates) {
  const auto context = ir::makeContext();
  const RandomLoop program(context.get(), seed, length);
  if (differentiates) transforms::valueAndGrad(program.function, {0});
  transforms::inlineCalls(*program.module);
  transforms::simplify(program.function);
  const Machine machine = Machine::of({});
  chooseForms(program.function, machine);
  NodePool pool;
  BlockPlan plan = materialize(program.function, pool, machine);
  fuse(plan, pool, machine);
  mergeNests(plan, pool, machine);
  releaseEarly(plan, pool, machine);
  return workInLoops(plan, planMemory(plan, machine), false);
}

TEST_CASE("the work of a step does not grow with the array") {
  const bool differentiates = GENERATE(false, true);
  for (const uint64_t seed : randomSeeds(60)) {
    INFO("TOP_RANDOM_SEED=" << seed << (differentiates ? ", the gradient" : ""));
    CHECK(workOfStep(seed, 400'000, differentiates) == workOfStep(seed, 4'000'000, differentiates));
  }
}

TEST_CASE("loops of updates agree with the interpreter") {
  const bool differentiates = GENERATE(false, true);
  const Device device = GENERATE(false, true) ? testGpu() : Device();
  for (const uint64_t seed : randomSeeds(device == Device() ? 25 : 2)) {
    INFO("TOP_RANDOM_SEED=" << seed << (differentiates ? ", the gradient" : ""));
    const auto context = ir::makeContext();
    // Only a long array repays reading through many updates.
    RandomLoop program(context.get(), seed, seed % 2 == 0 ? 600 : 20'000);
    if (differentiates) transforms::valueAndGrad(program.function, {0});
    Random random(seed);
    const std::vector<Buffer> arguments{
        random_buffer(random, ir::typeOf(program.function.getArgument(0)).getSpec())};
    const std::vector<Buffer> expected = ir::interpret(program.function, arguments);
    const std::vector<Buffer> actual = compileFor(*program.module, device)(arguments);
    for (auto [got, wanted] : llvm::zip_equal(actual, expected))
      CHECK(difference(got, wanted, {.absolute = 1e-10}) == "");
  }
}

} // namespace
} // namespace top::test
