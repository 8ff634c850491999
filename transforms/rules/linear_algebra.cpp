// The rules of contractions, convolutions and Fourier transforms.
#include "rules/rules.h"

namespace top::transforms {
namespace {

Val swapAxes(Val x, int64_t first, int64_t second) {
  Axes order = axisRange(0, x.shape().size());
  std::swap(order[first], order[second]);
  return x.builder().transpose(x, order);
}

/// Moves the batch of `x` next to the example's `axis`, and makes the two one.
Val mergeBatch(Val x, int64_t axis) {
  Shape shape = x.shape().drop_front().vec();
  shape[axis] *= x.shape()[0];
  return x.builder().reshape(x.builder().moveAxis(x, 0, axis), shape);
}

/// Undoes `mergeBatch` for a result whose examples have the shape of `like`.
Val splitBatch(Batch& v, Val x, int64_t axis, Value like) {
  Shape shape = typeOf(like).getShape().vec();
  shape.insert(shape.begin() + axis, v.size);
  return v.b.moveAxis(v.b.reshape(x, shape), axis, 0);
}

struct DotRules : Bilinear {
  using Op = ir::DotOp;

  /// The axes of one operand, by their roles.
  struct Side {
    Axes batch, contracting, free;

    Side(Value operand, AxesRef batch, AxesRef contracting)
        : batch(batch), contracting(contracting),
          free(ir::otherAxes(typeOf(operand).getRank(), batch, contracting)) {}

    /// The contracting axes, ordered as their partners lie in the other operand.
    [[nodiscard]] Axes contractingAsIn(const Side& other) const {
      std::map<int64_t, int64_t> byPartner;
      for (auto [own, partner] : llvm::zip_equal(contracting, other.contracting))
        byPartner[partner] = own;
      return llvm::to_vector<4>(llvm::make_second_range(byPartner));
    }
  };

  static std::pair<Side, Side> sidesOf(Op op) {
    return {{op.getLhs(), op.getLhsBatch(), op.getLhsContracting()},
            {op.getRhs(), op.getRhsBatch(), op.getRhsContracting()}};
  }

  static void transpose(Cotangents& t, Op op, Val ct) {
    if (t.isLinear(op.getLhs()) && t.isLinear(op.getRhs())) failNotLinear(op);
    Builder& b = t.b;
    const auto [lhs, rhs] = sidesOf(op);
    const Axes batch = axisRange(0, lhs.batch.size());
    if (t.isLinear(op.getLhs())) {
      const ir::DotAxes axes{axisRange(ct.rank() - std::ssize(rhs.free), rhs.free.size()), rhs.free,
                             batch, rhs.batch};
      const Val sum =
          t.contract(ct, b(op.getRhs()), [&](Val c, Val y) { return b.dot(c, y, axes); });
      const Axes order = joinAxes({lhs.batch, lhs.free, lhs.contractingAsIn(rhs)});
      t.add(op.getLhs(), b.transpose(sum, inverse(order)));
    } else {
      const ir::DotAxes axes{lhs.free, axisRange(std::ssize(batch), lhs.free.size()), lhs.batch,
                             batch};
      const Val sum =
          t.contract(ct, b(op.getLhs()), [&](Val c, Val x) { return b.dot(x, c, axes); });
      const Axes order = joinAxes({rhs.batch, rhs.contractingAsIn(lhs), rhs.free});
      t.add(op.getRhs(), b.transpose(sum, inverse(order)));
    }
  }

  static Val batch(Batch& v, Op op) {
    Builder& b = v.b;
    const auto [lhs, rhs] = sidesOf(op);
    const Val x = v.get(op.getLhs());
    const Val y = v.get(op.getRhs());
    const int64_t batchRank = std::ssize(lhs.batch);
    if (!v.varies(op.getRhs()))
      return b.moveAxis(
          b.dot(x, y, {shifted(lhs.contracting), rhs.contracting, shifted(lhs.batch), rhs.batch}),
          batchRank, 0);
    if (v.varies(op.getLhs()))
      return b.dot(x, y,
                   {shifted(lhs.contracting), shifted(rhs.contracting),
                    prepend(0, shifted(lhs.batch)), prepend(0, shifted(rhs.batch))});
    // A matrix times a batch of vectors needs no transpose if the vectors go first.
    if (rhs.free.empty())
      return b.moveAxis(
          b.dot(y, x, {shifted(rhs.contracting), lhs.contracting, shifted(rhs.batch), lhs.batch}),
          batchRank, 0);
    return b.moveAxis(
        b.dot(x, y, {lhs.contracting, shifted(rhs.contracting), lhs.batch, shifted(rhs.batch)}),
        batchRank + std::ssize(lhs.free), 0);
  }
};

struct ConvolutionRules : Bilinear {
  using Op = ir::ConvolutionOp;

