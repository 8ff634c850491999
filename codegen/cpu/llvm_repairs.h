// Ways around faults of LLVM 22.
#pragma once

namespace llvm {
class Module;
} // namespace llvm

namespace top::codegen::cpu {

/// Moves each instruction that comes before one of its operands to just after the last of them.
///
/// SROA leaves such code. It turns several vector stores and one wider load into a tree
/// of shuffles, and puts the tree at the store with the highest address, which need not be the
/// last. The load follows every store, so only the shuffles move.
void restoreDefinitionOrder(llvm::Module& module);

/// Keeps instruction selection from proving that lanes of a masked load are off, for AVX.
///
/// When it splits a wide load and only then finds one half's mask to be false, it loads that half
/// with no mask at all. Masks that are constant from the start are safe, and are left alone.
void hideLoadMasks(llvm::Module& module);

} // namespace top::codegen::cpu
