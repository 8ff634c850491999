// Folders: rewrites that need no new op, and change no bit of any result.
#include "dialect/hooks.h"

namespace top::ir {

using mlir::OpFoldResult;

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }
OpFoldResult SizeOp::fold(FoldAdaptor) { return {}; }
OpFoldResult ConvertOp::fold(FoldAdaptor) { return {}; }
OpFoldResult BitcastOp::fold(FoldAdaptor) { return {}; }
OpFoldResult BroadcastOp::fold(FoldAdaptor) { return {}; }
OpFoldResult ReshapeOp::fold(FoldAdaptor) { return {}; }
OpFoldResult TransposeOp::fold(FoldAdaptor) { return {}; }
OpFoldResult ReverseOp::fold(FoldAdaptor) { return {}; }
OpFoldResult SliceOp::fold(FoldAdaptor) { return {}; }
OpFoldResult PadOp::fold(FoldAdaptor) { return {}; }
OpFoldResult ConcatenateOp::fold(FoldAdaptor) { return {}; }
OpFoldResult ReduceOp::fold(FoldAdaptor) { return {}; }
OpFoldResult foldElementwise(mlir::Operation*, llvm::ArrayRef<mlir::Attribute>) { return {}; }

} // namespace top::ir
