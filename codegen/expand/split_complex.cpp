// Replaces each complex value by two real ones, side by side in every list that held it.
//   scan(z, x) -> (z', y)   becomes   scan(re, im, x) -> (re', im', y)
#include "expand/complex.h"
#include "expand/expand.h"

#include <top/ir/constants.h>
#include <top/ir/dispatch.h>

#include <cstring>

namespace top::codegen {
namespace {

using ir::Builder;
using ir::Combiner;
using ir::Elementwise;
using ir::Val;
using ir::Values;
using mlir::Operation;
using mlir::Value;

constexpr int64_t shortContraction = 4;

bool isComplex(mlir::Type type) {
  if (auto stack = llvm::dyn_cast<ir::StackType>(type)) return isComplex(stack.getElement());
  return is_complex(llvm::cast<ir::ArrayType>(type).getDtype());
}

mlir::Type partType(mlir::Type type) {
  if (auto stack = llvm::dyn_cast<ir::StackType>(type))
    return ir::StackType::get(type.getContext(), partType(stack.getElement()));
  auto array = llvm::cast<ir::ArrayType>(type);
  return array.withDtype(real_dtype(array.getDtype()));
}

bool touchesComplex(Operation* op) {
  return llvm::any_of(op->getOperandTypes(), isComplex) ||
         llvm::any_of(op->getResultTypes(), isComplex);
}

/// A cumulative op as a scan along its axis.
Value scanAlong(Builder& builder, ir::CumulativeOp op, Val identity) {
  const Val xs = builder.moveAxis(op.getInput(), op.getAxis(), 0);
  const Values results = builder.scan(
      {builder.broadcastTo(identity, xs.shape().drop_front()), builder.scalar(bool_, 1)}, {xs},
      xs.shape()[0], op.getReverse(), [&](mlir::ValueRange arguments) -> Values {
        // Multiplying by 1 + 0i would spoil a first element that is infinite.
        const Val combined = builder.combine(op.getCombiner(), arguments[0], arguments[2]);
        const Val next = builder.select(arguments[1], arguments[2], combined);
        return {next, builder.scalar(bool_, 0), next};
      });
  return builder.moveAxis(results[2], 0, op.getAxis());
}

/// Products and extremes mix the two parts, so they need ops with a body. Null for other ops.
Value withBody(Builder& builder, Operation* op) {
  const auto attribute = op->getAttrOfType<ir::CombinerAttr>("combiner");
  if (!attribute) return {};
  const Combiner combiner = attribute.getValue();
  if (combiner == Combiner::add || combiner == Combiner::set) return {};
  const auto body = [&](mlir::ValueRange pair) -> Values {
    return {builder.combine(combiner, pair[0], pair[1])};
  };
  if (auto scatter = llvm::dyn_cast<ir::ScatterOp>(op))
    return builder.scatterWith(scatter.getInput(), scatter.getIndices(), scatter.getUpdates(),
                               ir::Indexing::of(scatter.getIndexing()), body)[0];
  const Val identity = builder.identity(combiner, ir::typeOf(op->getResult(0)).getDtype());
  if (auto reduce = llvm::dyn_cast<ir::ReduceOp>(op))
    return builder.reduceWith(reduce.getInput(), {identity}, reduce.getAxes(), body)[0];
  return scanAlong(builder, llvm::cast<ir::CumulativeOp>(op), identity);
}

class Splitter {
public:
  Splitter(mlir::func::FuncOp function, bool staysSingle)
      : builder_(function.getLoc(), function), staysSingle_(staysSingle) {}

  void run(mlir::Block& entry) {
    const auto ops = llvm::to_vector(llvm::make_pointer_range(entry));
    builder_.setInsertionPointToStart(&entry);
    for (const Value argument : entry.getArguments())
      if (isComplex(argument.getType())) receive(argument);
    visit(ops);
    // An op may have results that are real, but by now only ops in this list use it.
    for (Operation* op : replaced_) op->dropAllReferences();
    for (Operation* op : replaced_) op->erase();
    for (mlir::BlockArgument argument : replacedArguments_)
      argument.getOwner()->eraseArgument(argument.getArgNumber());
  }

private:
  Complex partsOf(Value value) const { return parts_.at(value); }

  /// Records the parts of a complex value, or replaces a real one.
  void define(Value value, Complex z) {
    if (isComplex(value.getType())) {
      parts_[value] = z;
    } else {
      value.replaceAllUsesWith(z.re);
    }
  }

  // Arguments, results and host calls have the real and imaginary parts interleaved.
  void receive(Value value) {
    const Val pairs = builder_.bitcast(value, real_dtype(ir::typeOf(value).getDtype()));
    define(value, unstack(pairs, pairs.rank() - 1));
    received_.insert(value);
  }
  Val interleaved(Value value) { return stack(partsOf(value), ir::typeOf(value).getRank()); }

