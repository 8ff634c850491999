#include <top/ir/dispatch.h>
#include <top/ir/factors.h>
#include <top/ir/quantized.h>

#include <numeric>

namespace top::ir {
namespace {

class Factors {
public:
  explicit Factors(mlir::Operation* op) : op_(op) {}

  llvm::SmallVector<Factor, 4> run() && {
    if (dispatch(op_, [&](auto op) -> decltype(this->list(op)) { list(op); }))
      return std::move(factors_);
    if (has<trait::Pointwise, trait::Identity>(op_)) {
      if (llvm::isa<ArrayType>(op_->getResult(0).getType())) addLeading(0);
    } else if (has<trait::Factorization>(op_) || llvm::isa<CholeskyOp, DiagonalSylvesterOp>(op_)) {
      addLeading(2);
    } else if (llvm::isa<FftOp, QuantizeOp, DequantizeOp>(op_)) {
      addLeading(1);
    }
    return std::move(factors_);
  }

private:
  [[nodiscard]] ShapeRef operand(unsigned number) const {
    return typeOf(op_->getOperand(number)).getShape();
  }
  [[nodiscard]] ShapeRef result() const { return typeOf(op_->getResult(0)).getShape(); }
  static auto axesOf(ShapeRef shape) { return llvm::seq<int64_t>(std::ssize(shape)); }

  /// The operands that are not listed are whole.
  void add(Dim size, Axes operands, int64_t inResults, std::optional<Combiner> reduction = {}) {
    operands.resize(op_->getNumOperands(), -1);
    if (size != 1)
      factors_.push_back(
          {size, std::move(operands), Axes(op_->getNumResults(), inResults), reduction});
  }

  /// The axis is the same in the results and in the first `count` operands.
  void addShared(int64_t axis, size_t count) { add(result()[axis], Axes(count, axis), axis); }

  void addAllBut(AxesRef others) {
    for (const int64_t axis : otherAxes(std::ssize(result()), others))
      addShared(axis, op_->getNumOperands());
  }

  /// All but the `last` axes of the first operand.
  void addLeading(size_t last) {
    for (const int64_t axis : axesOf(operand(0).drop_back(last)))
      addShared(axis, op_->getNumOperands());
  }

  void list(IotaOp) { addAllBut({}); }
  void list(ReverseOp op) { addAllBut(op.getAxes()); }
  void list(ConcatenateOp op) { addAllBut(static_cast<int64_t>(op.getAxis())); }
  void list(CumulativeOp op) { addAllBut(static_cast<int64_t>(op.getAxis())); }
  void list(SortOp op) { addAllBut(static_cast<int64_t>(op.getAxis())); }
  void list(TopKOp op) { addAllBut(static_cast<int64_t>(op.getAxis())); }

  void list(BitcastOp op) {
    const bool hasBlocks = isQuantized(op.getType()) || isQuantized(op.getInput().getType());
    addLeading(hasBlocks || operand(0).size() > result().size() ? 1 : 0);
  }

  void list(BroadcastOp op) {
    for (const int64_t axis : axesOf(result())) {
      const int64_t source = llvm::find(op.getAxes(), axis) - op.getAxes().begin();
      const bool isKept = source < std::ssize(operand(0)) && operand(0)[source] == result()[axis];
      add(result()[axis], {isKept ? source : -1}, axis);
    }
  }

  /// Two axes with as many elements before them have their leading digit in common.
  void list(ReshapeOp) {
    for (const int64_t from : axesOf(operand(0)))
      for (const int64_t to : axesOf(result())) {
        if (element_count(operand(0).take_front(from)) != element_count(result().take_front(to)))
          continue;
        const Dim a = operand(0)[from], b = result()[to];
        if (a == 0 || b == 0) continue;
        if (a.is_static() && b.is_static())
          add(std::gcd(a.value(), b.value()), {from}, to);
        else if (a % b == 0 || b % a == 0)
          add(a % b == 0 ? b : a, {from}, to);
      }
  }

