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
  CHECK(all(f32) == std::array<double, 3>{FLT_EPSILON, FLT_MIN, FLT_MAX});
  CHECK(all(f64) == std::array{DBL_EPSILON, DBL_MIN, DBL_MAX});
  CHECK_ERROR(dtypes::limits(i32), dtype_mismatch, "needs a floating-point dtype");
}
