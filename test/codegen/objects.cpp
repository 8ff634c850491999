// What an object does in another way than a module, on each CPU that can be run.
#include "cpu/target.h"
#include "object_runner.h"

#include <top/ir/matrices.h>
#include <top/ir/program.h>

#include <catch2/catch.hpp>

namespace top::test {
namespace {

using namespace ir::matrices;
using ir::Elementwise;
using ir::Val;

void checkAsObject(OpBatch& b, const std::string& arch) {
  CAPTURE(arch);
  b.checkWith(1, [&](mlir::ModuleOp module) { return asObject(module, {.arch = arch}); });
}

Val diagonalMatrix(Val values, Val like) {
  return identityLike(like) * inEachRow(like.builder().convert(values, like.dtype()), rowsOf(like));
}

TEST_CASE("eigh and svd need no LAPACK") {
  const DType dtype = GENERATE(f32, f64, c64, c128);
  const Tolerance close{.absolute = 300 * dtypes::limits(real_dtype(dtype)).epsilon};
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  // The signs of the vectors are open, so they are judged by what they multiply to.
  const auto checkEigh = [&](Val input) {
    const auto [values, vectors] = b.eigh(input);
    b.compare({values, matmul(adjoint(vectors), vectors),
               matmul(matmul(vectors, diagonalMatrix(values, input)), adjoint(vectors))},
              close);
  };
  const auto checkSvd = [&](Val input, bool full) {
    const auto [u, values, vh] = b.svd(input, full);
    const Dim k = values.shape().back();
    const Val left = columnRange(u, 0, k), middle = diagonalMatrix(values, rowRange(left, 0, k));
    b.compare({values, matmul(adjoint(u), u), matmul(vh, adjoint(vh)),
               matmul(matmul(left, middle), rowRange(vh, 0, k))},
              close);
  };
  const auto random = [&](const Shape& shape) { return b.input(dtype, shape, realData(-1, 1)); };
  checkEigh(random({1, 1}));
  checkEigh(random({3, 12, 12}));
  checkSvd(random({2, 4, 7}), true);
  checkSvd(random({9, 5}), false);
  // Repeated values, and values of zero.
  const Val column = random({6, 1});
  checkEigh(matmul(column, adjoint(column)));
  checkSvd(matmul(column, random({1, 4})), true);
  checkSvd(b.input(dtype, {3, 2}, wholeData(0, 0)), true);
  const double unit = std::sqrt(dtypes::limits(real_dtype(dtype)).largest) * 16;
  b.compare(b.eigh(random({4, 4}) * unit)[0] / unit, close);
  b.compare(b.svd(random({4, 3}) * (1 / unit), false)[1] * unit, close);
  b.compare(b.eigh(random({2, 2}) * INFINITY)[0]);
  // A block that is tiny beside another keeps its own digits.
  const Val zero = b.scalar(dtype, 0);
  const Val graded = b.pad(random({1, 1}), zero, {0, 0}, {2, 2}) +
                     b.pad(random({2, 2}) * 0x1p-70, zero, {1, 1}, {0, 0});
  b.compare(b.sliceAxis(b.svd(graded, false)[1], 0, 1, 3) * 0x1p70, close);
  checkAsObject(b, dtype == f32 ? objectArchs().back() : "native");
}

TEST_CASE("factorisations, transforms and sorts of some size are loops") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Tolerance close{.absolute = 2e-4};
  const Val random = b.input(f32, {11, 11}, realData(-1, 1));
  const Val factor = b.cholesky(matmul(random, transposed(random)) + identityLike(random));
  b.compare({factor, b.triangularSolve(factor, random, /*lower=*/true, /*unitDiagonal=*/false)},
            close);
  for (const Val part : b.lu(random)) b.compare(part, close);
  for (const Val part : b.qr(random, /*full=*/false)) b.compare(part, close);
  for (const int64_t length : {256, 131})
    b.compare(b.fft(ir::FftKind::rfft, b.input(f32, {length}, realData(-1, 1)), length), close);
  b.compare(b.sort(b.input(f32, {3, 500}, realData(-1, 1)), 1,
                   [&](mlir::ValueRange x) { return ir::Values{b(x[0]) < b(x[1])}; }));
  checkAsObject(b, GENERATE(from_range(objectArchs())));
}

TEST_CASE("long sums do not drift, even without f64") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val tenths = b.input(f32, {2, 70'001}, realData(0.1, 0.1));
  const Tolerance close{.relative = 1e-5};
  b.compare({b.reduce(ir::Combiner::add, tenths, {0, 1}),
             b.reduce(ir::Combiner::add, transposed(tenths), 0),
             b.cumulative(ir::Combiner::add, tenths, 1),
             b.cumulative(ir::Combiner::add, transposed(tenths), 0, /*reverse=*/true),
             matmul(tenths, transposed(tenths))},
            close);
  checkAsObject(b, GENERATE(from_range(objectArchs())));
}

TEST_CASE("a CPU that lacks an instruction gives the same bits") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  for (const DType dtype : {f32, f64}) {
    const Val x = b.input(dtype, {400}, edgeData), y = b.input(dtype, {400}, edgeData);
    for (const Elementwise op : {Elementwise::floor, Elementwise::ceil, Elementwise::round_even,
                                 Elementwise::round_away, Elementwise::sqrt})
      b.compare(ir::apply(op, x), OpBatch::exactly);
    for (const Elementwise op : {Elementwise::max, Elementwise::min, Elementwise::rem})
      b.compare(ir::apply(op, x, y), OpBatch::exactly);
    b.compare(ir::apply(Elementwise::fma, x, y, x), OpBatch::exactly);
    for (const DType other : {i64, u64, f16, bf16})
      b.compare({b.convert(x, other), b.convert(b.input(other, {99}, edgeData), dtype)},
                OpBatch::exactly);
  }
  std::vector<std::string> archs = objectArchs();
  if (codegen::cpu::Target::named("native").triple.starts_with("x86_64")) archs[0] = "x86-64";
  checkAsObject(b, GENERATE_COPY(from_range(archs)));
}

TEST_CASE("indices that do not fit 32 bits still work") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val x = b.input(f32, {50}, realData(0, 1));
  const Val far = b.input(i64, {}, wholeData(1, 1)) * 0x1p32;
  const Dim huge = int64_t{1} << 33;
  b.compare({b.dynamicSlice(x, far + 3, {4}), b.dynamicSlice(x, 3 - far, {4}),
             b.pad(x, b.scalar(f32, 7), huge + 2, -huge)});
  checkAsObject(b, objectArchs().back());
}

} // namespace
} // namespace top::test
