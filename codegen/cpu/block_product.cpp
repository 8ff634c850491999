// The product of quantised rows with quantised weights, on integer dot instructions.
//
// Each lane of a sum is one column of the result, so scales apply to whole vectors. Weights are
// read where they lie, a sub-block of 16 quants from each of several columns into one vector. From
// there:
//
//   for a few rows    multiply at once, and add across each column's four lanes
//   for many rows     transpose the quants into a panel, which register tiles of rows then share
//
// Both scale the same exact integers in the same order, so a row's result does not depend on how
// many others there are.
#include "cpu/block_product.h"

#include "cpu/integer_dot.h"
#include "kernel/blocks.h"
#include "scalar/lanes.h"

#include <top/format.h>

namespace top::codegen::cpu {
namespace {

namespace LLVM = mlir::LLVM;
using scalar::Lanes;

/// Steps of a register tile in each trip of its loop. Given more, LLVM reorders them and spills.
constexpr int64_t unrolled = 2;
constexpr int64_t wordBytes = 4, wordsPerSubblock = subblockLength / wordBytes, cacheLine = 64;

/// The sizes of everything in one of the two functions. A segment is the quants of one scale.
struct Geometry {
  Geometry(const Target& target, DType weights, Dim blocks, RegisterTile tile, bool packs)
      : format(BlockFormat::of(weights)), dot(target, format.bits), blocks(blocks),
        lanes(tile.lanes), vectors(packs ? static_cast<int>(tile.columns) / lanes : 1),
        height(packs ? tile.rows : 1), width(int64_t{vectors} * lanes),
        segmentsPerBlock(block_size(weights) / subblockLength / format.subblocksPerScale),
        steps(format.subblocksPerScale * dot.parts() * wordsPerSubblock),
        inputRecord((steps + 2) * wordBytes),
        panelRecord(packs ? (steps + 2) * width * wordBytes : 0),
        segments(blocks * segmentsPerBlock), weightsRow(blocks * itemsize(weights)) {}

  // The scratch memory holds a panel, a copy of the last few columns, and the prepared rows.
  [[nodiscard]] Dim spareOffset() const { return segments * panelRecord; }
  [[nodiscard]] Dim inputOffset() const { return spareOffset() + width * weightsRow; }
  [[nodiscard]] Dim scratchBytes(Dim rows) const {
    return inputOffset() + roundUp(rows, height) * segments * inputRecord;
  }

  BlockFormat format;
  IntegerDot dot;
  Dim blocks;
  int lanes, vectors;
  int64_t height, width, segmentsPerBlock;
  /// A record has a word for each step of a segment's sum, the scale, and a correction.
  int64_t steps, inputRecord, panelRecord;
  Dim segments, weightsRow;
};

struct Operands {
  mlir::Value input, weights, result, scratch;
  Dim rows, columns, resultStride;
};

class ProductFunction {
public:
  ProductFunction(Emitter& emitter, const BlockProduct& product, const Geometry& sizes,
                  const Operands& given)
      : emitter_(emitter), builder_(emitter.builder),
        math_{builder_, emitter.unit.module, emitter.unit.target.arithmetic}, product_(product),
        sizes_(sizes), given_(given), weights_(ir::typeOf(product.weights).getDtype()),
        prepared_(emitter.address(given.scratch, sizes.inputOffset())) {}

  void emit() {
    prepareInput();
    emitter_.loop(Dim::ceil_div(given_.columns, sizes_.width), [&](Dim panel) {
      const Dim column = panel * sizes_.width;
      const mlir::Value weights = columnsFrom(column);
      if (sizes_.panelRecord == 0)
        return emitter_.loop(given_.rows, [&](Dim row) { multiplyInPlace(weights, row, column); });
      emitter_.loop(sizes_.vectors, [&](Dim vector) { pack(weights, vector); });
      emitter_.loop(Dim::ceil_div(given_.rows, sizes_.height),
                    [&](Dim strip) { multiplyPacked(strip * sizes_.height, column); });
    });
  }

private:
  /// What the weights of one segment are multiplied by and lowered by, for each lane's column.
  struct Scales {
    mlir::Value scale, minimum;
  };
  using Segment = llvm::function_ref<Values(Dim segment, llvm::ArrayRef<Values> operands, Scales,
                                            mlir::ValueRange carried)>;

