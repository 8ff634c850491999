#pragma once

#include <top/buffer.h>
#include <top/ir/ops.h>

#include <mlir/IR/Builders.h>

#include <array>
#include <complex>

namespace top::ir {

using Axes = llvm::SmallVector<int64_t, 4>;
using AxesRef = llvm::ArrayRef<int64_t>;
using ShapeRef = llvm::ArrayRef<Dim>;

/// A value and the builder that ops on it go to, so that formulas read as mathematics.
class Val : public mlir::Value {
public:
  Val() = default;
  Val(Builder& builder, mlir::Value value) : mlir::Value(value), builder_(&builder) {}

  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] ArrayType type() const { return typeOf(*this); }
  [[nodiscard]] DType dtype() const { return type().getDtype(); }
  [[nodiscard]] ShapeRef shape() const { return type().getShape(); }
  [[nodiscard]] int64_t rank() const { return type().getRank(); }
  /// An array of this one's type, filled with `value`.
  [[nodiscard]] Val like(double value) const;

private:
  Builder* builder_ = nullptr;
};

using Values = llvm::SmallVector<mlir::Value>;

struct DotAxes {
  Axes lhsContracting, rhsContracting, lhsBatch, rhsBatch;
};

/// The fields of an `IndexingAttr`.
struct Indexing {
  Axes window, collapsed, operandBatch, indexBatch, indexed;

  static Indexing of(IndexingAttr attr);
  [[nodiscard]] IndexingAttr toAttribute(mlir::MLIRContext* context) const;
};

/// Creates `top` ops at an insertion point. Each method infers the result's type, throws a located
/// `Error` for operands that do not fit, and returns an existing value where the op would be the
/// identity. ops.td gives the meanings.
class Builder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  using Value = mlir::Value;
  using ValueRange = mlir::ValueRange;
  /// Fills a region: it gets the block's arguments, with this builder inserting into the block,
  /// and returns what to yield.
  using Body = llvm::function_ref<Values(ValueRange)>;

  Val operator()(Value value) { return {*this, value}; }
  ArrayType arrayType(DType dtype, ShapeRef shape = {});

  Val constant(const Buffer& value);
  Val constant(mlir::DenseElementsAttr value);
  Val full(ArrayType type, std::complex<double> value);
  /// Exact for all 64 bits; narrower integers wrap.
  Val fullInteger(ArrayType type, int64_t value);
  Val scalar(DType dtype, double value) { return full(arrayType(dtype), value); }
  /// Zeros, or an empty stack.
  Val zeros(mlir::Type type);
  /// The scalar that `combiner` leaves other values unchanged with.
  Val identity(Combiner combiner, DType dtype);
  Val iota(DType dtype, ShapeRef shape, int64_t axis);
  Val size(Dim value, DType dtype = i64);

  /// Unlike the ops, this broadcasts operands of rank 0 to the shape of the others.
  Val apply(Elementwise kind, ValueRange operands);
  Val select(Value condition, Value ifTrue, Value ifFalse) {
    return apply(Elementwise::select, {condition, ifTrue, ifFalse});
  }
  Val combine(Combiner combiner, Value old, Value update);
  Val convert(Value input, DType dtype);
  Val bitcast(Value input, DType dtype);
  Val reducePrecision(Value input, int64_t exponentBits, int64_t mantissaBits);

  Val broadcast(Value input, ShapeRef shape, AxesRef axes);
  /// Aligns the last axes, as NumPy does.
  Val broadcastTo(Value input, ShapeRef shape);
  Val reshape(Value input, ShapeRef shape);
  Val transpose(Value input, AxesRef permutation);
  Val moveAxis(Value input, int64_t from, int64_t to);
  Val reverse(Value input, AxesRef axes);
  /// No `strides` means ones.
  Val slice(Value input, ShapeRef starts, ShapeRef limits, AxesRef strides = {});
  Val sliceAxis(Value input, int64_t axis, Dim start, Dim limit, int64_t stride = 1);
  /// No `interior` means zeros.
  Val pad(Value input, Value fill, ShapeRef low, ShapeRef high, AxesRef interior = {});
  Val concatenate(ValueRange inputs, int64_t axis);
  Val windows(Value input, ShapeRef window, AxesRef strides, AxesRef dilations);
  Val overlapAdd(Value input, ShapeRef shape, AxesRef strides, AxesRef dilations);

  Val dynamicSlice(Value input, ValueRange starts, ShapeRef sizes);
  Val dynamicUpdateSlice(Value input, Value update, ValueRange starts);
  /// `sliceSizes` has one size for each axis of `input`, as in StableHLO.
  Val gather(Value input, Value indices, const Indexing& indexing, ShapeRef sliceSizes);
  Val scatter(Combiner combiner, Value input, Value indices, Value updates,
              const Indexing& indexing, bool unique = false);
  Values scatterWith(ValueRange inputs, Value indices, ValueRange updates, const Indexing& indexing,
                     Body body);

  /// `axes` may come in any order.
  Val reduce(Combiner combiner, Value input, AxesRef axes, bool firstWins = false);
  Values reduceWith(ValueRange inputs, ValueRange inits, AxesRef axes, Body body);
  Val cumulative(Combiner combiner, Value input, int64_t axis, bool reverse = false);
  Values sort(ValueRange inputs, int64_t axis, Body less);

  Val dot(Value lhs, Value rhs, const DotAxes& axes);
  Val convolution(Value input, Value kernel, AxesRef strides, AxesRef dilations);
  /// `length` is that of the signal, which only `irfft` cannot tell from its input.
  Val fft(FftKind kind, Value input, Dim length);
  Val cholesky(Value input);
  Val triangularSolve(Value matrix, Value rhs, bool lower, bool unitDiagonal);
  /// The factors, the pivots and the permutation.
  std::array<Val, 3> lu(Value input);
  std::array<Val, 2> qr(Value input, bool full);
  /// The values and the vectors.
  std::array<Val, 2> eigh(Value input);
  std::array<Val, 3> svd(Value input, bool full);
  /// `left` may be null.
  Val diagonalSylvester(Value rhs, Value scale, Value right, Value left);

  Values scan(ValueRange inits, ValueRange xs, Dim length, bool reverse, Body body);
  Values whileLoop(ValueRange inits, Body test, Body body);
  Values cond(Value index, size_t branchCount, llvm::function_ref<Values(size_t)> branch);
  Values call(mlir::func::FuncOp callee, ValueRange arguments);
  Val barrier(Value input);
  Values hostCall(llvm::StringRef callee, llvm::StringRef config, ValueRange inputs,
                  mlir::TypeRange results, bool pure);

  Val push(Value stack, Value element);
  /// The rest of the stack, and its top.
  std::pair<Val, Val> pop(Value stack);

  /// Copies the ops of `block` here, with `arguments` for its own, and returns what it yields.
  Values inlineBlock(mlir::Block& block, ValueRange arguments);

  /// Makes an op that has no method here, from the operands and attributes that ops.td lists. Its
  /// type rule must tell the results from those alone.
  template <class Op, unsigned resultCount = 1, class... Arguments>
  Values make(Arguments... arguments) {
    const llvm::SmallVector<mlir::Type> unknown(resultCount, arrayType(bool_));
    return withInferredTypes(Op::create(*this, mlir::TypeRange(unknown), arguments...));
  }