  /// The cotangent, spread out by the strides, convolved with the mirrored kernel.
  static Val transposeInput(Op op, Val ct, Val kernel) {
    Builder& b = ct.builder();
    const size_t spaceRank = op.getStrides().size();
    Shape low(ct.rank());
    Shape high(ct.rank());
    Axes interior(ct.rank());
    for (size_t i = 0; i < spaceRank; ++i) {
      interior[i + 2] = op.getStrides()[i] - 1;
      low[i + 2] = (kernel.shape()[i + 1] - 1) * op.getDilations()[i];
      high[i + 2] = op.getInput().getType().getShape()[i + 2] -
                    ir::spreadSize(ct.shape()[i + 2], interior[i + 2]);
    }
    const Val mirrored =
        swapAxes(b.reverse(kernel, axisRange(1, spaceRank)), ct.rank() - 2, ct.rank() - 1);
    return b.convolution(b.pad(ct, b.scalar(ct.dtype(), 0), low, high, interior), mirrored,
                         Axes(spaceRank, 1), op.getDilations());
  }

  /// The input convolved with the cotangent, with the batch as the channels.
  static Val transposeKernel(Op op, Val ct, Val input) {
    Builder& b = ct.builder();
    const int64_t last = ct.rank() - 1;
    Shape unused(ct.rank());
    for (size_t i = 0; i < op.getStrides().size(); ++i)
      unused[i + 2] = ir::dilatedSize(ct.shape()[i + 2], op.getStrides()[i]) +
                      (op.getKernel().getType().getShape()[i + 1] - 1) * op.getDilations()[i] -
                      input.shape()[i + 2];
    const Val used = b.pad(input, b.scalar(ct.dtype(), 0), Shape(ct.rank()), unused);
    const Val byChannel = swapAxes(used, 1, last);
    return b.moveAxis(
        b.convolution(byChannel, b.moveAxis(ct, 1, last - 1), op.getDilations(), op.getStrides()),
        1, last - 1);
  }

  static void transpose(Cotangents& t, Op op, Val ct) {
    const Val input = t.b(op.getInput());
    const Val kernel = t.b(op.getKernel());
    if (t.isLinear(input) && t.isLinear(kernel)) failNotLinear(op);
    if (isEmpty(input.getType()) || isEmpty(kernel.getType())) return;
    if (t.isLinear(input))
      t.add(input, t.contract(ct, kernel, [&](Val c, Val k) { return transposeInput(op, c, k); }));
    else
      t.add(kernel, t.contract(ct, input, [&](Val c, Val x) { return transposeKernel(op, c, x); }));
  }

  /// The examples become more groups, more of the batch, or more output channels.
  static Val batch(Batch& v, Op op) {
    const bool inputVaries = v.varies(op.getInput());
    const bool kernelVaries = v.varies(op.getKernel());
    int64_t axis = 1;
    if (kernelVaries) axis = inputVaries ? 0 : op.getType().getRank() - 1;
    const auto merged = [&](Value x) { return v.varies(x) ? mergeBatch(v(x), axis) : v.get(x); };
    const Val input = merged(op.getInput());
    return splitBatch(
        v, v.b.convolution(input, merged(op.getKernel()), op.getStrides(), op.getDilations()), axis,
        op);
  }
};

struct FftRules : Linear {
  using Op = ir::FftOp;

  static Dim signalLength(Op op) {
    const bool fromSpectrum = op.getKind() == ir::FftKind::irfft;
    return (fromSpectrum ? op.getType() : op.getInput().getType()).getShape().back();
  }

  static void transpose(Cotangents& t, Op op, Val ct) {
    Builder& b = t.b;
    const Dim length = signalLength(op);
    const int64_t last = ct.rank() - 1;
    if (op.getKind() == ir::FftKind::rfft) {
      const Val whole = padAxis(ct, b.scalar(ct.dtype(), 0), last, 0, length - ct.shape().back());
      return t.add(op.getInput(), real(b.fft(ir::FftKind::fft, whole, length)));
    }
    // The matrix of a complex transform is symmetric.
    if (op.getKind() != ir::FftKind::irfft)
      return t.add(op.getInput(), b.fft(op.getKind(), ct, length));

    // Each frequency also stands for its negative, except those that are their own.
    const Val spectrum = conj(b.fft(ir::FftKind::rfft, ct, length));
    const Val frequency = b.iota(i64, spectrum.shape(), last);
    const Val alone = isZero(frequency) | eq(frequency + frequency, b.size(length));
    const Val count = b.convert(select(alone, frequency.like(1), frequency.like(2)), ct.dtype());
    t.add(op.getInput(), spectrum * as(spectrum, count / b.size(length, ct.dtype())));
  }

  static Val batch(Batch& v, Op op) {
    return v.b.fft(op.getKind(), v(op.getInput()), signalLength(op));
  }
};

} // namespace

void loadLinearAlgebraRules(mlir::MLIRContext* context) {
  attachRules<DotRules, ConvolutionRules, FftRules>(context);
}

} // namespace top::transforms
