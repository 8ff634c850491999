#include "inputs.h"

using namespace top;

namespace {

class Conversion : public test::Files {
public:
  /// The literal, saved in a file and given to an argument of that dtype.
  std::string as(DType type, const std::string& literal) {
    const Signature signature{{{"x", {type, parse_literal(literal).shape()}}}};
    const std::vector words{single("a.npy", literal)};
    return test::describe(read_inputs(signature, words).at(0));
  }
};

std::string literal(const char* text) { return test::describe(parse_literal(text)); }

} // namespace

TEST_CASE_METHOD(Conversion, "NumPy's default types become the argument's") {
  CHECK(as(f32, "5xf64=0.1,-inf,nan,1e-60,3.4028235e38") ==
        literal("5xf32=0.1,-inf,nan,0,3.4028235e38"));
  CHECK(as(f16, "2xf64=65519,-0.1") == literal("2xf16=65504,-0.1"));
  // Rounding through f32 would give 1.
  CHECK(as(bf16, "f64=1.0039062500001") == literal("bf16=1.0078125"));
  CHECK(as(c64, "2xc128=0.1-2j,3j") == literal("2xc64=0.1-2j,3j"));
  CHECK(as(c128, "f64=0.1") == literal("c128=0.1"));
  CHECK(as(i32, "2xi64=-2147483648,2147483647") == "i32[2] [-2147483648, 2147483647]");
  CHECK(as(u32, "2xi64=0,4294967295") == "u32[2] [0, 4294967295]");
  CHECK(as(i8, "u64=127") == "i8[] 127");
  CHECK(as(f32, "3xi64=1,-16777216,-9223372036854775808") ==
        literal("3xf32=1,-16777216,-9223372036854775808"));
  CHECK(as(f8e4m3fn, "3xf64=0.3,-464,nan") == "f8e4m3fn[3] [0.3125, -448, nan]");
  CHECK(as(DType::i4, "2xi64=-8,7") == "i4[2] [-8, 7]");
  CHECK(as(c64, "i64=-2") == literal("c64=-2"));
  CHECK(as(f32, "0x2xf64=") == "f32[0,2] []");
}

TEST_CASE_METHOD(Conversion, "a value that does not fit is an error") {
  CHECK_ERROR(as(i32, "2x3xi64=0,0,0,0,0,2147483648"), invalid_argument,
              "a.npy: argument 0 (x): the value 2147483648 at [1,2] is out of the range of i32");
  CHECK_ERROR(as(i8, "i64=-129"), invalid_argument, "the value -129 is out of the range of i8");
  CHECK_ERROR(as(u64, "i64=-1"), invalid_argument, "out of the range of u64");
  CHECK_ERROR(as(i64, "u64=9223372036854775808"), invalid_argument, "out of the range of i64");
  CHECK_ERROR(as(f32, "f64=-3.5e38"), invalid_argument, "out of the range of f32");
  CHECK_ERROR(as(f16, "f64=65520"), invalid_argument, "out of the range of f16");
  CHECK_ERROR(as(f8e4m3fn, "f64=465"), invalid_argument, "out of the range of f8e4m3fn");
  CHECK_ERROR(as(f4e2m1fn, "f64=nan"), invalid_argument, "out of the range of f4e2m1fn");
  CHECK_ERROR(as(DType::u2, "i64=4"), invalid_argument, "out of the range of u2");
  CHECK_ERROR(as(c64, "c128=1+1e39j"), invalid_argument, "out of the range of c64");
  CHECK_ERROR(as(f32, "i64=16777217"), invalid_argument, "16777217 is not exact in f32");
  CHECK_ERROR(as(f64, "u64=18446744073709551615"), invalid_argument, "not exact in f64");
  CHECK_ERROR(as(f16, "i64=100000"), invalid_argument, "not exact in f16");
}

TEST_CASE_METHOD(Conversion, "no other type is converted, and no literal") {
  CHECK_ERROR(as(i32, "f64=1.5"), dtype_mismatch, "expected i32[], given f64[]");
  CHECK_ERROR(as(bool_, "i64=1"), dtype_mismatch, "given i64[]");
  CHECK_ERROR(as(f32, "c128=1"), dtype_mismatch, "given c128[]");
  CHECK_ERROR(as(f64, "f32=1"), dtype_mismatch, "given f32[]");
  CHECK_ERROR(as(q8_0, "32xf64=1"), dtype_mismatch, "given f64[32]");
  CHECK_ERROR(test::match(test::scalars({"x"}), {"i64=1"}), dtype_mismatch, "given i64[]");
}
