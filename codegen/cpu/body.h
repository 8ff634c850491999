#pragma once

#include "cpu/emitter.h"
#include "emit/body.h"

namespace top::codegen::cpu {

class Body : public codegen::Body {
public:
  Body(Emitter& emitter, const Layouts& layouts, const Forwarded& forwarded)
      : codegen::Body(emitter, layouts, forwarded), emitter(emitter) {}

  Emitter& emitter;

  /// Loads that the current run of iterations shares, as `Emitter::loadSquare` gives them.
  struct Squares {
    llvm::SmallDenseMap<const Node*, Values, 2> columns;
    int64_t step = 0; ///< Of this iteration within the run.
  } squares;

protected:
  mlir::Value emitLoad(const Node& node) override {
    const auto square = squares.columns.find(&node);
    if (square == squares.columns.end()) return codegen::Body::emitLoad(node);
    if (square->second.empty()) {
      const Layout& layout = layouts.at(node.array);
      const Dim offset = emitter.resolve(withData(layout.offsetOf(node.index)));
      square->second = emitter.loadSquare(layout.base, offset - squares.step, node.dtype);
    }
    return square->second[squares.step];
  }
};

} // namespace top::codegen::cpu