  void list(TransposeOp op) {
    for (const int64_t axis : axesOf(result()))
      add(result()[axis], {op.getPermutation()[axis]}, axis);
  }

  void list(SliceOp op) {
    for (const int64_t axis : axesOf(result()))
      if (op.getStarts()[axis] == 0 && op.getStrides()[axis] == 1 &&
          result()[axis] == operand(0)[axis])
        addShared(axis, 1);
  }

  void list(PadOp op) {
    for (const int64_t axis : axesOf(result()))
      if (op.getLow()[axis] == 0 && op.getHigh()[axis] == 0 && op.getInterior()[axis] == 0)
        addShared(axis, 1);
  }

  void addUnitWindows(ShapeRef windows, AxesRef strides) {
    for (auto [axis, stride] : llvm::enumerate(strides))
      if (stride == 1 && windows[strides.size() + axis] == 1 && operand(0)[axis] == result()[axis])
        addShared(static_cast<int64_t>(axis), 1);
  }
  void list(WindowsOp op) { addUnitWindows(result(), op.getStrides()); }
  void list(OverlapAddOp op) { addUnitWindows(operand(0), op.getStrides()); }

  // A window as long as its axis starts at 0, wherever it is asked to.
  void list(DynamicSliceOp) {
    for (const int64_t axis : axesOf(result()))
      if (result()[axis] == operand(0)[axis]) addShared(axis, 1);
  }
  void list(DynamicUpdateSliceOp) {
    for (const int64_t axis : axesOf(result()))
      if (result()[axis] == operand(1)[axis]) addShared(axis, 2);
  }

  /// Calls `each` with the axis in the input, the indices and the windows.
  static void forIndexed(IndexingAttr indexing, ShapeRef input, ShapeRef windows,
                         llvm::function_ref<void(int64_t, int64_t, int64_t)> each) {
    for (auto [inIndices, axis] :
         llvm::enumerate(otherAxes(std::ssize(windows), indexing.getWindow()))) {
      const auto* batch = llvm::find(indexing.getIndexBatch(), inIndices);
      const bool isBatch = batch != indexing.getIndexBatch().end();
      each(isBatch ? indexing.getOperandBatch()[batch - indexing.getIndexBatch().begin()] : -1,
           static_cast<int64_t>(inIndices), axis);
    }
    const Axes spanned =
        otherAxes(std::ssize(input), indexing.getCollapsed(), indexing.getOperandBatch());
    for (auto [inInput, axis] : llvm::zip_equal(spanned, indexing.getWindow()))
      if (input[inInput] == windows[axis] && !llvm::is_contained(indexing.getIndexed(), inInput))
        each(inInput, -1, axis);
  }

  void list(GatherOp op) {
    forIndexed(op.getIndexing(), operand(0), result(),
               [&](int64_t input, int64_t indices, int64_t windows) {
                 add(result()[windows], {input, indices}, windows);
               });
  }

  void list(ScatterOp op) {
    forIndexed(op.getIndexing(), result(), operand(2),
               [&](int64_t input, int64_t indices, int64_t windows) {
                 if (input >= 0)
                   add(result()[input], {input, indices, windows}, input);
                 else if (op.getCombiner() != Combiner::set)
                   add(operand(2)[windows], {-1, indices, windows}, -1, op.getCombiner());
               });
  }

  void list(ScatterWithOp op) {
    const unsigned count = op.getNumResults();
    forIndexed(op.getIndexing(), result(), operand(count + 1),
               [&](int64_t input, int64_t indices, int64_t windows) {
                 Axes operands(count, input);
                 operands.push_back(indices);
                 operands.append(count, windows);
                 if (input >= 0) add(result()[input], operands, input);
               });
  }

  void addKept(AxesRef reduced) {
    for (auto [axis, source] : llvm::enumerate(otherAxes(std::ssize(operand(0)), reduced)))
      add(result()[axis], Axes(op_->getNumResults(), source), static_cast<int64_t>(axis));
  }
  void list(ReduceWithOp op) { addKept(op.getAxes()); }
  void list(ReduceOp op) {
    addKept(op.getAxes());
    for (const int64_t axis : op.getAxes()) add(operand(0)[axis], {axis}, -1, op.getCombiner());
  }

