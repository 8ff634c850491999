// Each op of the dialect, compiled, against the interpreter, for each dtype that it takes. Sums
// and products get small whole numbers, so that they are exact in any order.
#include "object_runner.h"
#include "support/programs/random_program.h"

#include <top/host_function.h>
#include <top/ir/collectives.h>
#include <top/ir/program.h>
#include <top/ir/quantized.h>
#include <top/ir/sharding.h>
#include <top/ir/sizes.h>

#include <catch2/catch.hpp>
#include <llvm/ADT/StringExtras.h>

namespace top::test {
namespace {

using ir::Combiner;
using ir::Elementwise;
using ir::Val;
using ir::Values;
using mlir::ValueRange;

constexpr std::array allDtypes{bool_, i8,  i16,  i32, i64, u8,  u16, u32,
                               u64,   f16, bf16, f32, f64, c64, c128};

/// `classes` has the letters of elementwise.td.
bool takes(llvm::StringRef classes, DType dtype) {
  if (is_inexact(dtype)) return classes.contains(is_complex(dtype) ? 'c' : 'f');
  return classes.contains(dtype == bool_ ? 'b' : 'i');
}

/// For a result near 1 that is rounded `count` times. Halves accumulate in f32.
Tolerance roundings(DType dtype, int count) {
  return {.ulps = 1, .absolute = count * epsilon(itemsize(dtype) == 2 ? f32 : dtype)};
}

/// True if IEEE 754 or the op's definition leaves only one right result.
bool isExact(Elementwise kind, DType dtype) {
  using enum Elementwise;
  if (!is_inexact(dtype)) return true;
  if (is_complex(dtype) && llvm::is_contained({mul, div, abs, sign, sqrt}, kind)) return false;
  return kind != pow && kind <= sqrt;
}

/// Arguments well inside a function's domain and away from its zeros. The tests of the scalar
/// functions cover the rest of it.
Data smoothData(Elementwise kind, unsigned operand) {
  using enum Elementwise;
  if (kind == polygamma && operand == 0) return wholeData(1, 4);
  if (llvm::is_contained({acosh, lgamma, digamma, zeta}, kind)) return realData(3, 6);
  return realData(0.1, 0.6);
}

void addElementwise(OpBatch& b, const ir::ElementwiseInfo& info, DType dtype, const Shape& shape) {
  if (!info.accepts(dtype) || (info.kind == Elementwise::complex && itemsize(dtype) == 2)) return;
  const bool exact = isExact(info.kind, dtype);
  Values operands;
  for (unsigned i = 0; i < info.arity; ++i) {
    const bool condition = info.kind == Elementwise::select && i == 0;
    operands.push_back(
        b.input(condition ? bool_ : dtype, shape, exact ? edgeData : smoothData(info.kind, i)));
  }
  // Three ULP for the compiled function and one for the interpreter's. A complex function is a
  // formula of several, and its small part is accurate only in proportion to the whole.
  const Tolerance close{.ulps = 4, .relative = is_complex(dtype) ? 8 * epsilon(dtype) : 0};
  b.compare(b.apply(info.kind, operands), exact ? OpBatch::exactly : close);
}

/// Calls `use` with each combiner that takes the dtype, and with data that suits it.
void forEachCombiner(DType dtype, llvm::function_ref<void(Combiner, Data, Tolerance)> use) {
  using enum Combiner;
  const Data signs = [](Random& random, const Spec& spec) {
    const Buffer buffer = Buffer::allocate(spec);
    for (int64_t i = 0; i < buffer.size(); ++i) set_element(buffer, i, random.chance(0.5) ? 1 : -1);
    return buffer;
  };
  const Data oneNan = [](Random& random, const Spec& spec) {
    const Buffer buffer = random_whole_buffer(random, spec, -100, 100);
    if (is_floating(spec.dtype) && buffer.size() > 0)
      set_element(buffer, random.integer(0, buffer.size() - 1), std::nan(""));
    return buffer;
  };
  for (const Combiner combiner : {add, mul, max, min, all, any, logaddexp}) {
    if (!ir::infoOf(ir::elementwiseOf(combiner)).accepts(dtype)) continue;
    if (combiner == logaddexp)
      use(combiner, realData(-5, -3), roundings(dtype, 64));
    else if (combiner == max || combiner == min)
      use(combiner, oneNan, {});
    else if (!is_inexact(dtype))
      use(combiner, edgeData, {});
    else
      use(combiner, combiner == mul ? signs : wholeData(), {});
  }
}

/// Square matrices that are positive definite and well conditioned.
Buffer dominantData(Random& random, const Spec& spec) {
  const Buffer buffer = random_buffer(random, spec, -0.1, 0.1);
  const int64_t size = spec.shape.back().value();
  for (int64_t row = 0; row < buffer.size() / size; ++row)
    set_element(buffer, row * size + row % size, random.real(1, 2));
  return buffer;
}

/// Rows of a matrix, by an index vector of one.
const ir::Indexing rows{.window = {1}, .collapsed = {0}, .indexed = {0}};

struct Row {
  llvm::StringLiteral op, classes;
  void (*add)(OpBatch& b, DType t, Dim n);
};

const auto table = std::to_array<Row>({
    {"top.constant", "bifc", [](OpBatch& b, DType t, Dim) {
       Random random(2);
       b.compare({b.constant(edgeData(random, {t, {3, 7}})), b.constant(edgeData(random, {t}))}, OpBatch::exactly);
     }},
    {"top.iota", "ifc", [](OpBatch& b, DType t, Dim n) { b.compare({b.iota(t, {n, 3}, 0), b.iota(t, {2, n}, 1)}); }},
    {"top.size", "i", [](OpBatch& b, DType t, Dim n) { b.compare(b.size(n * n / 3 + 1, t)); }},
    {"top.convert", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Val x = b.input(t, {4 * n}, edgeData);
       for (const DType to : allDtypes) b.compare(b.convert(x, to), OpBatch::exactly);
     }},
    {"top.bitcast", "if", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.bitcast(b.input(t, {n}, edgeData), t == u8 ? i8 : u8));
       const Shape halves = itemsize(t) == 8 ? Shape{n} : Shape{n, 8 / itemsize(t)};
       b.compare(b.bitcast(b.input(t, halves, edgeData), u64));
     }},
    {"top.reduce_precision", "f", [](OpBatch& b, DType t, Dim n) {
       const Val x = b.input(t, {4 * n}, edgeData);
       b.compare({b.reducePrecision(x, 5, 2), b.reducePrecision(x, 8, 7), b.reducePrecision(x, 3, 0)}, OpBatch::exactly);
     }},
    {"top.broadcast", "bifc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.broadcast(b.input(t, {n, 1, 2}, edgeData), {2, 3, 2, n}, {3, 1, 0}), OpBatch::exactly);
     }},
    {"top.reshape", "bifc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.reshape(b.input(t, {n, 6}, edgeData), {2, n, 3}), OpBatch::exactly);
     }},
    {"top.transpose", "bifc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.transpose(b.input(t, {n, 2, 17}, edgeData), {2, 1, 0}), OpBatch::exactly);
     }},
    {"top.reverse", "bifc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.reverse(b.input(t, {3, n}, edgeData), {0, 1}), OpBatch::exactly);
     }},
    {"top.slice", "bifc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.slice(b.input(t, {4, n + 2}, edgeData), {1, 1}, {4, n + 1}, {1, 3}), OpBatch::exactly);
     }},
    {"top.pad", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Val x = b.input(t, {3, n + 1}, edgeData), fill = b.input(t, {});
       b.compare({b.pad(x, fill, {1, 2}, {0, 3}), b.pad(x, fill, {-1, -1}, {2, 1}, {1, 2})}, OpBatch::exactly);
     }},
    {"top.concatenate", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Val x = b.input(t, {2, n}, edgeData);
       b.compare({b.concatenate({x, b.input(t, {2, 3}), x}, 1), b.concatenate({b.input(t, {1, n}), x}, 0)}, OpBatch::exactly);
     }},
    {"top.windows", "bifc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.windows(b.input(t, {4, n + 4}, edgeData), {2, 3}, {2, 1}, {1, 2}), OpBatch::exactly);
     }},
    {"top.overlap_add", "ifc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.overlapAdd(b.input(t, {2, n, 3, 3}), {6, n + 4}, {2, 1}, {1, 2}));
     }},
    {"top.dynamic_slice", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Values starts{b.input(i32, {}, wholeData(-2, 6)), b.input(i32, {}, edgeData)};
       b.compare(b.dynamicSlice(b.input(t, {5, n + 3}, edgeData), starts, {2, n}), OpBatch::exactly);
     }},
    {"top.dynamic_update_slice", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Values starts{b.input(u64, {}, edgeData), b.input(u64, {}, wholeData(0, 4))};
       const Val x = b.input(t, {5, n + 3}, edgeData);
       b.compare(b.dynamicUpdateSlice(x, b.input(t, {2, n}), starts), OpBatch::exactly);
     }},
    {"top.gather", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Val x = b.input(t, {7, 9}, edgeData);
       const ir::Indexing alongRows{.collapsed = {1}, .operandBatch = {0}, .indexBatch = {0}, .indexed = {1}};
       b.compare(b.gather(x, b.input(i32, {n, 1}, wholeData(-2, 9)), rows, {1, 9}), OpBatch::exactly);
       b.compare(b.gather(x, b.input(is_integer(t) ? t : i64, {7, n, 1}, edgeData), alongRows, {1, 1}), OpBatch::exactly);
     }},
    {"top.scatter", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Val indices = b.input(i32, {n, 1}, wholeData(-2, 9));
       const auto scatter = [&](Combiner combiner, const Data& data, Tolerance tolerance) {
         const Val x = b.input(t, {7, 9}, data);
         b.compare(b.scatter(combiner, x, indices, b.input(t, {n, 9}, data), rows), tolerance);
       };
       scatter(Combiner::set, edgeData, OpBatch::exactly);
       forEachCombiner(t, scatter);
     }},
    {"top.scatter_with", "ifc", [](OpBatch& b, DType t, Dim n) {
       const Values inputs{b.input(t, {7, 3}), b.input(i32, {7, 3})};
       const Values updates{b.input(t, {n, 3}), b.input(i32, {n, 3})};
       const Val indices = b.input(i64, {n, 1}, wholeData(-2, 9));
       b.compare(b.scatterWith(inputs, indices, updates, rows, [&](ValueRange a) {
         return Values{b(a[2]) - b(a[0]), b(a[1]) * 3 + b(a[3])};
       }));
     }},
    {"top.reduce", "bifc", [](OpBatch& b, DType t, Dim n) {
       forEachCombiner(t, [&](Combiner combiner, const Data& data, Tolerance tolerance) {
         b.compare(b.reduce(combiner, b.input(t, {3, n}, data), 1), tolerance);
         b.compare(b.reduce(combiner, b.input(t, {n, 19}, data), 0), tolerance);
       });
     }},
    {"top.reduce_with", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Values inputs{b.input(t, {3, n}, wholeData(-50, 50)), b.iota(i32, {3, n}, 1)};
       b.compare(b.reduceWith(inputs, {b.input(t, {}), b.scalar(i32, -1)}, 1, [&](ValueRange a) {
         const Val better = b(a[2]) > b(a[0]);
         return Values{b.select(better, a[2], a[0]), b.select(better, a[3], a[1])};
       }));
     }},
    {"top.cumulative", "bifc", [](OpBatch& b, DType t, Dim n) {
       forEachCombiner(t, [&](Combiner combiner, const Data& data, Tolerance tolerance) {
         b.compare(b.cumulative(combiner, b.input(t, {2, n}, data), 1), tolerance);
         if (combiner == Combiner::add) b.compare(b.cumulative(combiner, b.input(t, {n, 9}, data), 0, true));
       });
     }},
    {"top.sort", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Values inputs{b.input(t, {n, 3}, wholeData(-9, 9)), b.iota(i32, {n, 3}, 0)};
       b.compare(b.sort(inputs, 0, [&](ValueRange a) { return Values{b(a[0]) < b(a[1])}; }));
     }},
    {"top.top_k", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Val x = b.input(t, {n + 7, 3}, edgeData);
       b.compare(b.make<ir::TopKOp, 2>(x, Dim(3), 0), OpBatch::exactly);
       b.compare(b.make<ir::TopKOp, 2>(x, n, 0, /*total_order=*/true), OpBatch::exactly);
     }},
    {"top.dot_general", "ifc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.dot(b.input(t, {n, 13}), b.input(t, {13, 35}), {{1}, {0}}));
       b.compare(b.dot(b.input(t, {n, 2, 5}), b.input(t, {2, n}), {{0}, {1}, {1}, {0}}));
     }},
    {"top.convolution", "ifc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.convolution(b.input(t, {2, 2, 5, n + 4, 2}), b.input(t, {2, 2, 3, 2, 3}), {2, 1}, {1, 2}));
     }},
    {"top.fft", "c", [](OpBatch& b, DType t, Dim n) {
       using enum ir::FftKind;
       const Data data = realData(-1, 1);
       for (const int length : {7, 12}) {
         const Val x = b.input(t, {n, length}, data), real = b.input(real_dtype(t), {n, length}, data);
         b.compare({b.fft(fft, x, length), b.fft(ifft, x, length), b.fft(rfft, real, length),
                    b.fft(irfft, b.input(t, {n, length / 2 + 1}, data), length)}, roundings(t, 4 * length));
       }
     }},
    {"top.cholesky", "fc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.cholesky(b.input(t, {n, 6, 6}, dominantData)), {.absolute = 6 * epsilon(t)});
     }},
    {"top.triangular_solve", "fc", [](OpBatch& b, DType t, Dim n) {
       const Val matrix = b.input(t, {2, 6, 6}, dominantData), rhs = b.input(t, {2, 6, n}, realData(-1, 1));
       b.compare({b.triangularSolve(matrix, rhs, true, false), b.triangularSolve(matrix, rhs, false, true)},
                 {.absolute = 6 * epsilon(t)});
     }},
    {"top.lu", "fc", [](OpBatch& b, DType t, Dim n) {
       const auto [factors, pivots, permutation] = b.lu(b.reverse(b.input(t, {n, 3, 3}, dominantData), 1));
       b.compare({factors, pivots, permutation}, {.absolute = 16 * epsilon(t)});
     }},
    {"top.qr", "fc", [](OpBatch& b, DType t, Dim n) {
       const auto [q, r] = b.qr(b.input(t, {n, 3, 3}, dominantData), false);
       b.compare({q, r}, {.absolute = 32 * epsilon(t)});
     }},
    // The signs of vectors are open, so test/frontend/library/linalg.cpp multiplies them out.
    {"top.eigh", "fc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.eigh(b.input(t, {n, 3, 3}, realData(-1, 1)))[0], {.absolute = 32 * epsilon(t)});
     }},
    {"top.svd", "fc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.svd(b.input(t, {n, 3}, realData(-0.2, 0.2)), false)[1], {.absolute = 32 * epsilon(t)});
     }},
    {"top.householder", "fc", [](OpBatch& b, DType t, Dim n) {
       using enum ir::MatrixForm;
       // The lengths of the columns are far enough apart to have one order.
       const Val x = b.input(t, {n, 3, 3}, dominantData);
       b.compare(b.make<ir::HouseholderOp, 3>(x * (b.iota(t, x.shape(), 2) * 4 + 1) / 16, pivoted), {.absolute = 32 * epsilon(t)});
       b.compare(b.make<ir::HouseholderOp, 3>(x, triangular), {.absolute = 32 * epsilon(t)});
       // A reflection is well conditioned if its column is long, here below the diagonal.
       const Val lowered = b.concatenate({b.sliceAxis(x, 1, 2, 3), b.sliceAxis(x, 1, 0, 2)}, 1);
       for (const ir::MatrixForm form : {hessenberg, tridiagonal})
         b.compare(b.make<ir::HouseholderOp, 3>(lowered, form), {.absolute = 32 * epsilon(t)});
     }},
    // The order of the eigenvalues is open, but not their sum.
    {"top.eig top.schur", "fc", [](OpBatch& b, DType t, Dim n) {
       const Val x = b.input(t, {n, 3, 3}, realData(-0.5, 0.5));
       const Val values = b(b.make<ir::EigOp, 3>(x)[0]), form = b(b.make<ir::SchurOp, 2>(x)[0]);
       b.compare({b.reduce(Combiner::add, values * values, 1), b.reduce(Combiner::add, form * b.transpose(form, {0, 2, 1}), {1, 2})},
                 {.absolute = 32 * epsilon(t)});
     }},
    {"top.diagonal_sylvester", "fc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.diagonalSylvester(b.input(t, {n, 2}), b.input(t, {n, 2}), b.input(t, {2, 2}), {}));
     }},
    {"top.scan", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Values inits{b.input(t, {5}), b.input(t, {5})};
       b.compare(b.scan(inits, b.input(t, {n, 5}), n, is_integer(t), [&](ValueRange a) {
         return Values{a[1], b.select(b(a[2]) > b(a[1]), a[2], a[0]), a[0]};
       }));
     }},
    {"top.while", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Values inits{b.input(i32, {}, wholeData(-1, 5)), b.input(t, {n}), b.input(t, {n})};
       b.compare(b.whileLoop(inits, [&](ValueRange a) { return Values{b(a[0]) > 0}; },
           [&](ValueRange a) { return Values{b(a[0]) - 1, b.reverse(a[2], 0), a[1]}; }));
     }},
    {"top.cond", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Val x = b.input(t, {n});
       const auto branch = [&](size_t index) {
         return Values{index == 0 ? x : b.reverse(x, 0), b.scalar(i32, static_cast<double>(index))};
       };
       b.compare(b.cond(b.input(bool_, {}), 2, branch));
       b.compare(b.cond(b.input(i32, {}, wholeData(-1, 3)), 3, branch));
     }},
    {"top.define_size top.require", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Val count = b.input(i32, {}, wholeData(-1, 9));
       const Dim kept = ir::defineSize(b, ir::unusedSymbol(b.getInsertionBlock()->getParentOp(), "k"), count, n);
       ir::require(b, 9, kept);
       b.compare(b.reverse(b.sliceAxis(b.input(t, {n, 3}), 0, 0, kept), 0));
     }},
    {"top.quantize top.dequantize top.quantized_dot", "f", [](OpBatch& b, DType t, Dim n) {
       const Val x = ir::quantize(b.input(t, {n, 64}, realData(-1, 1)), q8_1);
       const Val w = ir::quantize(b.input(t, {3, 64}, realData(-1, 1)), q4_0);
       b.compare(ir::dequantize(x), OpBatch::exactly);
       b.compare(ir::quantizedDot(x, w), {.absolute = 1e-4});
     }},
    {"top.barrier", "bifc", [](OpBatch& b, DType t, Dim n) {
       b.compare(b.barrier(b.input(t, {n}, edgeData)), OpBatch::exactly);
     }},
    {"top.host_call", "bifc", [](OpBatch& b, DType t, Dim n) {
       register_host_function("test.rotate", [](std::string_view config, std::span<const Buffer> in, std::span<const Buffer> out) {
         const std::span bytes(in[0].data(), in[0].byte_size());
         std::ranges::rotate_copy(bytes, bytes.begin() + config.size() * itemsize(in[0].dtype()), out[0].data());
       });
       const Val x = b.reverse(b.input(t, {n + 2}), 0);
       b.compare(b.hostCall("test.rotate", "..", x, x.getType(), is_integer(t)));
     }},
    {"top.collective top.replica_id", "bifc", [](OpBatch& b, DType t, Dim n) {
       const ir::Collective gather{.kind = ir::CollectiveKind::all_gather, .replicas = 1};
       b.compare(gather.build(b, b.reverse(b.input(t, {n}), 0)));
       b.compare(ir::replicaId(b));
     }},
    // test/distributed has this on several replicas.
    {"top.distribute", "bifc", [](OpBatch& b, DType t, Dim n) { b.compare(ir::distribute(b.input(t, {n}))); }},
    // One pop more than there were pushes, which gives zeros.
    {"top.empty_stack top.push top.pop top.yield", "bifc", [](OpBatch& b, DType t, Dim n) {
       const Val empty = b.zeros(ir::StackType::get(b.getContext(), b.arrayType(t, {3})));
       const Values full = b.scan(empty, b.input(t, {n, 3}), n, false, [&](ValueRange a) { return Values{b.push(a[0], a[1])}; });
       b.compare(b.scan(full, {}, n + 1, false, [&](ValueRange a) {
         const auto [rest, element] = b.pop(a[0]);
         return Values{rest, element};
       })[1]);
     }},
});

