// Makes the memory of a scan's gradient grow as √T, for one more forward pass.
//   scan T { step }   becomes   scan T/k { checkpoint { scan k { step } } }; scan T%k { step }
#include "differentiate/stages.h"
#include "rules/formulas.h"

#include <cmath>

namespace top::transforms {
namespace {

/// Below this many steps, checkpointing in segments saves no memory.
constexpr int64_t shortestScan = 9;
/// The segment length for a symbolic number of steps, since a `Dim` cannot express a square root.
/// It is the best for 4,096 steps.
constexpr int64_t symbolicStretch = 64;

Values mapValues(ValueRange values, function_ref<Val(Value)> map) {
  return llvm::map_to_vector(values, [&](Value value) -> Value { return map(value); });
}

} // namespace

void checkpointScan(ir::ScanOp op) {
  const Dim length = op.getLength();
  if (length < shortestScan || op.getNumCarries() == 0) return;
  const Dim stretch =
      length.is_static() ? std::llround(std::sqrt(static_cast<double>(length))) : symbolicStretch;
  const Dim stretches = length / stretch;
  const Dim covered = stretches * stretch;
  const bool reverse = op.getReverse();
  const size_t carries = op.getNumCarries();

  Builder b(op.getLoc(), op);
  const auto steps = [&](ValueRange inits, ValueRange xs, Dim count) -> Values {
    return buildScan(b, inits, xs, count, reverse,
                     [&](ValueRange arguments) { return b.inlineBlock(op.getBlock(), arguments); });
  };
  // The slices of the xs for `count` steps after the first `skipped`. The whole segments run before
  // the remainder, so in a reversed scan they lie at the end of the xs.
  const auto part = [&](Dim skipped, Dim count) {
    const Dim start = reverse ? length - skipped - count : skipped;
    return mapValues(op.getXs(), [&](Value x) { return b.sliceAxis(x, 0, start, start + count); });
  };

  const Values xs = mapValues(part(0, covered), [&](Value x) {
    return b.reshape(x, prepend(stretches, prepend(stretch, typeOf(x).getShape().drop_front())));
  });
  ValueRange outer = buildScan(b, op.getInits(), xs, stretches, reverse, [&](ValueRange arguments) {
    return buildCheckpoint(b, [&] {
      return steps(arguments.take_front(carries), arguments.drop_front(carries), stretch);
    });
  });
  Values finals = takeFront(outer, carries);
  Values ys = mapValues(outer, [&](Value y) {
    return b.reshape(y, prepend(covered, typeOf(y).getShape().drop_front(2)));
  });

  if (covered != length) {
    const Values rest = steps(finals, part(covered, length - covered), length - covered);
    finals = ValueRange(rest).take_front(carries);
    for (auto [y, last] : llvm::zip_equal(ys, ArrayRef(rest).drop_front(carries)))
      y = b.concatenate(reverse ? Values{last, y} : Values{y, last}, 0);
  }
  replaceAll(op.getResults(), join({finals, ys}));
  op.erase();
}

} // namespace top::transforms
