// The derivative of a maximum finds its winners by comparing bits, and the backward pass may
// compute them again. So on random programs it shows any value that is rounded in two ways.
#include "op_batch.h"
#include "support/programs/random_program.h"

#include <top/ir/builder.h>
#include <top/ir/program.h>
#include <top/transforms/transforms.h>

#include <catch2/catch.hpp>

namespace top::test {
namespace {

using ir::Val;
using ir::Values;

/// Makes the program return max([u, u] + shift) + sum(t), with t = y y / 3 for its first result y,
/// and u = t + y. The two halves tie, and `shift` is a new last argument of zeros. It all runs in a
/// scan, out of which the backward pass can have only what it stores or computes again.
void returnTiedMaximum(RandomProgram& program) {
  mlir::func::FuncOp function = program.function();
  mlir::Block& body = function.front();
  const Spec pair = spec(f64, {2});
  const mlir::OwningOpRef<mlir::func::FuncOp> inner = function.clone();
  ir::Builder b(function.getLoc(), function.getContext());
  program.addArgument(b.arrayType(f64, pair.shape), Buffer::zeros(pair));
  body.clear();
  b.setInsertionPointToEnd(&body);
  const Val half = b.scalar(f64, 0.5);
  const Values last = b.scan(Values{b.scalar(f64, 0)}, {}, 2, false, [&](mlir::ValueRange total) {
    // This is 0, but only the run can tell, so nothing leaves the loop.
    const Val zero = apply(ir::Elementwise::stop_gradient, b(total[0]) + -b(total[0]));
    Values arguments(body.getArguments().drop_back());
    arguments[0] = b(arguments[0]) + zero;
    const Val y = b(b.inlineBlock(inner.get().front(), arguments)[0]) + zero;
    const Val row = b.reshape(y, {y.type().getNumElements()});
    const Val flat = b.concatenate(Values{row, b.full(b.arrayType(f64, {1}), -0.1)}, 0);
    const Val t = flat * (flat / 3);
    const Shape both{2, flat.shape()[0]};
    const Val shifted =
        b.broadcastTo(t + flat, both) + b.broadcast(body.getArguments().back(), both, {0});
    const Val value =
        b.reduce(ir::Combiner::max, shifted, {0, 1}) + b.reduce(ir::Combiner::add, t, {0});
    return Values{b(total[0]) + half * value};
  });
  mlir::func::ReturnOp::create(b, last);
  function.setType(b.getFunctionType(body.getArgumentTypes(), last[0].getType()));
}

TEST_CASE("tied maxima of random programs share one whole gradient", "[random]") {
  const std::array policies{"balanced", "disabled", "nothing", "reduce", "mul,dot_general"};
  for (const uint64_t seed : randomSeeds(25)) {
    const char* policy = policies[seed % policies.size()];
    const auto context = ir::makeContext();
    RandomProgram program =
        randomProgram(context.get(), seed, {.steps = 6, .smooth = true, .large = false});
    returnTiedMaximum(program);
    INFO("TOP_RANDOM_SEED=" << seed << ", " << policy << "\n" << ir::printProgram(*program.module));
    transforms::DiffOptions options;
    transforms::parseCheckpointing(policy, options);
    transforms::valueAndGrad(program.function(), {0, program.function().getNumArguments() - 1},
                             options);
    const std::vector<Buffer> results = compileFor(*program.module, Device())(program.arguments);
    for (const double share : results.back().elements<double>())
      CHECK(share == Approx(0.5).epsilon(1e-12));
  }
}

} // namespace
} // namespace top::test
