// Reductions that pass over NaN.
#include "core/floats.h"
#include "core/operation.h"
#include "core/scaling.h"

#include <top/elementwise.h>
#include <top/layout.h>
#include <top/reductions.h>
#include <top/statistics.h>

#include <cmath>

namespace top {
using namespace detail;

namespace {

Array without_nans(const Array& x, double fill) {
  return is_inexact(x.dtype()) ? where(isnan(x), fill, x) : x;
}

Array extreme(bool largest, const Array& x, const Axes& axes, bool keepdims) {
  const Array best = largest ? max(without_nans(x, -INFINITY), axes, keepdims)
                             : min(without_nans(x, INFINITY), axes, keepdims);
  return is_inexact(x.dtype()) ? where(all(isnan(x), axes, keepdims), NAN, best) : best;
}

Array extreme_position(bool largest, const Array& x, std::int64_t axis, bool keepdims) {
  const Array is_best = x == extreme(largest, x, axis, true);
  return where(any(is_best, axis, keepdims), argmax(is_best, axis, keepdims), -1);
}

Array spread(bool root, const Array& x, const Axes& axes, Ddof ddof, bool keepdims) {
  const Array wide = to_single_or_wider(x),
              unit = unit_for(largest_part(without_nans(wide, 0), axes));
  const Array small = scaled(wide, 1 / unit),
              deviations = where(isnan(x), 0, small - nanmean(small, axes, true));
  const Array total = sum(squared_magnitude(deviations), axes, true);
  const Array freedom = cast(sum(!isnan(x), axes, true), Type::of(total)) - ddof.value;
  const Array variance = total / where(freedom > 0, freedom, NAN),
              kept = root ? sqrt(variance) * unit : variance * unit * unit;
  const Type type = inexact(Type::of(x));
  return cast(keepdims ? kept : squeeze(kept, axes), {real_dtype(type.dtype), type.weak});
}

} // namespace

Array nansum(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("nansum", x.where(), [&] { return sum(where(isnan(x), 0, x), axes, keepdims); });
}
Array nansum(const Operand& x) { return nansum(x, every_axis(x)); }

Array nanmean(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("nanmean", x.where(), [&] {
    const Array numbers = to_single_or_wider(where(isnan(x), 0, x));
    const Array unit = maximum(unit_for(largest_part(numbers, axes)), 1);
    const Array total = sum(scaled(numbers, 1 / unit), axes, true);
    const Array kept = scaled(total / cast(sum(!isnan(x), axes, true), Type::of(total)), unit);
    return cast(keepdims ? kept : squeeze(kept, axes), inexact(Type::of(x)));
  });
}
Array nanmean(const Operand& x) { return nanmean(x, every_axis(x)); }

Array nanprod(const Operand& x, const Axes& axes, bool keepdims) {
  return operation("nanprod", x.where(), [&] { return prod(without_nans(x, 1), axes, keepdims); });
}
Array nanprod(const Operand& x) { return nanprod(x, every_axis(x)); }

#define TOP_EXTREME(name, position, largest)                                                       \
  Array name(const Operand& x, const Axes& axes, bool keepdims) {                                  \
    return operation(#name, x.where(), [&] { return extreme(largest, x, axes, keepdims); });       \
  }                                                                                                \
  Array name(const Operand& x) { return name(x, every_axis(x)); }                                  \
  Array position(const Operand& x, std::int64_t axis, bool keepdims) {                             \
    return operation(#position, x.where(),                                                         \
                     [&] { return extreme_position(largest, x, axis, keepdims); });                \
  }                                                                                                \
  Array position(const Operand& x) { return position({flatten(x), x.where()}, 0); }
TOP_EXTREME(nanmax, nanargmax, true)
TOP_EXTREME(nanmin, nanargmin, false)
#undef TOP_EXTREME

#define TOP_SPREAD(name, root)                                                                     \
  Array name(const Operand& x, const Axes& axes, Ddof ddof, bool keepdims) {                       \
    return operation(#name, x.where(), [&] { return spread(root, x, axes, ddof, keepdims); });     \
  }                                                                                                \
  Array name(const Operand& x, const Axes& axes, bool keepdims) {                                  \
    return name(x, axes, Ddof(), keepdims);                                                        \
  }                                                                                                \
  Array name(const Operand& x, Ddof ddof) { return name(x, every_axis(x), ddof); }                 \
  Array name(const Operand& x) { return name(x, Ddof()); }
TOP_SPREAD(nanvar, false)
TOP_SPREAD(nanstd, true)
#undef TOP_SPREAD

Array nancumsum(const Operand& x, std::int64_t axis) {
  return operation("nancumsum", x.where(), [&] { return cumsum(without_nans(x, 0), axis); });
}
Array nancumsum(const Operand& x) { return nancumsum({flatten(x), x.where()}, 0); }

Array nancumprod(const Operand& x, std::int64_t axis) {
  return operation("nancumprod", x.where(), [&] { return cumprod(without_nans(x, 1), axis); });
}
Array nancumprod(const Operand& x) { return nancumprod({flatten(x), x.where()}, 0); }

} // namespace top
