// A bitonic network on each row's keys and positions. Ties go by position, so it is stable, and it
// only ever swaps, so it permutes under any comparison at all.
//
// Stage s merges sorted runs of 2^s. Its first pass compares each element with its mirror image in
// the merged run, and later passes with the element at half the last distance. Every comparison
// puts the lesser first, so a row of any length just skips those that reach past its end. Passes
// within a tile run in shared memory, and each longer one is a launch.
#include "gpu/launcher.h"
#include "scalar/lanes.h"

#include <top/format.h>

namespace top::codegen::gpu {
namespace {

/// No device has the memory to sort a longer row.
constexpr int64_t longestRow = int64_t{1} << 36;

class Sorter {
public:
  Sorter(Launcher& launcher, const Nest& nest)
      : launcher_(launcher), nest_(nest), ordering_(std::get<Ordering>(nest.structure)),
        first_(nest.extents.size() - 2), across_(loopsIn(nest, only(first_) - 1)),
        rows_(iterations(nest, across_)), length_(nest.extents.back()) {
    const std::vector<const Node*> compared = nodesOf(launcher.pool, ordering_.less);
    for (const auto& key : ordering_.inputs)
      if (key.first != key.second && !llvm::is_contained(keys_, key) &&
          (llvm::is_contained(compared, key.first) || llvm::is_contained(compared, key.second))) {
        keys_.push_back(key);
        dtypes_.push_back(key.first->dtype);
      }
    dtypes_.push_back(length_ <= std::numeric_limits<int32_t>::max() ? i32 : i64);

    double bytes = 0;
    for (const DType dtype : dtypes_) bytes += estimate(itemsize(dtype));
    const int64_t most = powerOfTwoAtMost(estimate(launcher.machine.sortElements));
    largest_ = std::clamp<int64_t>(
        powerOfTwoAtMost(estimate(launcher.target.max_shared_bytes) / bytes), 2, most);
    smallest_ = std::min(most / 4, largest_);
    setLength(length_);
  }

  void launch() {
    keepCandidates();
    if (tiles_ == 1)
      return launcher_.add(
          buildTiles("sort", true, [&](Thread& thread, Dim row, Dim place, const Values& element) {
            thread.when(thread.below(place, wanted()),
                        [&] { writeResults(thread, row, place, element); });
          }));

    const Values sorted = makeArrays(length_);
    const auto keep = [&](Thread& thread, Dim row, Dim place, const Values& element) {
      storeAll(thread, globals(thread, sorted), row * length_ + place, element);
    };
    launcher_.add(buildTiles("sort", true, keep));
    arrays_ = sorted;
    const Launch finish = buildTiles("merge", false, keep);
    const Launch pass =
        launcher_.buildForEach("long merge", rows_ * length_,
                               [&](Thread& thread, Dim element) { runLongPass(thread, element); });
    for (int64_t run = tile_, passes = 1; run < longest_; run *= 2, ++passes) {
      const Dim needed = Dim::min(Dim::max(length_ - run, 0), 1);
      Launch stage = pass;
      stage.repeats = needed * passes;
      for (Word& word : stage.words) word.value = replace(word.value, runSymbol(), run);
      launcher_.add(std::move(stage));
      stage = finish;
      stage.repeats = needed;
      launcher_.add(std::move(stage));
    }
    launcher_.add(
        launcher_.buildForEach("sort's results", rows_ * wanted(), [&](Thread& thread, Dim each) {
          const Dim row = thread.bounded(each / wanted(), rows_), place = each - row * wanted();
          writeResults(thread, row, place,
                       loadAll(thread, globals(thread, arrays_), row * length_ + place));
        }));
  }

private:
  /// Stands for the length of the runs that a stage merges, until its launch is made.
  static Dim runSymbol() { return symbolOf(Family::schedule, 0); }
  [[nodiscard]] Dim wanted() const {
    return ordering_.wanted ? Dim::min(*ordering_.wanted, length_) : length_;
  }

  void setLength(Dim length) {
    length_ = length;
    longest_ = std::min(length.upper_bound().value_or(longestRow), longestRow);
    tile_ = std::clamp<int64_t>(powerOfTwoAtLeast(estimate(longest_)), 2, largest_);
    tilesPerBlock_ = std::max<int64_t>(smallest_ / tile_, 1);
    tiles_ = longest_ <= tile_ ? 1 : Dim::ceil_div(length, tile_);
  }

