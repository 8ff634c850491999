#pragma once

#include "emit/emitter.h"
#include "kernel/kernel.h"

namespace top::codegen {

/// Where the elements of an array are, in one function.
struct Layout {
  mlir::Value base;
  Index strides;
  Dim origin;

  static Layout dense(mlir::Value base, mlir::Value array) {
    return {.base = base, .strides = stridesOf(storageShape(array))};
  }
  [[nodiscard]] Dim offsetOf(llvm::ArrayRef<Dim> index) const;
  /// In elements of the load's dtype, which may be wider than the array's.
  [[nodiscard]] Dim offsetOf(const Node& load) const;
};

using Layouts = llvm::DenseMap<mlir::Value, Layout>;

/// Emits the nodes of a nest, for whatever the emitter has defined the loop variables to be.
class Body {
public:
  Body(Emitter& emitter, const Layouts& layouts, const Forwarded& forwarded)
      : emitter(emitter), layouts(layouts), forwarded(forwarded) {}
  virtual ~Body() = default;

  /// Null for null.
  mlir::Value operator()(const Node* node);
  /// Says what a node is, for as long as the loops that it depends on keep their values.
  void give(const Node* node, mlir::Value value);
  /// Gives the symbols in `expression` that stand for data their values.
  Dim withData(Dim expression);
  /// An op on values, any of which may be scalars among vectors.
  mlir::Value apply(ir::Elementwise op, DType dtype, Values operands);

  Emitter& emitter;
  const Layouts& layouts;
  const Forwarded& forwarded;

protected:
  virtual mlir::Value emitLoad(const Node& node);

private:
  [[nodiscard]] unsigned scopeOf(const Node& node) const;
  mlir::Value emit(const Node& node);
  mlir::Value emitElementwise(const Node& node);
  mlir::Value literal(DType dtype, uint64_t bits);
  Values alike(Values values);
};

} // namespace top::codegen
