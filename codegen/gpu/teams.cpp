#include "gpu/teams.h"

namespace top::codegen::gpu {
namespace {

/// A short sum waits on its additions, and rounds as the CPU's does if they are plain.
constexpr int64_t shortSum = 32;

} // namespace

TeamEmitter::TeamEmitter(Thread& thread, const Nest& nest, const Mapping& mapping,
                         mlir::ValueRange parts)
    : thread_(thread), nest_(nest), mapping_(mapping), parts_(parts),
      outerVectors_(iterations(nest, mapping.outer) / mapping.outerWidth),
      innerVectors_(iterations(nest, mapping.inner) / mapping.innerWidth) {}

void TeamEmitter::run(Dim first, Dim count, Dim part) {
  const int64_t slots = thread_.slots(mapping_.team);
  thread_.loop(Dim::ceil_div(count, slots), [&](Dim step) {
    const Dim local = step * slots + thread_.slotOf(mapping_.team);
    mlir::Value exists = thread_.below(first + local, outerVectors_);
    if (count % slots != 0) exists = thread_.both(exists, thread_.below(local, count));
    runTeam(first + local, exists, part);
  });
}

void TeamEmitter::runAlone(bool unroll) {
  unroll_ = unroll;
  const auto each = [&](Dim outer, mlir::ValueRange) {
    runTeam(outer, nullptr, 0);
    return Values();
  };
  thread_.loop(outerVectors_, {}, each, unroll);
}

void TeamEmitter::limitSteps(Dim repeat, int64_t chain) {
  firstStep_ = repeat * chain;
  chain_ = chain;
}

Points TeamEmitter::pointsAt(Dim outer, std::optional<Dim> inner) {
  Points points = pointsOf(nest_, mapping_.outerWidth * (inner ? mapping_.innerWidth : 1));
  setLoops(points, nest_, mapping_.outer, outer, mapping_.outerWidth);
  if (inner) setLoops(points, nest_, mapping_.inner, *inner, mapping_.innerWidth);
  for (Index& point : points)
    for (const auto [loop, value] : fixed_) point[loop] = value;
  return points;
}

void TeamEmitter::runTeam(Dim outer, mlir::Value exists, Dim part) {
  Values totals;
  for (const Output& output : reductionsOf(nest_))
    totals.append(mapping_.outerWidth, thread_.identity(output.combiner, output.value->dtype));
  totals = thread_.choose(exists, totals, [&] {
    return runInner(thread_.bounded(outer, outerVectors_), part, totals);
  });
  if (totals.empty()) return;

  mlir::Value* total = totals.begin();
  for (const Output& output : reductionsOf(nest_))
    for (int64_t lane = 0; lane < mapping_.outerWidth; ++lane, ++total)
      *total = thread_.reduce(mapping_.team, output.combiner, output.value->dtype, *total);
  const mlir::Value leads = thread_.below(thread_.memberOf(mapping_.team), 1);
  thread_.when(thread_.both(exists, leads),
               [&] { commit(thread_.bounded(outer, outerVectors_), part, totals); });
}

Values TeamEmitter::runInner(Dim outer, Dim part, const Values& start) {
  const Dim stride = mapping_.splits * mapping_.team.size;
  Dim first = part * mapping_.team.size + thread_.memberOf(mapping_.team);
  Dim steps = innerVectors_ % stride == 0 && stride.is_static()
                  ? innerVectors_ / stride
                  : Dim::ceil_div(innerVectors_ - first, stride);
  if (chain_ != 0) {
    first = firstStep_;
    steps = Dim::min(innerVectors_ - first, chain_);
  }
  const auto each = [&](Dim step, mlir::ValueRange carried) {
    const Points points = pointsAt(outer, thread_.bounded(first + step * stride, innerVectors_));
    Values totals(carried);
    thread_.run(nest_, points, Given(), [&](Body& body, size_t point) {
      for (auto [number, output] : llvm::enumerate(reductionsOf(nest_))) {
        mlir::Value& total = totals[number * mapping_.outerWidth + point % mapping_.outerWidth];
        total = accumulate(body, output, total);
      }
    });
    return totals;
  };
  return thread_.loop(steps, start, each, unroll_);
}

mlir::Value TeamEmitter::accumulate(Body& body, const Output& output, mlir::Value total) {
  const Node& term = *output.value;
  if (output.combiner != ir::Combiner::add || !term.is(ir::Elementwise::mul) || !output.mayFuse ||
      innerVectors_ * mapping_.innerWidth <= shortSum)
    return thread_.combine(output.combiner, term.dtype, total, body(&term));
  const mlir::Value lhs = body(term.operands[0]);
  return thread_.addProduct(term.dtype, lhs, body(term.operands[1]), total);
}

void TeamEmitter::commit(Dim outer, Dim part, mlir::ValueRange totals) {
  const int64_t width = mapping_.outerWidth;
  for (auto [number, output] : llvm::enumerate(reductionsOf(nest_))) {
    const mlir::ValueRange values = totals.slice(number * width, width);
    if (parts_.empty())
      thread_.write(output, pointsAt(outer), values);
    else
      thread_.storeVector(thread_.layoutOf(parts_[number]).base,
                          (part * outerVectors_ + outer) * width, output.value->dtype, values);
  }
}

} // namespace top::codegen::gpu
