// StableHLO has no ops for these. Eliminations and reflections become loops, which run anywhere.
// The others become the calls of LAPACK that JAX prints on a CPU.
#include "stablehlo/export/export.h"
#include "stablehlo/support.h"

#include <top/ir/matrices.h>

#include <fmt/ranges.h>

namespace top::ir::hlo {
namespace {

using namespace matrices;

std::string routineName(DType dtype, const char* real, const char* complex) {
  const size_t kind = (is_complex(dtype) ? 2 : 0) + (real_dtype(dtype) == f64 ? 1 : 0);
  return fmt::format("lapack_{}{}_ffi", "sdcz"[kind], is_complex(dtype) ? complex : real);
}

/// The results of the call but its last, `info`, and NaN wherever that is not 0.
Values callLapack(const std::string& name, const std::string& config, Val input,
                  llvm::SmallVector<mlir::Type> types) {
  Builder& b = input.builder();
  for (mlir::Type& type : types)
    if (auto array = llvm::cast<ArrayType>(type); itemsize(array.getDtype()) < 4)
      type = array.withDtype(f32);
  types.push_back(b.arrayType(i32, batched(input, {})));
  Values results = b.hostCall(name, config, input, types, /*pure=*/true);
  const Val info = b(results.pop_back_val());
  for (mlir::Value& result : results)
    if (is_inexact(b(result).dtype())) result = notANumberUnless(eq(info, info.like(0)), b(result));
  return results;
}

/// One array of eigenvalues, or for a real matrix their real and imaginary parts.
llvm::SmallVector<mlir::Type> eigenvalueTypes(Val input) {
  return llvm::SmallVector<mlir::Type>(is_complex(input.dtype()) ? 1 : 2,
                                       input.type().withShape(input.shape().drop_back()));
}

char jobFor(mlir::Value vectors) { return vectors.use_empty() ? 'N' : 'V'; }

Values lowerEig(EigOp op, Val input) {
  auto types = eigenvalueTypes(input);
  types.append(2, op.getRight().getType());
  Values results = callLapack(routineName(input.dtype(), "geev", "geev"),
                              fmt::format("compute_left = {:d} : ui8, compute_right = {:d} : ui8",
                                          jobFor(op.getLeft()), jobFor(op.getRight())),
                              input, types);
  if (is_complex(input.dtype())) return results;
  return {input.builder().apply(Elementwise::complex, {results[0], results[1]}), results[2],
          results[3]};
}

Values lowerSchur(SchurOp op, Val input) {
  Builder& b = input.builder();
  llvm::SmallVector<mlir::Type> types(2, input.type());
  types.append(eigenvalueTypes(input));
  types.push_back(b.arrayType(i32, batched(input, {})));
  // JAX's call does not keep what is not finite from LAPACK.
  const Val finite = allFinite(input);
  const Values results =
      callLapack(routineName(input.dtype(), "gees", "gees"),
                 fmt::format("mode = {:d} : ui8, sort = {:d} : ui8", jobFor(op.getZ()), 'N'),
                 zeroUnless(alongBatch(finite, input), input), types);
  return {notANumberUnless(finite, b(results[0])), notANumberUnless(finite, b(results[1]))};
}

Values lowerWide(mlir::Operation* op, Val input) {
  if (llvm::isa<LuOp>(op)) return llvm::to_vector_of<mlir::Value>(eliminate(input));
  if (auto qr = llvm::dyn_cast<QrOp>(op))
    return llvm::to_vector_of<mlir::Value>(
        qrByReflections(input, qr.getQ().getType().getShape().back()));
  if (auto householder = llvm::dyn_cast<HouseholderOp>(op))
    return llvm::to_vector_of<mlir::Value>(reflect(input, householder.getForm()));
  if (auto eig = llvm::dyn_cast<EigOp>(op)) return lowerEig(eig, input);
  if (auto schur = llvm::dyn_cast<SchurOp>(op)) return lowerSchur(schur, input);
  if (auto eigh = llvm::dyn_cast<EighOp>(op)) {
    const Values results =
        callLapack(routineName(input.dtype(), "syevd", "heevd"), "mode = 86 : ui8, uplo = 76 : ui8",
                   input, {input.type(), eigh.getValues().getType()});
    return {results[1], results[0]};
  }
  auto svd = llvm::cast<SvdOp>(op);
  const Values results =
      callLapack(routineName(input.dtype(), "gesdd", "gesdd"),
                 fmt::format("mode = {:d} : ui8", svd.getFull() ? 'A' : 'S'), input,
                 {input.type(), svd.getS().getType(), svd.getU().getType(), svd.getVh().getType()});
  return {results[2], results[1], results[3]};
}

} // namespace

Values lowerFactorization(Builder& b, mlir::Operation* op) {
  const Val input = b(op->getOperand(0));
  if (llvm::is_contained(input.shape(), Dim(0))) return factorsOfEmpty(b, op);
  Values results = lowerWide(op, itemsize(input.dtype()) < 4 ? b.convert(input, f32) : input);
  for (auto [result, old] : llvm::zip_equal(results, op->getResults()))
    result = b.convert(result, typeOf(old).getDtype());
  return results;
}

std::string lapackAttributes(HostCallOp call) {
  const int64_t batchRank = typeOf(call.getOperand(0)).getRank() - 2;
  // Axes go from the nearest to the farthest, and matrices are in column-major order.
  const auto layout = [&](mlir::Type type) {
    const int64_t rank = llvm::cast<ArrayType>(type).getRank();
    Axes order = llvm::to_vector<4>(llvm::reverse(llvm::seq(rank)));
    if (rank == batchRank + 2) std::swap(order[0], order[1]);
    return fmt::format("dense<{}> : tensor<{}xindex>",
                       rank == 0 ? "" : fmt::format("[{}]", fmt::join(order, ", ")), rank);
  };
  std::string operands = layout(call.getOperand(0).getType());
  std::string shapes;
  if (!typeOf(call.getOperand(0)).isStatic()) {
    const int64_t count = call.getNumResults();
    for (int64_t i = 0; i < count; ++i) operands += ", dense<0> : tensor<1xindex>";
    shapes = fmt::format("indices_of_shape_operands = dense<[{}]> : tensor<{}xi64>, ",
                         fmt::join(axesBetween(1, count + 1), ", "), count);
  }
  return fmt::format(
      "backend_config = \"\", {}mhlo.backend_config = {{{}}}, operand_layouts = [{}], "
      "result_layouts = [{}]",
      shapes, call.getConfig().str(), operands,
      fmt::join(llvm::map_to_vector(call.getResultTypes(), layout), ", "));
}

} // namespace top::ir::hlo
