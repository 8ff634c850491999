// Sizes at which kernels are tiled, packed, split among tasks or updated in place. The data are
// small whole numbers, so every order of summation gives the same answer.
#include "op_batch.h"

#include <top/codegen/compile.h>
#include <top/ir/program.h>
#include <top/module.h>
#include <top/threads.h>

#include <catch2/catch.hpp>

#include <cmath>

namespace top::test {
namespace {

using ir::Combiner;
using ir::Val;
using ir::Values;

const Dim n = "n";

Entry compileText(const std::string& text) {
  const auto context = ir::makeContext();
  return Module(codegen::compile(*ir::parseProgram(context.get(), text, "test"))).entry();
}

/// Narrower vectors without FMA, and the host's own.
std::string eachArch() {
#ifdef __x86_64__
  return GENERATE("native", "x86-64-v2");
#else
  return "native";
#endif
}

TEST_CASE("matrix products of every layout and edge") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const auto product = [&](DType dtype, const Shape& lhs, const Shape& rhs,
                           const ir::DotAxes& axes) {
    b.compare(b.dot(b.input(dtype, lhs), b.input(dtype, rhs), axes));
  };
  product(f32, {61, 300}, {300, 53}, {{1}, {0}});
  product(f32, {7, 40}, {40, 96}, {{1}, {0}});
  product(f64, {70, 101}, {70, 37}, {{0}, {0}});
  product(f32, {35, 67}, {419, 67}, {{1}, {1}});
  product(i32, {3, 17, 33}, {3, 33, 19}, {{2}, {1}, {0}, {0}});
  product(f32, {5, 9, 6, 7}, {7, 3, 11, 9}, {{1, 3}, {3, 0}});
  // Tiled along the depth, and along rows that lie outside the batch.
  product(f32, {1500, 10}, {1500, 21}, {{0}, {0}});
  product(f64, {333, 3, 10}, {3, 10, 9}, {{2}, {1}, {1}, {0}});
  product(f32, {n, 30}, {30, 20}, {{1}, {0}});
  product(f32, {n, 13}, {n, 18}, {{0}, {0}});
  product(f64, {9, n}, {n + 2, n}, {{1}, {1}});
  product(f32, {3, Dim::min(n, 4), 64}, {3, 64, 32}, {{2}, {1}, {0}, {0}});
  product(f32, {16, 16}, {16, Dim::min(n, 20)}, {{1}, {0}});
  product(f32, {6, 16}, {16, n, 8}, {{1}, {0}});
  b.check({0, 1, 23, 290}, eachArch());
}

TEST_CASE("products with prologues, epilogues and rewritten forms") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val x = b.input(f32, {403, 24}), w = b.input(f32, {24, 70}), v = b.input(f32, {70, 9});
  const Val scores = b.dot(x + 1, w, {{1}, {0}});
  const Val shifted =
      scores - b.broadcast(b.reduce(Combiner::max, scores, {1}), scores.shape(), {0});
  b.compare(b.dot(shifted, v, {{1}, {0}}));
  b.compare(b.slice(b.dot(x, w * 2, {{1}, {0}}), {3, 8}, {400, 61}, {2, 1}));
  b.compare(b.transpose(b.dot(b.input(f32, {6, 24, 11}), w, {{1}, {0}}), {1, 0, 2}));
  b.compare(b.convolution(b.input(f32, {1, 9, 12, 13, 8}), b.input(f32, {1, 3, 3, 8, 17}), {1, 2},
                          {2, 1}));
  // The second product's rows are the first one's rows and some of its columns.
  const Val heads = b.dot(b.input(f32, {128, 16}), b.input(f32, {16, 32, 16}), {{1}, {0}});
  b.compare(b.dot(heads, b.input(f32, {16, 8}), {{2}, {0}}));
  const Val square = b.input(f32, {32, 32}, wholeData(-1, 1));
  b.compare(b.scan(b.input(f32, {5, 32}), {}, 3, false, [&](mlir::ValueRange carry) -> Values {
    return {b.dot(carry[0], square, {{1}, {1}})};
  }));
  b.check({0}, eachArch());
}

