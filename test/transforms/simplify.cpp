// Simplification must leave the interpreter's results as they were. The lit tests show that each
// rule applies.
#include "support/buffers.h"
#include "support/programs/random_program.h"

#include <top/ir/builder.h>
#include <top/ir/interpreter.h>
#include <top/ir/program.h>
#include <top/transforms/transforms.h>

#include <catch2/catch.hpp>

namespace top::transforms {
namespace {

using ir::Builder;
using ir::Elementwise;
using ir::Val;
using ir::Values;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// Describes how simplifying a function of one argument changes any bit of its results.
std::string change(const Buffer& argument, llvm::function_ref<Values(Val)> body) {
  static const auto context = ir::makeContext();
  Builder builder(mlir::UnknownLoc::get(context.get()), context.get());
  const mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(builder.getLoc());
  builder.setInsertionPointToStart(module.get().getBody());
  const mlir::Type type = ir::ArrayType::of(context.get(), argument.spec());
  auto function = mlir::func::FuncOp::create(builder, "main", builder.getFunctionType(type, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  const Values results = body(builder(function.getArgument(0)));
  mlir::func::ReturnOp::create(builder, results);
  function.setType(builder.getFunctionType(type, mlir::ValueRange(results).getTypes()));

  const std::vector<Buffer> expected = ir::interpret(function, {&argument, 1});
  simplify(function);
  ir::verifyProgram(*module);
  return test::difference(ir::interpret(function, {&argument, 1}), expected,
                          {.signed_zeros = true});
}

/// Applies one random op that moves elements, with any indices that it needs as constants.
Val shuffle(Val x, test::Random& random) {
  Builder& b = x.builder();
  if (x.rank() == 0) return b.broadcastTo(x, {random.integer(1, 3)});
  const int64_t axis = random.integer(0, x.rank() - 1);
  const int64_t size = x.shape()[axis].value();
  const int64_t start = random.integer(0, std::max<int64_t>(size - 1, 0));
  const int64_t limit = random.integer(std::min(start + 1, size), size);
  const Val part = b.sliceAxis(x, axis, start, limit);
  const auto index = [&] { return static_cast<double>(random.integer(-1, size)); };
  Values places(x.rank(), b.scalar(i32, 0));
  places[axis] = b.scalar(i32, index());
  Shape shape = x.shape();
  const ir::Indexing rows{.window = ir::otherAxes(x.rank(), random.integer(0, x.rank() - 1)),
                          .collapsed = {axis},
                          .indexed = {axis}};
  const auto gather = [&](const std::vector<double>& indices) {
    shape[axis] = 1;
    const Val at = b.constant(test::make_buffer({i32, {indices.size(), 1}}, indices));
    return std::pair{at, b.gather(x, at, rows, shape)};
  };
  switch (random.integer(0, size == 0 ? 10 : 12)) {
  case 0: return b.sliceAxis(x, axis, start, limit, random.integer(1, 2));
  case 1: return b.moveAxis(x, axis, random.integer(0, x.rank() - 1));
  case 2: return b.reverse(x, {axis});
  case 3:
    return b.concatenate({random.chance(0.5) ? -x : b.sliceAxis(x, axis, 0, start), part}, axis);
  case 4:
    shape.insert(shape.begin() + axis, random.integer(1, 3));
    return b.broadcast(x, shape, ir::otherAxes(x.rank() + 1, axis));
  case 5: std::erase(shape, 1); return b.reshape(x, shape);
  case 6: std::ranges::reverse(shape); return b.reshape(x, shape);
  case 7: {
    Shape low(x.rank());
    Shape high(x.rank());
    low[axis] = random.integer(-start, 2);
    high[axis] = random.integer(limit - size, 2);
    return b.pad(x, b.scalar(x.dtype(), 7), low, high);
  }
  case 8: return b.dynamicSlice(x, places, part.shape());
  case 9: return b.dynamicUpdateSlice(x, part + 100, places);
  case 10: return x * b.iota(x.dtype(), shape, axis);
  case 11: {
    const double first = index();
    const auto step = static_cast<double>(random.integer(-2, 2));
    return gather({first, first + step}).second;
  }
  default: {
    const auto [at, row] = gather({index()});
    return b.scatter(random.chance(0.5) ? ir::Combiner::add : ir::Combiner::set, x, at, -row, rows);
  }
  }
}

TEST_CASE("identities hold for NaN, infinities and both zeros") {
  const DType dtype = GENERATE(f16, f32, f64, i32, u8);
  const std::vector<double> values =
      is_integer(dtype) ? std::vector<double>{0, 1, -1, 2, 3, 127, -128}
                        : std::vector<double>{0, -0.0, 1, -1, 3, 0x1p-24, 0x1p-149, inf, -inf, nan};
  using enum Elementwise;
  for (const Elementwise kind : {add, sub, mul, div, pow, max, min, and_, or_, shl}) {
    if (!ir::infoOf(kind).accepts(dtype)) continue;
    CAPTURE(dtype, ir::infoOf(kind).opName.str());
    CHECK(change(test::make_buffer({dtype, {values.size()}}, values), [&](Val x) {
            Values results{ir::apply(kind, x, x), ir::apply(kind, x, -x)};
            for (const double constant : {0.0, -0.0, 1.0, -1.0, 2.0, 3.0, 0.25, 0x1p-20, inf})
              for (const Val y : {x, x + 1})
                results.append(
                    {ir::apply(kind, y, x.like(constant)), ir::apply(kind, x.like(constant), y)});
            return results;
          }) == "");
  }
}

TEST_CASE("sparse sums keep the sign of zero") {
  const double initial = GENERATE(0.0, -0.0);
  CHECK(change(test::make_buffer({f32, {4}}, {-0.0, 0, 1, -0.0}), [&](Val x) {
          Builder& b = x.builder();
          const auto step = [&](mlir::ValueRange a) -> Values {
            const Val element = b.dynamicSlice(x, a[2], {1});
            return {b(a[0]) + b.dynamicUpdateSlice(x.like(0), element, a[2]),
                    b.scatter(ir::Combiner::add, x.like(0), b.reshape(a[2], {1}), -element,
                              {.window = {0}, .indexed = {0}}) +
                        b(a[1])};
          };
          return b.scan({x.like(initial), x.like(initial)}, {b.iota(i32, {3}, 0)}, 3, false, step);
        }) == "");
}

TEST_CASE("chains of layout ops keep their elements") {
  for (const uint64_t seed : test::randomSeeds(600)) {
    CAPTURE(seed);
    test::Random random(seed);
    const Shape shape{random.integer(1, 4), random.integer(1, 5)};
    const auto chain = [&](Val x) {
      Values results;
      for (int step = 0; step < 6; ++step) {
        x = shuffle(x, random);
        results.push_back(x);
      }
      return results;
    };
    REQUIRE(change(test::random_buffer(random, {f32, shape}), chain) == "");
  }
}

TEST_CASE("random programs keep their results") {
  const auto context = ir::makeContext();
  for (const uint64_t seed : test::randomSeeds(150)) {
    CAPTURE(seed);
    const test::RandomProgram original = test::randomProgram(context.get(), seed, {.large = false});
    const test::RandomProgram program = original.clone();
    simplify(program.function());
    ir::verifyProgram(*program.module);
    const std::vector<Buffer> expected = ir::interpret(original.function(), original.arguments);
    const std::vector<Buffer> actual = ir::interpret(program.function(), program.arguments);
    for (unsigned i = 0; i < expected.size(); ++i)
      REQUIRE(test::difference(actual[i], expected[i], {.absolute = original.tolerance(i)}) == "");
  }
}

} // namespace
} // namespace top::transforms
