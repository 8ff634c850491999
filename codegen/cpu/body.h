#pragma once

#include "cpu/emitter.h"
#include "emit/body.h"

namespace top::codegen::cpu {

class Body : public codegen::Body {
public:
  Body(Emitter& emitter, const Layouts& layouts, const Forwarded& forwarded)
      : codegen::Body(emitter, layouts, forwarded), emitter(emitter) {}

  Emitter& emitter;

  /// Loads that the current block of iterations shares, as `Emitter::loadTransposed` gives them.
  struct Transposed {
    llvm::SmallDenseMap<const Node*, Values, 2> columns;
    int64_t step = 0; ///< Of this iteration within the block.
  } transposed;

protected:
  mlir::Value emitLoad(const Node& node) override {
    const auto found = transposed.columns.find(&node);
    if (found == transposed.columns.end()) return codegen::Body::emitLoad(node);
    if (found->second.empty()) {
      const Layout& layout = layouts.at(node.array);
      const Dim offset = emitter.resolve(withData(layout.offsetOf(node.index)));
      found->second = emitter.loadTransposed(layout.base, offset - transposed.step, node.dtype);
    }
    return found->second[transposed.step];
  }
};

} // namespace top::codegen::cpu
