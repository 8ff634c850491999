// Gives every materialised array its memory, before anything runs.
#pragma once

#include "plan/plan.h"

#include <top/runtime/image.h>

#include <deque>

namespace top::ir {
class DataSizes;
}

namespace top::codegen {

/// A piece of memory. Arrays share one when the later is made in place from the earlier.
struct Slot {
  enum class Kind : uint8_t {
    argument, ///< Number `position` of the entry point.
    result,   ///< Likewise.
    constant, ///< The elements of `constant`.
    arena,    ///< At `offset` in the arena.
    frame,    ///< Small, and left to the target's register allocator.
    bound,    ///< A loop says where, in each iteration.
  };
  Kind kind = Kind::arena;
  Dim bytes, offset;
  unsigned position = 0;
  ir::ConstantOp constant;
  /// Null, or the bank that holds its part of the arena.
  Slot* bank = nullptr;

  /// Set when the slot turned out to be another, so that its array is computed where it is wanted.
  Slot* merged = nullptr;
  /// The block that may overwrite it, and the last of that block's steps to read it.
  const BlockPlan* owner = nullptr;
  size_t lastStep = 0;
  /// When it is in use, on a clock that runs through all blocks.
  int64_t begin = 0, end = 0;
  /// The native function that uses it, or `shared`. Only one function can have it in its frame.
  int part = 0;
  static constexpr int shared = -1;

  Slot* root();
};

struct Copy {
  Slot *from, *to;
};

/// How a loop hands one carry from an iteration to the next.
struct Carry {
  enum class Mode : uint8_t {
    inPlace, ///< The body leaves the new value where the old one was.
    copied,  ///< `next` is copied to `current`, which costs nothing in registers.
    swapped, ///< The two exchange memory.
    passed,  ///< The new value is in the memory of carry `source`, which this one takes over.
  };
  Mode mode = Mode::inPlace;
  Slot *current = nullptr, *next = nullptr; ///< As the body sees them.
  Slot *home = nullptr, *spare = nullptr;   ///< Their memory in the first iteration.
  Slot* result = nullptr;                   ///< Where the last value goes.
  /// `passed`: the carry that holds the new value. `swapped`: the one whose memory is free for
  /// the next iteration to write in.
  unsigned source = 0;

  [[nodiscard]] bool moves() const { return mode == Mode::swapped || mode == Mode::passed; }
};

struct StepMemory {
  llvm::SmallVector<Copy, 1> before;
  std::vector<Carry> carries;
  llvm::SmallVector<Slot*, 1> ys; ///< Of a scan: each output's slice in this iteration.
};

struct MemoryPlan {
  std::deque<Slot> slots;
  llvm::DenseMap<mlir::Value, Slot*> arrays;
  llvm::DenseMap<const Step*, StepMemory> steps;
  /// For yielded values that could not be computed in their final place.
  llvm::DenseMap<const BlockPlan*, llvm::SmallVector<Copy, 1>> atEnd;
  Dim arenaBytes;
  /// The end of an arena that is too large for one allocation: `bound` slots, each with its offset.
  std::vector<Slot*> banks;
  std::vector<Donation> donations;

  [[nodiscard]] Slot* slotOf(mlir::Value value) const { return arrays.lookup(value)->root(); }
};

/// A stack is a pointer to its top.
Dim bytesOf(mlir::Type type);

MemoryPlan planMemory(const BlockPlan& function, const Machine& machine);

/// Moves slots from the arena into the memory of results, for the time before those are written.
void lodgeInResults(std::deque<Slot>& slots, const Machine& machine);

/// Sets the arena's size and banks, and the offsets of its slots, overlapping those that are never
/// in use together. A slot whose size comes from data gets room for its bound.
void layOutArena(MemoryPlan& plan, const ir::DataSizes& fromData, const Machine& machine);

} // namespace top::codegen