  Lanes lanes(mlir::Value value) { return {math_, value}; }
  mlir::Value everyLane(mlir::Value value) { return emitter_.spread(value, sizes_.lanes); }
  mlir::Value zeros() { return everyLane(emitter_.constant(builder_.getF32FloatAttr(0))); }

  mlir::Value load(mlir::Value base, Dim offset, DType dtype, int64_t count = 1) {
    const mlir::Type element = registerType(builder_.getContext(), dtype);
    return LLVM::LoadOp::create(builder_,
                                count == 1 ? element : mlir::VectorType::get(count, element),
                                emitter_.address(base, offset), 2);
  }
  void store(mlir::Value base, Dim offset, mlir::Value value) {
    LLVM::StoreOp::create(builder_, value, emitter_.address(base, offset), 2);
  }

  /// Vectors of four words, side by side.
  mlir::Value joined(llvm::ArrayRef<mlir::Value> quads) {
    if (quads.size() == 1) return quads[0];
    const size_t half = quads.size() / 2;
    const mlir::Value low = joined(quads.take_front(half)), high = joined(quads.drop_front(half));
    return emitter_.shuffle(low, high, llvm::to_vector(llvm::seq<int64_t>(2L * lanesOf(low))));
  }

  /// Within each four words, alternates `unit` words of `a` and of `b`: their lower halves, and
  /// their upper ones.
  std::array<mlir::Value, 2> interleaved(mlir::Value a, mlir::Value b, int unit) {
    const auto from = [&](int start) {
      llvm::SmallVector<int64_t> picks;
      for (int lane = 0; lane < sizes_.lanes; ++lane)
        picks.push_back(lane / unit % 2 * sizes_.lanes + lane / 4 * 4 + start +
                        (unit == 1 ? lane % 4 / 2 : lane % 2));
      return emitter_.shuffle(a, b, picks);
    };
    return {from(0), from(2)};
  }

  Values transposed(const Values& quads) {
    const auto [a, b] = interleaved(quads[0], quads[1], 1);
    const auto [c, d] = interleaved(quads[2], quads[3], 1);
    const auto lower = interleaved(a, c, 2), upper = interleaved(b, d, 2);
    return {lower[0], lower[1], upper[0], upper[1]};
  }

  /// The sum of the vectors that `transposed` gives.
  mlir::Value sumsOfQuads(const Values& quads) {
    const auto fold = [&](mlir::Value a, mlir::Value b, int unit) {
      const auto [lower, upper] = interleaved(a, b, unit);
      return (lanes(lower) + lanes(upper)).value();
    };
    const mlir::Value first = fold(quads[0], quads[1], 1);
    return fold(first, fold(quads[2], quads[3], 1), 2);
  }

  [[nodiscard]] int zero() const { return sizes_.format.zero + sizes_.dot.bias(); }
  [[nodiscard]] Dim recordOf(Dim row, Dim segment) const {
    return (row * sizes_.segments + segment) * sizes_.inputRecord;
  }

