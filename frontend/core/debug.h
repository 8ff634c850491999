#pragma once

#include <top/array.h>

namespace top::detail {

/// A `check` within a trace that does not keep the program from being exported. The caller makes
/// its floats NaN as well, which is all that is left of the failure there.
void check_unless_exported(const Array& condition, std::string_view message, const Arrays& values);

} // namespace top::detail
