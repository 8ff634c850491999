// Each expansion must leave the interpreter's results as they were.
#include "expand/expand.h"

#include "support/buffers.h"

#include <top/codegen/compile.h>
#include <top/ir/builder.h>
#include <top/ir/interpreter.h>
#include <top/ir/program.h>
#include <top/module.h>

#include <catch2/catch.hpp>

#include <cmath>
#include <numbers>

namespace top::codegen {
namespace {

using ir::Builder;
using ir::Combiner;
using ir::Elementwise;
using ir::Val;
using ir::Values;
using mlir::ValueRange;
using test::Tolerance;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

Buffer noise(DType dtype, Shape shape, double bound = 1) {
  static test::Random random(1);
  return test::random_buffer(random, {dtype, std::move(shape)}, -bound, bound);
}

bool hasDtype(mlir::TypeRange types, bool (*test)(DType)) {
  return llvm::any_of(types, [&](mlir::Type type) {
    while (auto stack = llvm::dyn_cast<ir::StackType>(type)) type = stack.getElement();
    return test(llvm::cast<ir::ArrayType>(type).getDtype());
  });
}

/// Whether the kernel generator may meet `op`.
bool isExpanded(mlir::Operation* op) {
  if (llvm::isa<ir::FftOp, ir::CholeskyOp, ir::TriangularSolveOp, ir::ConvolutionOp>(op))
    return false;
  const auto touches = [&](bool (*test)(DType)) {
    return hasDtype(op->getOperandTypes(), test) || hasDtype(op->getResultTypes(), test);
  };
  if (touches(is_complex)) return llvm::isa<ir::BitcastOp, mlir::func::ReturnOp>(op);
  if (!touches([](DType dtype) { return dtype == f16 || dtype == bf16; })) return true;
  auto elementwise = llvm::dyn_cast<ir::ElementwiseOp>(op);
  return elementwise ? elementwise.getKind() == Elementwise::select
                     : !llvm::isa<ir::DotOp, ir::ReduceOp, ir::CumulativeOp, ir::IotaOp>(op);
}

/// Describes how the results change. If `symbolic` is set, each size equal to it is a symbol.
std::string change(const std::vector<Buffer>& arguments, Tolerance tolerance,
                   llvm::function_ref<Values(Builder&, ValueRange)> body, Dim symbolic = -1) {
  static const auto context = ir::makeContext();
  Builder builder(mlir::UnknownLoc::get(context.get()), context.get());
  const mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(builder.getLoc());
  builder.setInsertionPointToStart(module.get().getBody());
  llvm::SmallVector<mlir::Type> types;
  for (const Buffer& argument : arguments) {
    Shape shape = argument.shape();
    std::ranges::replace(shape, symbolic, Dim("n"));
    types.push_back(builder.arrayType(argument.dtype(), shape));
  }
  auto function = mlir::func::FuncOp::create(builder, "main", builder.getFunctionType(types, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  const Values results = body(builder, function.getArguments());
  mlir::func::ReturnOp::create(builder, results);
  function.setType(builder.getFunctionType(types, ValueRange(results).getTypes()));

  const std::vector<Buffer> expected = ir::interpret(function, arguments);
  expandComposites(function, Machine::of({.gpu = gpuTarget(Backend::cuda)}));
  splitComplex(function, Machine::of({}));
  widenHalves(function);
  ir::verifyProgram(*module);
  std::string left;
  function.getBody().walk([&](mlir::Operation* op) {
    if (!isExpanded(op)) left += op->getName().getStringRef().str() + " remains; ";
  });
  return left + test::difference(ir::interpret(function, arguments), expected, tolerance);
}

std::string changeOf(Elementwise kind, const std::vector<Buffer>& operands, Tolerance tolerance) {
  return change(operands, tolerance,
                [&](Builder& b, ValueRange x) -> Values { return {b.apply(kind, x)}; });
}

/// Every combination of these as the real and the imaginary part.
Buffer grid(DType dtype, std::vector<double> parts) {
  for (size_t i = 0, count = parts.size(); i < count; ++i) parts.push_back(-parts[i]);
  const Buffer buffer = Buffer::allocate({dtype, {parts.size() * parts.size()}});
  int64_t index = 0;
  for (const double re : parts)
    for (const double im : parts) test::set_element(buffer, index++, {re, im});
  return buffer;
}

/// Diagonally dominant matrices, with NaN in the triangle that must not be read.
Buffer triangles(DType dtype, int64_t batch, int64_t n, bool lower) {
  const Buffer matrices = noise(dtype, {batch, n, n}, 0.5 / static_cast<double>(n + 1));
  for (int64_t i = 0; i < matrices.size(); ++i) {
    const int64_t row = i / n % n;
    const int64_t column = i % n;
    if (row == column) test::set_element(matrices, i, 1.0 + static_cast<double>(i % 3));
    if (lower ? column > row : column < row) test::set_element(matrices, i, nan);
  }
  return matrices;
}

TEST_CASE("a convolution is a contraction of windows") {
  const auto convolve = [](const ir::Axes& strides, const ir::Axes& dilations) {
    return [=](Builder& b, ValueRange x) -> Values {
      return {b.convolution(x[0], x[1], strides, dilations)};
    };
  };
  const Tolerance close{.absolute = 1e-13};
  CHECK(change({noise(f64, {2, 3, 7, 9, 2}), noise(f64, {2, 3, 2, 2, 4})}, close,
               convolve({2, 1}, {1, 3}), 9) == "");
  CHECK(change({noise(c128, {1, 2, 5, 3}), noise(c128, {1, 2, 3, 2})}, close, convolve({1}, {1})) ==
        "");
  CHECK(change({noise(f64, {2, 3, 4}), noise(f64, {2, 4, 5})}, close, convolve({}, {})) == "");
  CHECK(change({noise(f64, {1, 2, 5, 0}), noise(f64, {1, 2, 0, 2})}, {}, convolve({1}, {1})) == "");
}

TEST_CASE("Fourier transforms of every kind of length") {
  const int64_t n = GENERATE(1, 2, 7, 16, 17, 30, 64, 131, 360);
  const DType dtype = GENERATE(c64, c128);
  CAPTURE(n, dtype);
  const double epsilon = dtype == c64 ? 0x1p-23 : 0x1p-52;
  const auto transforms = [&](Builder& b, ValueRange x) -> Values {
    const Dim length = b(x[0]).shape().back();
    return {b.fft(ir::FftKind::fft, x[0], length), b.fft(ir::FftKind::ifft, x[0], length),
            b.fft(ir::FftKind::rfft, x[1], length),
            b.fft(ir::FftKind::irfft, b.sliceAxis(x[0], 1, 0, length / 2 + 1), length)};
  };
  CHECK(change({noise(dtype, {n < 100 ? 3 : 1, n}), noise(real_dtype(dtype), {n})},
               {.absolute = 8 * epsilon * std::sqrt(n)}, transforms) == "");
}

// The interpreter would take hours over these, so the signal is one whose spectrum is known.
TEST_CASE("long compiled Fourier transforms find the spectrum of an impulse") {
  const int64_t n = GENERATE(3 << 16, 4099);
  CAPTURE(n);
  constexpr int64_t place = 4001;
  const Buffer impulse = Buffer::zeros({c128, {n}});
  test::set_element(impulse, place, {0, 1});
  const Buffer expected = Buffer::allocate(impulse.spec());
  for (int64_t k = 0; k < n; ++k) {
    const double turns = static_cast<double>(k * place % n) / static_cast<double>(n);
    test::set_element(expected, k, std::polar(1.0, 2 * std::numbers::pi * (0.25 - turns)));
  }
  const auto context = ir::makeContext();
  const auto module = ir::parseProgram(context.get(),
                                       fmt::format(R"(
    func.func @main(%x: !top<{0}>) -> !top<{0}> {{
      %y = top.fft fft %x : {0} -> {0}
      return %y : !top<{0}>
    }})",
                                                   to_string(impulse.spec())),
                                       "fft");
  const std::vector<Buffer> actual = Module(compile(*module)).entry()({&impulse, 1});
  CHECK(test::difference(actual[0], expected, {.absolute = 1e-14}) == "");
}

TEST_CASE("triangular solves and Cholesky factors read one triangle") {
  const auto [dtype, n, tolerance] = GENERATE(table<DType, int64_t, double>(
      {{f64, 1, 1e-14}, {f64, 6, 1e-14}, {c128, 5, 1e-14}, {f16, 4, 1e-3}, {f32, 0, 0}}));
  const bool lower = GENERATE(false, true);
  CAPTURE(dtype, n, lower);
  const auto body = [&](Builder& b, ValueRange x) -> Values {
    return {b.triangularSolve(x[0], x[1], lower, false), b.triangularSolve(x[0], x[1], lower, true),
            b.cholesky(x[2])};
  };
  CHECK(change({triangles(dtype, 2, n, lower), noise(dtype, {2, n, 3}),
                triangles(dtype, 2, n, /*lower=*/true)},
               {.absolute = tolerance}, body, 6) == "");
}

TEST_CASE("large matrices are worked on in blocks") {
  constexpr int64_t n = 130;
  const auto body = [](Builder& b, ValueRange x) -> Values {
    return {b.triangularSolve(x[0], x[2], /*lower=*/true, true),
            b.triangularSolve(x[1], x[2], /*lower=*/false, false), b.cholesky(x[0])};
  };
  CHECK(change({triangles(f64, 1, n, true), triangles(f64, 1, n, false), noise(f64, {1, n, 2})},
               {.absolute = 1e-14}, body) == "");
}

TEST_CASE("LU and QR need no LAPACK") {
  const auto [dtype, rows, columns] = GENERATE(table<DType, int64_t, int64_t>(
      {{f64, 11, 11}, {c128, 10, 4}, {f64, 3, 9}, {c128, 5, 5}, {f64, 2, 4}, {f64, 3, 0}}));
  CAPTURE(dtype, rows, columns);
  const auto body = [](Builder& b, ValueRange x) -> Values {
    const auto [factors, pivots, permutation] = b.lu(x[0]);
    const auto [q, r] = b.qr(x[0], /*full=*/true);
    return {factors, pivots, permutation, q, r, b.qr(r, /*full=*/false)[0]};
  };
  CHECK(change({noise(dtype, {2, rows, columns})}, {.absolute = 1e-13}, body, 10) == "");
}

TEST_CASE("reductions by reflections need no LAPACK") {
  using enum ir::MatrixForm;
  const auto [dtype, rows, columns] = GENERATE(table<DType, int64_t, int64_t>(
      {{f64, 10, 10}, {c128, 5, 5}, {c128, 1, 1}, {f64, 3, 10}, {c128, 7, 4}, {f64, 0, 3}}));
  CAPTURE(dtype, rows, columns);
  const auto body = [&](Builder& b, ValueRange x) {
    Values results;
    for (const ir::MatrixForm form : {triangular, pivoted, hessenberg, tridiagonal})
      if (rows == columns || form == triangular || form == pivoted)
        results.append(b.make<ir::HouseholderOp, 3>(x[0], form));
    return results;
  };
  CHECK(change({noise(dtype, {2, rows, columns})}, {.absolute = 1e-13}, body, 10) == "");
}

TEST_CASE("only a matrix that is not positive definite gives NaN") {
  CHECK(change({test::make_buffer({f64, {3, 2, 2}}, {4, 2, 2, 5, 1, 2, 2, 1, 1, 1, 1, 1})}, {},
               [](Builder& b, ValueRange x) -> Values { return {b.cholesky(x[0])}; }) == "");
}

TEST_CASE("complex functions are accurate in each part") {
  for (const ir::ElementwiseInfo& info : ir::allElementwise()) {
    if (!info.accepts(c64) || info.kind == Elementwise::select) continue;
    CAPTURE(info.opName.str());
    std::vector<Buffer> narrow;
    std::vector<Buffer> wide;
    for (unsigned i = 0; i < info.arity; ++i) {
      narrow.push_back(noise(c64, {200}, 4));
      wide.push_back(noise(c128, {200}, 2));
    }
    CHECK(changeOf(info.kind, narrow, {.ulps = 1}) == "");
    CHECK(changeOf(info.kind, wide, {.ulps = 3, .relative = 4e-15}) == "");
  }
}

TEST_CASE("complex functions at branch cuts and at the ends of the range") {
  using enum Elementwise;
  const Elementwise kind = GENERATE(abs, sqrt, exp, log, log2, sin, cos, tan, sinh, cosh, tanh,
                                    asin, acos, atan, asinh, acosh, atanh);
  CAPTURE(ir::infoOf(kind).opName.str());
  CHECK(changeOf(kind, {grid(c128, {0, 1e-300, 1e-20, 0.6, 0.8, 1, 3, 710, 1e200, 1.7e308})},
                 {.ulps = 6, .signed_zeros = true}) == "");
  CHECK(changeOf(kind, {grid(c64, {0, 1e-42, 1, 89, 3e38})}, {.ulps = 1, .signed_zeros = true}) ==
        "");
}

TEST_CASE("complex functions of infinities") {
  using enum Elementwise;
  const Elementwise kind = GENERATE(abs, sqrt, log, log2, asin, acos, atan, asinh, acosh, atanh);
  CAPTURE(ir::infoOf(kind).opName.str());
  CHECK(changeOf(kind, {grid(c128, {0, 2, inf})}, {.ulps = 3, .signed_zeros = true}) == "");
}

TEST_CASE("complex functions at an infinite angle") {
  const Elementwise kind = GENERATE(Elementwise::expm1, Elementwise::tan, Elementwise::tanh);
  CHECK(changeOf(kind, {grid(c128, {0, 2, 30, inf})}, {.ulps = 6}) == "");
}

TEST_CASE("complex arrays pass through every op") {
  const auto body = [](Builder& b, ValueRange x) {
    const Val z = b(x[0]);
    const Val indices = b.constant(test::make_buffer({i32, {3, 1}}, {2, 0, 2}));
    const ir::Indexing rows{.window = {1}, .collapsed = {0}, .indexed = {0}};
    const Val picked = b.gather(z, indices, rows, {1, 4});
    Values results{b.pad(b.transpose(z, {1, 0}), b.full(b.arrayType(c128), {1, 2}), {1, 0}, {0, 1}),
                   b.concatenate({z, b.iota(c128, {3, 4}, 1), b.constant(noise(c128, {1, 4}))}, 0),
                   b.dot(z, picked, {{0}, {0}, {}, {}}),
                   b.dot(z, picked, {{0}, {0}, {1}, {1}}),
                   b.dot(z, picked, {{0, 1}, {0, 1}, {}, {}}),
                   b.scatter(Combiner::set, z, indices, picked, rows),
                   b.select(z < picked, z, picked),
                   b.convert(z, c64),
                   b.convert(z, bool_),
                   b.convert(b.convert(z, i8), c64),
                   b.bitcast(-b.bitcast(z, f64), c128)};
    for (const Combiner combiner : {Combiner::add, Combiner::mul, Combiner::max, Combiner::min})
      results.append({b.reduce(combiner, z, {0}), b.cumulative(combiner, z, 1, /*reverse=*/true),
                      b.scatter(combiner, z, indices, picked, rows)});
    results.append(b.sort({b.iota(i32, {3, 4}, 1), z}, 1,
                          [&](ValueRange a) -> Values { return {b(a[2]) < b(a[3])}; }));
    return results;
  };
  CHECK(change({noise(c128, {3, 4}, 3)}, {.absolute = 1e-12}, body) == "");
}

TEST_CASE("complex carries, slices and stacks") {
  const auto body = [](Builder& b, ValueRange x) {
    const Val start = b(x[0]);
    const Val empty = b.zeros(ir::StackType::get(b.getContext(), start.type()));
    Values results =
        b.scan({start, b.scalar(i32, 0), empty}, {x[1]}, 3, false, [&](ValueRange a) -> Values {
          const Values next = b.cond(b(a[1]) > 0, 2, [&](size_t branch) -> Values {
            return {b(a[1]) + 1, branch == 0 ? start : b(a[0]) * b(a[3])};
          });
          return {next[1], next[0], b.push(a[2], a[3]), b(a[0]) + start};
        });
    results[2] = b.pop(b.pop(results[2]).first).second;
    results.append(b.whileLoop(
        {start}, [&](ValueRange a) -> Values { return {ir::apply(Elementwise::abs, b(a[0])) < 9}; },
        [&](ValueRange a) -> Values { return {b(a[0]) + start}; }));
    return results;
  };
  CHECK(change({noise(c128, {}), noise(c128, {3})}, {.absolute = 1e-14}, body) == "");
}

TEST_CASE("half precision rounds after each op") {
  const DType dtype = GENERATE(f16, bf16);
  const std::vector<double> edges{0,     -0.0,  1,       -1,  6e-8, -3e-6,
                                  1e-39, 65504, 3.38e38, inf, -inf, nan};
  std::vector<double> left;
  std::vector<double> right;
  for (const double a : edges) {
    left.insert(left.end(), edges.size(), a);
    right.insert(right.end(), edges.begin(), edges.end());
  }
  const Spec pairs{dtype, {left.size()}};
  CHECK(change({test::make_buffer(pairs, left), test::make_buffer(pairs, right),
                noise(dtype, {50}, 9)},
               {.signed_zeros = true}, [&](Builder& b, ValueRange x) {
                 Values results{ir::apply(Elementwise::next_after, b(x[0]), b(x[1])),
                                b(x[0]) * b(x[1]) + b(x[0]), b(x[0]) < b(x[1]),
                                b.iota(dtype, {300}, 0)};
                 for (const mlir::Value input : {x[0], x[2]})
                   results.append({b.reducePrecision(input, 5, 2), b.reducePrecision(input, 3, 10),
                                   b.reducePrecision(input, 8, 0)});
                 return results;
               }) == "");
  CHECK(change({noise(dtype, {600})}, {.ulps = 1}, [](Builder& b, ValueRange x) -> Values {
          const Val size = ir::apply(Elementwise::abs, b(x[0]));
          return {b.reduce(Combiner::add, size, {0}), b.cumulative(Combiner::add, size, 0),
                  b.dot(size, size, {{0}, {0}, {}, {}})};
        }) == "");
}

} // namespace
} // namespace top::codegen
