#include "partition/links.h"

#include <top/ir/constants.h>
#include <top/ir/dispatch.h>

namespace top::transforms {
namespace {

/// Every piece of a concatenation costs a pass over the result's part.
constexpr size_t mostPieces = 8;

class Rules {
public:
  explicit Rules(Operation* op) : op_(op) {}

  Links run() && {
    for (ir::Factor& factor : ir::factorsOf(op_)) addExact(std::move(factor));
    ir::dispatch(op_, [&](auto op) -> decltype(this->addShifts(op)) { addShifts(op); });
    ir::dispatch(op_, [&](auto op) -> decltype(this->addIndexed(op)) { addIndexed(op); });
    return std::move(links_);
  }

private:
  [[nodiscard]] ShapeRef operand(unsigned number) const {
    return typeOf(op_->getOperand(number)).getShape();
  }
  [[nodiscard]] ShapeRef result() const { return typeOf(op_->getResult(0)).getShape(); }

  void addExact(ir::Factor factor) {
    if (factor.size == 0) return;
    Link& link = links_.emplace_back(Link{std::move(factor)});
    link.operandMaps.resize(op_->getNumOperands());
    if (!isa<ir::ReshapeOp>(op_)) return;
    const Dim scale = operand(0)[link.operands[0]] / link.size;
    link.operandMaps[0] = {.scale = scale, .reach = scale - 1};
    link.resultScale = result()[link.results[0]] / link.size;
  }

  /// Calls `add` for each of the first `count` axes of the result that has no link yet.
  void forUnlinked(size_t count, function_ref<void(int64_t)> add) {
    const auto isFixed = [](Value array, int64_t axis) {
      const ShapeRef shape = typeOf(array).getShape();
      return axis >= std::ssize(shape) || (shape[axis].is_static() && shape[axis] != 0);
    };
    for (const int64_t axis : llvm::seq<int64_t>(count))
      if (result()[axis].is_static() && result()[axis] > 1 &&
          llvm::all_of(op_->getOperands(), [&](Value x) { return isFixed(x, axis); }) &&
          llvm::none_of(links_, [&](const Link& link) { return link.results[0] == axis; }))
        add(axis);
  }

  Link& addShift(int64_t axis, Axes operands, Link::Map first = {}) {
    operands.resize(op_->getNumOperands(), -1);
    Link& link = links_.emplace_back(Link{{result()[axis], std::move(operands), {axis}}, {first}});
    link.operandMaps.resize(op_->getNumOperands());
    link.shifts = true;
    return link;
  }

  /// An array that covers little of a longer one would leave most replicas idle, if both had parts
  /// of one size. So it is not linked.
  static int64_t ifMostOf(Dim covered, Dim longer, int64_t axis) {
    return 2 * covered > longer ? axis : -1;
  }

  void addShifts(ir::SliceOp op) {
    forUnlinked(result().size(), [&](int64_t axis) {
      const int64_t stride = op.getStrides()[axis];
      if (op.getStarts()[axis].is_static() &&
          ifMostOf(result()[axis] * stride, operand(0)[axis], axis) == axis)
        addShift(axis, {axis}, {.scale = stride, .offset = op.getStarts()[axis]});
    });
  }

  void addShifts(ir::PadOp op) {
    forUnlinked(result().size(), [&](int64_t axis) {
      const int64_t spread = op.getInterior()[axis] + 1;
      if (op.getLow()[axis].is_static())
        addShift(axis, {ifMostOf(operand(0)[axis] * spread, result()[axis], axis)}).resultScale =
            spread;
    });
  }

  void addShifts(ir::ConcatenateOp op) {
    if (op->getNumOperands() > mostPieces) return;
    forUnlinked(result().size(), [&](int64_t axis) {
      addShift(axis, llvm::map_to_vector<4>(op.getInputs(), [&](Value piece) {
                 return ifMostOf(typeOf(piece).getShape()[axis], result()[axis], axis);
               }));
    });
  }

  void addShifts(ir::DynamicUpdateSliceOp op) {
    if (!constantStarts(op)) return;
    forUnlinked(result().size(), [&](int64_t axis) {
      addShift(axis, {axis, ifMostOf(operand(1)[axis], result()[axis], axis)});
    });
  }

  void addShifts(ir::WindowsOp op) {
    const size_t rank = op.getStrides().size();
    forUnlinked(rank, [&](int64_t axis) {
      if (const Dim window = result()[rank + axis]; window.is_static() && window != 0)
        addShift(axis, {axis},
                 {.scale = op.getStrides()[axis], .reach = (window - 1) * op.getDilations()[axis]});
    });
  }

