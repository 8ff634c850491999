// What the schedules share, and the schedules themselves.
#pragma once

#include "gpu/thread.h"

#include <bit>
#include <cmath>

namespace top::codegen::gpu {

/// The most terms that one thread combines in a row, since the error of a sum grows with them.
inline constexpr int64_t longestChain = 1024;

inline int64_t powerOfTwoAtMost(double value) {
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::clamp(value, 1.0, 0x1p60))));
}
inline int64_t powerOfTwoAtLeast(double value) {
  const int64_t power = powerOfTwoAtMost(value);
  return static_cast<double>(power) < value ? 2 * power : power;
}

/// Collects the launches of one kernel, and hands out its scratch memory.
class Launcher {
public:
  Launcher(const Kernel& kernel, DeviceUnit& unit, const Machine& machine);
  Schedule finish() && { return std::move(schedule_); }

  const Kernel& kernel;
  const Machine& machine;
  const GpuTarget& target;
  NodePool& pool;

  /// The size of workgroup for this many iterations. The default gives the largest.
  [[nodiscard]] int64_t threadsFor(double iterations = HUGE_VAL) const;
  Word addressOf(mlir::Value array);
  /// A new array in scratch memory.
  mlir::Value temporary(DType dtype, llvm::ArrayRef<Dim> shape);
  /// Whether the array is one of the kernel's locals, and only these nests use it.
  [[nodiscard]] bool isPrivate(mlir::Value array, llvm::ArrayRef<Nest> nests) const;

  /// What a function would take, which is not kept.
  Effort measure(int64_t threads, llvm::function_ref<void(Thread&)> body);
  /// The most iterations of all loops in one evaluation of the nest's statements.
  double tripsOf(const Nest& nest);
  /// How many of its iterations a thread may run in one launch: at most `longestChain`.
  int64_t chainOf(const Nest& nest);

  /// Emits a function. `body` may be called twice.
  Launch build(llvm::StringRef schedule, int64_t threads, Dim blocks,
               llvm::function_ref<void(Thread&)> body);
  void add(Launch launch);
  void launch(llvm::StringRef schedule, int64_t threads, Dim blocks,
              llvm::function_ref<void(Thread&)> body, std::string choices = {}) {
    Launch launch = build(schedule, threads, blocks, body);
    launch.choices = std::move(choices);
    add(std::move(launch));
  }
  /// A function with a thread for each number below `count`.
  Launch buildForEach(llvm::StringRef schedule, Dim count,
                      llvm::function_ref<void(Thread&, Dim)> body);
  /// What `launches` adds runs only in calls where `condition` is 1 rather than 0.
  void onlyIf(Dim condition, llvm::function_ref<void()> launches);
  /// What `otherwise` launches runs only if the vendor's library declines the product.
  void tryLibrary(const LibraryProduct& product, llvm::function_ref<void()> otherwise);

private:
  Dim takeScratch(mlir::Value array);

  DeviceUnit& unit_;
  Schedule schedule_;
  Dim condition_ = 1;
  llvm::DenseMap<mlir::Value, Dim> scratch_;
};

/// An element that a nest loads or stores.
struct Access {
  mlir::Value array;
  Dim offset;
  const Node* load = nullptr; ///< Null for a store.

  /// Whether the loop steps through neighbouring elements, forwards or backwards.
  [[nodiscard]] bool runsAlong(unsigned loop) const;
};
llvm::SmallVector<Access> accessesOf(llvm::ArrayRef<const Node*> nodes);
llvm::SmallVector<Access> accessesOf(const Nest& nest, const NodePool& pool);
/// Splits a nest whose reductions run along different loops. Its stores stay with the last part,
/// since they may overwrite what it reads.
void addByPattern(const Nest& nest, const NodePool& pool, std::vector<Nest>& nests);
/// Roughly the instructions of one iteration.
int costOf(const Nest& nest, const NodePool& pool);

// Plain nests, whose reductions each run along the same loops.

void launchMapReduce(Launcher& launcher, const Nest& nest);
/// In one launch. Each nest `runsByRows` within the first `tiled` loops.
void launchByRows(Launcher& launcher, llvm::ArrayRef<Nest> nests, unsigned tiled);
/// A nest over `kept` and then the parts, which completes the reductions of `nest`. Each has an
/// array in `parts` with a row for each part, and in it an element for each iteration of `kept`.
Nest combineParts(const Nest& nest, LoopList kept, mlir::ValueRange parts, NodePool& pool);

// Each of these launches nothing, and returns false, for a nest that it does not suit.

bool transposeInTiles(Launcher& launcher, const Nest& nest);
bool accumulateInParallel(Launcher& launcher, const Nest& nest);

/// The first nest is a contraction, and any others are its epilogue.
void multiply(Launcher& launcher, llvm::ArrayRef<Nest> nests);
/// The nest is a `BlockProduct`.
void multiplyBlocks(Launcher& launcher, const Nest& nest);
void sort(Launcher& launcher, const Nest& nest);
void launchLoop(Launcher& launcher, const ResidentLoop& loop);

} // namespace top::codegen::gpu
