// The rules of the ops that only move elements, all of which are linear.
#include "rules/rules.h"

namespace top::transforms {
namespace {

struct BroadcastRules : Linear {
  using Op = ir::BroadcastOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    const ShapeRef shape = op.getInput().getType().getShape();
    Axes kept;
    for (auto [size, axis] : llvm::zip_equal(shape, op.getAxes()))
      if (size == ct.shape()[axis]) kept.push_back(axis);
    const Val sum = t.b.reduce(ir::Combiner::add, ct, ir::otherAxes(ct.rank(), kept));
    const Axes order = llvm::map_to_vector<4>(kept, [&](int64_t axis) -> int64_t {
      return llvm::count_if(kept, [&](int64_t other) { return other < axis; });
    });
    t.add(op.getInput(), t.b.reshape(t.b.transpose(sum, order), shape));
  }
  static Val batch(Batch& v, Op op) {
    return v.b.broadcast(v(op.getInput()), v.shapeOf(op), prepend(0, shifted(op.getAxes())));
  }
};

struct ReshapeRules : Linear {
  using Op = ir::ReshapeOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    t.add(op.getInput(), t.b.reshape(ct, op.getInput().getType().getShape()));
  }
  static Val batch(Batch& v, Op op) { return v.b.reshape(v(op.getInput()), v.shapeOf(op)); }
};

struct TransposeRules : Linear {
  using Op = ir::TransposeOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    t.add(op.getInput(), t.b.transpose(ct, inverse(op.getPermutation())));
  }
  static Val batch(Batch& v, Op op) {
    return v.b.transpose(v(op.getInput()), prepend(0, shifted(op.getPermutation())));
  }
};

struct ReverseRules : Linear {
  using Op = ir::ReverseOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    t.add(op.getInput(), t.b.reverse(ct, op.getAxes()));
  }
  static Val batch(Batch& v, Op op) { return v.b.reverse(v(op.getInput()), shifted(op.getAxes())); }
};

struct SliceRules : Linear {
  using Op = ir::SliceOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    const ShapeRef shape = op.getInput().getType().getShape();
    Axes cut;
    for (const int64_t axis : llvm::seq(ct.rank()))
      if (ct.shape()[axis] != shape[axis]) cut.push_back(axis);
    if (cut.size() == 1) {
      const int64_t axis = cut[0];
      const Dim start = op.getStarts()[axis];
      if (op.getStrides()[axis] == 1 && is_static(Shape{start, ct.shape()[axis], shape[axis]}))
        return t.addPiece(op.getInput(), axis, start.value(), ct);
    }
    t.add(op.getInput(), spreadOut(ct, shape, op.getStarts(), op.getStrides()));
  }
  static Val batch(Batch& v, Op op) {
    return v.b.slice(v(op.getInput()), prepend(Dim(0), op.getStarts()),
                     prepend(v.size, op.getLimits()), prepend(1, op.getStrides()));
  }
};

struct PadRules : Linear {
  using Op = ir::PadOp;

  /// True at the result's elements that come from the input.
  static Val inside(Builder& b, Op op) {
    return b.pad(b.full(op.getInput().getType().withDtype(bool_), 1), b.scalar(bool_, 0),
                 op.getLow(), op.getHigh(), op.getInterior());
  }

  static void transpose(Cotangents& t, Op op, Val ct) {
    Builder& b = t.b;
    if (t.isLinear(op.getFill()))
      t.add(op.getFill(), b.reduce(ir::Combiner::add, select(inside(b, op), ct.like(0), ct),
                                   axisRange(0, ct.shape().size())));

    Shape low;
    Shape high;
    Shape limits;
    Axes strides;
    for (auto [axis, size] : llvm::enumerate(op.getInput().getType().getShape())) {
      strides.push_back(op.getInterior()[axis] + 1);
      // For a symbolic size n the limit is n * stride, so that the strided slice has the size n
      // exactly and not another expression for it.
      limits.push_back(size.is_static() ? ir::dilatedSize(size, strides[axis])
                                        : size * strides[axis]);
      low.push_back(-op.getLow()[axis]);
      high.push_back(limits[axis] - low[axis] - ct.shape()[axis]);
    }
    const Val unpadded = b.pad(ct, b.scalar(ct.dtype(), 0), low, high);
    t.add(op.getInput(), b.slice(unpadded, Shape(limits.size()), limits, strides));
  }

  static Val batch(Batch& v, Op op) {
    Builder& b = v.b;
    const bool fillVaries = v.varies(op.getFill());
    const Val fill = fillVaries ? b.scalar(op.getType().getDtype(), 0) : v.get(op.getFill());
    const Val padded = b.pad(v(op.getInput()), fill, prepend(Dim(0), op.getLow()),
                             prepend(Dim(0), op.getHigh()), prepend(0, op.getInterior()));
    if (!fillVaries) return padded;
    return select(b.broadcastTo(inside(b, op), padded.shape()), padded,
                  b.broadcast(v(op.getFill()), padded.shape(), Axes{0}));
  }
};

struct ConcatenateRules : Linear {
  using Op = ir::ConcatenateOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    const int64_t axis = op.getAxisAttr().getInt();
    Dim start = 0;
    for (const Value input : op.getInputs()) {
      const Dim limit = start + typeOf(input).getShape()[axis];
      if (t.isLinear(input)) t.add(input, t.b.sliceAxis(ct, axis, start, limit));
      start = limit;
    }
  }
  static Val batch(Batch& v, Op op) {
    return v.b.concatenate(v.all(op.getInputs()), op.getAxisAttr().getInt() + 1);
  }
};

struct WindowsRules : Linear {
  using Op = ir::WindowsOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    t.add(op.getInput(), t.b.overlapAdd(ct, op.getInput().getType().getShape(), op.getStrides(),
                                        op.getDilations()));
  }
  static Val batch(Batch& v, Op op) {
    const ShapeRef window = op.getType().getShape().take_back(op.getStrides().size());
    return v.b.reshape(v.b.windows(v(op.getInput()), prepend(Dim(1), window),
                                   prepend(1, op.getStrides()), prepend(1, op.getDilations())),
                       v.shapeOf(op));
  }
};

struct OverlapAddRules : Linear {
  using Op = ir::OverlapAddOp;

  static void transpose(Cotangents& t, Op op, Val ct) {
    const ShapeRef window = op.getInput().getType().getShape().take_back(op.getStrides().size());
    t.add(op.getInput(), t.b.windows(ct, window, op.getStrides(), op.getDilations()));
  }
  static Val batch(Batch& v, Op op) {
    Shape windows = v.shapeOf(op.getInput());
    windows.insert(windows.begin() + 1 + op.getType().getRank(), 1);
    return v.b.overlapAdd(v.b.reshape(v(op.getInput()), windows), v.shapeOf(op),
                          prepend(1, op.getStrides()), prepend(1, op.getDilations()));
  }
};

} // namespace

void loadLayoutRules(mlir::MLIRContext* context) {
  attachRules<BroadcastRules, ReshapeRules, TransposeRules, ReverseRules, SliceRules, PadRules,
              ConcatenateRules, WindowsRules, OverlapAddRules>(context);
}

} // namespace top::transforms
