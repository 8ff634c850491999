// The interpreter's eigenvalues, on matrices that make the QR iteration stall or lose digits.
#include "support/buffers.h"

#include <top/ir/interpreter.h>
#include <top/ir/matrices.h>
#include <top/ir/program.h>

#include <catch2/catch.hpp>

namespace top::test {
namespace {

using namespace ir::matrices;
using ir::Val;

/// The arrays that `build` makes of a matrix.
std::vector<Buffer> interpreted(const Buffer& matrix, llvm::function_ref<ir::Values(Val)> build) {
  static const auto context = ir::makeContext();
  ir::Builder b(mlir::UnknownLoc::get(context.get()), context.get());
  const mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(b.getLoc());
  b.setInsertionPointToStart(module.get().getBody());
  auto function = mlir::func::FuncOp::create(b, "main", b.getFunctionType({}, {}));
  b.setInsertionPointToStart(function.addEntryBlock());
  const ir::Values results = build(b.constant(matrix));
  mlir::func::ReturnOp::create(b, results);
  function.setType(b.getFunctionType({}, mlir::ValueRange(results).getTypes()));
  return ir::interpret(function, {});
}

ir::Values residuals(Val a) {
  ir::Builder& b = a.builder();
  const ir::Values eig = b.make<ir::EigOp, 3>(a), schur = b.make<ir::SchurOp, 2>(a);
  const Val left = b(eig[1]), right = b(eig[2]), t = b(schur[0]), z = b(schur[1]);
  const Val wide = b.convert(a, c128), values = inEachRow(b(eig[0]), rowsOf(a));
  const auto offUnit = [](Val v) { return diagonalAt(matmul(adjoint(v), v), 0) - 1; };
  ir::Values all{matmul(wide, right) - right * values,
                 matmul(adjoint(wide), left) - left * conjugate(values),
                 offUnit(left),
                 offUnit(right),
                 matmul(matmul(z, t), adjoint(z)) - a,
                 matmul(adjoint(z), z) - identityLike(z),
                 zeroUnless(depthIn(t) > (is_complex(a.dtype()) ? 0 : 1), t)};
  for (mlir::Value& each : all) each = apply(ir::Elementwise::abs, b(each));
  return all;
}

TEST_CASE("the interpreter finds the eigenvalues and Schur forms of hard matrices") {
  const DType dtype = GENERATE(f64, c128);
  Random random(3);
  const auto square = [&](int n, const std::vector<double>& elements) {
    return make_buffer({dtype, {n, n}}, elements);
  };
  const std::vector<std::pair<const char*, Buffer>> matrices{
      {"zero", square(3, {0, 0, 0, 0, 0, 0, 0, 0, 0})},
      {"a cycle", square(4, {0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0})},
      {"a Jordan block", square(3, {2, 0, 0, 1, 2, 0, 0, 1, 2})},
      {"nilpotent", square(3, {5, -3, 2, 15, -9, 6, 10, -6, 4})},
      {"a repeated pair", square(4, {0, 0, 1, 0, 0, 0, 0, 1, -1, 0, 0, 0, 0, -1, 0, 0})},
      {"skew", square(3, {0, 1, 0, -1, 0, 2, 0, -2, 0})},
      {"of rank one", square(3, {1, 1, 1, 1, 1, 1, 1, 1, 1})},
      {"small and random", random_buffer(random, {dtype, {200, 3, 3}}, -1, 1)},
      {"whole numbers", random_whole_buffer(random, {dtype, {500, 4, 4}}, -1, 1)},
      {"large and random", random_buffer(random, {dtype, {30, 30}}, -1, 1)}};
  for (const auto& [name, matrix] : matrices) {
    for (const auto [position, errors] : llvm::enumerate(interpreted(matrix, residuals))) {
      CAPTURE(dtype, name, position);
      CHECK(std::ranges::all_of(to_doubles(errors), [](double error) { return error < 1e-14; }));
    }
  }
}

TEST_CASE("the interpreter's eigenvalues do not depend on the scales of the axes") {
  // Similar to [[2, 1, 1], [1, 2, 1], [1, 1, 2]], whose eigenvalues are 1, 1 and 4.
  const Buffer graded =
      make_buffer({f64, {3, 3}}, {2, 0x1p-90, 0x1p90, 0x1p90, 2, 0x1p180, 0x1p-90, 0x1p-180, 2});
  const Buffer sum = interpreted(graded, [](Val a) {
    const Val w = a.builder()(a.builder().make<ir::EigOp, 3>(a)[0]);
    return ir::Values{a.builder().reduce(ir::Combiner::add, realPart(w * w * w), 0)};
  })[0];
  CHECK(to_doubles(sum)[0] == Approx(66).epsilon(1e-14));
}

} // namespace
} // namespace top::test
