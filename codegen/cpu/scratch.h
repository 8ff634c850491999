#pragma once

#include "cpu/emitter.h"

namespace top::codegen::cpu {

/// Hands out the running thread's scratch memory like a stack, and notes the most in use.
class Scratch {
public:
  Scratch(Emitter& emitter, mlir::Value base, Dim& peak)
      : emitter_(emitter), base_(base), peak_(peak) {}

  /// `bytes` depends on sizes alone. A copy of this object gives back what it took when it ends.
  mlir::Value take(Dim bytes) {
    const mlir::Value memory = emitter_.address(base_, used_);
    used_ += roundUp(bytes, emitter_.unit.target.alignment());
    peak_ = Dim::max(peak_, used_);
    return memory;
  }

private:
  Emitter& emitter_;
  mlir::Value base_;
  Dim& peak_;
  Dim used_;
};

} // namespace top::codegen::cpu
