// Each op in the forms that `choose-forms` and its neighbours pick at larger sizes. Where the data
// are small whole numbers, every order of summation gives the same answer.
#include "op_batch.h"

#include <top/ir/matrices.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>

#include <catch2/catch.hpp>

#include <algorithm>

namespace top::test {
namespace {

using ir::Combiner;
using ir::Val;
using ir::Values;

const Dim n = "n";

/// The host's own vectors and instructions, and the narrowest.
std::string eachArch() {
#ifdef __x86_64__
  return GENERATE("native", "x86-64-v2");
#else
  return "native";
#endif
}

Val literal(OpBatch& b, DType dtype, const Shape& shape) {
  Random random(shape.size());
  return b.constant(random_whole_buffer(random, {dtype, shape}, -2, 2));
}

TEST_CASE("sorts by keys") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const auto sorted = [&](const Values& arrays, int64_t axis, bool descending) {
    return b.sort(arrays, axis, [&](mlir::ValueRange pair) {
      return Values{precedes(b(pair[descending ? 1 : 0]), b(pair[descending ? 0 : 1]))};
    });
  };
  for (const DType dtype : {f32, f64, bf16, bool_, i8, u16, i32, u32, i64, u64}) {
    const Val x = b.input(dtype, {2, n}, edgeData), y = b.input(dtype, {37, 2}, edgeData);
    b.compare(sorted({x}, 1, itemsize(dtype) == 8), OpBatch::exactly);
    b.compare(sorted({y, b.iota(i32, y.shape(), 0)}, 0, itemsize(dtype) == 4), OpBatch::exactly);
  }
  const Val x = b.input(f32, {3, 200}, edgeData), wide = b.input(f64, {3, 200}, edgeData);
  b.compare(b.sliceAxis(sorted({x}, 1, false)[0], 1, 99, 101), OpBatch::exactly);
  for (const Val each : {x, wide, b.input(i16, {2, n + 7})})
    for (const bool total : {false, true})
      b.compare(b.make<ir::TopKOp, 2>(each, Dim(7), 1, total), OpBatch::exactly);
  // Two keys, of which the second is computed and descends.
  b.compare(b.sort(Values{b.input(i32, x.shape().vec()), wide, x}, 1,
                   [&](mlir::ValueRange pairs) {
                     const Val first = b(pairs[0]), second = b(pairs[1]);
                     const Val left = totalOrderKey(-b(pairs[2])),
                               right = totalOrderKey(-b(pairs[3]));
                     return Values{(first < second) | (eq(first, second) & (left > right))};
                   }),
            OpBatch::exactly);
  b.check({0, 1, 150});
}

TEST_CASE("depthwise and transposed convolutions") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val zero = b.scalar(f32, 0);
  const Val image = b.pad(b.moveAxis(b.input(f32, {2, 7, n + 3, 1, 19}), 4, 0), zero,
                          {0, 0, 1, 2, 0}, {0, 0, 1, 0, 0});
  b.compare(b.convolution(image, b.input(f32, {19, 3, 3, 1, 1}), {2, 1}, {1, 2}));
  b.compare(b.convolution(b.input(i32, {8, 1, 9, 1}), b.input(i32, {8, 4, 1, 1}), {1}, {1}));
  const Val x = b.input(f32, {2, n, 4, 5, 16});
  for (const auto& [size, gap, low, high] :
       {std::tuple(4, 1, 2, 2), {3, 1, 1, 2}, {3, 2, 2, -1}, {2, 3, -1, 3}, {1, 1, 0, 1}}) {
    const Val spread =
        b.pad(x, zero, {0, 0, low, 1, 0}, {0, 0, high, 1, 0}, {0, 0, gap, size == 3 ? 1 : 0, 0});
    b.compare(
        b.convolution(spread, b.input(f32, {2, size, 2, 16, 5}), {1, size == 3 ? 1 : 2}, {1, 1}));
  }
  b.check({0, 2}, eachArch());
}

