// Chooses the tiles of a contraction.
#pragma once

#include "gpu/launcher.h"
#include "gpu/microkernel.h"

namespace top::codegen::gpu {

struct ProductSchedule {
  int64_t threads = 0;
  /// The dtype in which the operands are loaded, which may be narrower than that of the sums.
  DType operands = f32;
  /// It has the size of a workgroup's tile.
  std::unique_ptr<Microkernel> micro;
  Dim tiles;
  /// The workgroups that share K for each tile. A second launch adds their results.
  Dim splits = 1;
  /// Whether it is large enough for the vendor's library to outweigh a fused epilogue.
  bool offersToLibrary = false;
};

ProductSchedule scheduleProduct(const Launcher& launcher, const Nest& nest);
/// For `Launch::choices`.
std::string describe(const ProductSchedule& schedule);

/// What the node was widened from, or else itself.
const Node* narrowed(const Node* node);

} // namespace top::codegen::gpu
