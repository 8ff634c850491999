#pragma once

#include <string>
#include <string_view>

namespace top::codegen::cpu {

/// Links the bytes of one ELF object into those of a shared object. Threads may call this at once.
std::string linkSharedObject(std::string_view object);

} // namespace top::codegen::cpu