  void list(DotOp op) {
    int64_t axis = 0;
    const auto next = [&](int64_t lhs, int64_t rhs) {
      add(result()[axis], {lhs, rhs}, axis);
      ++axis;
    };
    for (auto [lhs, rhs] : llvm::zip_equal(op.getLhsBatch(), op.getRhsBatch())) next(lhs, rhs);
    for (const int64_t lhs :
         otherAxes(std::ssize(operand(0)), op.getLhsBatch(), op.getLhsContracting()))
      next(lhs, -1);
    for (const int64_t rhs :
         otherAxes(std::ssize(operand(1)), op.getRhsBatch(), op.getRhsContracting()))
      next(-1, rhs);
    for (auto [lhs, rhs] : llvm::zip_equal(op.getLhsContracting(), op.getRhsContracting()))
      add(operand(0)[lhs], {lhs, rhs}, -1, Combiner::add);
  }

  void list(ConvolutionOp op) {
    const int64_t last = std::ssize(result()) - 1;
    addShared(0, 2);
    addShared(1, 1);
    for (int64_t axis = 2; axis < last; ++axis)
      if (operand(1)[axis - 1] == 1 && op.getStrides()[axis - 2] == 1) addShared(axis, 1);
    add(result()[last], {-1, last}, last);
    add(operand(0)[last], {last, last - 1}, -1, Combiner::add);
  }

  void list(TriangularSolveOp) {
    addLeading(2);
    const int64_t last = std::ssize(result()) - 1;
    add(result()[last], {-1, last}, last);
  }

  void list(QuantizedDotOp) {
    const int64_t batch = std::ssize(operand(1)) - 2, last = std::ssize(result()) - 1;
    for (int64_t axis = 0; axis < last; ++axis) addShared(axis, axis < batch ? 2 : 1);
    add(result()[last], {-1, batch}, last);
  }

  mlir::Operation* op_;
  llvm::SmallVector<Factor, 4> factors_;
};

} // namespace

llvm::SmallVector<Factor, 4> factorsOf(mlir::Operation* op) { return Factors(op).run(); }

Values buildPart(Builder& builder, mlir::Operation* op, mlir::ValueRange operands,
                 llvm::ArrayRef<Part> parts) {
  const auto shapeOf = [&](mlir::OpResult result) {
    Shape shape = typeOf(result).getShape().vec();
    for (const Part& part : parts)
      if (const int64_t axis = part.factor->results[result.getResultNumber()]; axis >= 0)
        shape[axis] = shape[axis] / part.factor->size * part.size;
    return shape;
  };
  Values inputs(operands);
  for (const Part& part : parts) {
    if (auto iota = llvm::dyn_cast<IotaOp>(op);
        iota && std::cmp_equal(iota.getAxis(), part.factor->results[0])) {
      const Val start = builder(part.start);
      const Val positions =
          builder.iota(start.dtype(), shapeOf(op->getResult(0)), part.factor->results[0]);
      return {builder.convert(positions + start, iota.getType().getDtype())};
    }
    // Of the parts of a scatter, which are combined, only the first starts from its input.
    if (llvm::isa<ScatterOp>(op) && part.factor->reduction)
      inputs[0] = builder.select(
          builder(part.start) > 0,
          builder.identity(*part.factor->reduction, typeOf(inputs[0]).getDtype()), inputs[0]);
  }
  if (auto slice = llvm::dyn_cast<SliceOp>(op)) {
    Shape limits = slice.getLimits().vec();
    for (const Part& part : parts) limits[part.factor->results[0]] = part.size;
    return {builder.slice(inputs[0], slice.getStarts(), limits, slice.getStrides())};
  }
  mlir::Operation* copy = builder.clone(*op);
  copy->setOperands(inputs);
  for (mlir::OpResult result : copy->getResults())
    result.setType(builder.arrayType(typeOf(result).getDtype(), shapeOf(result)));
  return copy->getResults();
}

} // namespace top::ir
