#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <string>

namespace top::codegen::cpu {

/// Links the bytes of ELF objects into those of a shared object. Threads may call this at once.
std::string linkSharedObject(llvm::ArrayRef<std::string> objects);

} // namespace top::codegen::cpu