  // The sum of a segment's quants is worked out here, since the one in q8_1 may have overflowed.
  void prepareInput() {
    const DType dtype = ir::typeOf(product_.input).getDtype();
    const int64_t subblocks = sizes_.format.subblocksPerScale;
    emitter_.loop(roundUp(given_.rows, sizes_.height), [&](Dim row) {
      const Dim start =
          Dim::min(row, given_.rows - 1) * (sizes_.segments * subblocks / 2) * itemsize(dtype);
      emitter_.loop(sizes_.segments, [&](Dim segment) {
        const Dim first = segment * subblocks;
        const mlir::Value block =
            emitter_.address(given_.input, start + first / 2 * itemsize(dtype));
        const mlir::Value quants = emitter_.address(block, fieldsOf(dtype, first % 2)[0].offset);
        Dim next = recordOf(row, segment);
        for (int64_t subblock = 0; subblock < subblocks; ++subblock)
          for (const mlir::Value part : sizes_.dot.inputs(
                   emitter_, load(quants, subblock * subblockLength, i32, wordsPerSubblock)))
            store(prepared_, std::exchange(next, next + subblockLength), part);
        const mlir::Value scale = emitter_.scalar.convert(builder_, load(block, 0, f16), f16, f32);
        store(prepared_, next, scale);
        if (zero() == 0 && !sizes_.format.hasMinimum) return;
        // x86 has one instruction for the sum of unsigned bytes.
        const Lanes raised =
            resize(lanes(load(quants, 0, u8, subblocks * subblockLength)) ^ 128, 32);
        const Lanes sum = lanes(mlir::vector::ReductionOp::create(
                              builder_, mlir::vector::CombiningKind::ADD, raised.value())) -
                          128 * subblocks * subblockLength;
        store(prepared_, next + wordBytes,
              (zero() != 0 ? sum * -zero() : -toFloat(sum, 32) * lanes(scale)).value());
      });
    });
  }

  /// Where a whole panel's columns can be read. Those beyond the edge are zeros.
  mlir::Value columnsFrom(Dim column) {
    const mlir::Value inPlace = emitter_.address(given_.weights, column * sizes_.weightsRow);
    const mlir::Value spare = emitter_.address(given_.scratch, sizes_.spareOffset());
    const Dim left = given_.columns - column;
    const mlir::Value atEdge = emitter_.isNonNegative(sizes_.width - 1 - left);
    emitter_.when(atEdge, [&] {
      emitter_.clear(spare, sizes_.width * sizes_.weightsRow);
      emitter_.copy(spare, inPlace, left * sizes_.weightsRow);
    });
    return LLVM::SelectOp::create(builder_, atEdge, spare, inPlace);
  }

  /// The quants of a sub-block of the columns `first`, `first + 4` and so on.
  mlir::Value loadSubblock(mlir::Value block, int64_t first, Dim subblock) {
    mlir::Value quants;
    for (const Field& field : fieldsOf(weights_, subblock)) {
      Values quads;
      for (int64_t column = first; column < sizes_.lanes; column += 4)
        quads.push_back(
            load(block, column * sizes_.weightsRow + field.offset, i32, wordsPerSubblock));
      Lanes bits = lanes(joined(quads));
      if (field.bits == 8) return bits.value();
      bits = bits >> lanes(emitter_.index(field.shift, 32));
      bits = (bits & ((1 << field.bits) - 1) * 0x01010101) << field.place;
      quants = (quants ? lanes(quants) | bits : bits).value();
    }
    return quants;
  }

