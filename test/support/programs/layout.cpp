// The generator's steps that move elements: layout ops, windows, and indexing by data.
#include "support/programs/generator.h"

namespace top::test {
namespace {

using ir::Combiner;
using ir::Values;

bool hasAxes(const Item& item) { return item.rank() > 0; }

} // namespace

void Generator::transpose() {
  const Item x = pick(hasAxes);
  if (x.rank() > 1 && chance(0.75)) return offer(b_.transpose(x, permutation(x.rank())), x.range);
  offer(b_.reverse(x, someAxes(x.rank(), 0.7)), x.range);
}

// Merges some neighbouring axes and splits some, so that the new axes may cut across the old.
void Generator::reshape() {
  const Item x = pick();
  Shape merged, shape;
  for (const Dim size : x.shape()) {
    if (!merged.empty() && chance(0.5))
      merged.back() *= size;
    else
      merged.push_back(size);
  }
  for (const Dim size : merged) {
    int64_t factor = chance(0.6) ? integer(2, 8) : 1;
    while (size % factor != 0) --factor;
    if (factor > 1) shape.emplace_back(factor);
    shape.insert(shape.end() - (factor > 1 && chance(0.5) ? 1 : 0), size / factor);
  }
  if (chance(0.3)) std::erase(shape, Dim(1));
  if (chance(0.2)) shape.insert(shape.begin() + integer(0, std::ssize(shape)), 1);
  offer(b_.reshape(x, shape), x.range);
}

void Generator::broadcast() {
  const Item x = pick([](const Item& item) { return item.rank() < 4; });
  ir::Axes axes = permutation(x.rank() + 1);
  Shape shape(axes.size(), randomSize(maxElements_ / std::max<int64_t>(count(x.shape()), 1)));
  axes.pop_back();
  if (chance(0.7)) llvm::sort(axes);
  for (const auto [axis, size] : llvm::zip_equal(axes, x.shape()))
    shape[axis] = size == 1 && chance(0.5) ? randomSize(4) : size;
  offer(b_.broadcast(x, shape, axes), x.range);
}

void Generator::slice() {
  const Item x = pick(hasAxes);
  Shape starts, limits;
  ir::Axes strides;
  for (const Dim size : x.shape()) {
    int64_t spare = least(size) - (chance(0.97) ? 1 : 0);
    if (spare < 0 || chance(0.3))
      spare = 0;
    else if (chance(0.5))
      spare = std::min<int64_t>(spare, 2);
    const int64_t start = integer(0, spare);
    starts.emplace_back(start);
    limits.push_back(size - integer(0, spare - start));
    if (spare == 0 && !size.is_static() && chance(0.3)) limits.back() = size / 2;
    strides.push_back(oneOf({1, 1, 1, 1, 2, 3}));
  }
  offer(b_.slice(x, starts, limits, strides), x.range);
}

void Generator::pad() {
  const Item x = pick(hasAxes);
  const Item fill = obtain(x.dtype(), {});
  Shape low(x.rank()), high(x.rank());
  ir::Axes interior(x.rank());
  for (const int64_t axis : someAxes(x.rank(), 0.6)) {
    const int64_t crop = std::min<int64_t>(least(x.shape()[axis]) / 2, 2);
    low[axis] = integer(-crop, 3);
    high[axis] = integer(-crop, 3);
    if (least(x.shape()[axis]) > 0) interior[axis] = oneOf({0, 0, 0, 1, 2});
  }
  offer(b_.pad(x, fill, low, high, interior), either(x.range, fill.range));
}

void Generator::concatenate() {
  const Item x = pick(hasAxes);
  const int64_t axis = integer(0, x.rank() - 1);
  Values parts{x};
  Range range = x.range;
  for (int more = oneOf({1, 1, 1, 2, 2, 5}); more > 0; --more) {
    Shape shape = x.shape().vec();
    if (chance(0.6)) shape[axis] = randomSize(actual(shape[axis]) + 3);
    const Item part = obtain(x.dtype(), shape);
    parts.insert(parts.begin() + integer(0, std::ssize(parts)), part);
    range = either(range, part.range);
  }
  offer(b_.concatenate(parts, axis), range);
}

void Generator::windows() {
  const Item x = moderate(pick([](const Item& item) { return hasAxes(item) && item.rank() < 4; }));
  Shape window;
  ir::Axes strides, dilations, windowAxes;
  for (const Dim size : x.shape()) {
    windowAxes.push_back(x.rank() + std::ssize(window));
    strides.push_back(oneOf({1, 1, 2, 3}));
    dilations.push_back(oneOf({1, 1, 2}));
    const int64_t fits = std::max<int64_t>(least(size) - 1, 0) / dilations.back() + 1;
    window.emplace_back(integer(1, std::min<int64_t>(fits, large_ ? 2 : 3)));
  }
  const Item all{b_.windows(x, window, strides, dilations), x.range};
  if (chance(0.5)) return reduceOver(all, windowAxes);
  if (x.dtype() == bool_ || chance(0.3)) return offer(all, all.range);
  const Item parts = chance(0.3) ? all : moderate(obtain(x.dtype(), all.shape()));
  offer(b_.overlapAdd(parts, x.shape(), strides, dilations),
        summed(parts.range, count(window), x.dtype()));
}

Values Generator::randomWindow(ir::ShapeRef shape, Shape& sizes) {
  const DType dtype = oneOf({i32, i32, i64, i64, u8, i16, u32, u64});
  Values starts;
  for (const Dim size : shape) {
    const bool whole = least(size) == 0 || chance(0.4);
    sizes.push_back(whole ? size : oneOf({int64_t{1}, integer(1, least(size))}));
    starts.push_back(whole && chance(0.8) ? b_.scalar(dtype, 0) : indices(dtype, {}, actual(size)));
  }
  return starts;
}

void Generator::dynamicSlice() {
  const Item x = pick(hasAxes);
  Shape sizes;
  const Values starts = randomWindow(x.shape(), sizes);
  offer(b_.dynamicSlice(x, starts, sizes), x.range);
}

Item Generator::updated(const Item& input, bool exact) {
  Shape sizes;
  const Values starts = randomWindow(input.shape(), sizes);
  Item update = tame(obtain(input.dtype(), sizes, exact));
  if (chance(0.35)) {
    // An update that reads the array it overwrites, at another place.
    Values from;
    for (const Dim size : input.shape()) from.push_back(indices(i32, {}, actual(size)));
    update = {b_.dynamicSlice(input, from, sizes), input.range};
  }
  return {b_.dynamicUpdateSlice(input, update, starts), either(input.range, update.range)};
}

void Generator::dynamicUpdateSlice() {
  const Item result = updated(pick(hasAxes), false);
  offer(result, result.range);
}

std::optional<Generator::Access> Generator::randomAccess(ir::ShapeRef shape) {
  Access access;
  ir::Indexing& indexing = access.indexing;
  Shape window, places;
  int64_t limit = 0;
  for (const auto [index, size] : llvm::enumerate(shape)) {
    const auto axis = static_cast<int64_t>(index);
    const bool filled = least(size) > 0;
    access.sliceSizes.emplace_back(1);
    if (filled && shape.size() > 1 && chance(0.2)) {
      indexing.operandBatch.push_back(axis);
      places.push_back(size);
      continue;
    }
    if (filled && chance(0.45)) {
      indexing.collapsed.push_back(axis);
    } else {
      window.push_back(filled && chance(0.4) ? integer(1, least(size)) : size);
      access.sliceSizes.back() = window.back();
    }
    if (chance(access.sliceSizes.back() == size ? 0.1 : 0.9)) {
      indexing.indexed.insert(indexing.indexed.begin() + integer(0, std::ssize(indexing.indexed)),
                              axis);
      limit = std::max(limit, actual(size - access.sliceSizes.back()));
    }
  }
  if (indexing.indexed.empty()) return std::nullopt;
  for (int more = oneOf({0, 1, 1, 1, 2}); more > 0; --more)
    places.push_back(
        randomSize(maxElements_ / std::max<int64_t>(count(places) * count(window), 1)));

  Shape indicesShape(places.size());
  for (const auto [from, to] : llvm::enumerate(permutation(std::ssize(places)))) {
    indicesShape[to] = places[from];
    if (from < indexing.operandBatch.size()) indexing.indexBatch.push_back(to);
  }
  const auto rank = std::ssize(places) + std::ssize(window);
  const ir::Axes order = chance(0.5) ? permutation(rank) : ir::otherAxes(rank, {});
  indexing.window.assign(order.end() - std::ssize(window), order.end());
  llvm::sort(indexing.window);
  access.windowsShape = indicesShape;
  for (const auto [axis, size] : llvm::zip_equal(indexing.window, window))
    access.windowsShape.insert(access.windowsShape.begin() + axis, size);
  indicesShape.emplace_back(indexing.indexed.size());
  access.indices = indices(oneOf({i32, i32, i64, i64, u8, i16, u32, u64}), indicesShape, limit);
  return access;
}

void Generator::gather() {
  const Item x = pick(hasAxes);
  if (const auto access = randomAccess(x.shape()))
    offer(b_.gather(x, access->indices, access->indexing, access->sliceSizes), x.range);
}

void Generator::scatter() {
  using enum Combiner;
  const Item x = moderate(pick(hasAxes));
  const DType dtype = x.dtype();
  const auto access = randomAccess(x.shape());
  if (!access) return;
  const Item updates = moderate(obtain(dtype, access->windowsShape));
  if (is_integer(dtype) && chance(0.3)) {
    const Values hash =
        b_.scatterWith(x, access->indices, updates, access->indexing, [&](mlir::ValueRange args) {
          return Values{b_(args[0]) * 3 + b_(args[1])};
        });
    return offer(hash[0], {unbounded});
  }
  Combiner combiner = oneOf({set, dtype == bool_ ? any : add});
  if (is_integer(dtype) && chance(0.4)) combiner = oneOf({mul, max, min});
  if (is_floating(dtype) && chance(0.2)) combiner = oneOf({max, min});
  Range range = either(x.range, updates.range);
  if (combiner == add || combiner == mul)
    range = summed(range, count(access->indices.shape().drop_back()) + 1, dtype);
  offer(b_.scatter(combiner, x, access->indices, updates, access->indexing), range);
}

} // namespace top::test
