// Sizes and shapes that take each path of the GPU schedules. The data are small whole numbers, so
// every order of summation gives the same answer.
#include "op_batch.h"

#include <top/codegen/compile.h>
#include <top/ir/program.h>
#include <top/runtime/driver.h>

#include <catch2/catch.hpp>

#include <cstring>

namespace top::test {
namespace {

using ir::Combiner;
using ir::Val;
using ir::Values;

const Dim n = "n";

Val alongRows(Val rows, Val like) { return like.builder().broadcast(rows, like.shape(), {0}); }

TEST_CASE("elementwise kernels, in vectors and not") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val x = b.input(f32, {260, 512}), bias = b.input(f32, {512});
  b.compare(x * b.broadcast(bias, x.shape(), {1}) + alongRows(b.input(f32, {260}), x));
  b.compare(b.sliceAxis(x, 1, 1, 509) > b.reverse(b.sliceAxis(x, 1, 4, 512), {1}));
  b.compare(b.convert(b.input(i8, {44'004, 3}), f64) + 1);
  b.compare(b.input(bf16, {n, 136}) * 2);
  b.compare(b.pad(b.input(i64, {n, 7}), b.scalar(i64, 5), {1, -1}, {2, 3}, {0, 1}));
  const Val rows = b.input(i32, {1100, 1}, wholeData(-3, 300));
  b.compare(b.gather(b.input(f32, {260, 128}), rows,
                     {.window = {1}, .collapsed = {0}, .indexed = {0}}, {1, 128}));
  b.checkOnGpu({0, 67});
}

TEST_CASE("row, column and full reductions") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val cube = b.input(f32, {37, 61, 68});
  for (const ir::Axes& axes : std::vector<ir::Axes>{{0}, {2}, {0, 1}, {0, 2}, {0, 1, 2}})
    b.compare(b.reduce(Combiner::add, b.barrier(cube), axes));
  b.compare(b.reduce(Combiner::min, b.input(i16, {3, 4001}, wholeData(-999, 999)), {1}));
  b.compare(b.reduce(Combiner::add, b.input(f64, {20'011, 3}), {0}));
  b.compare(b.reduce(Combiner::any, b.input(i8, {50, 301}, wholeData(0, 127)) > 126, {1}));
  const Val rows = b.input(i64, {n, 45});
  b.compare({b.reduce(Combiner::add, rows * rows, {0}), b.reduce(Combiner::max, rows, {1}),
             b.reduce(Combiner::add, rows, {0, 1})});
  b.checkOnGpu({0, 5, 3001});
}

TEST_CASE("reductions of several operands are trees, if their bodies allow") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const auto best = [&](Val x, int64_t axis) {
    return b.reduceWith(
        {x, b.iota(i32, x.shape(), axis)},
        {b.identity(x.dtype() == bool_ ? Combiner::any : Combiner::max, x.dtype()),
         b.scalar(i32, 0)},
        axis, [&](mlir::ValueRange a) {
          const Val wins = (b(a[0]) > b(a[2])) | ne(b(a[0]), b(a[0]));
          return Values{b.select(wins, a[0], a[2]),
                        b.select(wins | (eq(b(a[0]), b(a[2])) & (b(a[1]) < b(a[3]))), a[1], a[3])};
        });
  };
  for (const DType dtype : {bf16, i8, f32}) {
    b.compare(best(b.input(dtype, {3, 4403}, dtype == f32 ? edgeData : wholeData(-100, 100)), 1),
              OpBatch::exactly);
    b.compare(best(b.input(dtype, {n, 3}, wholeData(-100, 100)), 0)[1]);
  }
  b.compare(best(b.input(i32, {40, 30}, wholeData(0, 30)) > 29, 1)[1]);
  const Val x = b.input(i32, {2, 5000}, wholeData(-1000, 1000)), zero = b.scalar(i32, 0);
  b.compare(b.reduceWith({x, x}, {zero + 1, zero}, {0, 1}, [&](mlir::ValueRange a) {
    return Values{b(a[2]) + b(a[0]), ir::apply(ir::Elementwise::min, b(a[1]), a[3])};
  }));
  const bool isOrdered = GENERATE(false, true);
  // This keeps the latest element that is less than the one kept, or else starts again.
  if (isOrdered)
    b.compare(b.reduceWith({x, x}, {zero, zero}, 1, [&](mlir::ValueRange a) {
      return Values{b.select(b(a[1]) < b(a[3]), a[0], a[2]), a[3]};
    }));
  b.checkWith(2000, [&](mlir::ModuleOp module) {
    const std::string plan =
        codegen::emit(*mlir::OwningOpRef(module.clone()), codegen::Artifact::kernels,
                      {.gpu = testGpu().driver().target().gpu});
    CHECK(llvm::StringRef(plan).count(" times") == (isOrdered ? 1 : 0));
    return compileFor(module, testGpu());
  });
}

TEST_CASE("the library gets permuted and windowed operands, and can keep its sums") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = {{.name = "library-products", .value = 1}};
  const auto wide = [&](const Shape& shape) { return b.convert(b.input(bf16, shape), f32); };
  b.compare(b.dot(wide({130, 24}), wide({24, 129}), {{1}, {0}, {}, {}}));
  b.compare(b.dot(b.input(f32, {128, 2, 9}), b.input(f32, {9, 2, 131}), {{2}, {0}, {1}, {1}}));
  b.compare(b.convolution(b.input(f32, {1, 2, 9, 9, 8}), b.input(f32, {1, 3, 3, 8, 128}), {1, 1},
                          {1, 1}));
  b.checkWith(1, [&](mlir::ModuleOp module) {
    const std::string plan =
        codegen::emit(*mlir::OwningOpRef(module.clone()), codegen::Artifact::kernels,
                      {.gpu = codegen::gpuTarget(Backend::cuda), .tuning = b.tuning});
    CHECK(llvm::StringRef(plan).count("call the library") == 3);
    return compileFor(module, testGpu(), "native", b.tuning);
  });
}

TEST_CASE("chains of row reductions share a launch") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  for (const Shape& shape : {Shape{1030, 256}, Shape{77, 10}, Shape{n, 300}, Shape{n, n + 1}}) {
    const Val x = b.input(f32, shape);
    const Val shifted = x - alongRows(b.reduce(Combiner::max, x, {1}), x);
    const Val raised = shifted * shifted * shifted + shifted * x - x * x * x + 3 * shifted;
    b.compare(raised * alongRows(b.reduce(Combiner::add, raised, {1}), x));
  }
  // Past some length, a few rows are better shared among workgroups.
  const Val wide = b.input(f32, {n, n + 4200});
  b.compare(wide - alongRows(b.reduce(Combiner::add, wide, {1}), wide));
  // Small arrays, whatever their shapes.
  const Val small = b.input(f64, {6, 6}), vector = b.input(f64, {6});
  const Val product = b.dot(small, b.dot(small, small, {{1}, {1}}), {{0}, {0}});
  b.compare({b.cumulative(Combiner::add, b.dot(product, vector, {{1}, {0}}), 0),
             b.reduce(Combiner::add, product, {0}), b.reduce(Combiner::max, product, {1}),
             b.concatenate({vector, b.reshape(product, {36})}, 0)});
  b.checkOnGpu({0, 1, 23});
}

TEST_CASE("transposes in tiles, with edges") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Data distinct = wholeData(0, 30'000);
  b.compare(b.transpose(b.input(f32, {103, 70}, distinct), {1, 0}) + b.input(f32, {70, 103}));
  b.compare(b.transpose(b.input(i64, {3, 5, 19, 37}, distinct), {0, 3, 1, 2}));
  b.compare(b.transpose(b.input(i16, {n, 64}, distinct), {1, 0}));
  b.compare(b.reshape(b.transpose(b.input(i32, {n, 67}, distinct), {1, 0}), {67 * n}));
  b.checkOnGpu({0, 7, 130});
}

TEST_CASE("tiled products of every layout and edge", "[matrix]") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const auto product = [&](DType dtype, const Shape& lhs, const Shape& rhs,
                           const ir::DotAxes& axes) {
    b.compare(b.dot(b.input(dtype, lhs), b.input(dtype, rhs), axes));
  };
  product(f32, {61, 52}, {52, 53}, {{1}, {0}});
  product(f64, {40, 68}, {40, 36}, {{0}, {0}});
  product(i32, {3, 17, 33}, {3, 33, 19}, {{2}, {1}, {0}, {0}});
  product(f32, {5, 9, 6, 7}, {7, 3, 11, 9}, {{1, 3}, {3, 0}});
  product(f32, {2500, 10}, {2500, 12}, {{0}, {0}});
  product(f32, {n, 30}, {30, 20}, {{1}, {0}});
  product(f32, {n, 13}, {n, 16}, {{0}, {0}});
  for (const DType narrow : {f16, bf16, i8}) {
    const DType wide = narrow == i8 ? i32 : f32;
    const auto input = [&](const Shape& shape) { return b.convert(b.input(narrow, shape), wide); };
    if (narrow != bf16) b.compare(b.dot(input({45, 72}), input({72, 40}), {{1}, {0}}));
    if (narrow != f16) b.compare(b.dot(input({37, 20}), input({33, 37}), {{0}, {1}}));
  }
  b.checkOnGpu({0, 1, 290});
}

// Only large results get the largest tiles. The interpreter would take long on them.
TEST_CASE("the largest tiles give what the CPU gives") {
  const auto context = ir::makeContext();
  const DType dtype = GENERATE(f32, bf16);
  const auto program = ir::parseProgram(context.get(),
                                        fmt::format(R"(
    func.func @main(%a: !top<{0}[1660,40]>, %b: !top<{0}[40,1784]>) -> !top<{0}[1660,1784]> {{
      %0 = top.dot_general %a, %b contract [1] with [0] : {0}[1660,40], {0}[40,1784] -> {0}[1660,1784]
      return %0 : !top<{0}[1660,1784]>
    }})",
                                                    to_string(dtype)),
                                        "test");
  Random random(1);
  const std::vector arguments{wholeData()(random, spec(dtype, {1660, 40})),
                              wholeData()(random, spec(dtype, {40, 1784}))};
  const Buffer actual = compileFor(*program, testGpu())(arguments)[0];
  const Buffer expected = compileFor(*program, Device())(arguments)[0];
  CHECK(std::memcmp(actual.data(), expected.data(), expected.byte_size()) == 0);
}

TEST_CASE("products with epilogues, and convolutions") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  for (const int64_t depth : {24, 1500}) {
    const Val sums = b.dot(b.input(f32, {43, depth}), b.input(f32, {depth, 20}), {{1}, {0}});
    const Val shifted = sums + b.broadcast(b.input(f32, {20}), sums.shape(), {1});
    b.compare(
        {b.convert(ir::apply(ir::Elementwise::max, shifted, sums.like(0)), i32) / 3, shifted});
  }
  b.compare(b.convolution(b.input(f32, {1, 3, 12, 13, 8}), b.input(f32, {1, 3, 3, 8, 17}), {1, 2},
                          {2, 1}));
  b.compare(b.overlapAdd(b.input(f32, {n + 1, 9, 3, 2}), {2 * n + 3, 12}, {2, 1}, {1, 3}));
  b.checkOnGpu({0, 6});
}

// The sizes decide in each call whether these share a launch, or the library gets the product.
TEST_CASE("the library leaves alone a product that a shared launch has done") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val squares = b.input(f32, {n, n, 16, 16});
  const Val sums = b.reduce(Combiner::add, b.input(f32, {n, n, n}), {2});
  const Val scaled = squares * b.broadcast(sums, squares.shape(), {0, 1});
  b.compare(b.dot(scaled, squares, {{3}, {2}, {0, 1}, {0, 1}}));
  b.checkOnGpu({2});
}

TEST_CASE("running totals in parallel") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.compare(b.cumulative(Combiner::add, b.input(f32, {20'004}), 0));
  b.compare(b.cumulative(Combiner::max, b.input(i64, {7, 23}, wholeData(0, 99)), 1, true));
  b.compare(b.cumulative(Combiner::add, b.input(i32, {300, 70}), 0));
  b.compare(b.cumulative(Combiner::add, b.input(f64, {3, n}), 1));
  b.compare(b.cumulative(Combiner::add, b.input(f32, {40}, wholeData(0, 0)) * -1, 0),
            OpBatch::exactly);
  b.checkOnGpu({0, 1, 3001});
}

TEST_CASE("long sums of f32 do not drift") {
  const auto context = ir::makeContext();
  const auto program = ir::parseProgram(context.get(), R"(
    func.func @main(%x: !top<f32[2000000]>) -> (!top<f32[]>, !top<f32[1]>) {
      %0 = top.reduce add %x axes [0] : f32[2000000] -> f32[]
      %1 = top.cumulative add %x axis 0 : f32[2000000]
      %2 = top.slice %1 from [1999999] to [2000000] by [1] : f32[2000000] -> f32[1]
      return %0, %2 : !top<f32[]>, !top<f32[1]>
    })",
                                        "test");
  const std::vector<float> tenths(2'000'000, 0.1F);
  const std::vector arguments{Buffer::copy_of(spec(f32, {2'000'000}), tenths.data())};
  for (const Buffer& total : compileFor(*program, testGpu())(arguments)) {
    float value = 0;
    std::memcpy(&value, total.data(), sizeof value);
    CHECK(value == Approx(200'000).epsilon(1e-6));
  }
}

TEST_CASE("scatters whose updates meet") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const ir::Indexing rows{.window = {1}, .collapsed = {0}, .indexed = {0}};
  const Val places = b.input(i32, {n, 1}, wholeData(-2, 31));
  const auto scatter = [&](Combiner combiner, DType dtype) {
    const Data data = wholeData(-99, 99);
    b.compare(b.scatter(combiner, b.input(dtype, {30, 5}, data), places,
                        b.input(dtype, {n, 5}, data), rows));
  };
  scatter(Combiner::add, f32);
  scatter(Combiner::add, i64);
  scatter(Combiner::max, f64);
  scatter(Combiner::set, i16);
  scatter(Combiner::min, i8);
  // A body is applied in order, over several launches.
  b.compare(
      b.scatterWith(b.input(i32, {30, 5}), places, b.input(i32, {n, 5}), rows,
                    [&](mlir::ValueRange in) -> Values { return {b(in[0]) * 3 + b(in[1])}; }));
  b.checkOnGpu({0, 3, 2500});
}

TEST_CASE("sorts are stable, within a tile and across several") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const auto less = [&](mlir::ValueRange pairs) -> Values { return {b(pairs[0]) < b(pairs[1])}; };
  const auto sort = [&](const Shape& shape, int64_t axis) {
    return b.sort({b.input(f32, shape, wholeData(0, 300)), b.iota(i32, shape, axis)}, axis, less);
  };
  b.compare(sort({11, 90}, 0));
  b.compare(sort({2, n}, 1));
  for (const mlir::Value sorted : sort({3, 4100}, 1)) b.compare(b.sliceAxis(sorted, 1, 0, 7));
  b.checkOnGpu({0, 1, 4500});
}

} // namespace
} // namespace top::test
