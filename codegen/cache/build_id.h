#pragma once

#include <string>

namespace top::codegen::cache {

/// Bytes that differ between any two builds of the compiler that this process runs.
const std::string& buildId();

} // namespace top::codegen::cache
