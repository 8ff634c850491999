// The dialect's types and attributes, and their text.
#include "dialect/inference.h"
#include "dialect/syntax.h"

#include <mlir/IR/DialectImplementation.h>

#define GET_TYPEDEF_CLASSES
#include <top/ir/types.cpp.inc>
#define GET_ATTRDEF_CLASSES
#include <top/ir/attributes.cpp.inc>

namespace top::ir {
namespace {

using mlir::AsmParser;
using mlir::AsmPrinter;
using mlir::ParseResult;

constexpr std::array<llvm::StringLiteral, 5> indexingFields{"window", "collapsed", "operand_batch",
                                                            "index_batch", "indexed"};

/// Spells out the tokens of a size, in which operands and operators alternate, for `Dim::parse`.
ParseResult readDim(AsmParser& parser, std::string& text) {
  const auto accept = [&](ParseResult found, const char* spelling) {
    if (succeeded(found)) text += spelling;
    return succeeded(found);
  };
  for (int depth = 0;;) {
    llvm::StringRef word;
    std::string name;
    llvm::APInt integer;
    if (accept(parser.parseOptionalMinus(), "-")) continue;
    if (succeeded(parser.parseOptionalKeyword(&word))) text += word;
    if (accept(parser.parseOptionalLParen(), "(")) {
      ++depth;
      continue;
    }
    if (word.empty() && succeeded(parser.parseOptionalString(&name))) {
      text += '\'';
      for (const char c : name) text += {'\\', c};
      text += '\'';
    } else if (word.empty()) {
      if (!parser.parseOptionalInteger(integer).has_value() || integer.getActiveBits() > 63)
        return parser.emitError(parser.getCurrentLocation(), "expected a size, such as 3 or 2*n");
      text += std::to_string(integer.getZExtValue());
    }
    while (depth > 0 && accept(parser.parseOptionalRParen(), ")")) --depth;
    if (!accept(parser.parseOptionalPlus(), "+") && !accept(parser.parseOptionalMinus(), "-") &&
        !accept(parser.parseOptionalStar(), "*") &&
        !accept(parser.parseOptionalKeyword("floordiv"), " floordiv ") &&
        !accept(parser.parseOptionalKeyword("mod"), " mod ") &&
        (depth == 0 || !accept(parser.parseOptionalComma(), ",")))
      return depth == 0 ? mlir::success() : parser.parseRParen();
  }
}

/// Runs `work`, and reports what it throws at `where`.
ParseResult attempt(AsmParser& parser, llvm::SMLoc where, llvm::function_ref<void()> work) {
  try {
    work();
    return mlir::success();
  } catch (const std::exception& error) {
    return parser.emitError(where, error.what());
  }
}

ParseResult parseDim(AsmParser& parser, Dim& dim) {
  const llvm::SMLoc start = parser.getCurrentLocation();
  std::string text;
  if (readDim(parser, text)) return mlir::failure();
  if (int64_t value = 0; llvm::to_integer(text, value, 10)) {
    dim = value;
    return mlir::success();
  }
  return attempt(parser, start, [&] { dim = Dim::parse(text); });
}

ParseResult parseDims(AsmParser& parser, Shape& dims) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                        [&] { return parseDim(parser, dims.emplace_back()); });
}

/// Reads the rest of a type whose first word, at `start`, is `word`.
ParseResult parseTypeAfter(AsmParser& parser, llvm::SMLoc start, llvm::StringRef word,
                           mlir::Type& type) {
  int stacks = 0;
  for (; word == "stack"; ++stacks)
    if (parser.parseLess() || parser.parseKeyword(&word)) return mlir::failure();
  const std::optional<DType> dtype = parse_dtype(word);
  if (!dtype)
    return parser.emitError(start) << "expected a type such as f32[2,3], but got '" << word << "'";
  Shape shape;
  if (parseDims(parser, shape) || attempt(parser, start, [&] { checkSizes(*dtype, shape); }))
    return mlir::failure();
  type = ArrayType::get(parser.getContext(), *dtype, shape);
  for (; stacks > 0; --stacks) {
    if (parser.parseGreater()) return mlir::failure();
    type = StackType::get(parser.getContext(), type);
  }
  return mlir::success();
}