  /// If only the k least elements of a row are wanted, drops all but the k least of each tile.
  void keepCandidates() {
    const int64_t few = ordering_.wanted.value_or(tile_);
    while (length_.is_static() && tiles_ != 1 && 2 * few <= tile_) {
      const Dim length = length_ / tile_ * few + Dim::min(length_ % tile_, few);
      const Values candidates = makeArrays(length);
      launcher_.add(buildTiles("selection", true,
                               [&](Thread& thread, Dim row, Dim place, const Values& element) {
                                 thread.within(place % tile_, few, [&](Dim rank) {
                                   storeAll(thread, globals(thread, candidates),
                                            row * length + place / tile_ * few + rank, element);
                                 });
                               }));
      arrays_ = candidates;
      setLength(length);
    }
  }

  Values makeArrays(Dim length) {
    return llvm::map_to_vector<4>(
        dtypes_, [&](DType dtype) { return launcher_.temporary(dtype, {rows_, length}); });
  }

  static Values globals(Thread& thread, mlir::ValueRange arrays) {
    return llvm::map_to_vector<4>(arrays,
                                  [&](mlir::Value array) { return thread.layoutOf(array).base; });
  }

  // An element is its keys, and then its first position.

  Values loadAll(Thread& thread, mlir::ValueRange memory, Dim offset) const {
    Values element;
    for (auto [base, dtype] : llvm::zip_equal(memory, dtypes_))
      element.push_back(thread.load(base, offset, dtype));
    return element;
  }

  void storeAll(Thread& thread, mlir::ValueRange memory, Dim offset,
                mlir::ValueRange element) const {
    for (auto [base, dtype, value] : llvm::zip_equal(memory, dtypes_, element))
      thread.storeVector(base, offset, dtype, value);
  }

  [[nodiscard]] Points pointAt(Dim row, Dim first, Dim second) const {
    Points points = pointsOf(nest_);
    setLoops(points, nest_, across_, row);
    points[0][first_] = first;
    points[0][first_ + 1] = second;
    return points;
  }

  Values readInputs(Thread& thread, Dim row, Dim place) const {
    Values element;
    for (const auto& key : keys_)
      element.append(thread.valuesAt(pointAt(row, place, 0), key.first));
    element.push_back(thread.index(place, 8 * itemsize(dtypes_.back())));
    return element;
  }

  void writeResults(Thread& thread, Dim row, Dim place, mlir::ValueRange element) const {
    Given given;
    for (auto [key, value] : llvm::zip(keys_, element)) given[key.second] = {value};
    thread.run(nest_,
               pointAt(row, place, thread.name(element.back(), Range{0, nest_.extents.back() - 1})),
               given);
  }

  mlir::Value isLess(Thread& thread, Dim row, mlir::ValueRange a, mlir::ValueRange b) const {
    Given given;
    for (auto [key, first, second] : llvm::zip(keys_, a, b)) {
      given[key.first] = {first};
      given[key.second] = {second};
    }
    mlir::Value less;
    thread.visit(pointAt(row, 0, 0), {}, nest_.forwarded, given,
                 [&](Body& body, size_t) { less = body(ordering_.less); });
    return less;
  }

  void putInOrder(Thread& thread, mlir::ValueRange memory, Dim row, Dim low, Dim high) const {
    const Values a = loadAll(thread, memory, low), b = loadAll(thread, memory, high);
    const scalar::Emitter math{thread.builder};
    const scalar::Lanes wrong(math, isLess(thread, row, b, a));
    const scalar::Lanes right(math, isLess(thread, row, a, b));
    const scalar::Lanes later = scalar::Lanes(math, a.back()) > scalar::Lanes(math, b.back());
    thread.when(select(wrong == right, later, wrong).value(), [&] {
      storeAll(thread, memory, low, b);
      storeAll(thread, memory, high, a);
    });
  }

  /// What the element at `place` is compared with in pass `pass` of the stage that merges runs of
  /// `run`. The low bits differ from its own.
  static Dim partnerOf(Thread& thread, Dim place, mlir::Value run, Dim pass, Dim limit) {
    const scalar::Emitter math{thread.builder};
    const scalar::Lanes length(math, run), number(math, thread.index(pass, thread.indexBits));
    const scalar::Lanes flipped = select(number == 0, length + length - 1, length >> number);
    const scalar::Lanes own(math, thread.index(place, thread.indexBits));
    return thread.name((own ^ flipped).value(), Range{0, limit - 1});
  }

  void runLongPass(Thread& thread, Dim element) const {
    const Dim run = thread.read({.value = runSymbol()}, longest_);
    const Dim pass = thread.read({.kind = Word::Kind::step}, 64);
    const Dim row = thread.bounded(element / length_, rows_), place = element - row * length_;
    const Dim partner =
        partnerOf(thread, place, thread.index(run, thread.indexBits), pass, 3 * length_);
    thread.when(thread.both(thread.below(place, partner), thread.below(partner, length_)), [&] {
      putInOrder(thread, globals(thread, arrays_), row, element, row * length_ + partner);
    });
  }

