// Loop nests as the CPU runs them: on one tile, in a chosen order, with one loop in vectors.
#pragma once

#include "cpu/body.h"

namespace top::codegen::cpu {

inline Dim counterSymbol(unsigned number) { return symbolOf(Family::schedule, number); }

/// `base[offset] = value`, with an offset in terms of the nest's loop variables or the counters.
struct Statement {
  mlir::Value base; ///< Null for a value that is only computed.
  Dim offset;
  const Node* value = nullptr;
  const Node* guard = nullptr;
  /// Anything but `set` combines the value over the counters that the offset lacks.
  ir::Combiner combiner = ir::Combiner::set;
  /// Whether the combination starts from what is in memory, rather than from the identity.
  bool continues = false;
  /// A sum of f32 values that is kept in f64 wherever it goes through memory.
  bool widens = false;
  /// As in `Output`.
  bool mayFuse = true;
};

struct Loop {
  Dim count;
  double trips = 0; ///< The likely count.
  bool sequential = false;
};

struct Loops {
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

/// Reductions no longer than this run innermost, in registers, whatever their stride.
inline constexpr int shortReduction = 32;

/// A loop whose variable is divided by at most this runs as two loops.
inline constexpr int64_t mostPeriod = 4;

struct Schedule {
  struct Level {
    unsigned counter = 0;
    Dim count;
    bool unrolled = false;
  };
  /// Outermost first. A counter that is not here was merged into the next, and stays at 0.
  llvm::SmallVector<Level, 4> levels;
  /// The counter that runs `lanes` iterations at once, if `lanes` is more than 1.
  unsigned vectorCounter = 0;
  int lanes = 1;
  /// What one register holds, where `lanes` fills several.
  int registerLanes = 1;
  /// Loads that are strided across the lanes but contiguous along the innermost loop, which
  /// therefore runs `lanes` iterations at a time.
  llvm::SmallVector<const Node*, 1> transposed;
  /// For each statement, the counters that it combines over.
  llvm::SmallVector<LoopSet, 2> reduced;
};

Schedule chooseSchedule(const Loops& loops, const Body& body);
void emitLoops(const Loops& loops, Body& body);

/// The part of a nest that one tile covers.
struct Box {
  Index begins, counts;
  llvm::SmallVector<double, 4> trips;

  /// This box, with the whole of those among `extents` that come after its own loops.
  [[nodiscard]] Box extended(llvm::ArrayRef<Dim> extents) const;
};

} // namespace top::codegen::cpu
