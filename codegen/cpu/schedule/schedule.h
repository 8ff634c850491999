// How a CPU runs a kernel, as data. The files in this folder make every choice of tiles, tasks,
// loop order, vectors, unrolling and packing, and the emitters in cpu/ follow them.
#pragma once

#include "emit/body.h"
#include "plan/print.h"

namespace top::codegen::cpu {

//===--- Loops over tiles and blocks ---===//

/// A loop whose position the expressions inside it refer to by symbols.
struct OuterLoop {
  Dim count = 1;
  Dim counter; ///< A symbol, or 0 if the loop runs at most once.
  /// A symbol for a value that is worked out in each iteration. It keeps the index expressions
  /// linear where the value is not, as for the size of the last tile.
  struct Variable {
    Dim symbol, value;
    Range range;
  };
  llvm::SmallVector<Variable, 2> variables;
};

/// The part of a nest that one tile covers.
struct Box {
  Index begins, counts;
  llvm::SmallVector<double, 4> trips; ///< The likely counts.

  /// This box, with the whole of those among `extents` that come after its own loops.
  [[nodiscard]] Box extended(llvm::ArrayRef<Dim> extents) const;
};

//===--- Plain nests ---===//

inline Dim counterSymbol(unsigned number) { return symbolOf(Family::schedule, number); }

/// `target[offset] = value`, with an offset in terms of the nest's loop variables or the counters.
struct Statement {
  /// Which of the addresses that `emitLoops` is given. None for a value that is only computed.
  std::optional<size_t> target;
  Dim offset;
  const Node* value = nullptr;
  const Node* guard = nullptr;
  /// Anything but `set` combines the value over the counters that the offset lacks.
  ir::Combiner combiner = ir::Combiner::set;
  /// Whether the combination starts from what is in memory, rather than from the identity.
  bool continues = false;
  /// A sum of f32 values that is kept in f64 wherever it goes through memory.
  bool widens = false;
  /// As in `Output`.
  bool mayFuse = true;

  [[nodiscard]] DType dtypeInMemory() const { return widens ? f64 : value->dtype; }
};

/// Statements on one tile, with their loops in a chosen order and one of those in vectors.
struct LoopSchedule {
  unsigned counters = 0;
  Index variables; ///< The nest's loop variables in terms of the counters.
  llvm::SmallVector<Statement, 2> statements;

  struct Loop {
    unsigned counter = 0;
    Dim count;
    Dim bound; ///< Of `count`, over all tiles.
    bool unrolled = false;
  };
  /// Outermost first. A counter that is not here was merged into the next, and stays at 0.
  llvm::SmallVector<Loop, 4> loops;
  /// The counter that runs `lanes` iterations at once, if `lanes` is more than 1.
  unsigned vectorCounter = 0;
  int lanes = 1;
  /// What one register holds, where `lanes` fills several.
  int registerLanes = 1;
  /// Loads that are strided across the lanes but contiguous along the innermost loop. That runs
  /// `lanes` iterations at a time, and they are loaded along it and transposed in registers.
  llvm::SmallVector<const Node*, 1> transposed;

  /// A reduction has a register through the innermost loops that it combines over, and goes
  /// through memory for the others.
  struct Reduction {
    size_t statement = 0;
    size_t firstLoop = 0;     ///< The outermost of the loops in which it has the register.
    bool revisited = false;   ///< Whether it also combines over a loop outside those.
    bool acrossLanes = false; ///< Whether it combines over the vector loop.
    bool fusesProducts = false;
  };
  /// Outer ones first, so that the accumulators in use are always a prefix.
  llvm::SmallVector<Reduction, 2> reductions;
  /// These run first, and set the results that are revisited to their identities.
  std::vector<LoopSchedule> fills;
};

struct PlainSchedule {
  LoopSchedule loops;
  /// Runs instead in a call whose rows are within `longestRowSum`, and sums them in f32 as it would
  /// have done for a known length.
  std::optional<LoopSchedule> forShortRows;
};

//===--- Products ---===//

/// The block of a product that is held in registers.
struct RegisterTile {
  int64_t rows = 1, columns = 1;
  int lanes = 1;
};

/// A loop over consecutive blocks of rows or columns, and the block of the current iteration.
struct Blocks {
  OuterLoop loop;
  Dim begin, size;
};

/// The loops of a packed matrix product, outermost first:
///
///   for each batch, block of columns and block of K
///     pack the right operand into panels as wide as a register tile   (second-level cache)
///     for each block of rows
///       pack the left operand                                         (first-level cache)
///       for each strip of rows as tall as a register tile, and each panel: one register tile
///
/// Packing is an ordinary loop nest over the operand's node, so transposes, windows and other
/// layout ops cost nothing beyond it. An operand that would gain nothing is read where it is.
struct ProductSchedule {
  /// Where the register tiles find an operand, in elements.
  struct Operand {
    mlir::Value array; ///< Null if it is packed into scratch memory.
    Dim origin;
    Dim stride; ///< To the next row or column. Of packed columns, it holds only between panels.
    Dim kStride;
    /// If the rows lie unevenly, as a convolution's windows do: a symbol for the row, of which
    /// `origin` is then a function.
    std::optional<Dim> row;
    std::optional<LoopSchedule> packing;
    int64_t packedBytes = 0;
  };

