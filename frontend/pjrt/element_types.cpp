#include "element_types.h"

#include <top/error.h>
#include <top/format.h>

#include <algorithm>

namespace top::pjrt {
namespace {

/// As MLIR spells them, in the order of `PJRT_Buffer_Type`.
constexpr std::string_view spellings[] = {
    "invalid",      "i1",     "i8",       "i16",           "i32",
    "i64",          "ui8",    "ui16",     "ui32",          "ui64",
    "f16",          "f32",    "f64",      "bf16",          "complex<f32>",
    "complex<f64>", "f8E5M2", "f8E4M3FN", "f8E4M3B11FNUZ", "f8E5M2FNUZ",
    "f8E4M3FNUZ",   "i4",     "ui4",      "token",         "i2",
    "ui2",          "f8E4M3", "f8E3M4",   "f8E8M0FNU",     "f4E2M1FN",
    "si1",          "ui1",    "f6E2M3FN", "f6E3M2FN"};
static_assert(std::size(spellings) == PJRT_Buffer_Type_F6E3M2FN + 1);

} // namespace

DType dtype_of(PJRT_Buffer_Type type) {
  const auto number = static_cast<std::size_t>(type);
  const std::string_view spelling = number < std::size(spellings) ? spellings[number] : "unknown";
  if (const std::optional<DType> dtype = dtypes::find(&dtypes::Info::mlir, spelling)) return *dtype;
  throw Error(ErrorKind::unsupported, fmt::format("Top has no arrays of {} elements", spelling));
}

PJRT_Buffer_Type element_type_of(DType dtype) {
  return static_cast<PJRT_Buffer_Type>(std::ranges::find(spellings, dtypes::info(dtype).mlir) -
                                       spellings);
}

} // namespace top::pjrt
