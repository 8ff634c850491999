// A workgroup computes a tile of a contraction's result. Step by step along K, it puts a
// tile of each operand in shared memory, and loads the next while it multiplies these. An operand
// is any node, so a convolution's windows never exist whole.
#include "gpu/product_schedule.h"

namespace top::codegen::gpu {
namespace {

/// An epilogue that is longer than this is a loop.
constexpr int mostUnrolledCost = 8;

Dim flattened(const Nest& nest, LoopList loops) {
  Index variables;
  for (const unsigned loop : loops) variables.push_back(loopSymbol(loop));
  return linearize(variables, pick(nest.extents, loops));
}

/// The loads of the product's result in its epilogue.
llvm::SmallVector<const Node*> loadsOf(mlir::Value array, llvm::ArrayRef<Nest> nests,
                                       const NodePool& pool) {
  llvm::SmallVector<const Node*> loads;
  for (const Nest& nest : nests)
    for (const Node* node : nest.nodes(pool))
      if (node->array == array) loads.push_back(node);
  return loads;
}

class Product {
public:
  Product(Launcher& launcher, const Nest& nest)
      : launcher_(launcher), nest_(nest), dot_(*nest.contraction()), output_(nest.outputs.front()),
        dtype_(output_.value->dtype), batch_(iterations(nest, dot_.batch)),
        rows_(iterations(nest, dot_.rows)), columns_(iterations(nest, dot_.columns)),
        k_(iterations(nest, dot_.contracted)), schedule_(scheduleProduct(launcher, nest)),
        threads_(schedule_.threads), micro_(schedule_.micro.get()), splits_(schedule_.splits) {}

  /// `isKept` if the result is needed in memory besides.
  void launch(llvm::ArrayRef<Nest> epilogue, bool isKept) {
    const Dim blocks = schedule_.tiles * splits_;
    if (splits_ == 1)
      return launcher_.launch(
          "product", threads_, blocks,
          [&](Thread& thread) { emit(thread, epilogue, isKept ? &output_ : nullptr); },
          describe(schedule_));

    LoopSet contracted = 0;
    for (const unsigned loop : dot_.contracted) contracted |= only(loop);
    const Loops kept = loopsIn(nest_, ~contracted);
    Output part = output_;
    part.array = launcher_.temporary(dtype_, {splits_, iterations(nest_, kept)});
    launcher_.launch(
        "product", threads_, blocks,
        [&](Thread& thread) {
          part.index = {partOf(thread), flattened(nest_, kept)};
          emit(thread, {}, &part);
        },
        describe(schedule_));
    std::vector<Nest> nests{combineParts(nest_, kept, part.array, launcher_.pool)};
    llvm::append_range(nests, epilogue);
    if (epilogue.empty())
      launchMapReduce(launcher_, nests.front());
    else
      launchByRows(launcher_, nests, kept.size());
  }