  void visit(llvm::ArrayRef<Operation*> ops) {
    for (Operation* op : ops) {
      builder_.setInsertionPoint(op);
      builder_.setLoc(op->getLoc());
      if (touchesComplex(op)) op = split(op);
      if (op == nullptr) continue;
      for (mlir::Region& region : op->getRegions())
        visit(llvm::to_vector(llvm::make_pointer_range(region.front())));
    }
  }

  /// Returns the op that now holds the regions of `op`, if there is one.
  Operation* split(Operation* op) {
    if (llvm::isa<mlir::func::ReturnOp, ir::HostCallOp>(op)) {
      splitAtBorder(op);
      return nullptr;
    }
    if (llvm::isa<ir::YieldOp>(op)) {
      op->setOperands(flattened(op->getOperands()));
      return nullptr;
    }
    replaced_.push_back(op);
    if (op->getNumRegions() > 0) return splitLists(op);
    const auto byFormula = [&](auto typed) -> decltype(void(this->compute(typed))) {
      define(op->getResult(0), compute(typed));
    };
    if (!ir::dispatch(op, byFormula)) repeatForEachPart(op);
    return nullptr;
  }

  void splitAtBorder(Operation* op) {
    for (mlir::OpOperand& operand : op->getOpOperands())
      if (const Value value = operand.get();
          isComplex(value.getType()) && !received_.contains(value))
        operand.set(builder_.bitcast(interleaved(value), ir::typeOf(value).getDtype()));
    builder_.setInsertionPointAfter(op);
    for (const Value result : op->getResults())
      if (isComplex(result.getType())) receive(result);
  }

  /// For the ops that only move or add elements.
  void repeatForEachPart(Operation* op) {
    for (Val Complex::* part : {&Complex::re, &Complex::im}) {
      mlir::IRMapping operands;
      for (const Value operand : op->getOperands())
        if (isComplex(operand.getType())) operands.map(operand, partsOf(operand).*part);
      for (mlir::OpResult result : builder_.clone(*op, operands)->getResults()) {
        result.setType(partType(result.getType()));
        parts_[op->getResult(result.getResultNumber())].*part = builder_(result);
      }
    }
  }

  Values flattened(mlir::ValueRange values) const {
    Values list;
    for (const Value value : values) {
      if (isComplex(value.getType())) {
        list.append({partsOf(value).re, partsOf(value).im});
      } else {
        list.push_back(value);
      }
    }
    return list;
  }

  /// For the ops with regions, whose operands, arguments and results are lists of any length.
  Operation* splitLists(Operation* op) {
    mlir::OperationState state(op->getLoc(), op->getName(), flattened(op->getOperands()), {},
                               op->getAttrs());
    for (const mlir::Type type : op->getResultTypes())
      state.types.append(isComplex(type) ? 2 : 1, partType(type));
    for (mlir::Region& region : op->getRegions()) {
      splitArguments(region.front(), llvm::isa<ir::SortOp>(op) ? 2 : 1);
      state.addRegion()->takeBody(region);
    }
    Operation* wide = builder_.create(state);
    if (auto scan = llvm::dyn_cast<ir::ScanOp>(op))
      llvm::cast<ir::ScanOp>(wide).setNumCarries(flattened(scan.getInits()).size());
    unsigned next = 0;
    for (const Value result : op->getResults()) {
      Complex z{builder_(wide->getResult(next++)), {}};
      if (isComplex(result.getType())) z.im = builder_(wide->getResult(next++));
      define(result, z);
    }
    return wide;
  }

  /// Each operand has `group` arguments in a row: (a, b) becomes (a.re, b.re, a.im, b.im).
  void splitArguments(mlir::Block& block, unsigned group) {
    const auto old = llvm::to_vector(block.getArguments());
    for (size_t first = 0; first < old.size(); first += group) {
      if (!isComplex(old[first].getType())) continue;
      for (Val Complex::* part : {&Complex::re, &Complex::im})
        for (const mlir::BlockArgument argument : llvm::ArrayRef(old).slice(first, group))
          parts_[argument].*part = builder_(block.insertArgument(
              old[first].getArgNumber(), partType(argument.getType()), argument.getLoc()));
      llvm::append_range(replacedArguments_, llvm::ArrayRef(old).slice(first, group));
    }
  }

  Complex compute(ir::ConstantOp op) {
    const Buffer both = ir::toBuffer(op.getValue());
    const DType dtype = real_dtype(both.dtype());
    const size_t width = itemsize(dtype);
    const auto part = [&](size_t offset) {
      const Buffer buffer = Buffer::allocate({dtype, both.shape()});
      for (size_t at = 0; at < buffer.byte_size(); at += width)
        std::memcpy(buffer.data() + at, both.data() + 2 * at + offset, width);
      return builder_.constant(buffer);
    };
    return {part(0), part(width)};
  }

