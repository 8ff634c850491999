// The generator's steps that compute: elementwise ops, reductions, sorts and contractions.
#include "support/programs/generator.h"

#include <cmath>

namespace top::test {
namespace {

using ir::Combiner;
using ir::Elementwise;
using ir::Val;
using ir::Values;

constexpr int64_t maxProducts = 1'500'000;

bool isExact(const Item& item) { return item.range.exact(); }
bool isNumeric(const Item& item) { return item.dtype() != bool_; }
bool isOrdered(const Item& item) { return isNumeric(item) && !is_complex(item.dtype()); }

Shape sizesAt(ir::ShapeRef shape, ir::AxesRef axes) {
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(shape[axis]);
  return sizes;
}

/// Of a function that is within 3 ULP, on an input where its slope is at most `slope`.
Range through(Range input, double bound, double slope, DType dtype) {
  return {bound, slope * input.error + 4 * epsilon(dtype) * bound};
}

} // namespace

void Generator::unary() {
  using enum Elementwise;
  const Item x = pick();
  const DType dtype = x.dtype();
  if (dtype == bool_) return offer(~x, x.range);
  if (is_integer(dtype))
    return offer(apply(oneOf({neg, abs, sign, not_, popcount, clz}), x), {unbounded});
  if (is_complex(dtype)) return offer(apply(oneOf({neg, conj, real, imag}), x), x.range);
  if (!isExact(x) || chance(0.5)) return offer(apply(oneOf({neg, abs}), x), x.range);
  offer(apply(oneOf({sign, floor, ceil, round_even, round_away}), x * 0.5), either(x.range, {1}));
}

void Generator::transcendental() {
  using enum Elementwise;
  const Item x =
      tame(pick([](const Item& item) { return item.dtype() == f32 || item.dtype() == f64; }));
  const DType dtype = x.dtype();
  const int64_t choice = integer(0, 5);
  if (choice <= 2) {
    const Val y = apply(oneOf({sin, cos, tanh, atan, logistic, erf}), x);
    return offer(y, through(x.range, 1.6, 1.2, dtype));
  }
  if (choice == 3) {
    const double most = std::exp(x.range.bound / 4 + x.range.error);
    return offer(apply(oneOf({exp, expm1}), x * 0.25), through(x.range, most, most / 4, dtype));
  }
  const Val positive = x * x + 1;
  const Range range = plus(times(x.range, x.range, dtype), {1}, dtype);
  if (choice == 4) {
    const Val y = apply(oneOf({sqrt, rsqrt, log, log1p}), positive);
    return offer(y, through(range, std::sqrt(range.bound), 1.2, dtype));
  }
  const Item y = moderate(obtain(dtype, x.shape()));
  offer(y / positive, times(y.range, through(range, 1, 1.2, dtype), dtype));
}

void Generator::binary() {
  using enum Elementwise;
  Item x = moderate(pick());
  const DType dtype = x.dtype();
  Item y = moderate(obtain(dtype, x.shape()));
  if (chance(0.5)) std::swap(x, y);
  Elementwise kind = oneOf({add, add, sub, mul, mul});
  if (dtype == bool_)
    kind = oneOf({and_, or_, xor_});
  else if (is_integer(dtype) && chance(0.5))
    kind = oneOf({div, rem, max, min, and_, or_, xor_, shl, lshr, ashr});
  else if (is_floating(dtype) && chance(0.2))
    kind = oneOf({max, min});

  Range range = (kind == mul ? times : plus)(x.range, y.range, dtype);
  if (kind == max || kind == min) range = either(x.range, y.range);
  offer(apply(kind, x, y), range);
}

void Generator::compare() {
  using enum Elementwise;
  if (options_.smooth) return;
  const Item x = pick(isExact);
  const Item y = obtain(x.dtype(), x.shape(), true);
  offer(apply(oneOf({eq, ne, lt, le, gt, ge}), x, y), {1});
}

void Generator::select() {
  const Item x = pick();
  const Item y = obtain(x.dtype(), x.shape());
  const Item condition = obtain(bool_, chance(0.2) ? ir::ShapeRef() : x.shape());
  offer(b_.select(condition, x, y), either(x.range, y.range));
}

void Generator::convert() {
  if (options_.smooth) return;
  const Item x = pick();
  if (is_integer(x.dtype()) && chance(0.25)) {
    // Between integers, so that neither NaN nor the sign of a zero can appear.
    const DType dtype = oneOf({i8, u16, i32, u32, u64});
    const auto ratio = static_cast<int64_t>(itemsize(dtype) / itemsize(x.dtype()));
    if (ratio <= 1 || (x.rank() > 0 && x.shape().back() == ratio))
      offer(b_.bitcast(x, dtype), {unbounded});
    return;
  }
  if (chance(0.1)) return offer(b_.barrier(x), x.range);
  const Item y = converted(x, isExact(x) ? randomDtype() : oneOf({f32, f64}));
  offer(y, y.range);
}

void Generator::reduceOver(const Item& input, ir::AxesRef axes) {
  using enum Combiner;
  const DType dtype = input.dtype();
  const Shape reduced = sizesAt(input.shape(), axes);
  if (dtype == bool_) return offer(b_.reduce(oneOf({all, any}), input, axes), {1});
  if (is_integer(dtype))
    return offer(b_.reduce(oneOf({add, add, mul, max, min, all, any}), input, axes), {unbounded});
  if (is_floating(dtype) && count(reduced) > 0 && chance(0.35))
    return offer(b_.reduce(oneOf({max, min}), input, axes), input.range);
  if (is_floating(dtype) && isExact(input) && chance(0.1))
    return offer(b_.reduce(mul, b_.select(input > 0, input.like(1), input.like(-1)), axes), {1});
  const Item x = moderate(input);
  offer(b_.reduce(add, x, axes), summed(x.range, count(reduced), dtype));
}

void Generator::reduce() {
  const Item x = pick([](const Item& item) { return item.rank() > 0; });
  ir::Axes axes = someAxes(x.rank(), 0.45);
  if (axes.empty() && chance(0.9)) axes = {integer(0, x.rank() - 1)};
  reduceOver(x, axes);
}

// A reduction broadcast back over its input, as in a softmax, which invites fusing the two.
void Generator::normalize() {
  const Item x =
      moderate(pick([](const Item& item) { return item.rank() > 0 && isNumeric(item); }));
  const int64_t axis = chance(0.7) ? x.rank() - 1 : integer(0, x.rank() - 1);
  const size_t before = pool_.size();
  reduceOver(x, axis);
  if (pool_.size() == before) return;
  const Item total = pool_.back();
  offer(x - b_.broadcast(total, x.shape(), ir::otherAxes(x.rank(), axis)),
        plus(x.range, total.range, x.dtype()));
}

void Generator::reduceWith() {
  if (options_.smooth) return;
  const Item x =
      pick([](const Item& item) { return item.rank() > 0 && isExact(item) && isOrdered(item); });
  const int64_t axis = integer(0, x.rank() - 1);
  if (is_integer(x.dtype()) && chance(0.5)) {
    // Horner's rule, which any other order of the elements would change.
    const ir::Axes axes = chance(0.5) ? ir::Axes{axis} : someAxes(x.rank(), 0.7);
    const Values hash = b_.reduceWith(x, obtain(x.dtype(), {}), axes, [&](mlir::ValueRange args) {
      return Values{b_(args[0]) * 3 + b_(args[1])};
    });
    return offer(hash[0], {unbounded});
  }
  const Values inputs{x, b_.iota(i32, x.shape(), axis)};
  const Values inits{b_.scalar(x.dtype(), 0), b_.scalar(i32, -1)};
  const Values argmax = b_.reduceWith(inputs, inits, axis, [&](mlir::ValueRange args) {
    const Val better = b_(args[2]) > b_(args[0]);
    return Values{b_.select(better, args[2], args[0]), b_.select(better, args[3], args[1])};
  });
  offer(argmax[0], x.range);
  offer(argmax[1], {unbounded});
}

void Generator::cumulative() {
  using enum Combiner;
  const Item x =
      moderate(pick([](const Item& item) { return item.rank() > 0 && isNumeric(item); }));
  const int64_t axis = integer(0, x.rank() - 1);
  Combiner combiner = isOrdered(x) ? oneOf({add, add, max, min}) : add;
  if (is_integer(x.dtype()) && chance(0.2)) combiner = mul;
  const bool selects = combiner == max || combiner == min;
  offer(b_.cumulative(combiner, x, axis, chance(0.4)),
        selects ? x.range : summed(x.range, actual(x.shape()[axis]), x.dtype()));
}

void Generator::sort() {
  const Item keys = pick([](const Item& item) { return item.rank() > 0 && isOrdered(item); });
  std::vector<Item> items{keys};
  // Rounding moves sorted keys no further than it moves any key, but it could swap their payloads.
  while (isExact(keys) && items.size() < 3 && chance(0.5))
    items.push_back(obtain(randomDtype(), keys.shape()));
  const Elementwise order = oneOf({Elementwise::lt, Elementwise::gt});
  const Values sorted =
      b_.sort(Values(items.begin(), items.end()), integer(0, keys.rank() - 1),
              [&](mlir::ValueRange args) { return Values{b_.apply(order, args.take_front(2))}; });
  for (const auto [value, item] : llvm::zip_equal(sorted, items)) offer(value, item.range);
}

void Generator::dot() {
  const Item x = moderate(pick(isNumeric));
  ir::DotAxes axes;
  for (const int64_t axis : permutation(x.rank())) {
    if (chance(axes.lhsContracting.empty() ? 0.8 : 0.15))
      axes.lhsContracting.push_back(axis);
    else if (chance(0.25))
      axes.lhsBatch.push_back(axis);
  }
  const Shape contracted = sizesAt(x.shape(), axes.lhsContracting);
  const Shape kept = sizesAt(x.shape(), ir::otherAxes(x.rank(), axes.lhsContracting));

  Shape sizes = contracted;
  llvm::append_range(sizes, sizesAt(x.shape(), axes.lhsBatch));
  int64_t room = std::min(maxProducts / std::max<int64_t>(count(x.shape()), 1),
                          maxElements_ / std::max({count(kept), count(sizes), int64_t{1}}));
  for (int free = oneOf({0, 1, 1, 1, 1, 2}); free > 0; --free) {
    sizes.push_back(randomSize(room));
    room /= std::max<int64_t>(actual(sizes.back()), 1);
  }
  Shape shape(sizes.size());
  for (const auto [from, to] : llvm::enumerate(permutation(std::ssize(sizes)))) {
    shape[to] = sizes[from];
    if (from < contracted.size())
      axes.rhsContracting.push_back(to);
    else if (axes.rhsBatch.size() < axes.lhsBatch.size())
      axes.rhsBatch.push_back(to);
  }
  const Item y = moderate(obtain(x.dtype(), shape));
  const Range range = summed(times(x.range, y.range, x.dtype()), count(contracted), x.dtype());
  if (chance(0.7)) return offer(b_.dot(x, y, axes), range);
  offer(b_.dot(y, x, {axes.rhsContracting, axes.lhsContracting, axes.rhsBatch, axes.lhsBatch}),
        range);
}

void Generator::convolution() {
  const DType dtype = randomDtype();
  if (dtype == bool_) return;
  const int64_t groups = oneOf({1, 1, 2}), in = integer(1, large_ ? 9 : 3);
  Shape inputShape{groups, randomSize(3)}, kernelShape{groups};
  ir::Axes strides, dilations;
  for (int64_t rank = integer(1, 2); rank > 0; --rank) {
    kernelShape.emplace_back(integer(1, 3));
    strides.push_back(oneOf({1, 1, 2, 3}));
    dilations.push_back(oneOf({1, 1, 2}));
    inputShape.push_back((kernelShape.back() - 1) * dilations.back() + randomSize(large_ ? 24 : 6));
  }
  inputShape.emplace_back(in);
  kernelShape.emplace_back(in);
  const int64_t terms = count(kernelShape) / groups;
  kernelShape.push_back(randomSize(options_.smooth ? 2 : 17));

  const Item input = moderate(obtain(dtype, inputShape));
  const Item kernel = moderate(obtain(dtype, kernelShape));
  const Val result = b_.convolution(input, kernel, strides, dilations);
  Shape merged = result.shape().drop_front().vec();
  merged[0] *= groups;
  offer(b_.reshape(result, merged), summed(times(input.range, kernel.range, dtype), terms, dtype));
}

} // namespace top::test