  /// The product in the library's terms, but for its result, if the schedule offers it. An operand
  /// that is not a dense array is first made one, if each of its elements is used often.
  std::optional<LibraryProduct> forLibrary() {
    constexpr double leastUses = 128, mostPackedBytes = 1 << 28;
    struct Operand {
      const Node* node;
      Loops loops, swapped;
      Dim uses;
      Word& word;
      bool& transposed;
    };
    const auto loopsOf = [&](LoopList down, LoopList across) {
      return llvm::to_vector_of<unsigned, 4>(
          llvm::concat<const unsigned>(dot_.batch, down, across));
    };
    const auto isDense = [&](mlir::Value array, llvm::ArrayRef<Dim> index, LoopList loops) {
      return linearize(index, storageShape(array)) == flattened(nest_, loops);
    };
    const auto isLoaded = [&](const Node* node, LoopList loops) {
      return node->kind == Node::Kind::load && node->guard() == nullptr &&
             node->dtype == storageDtype(node->array) && isDense(node->array, node->index, loops);
    };
    if (!schedule_.offersToLibrary ||
        !isDense(output_.array, output_.index, loopsOf(dot_.rows, dot_.columns)))
      return std::nullopt;
    LibraryProduct product{schedule_.operands, batch_, rows_, columns_, k_};
    const auto staged = [&](const Node* node) {
      return schedule_.operands != dtype_ ? narrowed(node) : node;
    };
    const std::array operands{
        Operand{staged(dot_.lhs), loopsOf(dot_.rows, dot_.contracted),
                loopsOf(dot_.contracted, dot_.rows), columns_, product.lhs, product.lhsTransposed},
        Operand{staged(dot_.rhs), loopsOf(dot_.contracted, dot_.columns),
                loopsOf(dot_.columns, dot_.contracted), rows_, product.rhs, product.rhsTransposed}};
    const auto isReady = [&](const Operand& x) {
      return isLoaded(x.node, x.loops) || isLoaded(x.node, x.swapped);
    };
    for (const Operand& x : operands)
      if (!isReady(x) &&
          (estimate(x.uses) < leastUses ||
           estimate(iterations(nest_, x.loops) * itemsize(product.dtype)) > mostPackedBytes))
        return std::nullopt;
    for (const Operand& x : operands) {
      x.transposed = isReady(x) && !isLoaded(x.node, x.loops);
      x.word = launcher_.addressOf(isReady(x) ? x.node->array : pack(x.node, x.loops));
    }
    return product;
  }

private:
  /// A new array with the node's value in each iteration of the loops.
  mlir::Value pack(const Node* node, LoopList loops) {
    Nest copy;
    copy.extents.assign(nest_.extents.size(), 1);
    Index index;
    for (const unsigned loop : loops) {
      copy.extents[loop] = nest_.extents[loop];
      copy.fastest = loop;
      index.push_back(loopSymbol(loop));
    }
    const mlir::Value array = launcher_.temporary(node->dtype, pick(nest_.extents, loops));
    copy.outputs.push_back({.array = array, .index = index, .value = node});
    if (!transposeInTiles(launcher_, copy)) launchMapReduce(launcher_, copy);
    return array;
  }

  [[nodiscard]] Dim partOf(const Thread& thread) const {
    return splits_ == 1 ? 0 : thread.block / schedule_.tiles;
  }

  /// One operand, as a workgroup moves it to shared memory.
  struct Side {
    const Node* node;
    LoopList outer;
    int64_t size; ///< Of the tile, across K.
    Dim first;
    mlir::Value memory;
    bool alongK = false; ///< Whether neighbours in global memory differ in K.
    int64_t width = 1;   ///< How many cells of shared memory a thread fills from those at once.
  };

  /// An element of an operand, which is there if `exists` holds and K is below `end`.
  struct Place {
    mlir::Value exists;
    Dim batch, outer, inK, end;
  };

  Side sideOf(Thread& thread, const Node* node, LoopList outer, int64_t size, Dim first) const {
    Side side{micro_->staged == dtype_ ? node : narrowed(node), outer, size, first,
              thread.shared(micro_->staged, 2 * micro_->cells(size))};
    const llvm::SmallVector<Access> accesses = accessesOf(nodesOf(thread.pool, node));
    const auto runsAlong = [&](LoopList loops) {
      return llvm::count_if(accesses, [&](const Access& access) {
        return !loops.empty() && access.runsAlong(loops.back());
      });
    };
    side.alongK = runsAlong(dot_.contracted) >= runsAlong(outer);
    const LoopList loops = side.alongK ? LoopList(dot_.contracted) : outer;
    if (loops.empty()) return side;
    side.width =
        std::clamp<int64_t>(size * micro_->k / threads_, 1, itemsize(micro_->staged) == 2 ? 8 : 4);
    const int64_t unit = side.alongK ? micro_->packing : 1;
    while (side.width > 1 && nest_.extents[loops.back()] % (side.width * unit) != 0)
      side.width /= 2;
    return side;
  }