  /// Runs `body` on each segment of one vector's worth of columns. It gets, for each part of each
  /// run, four operands in the order of `loadRun`.
  Values eachSegment(mlir::Value columns, Values carried, Segment body) {
    const Layouts layouts{{product_.weights, {.base = columns, .strides = {sizes_.weightsRow, 1}}}};
    const Forwarded none;
    Body nodes(emitter_, layouts, none);
    const Ranges unknown;
    BlockReader reader(emitter_.pool, unknown, product_.weights, {loopSymbol(0)}, loopSymbol(1));
    const int64_t subblocks = sizes_.format.subblocksPerScale;
    const auto eachOfBlock = [&](Dim block, mlir::ValueRange outer) {
      emitter_.define(loopSymbol(1), block);
      prefetch(columns, block);
      const mlir::Value start = emitter_.address(columns, block * itemsize(weights_));
      return emitter_.loop(
          sizes_.segmentsPerBlock, outer, [&](Dim segment, mlir::ValueRange inner) {
            emitter_.define(loopSymbol(2), segment);
            llvm::SmallVector<Values> operands(subblocks * sizes_.dot.parts());
            for (int64_t subblock = 0; subblock < subblocks; ++subblock)
              for (int64_t first = 0; first < 4; ++first)
                for (auto [part, operand] : llvm::enumerate(sizes_.dot.weights(
                         emitter_, loadSubblock(start, first, segment * subblocks + subblock))))
                  operands[subblock * sizes_.dot.parts() + part].push_back(operand);
            const Dim subblock = loopSymbol(2) * subblocks;
            return body(block * sizes_.segmentsPerBlock + segment, operands,
                        {nodes(reader.scale(subblock)), nodes(reader.minimum(subblock))}, inner);
          });
    };
    emitter_.isolated([&] {
      emitter_.define(loopSymbol(0), emitter_.openLanes(sizes_.lanes));
      carried = emitter_.loop(sizes_.blocks, carried, eachOfBlock);
    });
    return carried;
  }

  // The hardware prefetcher cannot track so many short streams, so this fetches the next columns.
  void prefetch(mlir::Value columns, Dim block) {
    const auto bytes = static_cast<int64_t>(sizes_.lanes * itemsize(weights_));
    const Dim ahead = sizes_.width * sizes_.weightsRow + block * bytes;
    for (int64_t offset = 0; offset < bytes; offset += cacheLine)
      LLVM::Prefetch::create(builder_, emitter_.address(columns, ahead + offset), 0, 3, 1);
  }

  /// `sum` plus a segment's part of it, given the products of its quants.
  mlir::Value addScaled(mlir::Value sum, mlir::Value products, Dim record, Scales weights) {
    const Dim tail = record + sizes_.steps * wordBytes;
    const auto ofInput = [&](Dim offset, DType dtype) {
      return lanes(everyLane(load(prepared_, tail + offset, dtype)));
    };
    Lanes exact = lanes(products), total = lanes(sum);
    if (zero() != 0) exact = exact + ofInput(wordBytes, i32);
    total = mulAdd(toFloat(exact, 32) * lanes(weights.scale), ofInput(0, f32), total);
    if (weights.minimum) total = mulAdd(lanes(weights.minimum), ofInput(wordBytes, f32), total);
    return total.value();
  }

  void multiplyInPlace(mlir::Value columns, Dim row, Dim column) {
    const auto step = [&](Dim segment, llvm::ArrayRef<Values> operands, Scales scales,
                          mlir::ValueRange sums) {
      const Dim record = recordOf(row, segment);
      std::array<IntegerDot::Sum, 4> partial;
      for (auto [number, weights] : llvm::enumerate(operands)) {
        const mlir::Value quad =
            load(prepared_, record + number * subblockLength, i32, wordsPerSubblock);
        const mlir::Value input = joined(Values(sizes_.lanes / 4, quad));
        for (auto [sum, weight] : llvm::zip_equal(partial, weights))
          sizes_.dot.add(emitter_, sum, weight, input);
      }
      Values quads;
      for (IntegerDot::Sum& sum : partial) quads.push_back(sizes_.dot.total(emitter_, sum));
      return Values{addScaled(sums[0], sumsOfQuads(quads), record, scales)};
    };
    write(eachSegment(columns, {zeros()}, step), row, column);
  }

  [[nodiscard]] Dim inPanel(Dim segment, Dim step, Dim vector) const {
    return segment * sizes_.panelRecord + (step * sizes_.width + vector * sizes_.lanes) * wordBytes;
  }

