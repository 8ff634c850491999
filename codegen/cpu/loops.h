#pragma once

#include "cpu/body.h"
#include "cpu/schedule/schedule.h"

namespace top::codegen::cpu {

/// `targets` are the addresses that the statements store to.
void emitLoops(const LoopSchedule& schedule, mlir::ValueRange targets, Body& body);

/// Emits `body` in the loop, with the loop's symbols defined.
void emitOuterLoop(const OuterLoop& loop, Emitter& emitter, llvm::function_ref<void()> body);

} // namespace top::codegen::cpu
