#pragma once

namespace llvm {
class Module;
} // namespace llvm

namespace top::codegen::cpu {

/// Moves each instruction that comes before one of its operands to just after the last of them.
///
/// LLVM 22's SROA leaves such code. It turns several vector stores and one wider load into a tree
/// of shuffles, and puts the tree at the store with the highest address, which need not be the
/// last. The load follows every store, so only the shuffles move.
void restoreDefinitionOrder(llvm::Module& module);

} // namespace top::codegen::cpu
