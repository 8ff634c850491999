// The floats of 8 bits or fewer and the integers of fewer than 8. They have so few values that
// conversions and elementwise ops are tried on all of them.
#include "op_batch.h"

#include <top/ir/constants.h>
#include <top/ir/program.h>
#include <top/ir/sizes.h>

#include <catch2/catch.hpp>

#include <cmath>

namespace top::test {
namespace {

using ir::Combiner;
using ir::Elementwise;
using ir::Val;
using ir::Values;

std::vector<DType> dtypesWhere(bool (*wanted)(DType)) {
  std::vector<DType> found;
  for (const dtypes::Info& row : dtypes::table)
    if (wanted(row.dtype)) found.push_back(row.dtype);
  return found;
}

const auto minifloats = dtypesWhere(dtypes::is_minifloat);
const auto narrowDtypes = dtypesWhere([](DType t) { return dtypes::is_narrow(t) && !is_half(t); });

int countOf(DType dtype) { return 1 << dtypes::bits(dtype); }

/// Each value of a minifloat, each tie between two or beyond the last, and their neighbours as `T`.
template <class T>
std::vector<double> boundariesOf(DType dtype) {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  const dtypes::Limits limits = dtypes::limits(dtype);
  std::vector<double> points{0, 1e-44, 1e-300, 3e38, 1e300, infinity, std::nan("")};
  for (int code = 0; code < countOf(dtype); ++code) {
    const double value = dtypes::decode(dtype, code);
    if (!std::isfinite(value) || std::signbit(value)) continue;
    const double gap = std::ldexp(limits.epsilon, std::ilogb(std::max(value, limits.smallest)));
    for (const auto point : {static_cast<T>(value), static_cast<T>(value + gap / 2)})
      points.insert(points.end(),
                    {std::nextafter(point, T{0}), point, std::nextafter(point, infinity)});
  }
  for (size_t i = 0, count = points.size(); i < count; ++i) points.push_back(-points[i]);
  return points;
}

Val given(OpBatch& b, const Buffer& buffer) {
  return b.input(buffer.dtype(), buffer.shape(), [=](Random&, const Spec&) { return buffer; });
}

/// Each value in turn, `repeats` times over, with noise in the bits that a byte has to spare.
Data everyValue(int64_t repeats = 1) {
  return [=](Random& random, const Spec& spec) {
    const Buffer buffer = Buffer::allocate(spec);
    for (int64_t i = 0; uint8_t& byte : buffer.elements<uint8_t>())
      byte = i++ / repeats % countOf(spec.dtype) | random.bits() << dtypes::bits(spec.dtype);
    return buffer;
  };
}

Buffer anyBytes(Random& random, const Spec& spec) {
  const Buffer buffer = Buffer::allocate(spec);
  for (size_t i = 0; i < buffer.byte_size(); ++i) buffer.data()[i] = std::byte(random.bits());
  return buffer;
}

void addConversions(OpBatch& b, DType dtype) {
  const Val all = b.input(dtype, {countOf(dtype)}, everyValue());
  for (const DType other : {bool_, i8, u8, u32, i64, f16, bf16, f32, f64, DType::i4, DType::u2,
                            f8e4m3fn, f8e8m0fnu, f4e2m1fn}) {
    b.compare(b.convert(all, other), OpBatch::exactly);
    const Data data = dtypes::is_narrow(other) ? anyBytes : edgeData;
    b.compare(b.convert(b.input(other, {512}, data), dtype), OpBatch::exactly);
  }
  const DType points = is_floating(dtype) ? dtype : f8e4m3fn;
  for (const auto& [from, values] :
       {std::pair{f32, boundariesOf<float>(points)}, {f64, boundariesOf<double>(points)}})
    b.compare(b.convert(given(b, make_buffer({from, {values.size()}}, values)), dtype),
              OpBatch::exactly);
}

void addElementwise(OpBatch& b, DType dtype) {
  const Shape pairs{countOf(dtype) * countOf(dtype)};
  const Val x = b.input(dtype, pairs, everyValue());
  const Val y = b.input(dtype, pairs, everyValue(countOf(dtype)));
  const Values operands{x, y, b.input(dtype, pairs, anyBytes)};
  for (const ir::ElementwiseInfo& info : ir::allElementwise()) {
    // The functions after `sqrt` are those of `f32` between two conversions, so one stands for all.
    if (!info.accepts(dtype) || info.kind == Elementwise::select ||
        info.kind == Elementwise::complex ||
        (info.kind > Elementwise::sqrt && info.kind != Elementwise::exp))
      continue;
    const bool rounds = is_floating(dtype) && info.kind == Elementwise::pow;
    // The last place of `pow` decides whether 2^-150 underflows, which is NaN if there is no zero.
    if (rounds && !dtypes::has_zero(dtype)) continue;
    b.compare(b.apply(info.kind, llvm::ArrayRef(operands).take_front(info.arity)),
              rounds ? Tolerance{.ulps = 1} : OpBatch::exactly);
  }
  b.compare({b.select(x < y, x, y), -(-x), x - (-y), x / 0.00390625}, OpBatch::exactly);
  if (is_floating(dtype))
    b.compare({b.reducePrecision(x, 5, 2), b.reducePrecision(x, 2, 1), b.reducePrecision(x, 8, 0),
               b.reducePrecision(x, 4, 3)},
              OpBatch::exactly);
}

TEST_CASE("minifloats have the values and the rounding that LLVM gives them") {
  const DType dtype =
      GENERATE(filter([](DType t) { return t != f8e5m3fnu; }, from_range(minifloats)));
  INFO(to_string(dtype));
  const auto context = ir::makeContext();
  const llvm::fltSemantics& format =
      llvm::cast<mlir::FloatType>(ir::builtinType(context.get(), dtype)).getFloatSemantics();
  for (int code = 0; code < countOf(dtype); ++code) {
    const llvm::APFloat expected(format, llvm::APInt(dtypes::bits(dtype), code));
    const double actual = dtypes::decode(dtype, code);
    CHECK((expected.isNaN()
               ? std::isnan(actual)
               : llvm::APFloat(actual).bitwiseIsEqual(llvm::APFloat(expected.convertToDouble()))));
  }
  CHECK(dtypes::limits(dtype).largest == llvm::APFloat::getLargest(format).convertToDouble());
  // LLVM has no rule for what a format lacks, and the next test has those of ml_dtypes.
  if (!dtypes::has_zero(dtype)) return;
  for (const double point : boundariesOf<double>(dtype)) {
    if (std::isnan(point) || (std::isinf(point) && !dtypes::has_infinity(dtype))) continue;
    llvm::APFloat expected(point);
    bool inexact = false;
    expected.convert(format, llvm::APFloat::rmNearestTiesToEven, &inexact);
    INFO(point);
    CHECK(dtypes::encode(dtype, point) == expected.bitcastToAPInt().getZExtValue());
  }
}

TEST_CASE("what a minifloat lacks converts as in ml_dtypes") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto codes = [&](DType dtype) {
    std::string text;
    for (const double value : {0.0, -0.0, std::nan(""), infinity, -infinity, 3e38, -1.0, -1e-30,
                               1e-45, 0x1.4p-127, 0x1.8p-127, 1.49, 1.5, 3.0})
      text += fmt::format("{:02x} ", dtypes::encode(dtype, value));
    return text;
  };
  CHECK(codes(f8e5m2) == "00 80 7e 7c fc 7c bc 80 00 00 00 3e 3e 42 ");
  CHECK(codes(f8e4m3fn) == "00 80 7f 7f ff 7f b8 80 00 00 00 3c 3c 44 ");
  CHECK(codes(f8e4m3fnuz) == "00 00 80 80 80 80 c0 00 00 00 00 44 44 4c ");
  CHECK(codes(f8e8m0fnu) == "ff ff ff ff ff ff ff ff 00 00 01 7f 80 81 ");
  CHECK(codes(f8e5m3fnu) == "00 00 ff ff ff ff ff ff 00 00 00 7c 7c 84 ");
  CHECK(codes(f6e2m3fn) == "00 20 20 1f 3f 1f 28 20 00 00 00 0c 0c 14 ");
  CHECK(codes(f4e2m1fn) == "00 08 08 07 0f 07 0a 08 00 00 00 03 03 05 ");
}

TEST_CASE("each value of a narrow dtype converts and computes as in the interpreter", "[ops]") {
  const DType dtype = GENERATE(from_range(narrowDtypes));
  INFO(to_string(dtype));
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  addConversions(b, dtype);
  addElementwise(b, dtype);
  b.check({0});
}

TEST_CASE("a narrow dtype converts and computes on a GPU as in the interpreter", "[ops][gpu]") {
  const DType dtype = GENERATE(f8e4m3fn, f8e5m2fnuz, f4e2m1fn, DType::i4, DType::u2);
  INFO(to_string(dtype));
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  addConversions(b, dtype);
  const Val x = b.input(dtype, {"n", 24}, anyBytes), y = b.input(dtype, {"n", 24}, anyBytes);
  b.compare({x + y, x < y, b.reduce(Combiner::max, x, 0)}, OpBatch::exactly);
  b.compare(b.dot(b.input(dtype, {"n", 24}), b.input(dtype, {24, 17}), {{1}, {0}}));
  if (dtypes::bits(dtype) < 8) b.compare(b.bitcast(b.input(u16, {"n"}, anyBytes), dtype));
  b.checkOnGpu({0, 67});
}

TEST_CASE("ops on many narrow elements give what the interpreter gives", "[ops]") {
  const DType dtype =
      GENERATE(f8e4m3fn, f8e5m2, f8e4m3fnuz, f8e8m0fnu, f4e2m1fn, DType::i4, DType::u2);
  INFO(to_string(dtype));
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Dim n = "n";
  Random random(1);
  const Val any = b.input(dtype, {n, 3}, anyBytes), small = b.input(dtype, {n, 3}, wholeData(1, 3));
  const ir::Indexing rows{.window = {1}, .collapsed = {0}, .indexed = {0}};
  const DType indexDtype = is_integer(dtype) ? dtype : DType::i4;
  const Val indices = b.input(indexDtype, {n, 1}, anyBytes);
  const Val table = b.input(dtype, {6, 3}, wholeData(1, 3));
  b.compare(
      {b.iota(dtype, {n}, 0), b.reduce(Combiner::add, small, 0),
       b.cumulative(Combiner::add, small, 0), b.dot(small, small, {{0}, {0}}),
       b.gather(table, indices, rows, {1, 3}),
       b.dynamicSlice(table, {b.input(indexDtype, {}, anyBytes), b.scalar(indexDtype, -1)}, {2, 2}),
       b.scatter(Combiner::add, table, indices, small, rows),
       b.scatter(Combiner::set, table, indices, any, rows),
       b.constant(anyBytes(random, {dtype, {40}}))},
      OpBatch::exactly);
  for (const Combiner combiner : {Combiner::max, Combiner::min})
    b.compare({b.reduce(combiner, any, 0), b.cumulative(combiner, any, 0)});
  b.compare(
      b.sort(any, 0, [&](mlir::ValueRange a) { return Values{ir::precedes(b(a[0]), b(a[1]))}; }));
  b.compare(b.make<ir::TopKOp, 2>(any, n, 0, /*total_order=*/true), OpBatch::exactly);

  const int width = dtypes::bits(dtype);
  for (const DType other : {DType::u2, DType::i4, u8, u32}) {
    const int ratio = dtypes::bits(other) / width;
    const Val cast =
        b.bitcast(b.input(dtype, ratio > 1 ? Shape{n, ratio} : Shape{n}, anyBytes), other);
    b.compare({cast, b.bitcast(b.barrier(cast), dtype)});
  }
  const Dim kept = ir::defineSize(b, "k", b.input(indexDtype, {}, anyBytes), n);
  b.compare(b.sliceAxis(small, 0, 0, kept));
  b.check({0, 1, 7, 67});
}

TEST_CASE("arithmetic leaves the spare bits of a byte clear") {
  const DType dtype = GENERATE(DType::i4, DType::i2, f4e2m1fn);
  const auto context = ir::makeContext();
  const auto module =
      ir::parseProgram(context.get(),
                       fmt::format("func.func @main(%x: !top<{0}[64]>) -> !top<{0}[64]> {{\n"
                                   "%y = top.neg %x : {0}[64]\n return %y : !top<{0}[64]>\n}}",
                                   to_string(dtype)),
                       "test.mlir");
  Random random(1);
  const std::vector arguments{anyBytes(random, {dtype, {64}})};
  const Buffer result = compileFor(*module, Device())(arguments)[0];
  CHECK(std::ranges::max(result.elements<uint8_t>()) == countOf(dtype) - 1);
}

} // namespace
} // namespace top::test
