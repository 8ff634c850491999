#include "rules/repeated/ties.h"

#include "rules/infinitesimals.h"
#include "rules/spectrum.h"

namespace top::transforms {
namespace {

using namespace ir::matrices;
using ir::Combiner;

Val countInRows(Val mask) {
  return mask.builder().reduce(Combiner::add, mask.builder().convert(mask, i32), mask.rank() - 1);
}

Val anyInRows(Val mask) { return mask.builder().reduce(Combiner::any, mask, mask.rank() - 1); }

/// `work()`, which is zero unless a matrix is `degenerate`, and is spared if none is.
Val onlyIfAny(Val degenerate, ir::ArrayType type, function_ref<Val()> work) {
  Builder& b = degenerate.builder();
  const Val any = b.reduce(Combiner::any, degenerate, axisRange(0, degenerate.rank()));
  return b(b.cond(b.convert(any, i32), 2,
                  [&](size_t branch) { return Values{branch == 0 ? b.zeros(type) : work()}; })[0]);
}

} // namespace

Ties::Ties(Builder& b, Operation* op)
    : b_(b), isComplex_(is_complex(typeOf(op->getOperand(0)).getDtype())) {
  if (auto eigh = dyn_cast<ir::EighOp>(op))
    startEigh(eigh);
  else
    startSvd(cast<ir::SvdOp>(op));
}

Trail Ties::start(Sides sides, Val shadow) const {
  const Val zeros = of(sides).zeros;
  Trail trail;
  trail.role = sides == noSide ? Trail::Role::values : Trail::Role::vectors;
  trail.places = axisRange(0, zeros.rank());
  if (sides == leftSide) ++trail.places.back();
  trail.sides = sides;
  trail.conjugated = sides == rightSide;
  trail.shadow = shadow;
  trail.uneven = zeros.like(0);
  trail.damping = b_.convert(trail.uneven, i32);
  return trail;
}

Val Ties::couple(Val input, Val degenerate, function_ref<Val()> coupling) {
  change_ = anyChangeIn(input, alongBatch(degenerate, input));
  const ir::ArrayType type = input.type().withShape(of(noSide).tied.shape());
  const Val e = changeIn(onlyIfAny(degenerate, type, coupling));
  squares_ = b_.reduce(Combiner::add, real(conj(e) * e), e.rank() - 2);
  return e;
}

void Ties::startEigh(ir::EighOp op) {
  const Val a = b_(op.getInput());
  const Val v = stopGradient(b_(op.getVectors()));
  const Spectrum spectrum(b_(op.getValues()));
  resolution_ = spectrum.resolution();
  widths_ = spectrum.widths();
  const Val tied = spectrum.vanishes(-1);
  const Val repeated = countInRows(tied) > 1;
  columns_.fill({tied, repeated.like(0), repeated.like(0), repeated.like(0)});

  const Val degenerate = anyInRows(repeated);
  const Val e = couple(a, degenerate, [&] {
    const Val inner = matmul(adjoint(v), matmul(hermitianFromLower(a), v));
    return zeroUnless(tied & ~isZero(depthIn(inner)), inner);
  });
  const Val shadow = changeIn(onlyIfAny(degenerate, v.type(), [&] { return matmul(v, e); }));
  starts_ = {start(noSide, {}), start(leftSide, shadow)};
}

void Ties::startSvd(ir::SvdOp op) {
  const Val a = b_(op.getInput());
  const Val allU = stopGradient(b_(op.getU()));
  const Val allV = adjoint(stopGradient(b_(op.getVh())));
  const Dim k = op.getS().getType().getShape().back();
  const Spectrum spectrum(b_(op.getS()));
  resolution_ = spectrum.resolution();
  widths_ = spectrum.widths();
  const Val oblong = ne(b_.size(rowsOf(a)), b_.size(columnsOf(a)));

  Val degenerate = anyInRows(spectrum.zeros());
  for (const Sides side : {noSide, leftSide, rightSide}) {
    const Val vectors = side == leftSide ? allU : allV;
    const Spectrum padded = side == noSide ? spectrum : spectrum.paddedTo(columnsOf(vectors));
    const Val zeros = padded.zeros();
    const Val beyond =
        side == noSide ? oblong : b_.size(rowsOf(vectors)) > b_.size(columnsOf(vectors));
    columns_[side] = {padded.vanishes(-1), zeros, zeros & beyond,
                      padded.dropped(op.getFull()) & oblong};
    degenerate = degenerate | anyInRows(countInRows(columns_[side].tied) > 1);
  }
  // One zero of a real square matrix is a value like any other, but for its sign.
  const Val zeroCount = countInRows(spectrum.zeros());
  incomplete_ = isComplex_ ? zeroCount > 0 : (zeroCount > 1) | ((zeroCount > 0) & oblong);

  const Val u = columnRange(allU, 0, k);
  const Val v = columnRange(allV, 0, k);
  const Val e = couple(a, degenerate, [&] {
    const Val inner = matmul(adjoint(u), matmul(a, v));
    const Val hermitian = (inner + adjoint(inner)) * 0.5;
    return zeroUnless(of(noSide).tied & ~isZero(depthIn(inner)), hermitian) +
           zeroUnless(spectrum.vanishes(1), inner - hermitian);
  });
  const auto shadowOf = [&](Val vectors, Val coupling, Val all) {
    const Val some =
        onlyIfAny(degenerate, vectors.type(), [&] { return matmul(vectors, coupling); });
    return resized(changeIn(some), rowsOf(all), columnsOf(all));
  };
  starts_ = {start(leftSide, shadowOf(u, e, allU)), start(noSide, {}),
             start(rightSide, adjoint(shadowOf(v, adjoint(e), allV)))};
}

Val Ties::doubtAtStart(const Trail& trail) const {
  if (!incomplete_) return {};
  return doubtWhere(alongBatch(incomplete_, trail.uneven),
                    trail.role == Trail::Role::values ? Unknown::third : Unknown::second);
}

Val Ties::repeats(const Trail& trail) const {
  return trail.window(countInRows(of(trail.sides).tied) > 1);
}

Val Ties::unevenIn(const Trail& trail, Val x) const {
  const Val all = of(trail.sides).tied;
  const Val tied = trail.window(trail.window(all), all.rank() - 2);
  // The values are sorted, so it is enough to compare neighbours.
  const Val next = padAxis(x, b_.scalar(x.dtype(), 0), trail.axis(), -1, 1);
  const Val steps =
      trail.collect(Combiner::any, ne(x, next)) & anyInRows(tied & isZero(depthIn(tied) + 1));
  return anyInRows(tied & inEachRow(steps, trail.count()));
}

Val Ties::isCut(const Trail& trail) const {
  const auto onSide = [&](Sides side) {
    const Val tied = trail.window(of(side).tied, trail.uneven.rank() - 1);
    return ne(countInRows(tied), countInRows(trail.window(tied)));
  };
  if (trail.sides != bothSides) return onSide(trail.sides);
  const Val left = onSide(leftSide);
  return left | onSide(rightSide);
}

Val Ties::doubtInVectors(const Trail& trail, Val singled) const {
  // At a zero singular value the vectors are discontinuous, as are the signs in U V^H. They have a
  // derivative only under a weight that vanishes there.
  const Columns& columns = of(trail.sides);
  const Val jumps = trail.window(trail.sides == bothSides ? columns.zeros : columns.loose);
  const Val needsTwo = singled | (jumps & trail.window(columns.dropped));
  return doubtWhere((needsTwo & (trail.damping < 2)) | (jumps & (trail.damping < 1)),
                    Unknown::first);
}

Val Ties::doubtIfApart(const Trail& trail) const {
  const Val repeated = repeats(trail);
  if (trail.role == Trail::Role::values)
    return doubtWhere(repeated | zeros(trail), Unknown::second);
  return doubtInVectors(trail, repeated | isCut(trail));
}

Val Ties::doubtIfSummed(const Trail& trail) const {
  const Val singled = trail.uneven | isCut(trail);
  if (trail.role != Trail::Role::values) return doubtInVectors(trail, singled);
  return doubtWhere(singled | trail.window(of(noSide).dropped), Unknown::second);
}

} // namespace top::transforms
