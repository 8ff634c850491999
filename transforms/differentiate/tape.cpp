#include "differentiate/tape.h"

namespace top::transforms {

ValueRange buildReplay(Builder& b, Value count, ValueRange tapes, ValueRange inits,
                       Builder::Body body) {
  const auto test = [&](ValueRange carries) { return Values{b(carries[0]) > 0}; };
  const auto step = [&](ValueRange carries) {
    Values next{b(takeFront(carries, 1)[0]) - 1};
    Values elements;
    for (const Value tape : takeFront(carries, tapes.size())) {
      const auto [rest, element] = b.pop(tape);
      next.push_back(rest);
      elements.push_back(element);
    }
    return join({next, body(join({elements, carries}))});
  };
  return buildWhile(b, join({count, tapes, inits}), test, step).take_back(inits.size());
}

Value reversed(Builder& b, Value tape, Value count) {
  return buildReplay(b, count, tape, b.zeros(tape.getType()), [&](ValueRange arguments) {
    return Values{b.push(arguments[1], arguments[0])};
  })[0];
}

Value unreversed(Value tape) { return tape.getDefiningOp<ir::WhileOp>().getInits()[1]; }

Value poppedFrom(Value argument) { return cast<ir::PopOp>(*argument.user_begin()).getElement(); }

bool isPoppedOnce(mlir::BlockArgument argument) {
  auto pop = argument.hasOneUse() ? dyn_cast<ir::PopOp>(*argument.user_begin()) : nullptr;
  return pop && pop.getRest().hasOneUse() &&
         yieldedBy(*argument.getOwner())[argument.getArgNumber()] == pop.getRest();
}

Value addTapes(Builder& b, Value first, Value second, Value count) {
  const auto step = [&](ValueRange at) { return Values{b.push(at[2], b(at[0]) + b(at[1]))}; };
  return reversed(b, buildReplay(b, count, {first, second}, b.zeros(first.getType()), step)[0],
                  count);
}

Value emptyTapeFor(Builder& b, Value element) {
  return b.zeros(ir::StackType::get(b.getContext(), element.getType()));
}

} // namespace top::transforms
