// `push` and `pop` are linear, and each is the transpose of the other.
#include "rules/rules.h"

namespace top::transforms {
namespace {

struct PushRules : Linear {
  using Op = ir::PushOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    const auto [rest, element] = t.b.pop(ct);
    t.add(op.getStack(), rest);
    t.add(op.getElement(), element);
  }
  static Val batch(Batch& v, Op op) {
    const Val stack = v(op.getStack());
    return v.b.push(stack, v(op.getElement()));
  }
};

struct PopRules : Linear {
  using Op = ir::PopOp;

  static void transpose(Cotangents& t, Op op) {
    const Val rest = t.takeOrZeros(op.getRest());
    t.add(op.getStack(), t.b.push(rest, t.takeOrZeros(op.getElement())));
  }
  static Values batch(Batch& v, Op op) {
    const auto [rest, element] = v.b.pop(v(op.getStack()));
    return {rest, element};
  }
};

} // namespace

void loadStackRules(mlir::MLIRContext* context) { attachRules<PushRules, PopRules>(context); }

} // namespace top::transforms
