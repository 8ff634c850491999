#include "helpers.h"

#include <top/runtime/elements.h>
#include <top/runtime_c.h>

#include <cfloat>

using namespace top;

TEST_CASE("dtypes keep the numbers that compiled modules and the C interface hold") {
  const std::pair<const char*, top_dtype> released[] = {
      {"bool", TOP_BOOL}, {"i8", TOP_I8},     {"i16", TOP_I16},   {"i32", TOP_I32},
      {"i64", TOP_I64},   {"u8", TOP_U8},     {"u16", TOP_U16},   {"u32", TOP_U32},
      {"u64", TOP_U64},   {"f16", TOP_F16},   {"bf16", TOP_BF16}, {"f32", TOP_F32},
      {"f64", TOP_F64},   {"c64", TOP_C64},   {"c128", TOP_C128}, {"q8_0", TOP_Q8_0},
      {"q8_1", TOP_Q8_1}, {"q4_0", TOP_Q4_0}, {"q4_k", TOP_Q4_K}, {"q6_k", TOP_Q6_K}};
  for (int number = 0; const auto& [name, in_c] : released) {
    CHECK(static_cast<int>(in_c) == number);
    CHECK(parse_dtype(name) == static_cast<DType>(number++));
  }
}

TEST_CASE("the C interface numbers the narrow dtypes as C++ does") {
  const std::pair<const char*, top_dtype> narrow[] = {{"f8e4m3fn", TOP_F8E4M3FN},
                                                      {"f8e5m2", TOP_F8E5M2},
                                                      {"f8e4m3fnuz", TOP_F8E4M3FNUZ},
                                                      {"f8e5m2fnuz", TOP_F8E5M2FNUZ},
                                                      {"f8e4m3b11fnuz", TOP_F8E4M3B11FNUZ},
                                                      {"f8e4m3", TOP_F8E4M3},
                                                      {"f8e3m4", TOP_F8E3M4},
                                                      {"f8e8m0fnu", TOP_F8E8M0FNU},
                                                      {"f8e5m3fnu", TOP_F8E5M3FNU},
                                                      {"f6e2m3fn", TOP_F6E2M3FN},
                                                      {"f6e3m2fn", TOP_F6E3M2FN},
                                                      {"f4e2m1fn", TOP_F4E2M1FN},
                                                      {"i4", TOP_I4},
                                                      {"u4", TOP_U4},
                                                      {"i2", TOP_I2},
                                                      {"u2", TOP_U2}};
  for (const auto& [name, in_c] : narrow) CHECK(parse_dtype(name) == static_cast<DType>(in_c));
}

TEST_CASE("each name of a dtype leads back to it") {
  using dtypes::Info;
  for (const Info& row : dtypes::table) {
    CAPTURE(row.name);
    const auto check = [&](auto... columns) {
      CHECK(((!(row.*columns) || dtypes::find(columns, row.*columns) == row.dtype) && ...));
    };
    check(&Info::npy, &Info::safetensors, &Info::mlir, &Info::gguf, &Info::jax, &Info::cublas,
          &Info::rocblas);
    if (!is_quantized(row.dtype))
      CHECK(dtypes::visit(row.dtype, [](auto value) { return sizeof value; }) ==
            itemsize(row.dtype));
  }
  CHECK_FALSE(dtypes::find(&Info::npy, ""));
  CHECK_ERROR(dtypes::visit(q4_0, [](auto) {}), dtype_mismatch, "no single elements");
}

TEST_CASE("the limits of floats follow from their widths") {
  const auto all = [](DType type) {
    const dtypes::Limits limits = dtypes::limits(type);
    return std::array{limits.epsilon, limits.smallest, limits.largest};
  };
  CHECK(all(f16) == std::array{0x1p-10, 0x1p-14, 65504.0});
  CHECK(all(bf16) == std::array{0x1p-7, 0x1p-126, 0x1.fep127});
  CHECK(all(f8e4m3fn) == std::array{0x1p-3, 0x1p-6, 448.0});
  CHECK(all(f8e8m0fnu) == std::array{1.0, 0x1p-127, 0x1p127});
  CHECK(all(f8e5m3fnu) == std::array{0x1p-3, 0x1p-14, 114688.0});
  CHECK(all(f32) == std::array<double, 3>{FLT_EPSILON, FLT_MIN, FLT_MAX});
  CHECK(all(f64) == std::array{DBL_EPSILON, DBL_MIN, DBL_MAX});
  CHECK_ERROR(dtypes::limits(i32), dtype_mismatch, "needs a floating-point dtype");
}