  /// Calls `body` with where each of the thread's vectors starts in the tile, and whether it has
  /// it.
  void forVectors(Thread& thread, const Side& side,
                  llvm::function_ref<void(Dim outer, Dim inK, mlir::Value exists)> body) const {
    constexpr int64_t sectorBytes = 32;
    const int64_t inLine = (side.alongK ? micro_->k : side.size) / side.width;
    const int64_t lines = side.alongK ? side.size : micro_->k;
    // If the tile is transposed on its way, only enough threads share a line to load a whole
    // sector of it, so that the others store to different banks.
    const int64_t together =
        side.alongK == micro_->kIsFastest
            ? inLine
            : std::clamp<int64_t>(sectorBytes / (side.width * itemsize(micro_->staged)), 1, inLine);
    for (int64_t first = 0; first < inLine * lines; first += threads_) {
      const Dim vector = first + thread.id;
      const Dim along = (vector % together + vector / (together * lines) * together) * side.width;
      const Dim line = vector / together % lines;
      const mlir::Value exists = thread.below(vector, inLine * lines);
      body(side.alongK ? line : along, side.alongK ? along : line, exists);
    }
  }

  /// What `finish` makes of a vector of the operand's elements, or of zeros if that lies past an
  /// edge.
  Values fetchVector(Thread& thread, const Side& side, const Place& place, bool alongK,
                     int64_t length, llvm::function_ref<Values(const Values&)> finish) const {
    mlir::Value exists = thread.below(place.outer, iterations(nest_, side.outer));
    exists = thread.both(thread.both(place.exists, exists), thread.below(place.inK, place.end));
    return thread.choose(exists, finish(Values(length, thread.zero(side.node->dtype))), [&] {
      Points points = pointsOf(nest_, length);
      const auto set = [&](LoopList loops, Dim at, int64_t width) {
        setLoops(points, nest_, loops, thread.bounded(at / width, iterations(nest_, loops) / width),
                 width);
      };
      setLoops(points, nest_, dot_.batch, place.batch);
      set(side.outer, place.outer, alongK ? 1 : length);
      set(dot_.contracted, place.inK, alongK ? length : 1);
      return finish(thread.valuesAt(points, side.node));
    });
  }

  Values fetchWords(Thread& thread, const Side& side, Place place) const {
    const int64_t packing = micro_->packing;
    const auto pack = [&](const Values& bytes) {
      Values words;
      for (size_t first = 0; first < bytes.size(); first += packing)
        words.push_back(thread.wordOf(mlir::ValueRange(bytes).slice(first, packing)));
      return words;
    };
    if (side.alongK && !dot_.contracted.empty() &&
        nest_.extents[dot_.contracted.back()] % packing == 0)
      return fetchVector(thread, side, place, true, side.width * packing, pack);
    Values bytes(side.width * packing);
    for (int64_t byte = 0; byte < packing; ++byte, place.inK += 1) {
      const Values vector = fetchVector(thread, side, place, false, side.width, std::identity());
      for (auto [lane, value] : llvm::enumerate(vector)) bytes[lane * packing + byte] = value;
    }
    return pack(bytes);
  }

  /// Halves stay packed until they go to shared memory, since unpacking them would stall on the
  /// load.
  [[nodiscard]] bool staysWhole(const Side& side) const {
    return micro_->kIsFastest && side.width > 1;
  }

  /// The thread's share of the tile that starts at `start` in K.
  Values fetch(Thread& thread, const Side& side, Dim batch, Dim start, Dim end) const {
    Values values;
    forVectors(thread, side, [&](Dim outer, Dim inK, mlir::Value exists) {
      const Place place{exists, batch, side.first + outer, start + inK * micro_->packing, end};
      if (micro_->packing > 1) return values.append(fetchWords(thread, side, place));
      values.append(
          fetchVector(thread, side, place, side.alongK, side.width, [&](const Values& vector) {
            return staysWhole(side) ? Values{thread.vectorOf(vector)} : vector;
          }));
    });
    return values;
  }

