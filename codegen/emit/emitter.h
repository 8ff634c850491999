#pragma once

#include "kernel/index.h"
#include "kernel/node.h"
#include "scalar/scalar.h"

namespace top::codegen {

using Values = llvm::SmallVector<mlir::Value, 4>;

/// Writes one function: its loops and its index arithmetic. Each target adds its memory accesses.
///
/// Loops open scopes. A value is emitted on demand, in the outermost scope that has all it depends
/// on, and remembered there. So invariants are hoisted, and what folds away is never emitted.
class Emitter {
public:
  /// Starts a function. Index arithmetic is done in `indexBits` bits.
  Emitter(mlir::ModuleOp module, NodePool& pool, ScalarLowering& scalar, const std::string& name,
          mlir::TypeRange arguments, bool exported, unsigned indexBits = 64);
  virtual ~Emitter() = default;
  /// Ends the function. It returns `result`, unless that is null.
  mlir::LLVM::LLVMFuncOp finish(mlir::Value result = {});

  NodePool& pool;
  ScalarLowering& scalar;
  const unsigned indexBits;
  mlir::ImplicitLocOpBuilder builder;
  mlir::Value argument(unsigned number) { return function_.getArgument(number); }

  /// Whether some index might not have fitted in `indexBits`, so that the function is of no use.
  [[nodiscard]] bool mayOverflow() const { return mayOverflow_; }

  // Scopes.

  /// Runs `body` in a new scope, with the builder in `block` of `op`.
  void inside(mlir::Operation* op, mlir::Block* block, llvm::function_ref<void()> body);
  /// Runs `body` in a new scope that nothing is hoisted out of, as when memory has changed.
  void isolated(llvm::function_ref<void()> body);
  using LoopBody = llvm::function_ref<Values(Dim counter, mlir::ValueRange carried)>;
  /// Counts from 0 to `count`. A loop that is unrolled, or runs once, has constant counters.
  Values loop(Dim count, mlir::ValueRange carried, LoopBody body, bool unroll = false);
  void loop(Dim count, llvm::function_ref<void(Dim counter)> body);
  /// Counts up from `start` for as long as `holds`, and returns where it stopped.
  mlir::Value advanceWhile(mlir::Value start, llvm::function_ref<mlir::Value(mlir::Value)> holds);
  void when(mlir::Value condition, llvm::function_ref<void()> body);

  /// Gives `symbol` a meaning until the scope ends.
  void define(Dim symbol, Dim value);
  /// Binds a size symbol for the rest of the function.
  void bindSize(Dim symbol, mlir::Value value);
  /// A symbol for an integer scalar or vector, until the scope ends.
  Dim name(mlir::Value value, std::optional<Range> range);
  /// A symbol for the position within vectors of `lanes` elements, until the scope ends.
  Dim openLanes(int lanes);
  [[nodiscard]] int lanes() const { return lanes_; }

  /// The expression in terms of sizes and emitted values.
  [[nodiscard]] Dim resolve(Dim expression) const;
  [[nodiscard]] const Ranges& ranges() const { return ranges_; }
  /// The deepest scope that the expression depends on.
  [[nodiscard]] unsigned scopeOf(Dim expression) const;
  [[nodiscard]] unsigned innermostScope() const { return scopes_.size() - 1; }
  /// Runs `body` as if the scopes deeper than `scope` were not open yet.
  void at(unsigned scope, llvm::function_ref<void()> body);
  /// What each scope remembers of the nodes emitted in it.
  llvm::DenseMap<const Node*, mlir::Value>& known(unsigned scope) { return scopes_[scope].nodes; }

  // Values. One that is the same in all lanes is a scalar.

  mlir::Value constant(mlir::TypedAttr value);
  mlir::Value integer(int64_t value, unsigned bits = 64);
  mlir::Value index(Dim expression, unsigned bits = 64);
  mlir::Value isNonNegative(Dim expression);
  /// `value` in every lane, unless it is a vector already.
  mlir::Value spread(mlir::Value value, int lanes);
  mlir::Value shuffle(mlir::Value a, mlir::Value b, llvm::ArrayRef<int64_t> picks);

  /// The offset counts elements, and a null guard is true.
  virtual mlir::Value load(mlir::Value base, Dim offset, DType dtype, mlir::Value guard = {}) = 0;

protected:
  [[nodiscard]] mlir::LLVM::LLVMFuncOp function() const { return function_; }
  mlir::Value evaluate(Dim resolved);
  /// The value of a size that `bindSize` has not bound. It throws unless a target knows better.
  virtual mlir::Value unboundSize(Dim symbol);
  /// How much `resolved` grows from lane to lane, if evenly.
  [[nodiscard]] std::optional<Dim> laneStride(Dim resolved) const;
  [[nodiscard]] Dim inLane(Dim resolved, int lane) const;
  /// The most iterations of each `scf.for`, where that is known.
  llvm::DenseMap<mlir::Operation*, Dim> mostTrips;
  /// Signed.
  mlir::Value resized(mlir::Value value, unsigned bits);

private:
  struct Scope {
    mlir::Operation* child = nullptr; ///< The open op that holds the next scope, if it has one.
    llvm::DenseMap<const Node*, mlir::Value> nodes;
    std::unordered_map<Dim, mlir::Value> indices;
    llvm::SmallVector<Dim, 4> symbols;
    bool hasLanes = false;
  };
  struct Meaning {
    unsigned scope = 0;
    std::optional<Dim> definition;
    mlir::Value value;
  };

  void scoped(llvm::function_ref<void()> body);
  void checkWidth(Dim resolved);
  void bind(Dim symbol, Meaning meaning);
  mlir::Value evaluate(const Dim::Factor& factor);
  mlir::Value evaluateSum(Dim resolved);
  template <class Op>
  mlir::Value combine(mlir::Value a, mlir::Value b);
  mlir::Value laneNumbers(int64_t step, unsigned bits);

  mlir::LLVM::LLVMFuncOp function_;
  std::deque<Scope> scopes_;
  unsigned floor_ = 0;
  /// The scope that is being emitted into, which `at` changes.
  unsigned current_ = 0;
  std::unordered_map<Dim, Meaning> meanings_;
  unsigned names_ = 0;
  bool mayOverflow_ = false;
  Ranges ranges_;
  int lanes_ = 1;
  Dim lane_;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants_;
};

/// The lanes of a vector, or 1.
int lanesOf(mlir::Value value);
/// The truth of a scalar condition, if it is a constant.
std::optional<bool> truthOf(mlir::Value condition);

} // namespace top::codegen
