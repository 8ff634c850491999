#include "core/operation.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/layout.h>
#include <top/reductions.h>
#include <top/sorting.h>
#include <top/statistics.h>

#include <cmath>

namespace top {
using namespace detail;

namespace {

enum class Nans : std::uint8_t { spread, skipped };

Array quantiles(const char* name, Nans nans, const Operand& x, const Array& fractions, double whole,
                const Axes& axes, bool keepdims) {
  return operation(name, x.where(), [&] {
    const ir::Axes reduced = axes_of(axes, rank_of(x));
    if (is_complex(x.dtype())) fail(ErrorKind::dtype_mismatch, "not defined for {}", x.dtype());
    const Array q = convert(fractions, f64) / whole;
    Axes order;
    Shape rows, result = q.shape();
    Dim count = 1;
    for (std::int64_t axis = 0; axis < rank_of(x); ++axis) {
      const bool kept = !llvm::is_contained(reduced, axis);
      if (kept) order.push_back(axis);
      if (kept) rows.push_back(x.shape(axis));
      if (kept || keepdims) result.push_back(kept ? x.shape(axis) : 1);
      if (!kept) count *= x.shape(axis);
    }
    if (count == 0)
      fail(ErrorKind::shape_mismatch, "{} has no elements along those axes", x.spec());
    llvm::append_range(order, reduced);
    const Dim row_count = element_count(rows);
    const Array sorted = sort(reshape(transpose(to_inexact(x), order), {row_count, count}));

    // NaNs come last, so skipping them only shortens each row.
    const Array column = reshape(q, {q.size(), 1});
    const Array position =
        nans == Nans::skipped ? column * (sum(!isnan(sorted), 1) - 1) : column * (count - 1);
    const auto at = [&](const Array& place) {
      const Array index = convert(place, i64);
      return nans == Nans::skipped ? take_along_axis(transpose(sorted), index, 0)
                                   : take(transpose(sorted), squeeze(index, 1), 0);
    };
    const Array low = at(floor(position)), high = at(ceil(position)),
                weight = cast(position - floor(position), Type::of(sorted));
    // A weight of zero must not meet an infinite neighbour.
    const Array between = where(weight == 0, low, low * (1 - weight) + high * weight);
    Array defined = (column >= 0) & (column <= 1);
    if (nans == Nans::spread) defined = defined & !isnan(sorted(all, -1));
    return reshape(where(defined, between, NAN), result);
  });
}

} // namespace

#define TOP_QUANTILE(name, nans, whole)                                                            \
  Array name(const Operand& x, const Operand& q, const Axes& axes, bool keepdims) {                \
    return quantiles(#name, Nans::nans, x, q, whole, axes, keepdims);                              \
  }                                                                                                \
  Array name(const Operand& x, const Operand& q) { return name(x, q, every_axis(x)); }
TOP_QUANTILE(quantile, spread, 1)
TOP_QUANTILE(percentile, spread, 100)
TOP_QUANTILE(nanquantile, skipped, 1)
TOP_QUANTILE(nanpercentile, skipped, 100)
#undef TOP_QUANTILE

Array median(const Operand& x, const Axes& axes, bool keepdims) {
  return quantiles("median", Nans::spread, x, 1, 2, axes, keepdims);
}
Array median(const Operand& x) { return median(x, every_axis(x)); }

Array nanmedian(const Operand& x, const Axes& axes, bool keepdims) {
  return quantiles("nanmedian", Nans::skipped, x, 1, 2, axes, keepdims);
}
Array nanmedian(const Operand& x) { return nanmedian(x, every_axis(x)); }

} // namespace top