mlir::Type parseBareType(AsmParser& parser) {
  const llvm::SMLoc start = parser.getCurrentLocation();
  llvm::StringRef word;
  if (failed(parser.parseOptionalKeyword(&word))) {
    parser.emitError(start, "expected a type such as f32[2,3]");
    return {};
  }
  mlir::Type type;
  return parseTypeAfter(parser, start, word, type) ? mlir::Type() : type;
}

} // namespace

void TopDialect::registerTypesAndAttributes() {
  addTypes<ArrayType, StackType>();
  addAttributes<DimAttr, DimsAttr, IndexingAttr>();
}

mlir::Type TopDialect::parseType(mlir::DialectAsmParser& parser) const {
  return parseBareType(parser);
}
void TopDialect::printType(mlir::Type type, mlir::DialectAsmPrinter& printer) const {
  printer << show(type);
}

mlir::Type ArrayType::parse(AsmParser& odsParser) { return parseBareType(odsParser); }
void ArrayType::print(AsmPrinter& odsPrinter) const { odsPrinter << show(*this); }
mlir::Type StackType::parse(AsmParser& odsParser) { return parseBareType(odsParser); }
void StackType::print(AsmPrinter& odsPrinter) const { odsPrinter << show(*this); }

ParseResult parseOneType(AsmParser& parser, mlir::Type& type) {
  type = parseBareType(parser);
  return mlir::success(static_cast<bool>(type));
}

ParseResult parseTypes(AsmParser& parser, llvm::SmallVectorImpl<mlir::Type>& types) {
  const llvm::SMLoc start = parser.getCurrentLocation();
  llvm::StringRef word;
  if (failed(parser.parseOptionalKeyword(&word))) return mlir::success();
  if (parseTypeAfter(parser, start, word, types.emplace_back())) return mlir::failure();
  while (succeeded(parser.parseOptionalComma()))
    if (parseOneType(parser, types.emplace_back())) return mlir::failure();
  return mlir::success();
}

void printTypes(AsmPrinter& printer, mlir::Operation*, mlir::TypeRange types) {
  llvm::interleaveComma(types, printer, [&](mlir::Type type) { printer << show(type); });
}

mlir::Attribute DimAttr::parse(AsmParser& odsParser, mlir::Type) {
  const bool bracketed = succeeded(odsParser.parseOptionalLess());
  Dim value;
  if (parseDim(odsParser, value) || (bracketed && odsParser.parseGreater())) return {};
  return get(odsParser.getContext(), value);
}

void DimAttr::print(AsmPrinter& odsPrinter) const {
  // Outside an op's own syntax the size follows the word `dim`, and needs brackets.
  const bool bracketed = dynamic_cast<mlir::DialectAsmPrinter*>(&odsPrinter) != nullptr;
  odsPrinter << (bracketed ? "<" + show(getValue()) + ">" : show(getValue()));
}

mlir::Attribute DimsAttr::parse(AsmParser& odsParser, mlir::Type) {
  Shape dims;
  if (parseDims(odsParser, dims)) return {};
  return get(odsParser.getContext(), dims);
}

void DimsAttr::print(AsmPrinter& odsPrinter) const {
  odsPrinter << '[';
  llvm::interleaveComma(getValue(), odsPrinter, [&](Dim dim) { odsPrinter << show(dim); });
  odsPrinter << ']';
}

// <window [1] collapsed [0] indexed [0]>, without the lists that are empty.
mlir::Attribute IndexingAttr::parse(AsmParser& odsParser, mlir::Type) {
  std::array<Axes, indexingFields.size()> lists;
  if (odsParser.parseLess()) return {};
  for (size_t i = 0; i < lists.size(); ++i) {
    if (failed(odsParser.parseOptionalKeyword(indexingFields[i]))) continue;
    if (odsParser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
          return odsParser.parseInteger(lists[i].emplace_back());
        }))
      return {};
  }
  if (odsParser.parseGreater()) return {};
  return get(odsParser.getContext(), lists[0], lists[1], lists[2], lists[3], lists[4]);
}

void IndexingAttr::print(AsmPrinter& odsPrinter) const {
  const std::array lists{getWindow(), getCollapsed(), getOperandBatch(), getIndexBatch(),
                         getIndexed()};
  llvm::ListSeparator space(" ");
  odsPrinter << '<';
  for (auto [name, list] : llvm::zip_equal(indexingFields, lists))
    if (!list.empty()) odsPrinter << llvm::StringRef(space) << name << ' ' << show(list);
  odsPrinter << '>';
}

} // namespace top::ir
