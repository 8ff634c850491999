// The code that an object has in place of the runtime. An entry point is emitted as for a module,
// and gets its `abi::Call` from a C function that builds one on the stack. LLVM inlines the one
// into the other, and then the `Call` is mostly gone.
#pragma once

#include "cpu/emitter.h"
#include "emit/llvm_code.h"
#include "object/interface.h"

namespace top::codegen::object {

/// Comes before the entry points are emitted.
void emitServices(cpu::Unit& unit, const ObjectOptions& options);
/// Comes after them. `constants` may be null.
void emitFunctions(cpu::Unit& unit, const Interface& interface, const Buffer& constants);
/// Gives the lowered functions the names that the header declares.
void exportFunctions(LlvmCode& code, const Interface& interface, const cpu::Target& target);

} // namespace top::codegen::object
