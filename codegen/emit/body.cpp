#include "emit/body.h"

#include <top/ir/constants.h>

#include <bit>
#include <cstring>

namespace top::codegen {

using ir::Elementwise;
using Kind = Node::Kind;

Dim Layout::offsetOf(llvm::ArrayRef<Dim> index) const {
  Dim offset = origin;
  for (auto [subscript, stride] : llvm::zip_equal(index, strides)) offset += subscript * stride;
  return offset;
}

Dim Layout::offsetOf(const Node& load) const {
  return offsetOf(load.index) / (itemsize(load.dtype) / itemsize(storageDtype(load.array)));
}

unsigned Body::scopeOf(const Node& node) const {
  unsigned scope = node.loops == allLoops ? emitter.innermostScope() : emitter.scopeOf(0);
  if (node.loops != allLoops)
    for (LoopSet rest = node.loops; rest != 0; rest &= rest - 1)
      scope = std::max(scope, emitter.scopeOf(loopSymbol(std::countr_zero(rest))));
  return scope;
}

void Body::give(const Node* node, mlir::Value value) {
  emitter.known(scopeOf(*node))[node] = value;
}

mlir::Value Body::operator()(const Node* node) {
  if (node == nullptr) return nullptr;
  while (const Node* source = forwarded.lookup(node)) node = source;
  if (node->kind == Kind::constant) return literal(node->dtype, node->bits);

  const unsigned scope = scopeOf(*node);
  if (const mlir::Value known = emitter.known(scope).lookup(node)) return known;
  mlir::Value value;
  emitter.at(scope, [&] { value = emit(*node); });
  return emitter.known(scope)[node] = value;
}

Dim Body::withData(Dim expression) {
  const NodePool& pool = emitter.pool;
  if (pool.nodesIn(expression).empty()) return expression;
  return expression.substitute([&](Dim symbol) {
    const Node* node = pool.nodeFor(symbol);
    return node != nullptr ? emitter.name((*this)(node), pool.dataRanges().of(symbol)) : symbol;
  });
}

mlir::Value Body::literal(DType dtype, uint64_t bits) {
  const mlir::Type type = registerType(emitter.builder.getContext(), dtype);
  auto real = llvm::dyn_cast<mlir::FloatType>(type);
  if (!real) return emitter.integer(static_cast<int64_t>(bits), type.getIntOrFloatBitWidth());
  const llvm::APFloat value(real.getFloatSemantics(), llvm::APInt(real.getWidth(), bits));
  return emitter.constant(mlir::FloatAttr::get(type, value));
}

Values Body::alike(Values values) {
  int lanes = 1;
  for (const mlir::Value value : values) lanes = std::max(lanes, lanesOf(value));
  for (mlir::Value& value : values) value = emitter.spread(value, lanes);
  return values;
}

mlir::Value Body::apply(Elementwise op, DType dtype, Values operands) {
  return emitter.scalar.apply(emitter.builder, op, dtype, alike(std::move(operands)));
}

mlir::Value Body::emit(const Node& node) {
  ScalarLowering& scalar = emitter.scalar;
  const auto operand = [&](unsigned number) { return (*this)(node.operands[number]); };
  switch (node.kind) {
  case Kind::constant: return literal(node.dtype, node.bits);
  case Kind::index: return emitter.index(withData(node.index[0]), 8 * itemsize(node.dtype));
  case Kind::nonNegative: return emitter.isNonNegative(withData(node.index[0]));
  case Kind::load:
  case Kind::reload: return emitLoad(node);
  case Kind::elementwise: return emitElementwise(node);
  case Kind::multiplyAdd: {
    const Values values = alike({operand(0), operand(1), operand(2)});
    return scalar.multiplyAdd(emitter.builder, values[0], values[1], values[2]);
  }
  case Kind::byteDot: {
    const Values values = alike({operand(0), operand(1), operand(2)});
    return scalar.byteDot(emitter.builder, values[0], values[1], values[2]);
  }
  case Kind::convert:
    return scalar.convert(emitter.builder, operand(0), node.operands[0]->dtype, node.dtype);
  case Kind::bitcast: {
    const mlir::Value input = operand(0);
    const mlir::Type type = emitter.spread(literal(node.dtype, 0), lanesOf(input)).getType();
    return type == input.getType() ? input
                                   : mlir::arith::BitcastOp::create(emitter.builder, type, input);
  }
  case Kind::reducePrecision:
    return scalar.reducePrecision(emitter.builder, operand(0), node.dtype,
                                  static_cast<int64_t>(node.bits >> 32),
                                  static_cast<uint32_t>(node.bits));
  }
  return nullptr;
}

mlir::Value Body::emitLoad(const Node& node) {
  const Layout& layout = layouts.at(node.array);
  const mlir::Value guard = (*this)(node.guard());
  const Dim offset = emitter.resolve(withData(layout.offsetOf(node)));
  auto table = node.array.getDefiningOp<ir::ConstantOp>();
  constexpr int64_t mostFolded = 256;
  if (table && offset.is_static() && table.getValue().getNumElements() <= mostFolded) {
    const Buffer elements = ir::toBuffer(table.getValue());
    const size_t size = itemsize(node.dtype);
    uint64_t bits = 0;
    if (static_cast<size_t>(offset.value()) < elements.byte_size() / size)
      std::memcpy(&bits, elements.data() + offset.value() * size, size);
    return literal(node.dtype, bits);
  }
  return emitter.load(layout.base, offset, node.dtype, guard);
}

mlir::Value Body::emitElementwise(const Node& node) {
  // Conditions on unrolled indices are constants, and the side not taken is never emitted.
  const mlir::Value first = (*this)(node.operands[0]);
  if (node.is(Elementwise::select) || (node.is(Elementwise::and_) && node.dtype == bool_))
    if (const std::optional<bool> truth = truthOf(first)) {
      if (*truth) return (*this)(node.operands[1]);
      return node.is(Elementwise::select) ? (*this)(node.operands[2]) : first;
    }
  Values operands;
  for (const Node* operand : node.operands) operands.push_back((*this)(operand));
  if (node.is(Elementwise::and_) && node.dtype == bool_)
    if (const std::optional<bool> truth = truthOf(operands[1])) return *truth ? first : operands[1];
  return apply(node.op, node.operands.back()->dtype, std::move(operands));
}

} // namespace top::codegen
