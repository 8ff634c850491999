#pragma once

#include "api.h"

#include <top/dtype.h>

namespace top::pjrt {

/// Throws for a type that Top lacks.
DType dtype_of(PJRT_Buffer_Type type);
PJRT_Buffer_Type element_type_of(DType dtype);

} // namespace top::pjrt
