// The kernels that all targets share. They differ only in how they schedule it.
#pragma once

#include "kernel/node.h"

#include <memory>
#include <variant>

namespace top::codegen {

/// The most terms along a row that may be summed in f32. The error grows with the length, which
/// lanes share.
inline constexpr int64_t longestRowSum = 4096;
/// On a `reduce` that was widened to f64 only because its rows may be longer than that.
inline constexpr llvm::StringLiteral mayBeShortAttribute = "top.may_be_short";
/// On the sum that a small `dot_general` has become.
inline constexpr llvm::StringLiteral contractionAttribute = "top.contraction";

/// On a `dot_general` whose right operand is a view of panels, which register tiles read in place.
inline constexpr llvm::StringLiteral panelsAttribute = "top.panels";

/// On a `dot_general` whose operands are each `convert(bitcast(words))`, and whose last contracted
/// axis runs over the parts of a word.
inline constexpr llvm::StringLiteral wordsAttribute = "top.words";

/// On a `scatter` of a list of windows whose indices do not descend.
inline constexpr llvm::StringLiteral ascendingAttribute = "top.ascending";
/// On such a `scatter`, if each of its windows fits.
inline constexpr llvm::StringLiteral fittingAttribute = "top.fitting";

/// One statement of a nest: `array[index] = value`, where `guard` holds.
struct Output {
  enum class Kind : uint8_t {
    store,
    reduce,    ///< Combines `value` over the loops that `index` lacks, in any order.
    temporary, ///< Read only through `Nest::forwarded`, so never stored.
  };
  Kind kind = Kind::store;
  mlir::Value array;
  Index index;
  const Node* value = nullptr;
  const Node* guard = nullptr;
  ir::Combiner combiner = ir::Combiner::set;
  /// A sum along the last loop that need not widen its terms if they are within `longestRowSum`.
  bool mayBeShort = false;
  /// Whether a term that is a product may be added unrounded. A program's own products may not,
  /// since another kernel may have them in memory.
  bool mayFuse = true;
  /// Whether it is a store that alone gives every element of its array its value.
  bool definesArray = false;
};

/// A reduction with at most this many results can be split along the axes that it reduces, since
/// each task can afford its own copy of them.
inline constexpr double mostPartialResults = 32768;

using LoopList = llvm::ArrayRef<unsigned>;

/// Marks a nest as a matrix product, whose one output sums `lhs * rhs` over the contracted loops,
/// K. Each loop is in one of the lists.
struct Contraction {
  const Node *lhs = nullptr, *rhs = nullptr;
  llvm::SmallVector<unsigned, 2> batch, rows, columns, contracted;
  /// Whether the loops come in the order of the lists. If not, the first loop is the one that the
  /// operands are laid out by, and only it is tiled.
  bool ordered = true;
  bool hasPanels = false; ///< As `panelsAttribute` says.
  /// Whether the operands are words, whose product is the sum of those of their parts. Only the
  /// CPU's register tile knows that, and the nest's output says a plain product.
  bool onWords = false;
};

/// Marks a nest as a sort. Its last two loops are two positions along the sorted axis, which
/// `less` compares. In the outputs, the first is where an element goes and the second where it was.
struct Ordering {
  const Node* less = nullptr;
  /// How many of the first results anything reads, if that is only a few.
  std::optional<int64_t> wanted;
  /// Each input at the two positions. `less` depends on the positions only through these.
  llvm::SmallVector<std::pair<const Node*, const Node*>, 2> inputs;
};

/// What the sequential loops of a nest do to its one output, where a target with many threads has
/// a way to do that in parallel.
struct Accumulation {
  enum class Kind : uint8_t {
    running,   ///< Each element is `term` combined with all those before it.
    scattered, ///< `term` is combined into the element that the output names.
  };
  Kind kind = Kind::running;
  ir::Combiner combiner = ir::Combiner::set;
  const Node* term = nullptr;
};

/// Says that a plain nest is a `quantized_dot`, for a target that has better than its statement.
/// The loops are the batch, the rows, the columns and the blocks of 32 values, less those of
/// size 1.
struct BlockProduct {
  mlir::Value input, weights;
  Index inputRow, weightsRow; ///< The index of the first byte of each.
  std::optional<unsigned> batch, row, column;
};

/// Loads of what another statement of the same iteration stores, and the values stored.
using Forwarded = llvm::DenseMap<const Node*, const Node*>;

/// Loops around statements. An iteration evaluates all its values before it stores any.
struct Nest {
  Index extents;
  /// The loops whose iterations must run one by one, and in their order.
  LoopSet sequential = 0;
  /// How many of the first loops can be cut into tiles that run at once.
  unsigned parallelLoops = 0;
  /// The loop along the last axis of the op's shape.
  unsigned fastest = 0;
  std::vector<Output> outputs;
  Forwarded forwarded;
  std::variant<std::monostate, Contraction, Ordering> structure;
  std::optional<BlockProduct> blocks;
  std::optional<Accumulation> accumulation;
  /// If not null, the first loop is sequential only while this keeps its value, and never comes
  /// back to one. So it can be cut into tiles wherever the value changes.
  const Node* runKey = nullptr;

  [[nodiscard]] bool isPlain() const { return std::holds_alternative<std::monostate>(structure); }
  [[nodiscard]] const Contraction* contraction() const {
    return std::get_if<Contraction>(&structure);
  }
  /// Every node that the nest evaluates, operands first. Forwarded loads are left out.
  [[nodiscard]] std::vector<const Node*> nodes(const NodePool& pool) const;
};

struct ResidentLoop;

/// Nests that run tile by tile: all of them on one tile of their first loops, then on the next.
struct Kernel {
  std::vector<Nest> nests;
  /// How many loops can be tiled so that no tile reads what another writes.
  unsigned tiledLoops = 0;
  /// Its place among the kernels of its entry point, by which profiles and tuning name it.
  size_t number = 0;

  /// An array that nothing outside the kernel uses, so that only one tile of it need exist.
  struct Local {
    mlir::Value array;
    llvm::SmallVector<unsigned, 4> axes; ///< The axis that each of the tiled loops runs along.
    mlir::Value over;                    ///< Another local whose memory this one can have, or null.
  };
  std::vector<Local> locals;
  /// On a GPU, a whole loop may stand in place of the nests.
  std::shared_ptr<const ResidentLoop> loop;

  [[nodiscard]] bool isEmpty() const { return nests.empty() && !loop; }
  [[nodiscard]] const Local* localFor(mlir::Value array) const {
    const auto found = llvm::find_if(locals, [&](auto& local) { return local.array == array; });
    return found == locals.end() ? nullptr : &*found;
  }
};

/// The loops that a reduction combines over. A statement of another kind has none.
LoopSet reducedLoops(const Nest& nest, const Output& output, const NodePool& pool);

/// The nodes that `roots` need, operands first.
std::vector<const Node*> nodesOf(const NodePool& pool, llvm::ArrayRef<const Node*> roots,
                                 const Forwarded& forwarded = Forwarded());

} // namespace top::codegen