  void stash(Thread& thread, const Side& side, mlir::Value tile, mlir::ValueRange values) const {
    forVectors(thread, side, [&](Dim outer, Dim inK, mlir::Value exists) {
      Values vector = values.take_front(staysWhole(side) ? 1 : side.width);
      values = values.drop_front(vector.size());
      if (staysWhole(side)) vector = thread.elementsOf(vector[0]);
      thread.when(exists, [&] {
        if (side.alongK == micro_->kIsFastest)
          return thread.storeVector(tile, micro_->cell(side.size, outer, inK), micro_->staged,
                                    vector);
        for (auto [lane, value] : llvm::enumerate(vector)) {
          const Dim cell = side.alongK ? micro_->cell(side.size, outer, inK + lane)
                                       : micro_->cell(side.size, outer + lane, inK);
          thread.storeVector(tile, cell, micro_->staged, value);
        }
      });
    });
  }

  void emit(Thread& thread, llvm::ArrayRef<Nest> epilogue, const Output* kept) const {
    const Index grid{splits_, batch_, Dim::ceil_div(rows_, micro_->rows),
                     Dim::ceil_div(columns_, micro_->columns)};
    Index place = delinearize(thread.block, grid);
    for (auto [coordinate, count] : llvm::zip(place, grid))
      coordinate = thread.bounded(coordinate, count);
    const Dim batch = place[1];
    const std::array sides{
        sideOf(thread, dot_.lhs, dot_.rows, micro_->rows, place[2] * micro_->rows),
        sideOf(thread, dot_.rhs, dot_.columns, micro_->columns, place[3] * micro_->columns)};

    const Dim allSteps = Dim::ceil_div(k_, micro_->step());
    const Dim steps = thread.bounded(Dim::ceil_div(allSteps, splits_), allSteps + 1);
    const Dim end =
        splits_ == 1
            ? k_
            : thread.bounded(Dim::min((place[0] + 1) * steps * micro_->step(), k_), k_ + 1);
    const auto fetchBoth = [&](Dim step) {
      const Dim start = (place[0] * steps + step) * micro_->step();
      return std::array{fetch(thread, sides[0], batch, start, end),
                        fetch(thread, sides[1], batch, start, end)};
    };
    // Double buffering: steps alternate between two tiles, so each needs only one barrier.
    const auto tileOf = [&](const Side& side, Dim step) {
      return thread.address(side.memory, step % 2 * micro_->cells(side.size), micro_->staged);
    };
    const auto stashBoth = [&](Dim step, llvm::ArrayRef<Values> fetched) {
      for (auto [side, values] : llvm::zip_equal(sides, fetched))
        stash(thread, side, tileOf(side, step), values);
      thread.barrier();
    };
    stashBoth(0, fetchBoth(0));
    const Values zeros(micro_->vectors * micro_->vectorLength, thread.zero(dtype_));
    const Values sums = thread.loop(steps, zeros, [&](Dim step, mlir::ValueRange carried) {
      const std::array ahead = fetchBoth(step + 1);
      const mlir::Value lhs = tileOf(sides[0], step);
      Values next = micro_->multiply(thread, lhs, tileOf(sides[1], step), carried);
      if (steps != 1) stashBoth(step + 1, ahead);
      return next;
    });
    finish(thread, sums, batch, sides[0].first, sides[1].first, epilogue, kept);
  }

