#include "core/operation.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/layout.h>
#include <top/reductions.h>
#include <top/sets.h>
#include <top/shapes.h>
#include <top/sorting.h>
#include <top/statistics.h>

namespace top {
using namespace detail;

namespace {

/// How many of the bools are true. One mask always gives one size, so that `x[mask] + y[mask]`
/// fits.
Dim count_of(const Array& mask) {
  if (const Buffer known = try_evaluate(mask)) {
    const Buffer flags = known.to({});
    return std::ranges::count(flags.elements<const bool>(), true);
  }
  const Tracer& tracer = *Access::tracer(mask);
  Scope& home = Scope::of(tracer);
  const auto total = [&]() -> mlir::Value {
    for (mlir::Operation* user : tracer.value.getUsers()) {
      if (!llvm::isa<ir::ConvertOp>(user) || user->getBlock() != home.builder().getInsertionBlock())
        continue;
      for (mlir::Operation* next : user->getUsers())
        if (auto sum = llvm::dyn_cast<ir::ReduceOp>(next);
            sum && sum.getCombiner() == ir::Combiner::add && sum.getType().getSpec() == spec(i64) &&
            next->getBlock() == user->getBlock())
          return sum;
    }
    ir::Builder& b = home.builder();
    return b.reduce(ir::Combiner::add, b.convert(tracer.value, i64), all_axes(rank_of(mask)));
  };
  return dynamic_size(home.wrap(total(), false), mask.size());
}

Array as_mask(const Array& x) { return x.dtype() == bool_ ? x : x != 0; }

/// The first `size` positions at which the flattened mask is true, and then -1.
Array positions_in(const Array& mask, Dim size) {
  const Array flags = flatten(mask);
  return full({size}, -1, i64).at(where(flags, cumsum(flags) - 1, size)).set(arange(flags.size()));
}

Array all_positions_in(const Array& mask) {
  const Dim count = count_of(mask);
  return mask.size() == 0 ? zeros({0}, i64) : slice(positions_in(mask, mask.size()), {0}, {count});
}

void check_has_axes(const Array& x) {
  if (x.rank() == 0) fail(ErrorKind::rank_mismatch, "a scalar has no positions");
}

std::pair<Array, Array> triangle_indices(const char* name, bool upper, std::int64_t n,
                                         std::int64_t offset, std::int64_t m, Where where) {
  const Call call(name, where);
  if (n < 0 || m < 0) fail(ErrorKind::invalid_argument, "a matrix cannot be {} by {}", n, m);
  std::vector<std::int64_t> rows, columns;
  for (std::int64_t i = 0; i < n; ++i)
    for (std::int64_t j = 0; j < m; ++j) {
      if (upper ? j - i < offset : j - i > offset) continue;
      rows.push_back(i);
      columns.push_back(j);
    }
  return {array(rows), array(columns)};
}

} // namespace

Arrays nonzero(const Operand& x) {
  return operations("nonzero", x.where(), [&] {
    check_has_axes(x);
    return unravel_index(flatnonzero(x), x.shape());
  });
}

Arrays nonzero(const Operand& x, Dim size, std::int64_t fill) {
  return operations("nonzero", x.where(), [&] {
    check_has_axes(x);
    const Array flat = size == 0 ? zeros({0}, i64) : positions_in(as_mask(x), size);
    Arrays all = unravel_index(flat, x.shape());
    for (Array& positions : all) positions = where(flat < 0, fill, positions);
    return all;
  });
}

Array flatnonzero(const Operand& x) {
  return operation("flatnonzero", x.where(), [&] { return all_positions_in(as_mask(x)); });
}

Array argwhere(const Operand& x) {
  return operation("argwhere", x.where(), [&] { return stack(nonzero(x), 1); });
}

Unique unique_all(const Operand& x) {
  const Arrays all = operations("unique", x.where(), [&] {
    const Array flat = flatten(x);
    const Dim n = flat.size();
    if (n == 0) return Arrays{flat, zeros({0}, i64), zeros(x.shape(), i64), zeros({0}, i64)};
    const auto [sorted, order] = sort_key_val(flat, arange(n));
    const Array before = sorted[maximum(arange(n) - 1, 0)];
    const Array is_first =
        (arange(n) == 0) | ((sorted != before) & ~(isnan(sorted) & isnan(before)));
    const Array starts = all_positions_in(is_first), places = cumsum(is_first) - 1;
    return Arrays{sorted[starts], order[starts],
                  reshape(zeros({n}, i64).at(order).set(places), x.shape()),
                  slice(bincount(places, n), {0}, starts.shape())};
  });
  return {all[0], all[1], all[2], all[3]};
}

Array unique(const Operand& x) { return unique_all(x).values; }

Arrays unravel_index(const Operand& indices, const Shape& shape) {
  return operations("unravel_index", indices.where(), [&] {
    if (!is_integer(indices.dtype()))
      fail(ErrorKind::dtype_mismatch, "needs integers, but got {}", indices.spec());
    check_shape(shape);
    const Array wide = convert(indices, i64);
    Array rest =
        clip(where(wide < 0, wide + element_count(shape), wide), 0, element_count(shape) - 1);
    Arrays all(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0; rest = div(rest, shape[axis]))
      all[axis] = axis == 0 ? rest : rem(rest, shape[axis]);
    return all;
  });
}

std::pair<Array, Array> triu_indices(std::int64_t n, std::int64_t offset,
                                     std::optional<std::int64_t> m, Where where) {
  return triangle_indices("triu_indices", true, n, offset, m.value_or(n), where);
}

std::pair<Array, Array> tril_indices(std::int64_t n, std::int64_t offset,
                                     std::optional<std::int64_t> m, Where where) {
  return triangle_indices("tril_indices", false, n, offset, m.value_or(n), where);
}

} // namespace top