private:
  /// Erases the op if it throws.
  static Values withInferredTypes(mlir::Operation* op);
};

/// The same as a contraction of the input's windows with the kernel.
Val convolutionAsDot(Builder& builder, ConvolutionOp op);

/// The size of a gather's or scatter's window along each axis of its input, from the shape of its
/// result or updates.
Shape sliceSizesOf(IndexingAttr indexing, int64_t inputRank, ShapeRef windowsShape);
/// The span of `size` elements that lie `dilation` apart.
Dim dilatedSize(Dim size, int64_t dilation);
/// The axes below `rank` that are in neither list, ascending.
Axes otherAxes(int64_t rank, AxesRef some, AxesRef more = {});

template <class... Rest>
Val apply(Elementwise kind, Val first, Rest... rest) {
  return first.builder().apply(kind, Values{first, rest...});
}

#define TOP_BINARY_OPERATOR(symbol, kind)                                                          \
  inline Val operator symbol(Val a, Val b) { return apply(Elementwise::kind, a, b); }              \
  inline Val operator symbol(Val a, double b) { return a symbol a.like(b); }                       \
  inline Val operator symbol(double a, Val b) { return b.like(a) symbol b; }
TOP_BINARY_OPERATOR(+, add)
TOP_BINARY_OPERATOR(-, sub)
TOP_BINARY_OPERATOR(*, mul)
TOP_BINARY_OPERATOR(/, div)
TOP_BINARY_OPERATOR(<, lt)
TOP_BINARY_OPERATOR(<=, le)
TOP_BINARY_OPERATOR(>, gt)
TOP_BINARY_OPERATOR(>=, ge)
TOP_BINARY_OPERATOR(&, and_)
TOP_BINARY_OPERATOR(|, or_)
TOP_BINARY_OPERATOR(^, xor_)
#undef TOP_BINARY_OPERATOR
inline Val operator-(Val a) { return apply(Elementwise::neg, a); }
inline Val operator~(Val a) { return apply(Elementwise::not_, a); }
// `==` keeps its MLIR meaning, identity.
inline Val eq(Val a, Val b) { return apply(Elementwise::eq, a, b); }
inline Val ne(Val a, Val b) { return apply(Elementwise::ne, a, b); }

/// Whether `a` comes before `b` in NumPy's order, which has NaN last and both zeros equal.
Val precedes(Val a, Val b);
/// Integers that order as IEEE 754's total order orders `x`. Other dtypes are their own keys.
Val totalOrderKey(Val x);

} // namespace top::ir
