#include "stablehlo/export/export.h"
#include "stablehlo/names.h"
#include "stablehlo/support.h"

#include <top/ir/fused.h>

#include <numbers>

namespace top::ir::hlo {
namespace {

using mlir::Operation;
using mlir::Value;
using Kind = Elementwise;
/// An op's results in terms of other ops, or null if it can stay.
using Lowered = std::optional<Values>;

//===--- Elements ---===//

/// 1 + ratio(1) x (1 + ratio(2) x (...))
Val series(Val x, int terms, double (*ratio)(double k)) {
  Val sum = x.like(1);
  for (int k = terms; k > 0; --k) sum = 1 + ratio(k) * x * sum;
  return sum;
}

/// CHLO lacks it. Both series have only positive terms, and reach the precision of f64 at 20.
Val besselI0e(Val input) {
  Builder& b = input.builder();
  const Val x = apply(Kind::abs, b.convert(input, input.dtype() == f64 ? f64 : f32));
  const Val near = series(x * x, 36, [](double k) { return 1 / (4 * k * k); });
  const Val far = series(1 / x, 28, [](double k) { return (2 * k - 1) * (2 * k - 1) / (8 * k); });
  const double scale = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return b.convert(
      b.select(x <= 20, near * apply(Kind::exp, -x), scale * far / apply(Kind::sqrt, x)),
      input.dtype());
}

/// CHLO lacks it too. The asymptotic series reaches the precision of f64 from 8 on.
Val scaledErfc(Val input) {
  Builder& b = input.builder();
  const Val x = b.convert(input, input.dtype() == f64 ? f64 : f32);
  // The square of a multiple of 1/64 is exact, so the exponential has no rounding to magnify.
  const Val bounded = apply(Kind::max, x, x.like(-28));
  const Val coarse = apply(Kind::round_even, 64 * bounded) / 64;
  const Val rest = apply(Kind::exp, (bounded - coarse) * (bounded + coarse));
  const Val near = apply(Kind::exp, coarse * coarse) * (rest * apply(Kind::erfc, x));
  const Val far = series(1 / (x * x), 20, [](double k) { return 0.5 - k; });
  return b.convert(b.select(x <= 8, near, std::numbers::inv_sqrtpi * far / x), input.dtype());
}

// Only the latest versions of XLA read `fma`, `exp2` and `log2`.

/// The emulation works on bits, so the derivatives come from a term whose value is +0.
Val fusedMultiplyAdd(Val a, Val b, Val c) {
  const Val x = apply(Kind::stop_gradient, a);
  const Val y = apply(Kind::stop_gradient, b);
  const Val z = apply(Kind::stop_gradient, c);
  const Val first = (x - a) * b;
  const Val products = first + x * (y - b);
  const Val zero = products + (z - c);
  const Val finite = a.builder().select(eq(zero, zero), zero, zero.like(0));
  return emulateFma(x, y, z) - finite;
}

Val binaryExponential(Val x) {
  if (!is_complex(x.dtype())) return apply(Kind::pow, x.like(2), x);
  return apply(Kind::exp, x * std::numbers::ln2);
}

/// n + log2(x / 2^n) for the nearest n, which is exact at the powers of two.
Val binaryLogarithm(Val input) {
  const auto roughly = [](Val x) { return apply(Kind::log, x) * std::numbers::log2e; };
  Builder& b = input.builder();
  if (is_complex(input.dtype())) {
    const Val size = apply(Kind::log2, apply(Kind::abs, input));
    const Val angle = apply(Kind::imag, apply(Kind::log, input));
    return apply(Kind::complex, size, angle * std::numbers::log2e);
  }
  const Val x = b.convert(input, input.dtype() == f64 ? f64 : f32);
  const Val limit = x.like(x.dtype() == f64 ? 1022 : 126);
  const Val nearest = apply(Kind::round_even, roughly(x));
  const Val n = apply(Kind::clamp, -limit, nearest, limit);
  return b.convert(n + roughly(x * apply(Kind::exp2, -n)), input.dtype());
}

Val complexOrder(Kind kind, Val x, Val y) {
  const Val xReal = apply(Kind::real, x);
  const Val yReal = apply(Kind::real, y);
  const Val byImaginary = apply(kind, apply(Kind::imag, x), apply(Kind::imag, y));
  return x.builder().select(eq(xReal, yReal), byImaginary, apply(kind, xReal, yReal));
}

Val lowerRow(Builder& b, ElementwiseOp op) {
  const Val x = b(op->getOperand(0));
  const Val y = b(op->getOperands().back());
  const bool isComplex = is_complex(x.dtype());
  switch (const Kind kind = op.getKind()) {
  case Kind::stop_gradient: return is_inexact(x.dtype()) ? Val() : x;
  case Kind::bessel_i0e: return besselI0e(x);
  case Kind::erfcx: return scaledErfc(x);
  case Kind::fma: return fusedMultiplyAdd(x, b(op->getOperand(1)), y);
  case Kind::exp2: return binaryExponential(x);
  case Kind::log2: return binaryLogarithm(x);
  case Kind::abs: return is_unsigned(x.dtype()) ? x : Val();
  case Kind::sign: return is_unsigned(x.dtype()) ? apply(Kind::min, x, x.like(1)) : Val();
  case Kind::logaddexp: {
    // JAX's formula, which import recognises.
    const Val gap = x - y;
    const Val excess = apply(Kind::log1p, apply(Kind::exp, -apply(Kind::abs, gap)));
    return b.select(ne(gap, gap), x + y, apply(Kind::max, x, y) + excess);
  }
  case Kind::lt:
  case Kind::le:
  case Kind::gt:
  case Kind::ge: return isComplex ? complexOrder(kind, x, y) : Val();
  case Kind::max:
  case Kind::min:
    return isComplex ? b.select(ne(x, x) | (kind == Kind::max ? x > y : x < y), x, y) : Val();
  default: return {};
  }
}

Val lowerConvert(Builder& b, ConvertOp op) {
  const Val x = b(op.getInput());
  const DType to = op.getType().getDtype();
  if (!is_complex(x.dtype()) || is_complex(to)) return {};
  return to == bool_ ? ne(x, x.like(0)) : b.convert(apply(Kind::real, x), to);
}

/// StableHLO casts no bits between complex and real types, and a bool is one bit to it.
Val lowerBitcast(Builder& b, BitcastOp op) {
  Val x = b(op.getInput());
  const ArrayType type = op.getType();
  const DType to = type.getDtype();
  if (x.dtype() == bool_) return b.bitcast(b.convert(x, u8), to);
  if (to == bool_) return b.convert(b.bitcast(x, u8), to);
  if (!is_complex(x.dtype()) && !is_complex(to)) return {};

  const auto rows = [&](Val array, size_t width) {
    return b.reshape(array, {array.type().getNumElements() / width, width});
  };
  if (is_complex(x.dtype())) {
    const Values parts{rows(apply(Kind::real, x), 1), rows(apply(Kind::imag, x), 1)};
    x = b.concatenate(parts, 1);
  }
  const size_t ratio = dtypes::bits(real_dtype(to)) / dtypes::bits(x.dtype());
  x = b.bitcast(ratio > 1 ? rows(x, ratio) : x, real_dtype(to));
  if (is_complex(to)) {
    x = rows(x, 2);
    const Val real = b.sliceAxis(x, 1, 0, 1);
    x = apply(Kind::complex, real, b.sliceAxis(x, 1, 1, 2));
  }
  return b.reshape(x, type.getShape());
}

/// StableHLO wants one dtype for all of a slice's starts.
void unifyStarts(Builder& b, mlir::MutableOperandRange starts) {
  if (llvm::all_equal(mlir::OperandRange(starts).getTypes())) return;
  for (mlir::OpOperand& start : starts) {
    Val value = b(start.get());
    if (value.dtype() == u64)
      value = apply(Kind::min, value, b.fullInteger(value.type(), llvm::maxIntN(64)));
    start.set(b.convert(value, i64));
  }
}

/// Of the ops that clamp their starts, only a gather can take its sizes as an operand.
Val asGather(Builder& b, DynamicSliceOp op) {
  Values starts;
  for (const Value start : op.getStarts()) starts.push_back(b.reshape(start, {1}));
  const Axes all = axesBetween(0, op.getType().getRank());
  return b.gather(op.getInput(), b.concatenate(starts, 0), {.window = all, .indexed = all},
                  op.getType().getShape());
}

/// Zeroes the upper triangle of a Cholesky factor, which StableHLO leaves unspecified.
void clearUpperTriangle(CholeskyOp op) {
  Builder b(op.getLoc(), op->getNextNode());
  const Val factor = b(op.getResult());
  const Val row = b.iota(i32, factor.shape(), factor.rank() - 2);
  const Val column = b.iota(i32, factor.shape(), factor.rank() - 1);
  const Val lower = b.select(row >= column, factor, factor.like(0));
  op.getResult().replaceAllUsesExcept(lower, lower.getDefiningOp());
}

//===--- Combiners and windows ---===//

bool accumulatesWider(Combiner combiner, DType dtype) {
  return is_floating(dtype) && dtypes::is_narrow(dtype) && combiner != Combiner::max &&
         combiner != Combiner::min;
}

/// `value` in f32, converted beneath the windows and padding of a pooling.
Val widened(Builder& b, Value value) {
  auto windows = value.getDefiningOp<WindowsOp>();
  if (!windows) return b.convert(value, f32);
  auto pad = windows.getInput().getDefiningOp<PadOp>();
  Val input = b.convert(pad ? pad.getInput() : windows.getInput(), f32);
  if (pad)
    input =
        b.pad(input, b.convert(pad.getFill(), f32), pad.getLow(), pad.getHigh(), pad.getInterior());
  return b.windows(input, windows.getType().getShape().take_back(input.rank()),
                   windows.getStrides(), windows.getDilations());
}

auto bodyOf(Builder& b, Combiner combiner) {
  return [&b, combiner](mlir::ValueRange scalars) -> Values {
    return {b.combine(combiner, scalars[0], scalars[1])};
  };
}

Val lowerReduce(Builder& b, ReduceOp op) {
  const DType dtype = op.getType().getDtype();
  const Val input =
      accumulatesWider(op.getCombiner(), dtype) ? widened(b, op.getInput()) : b(op.getInput());
  const Val init = b.identity(op.getCombiner(), input.dtype());
  const Value result = b.reduceWith(input, init, op.getAxes(), bodyOf(b, op.getCombiner())).front();
  if (auto made = result.getDefiningOp<ReduceWithOp>();
      made && is_inexact(dtype) &&
      (op.getCombiner() == Combiner::max || op.getCombiner() == Combiner::min) &&
      op.getFirstWins() != isPooling(made))
    made->setAttr(firstWinsAttribute, b.getBoolAttr(op.getFirstWins()));
  return b.convert(result, dtype);
}

Val lowerScatter(Builder& b, ScatterOp op) {
  const Values results = b.scatterWith(op.getInput(), op.getIndices(), op.getUpdates(),
                                       Indexing::of(op.getIndexing()), bodyOf(b, op.getCombiner()));
  if (op.getUnique()) results[0].getDefiningOp()->setAttr(uniqueAttribute, b.getUnitAttr());
  return b(results[0]);
}

/// As JAX writes it. XLA and import both recover the linear form.
Val lowerCumulative(Builder& b, CumulativeOp op) {
  Val x = b(op.getInput());
  // The identity that pads it may be a zero or an infinity, which a minifloat can lack.
  if (dtypes::is_minifloat(x.dtype()) && accumulatesWider(op.getCombiner(), x.dtype()))
    x = b.convert(x, f32);
  Shape window(x.rank(), 1);
  Shape low(x.rank());
  Shape high(x.rank());
  window[op.getAxis()] = x.shape()[op.getAxis()];
  (op.getReverse() ? high : low)[op.getAxis()] = window[op.getAxis()] - 1;
  const Axes ones(x.rank(), 1);
  const Val padded = b.pad(x, b.identity(op.getCombiner(), x.dtype()), low, high);
  const Val totals = b.reduce(op.getCombiner(), b.windows(padded, window, ones, ones),
                              axesBetween(x.rank(), 2 * x.rank()));
  return b.convert(totals, op.getType().getDtype());
}

/// `windows` as a gather, or `overlap_add` as a scatter.
struct WindowIndices {
  WindowIndices(Builder& b, ShapeRef whole, ShapeRef windows, AxesRef strides, AxesRef dilations)
      : sliceSizes(whole.vec()) {
    const int64_t rank = std::ssize(whole);
    // An axis that the window does not slide along is moved in one piece.
    for (const int64_t axis : axesBetween(0, rank)) {
      const bool slides = windows[axis] != whole[axis];
      (slides ? indexing.indexed : indexing.window).push_back(axis);
      if (slides) sliceSizes[axis] = 1;
    }
    indexing.collapsed = indexing.indexed;
    const Axes batch = otherAxes(2 * rank, indexing.window);
    Shape shape;
    for (const int64_t axis : batch) shape.push_back(windows[axis]);
    shape.emplace_back(1);
    const auto steps = [&](int64_t axis, int64_t step) {
      return b.iota(i64, shape, llvm::find(batch, axis) - batch.begin()) *
             b.fullInteger(b.arrayType(i64), step);
    };
    Values coordinates;
    for (const int64_t axis : indexing.indexed)
      coordinates.push_back(steps(axis, strides[axis]) + steps(rank + axis, dilations[axis]));
    if (!coordinates.empty()) indices = b.concatenate(coordinates, std::ssize(batch));
  }