  void pack(mlir::Value columns, Dim vector) {
    const auto step = [&](Dim segment, llvm::ArrayRef<Values> operands, Scales scales,
                          mlir::ValueRange) {
      Values record;
      for (const Values& quads : operands) record.append(transposed(quads));
      record.push_back(scales.scale);
      if (scales.minimum) record.push_back(scales.minimum);
      for (int64_t number = 0; const mlir::Value value : record)
        store(given_.scratch, inPanel(segment, number++, vector), value);
      return Values();
    };
    eachSegment(emitter_.address(columns, vector * sizes_.lanes * sizes_.weightsRow), {}, step);
  }

  void multiplyPacked(Dim firstRow, Dim column) {
    const auto step = [&](Dim segment, mlir::ValueRange carried) {
      const auto packed = [&](Dim number, int64_t vector, DType dtype) {
        return load(given_.scratch, inPanel(segment, number, vector), dtype, sizes_.lanes);
      };
      llvm::SmallVector<IntegerDot::Sum, 16> partial(carried.size());
      const auto addSteps = [&](Dim first) {
        for (int64_t number = 0; number < unrolled; ++number) {
          Values weights;
          for (int vector = 0; vector < sizes_.vectors; ++vector)
            weights.push_back(packed(first + number, vector, i32));
          IntegerDot::Sum* sum = partial.begin();
          for (int64_t row = 0; row < sizes_.height; ++row) {
            const Dim word = recordOf(firstRow + row, segment) + (first + number) * wordBytes;
            const mlir::Value input = everyLane(load(prepared_, word, i32));
            for (const mlir::Value weight : weights)
              sizes_.dot.add(emitter_, *sum++, weight, input);
          }
        }
        return llvm::map_to_vector<4>(partial, [](IntegerDot::Sum& sum) { return sum.growing(); });
      };
      const auto resume = [&](mlir::ValueRange values) {
        for (auto [sum, value] : llvm::zip_equal(partial, values)) sum.growing() = value;
      };
      resume(emitter_.loop(sizes_.steps / unrolled - 1, addSteps(0),
                           [&](Dim trip, mlir::ValueRange values) {
                             resume(values);
                             return addSteps((trip + 1) * unrolled);
                           }));
      Values sums;
      for (int number = 0; IntegerDot::Sum& sum : partial) {
        const int row = number / sizes_.vectors, vector = number % sizes_.vectors;
        Scales scales{.scale = packed(sizes_.steps, vector, f32)};
        if (sizes_.format.hasMinimum) scales.minimum = packed(sizes_.steps + 1, vector, f32);
        sums.push_back(addScaled(carried[number++], sizes_.dot.total(emitter_, sum),
                                 recordOf(firstRow + row, segment), scales));
      }
      return sums;
    };
    write(emitter_.loop(sizes_.segments, Values(sizes_.height * sizes_.vectors, zeros()), step),
          firstRow, column);
  }

  // Stores through masks are slow, so only the edges have them.
  void write(const Values& sums, Dim firstRow, Dim firstColumn) {
    const Dim room = Dim::min(given_.rows - firstRow - sizes_.height,
                              given_.columns - firstColumn - sizes_.width);
    for (const bool whole : {true, false})
      emitter_.when(emitter_.isNonNegative(whole ? room : -1 - room), [&] {
        const Dim lane = emitter_.openLanes(sizes_.lanes);
        for (int number = 0; const mlir::Value sum : sums) {
          const Dim row = firstRow + number / sizes_.vectors;
          const Dim column = firstColumn + number++ % sizes_.vectors * sizes_.lanes + lane;
          const Dim end = given_.columns * Dim::min(given_.rows - row, 1);
          emitter_.store(given_.result, row * given_.resultStride + column, f32, sum,
                         whole ? mlir::Value() : emitter_.isNonNegative(end - 1 - column));
        }
      });
  }

