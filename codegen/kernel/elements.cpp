#include "kernel/elements.h"

#include "kernel/blocks.h"

#include <top/ir/builder.h>
#include <top/ir/constants.h>
#include <top/ir/diagnostics.h>

#include <cstring>
#include <limits>

namespace top::codegen {
namespace {

using ir::Elementwise;

llvm::ArrayRef<Dim> shapeOf(mlir::Value array) { return ir::typeOf(array).getShape(); }

DType unsignedLike(DType dtype) {
  return dtypes::with_bits(dtypes::Kind::unsigned_, dtypes::bits(dtype)).value_or(u64);
}

/// The axes of a scatter's updates that run over the windows of one batch.
ir::Axes windowListAxes(ir::ScatterOp op) {
  const ir::IndexingAttr indexing = op.getIndexing();
  const ir::Axes places = ir::otherAxes(std::ssize(shapeOf(op.getUpdates())), indexing.getWindow());
  return llvm::map_to_vector<4>(ir::otherAxes(std::ssize(places), indexing.getIndexBatch()),
                                [&](int64_t axis) { return places[axis]; });
}

/// The index into a view's input.
Index throughView(mlir::Operation* op, const Index& index) {
  const llvm::ArrayRef<Dim> shape = shapeOf(op->getOperand(0));
  Index source(shape.size());
  const auto each = [&](auto subscript) {
    for (size_t axis = 0; axis < shape.size(); ++axis) source[axis] = subscript(axis);
  };
  if (auto broadcast = llvm::dyn_cast<ir::BroadcastOp>(op)) {
    each([&](size_t axis) { return shape[axis] == 1 ? Dim(0) : index[broadcast.getAxes()[axis]]; });
  } else if (auto transpose = llvm::dyn_cast<ir::TransposeOp>(op)) {
    for (auto [subscript, axis] : llvm::zip(index, transpose.getPermutation()))
      source[axis] = subscript;
  } else if (auto reverse = llvm::dyn_cast<ir::ReverseOp>(op)) {
    source = index;
    for (const int64_t axis : reverse.getAxes()) source[axis] = shape[axis] - 1 - index[axis];
  } else if (auto slice = llvm::dyn_cast<ir::SliceOp>(op)) {
    each([&](size_t axis) {
      return slice.getStarts()[axis] + index[axis] * slice.getStrides()[axis];
    });
  } else if (auto windows = llvm::dyn_cast<ir::WindowsOp>(op)) {
    each([&](size_t axis) {
      return index[axis] * windows.getStrides()[axis] +
             index[shape.size() + axis] * windows.getDilations()[axis];
    });
  } else {
    source = reshapeIndex(index, shapeOf(op->getResult(0)), shape);
  }
  return source;
}

} // namespace

llvm::SmallVector<double, 4> distancesOf(mlir::Value array) {
  constexpr int mostViews = 16;
  llvm::SmallVector<double, 4> distances;
  for (size_t axis = 0; axis < shapeOf(array).size(); ++axis) {
    Index origin(shapeOf(array).size()), next = origin;
    next[axis] = 1;
    mlir::Value source = array;
    for (int views = 0; views < mostViews && ir::has<ir::trait::View>(source.getDefiningOp());
         ++views) {
      origin = throughView(source.getDefiningOp(), origin);
      next = throughView(source.getDefiningOp(), next);
      source = source.getDefiningOp()->getOperand(0);
    }
    distances.push_back(
        std::abs(estimate(linearize(next, shapeOf(source)) - linearize(origin, shapeOf(source)))));
  }
  return distances;
}

bool isInlinable(mlir::Operation* op) {
  if (auto constant = llvm::dyn_cast<ir::ConstantOp>(op))
    return constant.getValue().getNumElements() == 1 && !is_complex(constant.getType().getDtype());
  return ir::has<ir::trait::Fusible>(op);
}

bool canReadThrough(mlir::Operation* op) {
  constexpr int64_t mostWindows = 8;
  if (!llvm::isa<ir::DynamicUpdateSliceOp, ir::ScatterOp>(op) ||
      storageDtype(op->getResult(0)) != ir::typeOf(op->getResult(0)).getDtype())
    return false;
  auto scatter = llvm::dyn_cast<ir::ScatterOp>(op);
  if (!scatter) return true;
  const Dim windows = product(pick(shapeOf(scatter.getUpdates()), windowListAxes(scatter)));
  return windows.is_static() && windows <= mostWindows;
}

const Node* Elements::at(mlir::Value array, Index index, const Node* guard) {
  // Only a guarded read, or one in a loop that never runs, can name an empty array.
  if (llvm::is_contained(shapeOf(array), Dim(0))) return pool_.constant(storageDtype(array), 0);
  const Index shape = storageShape(array);
  bool inBounds = true;
  for (auto [subscript, size] : llvm::zip_equal(index, shape)) {
    subscript = size == 1 ? Dim(0) : ranges_.simplify(subscript);
    if (guard != nullptr)
      inBounds &= nonNegative(subscript) == nullptr && nonNegative(size - 1 - subscript) == nullptr;
  }
  if (inBounds) guard = nullptr;

  const Node* load = pool_.load(array, index, guard);
  if (const Node* known = known_.lookup(load)) return known;
  if (materialized_.contains(array)) return load;
  const Node* node = compute(array.getDefiningOp(), index, guard);
  return known_[load] = node;
}

const Node* Elements::compute(mlir::Operation* op, const Index& index, const Node* guard) {
  if (!isInlinable(op) && !canReadThrough(op))
    ir::fail(op->getLoc(), ErrorKind::unsupported,
             "{} cannot be compiled inside the body of a reduction, scatter or sort",
             op->getName().getStringRef().str());
  if (ir::has<ir::trait::View>(op)) {
    // A complex constant may be broadcast, and the view knows nothing of the axis of its parts.
    const auto parts = llvm::ArrayRef(index).drop_front(shapeOf(op->getResult(0)).size());
    Index source = throughView(op, Index(llvm::drop_end(index, parts.size())));
    llvm::append_range(source, parts);
    return at(op->getOperand(0), std::move(source), guard);
  }

  const DType dtype = storageDtype(op->getResult(0));
  const auto input = [&] { return at(op->getOperand(0), index, guard); };
  return llvm::TypeSwitch<mlir::Operation*, const Node*>(op)
      .Case([&](ir::ConstantOp constant) {
        uint64_t bits = 0;
        std::memcpy(&bits, ir::toBuffer(constant.getValue()).data(), itemsize(dtype));
        return pool_.constant(dtype, bits);
      })
      .Case([&](ir::IotaOp iota) { return counter(index[iota.getAxis()], dtype); })
      .Case([&](ir::SizeOp size) { return counter(size.getValue(), dtype); })
      .Case([&](ir::ConvertOp) { return pool_.convert(input(), dtype); })
      .Case([&](ir::BitcastOp cast) { return bitcast(cast, index, guard); })
      .Case([&](ir::ReducePrecisionOp reduce) {
        return pool_.reducePrecision(input(), reduce.getExponentBits(), reduce.getMantissaBits());
      })
      .Case([&](ir::DequantizeOp blocks) {
        const int64_t size = block_size(blocks.getInput().getType().getDtype());
        return BlockReader(pool_, ranges_, blocks.getInput(), Index(llvm::drop_end(index)),
                           index.back() / size, guard)
            .value(index.back() % size);
      })
      .Case([&](ir::PadOp padding) { return pad(padding, index, guard); })
      .Case([&](ir::DynamicUpdateSliceOp update) { return updated(update, index, guard); })
      .Case([&](ir::ScatterOp scatter) { return scattered(scatter, index, guard); })
      .Case([&](ir::DynamicSliceOp slice) {
        const mlir::Value array = slice.getInput();
        return read(array, placeInSlice(shapeOf(array), slice.getStarts(), shapeOf(slice), index),
                    guard);
      })
      .Case([&](ir::GatherOp gather) {
        const mlir::Value array = gather.getInput();
        return read(array,
                    placeInWindows(shapeOf(array), gather.getIndices(), gather.getIndexing(),
                                   shapeOf(gather), index, guard),
                    guard);
      })
      .Default([&](auto) { return elementwise(llvm::cast<ir::ElementwiseOp>(op), index, guard); });
}

const Node* Elements::elementwise(ir::ElementwiseOp op, const Index& index, const Node* guard) {
  const Elementwise kind = op.getKind();
  llvm::SmallVector<const Node*, 3> operands;
  for (const mlir::Value operand : op->getOperands()) operands.push_back(at(operand, index, guard));
  // A product and a sum are never fused. Another kernel, or the backward pass, may have the product
  // rounded and in memory, and must get the same sum, or `x == max(x)` could hold nowhere.
  if (kind == Elementwise::stop_gradient) return operands[0];
  return pool_.apply(kind, operands);
}

const Node* Elements::counter(Dim value, DType dtype) {
  // Vectors of 32-bit integers convert far faster than those of 64.
  const std::optional<Range> range = ranges_.of(value);
  const bool narrow = range && range->low >= 0 && dtype != i64 &&
                      range->high <= std::numeric_limits<int32_t>::max();
  return pool_.convert(pool_.index(value, narrow ? i32 : i64), dtype);
}

const Node* Elements::bitcast(ir::BitcastOp op, const Index& index, const Node* guard) {
  const mlir::Value input = op.getInput();
  const DType from = storageDtype(input), to = storageDtype(op);
  const int64_t fromBits = dtypes::bits(from), toBits = dtypes::bits(to);
  if (fromBits == toBits)
    return pool_.bitcast(
        at(input, reshapeIndex(index, storageShape(op), storageShape(input)), guard), to);

  const DType wide = dtypes::widened(unsignedLike(fromBits > toBits ? from : to));
  const auto bitsAt = [&](Index source) {
    return pool_.convert(pool_.bitcast(at(input, std::move(source), guard), unsignedLike(from)),
                         wide);
  };
  if (fromBits > toBits) {
    const Node* shift = counter(index.back() * toBits, wide);
    const Node* part =
        pool_.apply(Elementwise::lshr, {bitsAt(Index(llvm::drop_end(index))), shift});
    return pool_.bitcast(pool_.convert(part, unsignedLike(to)), to);
  }
  const Node* whole = pool_.constant(wide, 0);
  for (int64_t part = 0; part < toBits / fromBits; ++part) {
    Index source = index;
    source.push_back(part);
    const Node* shift = pool_.constant(wide, fromBits * part);
    whole = pool_.apply(Elementwise::or_,
                        {whole, pool_.apply(Elementwise::shl, {bitsAt(source), shift})});
  }
  return pool_.bitcast(whole, to);
}

const Node* Elements::nonNegative(Dim value) {
  value = ranges_.simplify(value);
  const std::optional<bool> known = ranges_.isNonNegative(value);
  if (!known) return pool_.nonNegative(value);
  return *known ? nullptr : pool_.constant(bool_, 0);
}

const Node* Elements::pad(ir::PadOp op, const Index& index, const Node* guard) {
  const Node* fill = at(op.getFill(), {});
  const llvm::ArrayRef<Dim> shape = shapeOf(op.getInput());
  Index source;
  const Node* inside = nullptr;
  for (auto [subscript, size, low, gap] : llvm::zip(index, shape, op.getLow(), op.getInterior())) {
    const Dim spread = subscript - low;
    const int64_t step = gap + 1;
    source.push_back(spread / step);
    for (const Dim test : {spread, (size - 1) * step - spread, -(spread % step)}) {
      const Node* holds = nonNegative(test);
      if (holds != nullptr && holds->kind == Node::Kind::constant) return fill;
      inside = pool_.both(inside, holds);
    }
  }
  return pool_.select(inside, at(op.getInput(), source, pool_.both(guard, inside)), fill);
}

const Node* Elements::isWithin(Dim offset, Dim size) {
  return pool_.both(nonNegative(offset), nonNegative(size - 1 - offset));
}

const Node* Elements::updated(ir::DynamicUpdateSliceOp op, const Index& index, const Node* guard) {
  const llvm::ArrayRef<Dim> sizes = shapeOf(op.getUpdate());
  const Place start = placeInSlice(shapeOf(op), op.getStarts(), sizes, Index(sizes.size()));
  const Node* inside = start.exists;
  Index source;
  for (auto [subscript, first, size] : llvm::zip_equal(index, start.index, sizes)) {
    source.push_back(subscript - first);
    inside = pool_.both(inside, isWithin(source.back(), size));
  }
  return pool_.select(inside, at(op.getUpdate(), source, pool_.both(guard, inside)),
                      at(op.getInput(), index, guard));
}

const Node* Elements::scattered(ir::ScatterOp op, const Index& index, const Node* guard) {
  const ir::IndexingAttr indexing = op.getIndexing();
  const llvm::ArrayRef<Dim> windows = shapeOf(op.getUpdates());
  const ir::Axes places = ir::otherAxes(std::ssize(windows), indexing.getWindow());
  const ir::Axes spanned =
      ir::otherAxes(std::ssize(index), indexing.getCollapsed(), indexing.getOperandBatch());
  const ir::Axes listed = windowListAxes(op);
  const Index counts = pick(windows, listed);

  const Node* value = at(op.getInput(), index, guard);
  for (const int64_t number : llvm::seq(product(counts).value())) {
    Index source(windows.size());
    for (auto [axis, place] : llvm::zip(indexing.getOperandBatch(), indexing.getIndexBatch()))
      source[places[place]] = index[axis];
    for (auto [axis, subscript] : llvm::zip(listed, delinearize(number, counts)))
      source[axis] = subscript;
    const Place start =
        placeInWindows(shapeOf(op), op.getIndices(), indexing, windows, source, guard);
    const Node* inside = start.fits;
    for (const int64_t axis : indexing.getCollapsed())
      inside = pool_.both(inside, isWithin(index[axis] - start.index[axis], 1));
    for (auto [axis, windowAxis] : llvm::zip_equal(spanned, indexing.getWindow())) {
      source[windowAxis] = index[axis] - start.index[axis];
      inside = pool_.both(inside, isWithin(source[windowAxis], windows[windowAxis]));
    }
    const Node* update = at(op.getUpdates(), source, pool_.both(guard, inside));
    value = pool_.select(inside, pool_.combine(op.getCombiner(), value, update), value);
  }
  return value;
}

const Node* Elements::read(mlir::Value array, const Place& place, const Node* guard) {
  const Node* element = at(array, place.index, pool_.both(guard, place.exists));
  return pool_.select(place.exists, element, pool_.constant(element->dtype, 0));
}

// Moves the window along `axis` by `start`, clamped to [0, room].
void Elements::shift(Place& place, unsigned axis, const Node* start, Dim room) {
  if (start->dtype == u64)
    start = pool_.apply(Elementwise::min,
                        {start, pool_.constant(u64, std::numeric_limits<int64_t>::max())});
  start = pool_.convert(start, i64);
  const Node* clamped = pool_.constant(i64, 0);
  if (room != 0) {
    const Node* limited = pool_.apply(Elementwise::min, {start, pool_.index(room)});
    clamped = pool_.apply(Elementwise::max, {limited, clamped});
    place.index[axis] += pool_.symbolFor(clamped, Dim::max(room, 0));
  }
  place.exists = pool_.both(place.exists, nonNegative(room));
  place.fits = pool_.both(place.fits, pool_.apply(Elementwise::eq, {start, clamped}));
}

Elements::Place Elements::placeInSlice(llvm::ArrayRef<Dim> shape, mlir::ValueRange starts,
                                       llvm::ArrayRef<Dim> sizes, const Index& index) {
  Place place{.index = index};
  for (auto [axis, start] : llvm::enumerate(starts))
    shift(place, axis, at(start, {}), shape[axis] - sizes[axis]);
  return place;
}

Elements::Place Elements::placeInWindows(llvm::ArrayRef<Dim> shape, mlir::Value indices,
                                         ir::IndexingAttr indexing, llvm::ArrayRef<Dim> windows,
                                         const Index& index, const Node* guard) {
  const auto rank = static_cast<int64_t>(shape.size());
  Index which;
  for (const int64_t axis : ir::otherAxes(static_cast<int64_t>(index.size()), indexing.getWindow()))
    which.push_back(index[axis]);

  Place place{.index = Index(rank)};
  const ir::Axes spanned = ir::otherAxes(rank, indexing.getCollapsed(), indexing.getOperandBatch());
  for (auto [axis, windowAxis] : llvm::zip_equal(spanned, indexing.getWindow()))
    place.index[axis] = index[windowAxis];
  for (auto [axis, indexAxis] : llvm::zip(indexing.getOperandBatch(), indexing.getIndexBatch()))
    place.index[axis] = which[indexAxis];

  const Shape sizes = ir::sliceSizesOf(indexing, rank, windows);
  for (int64_t axis = 0; axis < rank; ++axis)
    if (!llvm::is_contained(indexing.getOperandBatch(), axis))
      place.exists = pool_.both(place.exists, nonNegative(shape[axis] - sizes[axis]));
  which.push_back(0);
  for (auto [component, axis] : llvm::enumerate(indexing.getIndexed())) {
    which.back() = component;
    shift(place, axis, at(indices, which, guard), shape[axis] - sizes[axis]);
  }
  place.fits = pool_.both(place.fits, place.exists);
  return place;
}

llvm::SmallVector<const Node*> Elements::call(mlir::Region& body,
                                              llvm::ArrayRef<const Node*> arguments) {
  for (auto [parameter, argument] : llvm::zip_equal(body.getArguments(), arguments))
    known_[pool_.load(parameter, {})] = argument;
  // In order, so that a long body does not recurse along its length.
  for (mlir::Operation& op : body.front().without_terminator())
    for (const mlir::Value result : op.getResults())
      if (storageShape(result).empty()) at(result, {});
  llvm::SmallVector<const Node*> results;
  for (const mlir::Value value : body.front().getTerminator()->getOperands())
    results.push_back(at(value, {}));
  return results;
}

} // namespace top::codegen
