#include "rules/cotangents.h"

#include "rules/formulas.h"

namespace top::transforms {

void Cotangents::addToWhole(Sum& sum, Value cotangent) {
  if (sum.whole && isStack(cotangent))
    ir::fail(b.getLoc(), ErrorKind::unsupported,
             "reverse mode cannot pass through the linearization of nested while loops if that is "
             "applied more than once; apply it once under vmap, or give the loops max_steps");
  sum.whole = sum.whole ? b(sum.whole) + b(cotangent) : cotangent;
}

void Cotangents::add(Value value, Value cotangent, const Support& support) {
  if (!cotangent || !isLinear(value) || isEmpty(value.getType())) return;
  const auto [at, isFirst] = sums_.try_emplace(value);
  at->second.support = isFirst ? support : at->second.support | support;
  addToWhole(at->second, cotangent);
}

Support Cotangents::supportOf(Value value) const {
  const auto found = sums_.find(value);
  return found != sums_.end() ? found->second.support : Support();
}

void Cotangents::setSupport(Value value, Support support) {
  if (has(value)) sums_[value].support = std::move(support);
}

std::pair<Val, Support> Cotangents::takeSupported(Value value) {
  Support support = supportOf(value);
  return {take(value), std::move(support)};
}

void Cotangents::addPiece(Value value, int64_t axis, int64_t start, Val cotangent) {
  Sum& sum = sums_[value];
  sum.support = {};
  if (sum.axis != axis) mergePieces(sum, typeOf(value));
  sum.axis = axis;
  Value& piece = sum.pieces[{start, start + cotangent.shape()[axis].value()}];
  piece = piece ? b(piece) + cotangent : cotangent;
}

void Cotangents::mergePieces(Sum& sum, ir::ArrayType type) {
  // Interval partitioning: packs the pieces into the fewest rows in which none overlap, by
  // appending each to the row that ends first if it fits there.
  std::multimap<int64_t, Values> rowsByEnd;
  const auto fillGap = [&](Values& row, Dim size) {
    Shape shape = type.getShape().vec();
    shape[sum.axis] = size;
    if (size != 0) row.push_back(b.zeros(type.withShape(shape)));
  };
  for (const auto& [range, piece] : sum.pieces) {
    Values row;
    int64_t end = 0;
    if (const auto first = rowsByEnd.begin(); !rowsByEnd.empty() && first->first <= range.first) {
      end = first->first;
      row = std::move(rowsByEnd.extract(first).mapped());
    }
    fillGap(row, range.first - end);
    row.push_back(piece);
    rowsByEnd.emplace(range.second, std::move(row));
  }
  for (auto& [end, row] : rowsByEnd) {
    fillGap(row, type.getShape()[sum.axis] - end);
    addToWhole(sum, b.concatenate(row, sum.axis));
  }
  sum.pieces.clear();
}

Val Cotangents::take(Value value) {
  const auto found = sums_.find(value);
  if (found == sums_.end()) return {};
  if (!found->second.pieces.empty()) mergePieces(found->second, typeOf(value));
  const Val whole = b(found->second.whole);
  sums_.erase(found);
  return whole;
}

Val Cotangents::takeOrZeros(Value value) {
  return has(value) ? take(value) : b.zeros(value.getType());
}

Val Cotangents::contract(Val ct, Val factor, function_ref<Val(Val, Val)> product) const {
  if (!strongZeros) return product(ct, factor);
  const Val finite = isFinite(factor);
  const Val clean = isZero(product(as(ct, ~isZero(ct)), as(ct, ~finite)));
  const Val withoutThem = product(ct, select(finite, factor, factor.like(0)));
  return select(clean, withoutThem, product(ct, factor));
}

} // namespace top::transforms
