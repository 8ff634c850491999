// The ops that combine or order many elements.
#include "interpreter/arithmetic.h"
#include "interpreter/kernels.h"
#include "interpreter/pointwise.h"

#include <top/runtime/elements.h>

namespace top::ir::interpreter {
namespace {

template <class Number>
Number combine(Elementwise kind, DType dtype, size_t terms, Number total, Number next) {
  if (kind == Elementwise::add) return Accumulation(dtype, terms).add(total, next);
  if (kind == Elementwise::mul) return Accumulation(dtype, terms).times(total, next);
  return compute(kind, dtype, total, next);
}

template <class Number>
Number identity(Combiner combiner, DType dtype) {
  if (combiner == Combiner::add || combiner == Combiner::any) return Number();
  if (combiner == Combiner::mul) return Number(1);
  if constexpr (std::same_as<Number, Integer>) {
    const Integer most = llvm::maxUIntN(dtypes::bits(dtype) - (is_signed(dtype) ? 1 : 0));
    if (combiner == Combiner::all) return ~Integer{0};
    if (combiner == Combiner::min) return most;
    return is_signed(dtype) ? ~most : 0;
  } else {
    Real far = combiner == Combiner::min ? HUGE_VALL : -HUGE_VALL;
    if (!dtypes::has_infinity(dtype))
      far = far > 0 ? dtypes::limits(dtype).largest : dtypes::limits(dtype).lowest;
    if constexpr (std::same_as<Number, Complex>)
      return {far, far};
    else
      return far;
  }
}

/// Unlike `std::stable_sort`, this is safe with a `less` that is no ordering, as `<` is on NaN.
void mergeSort(Positions& items, llvm::function_ref<bool(int64_t, int64_t)> less) {
  const auto count = static_cast<int64_t>(items.size());
  const auto at = [&](int64_t i) { return items.data() + std::min(i, count); };
  Positions merged(count);
  for (int64_t width = 1; width < count; width *= 2, items.swap(merged))
    for (int64_t i = 0; i < count; i += 2 * width)
      std::merge(at(i), at(i + width), at(i + width), at(i + (2 * width)), merged.data() + i, less);
}

/// Says whether the element at one position is less than that at another, as `top_k` orders them.
std::function<bool(int64_t, int64_t)> orderOf(const Buffer& array, bool totalOrder) {
  const DType dtype = array.dtype();
  if (totalOrder && is_floating(dtype)) {
    const auto key = [&array, dtype](int64_t position) {
      const uint64_t bits = dtypes::load_bits(dtype, array.data() + position * itemsize(dtype));
      const dtypes::Info& format = dtypes::info(dtype);
      const uint64_t sign = uint64_t{1} << (format.exponent_bits + format.fraction_bits);
      if (format.specials == dtypes::Specials::nan_for_minus_zero && bits == sign) return INT64_MAX;
      const auto magnitude = static_cast<int64_t>(bits & ~sign);
      return (bits & sign) != 0 ? -1 - magnitude : magnitude;
    };
    return [key](int64_t a, int64_t b) { return key(a) < key(b); };
  }
  return [numbers = widen<Complex>(array)](int64_t i, int64_t j) {
    const Complex a = numbers[i], b = numbers[j];
    const auto isNan = [](Complex z) { return std::isnan(z.real()) || std::isnan(z.imag()); };
    return (a.real() == b.real() ? a.imag() < b.imag() : a.real() < b.real()) ||
           (!isNan(a) && isNan(b));
  };
}

} // namespace

Buffer combineInto(const Buffer& initial, const Positions& targets, Combiner combiner,
                   const Buffer& values, const Positions& sources) {
  const DType dtype = initial.dtype();
  const Elementwise kind = elementwiseOf(combiner);
  return withNumber(dtype, [&]<class Number>(Number) {
    std::vector<Number> totals = widen<Number>(initial);
    const std::vector<Number> numbers = widen<Number>(values);
    std::vector<size_t> terms(totals.size());
    for (const int64_t target : targets) ++terms[target];
    for (const auto [target, source] : llvm::zip(targets, sources))
      totals[target] = combine(kind, dtype, terms[target], totals[target], numbers[source]);
    return narrow(initial.spec(), totals);
  });
}

Buffer run(OverlapAddOp op, const Call& call) {
  const Buffer& input = call.operands[0];
  const View targets = View::of(call.result.shape)
                           .windows(sizesOf(input.shape()), op.getStrides(), op.getDilations());
  return combineInto(Buffer::zeros(call.result), targets.positions(), Combiner::add, input,
                     View::of(input.shape()).positions());
}

Buffer run(ReduceOp op, const Call& call) {
  const Buffer& input = call.operands[0];
  const DType dtype = input.dtype();
  const Elementwise kind = elementwiseOf(op.getCombiner());
  const View view = View::of(input.shape());
  Buffer result = Buffer::allocate(call.result);
  const Positions within = view.only(op.getAxes()).positions();
  const Positions starts = view.without(op.getAxes()).positions();
  withNumber(dtype, [&]<class Number>(Number) {
    const std::vector<Number> numbers = widen<Number>(input);
    std::vector<Number> totals(starts.size(), identity<Number>(op.getCombiner(), dtype));
    for (auto [total, start] : llvm::zip(totals, starts))
      for (const int64_t offset : within)
        total = combine(kind, dtype, within.size(), total, numbers[start + offset]);
    store(dtype, totals.data(), result.data(), result.size());
  });
  return result;
}

Buffer run(CumulativeOp op, const Call& call) {
  const auto axis = static_cast<int64_t>(op.getAxis());
  const DType dtype = call.result.dtype;
  const Elementwise kind = elementwiseOf(op.getCombiner());
  View view = View::of(call.result.shape);
  const int64_t length = view.sizes[axis];
  if (op.getReverse()) view.restrict(axis, length - 1, length, -1);
  const int64_t stride = view.strides[axis];
  return withNumber(dtype, [&]<class Number>(Number) {
    std::vector<Number> numbers = widen<Number>(call.operands[0]);
    for (const int64_t start : view.without(axis).positions())
      for (int64_t i = 1, at = start + stride; i < length; ++i, at += stride)
        numbers[at] = combine(kind, dtype, length, numbers[at - stride], numbers[at]);
    return narrow(call.result, numbers);
  });
}

Buffers run(ReduceWithOp op, const Call& call) {
  const size_t count = op->getNumResults();
  Buffers results;
  for (const Buffer& init : call.operands.last(count))
    results.push_back(filled({init.dtype(), call.result.shape}, init));
  const View view = View::of(call.operands[0].shape());
  const Positions within = view.only(op.getAxes()).positions();
  ScalarBody body(op.getBody(), call.bindings);
  int64_t target = 0;
  for (const int64_t start : view.without(op.getAxes()).positions()) {
    for (const int64_t offset : within) {
      for (size_t k = 0; k < count; ++k) {
        body.setArgument(k, results[k], target);
        body.setArgument(count + k, call.operands[k], start + offset);
      }
      body.run();
      for (size_t k = 0; k < count; ++k) body.getResult(k, results[k], target);
    }
    ++target;
  }
  return results;
}

Buffers run(SortOp op, const Call& call) {
  const auto axis = static_cast<int64_t>(op.getAxis());
  ScalarBody body(op.getBody(), call.bindings);
  const auto less = [&](int64_t a, int64_t b) {
    for (size_t k = 0; k < call.operands.size(); ++k) {
      body.setArgument(2 * k, call.operands[k], a);
      body.setArgument((2 * k) + 1, call.operands[k], b);
    }
    body.run();
    return body.isResultTrue();
  };

  Buffers results;
  for (const Buffer& input : call.operands) results.push_back(Buffer::allocate(input.spec()));
  const View view = View::of(call.result.shape);
  View line = view.only(axis);
  for (const int64_t start : view.without(axis).positions()) {
    line.start = start;
    const Positions targets = line.positions();
    Positions sources = targets;
    mergeSort(sources, less);
    for (auto [input, result] : llvm::zip(call.operands, results))
      copyEach(input, sources, result, targets);
  }
  return results;
}

Buffers run(TopKOp op, const Call& call) {
  const auto axis = static_cast<int64_t>(op.getAxis());
  const Buffer& input = call.operands[0];
  const Buffer values = Buffer::allocate(call.result);
  const Buffer positions = Buffer::allocate({i64, call.result.shape});
  const auto less = orderOf(input, op.getTotalOrder());
  const View from = View::of(input.shape()), to = View::of(call.result.shape);
  View source = from.only(axis), target = to.only(axis);
  for (auto [first, firstResult] :
       llvm::zip_equal(from.without(axis).positions(), to.without(axis).positions())) {
    source.start = first;
    target.start = firstResult;
    Positions largest = source.positions();
    mergeSort(largest, [&](int64_t a, int64_t b) { return less(b, a); });
    const Positions targets = target.positions();
    largest.resize(targets.size());
    copyEach(input, largest, values, targets);
    for (auto [place, element] : llvm::zip_equal(targets, largest))
      positions.elements<int64_t>()[place] = (element - first) / from.strides[axis];
  }
  return {values, positions};
}

} // namespace top::ir::interpreter
