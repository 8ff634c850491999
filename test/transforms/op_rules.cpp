// Every op of the dialect, differentiated twice in both modes and batched in each operand.
#include "harness.h"

#include <top/ir/collectives.h>
#include <top/ir/matrices.h>
#include <top/ir/quantized.h>
#include <top/ir/sharding.h>
#include <top/ir/sizes.h>

#include <catch2/catch.hpp>

#include <set>

namespace top::test {
namespace {

using E = ir::Elementwise;
using ir::Axes;
using ir::Builder;
using ir::Combiner;
using ir::Val;
using ir::Values;
using mlir::ValueRange;

/// Checks programs, and notes the ops in them.
class Walk {
public:
  void check(const Sample& sample) {
    INFO(sample.text());
    note(sample);
    checkEverything(sample);
  }
  /// For an op that has no derivative, and says so with these words.
  void checkValues(const Sample& sample, const std::string& refusal) {
    INFO(sample.text());
    note(sample);
    checkVmap(sample, {0});
    CHECK_THAT(errorOf([&] { (void)sample.jvp({0}); }), Catch::Contains(refusal));
  }
  void operator()(Buffers arguments, const std::function<Val(Builder&, const Vals&)>& build) {
    check({std::move(arguments), [&](Builder& b, const Vals& x) { return Values{build(b, x)}; }});
  }