TEST_CASE("the table has every op of the dialect", "[ops]") {
  const auto context = ir::makeContext();
  // These two only mark a function's boundary for the partitioner, and have no code.
  llvm::SmallVector<llvm::StringRef> covered{"top.part", "top.assemble"};
  for (const ir::ElementwiseInfo& info : ir::allElementwise()) covered.push_back(info.opName);
  for (const Row& row : table) {
    OpBatch batch(context.get());
    row.add(batch, *llvm::find_if(allDtypes, std::bind_front(takes, row.classes)), "n");
    for (const llvm::StringRef name : llvm::split(row.op, ' '))
      if (batch.contains(name)) covered.push_back(name);
  }
  for (const mlir::RegisteredOperationName op : context->getRegisteredOperationsByDialect("top")) {
    INFO(op.getStringRef().str());
    CHECK(llvm::is_contained(covered, op.getStringRef()));
  }
}

TEST_CASE("each elementwise op gives what the interpreter gives", "[ops]") {
  const DType dtype = GENERATE(from_range(allDtypes));
  INFO(to_string(dtype));
  const auto context = ir::makeContext();
  OpBatch batch(context.get());
  for (const ir::ElementwiseInfo& info : ir::allElementwise()) {
    addElementwise(batch, info, dtype, {"n"});
    if (dtype == f32 || dtype == i32) addElementwise(batch, info, dtype, {});
  }
  batch.check({0, 1, 7, 16, 67, 1501});
}