  /// Runs `body` if the cell of shared memory holds an element of a row.
  void atCell(Thread& thread, Dim cell, llvm::function_ref<void(Dim row, Dim place)> body) const {
    thread.within(thread.block * tilesPerBlock_ + cell / tile_, rows_ * tiles_, [&](Dim tile) {
      const Dim row = thread.bounded(tile / tiles_, rows_);
      thread.within((tile - row * tiles_) * tile_ + cell % tile_, length_,
                    [&](Dim place) { body(row, place); });
    });
  }

  static void forEach(Thread& thread, int64_t count, llvm::function_ref<void(Dim)> body) {
    thread.loop(Dim::ceil_div(count, thread.threads),
                [&](Dim step) { thread.within(step * thread.threads + thread.id, count, body); });
  }

  void runPasses(Thread& thread, mlir::ValueRange memory, mlir::Value run, Dim firstPass,
                 Dim count) const {
    const int64_t cells = tile_ * tilesPerBlock_;
    const scalar::Emitter math{thread.builder};
    const auto lanes = [&](Dim value) {
      return scalar::Lanes(math, thread.index(value, thread.indexBits));
    };
    thread.loop(count, [&](Dim step) {
      forEach(thread, cells / 2, [&](Dim pair) {
        // Elements pair up across a distance that is a power of two, so the lower one's index is
        // the pair's number with a zero bit inserted there.
        const scalar::Lanes distance = scalar::Lanes(math, run) >> lanes(firstPass + step);
        const scalar::Lanes number = lanes(pair);
        const Dim low = thread.name((number + (number & -distance)).value(), Range{0, cells - 1});
        const Dim high = partnerOf(thread, low, run, firstPass + step, cells);
        atCell(thread, high, [&](Dim row, Dim) { putInOrder(thread, memory, row, low, high); });
      });
      thread.barrier();
    });
  }

  using Sink = llvm::function_ref<void(Thread&, Dim row, Dim place, const Values& element)>;

  /// Sorts each tile `whole`, or else ends a stage whose long passes are done.
  Launch buildTiles(llvm::StringRef name, bool whole, Sink sink) {
    const int64_t cells = tile_ * tilesPerBlock_,
                  stages = std::countr_zero(static_cast<uint64_t>(tile_));
    const Dim blocks = Dim::ceil_div(rows_ * tiles_, tilesPerBlock_);
    Launch launch = launcher_.build(
        name, launcher_.threadsFor(estimate(cells / 2)), blocks, [&](Thread& thread) {
          Values memory;
          for (const DType dtype : dtypes_) memory.push_back(thread.shared(dtype, cells));
          forEach(thread, cells, [&](Dim cell) {
            atCell(thread, cell, [&](Dim row, Dim place) {
              storeAll(thread, memory, cell,
                       arrays_.empty()
                           ? readInputs(thread, row, place)
                           : loadAll(thread, globals(thread, arrays_), row * length_ + place));
            });
          });
          thread.barrier();
          const auto count = [&](Dim value) { return thread.index(value, thread.indexBits); };
          if (whole)
            thread.loop(stages, [&](Dim stage) {
              const mlir::Value run =
                  mlir::arith::ShLIOp::create(thread.builder, count(1), count(stage));
              runPasses(thread, memory, run, 0, stage + 1);
            });
          else
            runPasses(thread, memory, count(tile_), 1, stages);
          forEach(thread, cells, [&](Dim cell) {
            atCell(thread, cell, [&](Dim row, Dim place) {
              sink(thread, row, place, loadAll(thread, memory, cell));
            });
          });
        });
    launch.choices = fmt::format("tiles of {}, {} to a workgroup", tile_, tilesPerBlock_);
    return launch;
  }

  Launcher& launcher_;
  const Nest& nest_;
  const Ordering& ordering_;
  unsigned first_;
  Loops across_;
  Dim rows_, length_;
  llvm::SmallVector<std::pair<const Node*, const Node*>, 2> keys_;
  llvm::SmallVector<DType, 4> dtypes_;
  int64_t smallest_ = 0, largest_ = 0, longest_ = 0, tile_ = 0, tilesPerBlock_ = 1;
  Dim tiles_; ///< In each row.
  /// Where the elements are, once they have left the inputs.
  Values arrays_;
};

} // namespace

void sort(Launcher& launcher, const Nest& nest) { Sorter(launcher, nest).launch(); }

} // namespace top::codegen::gpu
