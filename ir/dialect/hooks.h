// What the generated code calls. It takes long to compile, so it includes nothing else.
#pragma once

#include <top/ir/ops.h>

namespace top::ir {

void addInterfacesTo(TopDialect& dialect);

mlir::LogicalResult verifyOp(mlir::Operation* op);
mlir::OpFoldResult foldElementwise(mlir::Operation* op, llvm::ArrayRef<mlir::Attribute> operands);

mlir::ParseResult parseTypes(mlir::AsmParser& parser, llvm::SmallVectorImpl<mlir::Type>& types);
void printTypes(mlir::AsmPrinter& printer, mlir::Operation* op, mlir::TypeRange types);

mlir::ParseResult parseBody(mlir::OpAsmParser& parser, mlir::Region& body);
void printBody(mlir::OpAsmPrinter& printer, mlir::Operation* op, mlir::Region& body);

mlir::ParseResult parseBatchAxes(mlir::OpAsmParser& parser, mlir::DenseI64ArrayAttr& lhs,
                                 mlir::DenseI64ArrayAttr& rhs);
void printBatchAxes(mlir::OpAsmPrinter& printer, mlir::Operation* op, mlir::DenseI64ArrayAttr lhs,
                    mlir::DenseI64ArrayAttr rhs);

mlir::ParseResult parseElementwiseTypes(mlir::OpAsmParser& parser,
                                        llvm::ArrayRef<mlir::OpAsmParser::UnresolvedOperand> inputs,
                                        llvm::SmallVectorImpl<mlir::Type>& inputTypes,
                                        mlir::Type& resultType);
void printElementwiseTypes(mlir::OpAsmPrinter& printer, mlir::Operation* op,
                           mlir::ValueRange inputs, mlir::TypeRange inputTypes,
                           mlir::Type resultType);

} // namespace top::ir