TEST_CASE("reductions along every axis of large arrays") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val cube = b.input(f32, {37, 61, 67});
  for (const ir::Axes& axes : std::vector<ir::Axes>{{0}, {1}, {2}, {0, 1}, {0, 2}, {0, 1, 2}})
    b.compare(b.reduce(Combiner::add, cube * cube, axes));
  b.compare(b.reduce(Combiner::min, b.input(i16, {3, 40'001}), {0}));
  b.compare(b.reduce(Combiner::add, b.input(f64, {20'011, 3}), {0}));
  const Val rows = b.input(f32, {n, 45});
  const Val centred = rows - b.broadcast(b.reduce(Combiner::max, rows, {1}), rows.shape(), {0});
  b.compare(
      {centred, b.reduce(Combiner::add, centred, {0}), b.reduce(Combiner::add, centred, {0, 1})});
  b.check({0, 5, 3001}, eachArch());
}

TEST_CASE("symbolic rows are summed and tiled whatever their length") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val rows = b.input(f32, {9, n});
  b.compare(b.reduce(Combiner::add, rows * rows, {1}));
  b.compare(b.reduce(Combiner::max, rows, {1}));
  b.compare(b.reduce(Combiner::add, rows, {0}));
  b.compare(b.reduce(Combiner::add, b.input(f32, {n}), {0}));
  b.compare(b.reduce(Combiner::add, b.input(f32, {Dim::min(n, 70), n}), {0}));
  b.compare(b.cumulative(Combiner::add, b.input(f32, {Dim::min(n, 5), n}), 0));
  const Val repeated = b.broadcast(b.input(f32, {3, n}), {3, n, 2}, {0, 1});
  b.compare(-b.reshape(repeated, {3, 2 * n}));
  b.check({0, 1, 43, 4096, 8301}, eachArch());
}

TEST_CASE("a flattened transpose is tiled, and serves its readers") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val flat = -b.reshape(b.transpose(b.input(f32, {n, 67}), {1, 0}), {67 * n});
  b.compare(flat);
  b.compare(flat * b.input(f32, {67 * n}));
  const Val rows = -b.reshape(b.transpose(b.input(i32, {9, 70, 65}), {0, 2, 1}), {9, 4550});
  b.compare(rows - b.broadcast(b.reduce(Combiner::max, rows, {1}), {9, 4550}, {0}));
  b.compare(b.reshape(b.transpose(b.input(f64, {n, n}), {1, 0}), {n * n}));
  b.check({0, 1, 5, 300}, eachArch());
}

TEST_CASE("large carries are updated in place, swapped and handed on") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val u = b.input(f32, {70, 90}), zero = b.scalar(f32, 0);
  const auto left = [&](Val x) { return b.pad(x, zero, {0, -1}, {0, 1}); };
  b.compare(b.scan({u, u + 1, u * 2}, {}, n, false, [&](mlir::ValueRange carries) -> Values {
    const Val previous = b(carries[0]), present = b(carries[1]), total = b(carries[2]);
    const Val next = left(present) - previous;
    return {present, next, total + present, next, previous};
  }));
  b.compare(b.scan({u, -u}, b.iota(i32, {n}, 0), n, true, [&](mlir::ValueRange in) -> Values {
    const Values at{in[2], b.scalar(i32, 0)};
    const Val row = b.dynamicSlice(in[0], at, {2, 90});
    return {b.dynamicUpdateSlice(in[1], b.reverse(row, {0, 1}), at), b.reverse(in[0], {1})};
  }));
  b.check({0, 1, 4, 5});
}

TEST_CASE("transposes in squares, with edges") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Data distinct = wholeData(0, 100'000);
  b.compare(b.transpose(b.input(f32, {203, 150}, distinct), {1, 0}) + b.input(f32, {150, 203}));
  b.compare(b.transpose(b.input(i64, {3, 21, 19, 37}, distinct), {0, 3, 1, 2}));
  b.compare(b.transpose(b.input(i32, {n, 45}, distinct), {1, 0}));
  b.compare(b.reduce(Combiner::max, b.input(f32, {301, 11}, distinct), {1}));
  b.compare(b.dot(b.input(f32, {2, 300}), b.input(f32, {310, 300}), {{1}, {1}}));
  b.check({0, 7, 130}, eachArch());
}

TEST_CASE("the first few of a sort, and the position of an extreme") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  for (const Dim length : {Dim(200), n + 7}) {
    const Val keys = b.input(f32, {3, length}, wholeData(0, 30));
    const auto less = [&](mlir::ValueRange pairs) -> Values { return {b(pairs[0]) < b(pairs[1])}; };
    for (const mlir::Value sorted : b.sort({keys, b.iota(i32, keys.shape(), 1)}, 1, less))
      b.compare(b.sliceAxis(sorted, 1, 0, 7));
  }
  for (const auto& [data, length] :
       {std::pair<Data, Dim>{edgeData, 21}, {wholeData(0, 9), 21}, {wholeData(0, 9), n}}) {
    const Val values = b.input(f32, {40, length}, data);
    const Values inits{b.identity(Combiner::max, f32), b.scalar(i64, 0)};
    const auto firstLargest = [&](mlir::ValueRange in) -> Values {
      const Val old = b(in[0]), next = b(in[2]), wins = (old > next) | ne(old, old);
      return {b.select(wins, old, next),
              b.select(wins | (eq(old, next) & (b(in[1]) < b(in[3]))), in[1], in[3])};
    };
    b.compare(b.reduceWith({values, b.iota(i64, values.shape(), 1)}, inits, {1}, firstLargest)[1]);
  }
  b.check({0, 90});
}

TEST_CASE("a complex result that folds to a constant keeps both parts") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  for (const Shape& shape : {Shape{}, Shape{1}, Shape{3, 2}, Shape{40}, Shape{n}})
    for (const DType dtype : {c64, c128}) {
      b.compare(b.full(b.arrayType(dtype, shape), {2, 3}));
      b.compare(b.full(b.arrayType(dtype, shape), {5, 5}));
    }
  b.check({4});
}

TEST_CASE("a long chain of reshapes and transposes") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  Val x = b.input(i32, {30, 77}, wholeData(0, 1000));
  for (int step = 0; step < 30; ++step)
    x = b.transpose(b.reshape(x, step % 2 == 0 ? Shape{42, 55} : Shape{35, 66}), {1, 0});
  b.compare(x);
  b.check({0});
}

TEST_CASE("a loop body too long for one native function") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val wide = b.input(i32, {200});
  b.compare(b.scan({b.input(i32, {}), wide}, b.input(i32, {3}), 3, false,
                   [&](mlir::ValueRange in) -> Values {
                     Val x = b(in[0]), y = b(in[2]);
                     for (int step = 0; step < 400; ++step) {
                       x = x * 3 + y;
                       y = y ^ x;
                     }
                     return {x, b(in[1]) + y + b.reverse(in[1], {0}), y};
                   }));
  b.check({0});
}

