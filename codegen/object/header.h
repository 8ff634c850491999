#pragma once

#include "emit/frames.h"
#include "object/interface.h"

namespace top::codegen::object {

/// The C header of an object whose machine code has these frames.
std::string headerFor(const Interface& interface, const cpu::Target& target, const Frames& frames);

} // namespace top::codegen::object