  std::set<llvm::StringRef> seen;

private:
  void note(const Sample& sample) {
    sample.function().walk([&](mlir::Operation* op) { seen.insert(op->getName().getStringRef()); });
  }
};

Buffer realOperand(E kind, unsigned position) {
  switch (kind) {
  case E::acosh: return reals({4}, 1.5, 3);
  case E::zeta: return reals({4}, 2, 3);
  case E::log:
  case E::log2:
  case E::sqrt:
  case E::rsqrt:
  case E::lgamma:
  case E::digamma:
  case E::polygamma: return reals({4}, 0.3, 3);
  case E::pow: return position == 0 ? reals({4}, 0.3, 3) : reals({4}, -2, 2);
  case E::clamp:
    return std::array{doubles({4}, {-1, -1, -1, 2}), doubles({4}, {-2, 0.3, 3, 0.1}),
                      doubles({4}, {1, 1, 1, 1.5})}[position];
  case E::tanh:
  case E::logistic:
  case E::asinh: return doubles({4}, {-3, -0.2, 0.3, 2});
  default: return reals({4}, -0.9, 0.9);
  }
}

void walkElementwise(Walk& walk) {
  for (const ir::ElementwiseInfo& row : ir::allElementwise()) {
    for (const DType dtype : {f64, c128, i32}) {
      if (!row.accepts(dtype) || (dtype == i32 && row.accepts(f64))) continue;
      Buffers arguments;
      for (unsigned i = 0; i < row.arity; ++i) {
        if (dtype == i32) arguments.push_back(integers({4}, {1, 2, 3, 4}));
        if (dtype == f64) arguments.push_back(realOperand(row.kind, i));
        if (dtype == c128) arguments.push_back(complexes({4}));
      }
      if (row.kind == E::select) arguments[0] = make_buffer({bool_, {4}}, {1, 0, 0, 1});
      const bool hasOrder = row.kind == E::polygamma || row.kind == E::zeta;
      if (hasOrder) arguments[0] = integers({4}, {2, 3, 2, 4});
      walk(arguments, [&](Builder& b, const Vals& x) {
        Values operands(x.begin(), x.end());
        if (hasOrder) operands[0] = b.convert(x[0], dtype);
        // Finite differences would see through it.
        if (row.kind == E::stop_gradient) operands[0] = b.convert(b.convert(x[0], i32), dtype);
        return b.apply(row.kind, operands);
      });
    }
  }
  walk({reals({3})}, [](Builder&, const Vals& x) { return x[0] * x[0]; });
  for (const double power : {0.0, 1.0, 2.0, 3.0, -1.5})
    walk({reals({3}, 0.5, 2)},
         [&](Builder&, const Vals& x) { return apply(E::pow, x[0], x[0].like(power)); });
  walk({reals({3})}, [](Builder& b, const Vals& x) { return b.convert(x[0], c128); });
  walk({complexes({3})}, [](Builder& b, const Vals& x) { return b.convert(x[0], f64); });
  walk({complexes({3})}, [](Builder& b, const Vals& x) { return b.bitcast(x[0], f64); });
  walk({reals({3, 2})}, [](Builder& b, const Vals& x) { return b.bitcast(x[0], c128); });
  walk({reals({3})},
       [](Builder& b, const Vals& x) { return b.barrier(b.reducePrecision(x[0], 11, 50)); });
}

void walkLayout(Walk& walk) {
  walk({reals({3, 1, 2})},
       [](Builder& b, const Vals& x) { return b.broadcast(x[0], {2, 2, 4, 3}, {3, 2, 0}); });
  walk({reals({2, 3, 2})}, [](Builder& b, const Vals& x) {
    return b.reverse(b.reshape(b.transpose(x[0], {1, 2, 0}), {4, 3}), {0});
  });
  walk({reals({7, 5})},
       [](Builder& b, const Vals& x) { return b.slice(x[0], {1, 0}, {6, 5}, {2, 3}); });
  walk.check({{reals({7, 2})}, [](Builder& b, const Vals& x) {
                Values slices{b.sliceAxis(x[0], 1, 1, 2)};
                for (auto [from, to] : {std::pair{0, 2}, {1, 4}, {2, 3}, {0, 2}, {5, 6}})
                  slices.push_back(b.sliceAxis(x[0], 0, from, to) * b.scalar(f64, to));
                return slices;
              }});
  walk({reals({3, 4}), reals({})},
       [](Builder& b, const Vals& x) { return b.pad(x[0], x[1], {1, -1}, {-1, 3}, {2, 0}); });
  walk({reals({2, 3}), reals({2, 0}), reals({2, 1})},
       [](Builder& b, const Vals& x) { return b.concatenate({x[0], x[1], x[2], x[0]}, 1); });
  walk({reals({6, 4})},
       [](Builder& b, const Vals& x) { return b.windows(x[0], {2, 2}, {3, 1}, {1, 2}); });
  walk({reals({3, 2})},
       [](Builder& b, const Vals& x) { return b.overlapAdd(x[0], {8}, {2}, {2}); });
  walk.check({{{f64, {"n"}}}, {reals({5})}, [](Builder& b, const Vals& x) {
                const Dim n = "n";
                const Val ramp = b.iota(f64, {n}, 0) / b.size(n, f64);
                return Values{b.pad(x[0] * ramp, b.scalar(f64, 1), {1}, {n}, {2}),
                              b.sliceAxis(x[0], 0, 1, n, 2),
                              b.windows(x[0], {2}, {2}, {1}),
                              b.concatenate({x[0], x[0]}, 0),
                              b.reduce(Combiner::max, x[0], {0}),
                              b.reduce(Combiner::mul, x[0], {0})};
              }});
  // The slice turns out to be empty.
  walk.check({{{f64, {"n"}}}, {reals({1})}, [](Builder& b, const Vals& x) {
                return Values{b.sliceAxis(x[0], 0, 1, "n", 3)};
              }});
}

void walkIndexing(Walk& walk) {
  const Buffer start = integers({}, {1});
  const Buffer beyond = integers({}, {-2});
  walk({reals({4, 5}), start, beyond}, [](Builder& b, const Vals& x) {
    return b.dynamicSlice(x[0], {x[1], x[2]}, {2, 3}) * b.dynamicSlice(x[0], {x[2], x[1]}, {2, 3});
  });
  walk({reals({4, 5}), reals({2, 3}), start, beyond},
       [](Builder& b, const Vals& x) { return b.dynamicUpdateSlice(x[0], x[1], {x[2], x[3]}); });

  // Windows repeat, overlap and fall outside.
  const Buffer indices = integers({5, 1}, {0, 1, 0, 3, -1});
  const ir::Indexing windows{.window = {0, 2}, .indexed = {1}};
  const Buffer perRow = integers({3, 2, 1}, {0, 2, 0, 9, 3, 2});
  const ir::Indexing rows{.collapsed = {1}, .operandBatch = {0}, .indexBatch = {1}, .indexed = {1}};
  walk({reals({2, 4}), indices},
       [&](Builder& b, const Vals& x) { return b.gather(x[0], x[1], windows, {2, 2}); });
  walk({complexes({2, 4}), perRow},
       [&](Builder& b, const Vals& x) { return b.gather(x[0], x[1], rows, {1, 1}); });
  for (const Combiner combiner : {Combiner::add, Combiner::set, Combiner::mul, Combiner::max,
                                  Combiner::min, Combiner::logaddexp}) {
    walk({reals({2, 4}), indices, reals({2, 5, 2})},
         [&](Builder& b, const Vals& x) { return b.scatter(combiner, x[0], x[1], x[2], windows); });
    walk({reals({2, 4}), perRow, reals({3, 2})},
         [&](Builder& b, const Vals& x) { return b.scatter(combiner, x[0], x[1], x[2], rows); });
  }
  walk({reals({2, 4}), indices, reals({2, 5, 2})}, [&](Builder& b, const Vals& x) {
    return b(b.scatterWith(x[0], x[1], x[2], windows, [&](ValueRange pair) {
      return Values{apply(E::sin, b(pair[0])) + 2 * b(pair[1])};
    })[0]);
  });
}

void walkReductions(Walk& walk) {
  for (const Combiner combiner :
       {Combiner::add, Combiner::mul, Combiner::max, Combiner::min, Combiner::logaddexp}) {
    walk({reals({2, 3, 2})},
         [&](Builder& b, const Vals& x) { return b.reduce(combiner, x[0], {0, 2}); });
    for (const bool reverse : {false, true})
      walk({reals({2, 4})},
           [&](Builder& b, const Vals& x) { return b.cumulative(combiner, x[0], 1, reverse); });
  }
  walk({reals({2, 3, 2})},
       [](Builder& b, const Vals& x) { return b.reduce(Combiner::max, x[0], {0, 2}, true); });
  walk({complexes({3})},
       [](Builder& b, const Vals& x) { return b.reduce(Combiner::mul, x[0], {0}); });
  walk({doubles({3, 3}, {2, 3, 4, 0, 3, 4, 0, 0, 4})},
       [](Builder& b, const Vals& x) { return b.reduce(Combiner::mul, x[0], {1}); });
  walk.check({{reals({2, 3}), reals({2, 3}), reals({})}, [](Builder& b, const Vals& x) {
                return b.reduceWith({x[0], x[1]}, {x[2], x[2]}, {1}, [&](ValueRange v) {
                  return Values{b(v[0]) * b(v[2]) + b(v[1]), b(v[1]) * 0.5 + b(v[3])};
                });
              }});
  walk.check({{reals({4, 2}), complexes({4, 2})}, [](Builder& b, const Vals& x) {
                return b.sort({x[0], x[1]}, 0,
                              [&](ValueRange v) { return Values{b(v[0]) < b(v[1])}; });
              }});
  walk.check({{reals({2, 5, 3})},
              [](Builder& b, const Vals& x) { return b.make<ir::TopKOp, 2>(x[0], Dim(2), 1); }});
}

void walkLinearAlgebra(Walk& walk) {
  walk({reals({2, 3, 2, 4}), reals({4, 2, 3, 2})},
       [](Builder& b, const Vals& x) { return b.dot(x[0], x[1], {{3, 0}, {0, 1}, {1}, {2}}); });
  walk({complexes({2, 3}), complexes({3})},
       [](Builder& b, const Vals& x) { return b.dot(x[0], x[1], {{1}, {0}}); });
  walk({reals({3, 0}), reals({0, 2})},
       [](Builder& b, const Vals& x) { return b.dot(x[0], x[1], {{1}, {0}}); });
  walk({reals({2, 2, 6, 4, 1}), reals({2, 3, 2, 1, 2})},
       [](Builder& b, const Vals& x) { return b.convolution(x[0], x[1], {2, 1}, {1, 2}); });
  walk.check(
      {{{f64, {1, "batch", "n", 2}}},
       {reals({1, 2, 8, 2}), reals({1, 3, 2, 3})},
       [](Builder& b, const Vals& x) { return Values{b.convolution(x[0], x[1], {2}, {1})}; }});
  for (const int length : {4, 5}) {
    using enum ir::FftKind;
    walk({complexes({2, length})}, [&](Builder& b, const Vals& x) {
      return b.fft(fft, x[0], length) + b.fft(ifft, x[0], length);
    });
    walk({reals({length})}, [&](Builder& b, const Vals& x) { return b.fft(rfft, x[0], length); });
    walk({complexes({3})}, [&](Builder& b, const Vals& x) { return b.fft(irfft, x[0], length); });
  }
  const auto dominant = [](Builder& b, Val x) {
    return x + 4 * b.convert(eq(b.iota(i32, x.shape(), 1), b.iota(i32, x.shape(), 2)), x.dtype());
  };
  for (const Buffer& matrix : {reals({2, 3, 3}), complexes({2, 3, 3})})
    walk({matrix}, [&](Builder& b, const Vals& x) { return b.cholesky(dominant(b, x[0])); });
  for (const bool lower : {false, true})
    for (const bool unit : {false, true})
      walk({complexes({1, 3, 3}), complexes({1, 3, 2})}, [&](Builder& b, const Vals& x) {
        return b.triangularSolve(dominant(b, x[0]), x[1], lower, unit);
      });
}

// Finite differences can only see what does not depend on the phases of vectors.
void walkFactorizations(Walk& walk) {
  using namespace ir::matrices;
  const auto squares = [](Val x) { return realPart(x * conjugate(x)); };
  const auto both = [](const Buffer& input, const std::function<Values(Builder&, Val)>& build) {
    return Sample{{input}, [=](Builder& b, const Vals& x) { return build(b, x[0]); }};
  };
  for (const Buffer& input : {complexes({3, 2}), reals({2, 3}), reals({2, 2, 2})}) {
    walk.check(both(input, [](Builder& b, Val a) { return Values{b.lu(a)[0]}; }));
    walk.check(both(input, [&](Builder& b, Val a) {
      const auto [q, r] = b.qr(a, /*full=*/true);
      return Values{columnRange(q, 0, 2), squares(q), r};
    }));
    walk.check(both(input, [&](Builder& b, Val a) {
      const auto [u, s, vh] = b.svd(a, /*full=*/true);
      return Values{s, matmul(columnRange(u, 0, 1), rowRange(vh, 0, 1)), squares(u), squares(vh)};
    }));
  }
  walk.check(both(complexes({3, 3}), [&](Builder& b, Val a) {
    const auto [values, vectors] = b.eigh(a);
    return Values{values, squares(vectors)};
  }));
  // The real matrix has a real eigenvalue and a complex pair.
  for (const Buffer& input :
       {complexes({3, 3}), doubles({3, 3}, {1, -2, 0.3, 0.7, 0.5, 0.2, -0.4, 0.1, 3})}) {
    walk.check(both(input, [](Builder& b, Val a) { return b.make<ir::EigOp, 3>(a); }));
    walk.checkValues(both(input, [](Builder& b, Val a) { return b.make<ir::SchurOp, 2>(a); }),
                     "schur has no JVP rule");
  }
  using enum ir::MatrixForm;
  const auto reduction = [&](ir::MatrixForm form) {
    return both(complexes({3, 3}),
                [=](Builder& b, Val a) { return b.make<ir::HouseholderOp, 3>(a, form); });
  };
  walk.check(reduction(triangular));
  for (const ir::MatrixForm form : {pivoted, hessenberg, tridiagonal})
    walk.checkValues(reduction(form), "householder has no derivative in the");
  walk({complexes({3, 3}), complexes({3, 2})}, [](Builder& b, const Vals& x) {
    const auto [factors, pivots, permutation] = b.lu(x[0]);
    const Val half = b.triangularSolve(factors, pickRows(x[1], permutation), true, true);
    return b.triangularSolve(factors, half, false, false);
  });
  walk({reals({2, 2}), reals({2}, 1, 2)}, [](Builder& b, const Vals& x) {
    const Val diagonal = identityLike(x[0]) * inEachRow(x[1], 2);
    const Val sums = inEachRow(x[1], 2) + 2 * inEachColumn(x[1], 2);
    return b.diagonalSylvester(x[0], 1 / sums, diagonal, 2 * diagonal);
  });
}

void walkStructure(Walk& walk) {
  walk({reals({4}), integers({}, {3})}, [](Builder& b, const Vals& x) {
    const Dim kept = ir::defineSize(b, "k", x[1], 4);
    ir::require(b, kept, 1);
    const Val first = b.sliceAxis(x[0], 0, 0, kept);
    return b.pad(first * b.reverse(first, 0), b.scalar(f64, 0), Shape{0}, Shape{4 - kept});
  });
  // test/distributed has these on several replicas.
  walk({reals({2})}, [](Builder& b, const Vals& x) {
    const ir::Collective sum{.combiner = Combiner::add};
    return b(sum.build(b, x[0] * ir::distribute(x[0]))[0]) + b.convert(ir::replicaId(b), f64);
  });
  walk({reals({2}), reals({2})}, [](Builder& b, const Vals& x) {
    Val stack = b.push(b.zeros(ir::StackType::get(b.getContext(), x[0].type())), x[0]);
    stack =
        b(b.scan(stack, {}, 2, false, [&](ValueRange s) { return Values{b.push(s[0], x[1])}; })[0]);
    const auto step = [&](ValueRange state) {
      const auto [rest, top] = b.pop(state[1]);
      return Values{b(state[0]) + 1, rest, b(state[2]) * top + 1};
    };
    return b(b.whileLoop(
        {b.scalar(i32, 0), stack, x[0]}, [&](ValueRange s) { return Values{b(s[0]) < 3}; },
        step)[2]);
  });
  walk({reals({2}), integers({}, {0})}, [](Builder& b, const Vals& x) {
    return b(b.cond(x[1], 2, [&](size_t i) { return Values{i == 0 ? x[0] * x[0] : -x[0]}; })[0]);
  });
}

// Finite differences do not pass straight through rounding, so the blocks come from integers.
// test/frontend/quantized.cpp has their derivatives.
void walkBlocks(Walk& walk) {
  const Buffers arguments{reals({2, 3}), integers({2}, {3, -7}), integers({3}, {1, -20, 4})};
  walk(arguments, [](Builder& b, const Vals& x) {
    const auto ramps = [&](Val starts, DType dtype) {
      const Shape shape{starts.shape().front(), 32};
      const Val whole = b.broadcast(starts, shape, Axes{0}) + b.iota(i32, shape, 1);
      return ir::quantize(b.convert(whole, f32) / 128, dtype);
    };
    const Val weights = ramps(x[2], q4_0);
    const Val sums = b.reduce(Combiner::add, ir::dequantize(weights), 1);
    const Val products = ir::quantizedDot(ramps(x[1], q8_1), weights);
    return x[0] * b.convert(products + b.broadcast(sums, {2, 3}, Axes{1}), f64);
  });
}

} // namespace

TEST_CASE("every op has its rules") {
  Walk walk;
  walkElementwise(walk);
  walkLayout(walk);
  walkIndexing(walk);
  walkReductions(walk);
  walkLinearAlgebra(walk);
  walkFactorizations(walk);
  walkStructure(walk);
  walkBlocks(walk);
  for (const mlir::RegisteredOperationName name :
       sharedContext()->getRegisteredOperationsByDialect("top")) {
    INFO(name.getStringRef().str() << " has no case here");
    // A host call has only the rules that its author gives it. Parts come after all
    // transformations.
    constexpr std::array ruleless{"top.host_call", "top.part", "top.assemble"};
    CHECK((walk.seen.contains(name.getStringRef()) ||
           llvm::is_contained(ruleless, name.getStringRef())));
  }
}

} // namespace top::test
