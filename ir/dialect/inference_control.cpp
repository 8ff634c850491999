// The type rules of control flow.
#include "dialect/inference.h"

namespace top::ir {

using enum ErrorKind;

llvm::SmallVector<mlir::Type> Inference::scanArguments(Types inits, Types xs, Dim length) {
  if (!mayBeOrdered(0, length)) reject(invalid_argument, "the length {} is negative", length);
  llvm::SmallVector<mlir::Type> arguments(inits);
  for (const mlir::Type type : xs) {
    const ArrayType x = anyArray(type);
    if (x.getRank() == 0) reject(rank_mismatch, "{} has no axis to step over", x);
    if (x.getShape().front() != length)
      reject(shape_mismatch, "cannot take {} steps over {}", length, x);
    arguments.push_back(is_quantized(x.getDtype()) ? shaped(x, x.getShape().drop_front())
                                                   : x.withShape(x.getShape().drop_front()));
  }
  return arguments;
}

llvm::SmallVector<mlir::Type> Inference::scanResults(Types inits, Types yielded, Dim length) {
  if (yielded.size() < inits.size())
    reject(invalid_argument, "the body must yield the carries {} first, but yields {}", inits,
           yielded);
  expectTypes("yielded carry", yielded.take_front(inits.size()), inits);
  llvm::SmallVector<mlir::Type> results(inits);
  for (const mlir::Type y : yielded.drop_front(inits.size())) {
    Shape shape{length};
    llvm::append_range(shape, anyArray(y).getShape());
    results.push_back(shaped(anyArray(y), shape));
  }
  return results;
}

void Inference::expectBranches(ArrayType index, size_t count) const {
  if (index.getRank() != 0) reject(rank_mismatch, "the index must be a scalar, but is {}", index);
  if (index.getDtype() != bool_ && index.getDtype() != i32)
    reject(dtype_mismatch, "the index must be bool[] or i32[], but is {}", index);
  if (index.getDtype() == bool_ && count != 2)
    reject(invalid_argument, "a bool chooses between 2 branches, but got {}", count);
  if (count == 0) reject(invalid_argument, "needs at least one branch");
}

} // namespace top::ir
