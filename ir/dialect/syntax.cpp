// The text of ops with regions, and the custom directives of the others.
#include "dialect/syntax.h"

#include "dialect/inference.h"

namespace top::ir {
namespace {

using mlir::failure;
using mlir::OpAsmParser;
using mlir::OpAsmPrinter;
using mlir::OperationState;
using mlir::ParseResult;
using mlir::success;
using Arguments = llvm::SmallVector<OpAsmParser::Argument>;

/// Reads `(%argument = %operand : type, ...)`. Each argument gets its operand's type.
ParseResult parseBound(OpAsmParser& parser, Arguments& arguments, OperationState& state) {
  return parser.parseCommaSeparatedList(OpAsmParser::Delimiter::Paren, [&] {
    OpAsmParser::Argument& argument = arguments.emplace_back();
    OpAsmParser::UnresolvedOperand operand;
    return failure(parser.parseArgument(argument) || parser.parseEqual() ||
                   parser.parseOperand(operand) || parser.parseColon() ||
                   parseOneType(parser, argument.type) ||
                   parser.resolveOperand(operand, argument.type, state.operands));
  });
}

void printBound(OpAsmPrinter& printer, mlir::ValueRange arguments, mlir::ValueRange operands) {
  printer << '(';
  llvm::interleaveComma(llvm::zip(arguments, operands), printer, [&](auto pair) {
    auto [argument, operand] = pair;
    printer << argument << " = " << operand << " : " << show(operand.getType());
  });
  printer << ')';
}

ParseResult parseResults(OpAsmParser& parser, OperationState& state) {
  if (failed(parser.parseOptionalArrow())) return success();
  return parseTypes(parser, state.types);
}

void printResults(OpAsmPrinter& printer, mlir::Operation* op) {
  if (op->getNumResults() == 0) return;
  printer << " -> ";
  printTypes(printer, op, op->getResultTypes());
}

} // namespace

ParseResult parseBody(OpAsmParser& parser, mlir::Region& body) {
  Arguments arguments;
  const auto parseArgument = [&] {
    OpAsmParser::Argument& argument = arguments.emplace_back();
    return failure(parser.parseArgument(argument) || parser.parseColon() ||
                   parseOneType(parser, argument.type));
  };
  return failure(parser.parseCommaSeparatedList(OpAsmParser::Delimiter::Paren, parseArgument) ||
                 parser.parseRegion(body, arguments));
}

void printBody(OpAsmPrinter& printer, mlir::Operation*, mlir::Region& body) {
  printer << '(';
  llvm::interleaveComma(body.getArguments(), printer, [&](mlir::Value argument) {
    printer << argument << ": " << show(argument.getType());
  });
  printer << ") ";
  printer.printRegion(body, /*printEntryBlockArgs=*/false);
}

ParseResult parseBatchAxes(OpAsmParser& parser, mlir::DenseI64ArrayAttr& lhs,
                           mlir::DenseI64ArrayAttr& rhs) {
  if (failed(parser.parseOptionalKeyword("batch"))) {
    lhs = rhs = parser.getBuilder().getDenseI64ArrayAttr({});
    return success();
  }
  return failure(parser.parseCustomAttributeWithFallback(lhs) || parser.parseKeyword("with") ||
                 parser.parseCustomAttributeWithFallback(rhs));
}

void printBatchAxes(OpAsmPrinter& printer, mlir::Operation*, mlir::DenseI64ArrayAttr lhs,
                    mlir::DenseI64ArrayAttr rhs) {
  if (!lhs.empty())
    printer << " batch " << show(lhs.asArrayRef()) << " with " << show(rhs.asArrayRef());
}

// One type stands for all the operands, and for the result too unless an arrow follows.
ParseResult parseElementwiseTypes(OpAsmParser& parser,
                                  llvm::ArrayRef<OpAsmParser::UnresolvedOperand> inputs,
                                  llvm::SmallVectorImpl<mlir::Type>& inputTypes,
                                  mlir::Type& resultType) {
  if (parseTypes(parser, inputTypes)) return failure();
  if (inputTypes.empty())
    return parser.emitError(parser.getCurrentLocation(), "expected a type such as f32[2,3]");
  resultType = inputTypes.back();
  if (inputTypes.size() == 1) inputTypes.assign(inputs.size(), resultType);
  return failure(succeeded(parser.parseOptionalArrow()) && parseOneType(parser, resultType));
}

void printElementwiseTypes(OpAsmPrinter& printer, mlir::Operation* op, mlir::ValueRange,
                           mlir::TypeRange inputTypes, mlir::Type resultType) {
  printTypes(printer, op, llvm::all_equal(inputTypes) ? inputTypes.take_front() : inputTypes);
  if (inputTypes.empty() || resultType != inputTypes.back()) printer << " -> " << show(resultType);
}

// top.scan n reverse carry(%sum = %zero : f32[]) over(%x = %xs : f32[n]) -> f32[], f32[n] {...}
ParseResult ScanOp::parse(OpAsmParser& parser, OperationState& result) {
  mlir::Builder& builder = parser.getBuilder();
  auto& properties = result.getOrAddProperties<Properties>();
  if (parser.parseCustomAttributeWithFallback(properties.length)) return failure();
  if (succeeded(parser.parseOptionalKeyword("reverse"))) properties.reverse = builder.getUnitAttr();

  Arguments arguments;
  if (succeeded(parser.parseOptionalKeyword("carry")) && parseBound(parser, arguments, result))
    return failure();
  const size_t carries = arguments.size();
  properties.num_carries = builder.getI64IntegerAttr(static_cast<int64_t>(carries));
  if (succeeded(parser.parseOptionalKeyword("over")) && parseBound(parser, arguments, result))
    return failure();
  for (OpAsmParser::Argument& slice : llvm::drop_begin(arguments, carries)) {
    const auto array = llvm::dyn_cast<ArrayType>(slice.type);
    if (!array || array.getRank() == 0)
      return parser.emitError(slice.ssaName.location)
             << "scan: " << show(slice.type) << " has no axis to step over";
    slice.type = array.withShape(array.getShape().drop_front());
  }
  return failure(parseResults(parser, result) ||
                 parser.parseOptionalAttrDictWithKeyword(result.attributes) ||
                 parser.parseRegion(*result.addRegion(), arguments));
}

void ScanOp::print(OpAsmPrinter& p) {
  p << ' ' << show(getLength()) << (getReverse() ? " reverse" : "");
  if (!getInits().empty()) printBound(p << " carry", getCarryArgs(), getInits());
  if (!getXs().empty()) printBound(p << " over", getSliceArgs(), getXs());
  printResults(p, *this);
  p.printOptionalAttrDictWithKeyword((*this)->getAttrs(), getAttributeNames());
  (p << ' ').printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

// top.while (%x = %init : f32[]) {...} do (%x: f32[]) {...}
ParseResult WhileOp::parse(OpAsmParser& parser, OperationState& result) {
  Arguments arguments;
  if (parseBound(parser, arguments, result)) return failure();
  for (const OpAsmParser::Argument& argument : arguments) result.addTypes(argument.type);
  return failure(parser.parseOptionalAttrDictWithKeyword(result.attributes) ||
                 parser.parseRegion(*result.addRegion(), arguments) || parser.parseKeyword("do") ||
                 parseBody(parser, *result.addRegion()));
}

void WhileOp::print(OpAsmPrinter& p) {
  printBound(p << ' ', getTest().getArguments(), getInits());
  p.printOptionalAttrDictWithKeyword((*this)->getAttrs());
  (p << ' ').printRegion(getTest(), /*printEntryBlockArgs=*/false);
  printBody(p << " do ", *this, getBody());
}

// top.cond %index : bool[] -> f32[] case 0 {...} case 1 {...}
ParseResult CondOp::parse(OpAsmParser& parser, OperationState& result) {
  OpAsmParser::UnresolvedOperand index;
  mlir::Type type;
  if (parser.parseOperand(index) || parser.parseColon() || parseOneType(parser, type) ||
      parser.resolveOperand(index, type, result.operands) || parseResults(parser, result) ||
      parser.parseOptionalAttrDictWithKeyword(result.attributes))
    return failure();
  while (succeeded(parser.parseOptionalKeyword("case"))) {
    const llvm::SMLoc where = parser.getCurrentLocation();
    size_t number = 0;
    if (parser.parseInteger(number)) return failure();
    if (number != result.regions.size())
      return parser.emitError(where) << "cond: expected case " << result.regions.size();
    if (parser.parseRegion(*result.addRegion())) return failure();
  }
  return success();
}

void CondOp::print(OpAsmPrinter& p) {
  p << ' ' << getIndex() << " : " << show(getIndex().getType());
  printResults(p, *this);
  p.printOptionalAttrDictWithKeyword((*this)->getAttrs());
  for (auto [number, branch] : llvm::enumerate(getBranches()))
    (p << " case " << number << ' ').printRegion(branch);
}

} // namespace top::ir
