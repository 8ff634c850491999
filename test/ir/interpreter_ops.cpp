// Each op against values that follow from its definition.
#include "run_text.h"

#include <catch2/catch.hpp>

namespace top::test {
namespace {

/// In `op`, the operands are %a, %b..., their types {0}, {1}..., and the result's type comes next.
void expect(std::string_view op, const std::vector<std::string_view>& operands,
            std::string_view expected, Tolerance tolerance = {.signed_zeros = true}) {
  std::string text;
  std::vector<std::string> types;
  for (const auto [i, operand] : llvm::enumerate(operands)) {
    text += fmt::format("%{} = top.constant {}\n", static_cast<char>('a' + i), operand);
    types.push_back(typeIn(operand));
  }
  types.resize(5, typeIn(expected));
  text += fmt::format(fmt::runtime("%r = top." + std::string(op)), types[0], types[1], types[2],
                      types[3], types[4]);
  INFO(text);
  CHECK_THAT(difference(resultOf(text, typeIn(expected)), array(expected), tolerance),
             Catch::Equals(""));
}

void expectMap(const std::string& name, const std::vector<std::string_view>& operands,
               std::string_view expected, Tolerance tolerance = {.signed_zeros = true}) {
  const std::string names = std::string("%a, %b, %c").substr(0, (4 * operands.size()) - 2);
  expect(name + " " + names + " : {0} -> {4}", operands, expected, tolerance);
}

TEST_CASE("integer arithmetic wraps and never traps") {
  expectMap("add", {"[127, -128] : i8[2]", "[1, -1] : i8[2]"}, "[-128, 127] : i8[2]");
  expectMap("mul", {"65535 : u16[]", "65535 : u16[]"}, "1 : u16[]");
  const std::vector<std::string_view> pairs{"[7, -7, 5, -9223372036854775808] : i64[4]",
                                            "[-2, 2, 0, -1] : i64[4]"};
  expectMap("div", pairs, "[-3, -3, -1, -9223372036854775808] : i64[4]");
  expectMap("rem", pairs, "[1, -1, 5, 0] : i64[4]");
  expectMap("div", {"[200, 200] : u8[2]", "[0, 7] : u8[2]"}, "[255, 28] : u8[2]");
  expectMap("pow", {"[3, 2, 1, -1, -1, 0, 2] : i8[7]", "[5, -1, -5, -3, -2, 0, 8] : i8[7]"},
            "[-13, 0, 1, -1, 1, 1, 0] : i8[7]");
  expectMap("abs", {"[-128, -3] : i8[2]"}, "[-128, 3] : i8[2]");
  expectMap("sign", {"[-9, 0, 9] : i16[3]"}, "[-1, 0, 1] : i16[3]");
  expectMap("lt", {"[18446744073709551615, 1] : u64[2]", "2 : u64[2]"}, "[false, true] : bool[2]");
  expectMap("clamp", {"[0, 0, 9] : i32[3]", "[-4, 7, 1] : i32[3]", "5 : i32[3]"},
            "[0, 5, 5] : i32[3]");
}

TEST_CASE("bit ops work in the dtype's width") {
  const std::vector<std::string_view> shifts{"[-128, -128, -128, 65] : i8[4]",
                                             "[1, 8, -1, 1] : i8[4]"};
  expectMap("shl", shifts, "[0, 0, 0, -126] : i8[4]");
  expectMap("lshr", shifts, "[64, 0, 0, 32] : i8[4]");
  expectMap("ashr", shifts, "[-64, -1, -1, 32] : i8[4]");
  expectMap("ashr", {"128 : u8[]", "2 : u8[]"}, "224 : u8[]");
  expectMap("popcount", {"[-1, 5] : i16[2]"}, "[16, 2] : i16[2]");
  expectMap("clz", {"[-1, 0, 1] : i16[3]"}, "[0, 16, 15] : i16[3]");
  expectMap("not", {"[true, false] : bool[2]"}, "[false, true] : bool[2]");
}

TEST_CASE("floats keep NaN and the sign of zero") {
  const std::vector<std::string_view> pairs{"[nan, 1.0, 0.0, -0.0] : f32[4]",
                                            "[1.0, nan, -0.0, 0.0] : f32[4]"};
  expectMap("max", pairs, "[nan, nan, 0.0, 0.0] : f32[4]");
  expectMap("min", pairs, "[nan, nan, -0.0, -0.0] : f32[4]");
  expectMap("ne", pairs, "[true, true, false, false] : bool[4]");
  expectMap("sign", {"[-0.0, nan, -3.0] : f16[3]"}, "[-0.0, nan, -1.0] : f16[3]");
  expectMap("rem", {"[-4.0, 5.5] : f64[2]", "2.0 : f64[2]"}, "[-0.0, 1.5] : f64[2]");
  expectMap("round_even", {"[-0.5, 2.5] : f32[2]"}, "[-0.0, 2.0] : f32[2]");
  expectMap("round_away", {"[-0.5, 2.5] : f32[2]"}, "[-1.0, 3.0] : f32[2]");
  expectMap("next_after", {"[0.0, inf, 1.0] : f16[3]", "[-1.0, 0.0, 2.0] : f16[3]"},
            "[0x8001, 65504.0, 0x3C01] : f16[3]");
  expectMap("logaddexp", {"[-inf, inf, 1000.0, nan] : f64[4]", "[-inf, inf, 0.0, 1.0] : f64[4]"},
            "[-inf, inf, 1000.0, nan] : f64[4]");
  // 1 + 2^-53 + 2^-105 rounds up, but down if it is first rounded to 64 bits.
  expectMap("add", {"1.0 : f64[]", "0x3CA0000000000001 : f64[]"}, "1.0000000000000002 : f64[]");
}

// The finite values are from mpmath, at 300 bits.
TEST_CASE("special functions are accurate near their roots and poles, and far out") {
  const Tolerance close{.ulps = 1, .signed_zeros = true};
  expectMap("erf_inv", {"[1.0e-300, 0.3, -0.9, 0.9999999999999999, -0.0, -1.0, 2.0] : f64[7]"},
            "[8.86226925452758e-301, 0.2724627147267543, -1.1630871536766743, "
            "5.8635847487551676, -0.0, -inf, nan] : f64[7]",
            close);
  expectMap("digamma", {"[1.0e-10, 1.0, 1.4616321449683622, -2.5, 1.0e10, inf, -3.0] : f64[7]"},
            "[-10000000000.577215, -0.5772156649015329, -9.241265521729427e-17, "
            "1.103156640645243, 23.025850929890456, inf, nan] : f64[7]",
            close);
  expectMap("zeta",
            {"[2.0, 1.0000001, 40.0, 3.0, 1.0, 2.0, 3.0, 0.5] : f64[8]",
             "[1.0, 3.0, 0.75, -2.25, 5.0, -1.0, -1.0, 1.0] : f64[8]"},
            "[1.6449340668482264, 9999999.071377035, 99437.33224819363, -61.94847488703008, "
            "inf, inf, nan, nan] : f64[8]",
            close);
  expectMap("polygamma",
            {"[1.0, 2.0, 200.0, 0.0, 1.5] : f64[5]", "[0.5, 100.0, 80.0, 1.0, 1.0] : f64[5]"},
            "[4.934802200544679, -0.00010100499983335, -2.589571292426464e-08, "
            "-0.5772156649015329, nan] : f64[5]",
            close);
  const std::string_view points = "[-1.0, 29.0, 31.0, 1.0e300, -inf] : f64[5]";
  expectMap("bessel_i0e", {points},
            "[0.46575960759364043, 0.07440746822222559, 0.07194649669698383, "
            "3.9894228040143264e-151, 0.0] : f64[5]",
            close);
  expectMap("bessel_i1e", {points},
            "[-0.20791041534970844, 0.07311311793938836, 0.07077639283438568, "
            "3.9894228040143264e-151, -0.0] : f64[5]",
            close);
}

TEST_CASE("complex numbers") {
  const Tolerance close{.ulps = 1};
  expectMap("mul", {"(1.0, 2.0) : c64[]", "(3.0, 4.0) : c64[]"}, "(-5.0, 10.0) : c64[]");
  expectMap("div", {"(1.0e300, 1.0e300) : c128[]", "(0.0, 1.0e300) : c128[]"},
            "(1.0, -1.0) : c128[]");
  expectMap("abs", {"(3.0, -4.0) : c64[]"}, "5.0 : f32[]");
  expectMap("sign", {"[(3.0, -4.0), (0.0, 0.0)] : c64[2]"}, "[(0.6, -0.8), (0.0, 0.0)] : c64[2]");
  expectMap("sqrt", {"(-4.0, -0.0) : c64[]"}, "(0.0, -2.0) : c64[]");
  expectMap("complex", {"1.0 : f64[]", "inf : f64[]"}, "(1.0, inf) : c128[]");
  expectMap("lt", {"[(1.0, 9.0), (2.0, 1.0)] : c64[2]", "(2.0, 0.0) : c64[2]"},
            "[true, false] : bool[2]");
  expectMap("log1p", {"(0.0, 1.0e-20) : c128[]"}, "(5.0e-41, 1.0e-20) : c128[]", close);
  expectMap("expm1", {"(0.0, 1.0e-20) : c128[]"}, "(-5.0e-41, 1.0e-20) : c128[]", close);
}

TEST_CASE("conversions round once, and saturate") {
  expectMap("convert", {"[nan, -1.9, 1.0e10, -inf] : f32[4]"}, "[0, -1, 127, -128] : i8[4]");
  expectMap("convert", {"[-1.0, 1.0e30] : f64[2]"}, "[0, 18446744073709551615] : u64[2]");
  expectMap("convert", {"[-1, 256] : i32[2]"}, "[255, 0] : u8[2]");
  expectMap("convert", {"[0, 256] : i32[2]"}, "[false, true] : bool[2]");
  expectMap("convert", {"[(0.0, 1.0), (0.0, 0.0)] : c64[2]"}, "[true, false] : bool[2]");
  // Each is 2^62, plus half a unit in the last place, plus 1.
  expectMap("convert", {"4611686293305294849 : i64[]"}, "0x5E800001 : f32[]");
  expectMap("convert", {"4629700416936869889 : i64[]"}, "0x5E81 : bf16[]");
  expectMap("bitcast", {"1.0 : f32[]"}, "[0, 0, 128, 63] : u8[4]");
  expect("reduce_precision %a exponent 5 mantissa 2 : {0} -> {0}",
         {"[1.125, 1.375, 61440.0, -1.0e-5, nan] : f32[5]"}, "[1.0, 1.5, inf, -0.0, nan] : f32[5]");
}

constexpr std::string_view matrix = "[[1, 2, 3], [4, 5, 6]] : i32[2,3]";

TEST_CASE("layout ops") {
  expect("iota axis 0 : {0}", {}, "[[0.0, 0.0], [1.0, 1.0]] : bf16[2,2]");
  expect("broadcast %a axes [1, 0] : {0} -> {1}", {"[[1], [2]] : i8[2,1]"},
         "[[1, 2], [1, 2], [1, 2]] : i8[3,2]");
  expect("transpose %a [1, 0] : {0} -> {1}", {matrix}, "[[1, 4], [2, 5], [3, 6]] : i32[3,2]");
  expect("reverse %a axes [1, 0] : {0} -> {0}", {matrix}, "[[6, 5, 4], [3, 2, 1]] : i32[2,3]");
  expect("slice %a from [1, 0] to [2, 3] by [1, 2] : {0} -> {1}", {matrix}, "[[4, 6]] : i32[1,2]");
  expect("pad %a, %b low [-1, -1] high [1, 1] interior [0, 1] : {0}, {1} -> {2}",
         {matrix, "9 : i32[]"}, "[[9, 5, 9, 6, 9], [9, 9, 9, 9, 9]] : i32[2,5]");
  expect("pad %a, %b low [1] high [1] interior [3] : {0}, {1} -> {2}", {"[] : i32[0]", "9 : i32[]"},
         "[9, 9] : i32[2]");
  expect("concatenate %a, %b, %c axis 1 : {0}, {1}, {2} -> {3}",
         {"[[7], [8]] : i32[2,1]", "[] : i32[2,0]", matrix},
         "[[7, 1, 2, 3], [8, 4, 5, 6]] : i32[2,4]");
  expect("windows %a strides [2] dilations [3] : {0} -> {1}", {"[0, 1, 2, 3, 4, 5, 6] : i32[7]"},
         "[[0, 3], [2, 5]] : i32[2,2]");
  expect("overlap_add %a strides [2] dilations [1] : {0} -> {1}", {matrix},
         "[1, 2, 7, 5, 6, 0] : i32[6]");
}

TEST_CASE("slices clamp, and scatters drop what does not fit") {
  expect("dynamic_slice %a[%b, %c] : {0} at({1}, {2}) -> {3}",
         {matrix, "-5 : i8[]", "18446744073709551615 : u64[]"}, "[[2, 3]] : i32[1,2]");
  expect("dynamic_update_slice %a[%c, %c], %b : {0} at({2}, {2}), {1}",
         {matrix, "[[8, 9]] : i32[1,2]", "7 : i32[]"}, "[[1, 2, 3], [4, 8, 9]] : i32[2,3]");
  expect("gather %a[%b] <window [0] collapsed [0] indexed [1, 0]> : {0}, {1} -> {2}",
         {matrix, "[[9, 0], [-1, 1], [1, 1]] : i32[3,2]"}, "[[2, 4, 5], [3, 5, 6]] : i32[2,3]");
  expect("gather %a[%b] <collapsed [1] operand_batch [0] index_batch [1] indexed [1]>"
         " : {0}, {1} -> {2}",
         {matrix, "[[[2], [0]]] : u8[1,2,1]"}, "[[3, 4]] : i32[1,2]");
  const std::vector<std::string_view> operands{"[1, 1, 1, 1] : i32[4]",
                                               "[[0], [3], [1], [-1]] : i32[4,1]",
                                               "[[2, 3], [4, 5], [6, 7], [8, 9]] : i32[4,2]"};
  expect("scatter set %a[%b], %c <window [1] indexed [0]> : {0}, {1}, {2}", operands,
         "[2, 6, 7, 1] : i32[4]");
  expect("scatter add %a[%b], %c <window [1] indexed [0]> : {0}, {1}, {2}", operands,
         "[3, 10, 8, 1] : i32[4]");
  expect("scatter_with(%a)[%b](%c) <window [1] indexed [0]> : ({0}), {1}, ({2}) -> {0}"
         " (%old: i32[], %new: i32[]) {{ %s = top.sub %new, %old : i32[] top.yield %s : i32[] }}",
         operands, "[1, 4, 6, 1] : i32[4]");
}

TEST_CASE("reductions") {
  expect("reduce mul %a axes [0] : {0} -> {1}", {matrix}, "[4, 10, 18] : i32[3]");
  expect("reduce max %a axes [0] : {0} -> {1}", {"[] : i8[0]"}, "-128 : i8[]");
  expect("reduce min %a axes [1] : {0} -> {1}", {"[] : f32[2,0]"}, "inf : f32[2]");
  expect("reduce all %a axes [0] : {0} -> {1}", {"[] : bool[0]"}, "true : bool[]");
  expect("reduce all %a axes [0] : {0} -> {1}", {"[7, 13] : u8[2]"}, "5 : u8[]");
  expect("reduce max %a axes [0] : {0} -> {1}", {"[1.0, nan, 2.0] : f32[3]"}, "nan : f32[]");
  // A sum in f16 would stop at 2048.
  expect("reduce add %a axes [0] : {0} -> {1}", {"1.0 : f16[5000]"}, "5000.0 : f16[]");
  expect("cumulative add %a axis 1 reverse : {0}", {matrix}, "[[6, 5, 3], [15, 11, 6]] : i32[2,3]");
  expect("reduce_with(%a) init(%b) axes [0, 1] : ({0}), ({1}) -> {1} (%s: i32[], %x: i32[]) {{"
         " %t = top.mul %s, %b : i32[] %u = top.add %t, %x : i32[] top.yield %u : i32[] }}",
         {matrix, "10 : i32[]"}, "10123456 : i32[]");
  // Sorted by tens, stably.
  expect("sort %a axis 0 : {0} -> {0} (%x: i32[], %y: i32[]) {{ %ten = top.constant 10 : i32[]"
         " %p = top.div %x, %ten : i32[] %q = top.div %y, %ten : i32[]"
         " %less = top.lt %p, %q : i32[] -> bool[] top.yield %less : bool[] }}",
         {"[29, 15, 21, 3, 11] : i32[5]"}, "[3, 15, 11, 29, 21] : i32[5]");
}

TEST_CASE("linear algebra") {
  expect("dot_general %a, %a contract [1] with [1] : {0}, {0} -> {1}", {matrix},
         "[[14, 32], [32, 77]] : i32[2,2]");
  expect("dot_general %a, %a contract [0] with [0] batch [1] with [1] : {0}, {0} -> {1}", {matrix},
         "[17, 29, 45] : i32[3]");
  expect("dot_general %a, %a contract [0] with [0] : {0}, {0} -> {1}", {"[] : f32[0,2]"},
         "0.0 : f32[2,2]");
  expect("convolution %a, %b strides [2] dilations [2] : {0}, {1} -> {2}",
         {"[[[[1, 0], [2, 0], [3, 1], [4, 0], [5, 2]]]] : i32[1,1,5,2]",
          "[[[[1], [0]], [[10], [100]]]] : i32[1,2,2,1]"},
         "[[[[131], [253]]]] : i32[1,1,2,1]");
  expect("cholesky %a : {0}",
         {"[[[4.0, nan], [2.0, 10.0]], [[1.0, 2.0], [2.0, 1.0]]] : f32[2,2,2]"},
         "[[[2.0, 0.0], [1.0, 3.0]], [[nan, 0.0], [nan, nan]]] : f32[2,2,2]");
  expect("cholesky %a : {0}", {"[[(4.0, 0.0), (0.0, 0.0)], [(0.0, 2.0), (10.0, 0.0)]] : c64[2,2]"},
         "[[(2.0, 0.0), (0.0, 0.0)], [(0.0, 1.0), (3.0, 0.0)]] : c64[2,2]");
  const std::vector<std::string_view> system{"[[2.0, 3.0], [1.0, 4.0]] : f64[2,2]",
                                             "[[8.0], [12.0]] : f64[2,1]"};
  expect("triangular_solve %a, %b {{lower}} : {0}, {1}", system, "[[4.0], [2.0]] : f64[2,1]");
  expect("triangular_solve %a, %b {{unit_diagonal}} : {0}, {1}", system,
         "[[-28.0], [12.0]] : f64[2,1]");
}

TEST_CASE("Fourier transforms match their definition at any length") {
  const int64_t n = GENERATE(1, 2, 7, 16, 30);
  Random random(n);
  const Buffer signal = random_buffer(random, spec(f64, {n}));
  const Buffer spectrum = Buffer::allocate(spec(c128, {(n / 2) + 1}));
  for (int64_t k = 0; k < spectrum.size(); ++k) {
    std::complex<double> sum;
    for (int64_t j = 0; j < n; ++j)
      sum += element(signal, j) * std::polar(1.0, -2 * M_PI * static_cast<double>(j * k % n) / n);
    set_element(spectrum, k, sum);
  }
  const std::vector<Buffer> results = runText(fmt::format(R"(
    func.func @main(%x: !top<f64[n]>) -> (!top<{0}>, !top<f64[n]>, !top<f64[n]>) {{
      %half = top.fft rfft %x : f64[n] -> {0}
      %y = top.fft irfft %half : {0} -> f64[n]
      %z = top.convert %x : f64[n] -> c128[n]
      %whole = top.fft fft %z : c128[n] -> c128[n]
      %back = top.fft ifft %whole : c128[n] -> c128[n]
      %w = top.real %back : c128[n] -> f64[n]
      return %half, %y, %w : !top<{0}>, !top<f64[n]>, !top<f64[n]>
    }})",
                                                          "c128[n floordiv 2 + 1]"),
                                              {signal});
  CHECK_THAT(difference(results, std::vector{spectrum, signal, signal}, {.absolute = 1e-14}),
             Catch::Equals(""));
}

} // namespace
} // namespace top::test
