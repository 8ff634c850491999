// The type rule of each op, written once for both `Builder` and the verifiers.
#pragma once

#include <top/ir/builder.h>
#include <top/ir/diagnostics.h>

namespace top::ir {

inline constexpr size_t maxRank = 64;

/// Throws unless an array of this dtype and shape could exist.
void checkSizes(DType dtype, ShapeRef shape);

// Values as they appear in messages.
std::string show(mlir::Type type);
std::string show(mlir::TypeRange types);
std::string show(AxesRef axes);
std::string show(ShapeRef shape);
inline std::string show(const Shape& shape) { return show(ShapeRef(shape)); }
std::string show(Dim size);
inline std::string show(DType dtype) { return std::string(to_string(dtype)); }
inline std::string show(llvm::StringRef text) { return text.str(); }
inline std::string show(const char* text) { return text; }
template <std::integral T>
std::string show(T number) {
  return std::to_string(number);
}

/// The rules as they apply to one op. Each returns the result's type, or throws an `Error` that
/// names the op. A condition on symbolic sizes is refused only if it is certainly false.
class Inference {
public:
  using Types = mlir::TypeRange;

  explicit Inference(llvm::StringRef op, mlir::LocationAttr location = {})
      : op_(op), location_(location) {}

  /// The sizes that the rules could not prove to be at least zero, and need to be.
  [[nodiscard]] llvm::ArrayRef<Dim> assumptions() const { return assumptions_; }

  template <class... Args>
  [[noreturn]] void reject(ErrorKind kind, std::string_view format, const Args&... args) const {
    raise(kind, format, {show(args)...});
  }
  /// Assumes that `a <= b`. False if that cannot be.
  bool mayBeOrdered(Dim a, Dim b);
  bool mayBeEqual(Dim a, Dim b) { return mayBeOrdered(a, b) && mayBeOrdered(b, a); }

  /// Refuses a block type, which `anyArray` lets through.
  [[nodiscard]] ArrayType array(mlir::Type type) const;
  [[nodiscard]] ArrayType anyArray(mlir::Type type) const;
  [[nodiscard]] ArrayType anyArray(mlir::Value value) const { return anyArray(value.getType()); }
  void refuseBlocks(mlir::Type type) const;
  [[nodiscard]] ArrayType array(mlir::Value value) const { return array(value.getType()); }
  ArrayType shaped(ArrayType like, ShapeRef shape);
  /// `what` is a noun phrase for the thing that has the type `actual`.
  void expectType(llvm::StringRef what, mlir::Type actual, mlir::Type expected) const;
  void expectTypes(llvm::StringRef what, Types actual, Types expected) const;
  /// The axes are distinct, and `type` has them all.
  void expectAxes(AxesRef axes, ArrayType type) const;

  ArrayType iota(ArrayType result, int64_t axis) const;
  ArrayType elementwise(Elementwise kind, Types operands) const;
  ArrayType bitcast(ArrayType input, DType dtype);
  ArrayType reducePrecision(ArrayType input, int64_t exponentBits, int64_t mantissaBits) const;

  ArrayType broadcast(ArrayType input, ShapeRef shape, AxesRef axes);
  ArrayType reshape(ArrayType input, ShapeRef shape);
  ArrayType transpose(ArrayType input, AxesRef permutation) const;
  ArrayType slice(ArrayType input, ShapeRef starts, ShapeRef limits, AxesRef strides);
  ArrayType pad(ArrayType input, ArrayType fill, ShapeRef low, ShapeRef high, AxesRef interior);
  ArrayType concatenate(Types inputs, int64_t axis);
  ArrayType windows(ArrayType input, ShapeRef window, AxesRef strides, AxesRef dilations);
  ArrayType overlapAdd(ArrayType input, ShapeRef shape, AxesRef strides, AxesRef dilations);

  ArrayType dynamicSlice(ArrayType input, Types starts, ShapeRef sizes);
  ArrayType dynamicUpdateSlice(ArrayType input, ArrayType update, Types starts);
  ArrayType gather(ArrayType input, ArrayType indices, IndexingAttr indexing, ShapeRef sliceSizes);
  ArrayType scatter(ArrayType input, ArrayType indices, ArrayType updates, IndexingAttr indexing);
  /// `sliceSizesOf`, for attributes that may be malformed.
  Shape sliceSizes(ArrayType input, IndexingAttr indexing, ArrayType windows) const;

  void expectCombiner(Combiner combiner, ArrayType type, bool allowSet = false) const;
  ArrayType reduce(ArrayType input, AxesRef axes) const;
  /// There is at least one input, and they have one shape.
  void expectAlike(Types inputs) const;

  ArrayType dot(ArrayType lhs, ArrayType rhs, const DotAxes& axes);
  ArrayType convolution(ArrayType input, ArrayType kernel, AxesRef strides, AxesRef dilations);
  ArrayType fft(FftKind kind, ArrayType input, Dim length);
  ArrayType matrix(ArrayType input) const;
  ArrayType squareMatrix(ArrayType input) const;
  ArrayType triangularSolve(ArrayType matrix, ArrayType rhs) const;
  llvm::SmallVector<mlir::Type> lu(ArrayType input) const;
  llvm::SmallVector<mlir::Type> qr(ArrayType input, bool full);
  llvm::SmallVector<mlir::Type> eigh(ArrayType input) const;
  llvm::SmallVector<mlir::Type> svd(ArrayType input, bool full);
  llvm::SmallVector<mlir::Type> eig(ArrayType input);
  llvm::SmallVector<mlir::Type> householder(ArrayType input, MatrixForm form) const;
  /// `left` may be null.
  ArrayType diagonalSylvester(ArrayType rhs, ArrayType right, ArrayType left) const;

  ArrayType quantize(ArrayType input, DType dtype);
  ArrayType dequantize(ArrayType input) const;
  ArrayType quantizedDot(ArrayType input, ArrayType weights);

  llvm::SmallVector<mlir::Type> scanArguments(Types inits, Types xs, Dim length);
  llvm::SmallVector<mlir::Type> scanResults(Types inits, Types yielded, Dim length);
  void expectBranches(ArrayType index, size_t count) const;

private:
  [[noreturn]] void raise(ErrorKind kind, std::string_view format,
                          std::initializer_list<std::string> args) const;
  void expectOnePerAxis(llvm::StringRef what, size_t count, ArrayType type) const;
  void expectSteps(llvm::StringRef what, AxesRef steps, size_t count, int64_t least = 1) const;
  void expectAscending(llvm::StringRef what, AxesRef axes) const;
  void expectSameDtype(ArrayType a, ArrayType b) const;
  void expectNumeric(ArrayType type) const;
  ArrayType bitcastBlocks(ArrayType input, DType dtype);
  /// How many places a window has along each axis of `space`.
  Shape positions(ShapeRef space, ShapeRef window, AxesRef strides, AxesRef dilations);
  void expectWindowAxes(ArrayType input, IndexingAttr indexing) const;
  Shape windowsShape(ArrayType input, ArrayType indices, IndexingAttr indexing,
                     ShapeRef sliceSizes);

  llvm::StringRef op_;
  mlir::LocationAttr location_;
  llvm::SmallVector<Dim, 2> assumptions_;
};

/// Applies the rules for `op`, whose operands and regions have the number that ODS asks for.
Inference checkOp(mlir::Operation* op);

/// True of the ops that the scalar body of a reduction, scatter or sort may hold.
bool isScalarOp(mlir::Operation* op);

} // namespace top::ir