TEST_CASE("each other op gives what the interpreter gives", "[ops]") {
  const DType dtype = GENERATE(from_range(allDtypes));
  INFO(to_string(dtype));
  const auto context = ir::makeContext();
  OpBatch batch(context.get());
  for (const Row& row : table) {
    if (!takes(row.classes, dtype)) continue;
    row.add(batch, dtype, "n");
    if (dtype == f32 || dtype == i32) row.add(batch, dtype, 37);
  }
  batch.check({0, 1, 7, 16, 67});
}

TEST_CASE("each op that needs no runtime gives the same in the smallest object", "[ops]") {
  const DType dtype = GENERATE(from_range(allDtypes));
  INFO(to_string(dtype));
  const auto context = ir::makeContext();
  OpBatch batch(context.get());
  for (const ir::ElementwiseInfo& info : ir::allElementwise())
    addElementwise(batch, info, dtype, {"n"});
  // An object refuses these, or cannot return what they give.
  constexpr std::array refused{"top.schur", "top.define_size", "top.host_call", "top.collective"};
  for (const Row& row : table)
    if (takes(row.classes, dtype) &&
        llvm::none_of(refused, [&](const char* op) { return row.op.contains(op); }))
      row.add(batch, dtype, "n");
  batch.checkWith(21, [](mlir::ModuleOp module) {
    return asObject(module, {.arch = objectArchs().back(), .object = {{.loopBytes = 1 << 16}}});
  });
}

