// Builds the ops without regions.
#include "dialect/inference.h"

#include <top/blocks.h>
#include <top/ir/constants.h>
#include <top/ir/quantized.h>

#include <cmath>
#include <cstring>

namespace top::ir {
namespace {

using enum ErrorKind;

bool isIota(AxesRef axes) {
  return llvm::equal(axes, llvm::seq<int64_t>(static_cast<int64_t>(axes.size())));
}

template <class Range>
bool allAre(const Range& range, int64_t value) {
  return llvm::all_of(range, [&](auto element) { return element == value; });
}

/// The bits of the value of a real dtype that is nearest to `value`, as `convert` gives it.
uint64_t bitsOf(DType dtype, double value) {
  if (dtype == bool_ || is_quantized(dtype)) return value != 0 ? 1 : 0;
  if (dtype == f64) return std::bit_cast<uint64_t>(value);
  if (dtype == f32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (is_floating(dtype)) return dtypes::encode(dtype, value);
  llvm::APSInt integer(dtypes::bits(dtype), is_unsigned(dtype));
  bool exact = false;
  llvm::APFloat(value).convertToInteger(integer, llvm::APFloat::rmTowardZero, &exact);
  return integer.getZExtValue();
}

Val fullOfBits(Builder& builder, ArrayType type, uint64_t real, uint64_t imaginary = 0) {
  if (isQuantized(type)) {
    if (real != 0) Inference("full", builder.getLoc()).refuseBlocks(type);
    return fromBytes(builder.zeros(byteTypeOf(type)), type);
  }
  const Buffer element = Buffer::allocate({type.getDtype(), {}});
  const size_t size = itemsize(real_dtype(type.getDtype()));
  std::memcpy(element.data(), &real, size);
  if (is_complex(type.getDtype())) std::memcpy(element.data() + size, &imaginary, size);
  return builder.broadcast(builder.constant(element), type.getShape(), {});
}

} // namespace

Val Val::like(double value) const { return builder().full(type(), value); }

IndexingAttr Indexing::toAttribute(mlir::MLIRContext* context) const {
  return IndexingAttr::get(context, window, collapsed, operandBatch, indexBatch, indexed);
}

ArrayType Builder::arrayType(DType dtype, ShapeRef shape) {
  try {
    checkSizes(dtype, shape);
  } catch (const Error& error) {
    throw error.at(sourceOf(getLoc()));
  }
  return ArrayType::get(getContext(), dtype, shape);
}

Val Builder::constant(const Buffer& value) {
  if (!is_quantized(value.dtype())) return constant(toAttribute(getContext(), value));
  return fromBytes(constant(Buffer::copy_of(as_bytes(value.spec()), value.data())),
                   arrayType(value.dtype(), value.shape()));
}

Val Builder::constant(mlir::DenseElementsAttr value) {
  const std::optional<DType> dtype = dtypeOf(value.getElementType());
  if (!dtype)
    fail(getLoc(), unsupported, "constant: no dtype matches {}", show(value.getElementType()));
  const AxesRef sizes = value.getType().getShape();
  const ArrayType type = arrayType(*dtype, Shape(sizes.begin(), sizes.end()));
  if (value.empty()) return zeros(type);
  if (value.isSplat() && !sizes.empty())
    return broadcast(constant(value.resizeSplat(value.getType().clone(AxesRef()))), type.getShape(),
                     {});
  value = value.bitcast(builtinType(getContext(), *dtype));
  return (*this)(ConstantOp::create(*this, type, value));
}

Val Builder::full(ArrayType type, std::complex<double> value) {
  const DType part = real_dtype(type.getDtype());
  return fullOfBits(*this, type, bitsOf(part, value.real()), bitsOf(part, value.imag()));
}

Val Builder::fullInteger(ArrayType type, int64_t value) {
  if (is_integer(type.getDtype())) return fullOfBits(*this, type, value);
  // Going through a double would round twice.
  if (real_dtype(type.getDtype()) == f32) return full(type, static_cast<float>(value));
  return full(type, static_cast<double>(value));
}

Val Builder::zeros(mlir::Type type) {
  if (llvm::isa<StackType>(type)) return (*this)(EmptyStackOp::create(*this, type));
  return full(Inference("zeros", getLoc()).anyArray(type), 0);
}

Val Builder::identity(Combiner combiner, DType dtype) {
  const ArrayType type = arrayType(dtype);
  Inference("identity", getLoc()).expectCombiner(combiner, type);
  double most = std::numeric_limits<double>::infinity(), least = -most;
  if (!dtypes::has_infinity(dtype)) {
    most = dtypes::limits(dtype).largest;
    least = dtypes::limits(dtype).lowest;
  }
  switch (combiner) {
  case Combiner::mul: return full(type, 1);
  case Combiner::all: return fullInteger(type, -1);
  case Combiner::min: return full(type, {most, most});
  case Combiner::max:
  case Combiner::logaddexp: return full(type, {least, least});
  default: return zeros(type);
  }
}

Val Builder::iota(DType dtype, ShapeRef shape, int64_t axis) {
  const ArrayType type = Inference("iota", getLoc()).iota(arrayType(dtype, shape), axis);
  return (*this)(IotaOp::create(*this, type, axis));
}

Val Builder::size(Dim value, DType dtype) {
  if (value.is_static()) return fullInteger(arrayType(dtype), value.value());
  return convert(SizeOp::create(*this, arrayType(i64), value), dtype);
}

Val Builder::apply(Elementwise kind, ValueRange operands) {
  const llvm::StringRef name = infoOf(kind).opName;
  const Inference rules(name.split('.').second, getLoc());
  ShapeRef shape;
  for (const Value operand : operands)
    if (shape.empty()) shape = rules.array(operand).getShape();
  llvm::SmallVector<mlir::Type, 3> types;
  for (const Value operand : operands) {
    const ArrayType type = rules.array(operand);
    types.push_back(type.getRank() == 0 && !shape.empty() ? type.withShape(shape) : type);
  }
  mlir::OperationState state(getLoc(), name);
  state.addTypes(rules.elementwise(kind, types));
  for (auto [operand, type] : llvm::zip(operands, types))
    state.addOperands(operand.getType() == type ? operand : Value(broadcast(operand, shape, {})));
  return (*this)(OpBuilder::create(state)->getResult(0));
}

Val Builder::combine(Combiner combiner, Value old, Value update) {
  if (combiner == Combiner::set) return (*this)(update);
  return apply(elementwiseOf(combiner), {old, update});
}

Val Builder::convert(Value input, DType dtype) {
  const Inference rules("convert", getLoc());
  const ArrayType from = rules.anyArray(input);
  if (from.getDtype() == dtype) return (*this)(input);
  rules.refuseBlocks(from);
  rules.refuseBlocks(from.withDtype(dtype));
  return (*this)(ConvertOp::create(*this, arrayType(dtype, from.getShape()), input));
}

Val Builder::bitcast(Value input, DType dtype) {
  Inference rules("bitcast", getLoc());
  const ArrayType type = rules.bitcast(rules.anyArray(input), dtype);
  if (type == input.getType()) return (*this)(input);
  return (*this)(BitcastOp::create(*this, type, input));
}

Val Builder::reducePrecision(Value input, int64_t exponentBits, int64_t mantissaBits) {
  const Inference rules("reduce_precision", getLoc());
  const ArrayType type = rules.reducePrecision(rules.array(input), exponentBits, mantissaBits);
  return (*this)(ReducePrecisionOp::create(*this, type, input, exponentBits, mantissaBits));
}

Val Builder::broadcast(Value input, ShapeRef shape, AxesRef axes) {
  Inference rules("broadcast", getLoc());
  const ArrayType type = rules.broadcast(rules.anyArray(input), shape, axes);
  if (type == input.getType() && isIota(axes)) return (*this)(input);
  return movingBlocks(*this, BroadcastOp::create(*this, type, input, axes));
}

Val Builder::broadcastTo(Value input, ShapeRef shape) {
  const Inference rules("broadcast", getLoc());
  const auto rank = static_cast<int64_t>(shape.size());
  const int64_t added = rank - rules.anyArray(input).getRank();
  if (added < 0) rules.reject(rank_mismatch, "cannot broadcast {} to {}", input.getType(), shape);
  return broadcast(input, shape, llvm::to_vector(llvm::seq(added, rank)));
}

Val Builder::reshape(Value input, ShapeRef shape) {
  Inference rules("reshape", getLoc());
  const ArrayType type = rules.reshape(rules.anyArray(input), shape);
  if (type == input.getType()) return (*this)(input);
  return movingBlocks(*this, ReshapeOp::create(*this, type, input));
}

Val Builder::transpose(Value input, AxesRef permutation) {
  const Inference rules("transpose", getLoc());
  const ArrayType type = rules.transpose(rules.anyArray(input), permutation);
  if (isIota(permutation)) return (*this)(input);
  return movingBlocks(*this, TransposeOp::create(*this, type, input, permutation));
}

Val Builder::moveAxis(Value input, int64_t from, int64_t to) {
  const Inference rules("move_axis", getLoc());
  const ArrayType type = rules.anyArray(input);
  rules.expectAxes(from, type);
  rules.expectAxes(to, type);
  Axes permutation = otherAxes(type.getRank(), from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(input, permutation);
}

Val Builder::reverse(Value input, AxesRef axes) {
  const Inference rules("reverse", getLoc());
  rules.expectAxes(axes, rules.anyArray(input));
  if (axes.empty()) return (*this)(input);
  return movingBlocks(*this, ReverseOp::create(*this, input.getType(), input, axes));
}

Val Builder::slice(Value input, ShapeRef starts, ShapeRef limits, AxesRef strides) {
  const Axes ones(starts.size(), 1);
  if (strides.empty()) strides = ones;
  Inference rules("slice", getLoc());
  const ArrayType type = rules.slice(rules.anyArray(input), starts, limits, strides);
  if (type == input.getType() && allAre(starts, 0) && allAre(strides, 1)) return (*this)(input);
  return movingBlocks(*this, SliceOp::create(*this, type, input, starts, limits, strides));
}

Val Builder::sliceAxis(Value input, int64_t axis, Dim start, Dim limit, int64_t stride) {
  const Inference rules("slice", getLoc());
  const ArrayType type = rules.anyArray(input);
  rules.expectAxes(axis, type);
  Shape starts(type.getRank());
  Shape limits = type.getShape().vec();
  Axes strides(type.getRank(), 1);
  starts[axis] = start;
  limits[axis] = limit;
  strides[axis] = stride;
  return slice(input, starts, limits, strides);
}

Val Builder::pad(Value input, Value fill, ShapeRef low, ShapeRef high, AxesRef interior) {
  const Axes none(low.size(), 0);
  if (interior.empty()) interior = none;
  Inference rules("pad", getLoc());
  const ArrayType type = rules.pad(rules.array(input), rules.array(fill), low, high, interior);
  if (allAre(low, 0) && allAre(high, 0) && type == input.getType()) return (*this)(input);
  return (*this)(PadOp::create(*this, type, input, fill, low, high, interior));
}

Val Builder::concatenate(ValueRange inputs, int64_t axis) {
  const ArrayType type = Inference("concatenate", getLoc()).concatenate(inputs, axis);
  if (inputs.size() == 1) return (*this)(inputs.front());
  return movingBlocks(*this, ConcatenateOp::create(*this, type, inputs, axis));
}

Val Builder::windows(Value input, ShapeRef window, AxesRef strides, AxesRef dilations) {
  Inference rules("windows", getLoc());
  const ArrayType type = rules.windows(rules.array(input), window, strides, dilations);
  if (window.empty()) return (*this)(input);
  return (*this)(WindowsOp::create(*this, type, input, strides, dilations));
}

Val Builder::overlapAdd(Value input, ShapeRef shape, AxesRef strides, AxesRef dilations) {
  Inference rules("overlap_add", getLoc());
  const ArrayType type = rules.overlapAdd(rules.array(input), shape, strides, dilations);
  if (shape.empty()) return (*this)(input);
  return (*this)(OverlapAddOp::create(*this, type, input, strides, dilations));
}

Val Builder::dynamicSlice(Value input, ValueRange starts, ShapeRef sizes) {
  Inference rules("dynamic_slice", getLoc());
  const ArrayType type = rules.dynamicSlice(rules.anyArray(input), starts, sizes);
  if (type == input.getType()) return (*this)(input);
  return movingBlocks(*this, DynamicSliceOp::create(*this, type, input, starts));
}

Val Builder::dynamicUpdateSlice(Value input, Value update, ValueRange starts) {
  Inference rules("dynamic_update_slice", getLoc());
  const ArrayType type =
      rules.dynamicUpdateSlice(rules.anyArray(input), rules.anyArray(update), starts);
  if (type == update.getType()) return (*this)(update);
  return movingBlocks(*this, DynamicUpdateSliceOp::create(*this, type, input, update, starts));
}

Val Builder::gather(Value input, Value indices, const Indexing& indexing, ShapeRef sliceSizes) {
  Inference rules("gather", getLoc());
  const IndexingAttr attr = indexing.toAttribute(getContext());
  const ArrayType type =
      rules.gather(rules.anyArray(input), rules.array(indices), attr, sliceSizes);
  return movingBlocks(*this, GatherOp::create(*this, type, input, indices, attr));
}

Val Builder::scatter(Combiner combiner, Value input, Value indices, Value updates,
                     const Indexing& indexing, bool unique) {
  Inference rules("scatter", getLoc());
  const IndexingAttr attr = indexing.toAttribute(getContext());
  const ArrayType type =
      rules.scatter(rules.anyArray(input), rules.array(indices), rules.anyArray(updates), attr);
  rules.expectCombiner(combiner, type, /*allowSet=*/true);
  return movingBlocks(
      *this, ScatterOp::create(*this, type, input, indices, updates, combiner, attr, unique));
}

Val Builder::reduce(Combiner combiner, Value input, AxesRef axes, bool firstWins) {
  const Inference rules("reduce", getLoc());
  Axes sorted(axes);
  llvm::sort(sorted);
  rules.expectCombiner(combiner, rules.array(input));
  const ArrayType type = rules.reduce(rules.array(input), sorted);
  if (axes.empty()) return (*this)(input);
  const bool hasTies = combiner == Combiner::max || combiner == Combiner::min;
  return (*this)(ReduceOp::create(*this, type, input, combiner, sorted, firstWins && hasTies));
}

Val Builder::cumulative(Combiner combiner, Value input, int64_t axis, bool reverse) {
  const Inference rules("cumulative", getLoc());
  rules.expectCombiner(combiner, rules.array(input));
  rules.expectAxes(axis, rules.array(input));
  return (*this)(CumulativeOp::create(*this, input.getType(), input, combiner, axis, reverse));
}

Val Builder::dot(Value lhs, Value rhs, const DotAxes& axes) {
  Inference rules("dot_general", getLoc());
  const ArrayType type = rules.dot(rules.array(lhs), rules.array(rhs), axes);
  return (*this)(DotOp::create(*this, type, lhs, rhs, axes.lhsContracting, axes.rhsContracting,
                               axes.lhsBatch, axes.rhsBatch));
}

Val Builder::convolution(Value input, Value kernel, AxesRef strides, AxesRef dilations) {
  Inference rules("convolution", getLoc());
  const ArrayType type =
      rules.convolution(rules.array(input), rules.array(kernel), strides, dilations);
  return (*this)(ConvolutionOp::create(*this, type, input, kernel, strides, dilations));
}

// [group, batch, position..., in, window...] with [group, window..., in, out]
Val convolutionAsDot(Builder& builder, ConvolutionOp op) {
  const Val input = builder(op.getInput()), kernel = builder(op.getKernel());
  const AxesRef strides = op.getStrides(), dilations = op.getDilations();
  const auto spatial = static_cast<int64_t>(strides.size());
  const ShapeRef window = kernel.shape().slice(1, spatial);
  const auto forEveryAxis = [](auto values) {
    auto all = llvm::to_vector(values);
    all.insert(all.begin(), 2, 1);
    all.push_back(1);
    return all;
  };
  const Val windows =
      builder.windows(input, forEveryAxis(window), forEveryAxis(strides), forEveryAxis(dilations));
  Shape shape = windows.shape().take_front(input.rank());
  llvm::append_range(shape, window);

  DotAxes axes{.lhsBatch = {0}, .rhsBatch = {0}};
  for (int64_t i = 0; i <= spatial; ++i) {
    axes.lhsContracting.push_back(i < spatial ? input.rank() + i : input.rank() - 1);
    axes.rhsContracting.push_back(1 + i);
  }
  return builder.dot(builder.reshape(windows, shape), kernel, axes);
}

Val Builder::fft(FftKind kind, Value input, Dim length) {
  Inference rules("fft", getLoc());
  return (*this)(FftOp::create(*this, rules.fft(kind, rules.array(input), length), input, kind));
}

Val Builder::cholesky(Value input) {
  const Inference rules("cholesky", getLoc());
  return (*this)(CholeskyOp::create(*this, rules.squareMatrix(rules.array(input)), input));
}

Val Builder::triangularSolve(Value matrix, Value rhs, bool lower, bool unitDiagonal) {
  const Inference rules("triangular_solve", getLoc());
  const ArrayType type = rules.triangularSolve(rules.array(matrix), rules.array(rhs));
  return (*this)(TriangularSolveOp::create(*this, type, matrix, rhs, lower, unitDiagonal));
}

std::array<Val, 3> Builder::lu(Value input) {
  const Inference rules("lu", getLoc());
  auto op = LuOp::create(*this, mlir::TypeRange(rules.lu(rules.array(input))), input);
  return {(*this)(op.getFactors()), (*this)(op.getPivots()), (*this)(op.getPermutation())};
}

std::array<Val, 2> Builder::qr(Value input, bool full) {
  Inference rules("qr", getLoc());
  auto op = QrOp::create(*this, mlir::TypeRange(rules.qr(rules.array(input), full)), input, full);
  return {(*this)(op.getQ()), (*this)(op.getR())};
}

std::array<Val, 2> Builder::eigh(Value input) {
  const Inference rules("eigh", getLoc());
  auto op = EighOp::create(*this, mlir::TypeRange(rules.eigh(rules.array(input))), input);
  return {(*this)(op.getValues()), (*this)(op.getVectors())};
}

std::array<Val, 3> Builder::svd(Value input, bool full) {
  Inference rules("svd", getLoc());
  auto op = SvdOp::create(*this, mlir::TypeRange(rules.svd(rules.array(input), full)), input, full);
  return {(*this)(op.getU()), (*this)(op.getS()), (*this)(op.getVh())};
}

Val Builder::diagonalSylvester(Value rhs, Value scale, Value right, Value left) {
  const Inference rules("diagonal_sylvester", getLoc());
  rules.expectType("the scale", scale.getType(), rhs.getType());
  const ArrayType type = rules.diagonalSylvester(rules.array(rhs), rules.array(right),
                                                 left ? rules.array(left) : ArrayType());
  const Values sides = left ? Values{right, left} : Values{right};
  return (*this)(DiagonalSylvesterOp::create(*this, type, rhs, scale, ValueRange(sides)));
}

Values Builder::call(mlir::func::FuncOp callee, ValueRange arguments) {
  Inference(callee.getName(), getLoc())
      .expectTypes("argument", arguments, callee.getArgumentTypes());
  return mlir::func::CallOp::create(*this, callee, arguments).getResults();
}

Val Builder::barrier(Value input) {
  return (*this)(BarrierOp::create(*this, Inference("barrier", getLoc()).anyArray(input), input));
}

Values Builder::hostCall(llvm::StringRef callee, llvm::StringRef config, ValueRange inputs,
                         mlir::TypeRange results, bool pure) {
  const Inference rules("host_call", getLoc());
  for (const mlir::TypeRange types : {mlir::TypeRange(inputs), results})
    for (const mlir::Type type : types) (void)rules.anyArray(type);
  return HostCallOp::create(*this, results, inputs, callee, config, pure).getResults();
}

Val Builder::push(Value stack, Value element) {
  Inference("push", getLoc())
      .expectType("the stack", stack.getType(), StackType::get(getContext(), element.getType()));
  return (*this)(PushOp::create(*this, stack.getType(), stack, element));
}

std::pair<Val, Val> Builder::pop(Value stack) {
  const auto type = llvm::dyn_cast<StackType>(stack.getType());
  if (!type)
    fail(getLoc(), invalid_argument, "pop: expected a stack, but got {}", show(stack.getType()));
  auto op = PopOp::create(*this, type, type.getElement(), stack);
  return {(*this)(op.getRest()), (*this)(op.getElement())};
}

} // namespace top::ir
