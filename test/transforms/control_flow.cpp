// Loops and branches under differentiation, checkpointing and batching.
#include "harness.h"

#include <catch2/catch.hpp>

namespace top::test {
namespace {

using ir::Builder;
using ir::Val;
using ir::Values;
using mlir::ValueRange;
using mlir::func::FuncOp;

Val sin(Val x) { return apply(ir::Elementwise::sin, x); }
Val sqrt(Val x) { return apply(ir::Elementwise::sqrt, x); }
Val sum(Val x) { return x.builder().reduce(ir::Combiner::add, x, ir::otherAxes(x.rank(), {})); }

DiffOptions checkpointing(std::string_view text) {
  DiffOptions options;
  transforms::parseCheckpointing(text, options);
  return options;
}

Val repeat(Val init, Dim steps, llvm::function_ref<Val(Val)> step) {
  Builder& b = init.builder();
  return b(b.scan(init, {}, steps, false, [&](ValueRange c) { return Values{step(b(c[0]))}; })[0]);
}

/// Steps for as long as x is large.
Val shrink(Val init, llvm::function_ref<Val(Val)> step) {
  Builder& b = init.builder();
  return b(b.whileLoop(
      init, [&](ValueRange c) { return Values{sum(b(c[0]) * b(c[0])) > 1}; },
      [&](ValueRange c) { return Values{step(b(c[0]))}; })[0]);
}

Val choose(Val condition, llvm::function_ref<Val()> ifTrue, llvm::function_ref<Val()> ifFalse) {
  Builder& b = condition.builder();
  return b(
      b.cond(condition, 2, [&](size_t i) { return Values{i == 1 ? ifTrue() : ifFalse()}; })[0]);
}

/// The second carry becomes active only on the second step, and the counter never.
Sample recurrence(Dim length, int64_t steps, bool reverse) {
  return {{{f64, {2}}, {f64, {length, 2}}},
          {reals({2}), reals({steps, 2}), reals({2})},
          [=](Builder& b, const Vals& x) {
            return b.scan({x[0], x[0].like(1), b.scalar(i32, 0)}, x[1], length, reverse,
                          [&](ValueRange v) {
                            const Val next = sin(b(v[0]) * x[2] + b(v[3])) * b(v[1]);
                            const Val count = b.convert(v[2], f64);
                            return Values{next, v[0], b(v[2]) + 1, next * count, v[2], x[2]};
                          });
          }};
}

Sample nestedWhile() {
  return {{doubles({2}, {4.1, -2}), reals({2}, 0.1, 0.2)}, [](Builder&, const Vals& x) {
            return Values{shrink(x[0], [&](Val y) {
              return y * 0.5 + x[1] * shrink(y, [&](Val z) { return z * 0.4 + sin(z) * x[1]; });
            })};
          }};
}

/// The bytes that the scans of a gradient stack.
int64_t stackedBytes(const Sample& sample, const DiffOptions& options) {
  const Sample gradient = sample.grad(sample.inexact(), options).with([](FuncOp f) {
    transforms::inlineCalls(f->getParentOfType<mlir::ModuleOp>());
    transforms::simplify(f);
  });
  int64_t bytes = 0;
  gradient.function().walk([&](ir::ScanOp scan) {
    for (const mlir::Value y : scan.getYs())
      bytes += static_cast<int64_t>(byte_size(ir::typeOf(y).getSpec()));
  });
  return bytes;
}

} // namespace

TEST_CASE("scans") {
  checkEverything(recurrence(4, 4, false));
  checkEverything(recurrence("n", 3, true));
  checkEverything(recurrence(0, 0, false));
}

TEST_CASE("loops and branches nest") {
  const Sample sample({doubles({2}, {3, -1.2}), reals({2}, 0.1, 0.3)}, [](Builder&, const Vals& x) {
    return Values{repeat(x[0], 3, [&](Val y) {
      return choose(
          sum(y) > 1, [&] { return shrink(y, [&](Val z) { return sin(z) * x[1] + z * 0.3; }); },
          [&] { return repeat(y, 2, [&](Val z) { return z * z + x[1] + 0.7; }); });
    })};
  });
  checkEverything(sample);
  checkVmap(sample.vjp({0, 1}), {0, 1, 2});
  checkDerivatives(sample.vmap({0}), {0, 1}, 1);
}

TEST_CASE("while loops have derivatives of any order") {
  checkDerivatives(nestedWhile(), {0, 1}, 3);
  Sample neverRuns = nestedWhile();
  neverRuns.arguments[0] = reals({2}, 0.1, 0.2);
  checkDerivatives(neverRuns, {0, 1}, 2);
}

TEST_CASE("vmap passes through the stacks of a while loop") {
  const Sample gradient = nestedWhile().vjp({0, 1});
  checkVmap(gradient, {0});
  checkVmap(gradient, {2});
  checkVmap(gradient.jvp({0, 1}), {3, 4});
  checkDerivatives(gradient.vmap({0, 2}), {0, 1}, 1);
}

TEST_CASE("a batch of trip counts is differentiable") {
  const Sample sample({doubles({2}, {2.5, 0.3}), reals({2}, 0.1, 0.2)},
                      [](Builder&, const Vals& x) {
                        return Values{shrink(x[0], [&](Val y) { return y * 0.7 + sin(y) * x[1]; })};
                      });
  checkEverything(sample);
  checkDerivatives(sample.vmap({0, 1}), {0, 1}, 2);
}

TEST_CASE("an example whose loop has ended leaks no NaN") {
  // One more step would take the root of a negative number, and the last example takes none.
  const Sample sample({doubles({}, {30}), doubles({}, {1.1})}, [](Builder& b, const Vals& x) {
    return b.whileLoop(
        x[0], [&](ValueRange c) { return Values{b(c[0]) > 0}; },
        [&](ValueRange c) { return Values{sqrt(b(c[0])) * x[1] * sqrt(x[0] / 30) - 2}; });
  });
  Sample batched = sample.vmap(0);
  batched.arguments[0] = doubles({3}, {30, 1, -1});
  checkDerivatives(batched, {0, 1}, 2);
}

TEST_CASE("the pullback of a while loop can be used many times and differentiated") {
  const Sample sample({doubles({2}, {2.5, 1.3}), reals({2}, 0.1, 0.2)},
                      [](Builder&, const Vals& x) {
                        return Values{shrink(x[0], [&](Val y) { return y * 0.7 + sin(y) * x[1]; })};
                      });
  const Sample iterated = sample.with([](FuncOp f) {
    FuncOp pullback = transforms::vjp(f, 0);
    mlir::Operation* terminator = f.front().getTerminator();
    Builder b(f.getLoc(), terminator);
    const auto pull = [&](Val ct) {
      Values operands = terminator->getOperands().drop_front();
      operands.push_back(ct);
      return b(b.inlineBlock(pullback.front(), operands)[0]);
    };
    const mlir::Value result = repeat(pull(b(terminator->getOperand(0))), 2, pull);
    terminator->setOperands(result);
    f.setType(b.getFunctionType(f.getArgumentTypes(), result.getType()));
  });
  checkDerivatives(iterated, {0, 1}, 2);
}

TEST_CASE("a branch that is not taken leaks no NaN") {
  const Sample sample({doubles({}, {-2})}, [](Builder&, const Vals& x) {
    return Values{choose(x[0] > 0, [&] { return sqrt(x[0]); }, [&] { return x[0] * x[0]; })};
  });
  checkClose(sample.grad(0).run()[1], {-4});
  checkClose(sample.grad(0).result(1).grad(0).run()[1], {2});
  checkDerivatives(sample.vmap(0), 0, 2);
}

TEST_CASE("an example that does not take a branch does not enter its loop") {
  const Sample sample({integers({}, {-1})}, [](Builder& b, const Vals& x) {
    const auto countDown = [&] {
      return b(b.whileLoop(
          b.convert(x[0], i64), [&](ValueRange c) { return Values{ne(b(c[0]), b.scalar(i64, 0))}; },
          [&](ValueRange c) { return Values{b(c[0]) - 1}; })[0]);
    };
    return Values{choose(x[0] >= 0, countDown, [&] { return b.scalar(i64, 7); })};
  });
  checkVmap(sample, 0);
}

TEST_CASE("reading a captured array in a loop does not cost its size at each step") {
  const Sample sample({reals({50})}, [](Builder& b, const Vals& x) {
    return Values{b.scan({b.scalar(i32, 0), b.scalar(f64, 1)}, {}, 50, false, [&](ValueRange c) {
      return Values{b(c[0]) + 1, sin(b(c[1])) + sum(b.dynamicSlice(x[0], c[0], {1}))};
    })[1]};
  });
  checkDerivatives(sample, 0, 1);
  const Sample gradient = sample.grad(0);
  gradient.function().walk(
      [](ir::ElementwiseOp op) { CHECK(ir::typeOf(op->getResult(0)).getNumElements() == 1); });
}

TEST_CASE("the gradient of a recurrent layer's weights is one product after the loop") {
  const Sample sample({reals({24, 24}, -0.2, 0.2), reals({3, 24})}, [](Builder& b, const Vals& x) {
    return b.scan(b.zeros(b.arrayType(f64, {24})), x[1], 3, false, [&](ValueRange v) {
      const Val h = sin(b.dot(x[0], v[0], {{1}, {0}}) + b.dot(v[1], x[0], {{0}, {1}}));
      return Values{h, h};
    });
  });
  checkDerivatives(sample, {0, 1}, 2);
  const Sample gradient = sample.vjp(0);
  gradient.function().walk([](ir::DotOp op) {
    CHECK(llvm::isa<FuncOp>(op->getParentOp()) == (op.getType().getRank() == 2));
  });
}

TEST_CASE("every checkpointing strategy gives the same derivatives") {
  const DiffOptions options =
      checkpointing(GENERATE("disabled", "nothing", "sin,mul", "sqrt", "sqrt,disabled"));
  checkDerivatives(recurrence(11, 11, false), {0, 1, 2}, 2, options);
  checkDerivatives(recurrence(16, 16, true), {0, 1, 2}, 1, options);
  checkDerivatives(recurrence("n", 70, true), {0, 1, 2}, 1, options);
  checkDerivatives(recurrence("n", 5, false), {0, 1, 2}, 1, options);
  checkDerivatives(nestedWhile(), {0, 1}, 1, options);
}

TEST_CASE("checkpointing decides what a scan stores") {
  constexpr int64_t steps = 2500;
  constexpr int64_t array = 4 * sizeof(double);
  const Sample sample({reals({4}), reals({4})}, [](Builder&, const Vals& x) {
    return Values{sum(repeat(x[0], steps, [&](Val y) {
      const Val cheap = y * y + sin(x[1]);
      return sin(cheap * (y + 1));
    }))};
  });
  CHECK(stackedBytes(sample, checkpointing("disabled")) == 4 * steps * array);
  CHECK(stackedBytes(sample, checkpointing("balanced")) == 2 * steps * array);
  CHECK(stackedBytes(sample, checkpointing("cos")) == 2 * steps * array);
  CHECK(stackedBytes(sample, checkpointing("nothing")) == steps * array);
  CHECK(stackedBytes(sample, checkpointing("sqrt")) == 3 * 50 * array);
}

TEST_CASE("linearize and transpose work apart") {
  const Sample sample = GENERATE(true, false) ? nestedWhile() : recurrence(4, 4, true);
  const Sample expected = sample.vjp({0, 1});
  const size_t results = sample.function().getNumResults();
  // The transpose of the JVP in its tangents has to find the residuals itself.
  const size_t count = sample.arguments.size();
  Sample forward = sample.jvp({0, 1}).with([&](FuncOp f) {
    f.front().getTerminator()->eraseOperands(0, results);
    f.setType(mlir::FunctionType::get(f.getContext(), f.getArgumentTypes(),
                                      f.getResultTypes().drop_front(results)));
    transforms::transpose(f, {static_cast<unsigned>(count), static_cast<unsigned>(count + 1)});
  });
  const Buffers values = expected.run();
  for (auto [actual, wanted] :
       llvm::zip_equal(forward.run(expected.arguments), llvm::ArrayRef(values).drop_front(results)))
    checkClose(actual, wanted);

  const Sample tangents = sample.jvp({0, 1});
  const Sample joined = sample.with([&](FuncOp f) {
    FuncOp linear = transforms::linearize(f, {0, 1});
    Builder b(f.getLoc(), f.front().getTerminator());
    const Values outputs = f.front().getTerminator()->getOperands();
    Values operands(outputs.begin() + results, outputs.end());
    for (const unsigned i : {0, 1})
      operands.push_back(f.front().addArgument(f.getArgument(i).getType(), f.getLoc()));
    const Values tangent = b.inlineBlock(linear.front(), operands);
    f.front().getTerminator()->setOperands(tangent);
    f.setType(b.getFunctionType(f.front().getArgumentTypes(), ValueRange(tangent).getTypes()));
    linear.erase();
  });
  const Buffers wanted = tangents.run();
  for (auto [actual, value] :
       llvm::zip_equal(joined.run(tangents.arguments), llvm::ArrayRef(wanted).drop_front(results)))
    checkClose(actual, value);
}

TEST_CASE("a long chain of ops needs no deep stack") {
  const Sample sample({doubles({}, {1})}, [](Builder&, const Vals& x) {
    Val y = x[0];
    for (int i = 1; i < 20'000; ++i) y = y * x[0];
    return Values{y};
  });
  checkClose(sample.grad(0, checkpointing("nothing")).run()[1], {20'000});
}

} // namespace top::test
