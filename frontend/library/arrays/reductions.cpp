#include "core/operation.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/ir/custom.h>
#include <top/layout.h>
#include <top/reductions.h>

namespace top {
using namespace detail;

namespace {

using ir::Combiner;

Array reduce(Combiner combiner, const Array& x, const Axes& axes, bool keepdims) {
  const ir::Axes reduced = axes_of(axes, rank_of(x));
  const Array result = wrap(builder().reduce(combiner, value(x), reduced), x.is_weak());
  return keepdims ? expand_dims(result, axes) : result;
}

Array widened(const Array& x) {
  if (is_inexact(x.dtype())) return x;
  return cast(x, {is_unsigned(x.dtype()) ? u64 : i64, x.is_weak()});
}

Array extreme(Combiner combiner, const Array& x, const Axes& axes, bool keepdims) {
  for (const std::int64_t axis : axes) {
    if (x.shape(axis) == 0)
      fail(ErrorKind::shape_mismatch, "axis {} of {} is empty", axis, x.spec());
  }
  if (x.dtype() == bool_) combiner = combiner == Combiner::max ? Combiner::any : Combiner::all;
  return reduce(combiner, x, axes, keepdims);
}

Array primitive(const char* name, Combiner combiner, const Operand& x, const Axes& axes) {
  return operation(name, x.where(), [&] { return reduce(combiner, x, axes, false); });
}

} // namespace

Array sum(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("sum", x.where(),
                   [&] { return reduce(Combiner::add, widened(x), axes, keepdims); });
}

Array prod(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("prod", x.where(),
                   [&] { return reduce(Combiner::mul, widened(x), axes, keepdims); });
}

Array mean(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("mean", x.where(), [&] {
    const Type type = inexact(Type::of(x));
    Dim count = 1;
    for (const std::int64_t axis : axes) count *= x.shape(axis);
    // A half-precision sum, or the count, could overflow.
    const Array wide = cast(x, {dtypes::widened(type.dtype), type.weak});
    const Array plain = sum(wide, axes, keepdims) / count;
    if (!is_inexact(x.dtype()) || x.dtype() == f16 || count == 0) return cast(plain, type);
    // Dividing each term first would lose tiny ones, so that is left for when the sum overflows.
    const Array safe = sum(wide * (ones({}, real_dtype(wide.dtype())) / count), axes, keepdims);
    const Array chosen =
        where(isfinite(plain) | !isfinite(safe) | (Operand(count) == 0), plain, safe);
    if (auto op = mlir::Value(value(chosen)).getDefiningOp<ir::ElementwiseOp>();
        op && op.getKind() == ir::Elementwise::select)
      op->setAttr(ir::sameFunctionAttribute, builder().getUnitAttr());
    return cast(chosen, type);
  });
}

Array max(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("max", x.where(), [&] { return extreme(Combiner::max, x, axes, keepdims); });
}

Array min(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("min", x.where(), [&] { return extreme(Combiner::min, x, axes, keepdims); });
}

Array any(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("any", x.where(),
                   [&] { return reduce(Combiner::any, convert(x, bool_), axes, keepdims); });
}

Array All::operator()(const Operand& x, const Axes& axes, bool keepdims) const {
  return operation("all", x.where(),
                   [&] { return reduce(Combiner::all, convert(x, bool_), axes, keepdims); });
}

Array sum(const Operand& x) { return sum(x, every_axis(x)); }
Array prod(const Operand& x) { return prod(x, every_axis(x)); }
Array mean(const Operand& x) { return mean(x, every_axis(x)); }
Array max(const Operand& x) { return max(x, every_axis(x)); }
Array min(const Operand& x) { return min(x, every_axis(x)); }
Array any(const Operand& x) { return any(x, every_axis(x)); }
Array All::operator()(const Operand& x) const { return all(x, every_axis(x)); }

Array array_equal(const Operand& a, const Operand& b) {
  return operation("array_equal", a.where(),
                   [&] { return a.shape() == b.shape() ? all(a == b) : top::scalar(false); });
}

Array allclose(const Operand& a, const Operand& b, double rtol, double atol) {
  return operation("allclose", a.where(), [&] { return all(isclose(a, b, rtol, atol)); });
}

Array reduce_sum(const Operand& x, const Axes& axes) {
  return primitive("reduce_sum", Combiner::add, x, axes);
}

Array reduce_sum_squares(const Operand& x, const Axes& axes) {
  return operation("reduce_sum_squares", x.where(), [&] { return reduce_sum(x * x, axes); });
}

Array reduce_prod(const Operand& x, const Axes& axes) {
  return primitive("reduce_prod", Combiner::mul, x, axes);
}

Array reduce_max(const Operand& x, const Axes& axes) {
  return primitive("reduce_max", Combiner::max, x, axes);
}

Array reduce_min(const Operand& x, const Axes& axes) {
  return primitive("reduce_min", Combiner::min, x, axes);
}

} // namespace top
