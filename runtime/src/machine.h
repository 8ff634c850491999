// What the machine and its control groups allow this process.
#pragma once

#include <cstddef>

namespace top {

std::size_t usable_memory();
int usable_cores();

} // namespace top