  // Stores the thread's sums, and runs the epilogue on them. Registers cannot be indexed by a
  // loop's counter, so each iteration takes the first vector of sums, and rotates the next into its
  // place.
  void finish(Thread& thread, mlir::ValueRange sums, Dim batch, Dim firstRow, Dim firstColumn,
              llvm::ArrayRef<Nest> epilogue, const Output* kept) const {
    int cost = 0;
    for (const Nest& nest : epilogue) cost += costOf(nest, thread.pool);
    int64_t width = dot_.columns.empty() ? 1 : micro_->vectorLength;
    while (width > 1 && nest_.extents[dot_.columns.back()] % width != 0) width /= 2;
    const int64_t pieces = micro_->vectorLength / width;
    const llvm::SmallVector<const Node*> loads = loadsOf(output_.array, epilogue, thread.pool);

    const auto finishVector = [&](Dim number, mlir::ValueRange rest) {
      const auto [down, across] = micro_->placeOf(thread, number / pieces);
      const Dim row = firstRow + down, vector = (firstColumn + across) / width + number % pieces;
      const mlir::ValueRange values = rest.take_front(width);
      thread.when(
          thread.both(thread.below(row, rows_), thread.below(vector, columns_ / width)), [&] {
            Points points = pointsOf(nest_, width);
            setLoops(points, nest_, dot_.batch, batch);
            setLoops(points, nest_, dot_.rows, thread.bounded(row, rows_));
            setLoops(points, nest_, dot_.columns, thread.bounded(vector, columns_ / width), width);
            if (kept != nullptr) thread.write(*kept, points, values);
            Given given;
            for (const Node* load : loads) given[load] = values;
            for (const Nest& nest : epilogue) thread.run(nest, points, given);
          });
      Values next(rest);
      std::ranges::rotate(next, next.begin() + width);
      return next;
    };
    thread.loop(micro_->vectors * pieces, sums, finishVector,
                cost <= mostUnrolledCost && pieces == 1);
  }

  Launcher& launcher_;
  const Nest& nest_;
  const Contraction& dot_;
  const Output& output_;
  DType dtype_;
  Dim batch_, rows_, columns_, k_;
  ProductSchedule schedule_;
  int64_t threads_;
  const Microkernel* micro_;
  Dim splits_;
};

/// The node that rounds the product to `dtype`, if that is all that the epilogue does with it.
const Node* soleRounding(const Output& result, llvm::ArrayRef<Nest> epilogue, DType dtype,
                         NodePool& pool) {
  const Node* rounded = pool.convert(pool.load(result.array, result.index), dtype);
  const Forwarded hidden{{rounded, pool.constant(dtype, 0)}};
  std::vector<Nest> rest = epilogue.vec();
  for (Nest& nest : rest) nest.forwarded.insert_range(hidden);
  return loadsOf(result.array, rest, pool).empty() ? rounded : nullptr;
}

} // namespace

void multiply(Launcher& launcher, llvm::ArrayRef<Nest> nests) {
  const Output& result = nests.front().outputs.front();
  const bool isKept = !launcher.isPrivate(result.array, nests);
  std::vector<Nest> epilogue = nests.drop_front().vec();
  Product product(launcher, nests.front());
  std::optional<LibraryProduct> library = product.forLibrary();
  if (!library) return product.launch(epilogue, isKept);

  // The library can round its sums to the operands' dtype.
  const Node* rounded = library->dtype == result.value->dtype || isKept || epilogue.empty()
                            ? nullptr
                            : soleRounding(result, epilogue, library->dtype, launcher.pool);
  if (rounded == nullptr) {
    library->keepsSums = library->dtype != result.value->dtype;
    library->result = launcher.addressOf(result.array);
    launcher.tryLibrary(*library, [&] { product.launch({}, true); });
  } else {
    Nest rounding = epilogue.front();
    const Output& first = rounding.outputs.front();
    if (epilogue.size() == 1 && rounding.outputs.size() == 1 && first.value == rounded &&
        first.index == result.index && first.definesArray) {
      epilogue.clear();
    } else {
      const mlir::Value array = launcher.temporary(library->dtype, storageShape(result.array));
      rounding.outputs = {{.array = array, .index = result.index, .value = rounded}};
      for (Nest& nest : epilogue) nest.forwarded[rounded] = launcher.pool.load(array, result.index);
    }
    library->result = launcher.addressOf(rounding.outputs.front().array);
    launcher.tryLibrary(*library, [&] { product.launch(rounding, false); });
  }
  for (const Nest& nest : epilogue) launchMapReduce(launcher, nest);
}

} // namespace top::codegen::gpu
