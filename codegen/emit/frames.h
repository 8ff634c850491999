// What machine code takes from the stack.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace llvm {
class Pass;
} // namespace llvm

namespace top::codegen {

struct Frame {
  uint64_t bytes = 0;
  std::set<std::string> callees;
};
/// By the names of their functions.
using Frames = std::map<std::string, Frame>;

/// A pass for the end of code generation.
llvm::Pass* createFrameRecorder(Frames& frames);

/// The most stack that a call of `function` takes. A callee from elsewhere counts as `unknown`.
uint64_t stackBytes(const Frames& frames, const std::string& function, uint64_t unknown);

} // namespace top::codegen
