// The product of quantised rows with quantised weights. For a few rows, memory is the limit, so a
// team of threads reads along each row of the weights. For many, a workgroup unpacks a block of
// each of some rows and columns into shared memory, and each thread multiplies a tile of them.
#include "gpu/launcher.h"
#include "kernel/blocks.h"

#include <top/format.h>

namespace top::codegen::gpu {
namespace {

constexpr int64_t largestTeam = 32;
/// A thread sums a square tile of this side, and this many threads unpack each block.
constexpr int64_t own = 4;
constexpr int64_t threadsAcross = 16, wordsPerSubblock = subblockLength / 4,
                  wordsPerBlock = 2 * wordsPerSubblock;

class Schedules {
public:
  Schedules(Launcher& launcher, const Nest& nest)
      : launcher_(launcher), nest_(nest), dot_(*nest.blocks), batch_(extentOf(dot_.batch)),
        rows_(extentOf(dot_.row)), columns_(extentOf(dot_.column)),
        blocks_(product(llvm::ArrayRef(nest.extents).drop_front(nest.parallelLoops))),
        format_(BlockFormat::of(ir::typeOf(dot_.weights).getDtype())) {}

  // With a symbolic number of rows, one of the two launches has no workgroups.
  void launch() {
    const Dim many = Dim::min(rows_ / launcher_.machine.quantizedTileRows, 1);
    if (many != 1) byTeams(1 - many);
    if (many != 0) byTiles(many);
  }

private:
  [[nodiscard]] Dim extentOf(std::optional<unsigned> loop) const {
    return loop ? nest_.extents[*loop] : 1;
  }

  /// The nest's loops, and one more that says which part of a block to unpack.
  [[nodiscard]] Points pointAt(Dim batch, Dim row, Dim column, Dim block = 0, Dim part = 0) const {
    Index point;
    for (auto [loop, value] :
         {std::pair(dot_.batch, batch), std::pair(dot_.row, row), std::pair(dot_.column, column)})
      if (loop) point.push_back(value);
    point.append({block, part});
    return {point};
  }

  void byTeams(Dim wanted) {
    const int64_t threads = launcher_.threadsFor(), tuned = launcher_.machine.teamThreads;
    const Team team{.size = tuned != 0
                                ? std::min(powerOfTwoAtMost(estimate(tuned)), threads)
                                : std::min(powerOfTwoAtLeast(estimate(blocks_)), largestTeam)};
    const Index shape{batch_, columns_, rows_};
    const Dim count = product(shape), groups = Dim::ceil_div(count, threads / team.size);
    const Output& result = nest_.outputs.front();
    const auto multiply = [&](Thread& thread) {
      const Dim number = thread.block * thread.slots(team) + thread.slotOf(team);
      Index at = delinearize(thread.bounded(Dim::min(number, count - 1), count), shape);
      for (auto [coordinate, size] : llvm::zip(at, shape))
        coordinate = thread.bounded(coordinate, size);
      const auto add = [&](Dim trip, mlir::ValueRange sum) {
        const Dim block = trip * team.size + thread.memberOf(team);
        return thread.choose(thread.below(block, blocks_), sum, [&] {
          const Points point = pointAt(at[0], at[2], at[1], thread.bounded(block, blocks_));
          return Values{thread.combine(result.combiner, f32, sum[0],
                                       thread.valuesAt(point, result.value)[0])};
        });
      };
      const mlir::Value part =
          thread.loop(Dim::ceil_div(blocks_, team.size), thread.zero(f32), add)[0];
      const mlir::Value sum = thread.reduce(team, result.combiner, f32, part);
      thread.when(thread.both(thread.below(number, count), thread.below(thread.memberOf(team), 1)),
                  [&] { thread.write(result, pointAt(at[0], at[2], at[1]), sum); });
    };
    launcher_.launch("few quantised rows", threads, groups * wanted, multiply,
                     fmt::format("teams of {}", team.size));
  }

  /// One operand's part of a tile, in shared memory. Each word or factor has a sub-block of all
  /// lines.
  struct Side {
    mlir::Value array;
    Index row;
    int64_t lines;
    Dim first, extent, ownFirst;
    mlir::Value words, factors;

    /// The padding keeps vectors aligned, and shifts each sub-block to other banks.
    [[nodiscard]] Dim cell(Dim subblock, Dim line) const { return subblock * (lines + own) + line; }
  };
  /// The factors are the scales of the two sub-blocks, and the minimum.
  static constexpr int64_t minimumFactor = 2;

