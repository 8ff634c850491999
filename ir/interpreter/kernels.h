// The meaning of each op from arrays to arrays, apart from those in pointwise.h.
#pragma once

#include "interpreter/view.h"

#include <top/signature.h>

namespace top::ir::interpreter {

/// One run of an op. Its first result has at least one element.
struct Call {
  std::span<const Buffer> operands;
  const Spec& result;
  const Bindings& bindings;
};

using Buffers = std::vector<Buffer>;

// layout.cpp
Buffer run(IotaOp op, const Call& call);
Buffer run(SizeOp op, const Call& call);
Buffer run(BarrierOp op, const Call& call);
Buffer run(DistributeOp op, const Call& call);
Buffer run(BroadcastOp op, const Call& call);
Buffer run(ReshapeOp op, const Call& call);
Buffer run(TransposeOp op, const Call& call);
Buffer run(ReverseOp op, const Call& call);
Buffer run(SliceOp op, const Call& call);
Buffer run(PadOp op, const Call& call);
Buffer run(ConcatenateOp op, const Call& call);
Buffer run(WindowsOp op, const Call& call);

// indexing.cpp
Buffer run(DynamicSliceOp op, const Call& call);
Buffer run(DynamicUpdateSliceOp op, const Call& call);
Buffer run(GatherOp op, const Call& call);
Buffer run(ScatterOp op, const Call& call);
Buffers run(ScatterWithOp op, const Call& call);

// reductions.cpp
Buffer run(OverlapAddOp op, const Call& call);
Buffer run(ReduceOp op, const Call& call);
Buffer run(CumulativeOp op, const Call& call);
Buffers run(ReduceWithOp op, const Call& call);
Buffers run(SortOp op, const Call& call);
Buffers run(TopKOp op, const Call& call);
/// `initial`, with `values[sources[i]]` combined into its element `targets[i]` for each i in turn.
Buffer combineInto(const Buffer& initial, const Positions& targets, Combiner combiner,
                   const Buffer& values, const Positions& sources);

// quantized.cpp
/// To or from a block type.
Buffer run(BitcastOp op, const Call& call);
Buffer run(QuantizeOp op, const Call& call);
Buffer run(DequantizeOp op, const Call& call);
Buffer run(QuantizedDotOp op, const Call& call);

// linalg.cpp and fft.cpp
Buffer run(DotOp op, const Call& call);
Buffer run(ConvolutionOp op, const Call& call);
Buffer run(CholeskyOp op, const Call& call);
Buffer run(TriangularSolveOp op, const Call& call);
Buffer run(FftOp op, const Call& call);

// factorizations.cpp, whose ops with several results also run on empty arrays.
Buffers run(LuOp op, const Call& call);
Buffers run(QrOp op, const Call& call);
Buffers run(HouseholderOp op, const Call& call);
Buffers run(EighOp op, const Call& call);
Buffers run(SvdOp op, const Call& call);
Buffer run(DiagonalSylvesterOp op, const Call& call);

// schur.cpp, likewise.
Buffers run(SchurOp op, const Call& call);
Buffers run(EigOp op, const Call& call);

} // namespace top::ir::interpreter
