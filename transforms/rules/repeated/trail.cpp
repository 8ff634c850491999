#include "rules/repeated/trail.h"

#include <top/ir/constants.h>

namespace top::transforms {
namespace {

int64_t positionOf(AxesRef axes, int64_t axis) {
  const auto* found = llvm::find(axes, axis);
  return found == axes.end() ? -1 : found - axes.begin();
}

/// The axis of the result that holds all of `axis` in the same order, or -1.
int64_t placeAfter(Operation* op, int64_t axis, AxesRef taken) {
  const ShapeRef from = typeOf(op->getOperand(0)).getShape();
  const ShapeRef to = typeOf(op->getResult(0)).getShape();
  if (isa<ir::ReshapeOp>(op)) {
    // Axes of size 1 could all come to the same place.
    for (const int64_t candidate : llvm::seq(std::ssize(to)))
      if (to[candidate] == from[axis] && !llvm::is_contained(taken, candidate) &&
          element_count(to.take_front(candidate)) == element_count(from.take_front(axis)))
        return candidate;
    return -1;
  }
  int64_t place = axis;
  if (auto transpose = dyn_cast<ir::TransposeOp>(op))
    place = positionOf(transpose.getPermutation(), axis);
  if (auto broadcast = dyn_cast<ir::BroadcastOp>(op)) place = broadcast.getAxes()[axis];
  if (auto sum = dyn_cast<ir::ReduceOp>(op))
    place = positionOf(ir::otherAxes(std::ssize(from), sum.getAxes()), axis);
  if (auto reverse = dyn_cast<ir::ReverseOp>(op);
      reverse && llvm::is_contained(reverse.getAxes(), axis))
    return -1;
  return place >= 0 && to[place] == from[axis] ? place : -1;
}

/// The order of the axes that sorts `places`.
Axes orderOf(AxesRef places) {
  Axes order = axisRange(0, places.size());
  llvm::sort(order, [&](int64_t i, int64_t j) { return places[i] < places[j]; });
  return order;
}

} // namespace

Val Trail::window(Val all, int64_t along) const {
  Builder& b = all.builder();
  const Dim start = step > 0 ? first : all.shape()[along] - 1 - first;
  const int64_t stride = std::abs(step);
  if (step < 0) all = b.reverse(all, along);
  return b.sliceAxis(all, along, start, start + ir::dilatedSize(count(), stride), stride);
}

Val Trail::spread(Val each, ShapeRef shape) const {
  Axes sorted = places;
  llvm::sort(sorted);
  return each.builder().broadcast(each.builder().transpose(each, orderOf(places)), shape, sorted);
}

Val Trail::collect(ir::Combiner combiner, Val x) const {
  Builder& b = x.builder();
  return b.transpose(b.reduce(combiner, x, ir::otherAxes(x.rank(), places)),
                     inverse(orderOf(places)));
}

std::optional<Trail> Trail::after(Operation* op) const {
  Builder& b = uneven.builder();
  Trail next = *this;
  next.places.clear();
  for (const int64_t place : AxesRef(places).drop_back())
    next.places.push_back(placeAfter(op, place, next.places));

  const int64_t last = uneven.rank() - 1;
  auto reverse = dyn_cast<ir::ReverseOp>(op);
  if (auto slice = dyn_cast<ir::SliceOp>(op); slice && !across) {
    const Dim start = slice.getStarts()[axis()];
    const int64_t stride = slice.getStrides()[axis()];
    const Dim limit = start + ir::dilatedSize(slice.getType().getShape()[axis()], stride);
    next.first += step * start;
    next.step *= stride;
    for (Val* each : {&next.uneven, &next.damping})
      *each = b.sliceAxis(*each, last, start, limit, stride);
    next.places.push_back(axis());
  } else if (reverse && !across && llvm::is_contained(reverse.getAxes(), axis())) {
    next.first += step * (count() - 1);
    next.step = -step;
    for (Val* each : {&next.uneven, &next.damping}) *each = b.reverse(*each, last);
    next.places.push_back(axis());
  } else {
    next.places.push_back(placeAfter(op, axis(), next.places));
  }
  if (across) next.across = placeAfter(op, *across, next.places);
  if (llvm::is_contained(next.places, -1) || next.across == -1) return std::nullopt;
  return next;
}

bool isUniform(Value value, int64_t axis) {
  // Pending values share the axis: only elementwise ops are looked through.
  Values pending{value};
  ValueSet seen;
  while (!pending.empty()) {
    const Value next = pending.pop_back_val();
    if (!seen.insert(next).second || typeOf(next).getShape()[axis] == 1 || ir::splatValue(next))
      continue;
    Operation* op = next.getDefiningOp();
    if (auto broadcast = llvm::dyn_cast_if_present<ir::BroadcastOp>(op)) {
      const int64_t source = positionOf(broadcast.getAxes(), axis);
      if (source >= 0 && !isUniform(broadcast.getInput(), source)) return false;
    } else if (llvm::isa_and_present<ir::ElementwiseOp, ir::ConvertOp>(op)) {
      llvm::append_range(pending, op->getOperands());
    } else {
      return false;
    }
  }
  return true;
}

} // namespace top::transforms