  void unpack(Thread& thread, const Side& side, Dim batch, Dim block) const {
    const DType dtype = ir::typeOf(side.array).getDtype();
    const int64_t parts = block_size(dtype) / (2 * subblockLength);
    const Dim blockLoop = loopSymbol(nest_.parallelLoops);
    const Dim partLoop = loopSymbol(nest_.parallelLoops + 1);
    const Ranges unknown;
    BlockReader reader(thread.pool, unknown, side.array, Index(llvm::drop_end(side.row)),
                       blockLoop / parts);
    const Dim subblock = 2 * (blockLoop % parts) + partLoop / 2;
    const Dim part = thread.id % own;
    for (int64_t start = 0; start < side.lines; start += thread.threads / own)
      thread.within(start + thread.id / own, side.lines, [&](Dim line) {
        // Past the edge, the last line stands in. Its sums are not stored.
        const Dim at = thread.bounded(Dim::min(side.first + line, side.extent - 1), side.extent);
        const auto put = [&](mlir::Value memory, Dim place, const Node* node) {
          thread.storeVector(memory, side.cell(place, line), node->dtype,
                             thread.valuesAt(pointAt(batch, at, at, block, part), node));
        };
        for (const int64_t word : {0, 1})
          put(side.words, 2 * part + word, reader.word(subblock, 2 * (partLoop % 2) + word));
        thread.when(thread.below(part % 2, 1),
                    [&] { put(side.factors, part / 2, reader.scale(subblock)); });
        if (const Node* minimum = reader.minimum(subblock))
          thread.when(thread.below(part, 1), [&] { put(side.factors, minimumFactor, minimum); });
      });
  }

  Values addBlock(Thread& thread, const Side& left, const Side& right, Values sums) const {
    const auto words = [&](const Side& side, int64_t word) {
      return thread.loadVector(side.words, side.cell(word, side.ownFirst), u32, own);
    };
    const auto factors = [&](const Side& side, int64_t which) {
      return thread.loadVector(side.factors, side.cell(which, side.ownFirst), f32, own);
    };
    const Values rowScales = factors(left, 0);
    // Adds `integers(row, column) * factors[column] * rowScales[row]`.
    const auto addScaled = [&](const Values& columns, auto integers) {
      for (int64_t i = 0; i < own * own; ++i) {
        const mlir::Value real = thread.scalar.convert(thread.builder, integers(i), i32, f32);
        sums[i] =
            thread.addProduct(f32, thread.combine(ir::Combiner::mul, f32, real, columns[i % own]),
                              rowScales[i / own], sums[i]);
      }
    };
    const auto dot = [&](mlir::Value a, mlir::Value b, mlir::Value& sum) {
      sum = thread.scalar.byteDot(thread.builder, a, b, sum);
    };
    Values negatedQuants(own, thread.zero(i32));
    for (int64_t subblock = 0; subblock < 2; subblock += format_.subblocksPerScale) {
      Values products(own * own, thread.zero(i32));
      for (int64_t word = subblock * wordsPerSubblock;
           word < (subblock + format_.subblocksPerScale) * wordsPerSubblock; ++word) {
        const Values x = words(left, word), w = words(right, word);
        for (int64_t i = 0; i < own * own; ++i) dot(x[i / own], w[i % own], products[i]);
        for (int64_t i = 0; format_.hasMinimum && i < own; ++i)
          dot(x[i], thread.integer(-1, 32), negatedQuants[i]);
      }
      addScaled(factors(right, subblock), [&](int64_t i) { return products[i]; });
    }
    if (format_.hasMinimum)
      addScaled(factors(right, minimumFactor), [&](int64_t i) { return negatedQuants[i / own]; });
    return sums;
  }

  void byTiles(Dim wanted) {
    const int64_t threads = launcher_.threadsFor();
    const int64_t height = threads / threadsAcross * own, width = threadsAcross * own;
    const Index grid{batch_, Dim::ceil_div(columns_, width), Dim::ceil_div(rows_, height)};
    const auto multiply = [&](Thread& thread) {
      Index at = delinearize(thread.block, grid);
      for (auto [coordinate, size] : llvm::zip(at, grid))
        coordinate = thread.bounded(coordinate, size);
      std::array sides{Side{dot_.input, dot_.inputRow, height, at[2] * height, rows_,
                            thread.id / threadsAcross * own},
                       Side{dot_.weights, dot_.weightsRow, width, at[1] * width, columns_,
                            thread.id % threadsAcross * own}};
      for (Side& side : sides) {
        side.words = thread.shared(u32, side.cell(wordsPerBlock, 0).value());
        side.factors = thread.shared(f32, side.cell(minimumFactor + 1, 0).value());
      }
      const auto step = [&](Dim block, mlir::ValueRange sums) {
        for (const Side& side : sides) unpack(thread, side, at[0], block);
        thread.barrier();
        Values next = addBlock(thread, sides[0], sides[1], sums);
        thread.barrier();
        return next;
      };
      const Values sums = thread.loop(blocks_, Values(own * own, thread.zero(f32)), step);
      for (int64_t i = 0; i < own; ++i)
        thread.within(sides[0].first + sides[0].ownFirst + i, rows_, [&](Dim row) {
          for (int64_t j = 0; j < own; ++j)
            thread.within(sides[1].first + sides[1].ownFirst + j, columns_, [&](Dim column) {
              thread.write(nest_.outputs.front(), pointAt(at[0], row, column), sums[i * own + j]);
            });
        });
    };
    launcher_.launch("many quantised rows", threads, product(grid) * wanted, multiply,
                     fmt::format("tiles of {} x {}", height, width));
  }

  Launcher& launcher_;
  const Nest& nest_;
  const BlockProduct& dot_;
  Dim batch_, rows_, columns_, blocks_;
  BlockFormat format_;
};

} // namespace

void multiplyBlocks(Launcher& launcher, const Nest& nest) { Schedules(launcher, nest).launch(); }

} // namespace top::codegen::gpu