  Complex compute(ir::IotaOp op) {
    const ir::ArrayType type = op.getType();
    const Val re = builder_.iota(real_dtype(type.getDtype()), type.getShape(), op.getAxis());
    return {re, re.like(0)};
  }

  Complex compute(ir::ConvertOp op) {
    const auto convert = [&](Value part) {
      return builder_.convert(part, real_dtype(op.getType().getDtype()));
    };
    if (!isComplex(op.getInput().getType())) {
      const Val re = convert(op.getInput());
      return {re, re.like(0)};
    }
    const Complex z = partsOf(op.getInput());
    if (isComplex(op.getType())) return z.map(convert);
    return {op.getType().getDtype() == bool_ ? convert(z.re) | convert(z.im) : convert(z.re), {}};
  }

  Complex compute(ir::BitcastOp op) {
    const Val input = builder_(op.getInput());
    if (input.type() == op.getType()) return partsOf(input);
    if (isComplex(input.type())) return {interleaved(input), {}};
    return unstack(input, input.rank() - 1);
  }

  /// One fused kernel, which for a few terms is quicker than storing four real products.
  Complex sumOfProducts(ir::DotOp op, const ir::DotAxes& axes, int64_t terms) {
    const auto factor = [&](Value operand, int64_t summed, ir::AxesRef batch, int64_t firstFree,
                            int64_t k) {
      const int64_t rank = ir::typeOf(operand).getRank();
      Shape shape = ir::typeOf(operand).getShape();
      ir::Axes places(rank);
      for (auto [place, axis] : llvm::enumerate(batch)) places[axis] = static_cast<int64_t>(place);
      for (const int64_t axis : ir::otherAxes(rank, summed, batch)) places[axis] = firstFree++;
      shape.erase(shape.begin() + summed);
      places.erase(places.begin() + summed);
      return partsOf(operand).map([&](Val part) {
        const Val slice = builder_.reshape(builder_.sliceAxis(part, summed, k, k + 1), shape);
        return builder_.broadcast(slice, op.getType().getShape(), places);
      });
    };
    const auto batchRank = static_cast<int64_t>(axes.lhsBatch.size());
    const int64_t firstColumn = ir::typeOf(op.getLhs()).getRank() - 1;
    const Val zero = builder_.zeros(partType(op.getType()));
    Complex sum{zero, zero};
    for (int64_t k = 0; k < terms; ++k)
      sum = sum + factor(op.getLhs(), axes.lhsContracting[0], axes.lhsBatch, batchRank, k) *
                      factor(op.getRhs(), axes.rhsContracting[0], axes.rhsBatch, firstColumn, k);
    return sum;
  }

  Complex compute(ir::DotOp op) {
    const ir::DotAxes axes{ir::Axes(op.getLhsContracting()), ir::Axes(op.getRhsContracting()),
                           ir::Axes(op.getLhsBatch()), ir::Axes(op.getRhsBatch())};
    if (axes.lhsContracting.size() == 1) {
      const Dim terms = ir::typeOf(op.getLhs()).getShape()[axes.lhsContracting[0]];
      if (terms.is_static() && terms >= 1 && terms <= shortContraction)
        return sumOfProducts(op, axes, terms.value());
    }
    const auto timesRhs = [&](Val lhs) {
      return partsOf(op.getRhs()).map([&](Val rhs) { return builder_.dot(lhs, rhs, axes); });
    };
    const Complex a = timesRhs(partsOf(op.getLhs()).re);
    const Complex b = timesRhs(partsOf(op.getLhs()).im);
    return {a.re - b.im, a.im + b.re};
  }

  Complex compute(ir::ElementwiseOp op) {
    const auto real = [&](unsigned index) { return builder_(op->getOperand(index)); };
    if (op.getKind() == Elementwise::complex) return {real(0), real(1)};
    if (op.getKind() == Elementwise::select)
      return select(real(0), partsOf(op->getOperand(1)), partsOf(op->getOperand(2)));
    return applyComplex(op.getKind(),
                        llvm::map_to_vector(op->getOperands(), [&](Value z) { return partsOf(z); }),
                        staysSingle_);
  }

  Builder builder_;
  bool staysSingle_;
  llvm::DenseMap<Value, Complex> parts_;
  /// The values that are in memory already, and so can go to others as they are.
  llvm::DenseSet<Value> received_;
  llvm::SmallVector<Operation*> replaced_;
  llvm::SmallVector<mlir::BlockArgument> replacedArguments_;
};

} // namespace

void splitComplex(mlir::func::FuncOp function, const Machine& machine) {
  bool found = false;
  function.getBody().walk([&](Operation* op) {
    if (!touchesComplex(op)) return;
    found = true;
    Builder builder(op->getLoc(), op);
    if (const Value value = withBody(builder, op)) {
      op->getResult(0).replaceAllUsesWith(value);
      op->erase();
    }
  });
  if (found) Splitter(function, machine.arithmetic.staysSingle).run(function.front());
}

} // namespace top::codegen
