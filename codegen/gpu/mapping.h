// Chooses how threads share a plain nest. Its loops are either outer, with a result for each
// iteration, or inner: reduced or sequential. A team of threads takes an outer iteration and shares
// its inner ones. Elementwise nests, and row, column and full reductions, differ only in the team.
#pragma once

#include "gpu/launcher.h"

namespace top::codegen::gpu {

struct Mapping {
  Loops outer, inner;
  /// How many neighbouring iterations a thread runs at once. One of them is 1.
  int64_t outerWidth = 1, innerWidth = 1;
  Team team;
  Dim items; ///< The outer iterations that it is for.
  /// The workgroups that share each reduction. A second launch combines their results.
  Dim splits = 1;
};

/// A launch for one nest.
struct MapReduceSchedule {
  int64_t threads = 0;
  Mapping mapping;
  /// If more than 1, each thread takes this many elements that lie a workgroup apart, so that
  /// enough loads are under way to keep the memory busy without vectors.
  int64_t stridedElements = 1;
  Dim tiles;         ///< The workgroups for each of the splits.
  Dim repeats = 1;   ///< The launches that its sequential loops are spread over.
  int64_t chain = 0; ///< The steps of those loops in each.
};
MapReduceSchedule scheduleMapReduce(Launcher& launcher, const Nest& nest, bool maySplit);

/// A launch for several nests, each workgroup of which runs them all on a few rows.
struct RowsSchedule {
  int64_t threads = 0;
  Dim rows;
  int64_t tileRows = 1;
  /// A local that lies in shared memory.
  struct Shared {
    const Kernel::Local* local;
    Index strides;
    int64_t rowSize;
    DType dtype;
    mlir::Value owner; ///< The local whose memory it uses, which may be itself.
  };
  llvm::SmallVector<Shared> shared;
  std::vector<Mapping> mappings; ///< Of each nest, within a workgroup.
};
RowsSchedule scheduleRows(const Launcher& launcher, llvm::ArrayRef<Nest> nests, unsigned tiled);

/// For one workgroup of `threads`, or one thread, that runs the whole nest without vectors.
Mapping mappingWithin(const Launcher& launcher, const Nest& nest, int64_t threads);

/// For `Launch::choices`.
std::string describe(const Mapping& mapping);

inline auto reductionsOf(const Nest& nest) {
  return llvm::make_filter_range(
      nest.outputs, [](const Output& output) { return output.kind == Output::Kind::reduce; });
}

} // namespace top::codegen::gpu
