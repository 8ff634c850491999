#include "differentiate/clusters.h"

#include <top/ir/matrices.h>

namespace top::transforms {
namespace {

using Kind = ir::Elementwise;

int64_t positionOf(AxesRef axes, int64_t axis) {
  const auto* found = llvm::find(axes, axis);
  return found == axes.end() ? -1 : found - axes.begin();
}

/// The axis that a reshape makes of `axis`, or -1 if it splits it or joins it to another.
int64_t afterReshape(ShapeRef from, int64_t axis, ShapeRef to) {
  for (const int64_t candidate : llvm::seq(std::ssize(to)))
    if (to[candidate] == from[axis] &&
        element_count(to.take_front(candidate)) == element_count(from.take_front(axis)))
      return candidate;
  return -1;
}

/// The axis of the result for an axis of one operand, or -1 if it is summed over.
int64_t afterDot(ir::DotOp op, unsigned side, int64_t axis) {
  const AxesRef batch = side == 0 ? op.getLhsBatch() : op.getRhsBatch();
  if (llvm::is_contained(batch, axis)) return positionOf(batch, axis);
  const Axes free = ir::otherAxes(typeOf(op->getOperand(side)).getRank(), batch,
                                  side == 0 ? op.getLhsContracting() : op.getRhsContracting());
  if (!llvm::is_contained(free, axis)) return -1;
  return positionOf(free, axis) +
         (side == 0 ? std::ssize(batch) : op.getType().getRank() - std::ssize(free));
}

bool isKind(Operation* op, Kind kind) {
  auto elementwise = dyn_cast<ir::ElementwiseOp>(op);
  return elementwise && elementwise.getKind() == kind;
}

} // namespace

const Clusters::Trail* Clusters::trailOf(Value value) const {
  const auto found = trails_.find(value);
  return found == trails_.end() ? nullptr : &found->second;
}

void Clusters::start(Jvp& d, Operation* op) {
  const bool isSvd = isa<ir::SvdOp>(op);
  const Val values = d.b(op->getResult(isSvd ? 1 : 0));
  const Trail along{.coupling = d.couplings.lookup(values), .places = axisRange(0, values.rank())};
  trails_[values] = along;
  trails_[values].slope = values.like(1);
  Trail columns = along;
  ++columns.places.back();
  trails_[op->getResult(isSvd ? 0 : 1)] = columns;
  if (!isSvd) return;
  trails_[op->getResult(2)] = along;
  trails_[op->getResult(2)].transposed = true;
}

std::optional<Clusters::Trail> Clusters::throughLayout(Trail trail, Operation* op) {
  const ShapeRef from = typeOf(op->getOperand(0)).getShape();
  const ShapeRef to = typeOf(op->getResult(0)).getShape();
  for (int64_t& place : trail.places) {
    const int64_t axis = place;
    const bool alongValues = &place == &trail.places.back();
    if (auto slice = dyn_cast<ir::SliceOp>(op); slice && alongValues) {
      trail.first += trail.step * slice.getStarts()[axis];
      trail.step *= slice.getStrides()[axis];
      continue;
    }
    if (auto reverse = dyn_cast<ir::ReverseOp>(op);
        reverse && llvm::is_contained(reverse.getAxes(), axis)) {
      if (!alongValues) return std::nullopt;
      trail.first += trail.step * (from[axis] - 1);
      trail.step = -trail.step;
    }
    if (auto transpose = dyn_cast<ir::TransposeOp>(op))
      place = positionOf(transpose.getPermutation(), axis);
    if (auto broadcast = dyn_cast<ir::BroadcastOp>(op)) place = broadcast.getAxes()[axis];
    if (isa<ir::ReshapeOp>(op)) place = afterReshape(from, axis, to);
    if (place < 0 || to[place] != from[axis]) return std::nullopt;
  }
  // Axes of size 1 may have come to the same place.
  if (llvm::SmallDenseSet<int64_t>(llvm::from_range, trail.places).size() < trail.places.size())
    return std::nullopt;
  return trail;
}

// Operands without a trail are taken to be the same throughout a cluster. If they are not, no
// derivative exists.
std::optional<Clusters::Trail> Clusters::throughElementwise(ir::ElementwiseOp op) const {
  const Trail* values = nullptr;
  SmallVector<const Trail*> vectors;
  for (const Value operand : op->getOperands()) {
    const Trail* trail = trailOf(operand);
    if (trail == nullptr) continue;
    const Trail* other = vectors.empty() ? values : vectors[0];
    if (other != nullptr && (!other->hasValuesOf(*trail) || other->places != trail->places))
      return std::nullopt;
    if (trail->slope)
      values = trail;
    else
      vectors.push_back(trail);
  }
  if (vectors.empty()) return *values;

  Trail trail = *vectors[0];
  switch (op.getKind()) {
  case Kind::conj: trail.conjugated = !trail.conjugated; return trail;
  case Kind::neg:
  case Kind::select:
  case Kind::add:
  case Kind::sub: return trail;
  case Kind::mul: return vectors.size() == 1 ? std::optional(trail) : std::nullopt;
  case Kind::div:
    return vectors.size() == 1 && vectors[0] == trailOf(op->getOperand(0)) ? std::optional(trail)
                                                                           : std::nullopt;
  default: return std::nullopt;
  }
}

std::optional<Clusters::Trail> Clusters::throughDot(ir::DotOp op) const {
  std::optional<Trail> result;
  for (const unsigned side : {0, 1}) {
    const Trail* trail = trailOf(op->getOperand(side));
    if (trail == nullptr || trail->slope) continue;
    Trail moved = *trail;
    for (int64_t& place : moved.places) place = afterDot(op, side, place);
    if (llvm::is_contained(moved.places, -1)) continue;
    if (result) return std::nullopt;
    result = moved;
  }
  return result;
}

Value Clusters::slopeOf(Builder& b, Operation* op) const {
  Jvp along(b);
  for (const Value operand : op->getOperands())
    if (const Trail* trail = trailOf(operand)) along.tangents[operand] = trail->slope;
  return *RulesInterface::of(op).jvp(along, op)[0];
}

Val Clusters::coupled(Val x, const Trail& trail) {
  Builder& b = x.builder();
  const int64_t axis = trail.places.back();
  const Dim count = x.shape()[axis];
  Val e = b(trail.coupling);
  const int64_t rows = e.rank() - 2;
  const Dim first = trail.step > 0 ? trail.first : e.shape().back() - 1 - trail.first;
  const int64_t stride = std::abs(trail.step);
  if (trail.step < 0) e = b.reverse(e, {rows, rows + 1});
  for (const int64_t side : {rows, rows + 1})
    e = b.sliceAxis(e, side, first, first + ir::dilatedSize(count, stride), stride);
  if (trail.transposed) e = ir::matrices::transposed(e);
  if (trail.conjugated) e = conj(e);

  const Axes batch(AxesRef(trail.places).drop_back());
  const Val product = b.dot(x, as(x, e), {{axis}, {rows}, batch, axisRange(0, batch.size())});
  return b.transpose(product,
                     inverse(joinAxes({batch, ir::otherAxes(x.rank(), trail.places), axis})));
}

Tangent Clusters::missingTerm(Builder& b, Operation* op) const {
  auto dot = dyn_cast<ir::DotOp>(op);
  const bool divides = isKind(op, Kind::div);
  if (!dot && !divides && !isKind(op, Kind::mul)) return {};
  for (const unsigned side : {0, 1}) {
    const Val x = b(op->getOperand(side));
    const Val g = b(op->getOperand(1 - side));
    const Trail* vectors = trailOf(x);
    const Trail* values = trailOf(g);
    if (vectors == nullptr || values == nullptr || vectors->slope || !values->slope ||
        !vectors->hasValuesOf(*values) || (divides && side == 1) ||
        x.shape()[vectors->places.back()] != g.shape()[values->places.back()])
      continue;
    const Val slope = b(values->slope);
    if (!dot) {
      if (vectors->places != values->places) continue;
      return coupled(x, *vectors) * (divides ? -slope / g / g : slope);
    }
    // The other side may be the values as a vector, or as a diagonal matrix.
    if (afterDot(dot, side, vectors->places.back()) >= std::ssize(dot.getLhsBatch())) continue;
    const Values operands{coupled(x, *vectors), slope};
    Operation* term = b.clone(*op);
    term->setOperands({operands[side], operands[1 - side]});
    return b(term->getResult(0));
  }
  return {};
}

Tangent Clusters::follow(Jvp& d, Operation* op) {
  if (isa<ir::EighOp, ir::SvdOp>(op)) start(d, op);
  if (op->getNumResults() != 1 || isStack(op->getResult(0)) || isEmpty(op->getResultTypes()[0]) ||
      llvm::none_of(op->getOperands(), [&](Value operand) { return trails_.contains(operand); }))
    return {};

  const Tangent missing = missingTerm(d.b, op);
  const Val result = d.b(op->getResult(0));
  std::optional<Trail> trail;
  if (auto elementwise = dyn_cast<ir::ElementwiseOp>(op))
    trail = throughElementwise(elementwise);
  else if (auto dot = dyn_cast<ir::DotOp>(op))
    trail = throughDot(dot);
  else if (isa<ir::TransposeOp, ir::BroadcastOp, ir::ReshapeOp, ir::SliceOp, ir::ReverseOp,
               ir::ConvertOp>(op))
    trail = throughLayout(*trailOf(op->getOperand(0)), op);
  if (!trail) return missing;

  if (trail->slope) {
    trail->slope = slopeOf(d.b, op);
    if (!trail->slope) return missing;
  } else if (is_complex(typeOf(trail->coupling).getDtype()) && !is_complex(result.dtype())) {
    return missing;
  }
  trails_[result] = *trail;
  return missing;
}

} // namespace top::transforms
