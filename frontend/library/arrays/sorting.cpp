#include "core/operation.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/layout.h>
#include <top/reductions.h>
#include <top/sorting.h>

#include <bit>

namespace top {
using namespace detail;

namespace {

/// Sorts arrays of one shape by the first.
Arrays sort_together(Arrays arrays, std::int64_t axis, Order order) {
  axis = axis_of(axis, rank_of(arrays[0]));
  const ir::Values inputs = values(arrays);
  ir::Builder& b = builder();
  const ir::Values sorted = b.sort(inputs, axis, [&](mlir::ValueRange pair) -> ir::Values {
    return {order == Order::ascending ? precedes(b(pair[0]), b(pair[1]))
                                      : precedes(b(pair[1]), b(pair[0]))};
  });
  for (auto [array, result] : llvm::zip_equal(arrays, sorted))
    array = wrap(result, array.is_weak());
  return arrays;
}

Arrays sort_with_positions(const Array& x, std::int64_t axis, Order order) {
  return sort_together({x, iota(i64, x.shape(), axis_of(axis, rank_of(x)))}, axis, order);
}

Array with_place(const Array& x, std::int64_t kth, std::int64_t axis) {
  if (kth >= x.shape(axis) || kth < -x.shape(axis))
    fail(ErrorKind::invalid_argument, "{} is out of range for axis {} of {}", kth, axis, x.spec());
  return x;
}

/// The elements of a vector at positions that are clamped into it.
Array elements_at(const Array& vector, const Array& positions) {
  return gather(vector, expand_dims(positions, -1), {{}, 0, 0}, {1});
}

/// The slope is taken from the segment to the right of a knot, and from the last at the last knot.
Array interpolate(const Array& at, const Array& knots, const Array& heights, const Array& left,
                  const Array& right) {
  if (knots.rank() != 1 || knots.shape() != heights.shape() || knots.size() == 0) {
    fail(ErrorKind::shape_mismatch, "needs two vectors of one length, not empty, but got {} and {}",
         knots.spec(), heights.spec());
  }
  const Type type = inexact(promote({at, knots}));
  const Array x = cast(at, type);
  const Array xp = cast(knots, type);
  const Array fp = cast(heights, promote(Type::of(heights), type));
  const Array end = clip(searchsorted(xp, x, Side::right), 1, xp.size() - 1);
  const Array x0 = elements_at(xp, end - 1);
  const Array f0 = elements_at(fp, end - 1);
  const Array f1 = elements_at(fp, end);
  const Array width = elements_at(xp, end) - x0;
  const Array outside = (x < xp[0]) | (x > xp[-1]);
  const Array fraction = where(outside, 0, x - x0) / where(width == 0, 1, width);
  const Array inside = where(width == 0, f1, f0) + fraction * (f1 - f0);
  return where(outside,
               where(x < xp[0], left.is_null() ? fp[0] : left, right.is_null() ? fp[-1] : right),
               inside);
}

} // namespace

Array sort(const Operand& x, std::int64_t axis, Order order) {
  return operation("sort", x.where(), [&] { return sort_together({x}, axis, order)[0]; });
}
Array sort(const Operand& x) { return sort(x, -1); }

Array partition(const Operand& x, std::int64_t kth, std::int64_t axis) {
  return operation("partition", x.where(), [&] { return sort(with_place(x, kth, axis), axis); });
}

Array argpartition(const Operand& x, std::int64_t kth, std::int64_t axis) {
  return operation("argpartition", x.where(),
                   [&] { return argsort(with_place(x, kth, axis), axis); });
}

Array argsort(const Operand& x, std::int64_t axis, Order order) {
  return operation("argsort", x.where(),
                   [&] { return sort_with_positions(stop_gradient(x), axis, order)[1]; });
}
Array argsort(const Operand& x) { return argsort(x, -1); }

std::pair<Array, Array> sort_key_val(const Operand& keys, const Operand& values,
                                     std::int64_t axis) {
  const Arrays both = operations("sort_key_val", keys.where(), [&] {
    if (keys.shape() != values.shape()) {
      fail(ErrorKind::shape_mismatch, "the keys {} and the values {} differ in shape", keys.spec(),
           values.spec());
    }
    return sort_together({keys, values}, axis, Order::ascending);
  });
  return {both[0], both[1]};
}

std::pair<Array, Array> top_k(const Operand& x, Dim k, std::int64_t axis) {
  const Arrays both = operations("top_k", x.where(), [&] {
    const ir::Values largest =
        builder().make<ir::TopKOp, 2>(value(x), k, axis_of(axis, rank_of(x)));
    return Arrays{wrap(largest[0], x.is_weak()), wrap(largest[1])};
  });
  return {both[0], both[1]};
}

Array searchsorted(const Operand& sorted, const Operand& values, Side side) {
  return operation("searchsorted", sorted.where(), [&] {
    if (sorted.rank() != 1)
      fail(ErrorKind::rank_mismatch, "needs a sorted vector, but got {}", sorted.spec());
    const Dim length = sorted.size();
    Type type = promote({sorted, values});
    // A C++ integer has a place in the table even if the table's dtype cannot hold it.
    if (values.is_weak() && is_integer(type.dtype) && type.dtype != u64) type.dtype = i64;
    const Array table = cast(stop_gradient(sorted), type);
    const Array wanted = cast(stop_gradient(values), type);
    // A binary search that sets the bits of the answer from the highest down.
    const auto advance = [&](const Array& passed, const Array& step) {
      const Array next = passed + step;
      const ir::Val last = value(elements_at(table, next - 1));
      const Array before =
          wrap(side == Side::left ? precedes(last, value(wanted)) : ~precedes(value(wanted), last));
      return where(before & (next <= length), next, passed);
    };
    Array passed = zeros(values.shape(), i64);
    if (!length.is_static()) {
      const Array count = convert(length, i64);
      return fori_loop(
          clz(count), 64,
          [&](const Array& i, const Array& now) {
            return advance(now, scalar<std::int64_t>(1) << (63 - i));
          },
          passed);
    }
    for (auto step = std::bit_floor(static_cast<std::uint64_t>(length)); step > 0; step /= 2) {
      passed = advance(passed, Operand(static_cast<std::int64_t>(step)));
    }
    return passed;
  });
}

Array interp(const Operand& x, const Operand& xp, const Operand& fp, const Operand& left,
             const Operand& right) {
  return operation("interp", x.where(), [&] { return interpolate(x, xp, fp, left, right); });
}

Array interp(const Operand& x, const Operand& xp, const Operand& fp) {
  return operation("interp", x.where(), [&] { return interpolate(x, xp, fp, {}, {}); });
}

} // namespace top