TEST_CASE("layers keep the layout of the product before them") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val zero = b.scalar(f32, 0);
  // Channels first, as an imported network has them between its convolutions.
  const auto layer = [&](Val x, int64_t out) {
    const Val last = b.reshape(b.transpose(x, {0, 2, 3, 1}), {1, 2, 9, 7, x.shape()[1]});
    const Val padded = b.pad(last, zero, {0, 0, 1, 1, 0}, {0, 0, 1, 1, 0});
    const Val y =
        b.convolution(padded, literal(b, f32, {1, 3, 3, x.shape()[1], out}), {1, 1}, {1, 1});
    const Val first = b.transpose(b.reshape(y, {2, 9, 7, out}), {0, 3, 1, 2});
    return ir::apply(ir::Elementwise::clamp, first.like(-1),
                     first + b.broadcast(b.input(f32, {out}), first.shape(), {1}), first.like(2));
  };
  const Val hidden = layer(b.input(f32, {2, 3, 9, 7}), 64), sum = hidden + layer(hidden, 64);
  const Val windows = b.windows(b.pad(sum, zero, {0, 0, 1, 0}, {0, 0, 0, 1}), {1, 1, 3, 2},
                                {1, 1, 2, 2}, {1, 1, 1, 1});
  b.compare(Values{hidden, b.reduce(Combiner::max, windows, {4, 5, 6, 7}),
                   b.reduce(Combiner::add, sum, {0, 2})});

  // Attention with grouped heads, in the order of axes that JAX gives it.
  const Val scores = b.transpose(
      b.dot(b.input(f32, {40, 2, 4, 16}), b.input(f32, {33, 2, 16}), {{3}, {2}, {1}, {1}}),
      {2, 0, 1, 3});
  const Val shifted =
      scores - b.broadcast(b.reduce(Combiner::max, scores, {3}), scores.shape(), {0, 1, 2});
  b.compare(b.dot(b.input(f32, {33, 2, 16}), shifted, {{0}, {3}, {1}, {1}}));

  const Val points = b.input(f32, {70, 3});
  const Val apart =
      b.broadcast(points, {70, 70, 3}, {0, 2}) - b.broadcast(points, {70, 70, 3}, {1, 2});
  b.compare(Values{apart, b.reduce(Combiner::add, apart * apart, {2}),
                   b.reduce(Combiner::add, apart, {0})});
  b.check({0}, eachArch());
}

TEST_CASE("products whose right operand is packed beforehand") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val x = b.input(f32, {n, 300});
  b.compare(b.dot(x, literal(b, f32, {300, 133}), {{1}, {0}}));
  b.compare(b.dot(x, literal(b, f32, {7, 300}), {{1}, {1}}));
  b.compare(b.dot(b.input(f64, {2, 9, 5, 6}), literal(b, f64, {6, 2, 70, 5}),
                  {{2, 3}, {3, 0}, {0}, {1}}));
  b.compare(b.dot(b.input(f32, {260, 60}), b.input(f32, {150, 60}), {{1}, {1}}));
  const Val weight = b.input(f32, {45, 45}), tall = b.input(f32, {100, 45});
  b.compare(b.scan(Values{b.input(f32, {9, 45}), b.input(f32, {45, 4})}, {}, 2, false,
                   [&](mlir::ValueRange carries) {
                     return Values{b.dot(carries[0], weight, {{1}, {1}}), carries[1],
                                   b.dot(tall, carries[1], {{1}, {0}})};
                   }));
  b.check({0, 13}, eachArch());
}

TEST_CASE("products of bytes are exact") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const auto bytes = [&](DType dtype, const Shape& shape) {
    return b.convert(b.input(dtype, shape, edgeData), i32);
  };
  for (const DType left : {i8, u8})
    for (const DType right : {i8, u8})
      b.compare(b.dot(bytes(left, {9, 67}), bytes(right, {67, 35}), {{1}, {0}}));
  b.compare(b.dot(bytes(u8, {n, 3, 8, 6}), bytes(i8, {17, 6, 3, n}), {{3, 0}, {1, 3}, {1}, {2}}));
  b.compare(b.dot(bytes(i8, {7, 64}), b.convert(literal(b, i8, {64, 70}), i32), {{1}, {0}}));
  b.compare(b.convolution(bytes(u8, {1, 2, 6, 7, 5}), bytes(i8, {1, 3, 3, 5, 17}), {1, 1}, {1, 1}));
  b.check({0, 5}, eachArch());
}

TEST_CASE("a long K is split") {
  const auto context = ir::makeContext();
  const auto module = ir::parseProgram(context.get(), R"(
    func.func @main(%a: !top<f32[3001,182]>, %b: !top<f32[3001,182]>) -> !top<f32[182,182]> {
      %0 = top.dot_general %a, %b contract [0] with [0] : f32[3001,182], f32[3001,182] -> f32[182,182]
      return %0 : !top<f32[182,182]>
    })",
                                       "test");
  Random random(1);
  const std::vector<Buffer> operands{random_whole_buffer(random, spec(f32, {3001, 182}), -2, 2),
                                     random_whole_buffer(random, spec(f32, {3001, 182}), -2, 2)};
  const std::vector<double> product = to_doubles(compileFor(*module, Device())(operands).at(0));
  // The interpreter would take too long, so this checks one element of each row and column.
  const std::vector<double> left = to_doubles(operands[0]), right = to_doubles(operands[1]);
  for (int64_t row = 0; row < 182; ++row) {
    const int64_t column = row * 5 % 182;
    double sum = 0;
    for (int64_t k = 0; k < 3001; ++k) sum += left[k * 182 + row] * right[k * 182 + column];
    CHECK(product[row * 182 + column] == sum);
  }
}

