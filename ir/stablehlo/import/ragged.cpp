// Rules for products whose rows come in runs of lengths that the data gives.
#include "stablehlo/import/rules.h"
#include "stablehlo/support.h"

#include <top/ir/matrices.h>

namespace top::ir::hlo {
namespace {

using matrices::alongBatch;
using matrices::zeroUnless;

/// A matrix in compressed rows times a vector or a matrix. The operands are the elements, where
/// each row starts among those and where the last ends, their columns, and the dense factor.
Values sparseTimesDense(const Site& s) {
  Builder& b = s.b;
  const Val elements = s[0], starts = s[1], columns = s[2], dense = s[3];
  const ArrayType type = s.resultType();
  if (elements.rank() != 1 || starts.rank() != 1 || columns.shape() != elements.shape() ||
      !is_integer(starts.dtype()) || !is_integer(columns.dtype()) || dense.rank() < 1 ||
      dense.rank() > 2 || type.getRank() != dense.rank() || dense.dtype() != elements.dtype() ||
      starts.shape()[0] != type.getShape()[0] + 1)
    s.fail("{} are not compressed rows and a dense factor whose product is {}",
           describe(mlir::ValueRange(s.operands).getTypes()), type.getSpec());
  if (type.getNumElements() == 0 || elements.shape()[0] == 0 || dense.shape()[0] == 0)
    return {b.zeros(type)};

  // Elements that only pad the arrays come after the last row, and the scatter drops them.
  const auto asIndices = [](Val x) { return matrices::inEachColumn(x, 1); };
  const Val marks =
      b.scatter(Combiner::add, b.zeros(elements.type().withDtype(starts.dtype())),
                asIndices(starts), starts.like(1), {.collapsed = {0}, .indexed = {0}});
  const Val rows = b.cumulative(Combiner::add, marks, 0) - 1;

  const Indexing wholeRows{
      .window = axesBetween(1, dense.rank()), .collapsed = {0}, .indexed = {0}};
  Shape sizes = dense.shape().vec();
  sizes[0] = 1;
  const Val factors = b.gather(dense, asIndices(columns), wholeRows, sizes);
  const Val fits = (columns >= 0) & (b.convert(columns, i64) < b.size(dense.shape()[0]));
  const Val products =
      zeroUnless(alongBatch(fits, factors), alongBatch(elements, factors) * factors);
  return {b.scatter(Combiner::add, b.zeros(type), asIndices(rows), products, wholeRows)};
}

/// The fields of a `ragged_dot`'s dimension numbers, in the order in which a composite lists them.
constexpr std::array raggedFields{"lhs_batching_dimensions",    "rhs_batching_dimensions",
                                  "lhs_contracting_dimensions", "rhs_contracting_dimensions",
                                  "lhs_ragged_dimensions",      "rhs_group_dimensions"};

/// A copy of `x` for each group along a new first axis, with zeros outside that group's run of
/// `axis`. The sizes of the groups may differ along the axes `outer` of `x`.
Val byGroups(const Site& s, Val x, int64_t axis, AxesRef outer) {
  Builder& b = s.b;
  const Val sizes = b.convert(s[2], i64);
  Shape shape{sizes.shape().back()};
  llvm::append_range(shape, x.shape());
  Axes places;
  for (const int64_t each : sizes.rank() == 1 ? AxesRef() : outer) places.push_back(each + 1);
  places.push_back(0);
  const Val ends = b.cumulative(Combiner::add, sizes, sizes.rank() - 1);
  const Val index = b.iota(i64, shape, axis + 1);
  const Val hasBegun = b.broadcast(ends - sizes, shape, places) <= index;
  return zeroUnless(hasBegun & (index < b.broadcast(ends, shape, places)), b.broadcastTo(x, shape));
}

/// A contraction with the groups as one more axis, as JAX computes it on a CPU.
Values raggedDot(const Site& s) {
  if (auto list =
          llvm::dyn_cast_if_present<mlir::ArrayAttr>(s.op.find("ragged_dot_dimension_numbers"))) {
    Op named = s.op;
    named.attributes.clear();
    for (const auto [key, value] : llvm::zip(raggedFields, list))
      named.attributes.emplace_back(key, value);
    return raggedDot(s.as(named));
  }
  const auto [lhsBatch, rhsBatch, lhsSummed, rhsSummed, ragged, group] =
      std::apply([&](auto... keys) { return std::array{s.integers(keys)...}; }, raggedFields);
  const auto within = [](Val x, AxesRef axes) {
    return llvm::all_of(axes, [&](int64_t axis) { return axis >= 0 && axis < x.rank(); });
  };
  if (ragged.size() != 1 || group.size() > 1 || lhsSummed.size() != rhsSummed.size() ||
      !within(s[0], ragged) || !within(s[0], lhsBatch) || !within(s[0], lhsSummed) ||
      !within(s[1], group) || !within(s[1], rhsBatch) || !within(s[1], rhsSummed))
    s.fail("its dimension numbers do not fit {} and {}", s[0].type().getSpec(),
           s[1].type().getSpec());
  if (s[2].rank() == 0 || !is_integer(s[2].dtype()))
    s.fail("the sizes of its groups must be a list of integers, not {}", s[2].type().getSpec());

  const int64_t axis = ragged[0];
  if (llvm::is_contained(lhsBatch, axis))
    return {contract(s, s[0], s[1], {lhsSummed, rhsSummed, lhsBatch, rhsBatch})};
  const auto joined = [](Axes first, AxesRef second) {
    first.append(second.begin(), second.end());
    return first;
  };
  const auto shifted = [](Axes axes) {
    for (int64_t& each : axes) ++each;
    return axes;
  };
  const auto before = [&](AxesRef axes) {
    return axes.take_until([&](int64_t a) { return a == axis; });
  };
  if (const size_t place = before(lhsSummed).size(); place < lhsSummed.size()) {
    const Val lhs = byGroups(s, s[0], axis, joined(lhsBatch, before(lhsSummed)));
    const Val rhs =
        byGroups(s, s[1], rhsSummed[place], joined(rhsBatch, AxesRef(rhsSummed).take_front(place)));
    return {contract(s, lhs, rhs,
                     {shifted(lhsSummed), shifted(rhsSummed), joined({0}, shifted(lhsBatch)),
                      joined({0}, shifted(rhsBatch))})};
  }
  if (group.empty()) s.fail("its right operand needs an axis for the groups");
  const Axes free = otherAxes(s[0].rank(), lhsBatch, lhsSummed);
  return {contract(
      s, byGroups(s, s[0], axis, joined(lhsBatch, before(free))), s[1],
      {joined({0}, shifted(lhsSummed)), joined(group, rhsSummed), shifted(lhsBatch), rhsBatch})};
}

} // namespace

void addRaggedRules(Rules& rules) {
  rules["@cpu_csr_sparse_dense_ffi"] = {4, sparseTimesDense};
  rules["chlo.ragged_dot"] = {3, raggedDot};
}

} // namespace top::ir::hlo
