// The expansions that have one right answer: integer ops, roundings and conversions.
#include "scalar/harness.h"
#include "support/buffers.h"

#include <bit>
#include <cmath>

namespace top::test {
namespace {

using Real = long double;
using ir::Elementwise;
using Bits = std::vector<uint64_t>;
constexpr Real infinity = std::numeric_limits<Real>::infinity();
constexpr Real undefined = std::numeric_limits<Real>::quiet_NaN();
constexpr std::array realDtypes{bool_, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64};

int widthOf(DType dtype) { return dtype == bool_ ? 1 : 8 * static_cast<int>(itemsize(dtype)); }
uint64_t maskOf(DType dtype) { return ~uint64_t{0} >> (64 - widthOf(dtype)); }

uint64_t nearest(DType dtype, Real value) {
  if (dtype == bool_) return value != 0 ? 1 : 0;
  if (is_floating(dtype)) return encode(dtype, value);
  if (std::isnan(value)) return 0;
  if (is_unsigned(dtype)) return static_cast<uint64_t>(std::clamp<Real>(value, 0, maskOf(dtype)));
  const Real largest = maskOf(dtype) >> 1;
  return static_cast<uint64_t>(static_cast<int64_t>(std::clamp(value, -largest - 1, largest))) &
         maskOf(dtype);
}

/// The ends of every dtype's range, its ties, and their neighbours.
Bits edgesOf(DType dtype) {
  Bits edges{nearest(dtype, undefined), nearest(dtype, infinity), nearest(dtype, -infinity), 0,
             nearest(dtype, -0.L)};
  for (const int exponent : {-149, -134, -133, -126, -25, -24, -15, -14, -1, 0,  1,  6,  7,  8,
                             15,   16,   23,   24,   30,  31,  32,  52,  53, 62, 63, 64, 127})
    for (const Real mantissa : {1.L, 1.5L, 1 + 0x1p-8L, 1 + 0x3p-8L, 1 + 0x1p-11L, 1 + 0x3p-11L,
                                1 + 0x1p-24L, 2 - 0x1p-8L, 2 - 0x1p-11L})
      for (const int sign : {1, -1})
        for (const int step : {-1, 0, 1})
          edges.push_back((nearest(dtype, sign * std::ldexp(mantissa, exponent)) + step) &
                          maskOf(dtype));
  return edges;
}

/// Describes the first element that differs. Any NaN matches any other.
std::string mismatch(DType dtype, const Bits& actual, llvm::function_ref<uint64_t(size_t)> expected,
                     std::span<const Bits> operands) {
  for (size_t i = 0; i < actual.size(); ++i) {
    const uint64_t wanted = expected(i) & maskOf(dtype);
    if (actual[i] != wanted &&
        !(std::isnan(decode(dtype, actual[i])) && std::isnan(decode(dtype, wanted))))
      return fmt::format("{:#x}, {:#x} give {:#x}, not {:#x}", operands.front()[i],
                         operands.back()[i], actual[i], wanted);
  }
  return "";
}

std::array<Bits, 2> allPairs(const Bits& values) {
  std::array<Bits, 2> pairs;
  for (const uint64_t x : values) {
    pairs[0].insert(pairs[0].end(), values.size(), x);
    pairs[1].insert(pairs[1].end(), values.begin(), values.end());
  }
  return pairs;
}

uint64_t integerResult(Elementwise kind, DType dtype, uint64_t a, uint64_t b) {
  const Real x = decode(dtype, a);
  const Real y = decode(dtype, b);
  const auto width = static_cast<uint64_t>(widthOf(dtype));
  const auto wrap = [](Real value) {
    return static_cast<uint64_t>(static_cast<__int128_t>(value));
  };
  switch (kind) {
  case Elementwise::div: return b == 0 ? ~uint64_t{0} : wrap((x - std::fmod(x, y)) / y);
  case Elementwise::rem: return b == 0 ? a : wrap(std::fmod(x, y));
  case Elementwise::max: return x < y ? b : a;
  case Elementwise::min: return x < y ? a : b;
  case Elementwise::abs: return wrap(std::abs(x));
  case Elementwise::sign: return wrap(std::clamp(x, -1.L, 1.L));
  case Elementwise::le: return x <= y ? 1 : 0;
  case Elementwise::gt: return x > y ? 1 : 0;
  case Elementwise::shl: return b < width ? a << b : 0;
  case Elementwise::lshr: return b < width ? a >> b : 0;
  case Elementwise::ashr: return llvm::SignExtend64(a, width) >> std::min(b, width - 1);
  case Elementwise::popcount: return std::popcount(a);
  case Elementwise::clz: return width - std::bit_width(a);
  default: break;
  }
  if (y < 0) return std::abs(x) == 1 ? wrap(std::pow(x, y)) : 0;
  uint64_t power = 1;
  for (int bit = 63; bit >= 0; --bit) power *= power * (((b >> bit) & 1) != 0 ? a : 1);
  return power;
}

Real floatResult(Elementwise kind, DType dtype, Real x, Real y) {
  const bool ordered = x < y || (x == y && std::signbit(x));
  switch (kind) {
  case Elementwise::max:
    return std::isunordered(x, y) ? undefined : std::array{x, y}[ordered ? 1 : 0];
  case Elementwise::min:
    return std::isunordered(x, y) ? undefined : std::array{x, y}[ordered ? 0 : 1];
  case Elementwise::sign: return x == 0 || std::isnan(x) ? x : std::copysign(1.L, x);
  case Elementwise::round_away: return std::round(x);
  case Elementwise::round_even: return std::nearbyint(x);
  default:
    return dtype == f32 ? std::nexttoward(static_cast<float>(x), y)
                        : std::nexttoward(static_cast<double>(x), y);
  }
}

} // namespace

TEST_CASE("conversions round once and saturate") {
  for (const Machine& machine : machines()) {
    ScalarKernels kernels(machine);
    for (const DType from : realDtypes)
      for (const DType to : realDtypes)
        kernels.add({from}, to, [&](auto& lowering, auto& builder, auto x) {
          return lowering.convert(builder, x[0], from, to);
        });
    size_t kernel = 0;
    for (const DType from : realDtypes) {
      const std::array operands{edgesOf(from)};
      for (const DType to : realDtypes) {
        const auto expected = [&](size_t i) {
          const uint64_t bits = operands[0][i];
          if (!is_integer(from) || !is_integer(to)) return nearest(to, decode(from, bits));
          return is_signed(from) ? static_cast<uint64_t>(llvm::SignExtend64(bits, widthOf(from)))
                                 : bits;
        };
        INFO(to_string(from) << " to " << to_string(to) << " on " << machine.arch);
        CHECK(mismatch(to, kernels.run(kernel++, operands), expected, operands) == "");
      }
    }
  }
}

TEST_CASE("integer ops are defined for all operands") {
  using enum Elementwise;
  const std::array kinds{div, rem, pow, max,  min,  abs,      sign,
                         le,  gt,  shl, lshr, ashr, popcount, clz};
  const std::array dtypes{i8, u16, i32, u32, i64, u64};
  ScalarKernels kernels({"native", 4});
  for (const DType dtype : dtypes)
    for (const Elementwise kind : kinds) kernels.add(kind, dtype);
  size_t kernel = 0;
  for (const DType dtype : dtypes) {
    Bits values{maskOf(dtype) >> 1, (maskOf(dtype) >> 1) + 1};
    for (const int value : {0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 65, -1, -2, -3, -64})
      values.push_back(value & maskOf(dtype));
    const std::array operands = allPairs(values);
    for (const Elementwise kind : kinds) {
      const auto expected = [&](size_t i) {
        return integerResult(kind, dtype, operands[0][i], operands[1][i]);
      };
      INFO(ir::stringifyElementwise(kind).str() << ' ' << to_string(dtype));
      CHECK(mismatch(dtype, kernels.run(kernel++, operands), expected, operands) == "");
    }
  }
}

TEST_CASE("exact float ops keep NaN and the sign of zero") {
  using enum Elementwise;
  const DType dtype = GENERATE(f32, f64);
  const std::array kinds{max, min, sign, round_away, round_even, next_after};
  ScalarKernels kernels({"native", 4});
  for (const Elementwise kind : kinds) kernels.add(kind, dtype);
  Bits values{1, encode(dtype, 0.5) - 1, encode(dtype, infinity) - 1};
  for (const Real a : {0.L, 0.25L, 0.5L, 1.5L, 2.5L, 0x1p23L - 0.5L, 0x1p23L + 1, 0x1p52L + 1,
                       infinity, undefined})
    values.insert(values.end(), {encode(dtype, a), encode(dtype, -a)});
  const std::array operands = allPairs(values);
  for (auto [kernel, kind] : llvm::enumerate(kinds)) {
    const auto expected = [&](size_t i) {
      return encode(dtype, floatResult(kind, dtype, decode(dtype, operands[0][i]),
                                       decode(dtype, operands[1][i])));
    };
    INFO(ir::stringifyElementwise(kind).str() << ' ' << to_string(dtype));
    CHECK(mismatch(dtype, kernels.run(kernel, operands), expected, operands) == "");
  }
}

TEST_CASE("reducing to the precision of f16 is converting to it, without subnormals") {
  const DType dtype = GENERATE(f32, f64);
  ScalarKernels kernels({"native", 4});
  kernels.add({dtype}, dtype, [&](auto& lowering, auto& builder, auto x) {
    return lowering.reducePrecision(builder, x[0], dtype, 5, 10);
  });
  const std::array operands{edgesOf(dtype)};
  const auto expected = [&](size_t i) {
    const Real x = decode(dtype, operands[0][i]);
    return encode(dtype, std::abs(x) < 0x1p-14 - 0x1p-26 ? x * 0 : decode(f16, encode(f16, x)));
  };
  CHECK(mismatch(dtype, kernels.run(0, operands), expected, operands) == "");
}

TEST_CASE("powers and roots that can be exact are") {
  const DType dtype = GENERATE(f32, f64);
  for (const Machine& machine : machines()) {
    ScalarKernels kernels(machine);
    const size_t power = kernels.add(Elementwise::pow, dtype);
    const size_t root = kernels.add(Elementwise::cbrt, dtype);
    std::array<Bits, 2> operands;
    std::array<Bits, 1> cubes;
    for (int base = -250; base <= 250; ++base) {
      operands[0].push_back(encode(dtype, base));
      operands[1].push_back(encode(dtype, 3));
      cubes[0].push_back(encode(dtype, base * base * base));
    }
    CHECK(kernels.run(power, operands) == cubes[0]);
    CHECK(kernels.run(root, cubes) == operands[0]);
  }
}

TEST_CASE("exp2 and log2 are exact at each power of two") {
  const auto [dtype, lowest, highest] =
      GENERATE(table<DType, int, int>({{f32, -149, 127}, {f64, -1074, 1023}}));
  std::array<Bits, 1> exponents;
  std::array<Bits, 1> powers;
  for (int n = lowest; n <= highest; ++n) {
    exponents[0].push_back(encode(dtype, n));
    powers[0].push_back(encode(dtype, std::ldexp(1.L, n)));
  }
  for (const Machine& machine : machines()) {
    ScalarKernels kernels(machine);
    const size_t up = kernels.add(Elementwise::exp2, dtype);
    const size_t down = kernels.add(Elementwise::log2, dtype);
    CHECK(kernels.run(up, exponents) == powers[0]);
    CHECK(kernels.run(down, powers) == exponents[0]);
  }
}

// The sweep cannot judge these points: long double cancels there too, or they are never drawn.
TEST_CASE("the hardest arguments keep their relative accuracy") {
  struct Point {
    Elementwise kind;
    double x;
    double expected; ///< From mpmath.
  };
  const std::vector<Point> points{
      {Elementwise::cos, 5.319372648326541e+255, -4.687165924254628e-19},
      {Elementwise::tan, 5.319372648326541e+255, -2.133485385753704e+18},
      {Elementwise::sin, 91.106186954104, -1.2379612731767154e-18},
      {Elementwise::cos, 45.553093477052, -6.189806365883577e-19},
      {Elementwise::sin, 642615.9188844458, 8.859201669192259e-17},
      {Elementwise::cos, 14461176.67027838, -1.6985038298986004e-18},
      {Elementwise::digamma, 1.4616321449683622, -9.241265521729427e-17},
      {Elementwise::digamma, 1.4616321449683625, 1.2245374622004068e-16},
      {Elementwise::digamma, -0.50408300826445, 4.8706231596890656e-14},
      {Elementwise::digamma, -1.573498473162, 3.8808702341974975e-12},
      {Elementwise::digamma, -99.8095365, 6.803047307651664e-08},
      {Elementwise::lgamma, -2.4570247382208, 7.292550612674704e-16},
      {Elementwise::lgamma, -2.74768264672741, -4.927502643424941e-15},
      {Elementwise::lgamma, -3.9552942848586, 4.5604496724780706e-14},
  };
  for (const Machine& machine : machines()) {
    ScalarKernels kernels(machine);
    for (const Point& point : points) kernels.add(point.kind, f64);
    for (auto [kernel, point] : llvm::enumerate(points)) {
      const std::array operands{Bits{encode(f64, point.x)}};
      const auto actual = static_cast<double>(decode(f64, kernels.run(kernel, operands)[0]));
      INFO(ir::stringifyElementwise(point.kind).str()
           << " at " << point.x << " on " << machine.arch);
      CHECK_THAT(actual, Catch::WithinULP(point.expected, 2));
    }
  }
}

} // namespace top::test
