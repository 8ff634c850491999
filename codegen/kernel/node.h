// The body of a kernel: a graph from loop indices to scalars.
#pragma once

#include "kernel/index.h"

#include <top/ir/ops.h>

#include <deque>
#include <unordered_set>

namespace top::codegen {

/// A set of a nest's loops, one bit for each.
using LoopSet = uint64_t;
inline constexpr unsigned maxLoops = 62;
inline constexpr LoopSet allLoops = ~LoopSet{0};
constexpr LoopSet only(unsigned loop) { return LoopSet{1} << loop; }
constexpr bool contains(LoopSet loops, unsigned loop) { return (loops & only(loop)) != 0; }

/// Kernels see a complex array as a real one with a last axis of 2, and blocks as bytes.
Index storageShape(mlir::Value array);
DType storageDtype(mlir::Value array);
/// The sizes other than 1.
Index longAxesOf(mlir::Value array);

struct Node {
  enum class Kind : uint8_t {
    constant,    ///< `bits`.
    index,       ///< The value of `index[0]`.
    nonNegative, ///< `index[0] >= 0`.
    load,        ///< `array[index]`, or anything at all where its guard is false.
    reload,      ///< A load from an array that the nest itself is writing.
    elementwise, ///< `op`.
    multiplyAdd, ///< `a * b + c`.
    byteDot,     ///< The `i32` sum of `c` and the four products of the signed bytes of `a` and `b`.
    convert,
    bitcast,         ///< To a dtype of the same width.
    reducePrecision, ///< `bits` is the exponent's width times 2^32, plus the mantissa's.
  };

  Kind kind = Kind::constant;
  DType dtype = bool_;
  ir::Elementwise op = {};
  uint64_t bits = 0;
  llvm::SmallVector<const Node*, 3> operands;
  mlir::Value array;
  Index index;
  LoopSet loops = 0; ///< Those that the value depends on.

  [[nodiscard]] bool isLoad() const { return kind == Kind::load || kind == Kind::reload; }
  [[nodiscard]] bool is(ir::Elementwise other) const {
    return kind == Kind::elementwise && op == other;
  }
  /// Of a load. Null is always true.
  [[nodiscard]] const Node* guard() const { return operands.empty() ? nullptr : operands[0]; }
  bool operator==(const Node&) const = default;
};

/// Owns the nodes of a function. Equal nodes are the same node, so nests share their common parts
/// when they merge.
class NodePool {
public:
  const Node* constant(DType dtype, uint64_t bits);
  const Node* index(Dim value, DType dtype = i64);
  const Node* nonNegative(Dim value);
  const Node* load(mlir::Value array, Index index, const Node* guard = nullptr);
  /// A `u16` from an even place in an array of blocks.
  const Node* loadPair(mlir::Value array, Index index, const Node* guard = nullptr);
  const Node* reload(mlir::Value array, Index index, const Node* guard = nullptr);
  const Node* apply(ir::Elementwise op, llvm::ArrayRef<const Node*> operands);
  const Node* multiplyAdd(const Node* a, const Node* b, const Node* c);
  const Node* byteDot(const Node* a, const Node* b, const Node* c);
  const Node* convert(const Node* input, DType dtype);
  const Node* bitcast(const Node* input, DType dtype);
  const Node* reducePrecision(const Node* input, uint64_t exponentBits, uint64_t mantissaBits);

  /// A null condition is true.
  const Node* both(const Node* a, const Node* b);
  const Node* select(const Node* condition, const Node* ifTrue, const Node* ifFalse);
  const Node* identity(ir::Combiner combiner, DType dtype);
  const Node* combine(ir::Combiner combiner, const Node* old, const Node* update);

  /// A symbol that puts an i64 node, known to lie in [0, high], into index arithmetic.
  Dim symbolFor(const Node* node, Dim high);
  /// The inverse of `symbolFor`; null for other symbols.
  [[nodiscard]] const Node* nodeFor(Dim symbol) const;
  [[nodiscard]] const Ranges& dataRanges() const { return dataRanges_; }
  /// The nodes that `index` reads through symbols.
  [[nodiscard]] llvm::SmallVector<const Node*, 2> nodesIn(llvm::ArrayRef<Dim> index) const;
  [[nodiscard]] LoopSet loopsOf(llvm::ArrayRef<Dim> index) const;

private:
  const Node* intern(Node node);

  struct Hash {
    size_t operator()(const Node& node) const;
  };
  std::unordered_set<Node, Hash> nodes_;
  std::vector<const Node*> data_;
  llvm::DenseMap<const Node*, Dim> symbols_;
  Ranges dataRanges_;
};

/// Roughly how many simple instructions the node itself takes.
int costOf(const Node& node);

} // namespace top::codegen