TEST_CASE("long scatters keep the order of their updates") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = {{"task-work", 500}};
  // With `n` 0 the indices are in no order, with 1 they ascend, and with 2 some do not fit either.
  int64_t round = 0;
  const Val indices = b.input(i32, {500, 1}, [&](Random& random, const Spec& spec) {
    const int64_t beyond = round == 1 ? 0 : 3;
    std::vector<double> values =
        to_doubles(random_whole_buffer(random, spec, -beyond, 199 + beyond));
    std::fill_n(values.begin(), 120, 50);
    if (round++ > 0) std::ranges::sort(values);
    return make_buffer(spec, values);
  });
  const ir::Indexing elements{.collapsed = {0}, .indexed = {0}},
      rows{.window = {1}, .collapsed = {0}, .indexed = {0}};
  for (const Combiner combiner : {Combiner::set, Combiner::add, Combiner::max}) {
    const auto data = wholeData(-1000, 1000);
    b.compare(b.scatter(combiner, b.input(f32, {200}, data), indices, -b.input(f32, {500}, data),
                        elements),
              OpBatch::exactly);
    b.compare(b.scatter(combiner, b.input(i32, {200, 5}), indices, b.input(i32, {500, 5}), rows));
    b.compare(b.scatter(combiner, b.input(i32, {200, 70}), indices, b.input(i32, {500, 70}), rows));
    b.compare(b.scatter(combiner, b.input(f32, {6}), b.input(i8, {1003, 1}, wholeData(-1, 6)),
                        b.input(f32, {1003}), elements));
  }
  b.check({0, 1, 2});
}

TEST_CASE("a long scatter in a loop takes each step's size from data") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = {{"task-work", 500}};
  const Val indices = b.iota(i32, {500, 1}, 0), updates = b.input(i32, {500});
  const Val sizes = b.input(
      i32, {3}, [](Random&, const Spec& spec) { return make_buffer(spec, {600, 100, 600}); });
  b.compare(b.scan({}, Values{sizes}, 3, false, [&](mlir::ValueRange size) {
    const Dim k = ir::defineSize(b, "k", size[0], 600);
    const Val sums = b.scatter(Combiner::add, b.zeros(b.arrayType(i32, {2, k})), indices,
                               b.broadcast(updates, {500, 2}, 0),
                               {.window = {1}, .collapsed = {1}, .indexed = {1}});
    return Values{b.reduce(Combiner::add, sums, 1)};
  }));
  b.check({0});
}

TEST_CASE("a loop takes back a long chain of updates that it does not choose") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val places = b.input(i32, {4, 12, 3, 1}, wholeData(-1, 20)),
            chosen = b.input(bool_, {4, 2000});
  b.compare(b.scan(Values{b.input(i32, {2000})}, Values{places, chosen}, 4, false,
                   [&](mlir::ValueRange step) {
                     const ir::Indexing elements{.collapsed = {0}, .indexed = {0}};
                     Val array = b(step[0]);
                     for (int64_t i = 0; i < 12; ++i) {
                       const Val at = b.reshape(b.sliceAxis(step[1], 0, i, i + 1), {3, 1});
                       array = b.scatter(i % 2 == 0 ? Combiner::set : Combiner::add, array, at,
                                         b.sliceAxis(array, 0, i, i + 3) + 1, elements);
                     }
                     return Values{b.select(step[2], array, step[0])};
                   }));
  b.check({0});
}

TEST_CASE("a pad in a loop keeps the sign of its zeros") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.compare(b.scan({}, Values{b.input(f32, {2, 2})}, 2, false, [&](mlir::ValueRange row) {
    return Values{b.bitcast(b.pad(row[0], b.scalar(f32, -0.0), Dim(3), Dim(300)), i32)};
  }));
  b.check({0});
}

TEST_CASE("long running sums and extrema run in blocks") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = {{"task-work", 500}, {"l1-bytes", 4096}};
  for (const bool reverse : {false, true}) {
    b.compare(b.cumulative(Combiner::add, b.input(f32, {1, 3001}), 1, reverse));
    b.compare(
        b.cumulative(Combiner::max, b.input(i32, {4096}, wholeData(-9999, 9999)), 0, reverse));
  }
  b.check({0});
}

