#include "core/operation.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/interpolation.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/numeric.h>
#include <top/reductions.h>
#include <top/sorting.h>

#include <cmath>

namespace top {
using namespace detail;

namespace {

/// The equation for a spline's slope m at one end: `own` m[0] + `next` m[1] = `rhs`.
struct EndCondition {
  Array own, next, rhs;
};

/// The pieces count from that end.
EndCondition end_condition(SplineEnds ends, const Array& widths, const Array& secants) {
  const Array one = ones_like(widths[0]);
  if (ends == SplineEnds::clamped) return {one, 0 * one, 0 * secants[0]};
  if (ends == SplineEnds::natural || widths.size() == 1) return {2 * one, one, 3 * secants[0]};
  // Three points make one parabola.
  if (widths.size() == 2) return {one, one, 2 * secants[0]};
  const Array near = widths[0], far = widths[1], both = near + far;
  return {far, both, ((near + 2 * both) * far * secants[0] + near * near * secants[1]) / both};
}

Array within(const Array& index, Dim size, std::string_view mode) {
  const auto bounced = [&](Dim period) { return minimum(index % period, period - index % period); };
  if (mode == "wrap") return index % size;
  if (mode == "mirror") return bounced(Dim::max(2 * size - 2, 1));
  if (mode == "reflect") return minimum(index % (2 * size), 2 * size - 1 - index % (2 * size));
  if (mode == "constant" || mode == "nearest") return clip(index, 0, size - 1);
  fail(ErrorKind::invalid_argument,
       R"(the mode must be "constant", "nearest", "wrap", "mirror" or "reflect", not "{}")", mode);
}

} // namespace

CubicSpline cubic_spline(const Operand& x, const Operand& y, SplineEnds ends) {
  const Arrays both = operations("cubic_spline", x.where(), [&] {
    if (x.rank() != 1 || y.rank() == 0 || y.shape(0) != x.size() || x.size() < 2)
      fail(ErrorKind::shape_mismatch,
           "needs a vector of two knots or more, and a row for each, but got {} and {}", x.spec(),
           y.spec());
    const Type type{inexact(promote({x, y})).dtype, false};
    const Array knots = cast(x, {real_dtype(type.dtype), false});
    const Array rows =
        reshape(cast(y, type), {x.size(), element_count(ir::ShapeRef(y.shape()).drop_front())});
    const Array widths = diff(knots) * where(all(diff(knots) > 0), ones({}, knots.dtype()), NAN),
                column = expand_dims(widths, 1);
    const Array secants = diff(rows, 1, 0) / column;
    const Index earlier = slice(-1), later = slice(1, none);

    const EndCondition first = end_condition(ends, widths, secants),
                       last = end_condition(ends, flip(widths), flip(secants, 0));
    const Array slopes = linalg::tridiagonal_solve(
        hstack({widths[later], last.next}),
        hstack({first.own, 2 * (widths[earlier] + widths[later]), last.own}),
        hstack({first.next, widths[earlier]}),
        vstack({first.rhs,
                3 * (column[later] * secants[earlier] + column[earlier] * secants[later]),
                last.rhs}));
    const Array excess = (slopes[earlier] + slopes[later] - 2 * secants) / column;
    Shape shape = y.shape();
    shape[0] -= 1;
    shape.insert(shape.begin(), 4);
    return Arrays{knots,
                  reshape(stack({excess / column, (secants - slopes[earlier]) / column - excess,
                                 slopes[earlier], rows[earlier]}),
                          shape)};
  });
  return {both[0], both[1]};
}

Array CubicSpline::operator()(const Operand& x, int derivative) const {
  return operation("CubicSpline", x.where(), [&] {
    if (derivative < 0 || derivative > 3)
      fail(ErrorKind::invalid_argument, "the derivative must be from 0 to 3, not {}", derivative);
    const Array piece = clip(searchsorted(knots, x, Side::right) - 1, 0, knots.size() - 2);
    Shape shape = x.shape();
    shape.resize(x.rank() + coefficients.rank() - 2, 1);
    const Array offset = reshape(x - take(knots, piece), shape);
    Array sum;
    for (int power = 3; power >= derivative; --power) {
      const Array term = take(coefficients[3 - power], piece, 0) *
                         std::round(std::tgamma(power + 1) / std::tgamma(power - derivative + 1));
      sum = sum.is_null() ? term : sum * offset + term;
    }
    return sum;
  });
}

Array map_coordinates(const Operand& x, const Arrays& coordinates, int order, std::string_view mode,
                      const Operand& fill) {
  return operation("map_coordinates", x.where(), [&] {
    if (order != 0 && order != 1)
      fail(ErrorKind::unsupported, "the order must be 0 or 1, not {}", order);
    if (coordinates.size() != x.rank() || x.rank() == 0)
      fail(ErrorKind::rank_mismatch, "{} needs coordinates for each axis, but got {}", x.spec(),
           coordinates.size());
    // Interpolates along one axis at a time, at the places that are chosen on those before it.
    std::vector<Index> places;
    const auto sample = [&](const auto& self, const Array& is_inside) -> Array {
      const std::size_t axis = places.size();
      if (axis == x.rank()) return where(is_inside, ArrayAt(x, places).get(), fill);
      const Array position = to_inexact(coordinates[axis]);
      const auto at = [&](const Array& whole) {
        const Array index = convert(whole, i64), place = within(index, x.shape()[axis], mode);
        places.emplace_back(place);
        Array value = self(self, mode == "constant" ? is_inside & (place == index) : is_inside);
        places.pop_back();
        return value;
      };
      if (order == 0) {
        const Array nearest = at(apply(ir::Elementwise::round_away, position, Type::of(position)));
        return is_inexact(x.dtype()) ? where(isnan(position), NAN, nearest) : nearest;
      }
      const Array low = floor(position), part = position - low, lower = at(low),
                  upper = at(low + 1);
      // At an element, an infinite or NaN neighbour has no say.
      return (1 - part) * lower + part * where((part == 0) & ~isfinite(upper), lower, upper);
    };
    const Array value = sample(sample, true);
    return convert(is_inexact(x.dtype()) || order == 0
                       ? value
                       : apply(ir::Elementwise::round_away, value, Type::of(value)),
                   x.dtype());
  });
}

} // namespace top
