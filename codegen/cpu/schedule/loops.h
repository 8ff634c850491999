#pragma once

#include "cpu/schedule/context.h"

namespace top::codegen::cpu {

/// Statements in loops whose order is still open.
struct Loops {
  struct Loop {
    Dim count;
    double trips = 0; ///< The likely count.
    bool sequential = false;
  };
  /// Counter i runs from 0 to `loops[i].count`.
  llvm::SmallVector<Loop, 4> loops;
  /// The nest's loop variables in terms of the counters.
  Index variables;
  llvm::SmallVector<Statement, 2> statements;

  /// Adds a loop and returns its counter.
  Dim add(Dim count, double trips, bool sequential = false) {
    if (count == 1) return 0;
    loops.push_back({count, trips, sequential});
    return counterSymbol(loops.size() - 1);
  }
};

/// A loop whose variable is divided by at most this runs as two loops.
inline constexpr int64_t mostPeriod = 4;

/// `layouts` has the arrays that the statements load.
LoopSchedule scheduleLoops(const Loops& loops, const Context& context, const Layouts& layouts,
                           const Forwarded& forwarded = Forwarded());

} // namespace top::codegen::cpu