TEST_CASE("many small matrices have the eigenvalues and singular values of each") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  for (const auto& [dtype, rows, columns] :
       {std::tuple(f32, 3, 3), {f64, 4, 4}, {f64, 2, 4}, {f32, 3, 1}}) {
    const double unit = dtypes::limits(dtype).epsilon, huge = dtypes::limits(dtype).largest / 16;
    // Whole numbers make singular matrices and repeated values. The last batch is not all finite.
    const Val whole = b.input(dtype, {70, rows, columns}, wholeData(-1, 1)),
              real = b.input(dtype, whole.shape().vec(), realData(-1, 1));
    const Val all = b.concatenate(Values{whole, real, real / whole}, 0),
              scales = b.input(dtype, {210}, wholeData(-1, 1));
    const Val scale = b.select(scales > 0, scales.like(huge / 4),
                               b.select(scales < 0, scales.like(16 / huge / unit), scales.like(1)));
    const Val matrices = all * ir::matrices::alongBatch(scale, all);
    const auto compare = [&](Val values) {
      b.compare(values / ir::matrices::alongBatch(scale, values), {.absolute = 24 * unit});
    };
    compare(b.svd(matrices, false)[1]);
    if (rows == columns) compare(b.eigh(matrices)[0]);
  }
  b.check({0});
}

TEST_CASE("many small matrices keep the digits of their small singular values") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const auto relativeTo = [&](const std::vector<double>& elements,
                              const std::vector<double>& values) {
    const Val one = b.input(f32, {3, 3},
                            [=](Random&, const Spec& spec) { return make_buffer(spec, elements); });
    const Val expected = b.broadcast(b.constant(make_buffer(spec(f32, {3}), values)), {64, 3}, 1);
    b.compare(b.svd(b.barrier(b.broadcast(one, {64, 3, 3}, {1, 2})), false)[1] / expected,
              {.absolute = 1e-5});
  };
  relativeTo({1, 0, 0, 0, 1e-7, 1e-7, 0, 0, 1e-7}, {1, 1e-7, 1e-7});
  relativeTo({1e15, 0, 0, 0, 1, 0, 0, 0, 1e-15}, {1e15, 1, 1e-15});
  b.check({0});
}

TEST_CASE("a long chain of pointwise ops gives the same in steps of several periods") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val key = b.input(i32, {1100});
  Val x = b.input(i32, {1100});
  for (int step = 0; step < 601; ++step) x = (x ^ key) + x;
  b.compare(x);
  b.check({0});
}

TEST_CASE("unrolled loops give the same when they are rolled again") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val table = b.input(i32, {150, 4}), weight = b.input(i32, {4, 4});
  // A recurrence on two earlier steps, with a slice and a constant that differ in each.
  llvm::SmallVector<Val> states{b.input(i32, {4}), b.input(i32, {4})};
  Val written = b.input(i32, {600});
  for (int64_t step = 0; step < 150; ++step) {
    const Val row = b.reshape(b.sliceAxis(table, 0, step, step + 1), {4});
    const Val mixed = b.dot(weight, states.back(), {{1}, {0}}) ^ states.end()[-2];
    states.push_back((mixed + row) * static_cast<double>(step + 2) - (row & mixed));
    written =
        b.dynamicUpdateSlice(written, states.back(), b.scalar(i32, static_cast<double>(3 * step)));
  }
  // A second loop reads the states backwards, as a gradient does.
  Val total = states[0];
  for (const Val state : llvm::reverse(states))
    for (int round = 0; round < 4; ++round) total = (total ^ state) * 3;
  b.compare(Values{total, written, states[77], states.back()});
  b.check({0});
}

TEST_CASE("arrays that are computed again, or kept in a result, keep their values") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  b.tuning = {{"l1-bytes", 4096}, {"l2-bytes", 32768}};
  llvm::SmallVector<std::array<Val, 2>> residuals;
  Val x = b.input(i32, {64, 40});
  for (int layer = 0; layer < 9; ++layer) {
    const Val linear = b.dot(x, b.input(i32, {40, 40}), {{1}, {0}}), square = linear * linear;
    residuals.push_back({square + 1, b.convert(b.convert(linear, i8), i32)});
    x = b.cumulative(Combiner::add, (square ^ linear) - residuals.back()[1], 0);
  }
  for (const auto& [slope, narrow] : llvm::reverse(residuals)) {
    x = b.cumulative(Combiner::add, x * slope, 0, true);
    b.compare(x + narrow);
  }
  b.check({0});
}

} // namespace
} // namespace top::test