  Emitter& emitter_;
  mlir::ImplicitLocOpBuilder& builder_;
  scalar::Emitter math_;
  const BlockProduct& product_;
  const Geometry& sizes_;
  const Operands& given_;
  DType weights_;
  mlir::Value prepared_;
};

/// Calls the module's function for these types, this K and this tile, which it makes on first use.
void callProduct(Emitter& emitter, const BlockProduct& product, Operands operands,
                 const QuantizedSchedule& schedule, bool packs, Scratch scratch) {
  const Dim mostRows = packs ? schedule.mostRows : schedule.packsFrom - 1;
  const ir::ArrayType type = ir::typeOf(product.weights);
  const Dim blocks = type.getShape().back() / block_size(type.getDtype());
  const auto geometry = [&](Dim count) {
    return Geometry(emitter.unit.target, type.getDtype(), count, schedule.registers, packs);
  };
  Values arguments{operands.input, operands.weights, operands.result,
                   scratch.take(geometry(blocks).scratchBytes(mostRows))};
  for (const Dim size : {operands.rows, operands.columns, operands.resultStride, blocks})
    arguments.push_back(emitter.index(size));

  std::string name =
      fmt::format("{}_{}_{}_{}", packs ? "many" : "few", ir::typeOf(product.input).getDtype(),
                  type.getDtype(), blocks.is_static() ? to_string(blocks) : "any");
  if (packs) name += fmt::format("_{}x{}", schedule.registers.rows, schedule.registers.columns);
  LLVM::LLVMFuncOp function = emitter.unit.functions.lookup(name);
  if (!function) {
    Emitter callee(emitter.unit, name, mlir::ValueRange(arguments).getTypes());
    const auto size = [&](unsigned number) { return callee.name(callee.argument(number), {}); };
    operands = {callee.argument(0),
                callee.argument(1),
                callee.argument(2),
                callee.argument(3),
                size(4),
                size(5),
                size(6)};
    ProductFunction(callee, product, geometry(blocks.is_static() ? blocks : size(7)), operands)
        .emit();
    function = callee.finish();
    function.setNoInline(true);
  }
  LLVM::CallOp::create(emitter.builder, function, arguments);
}

Dim extentOf(llvm::ArrayRef<Dim> extents, std::optional<unsigned> loop) {
  return loop ? extents[*loop] : 1;
}

} // namespace

void emitBlockProduct(const Nest& nest, const Box& box, const QuantizedSchedule& schedule,
                      Body& body, const Scratch& scratch) {
  const BlockProduct& product = *nest.blocks;
  const Output& result = nest.outputs[0];
  Emitter& emitter = body.emitter;
  const auto offsetAt = [&](mlir::Value array, const Index& index, const Index& variables) {
    return atPoint(body.layouts.at(array).offsetOf(index), variables);
  };
  Index origin(nest.extents.size()), nextRow = origin;
  if (product.row) nextRow[*product.row] = 1;
  const Dim rows = extentOf(box.counts, product.row);
  const int64_t manyRows = schedule.packsFrom;

  emitter.loop(extentOf(box.counts, product.batch), [&](Dim batch) {
    Index corner = box.begins;
    if (product.batch) corner[*product.batch] += batch;
    const auto first = [&](mlir::Value array, const Index& index) {
      return emitter.address(body.layouts.at(array).base, offsetAt(array, index, corner),
                             storageDtype(array));
    };
    const Operands operands{.input = first(product.input, product.inputRow),
                            .weights = first(product.weights, product.weightsRow),
                            .result = first(result.array, result.index),
                            .rows = rows,
                            .columns = extentOf(box.counts, product.column),
                            .resultStride = offsetAt(result.array, result.index, nextRow) -
                                            offsetAt(result.array, result.index, origin)};
    emitter.when(emitter.isNonNegative(manyRows - 1 - rows),
                 [&] { callProduct(emitter, product, operands, schedule, false, scratch); });
    emitter.when(emitter.isNonNegative(rows - manyRows),
                 [&] { callProduct(emitter, product, operands, schedule, true, scratch); });
  });
}

} // namespace top::codegen::cpu