  void addShifts(ir::OverlapAddOp op) {
    if (!is_static(Shape(operand(0).take_back(result().size()).vec()))) return;
    forUnlinked(result().size(),
                [&](int64_t axis) { addShift(axis, {axis}).resultScale = op.getStrides()[axis]; });
  }

  void addShifts(ir::ConvolutionOp op) {
    for (const auto [number, stride, dilation] :
         llvm::enumerate(op.getStrides(), op.getDilations())) {
      const auto axis = static_cast<int64_t>(number) + 2;
      const Dim window = operand(1)[axis - 1], positions = result()[axis];
      if (!(operand(0)[axis].is_static() && window.is_static() && window >= 1 && positions >= 1))
        continue;
      if (positions > 1 && (window > 1 || stride > 1))
        addShift(axis, {axis}, {.scale = stride, .reach = (window - 1) * dilation});
      // The gradient in a kernel is a convolution whose window is as long as the input.
      if (window <= positions) continue;
      Link& sum =
          addShift(axis, {axis, axis - 1}, {.scale = dilation, .reach = (positions - 1) * stride});
      sum.size = window;
      sum.results = {-1};
      sum.reduction = ir::Combiner::add;
    }
  }

  /// Each replica writes the positions that it has.
  Link* addWritten(int64_t axis) {
    if (!operand(0)[axis].is_static() || operand(0)[axis] <= 1) return nullptr;
    Axes operands(op_->getNumOperands(), -1);
    operands[0] = axis;
    Link& link = links_.emplace_back(Link{{operand(0)[axis], std::move(operands), {axis}}});
    link.operandMaps.resize(op_->getNumOperands());
    link.indexes = true;
    return &link;
  }

  /// Each replica reads the positions that it has, and the sum of all that is the result.
  void addRead(int64_t axis) {
    const DType dtype = typeOf(op_->getResult(0)).getDtype();
    // Some floats of one byte have no zero.
    if ((is_floating(dtype) && itemsize(dtype) == 1) ||
        element_count(result()) >= element_count(operand(0)))
      return;
    if (Link* link = addWritten(axis)) {
      link->results = {-1};
      link->reduction = dtype == bool_ ? ir::Combiner::any : ir::Combiner::add;
    }
  }

  void addIndexed(ir::GatherOp op) {
    for (const int64_t axis : op.getIndexing().getIndexed())
      if (llvm::is_contained(op.getIndexing().getCollapsed(), axis)) addRead(axis);
  }

  void addIndexed(ir::ScatterOp op) {
    for (const int64_t axis : op.getIndexing().getIndexed())
      if (llvm::is_contained(op.getIndexing().getCollapsed(), axis)) addWritten(axis);
  }

  void addIndexed(ir::DynamicSliceOp) {
    for (const auto [axis, size] : llvm::enumerate(result()))
      if (size == 1) addRead(static_cast<int64_t>(axis));
  }

  void addIndexed(ir::DynamicUpdateSliceOp op) {
    for (const auto [axis, size] : llvm::enumerate(operand(1)))
      if (size == 1 && !constantStarts(op)) addWritten(static_cast<int64_t>(axis));
  }

  Operation* op_;
  Links links_;
};

} // namespace

Links linksOf(Operation* op) { return Rules(op).run(); }

Links linksBetween(ir::ArrayType operand, ir::ArrayType result) {
  Links links;
  for (int64_t back = std::min(operand.getRank(), result.getRank()); back > 0; --back) {
    const int64_t from = operand.getRank() - back, to = result.getRank() - back;
    links.push_back({{operand.getShape()[from], {from}, {to}}, {Link::Map()}});
  }
  return links;
}

std::optional<Axes> constantStarts(ir::DynamicUpdateSliceOp op) {
  Axes starts;
  for (const auto [start, whole, part] : llvm::zip_equal(op.getStarts(), op.getType().getShape(),
                                                         op.getUpdate().getType().getShape())) {
    const Dim room = whole - part;
    const std::optional<double> given = room == 0 ? 0 : ir::splatValue(start);
    if (!given || !room.is_static()) return std::nullopt;
    starts.push_back(static_cast<int64_t>(std::clamp(*given, 0.0, static_cast<double>(room))));
  }
  return starts;
}

} // namespace top::transforms
