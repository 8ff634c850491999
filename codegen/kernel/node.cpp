#include "kernel/node.h"

#include <top/blocks.h>

#include <bit>
#include <limits>

namespace top::codegen {

using ir::Combiner;
using ir::Elementwise;
using Kind = Node::Kind;

Index storageShape(mlir::Value array) {
  const ir::ArrayType type = ir::typeOf(array);
  if (is_quantized(type.getDtype())) return Index(llvm::ArrayRef(as_bytes(type.getSpec()).shape));
  Index shape(type.getShape());
  if (is_complex(type.getDtype())) shape.push_back(2);
  return shape;
}

DType storageDtype(mlir::Value array) {
  const DType dtype = ir::typeOf(array).getDtype();
  return is_quantized(dtype) ? u8 : real_dtype(dtype);
}

Index longAxesOf(mlir::Value array) {
  return llvm::filter_to_vector<4>(ir::typeOf(array).getShape(),
                                   [](Dim size) { return size != 1; });
}

size_t NodePool::Hash::operator()(const Node& node) const {
  return llvm::hash_combine(node.kind, node.dtype, node.op, node.bits, node.array,
                            llvm::hash_combine_range(node.operands),
                            llvm::hash_combine_range(node.index));
}

const Node* NodePool::intern(Node node) {
  node.loops |= loopsOf(node.index);
  for (const Node* operand : node.operands) node.loops |= operand->loops;
  return &*nodes_.insert(std::move(node)).first;
}

const Node* NodePool::constant(DType dtype, uint64_t bits) {
  const uint64_t mask = ~uint64_t{0} >> (64 - (dtype == bool_ ? 1 : 8 * itemsize(dtype)));
  return intern({.kind = Kind::constant, .dtype = dtype, .bits = bits & mask});
}

const Node* NodePool::index(Dim value, DType dtype) {
  if (value.is_static()) return constant(dtype, value.value());
  return intern({.kind = Kind::index, .dtype = dtype, .index = {value}});
}

const Node* NodePool::nonNegative(Dim value) {
  return intern({.kind = Kind::nonNegative, .index = {value}});
}

const Node* NodePool::load(mlir::Value array, Index index, const Node* guard) {
  Node node{
      .kind = Kind::load, .dtype = storageDtype(array), .array = array, .index = std::move(index)};
  if (guard != nullptr) node.operands = {guard};
  return intern(std::move(node));
}

const Node* NodePool::loadPair(mlir::Value array, Index index, const Node* guard) {
  Node node = *load(array, std::move(index), guard);
  node.dtype = u16;
  return intern(std::move(node));
}

const Node* NodePool::reload(mlir::Value array, Index index, const Node* guard) {
  Node node = *load(array, std::move(index), guard);
  node.kind = Kind::reload;
  node.loops = allLoops;
  return intern(std::move(node));
}

const Node* NodePool::apply(Elementwise op, llvm::ArrayRef<const Node*> operands) {
  return intern({.kind = Kind::elementwise,
                 .dtype = ir::infoOf(op).resultDtype(operands.back()->dtype),
                 .op = op,
                 .operands = llvm::SmallVector<const Node*, 3>(operands)});
}

const Node* NodePool::multiplyAdd(const Node* a, const Node* b, const Node* c) {
  return intern({.kind = Kind::multiplyAdd, .dtype = a->dtype, .operands = {a, b, c}});
}

const Node* NodePool::byteDot(const Node* a, const Node* b, const Node* c) {
  return intern({.kind = Kind::byteDot, .dtype = i32, .operands = {a, b, c}});
}

const Node* NodePool::convert(const Node* input, DType dtype) {
  if (input->dtype == dtype) return input;
  return intern({.kind = Kind::convert, .dtype = dtype, .operands = {input}});
}

const Node* NodePool::bitcast(const Node* input, DType dtype) {
  if (input->dtype == dtype) return input;
  return intern({.kind = Kind::bitcast, .dtype = dtype, .operands = {input}});
}

const Node* NodePool::reducePrecision(const Node* input, uint64_t exponentBits,
                                      uint64_t mantissaBits) {
  constexpr uint64_t widest = 64;
  return intern({.kind = Kind::reducePrecision,
                 .dtype = input->dtype,
                 .bits = std::min(exponentBits, widest) << 32 | std::min(mantissaBits, widest),
                 .operands = {input}});
}

const Node* NodePool::both(const Node* a, const Node* b) {
  if (a == nullptr || a == b) return b;
  return b == nullptr ? a : apply(Elementwise::and_, {a, b});
}

const Node* NodePool::select(const Node* condition, const Node* ifTrue, const Node* ifFalse) {
  return condition == nullptr ? ifTrue : apply(Elementwise::select, {condition, ifTrue, ifFalse});
}

const Node* NodePool::identity(Combiner combiner, DType dtype) {
  const auto real = [&](double value) {
    return dtype == f64 ? constant(f64, std::bit_cast<uint64_t>(value))
                        : constant(f32, std::bit_cast<uint32_t>(static_cast<float>(value)));
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const uint64_t lowest = is_signed(dtype) ? uint64_t{1} << (8 * itemsize(dtype) - 1) : 0;
  switch (combiner) {
  case Combiner::mul: return is_floating(dtype) ? real(1) : constant(dtype, 1);
  case Combiner::logaddexp:
  case Combiner::max: return is_floating(dtype) ? real(-infinity) : constant(dtype, lowest);
  case Combiner::min: return is_floating(dtype) ? real(infinity) : constant(dtype, ~lowest);
  case Combiner::all: return constant(dtype, ~uint64_t{0});
  default: return constant(dtype, 0);
  }
}

const Node* NodePool::combine(Combiner combiner, const Node* old, const Node* update) {
  if (combiner == Combiner::set) return update;
  return apply(ir::elementwiseOf(combiner), {old, update});
}

Dim NodePool::symbolFor(const Node* node, Dim high) {
  auto [entry, isNew] = symbols_.try_emplace(node);
  if (isNew) {
    entry->second = symbolOf(Family::data, data_.size());
    data_.push_back(node);
    dataRanges_.set(entry->second, {0, high});
  }
  return entry->second;
}

const Node* NodePool::nodeFor(Dim symbol) const {
  const std::optional<unsigned> number = numberOf(Family::data, symbol);
  return number ? data_[*number] : nullptr;
}

llvm::SmallVector<const Node*, 2> NodePool::nodesIn(llvm::ArrayRef<Dim> index) const {
  llvm::SmallVector<const Node*, 2> nodes;
  for (const Dim subscript : index)
    for (const Dim symbol : subscript.symbols())
      if (const Node* node = nodeFor(symbol)) nodes.push_back(node);
  return nodes;
}

LoopSet NodePool::loopsOf(llvm::ArrayRef<Dim> index) const {
  LoopSet loops = 0;
  for (const Dim subscript : index)
    for (const Dim symbol : subscript.symbols()) {
      if (const std::optional<unsigned> loop = numberOf(Family::loop, symbol)) loops |= only(*loop);
      if (const Node* node = nodeFor(symbol)) loops |= node->loops;
    }
  return loops;
}

int costOf(const Node& node) {
  switch (node.kind) {
  case Kind::constant:
  case Kind::bitcast: return 0;
  case Kind::elementwise: return ir::infoOf(node.op).costIn(node.operands.back()->dtype);
  case Kind::nonNegative:
  case Kind::convert: return 2;
  case Kind::reducePrecision: return 10;
  default: return 1;
  }
}

} // namespace top::codegen