TEST_CASE("each exact elementwise op gives on a GPU what the interpreter gives", "[ops][gpu]") {
  const DType dtype = GENERATE(bool_, i8, u16, i32, i64, u64, f16, bf16, f32, f64);
  INFO(to_string(dtype));
  const auto context = ir::makeContext();
  OpBatch batch(context.get());
  for (const ir::ElementwiseInfo& info : ir::allElementwise())
    if (isExact(info.kind, dtype)) addElementwise(batch, info, dtype, {"n"});
  for (const Row& row : table)
    if (llvm::is_contained({"top.convert", "top.reduce_precision"}, row.op) &&
        takes(row.classes, dtype))
      row.add(batch, dtype, "n");
  batch.checkOnGpu({0, 501});
}

TEST_CASE("the host runs control flow, stacks and host calls for a GPU", "[ops][gpu]") {
  const DType dtype = GENERATE(bool_, c64);
  const auto context = ir::makeContext();
  OpBatch batch(context.get());
  for (const Row& row : table)
    for (const char* op : {"top.size", "top.scan", "top.while", "top.cond", "top.host_call",
                           "top.push", "top.define_size"})
      if (row.op.contains(op) && takes(row.classes, dtype)) row.add(batch, dtype, "n");
  batch.checkOnGpu({0, 1, 7, 16, 67});
}

} // namespace
} // namespace top::test
