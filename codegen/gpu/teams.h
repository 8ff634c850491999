#pragma once

#include "gpu/mapping.h"

namespace top::codegen::gpu {

/// Runs a nest on some of its vectors of outer iterations.
class TeamEmitter {
public:
  /// If the reductions are split, each leaves its results in one of `parts`.
  TeamEmitter(Thread& thread, const Nest& nest, const Mapping& mapping,
              mlir::ValueRange parts = {});

  /// Runs `count` of them from `first`, or as many as there are. `part` is below the splits.
  void run(Dim first, Dim count, Dim part = 0);
  /// Runs them all in this thread, whose team has no other member.
  void runAlone(bool unroll);

  /// Limits sequential loops to `chain` steps, from a multiple of that.
  void limitSteps(Dim repeat, int64_t chain);
  /// Gives a loop of one iteration another value than 0.
  void fix(unsigned loop, Dim value) { fixed_.emplace_back(loop, value); }

private:
  Points pointsAt(Dim outer, std::optional<Dim> inner = std::nullopt);
  void runTeam(Dim outer, mlir::Value exists, Dim part);
  Values runInner(Dim outer, Dim part, const Values& start);
  mlir::Value accumulate(Body& body, const Output& output, mlir::Value total);
  void commit(Dim outer, Dim part, mlir::ValueRange totals);

  Thread& thread_;
  const Nest& nest_;
  const Mapping& mapping_;
  mlir::ValueRange parts_;
  Dim outerVectors_, innerVectors_;
  Dim firstStep_;
  int64_t chain_ = 0;
  bool unroll_ = false;
  llvm::SmallVector<std::pair<unsigned, Dim>, 1> fixed_;
};

} // namespace top::codegen::gpu