  RegisterTile registers;
  OuterLoop batches;
  Blocks columnBlocks;
  OuterLoop kBlocks;
  Blocks rowBlocks, strips;
  Operand lhs, rhs;
  /// Where the right operand's next block is before any packing, for the register tiles to
  /// prefetch.
  std::optional<Operand> ahead;
  /// If there is none, they may instead prefetch a stretch that another nest is about to pass over.
  struct Stream {
    mlir::Value array;
    Dim begin, bytes;
  };
  std::optional<Stream> stream;
  bool onlyStores = false; ///< Whether K is one short block, and the result is in the cache.

  Dim rows, columns, k; ///< Of the kernel's tile.
  Dim kOfBlock;
  int64_t mostColumnsOfBlock = 0, mostKOfBlock = 1;
  Dim lastPanelWidth; ///< Of the one panel that may not be whole, or 0.
  /// Whether the packed last panel starts as zeros. Lanes beyond the edge are multiplied too, and
  /// stray subnormals there would be slow.
  bool clearsLastPanel = false;
  /// The result is dense in its rows and columns, and a tile is a contiguous range of each.
  Dim resultOrigin, resultStride;
  bool continues = false; ///< Whether it adds to the result.
};

/// Of a nest that is a `BlockProduct`.
struct QuantizedSchedule {
  int64_t packsFrom = 0;  ///< With this many rows in a tile, the weights are packed.
  Dim mostRows;           ///< In a tile.
  RegisterTile registers; ///< For packed weights. Others meet one row, a vector at a time.
};

/// A sort leaves nothing to choose within a tile.
struct SortSchedule {};

//===--- Kernels ---===//

struct NestSchedule {
  Box box;
  std::variant<PlainSchedule, ProductSchedule, QuantizedSchedule, SortSchedule> body;
};

struct KernelSchedule {
  /// Of the first loops: their extents, and how much of each a tile has.
  Index extents, tileSizes;
  /// Tasks are what threads take, each a range of the tiles. Their number depends on the sizes
  /// alone, and so do the results.
  Dim tasks = 1;
  Dim task;        ///< A symbol for the one that is running, or 0.
  OuterLoop tiles; ///< Those of one task.
  /// For a nest with a `runKey`: the tile's ends move on to where the key next changes.
  struct Runs {
    Dim evenBegin, evenEnd;
    Dim begin, end; ///< Symbols.
  };
  std::optional<Runs> runs;
  /// Whether it is part of the entry function, where its arrays can be registers.
  bool inlined = false;

  /// The arrays in the caller's memory.
  llvm::SmallVector<mlir::Value, 8> arrays;
  /// Of those and the locals, without their addresses.
  // NOLINTNEXTLINE(readability-redundant-member-init): its default constructor is explicit.
  Layouts layouts = Layouts();
  /// The memory for one tile of each of the kernel's locals. In scratch memory, one that lies
  /// `over` another has that one's.
  struct Local {
    Dim bytes;
    bool inFrame = false;
  };
  llvm::SmallVector<Local, 2> locals;

  /// A reduction along a tiled loop. With several tasks, each has a copy of the result, and those
  /// are combined in the order of the tasks, whichever threads ran them.
  struct SplitReduction {
    const Output* output = nullptr;
    Dim stride; ///< From one task's copy to the next, in elements.
    LoopSchedule fill, combine;
  };
  std::vector<SplitReduction> splits;
  std::vector<NestSchedule> nests;
};

KernelSchedule schedule(const Kernel& kernel, NodePool& pool, const Machine& machine);
Remarks describe(const KernelSchedule& schedule);

} // namespace top::codegen::cpu