  Indexing indexing;
  Shape sliceSizes;
  /// Null if each window is one element, and so the op is a reshape.
  Val indices;
};

Val lowerWindows(Builder& b, WindowsOp op) {
  const ShapeRef shape = op.getType().getShape();
  const WindowIndices at(b, op.getInput().getType().getShape(), shape, op.getStrides(),
                         op.getDilations());
  return at.indices ? b.gather(op.getInput(), at.indices, at.indexing, at.sliceSizes)
                    : b.reshape(op.getInput(), shape);
}

Val lowerOverlapAdd(Builder& b, OverlapAddOp op) {
  const ArrayType type = op.getType();
  Val input = b(op.getInput());
  if (input.type().getNumElements() == 0) return b.zeros(type);
  const WindowIndices at(b, type.getShape(), input.shape(), op.getStrides(), op.getDilations());
  if (!at.indices) return b.reshape(input, type.getShape());
  if (accumulatesWider(Combiner::add, input.dtype())) input = b.convert(input, f32);
  const Val zeros = b.zeros(type.withDtype(input.dtype()));
  return b.convert(b.scatter(Combiner::add, zeros, at.indices, input, at.indexing),
                   type.getDtype());
}

//===--- Loops ---===//

/// The carries are a counter, the scan's own, and the ys as far as they are filled.
Values lowerScan(Builder& b, ScanOp op) {
  const Dim length = op.getLength();
  Values state = op.getInits();
  for (const Value y : op.getYs()) state.push_back(b.zeros(y.getType()));
  if (length == 0) return state;
  const DType counterType = length > std::numeric_limits<int32_t>::max() ? i64 : i32;
  const auto integer = [&](Dim value) { return b.size(value, counterType); };
  state.insert(state.begin(), integer(0));

  const auto test = [&](mlir::ValueRange carries) -> Values {
    return {b(carries[0]) < integer(length)};
  };
  const auto step = [&](mlir::ValueRange carries) {
    const Val index = op.getReverse() ? integer(length - 1) - b(carries[0]) : b(carries[0]);
    const auto rowOf = [&](Value array) {
      Shape sizes = typeOf(array).getShape().vec();
      Values starts(sizes.size(), integer(0));
      sizes[0] = 1;
      starts[0] = index;
      return std::pair{starts, sizes};
    };
    Values arguments = carries.slice(1, op.getNumCarries());
    for (const Value x : op.getXs()) {
      const auto [starts, sizes] = rowOf(x);
      arguments.push_back(
          b.reshape(b.dynamicSlice(x, starts, sizes), ShapeRef(sizes).drop_front()));
    }
    Values next = b.inlineBlock(op.getBlock(), arguments);
    next.insert(next.begin(), b(carries[0]) + 1);
    for (size_t i = 1 + op.getNumCarries(); i < next.size(); ++i) {
      const auto [starts, sizes] = rowOf(carries[i]);
      next[i] = b.dynamicUpdateSlice(carries[i], b.reshape(next[i], sizes), starts);
    }
    return next;
  };
  Values results = b.whileLoop(state, test, step);
  results.erase(results.begin());
  return results;
}

//===--- The pass ---===//

/// Null if the op can stay.
Val lowerArrayOp(Builder& b, Operation* op) {
  const ArrayType type = typeOf(op->getResult(0));
  // Many of StableHLO's constraints, and of XLA's kernels, overlook empty arrays.
  if (type.getNumElements() == 0 && !llvm::isa<BroadcastOp>(op)) return b.zeros(type);
  return llvm::TypeSwitch<Operation*, Val>(op)
      .Case([&](ElementwiseOp row) { return lowerRow(b, row); })
      .Case([&](ConvertOp convert) { return lowerConvert(b, convert); })
      .Case([&](BitcastOp bitcast) { return lowerBitcast(b, bitcast); })
      .Case([&](ReduceOp reduce) { return lowerReduce(b, reduce); })
      .Case([&](ScatterOp scatter) { return lowerScatter(b, scatter); })
      .Case([&](CumulativeOp cumulative) { return lowerCumulative(b, cumulative); })
      .Case([&](OverlapAddOp overlap) { return lowerOverlapAdd(b, overlap); })
      .Case([&](SizeOp size) {
        return size.getValue().is_static() ? b.size(size.getValue()) : Val();
      })
      .Case([&](IotaOp iota) {
        if (type.getDtype() != bool_ && !is_complex(type.getDtype())) return Val();
        const auto axis = static_cast<int64_t>(iota.getAxis());
        return b.convert(b.iota(i64, type.getShape(), axis), type.getDtype());
      })
      .Case([&](ConvolutionOp convolution) {
        return convolution.getKernel().getType().getNumElements() == 0 ? b.zeros(type) : Val();
      })
      .Case<DynamicSliceOp, DynamicUpdateSliceOp>([&](auto slice) {
        unifyStarts(b, slice.getStartsMutable());
        return llvm::isa<DynamicSliceOp>(op) && !type.isStatic() ? asGather(b, DynamicSliceOp(op))
                                                                 : Val();
      })
      .Default(Val());
}

Lowered lower(Builder& b, Operation* op) {
  if (auto scan = llvm::dyn_cast<ScanOp>(op)) return lowerScan(b, scan);
  if (auto whole = llvm::dyn_cast<DecomposableOp>(op)) return whole.decompose(b);
  if (has<trait::Factorization>(op)) return lowerFactorization(b, op);
  if (op->getNumResults() != 1 || !mlir::isMemoryEffectFree(op)) return {};
  const Val lowered = lowerArrayOp(b, op);
  return lowered ? Lowered({lowered}) : std::nullopt;
}

void lowerAll(mlir::Block& block) {
  for (auto at = block.begin(); at != block.end();) {
    Operation* op = &*at;
    Operation* before = op->getPrevNode();
    Builder b(op->getLoc(), op);
    Lowered results;
    try {
      results = lower(b, op);
    } catch (const Error& error) {
      throw error.at(sourceOf(op->getLoc()));
    }
    if (results) {
      op->replaceAllUsesWith(*results);
      op->erase();
      // What stands in its place may need lowering in turn.
      at = before != nullptr ? std::next(before->getIterator()) : block.begin();
      continue;
    }
    for (mlir::Region& region : op->getRegions()) lowerAll(region.front());
    ++at;
  }
}

} // namespace

bool isPooling(Operation* op) {
  auto reduce = llvm::dyn_cast<ReduceWithOp>(op);
  auto first = reduce ? reduce.getInputs()[0].getDefiningOp<WindowsOp>() : nullptr;
  if (!first) return false;
  const ShapeRef shape = first.getInput().getType().getShape();
  return reduce.getAxes() == AxesRef(axesBetween(std::ssize(shape), 2 * std::ssize(shape))) &&
         llvm::all_of(reduce.getInputs(), [&](Value input) {
           auto windows = input.getDefiningOp<WindowsOp>();
           return windows && windows.getInput().getType().getShape() == shape &&
                  windows.getStrides() == first.getStrides() &&
                  windows.getDilations() == first.getDilations();
         });
}

void lowerForExport(mlir::Block& block) {
  lowerAll(block);
  llvm::SmallVector<WindowsOp> all;
  block.walk([&](WindowsOp windows) { all.push_back(windows); });
  for (WindowsOp windows : all) {
    Builder b(windows.getLoc(), windows);
    windows.getResult().replaceUsesWithIf(
        lowerWindows(b, windows), [](mlir::OpOperand& use) { return !isPooling(use.getOwner()); });
  }
  llvm::SmallVector<CholeskyOp> factors;
  block.walk([&](CholeskyOp factor) { factors.push_back(factor); });
  for (const CholeskyOp factor : factors) clearUpperTriangle(factor);
  eraseDeadOps(block);
}

} // namespace top::ir::hlo