TEST_CASE("results do not depend on the number of threads") {
  const Entry entry = compileText(R"(
    func.func @main(%x: !top<f32[3001,130]>) -> (!top<f32[130,130]>, !top<f32[130]>, !top<f32[]>) {
      %0 = top.dot_general %x, %x contract [0] with [0] : f32[3001,130], f32[3001,130] -> f32[130,130]
      %1 = top.reduce add %x axes [0] : f32[3001,130] -> f32[130]
      %2 = top.reduce add %x axes [0, 1] : f32[3001,130] -> f32[]
      return %0, %1, %2 : !top<f32[130,130]>, !top<f32[130]>, !top<f32[]>
    })");
  Random random(1);
  const std::vector arguments{realData(-1, 1)(random, spec(f32, {3001, 130}))};
  const auto threads = thread_count();
  set_thread_count(1);
  const std::vector<Buffer> alone = entry(arguments);
  for (const int count : {2, 3, 7}) {
    set_thread_count(count);
    CHECK(difference(entry(arguments), alone) == "");
  }
  set_thread_count(threads);
}

TEST_CASE("long sums do not drift, and one NaN among many is the maximum") {
  const Entry entry = compileText(R"(
    func.func @main(%x: !top<f32[n,2]>) -> (!top<f32[]>, !top<f32[2]>, !top<f32[n,2]>, !top<f32[]>) {
      %0 = top.reduce add %x axes [0, 1] : f32[n,2] -> f32[]
      %1 = top.reduce add %x axes [0] : f32[n,2] -> f32[2]
      %2 = top.cumulative add %x axis 0 : f32[n,2]
      %3 = top.reduce max %x axes [0, 1] : f32[n,2] -> f32[]
      return %0, %1, %2, %3 : !top<f32[]>, !top<f32[2]>, !top<f32[n,2]>, !top<f32[]>
    })");
  constexpr int64_t length = 3'000'000;
  const std::vector arguments{Buffer::allocate(spec(f32, {length, 2}))};
  std::ranges::fill(arguments[0].elements<float>(), 0.1F);
  const auto column = static_cast<float>(length * double{0.1F});
  const std::vector<Buffer> sums = entry(arguments);
  CHECK(sums[0].elements<float>()[0] == 2 * column);
  CHECK(sums[1].elements<float>()[1] == column);
  CHECK(sums[2].elements<float>().back() == column);

  arguments[0].elements<float>()[4099] = NAN;
  CHECK(std::isnan(entry(arguments)[3].elements<float>()[0]));
}

TEST_CASE("a symbolic row does not drift if it turns out long") {
  const Entry entry = compileText(R"(
    func.func @main(%x: !top<f32[2,n]>) -> !top<f32[2]> {
      %0 = top.reduce add %x axes [1] : f32[2,n] -> f32[2]
      return %0 : !top<f32[2]>
    })");
  constexpr int64_t length = 1'000'000;
  const std::vector arguments{Buffer::allocate(spec(f32, {2, length}))};
  std::ranges::fill(arguments[0].elements<float>(), 0.1F);
  CHECK(entry(arguments)[0].elements<float>()[1] == static_cast<float>(length * double{0.1F}));
}

TEST_CASE("a size cannot have the name of a loop variable") {
  CHECK_THROWS_WITH(compileText(R"(
    func.func @main(%x: !top<f32["$0"]>) -> !top<f32["$0"]> {
      return %x : !top<f32["$0"]>
    })"),
                    Catch::Contains("rename the size"));
}

TEST_CASE("a call with sizes that an op cannot take is refused") {
  const Entry entry = compileText(R"(
    func.func @main(%x: !top<f32[n]>) -> !top<f32[3]> {
      %0 = top.slice %x from [0] to [3] by [1] : f32[n] -> f32[3]
      return %0 : !top<f32[3]>
    })");
  CHECK(entry(std::vector{Buffer::zeros(spec(f32, {3}))})[0].size() == 3);
  CHECK_THROWS_WITH(entry(std::vector{Buffer::zeros(spec(f32, {2}))}),
                    "slice: needs n >= 3, but n is 2");
}

} // namespace
} // namespace top::test
