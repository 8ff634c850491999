// The text of a constant: `1.5 : f32[]`, `[[1, 2], [3, 4]] : i32[2,2]`, `(0.0, 1.0) : c64[]`,
// or for a large one its little-endian bytes, `"0x0000803F..." : f32[1000]`.
#include "dialect/inference.h"
#include "dialect/syntax.h"

#include <top/ir/constants.h>
#include <top/runtime/elements.h>

#include <llvm/Support/Error.h>

#include <cstring>

namespace top::ir {
namespace {

using llvm::APFloat;
using llvm::APInt;
using mlir::failure;
using mlir::ParseResult;
using mlir::success;

constexpr int64_t maxListedElements = 256;

/// A number as written. What it means depends on the type, which comes after it.
struct Number {
  bool negative = false;
  llvm::StringRef digits;

  [[noreturn]] void reject(DType dtype) const {
    throw Error(ErrorKind::invalid_program, fmt::format("constant: {}{} is not a value of {}",
                                                        negative ? "-" : "", digits.str(), dtype));
  }

  [[nodiscard]] uint64_t bits(DType dtype) const {
    if (dtype == bool_) {
      if (negative || (digits != "true" && digits != "false")) reject(dtype);
      return digits == "true" ? 1 : 0;
    }
    const bool hex = digits.starts_with("0x");
    if (is_floating(dtype) && !hex) {
      const bool isMini = dtypes::is_minifloat(dtype);
      APFloat value(semanticsOf(isMini ? f64 : dtype));
      if (llvm::errorToBool(
              value.convertFromString(digits, APFloat::rmNearestTiesToEven).takeError()))
        reject(dtype);
      if (negative) value.changeSign();
      if (!isMini) return value.bitcastToAPInt().getZExtValue();
      if (!dtypes::in_range(dtype, value.convertToDouble())) reject(dtype);
      return dtypes::encode(dtype, value.convertToDouble());
    }
    // As elsewhere in MLIR, a hexadecimal float gives its bits.
    const uint64_t width = dtypes::bits(dtype);
    uint64_t most = negative ? 0 : llvm::maxUIntN(width);
    if (is_signed(dtype)) most = llvm::maxUIntN(width - 1) + (negative ? 1 : 0);
    uint64_t magnitude = 0;
    if (digits.getAsInteger(hex ? 0 : 10, magnitude) || magnitude > most) reject(dtype);
    return negative ? -magnitude : magnitude;
  }
};

class Literal {
public:
  explicit Literal(mlir::AsmParser& parser) : parser_(parser) {}

  ParseResult parse() {
    if (succeeded(parser_.parseOptionalString(&bytes_.emplace()))) return success();
    bytes_.reset();
    return parseNested(0);
  }

  [[nodiscard]] mlir::DenseElementsAttr toElements(mlir::Type any) const {
    const auto type = llvm::dyn_cast<ArrayType>(any);
    if (!type || !type.isStatic())
      rules_.reject(ErrorKind::invalid_program, "{} is not an array of static shape", any);
    if (bytes_) return fromBytes(type);

    const DType part = real_dtype(type.getDtype());
    const size_t parts = is_complex(type.getDtype()) ? 2 : 1;
    if (pairs_ * 2 != (parts == 2 ? numbers_.size() : 0))
      rules_.reject(ErrorKind::dtype_mismatch, "the elements of {} are {}", type,
                    parts == 2 ? "pairs such as (1.0, 0.0)" : "not pairs");
    const Shape shape(sizes_.begin(), sizes_.end());
    const bool empty = numbers_.empty() && type.getNumElements() == 0;
    if (!shape.empty() && !empty && ShapeRef(shape) != type.getShape())
      rules_.reject(ErrorKind::shape_mismatch, "elements of shape {} do not fill {}", shape, type);

    const Buffer buffer = Buffer::allocate({type.getDtype(), empty ? Shape{0} : shape});
    for (size_t i = 0; i < numbers_.size() && !empty; ++i) {
      const uint64_t bits = numbers_[i].bits(part);
      std::memcpy(buffer.data() + (i * itemsize(part)), &bits, itemsize(part));
    }
    mlir::DenseElementsAttr elements = toAttribute(type.getContext(), buffer);
    Axes sizes;
    for (const Dim size : type.getShape()) sizes.push_back(size.value());
    const auto tensor = elements.getType().clone(sizes);
    if (!shape.empty()) return elements.reshape(tensor);
    if (type.getNumElements() == 0)
      return toAttribute(type.getContext(), Buffer::allocate(type.getSpec()));
    return elements.resizeSplat(tensor);
  }

private:
  [[nodiscard]] mlir::DenseElementsAttr fromBytes(ArrayType type) const {
    llvm::StringRef hex = *bytes_;
    std::string bytes;
    const size_t size = type.getNumElements().value() * itemsize(type.getDtype());
    if (!hex.consume_front("0x") || hex.size() != 2 * size || !llvm::tryGetFromHex(hex, bytes))
      rules_.reject(ErrorKind::invalid_program, "{} needs 0x and then {} hexadecimal digits", type,
                    2 * size);
    if (type.getDtype() == bool_)
      for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
    return toAttribute(type.getContext(), Buffer::copy_of(type.getSpec(), bytes.data()));
  }

  ParseResult parseNumber() {
    Number& number = numbers_.emplace_back();
    number.negative = succeeded(parser_.parseOptionalMinus());
    if (succeeded(parser_.parseOptionalKeyword(&number.digits))) return success();
    const char* start = parser_.getCurrentLocation().getPointer();
    APInt integer;
    double real = 0;
    if (!parser_.parseOptionalInteger(integer).has_value() && parser_.parseFloat(real))
      return failure();
    number.digits = llvm::StringRef(start, parser_.getCurrentLocation().getPointer() - start)
                        .take_until([](char c) { return llvm::isSpace(c) || c == '/'; });
    return success();
  }

  ParseResult parseNested(size_t depth) {
    const llvm::SMLoc start = parser_.getCurrentLocation();
    const auto ragged = [&] { return parser_.emitError(start, "constant: the rows are ragged"); };
    if (failed(parser_.parseOptionalLSquare())) {
      if (depth != sizes_.size()) return ragged();
      if (failed(parser_.parseOptionalLParen())) return parseNumber();
      ++pairs_;
      return failure(parseNumber() || parser_.parseComma() || parseNumber() ||
                     parser_.parseRParen());
    }
    if (depth == maxRank) return parser_.emitError(start, "constant: too many axes");
    if (depth == sizes_.size()) {
      if (!numbers_.empty()) return ragged();
      sizes_.push_back(-1);
    }
    int64_t count = 0;
    if (failed(parser_.parseOptionalRSquare())) {
      const auto parseRow = [&] {
        ++count;
        return parseNested(depth + 1);
      };
      if (parser_.parseCommaSeparatedList(parseRow) || parser_.parseRSquare()) return failure();
    }
    if (sizes_[depth] >= 0 && sizes_[depth] != count) return ragged();
    sizes_[depth] = count;
    return success();
  }

  mlir::AsmParser& parser_;
  Inference rules_{"constant"};
  std::optional<std::string> bytes_;
  std::vector<Number> numbers_;
  size_t pairs_ = 0;
  Axes sizes_;
};

/// The shortest text that reads back as the same bits.
std::string floatText(DType dtype, const APInt& bits) {
  const bool isMini = dtypes::is_minifloat(dtype);
  const APFloat value = isMini ? APFloat(dtypes::decode(dtype, bits.getZExtValue()))
                               : APFloat(semanticsOf(dtype), bits);
  if (value.isNaN()) {
    const bool isUsual =
        isMini ? bits == dtypes::encode(dtype, value.convertToDouble())
               : value.bitwiseIsEqual(APFloat::getQNaN(semanticsOf(dtype), value.isNegative()));
    if (!isUsual) return fmt::format("0x{:X}", bits.getZExtValue());
    return value.isNegative() ? "-nan" : "nan";
  }
  std::string text = dtype == f64 ? fmt::format("{}", value.convertToDouble())
                                  : fmt::format("{}", value.convertToFloat());
  // MLIR's lexer wants a point in every float.
  if (value.isFinite() && text.find('.') == std::string::npos)
    text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

std::string elementText(DType dtype, const std::byte* element) {
  if (is_complex(dtype)) {
    const DType part = real_dtype(dtype);
    return fmt::format("({}, {})", elementText(part, element),
                       elementText(part, element + itemsize(part)));
  }
  const uint64_t raw = dtypes::load_bits(dtype, element);
  const APInt bits(dtypes::bits(dtype), raw, is_signed(dtype));
  if (dtype == bool_) return raw != 0 ? "true" : "false";
  return is_floating(dtype) ? floatText(dtype, bits) : llvm::toString(bits, 10, is_signed(dtype));
}

void printNested(llvm::raw_ostream& out, DType dtype, ShapeRef shape, const std::byte*& next) {
  if (shape.empty()) {
    out << elementText(dtype, next);
    next += itemsize(dtype);
    return;
  }
  out << '[';
  for (int64_t i = 0; i < shape.front().value(); ++i)
    printNested(out << (i == 0 ? "" : ", "), dtype, shape.drop_front(), next);
  out << ']';
}

void printLiteral(llvm::raw_ostream& out, mlir::DenseElementsAttr elements) {
  if (elements.empty()) {
    out << "[]";
    return;
  }
  if (elements.isSplat()) elements = elements.resizeSplat(elements.getType().clone(AxesRef()));
  const Buffer buffer = toBuffer(elements);
  const std::byte* next = buffer.data();
  if (buffer.size() <= maxListedElements)
    printNested(out, buffer.dtype(), buffer.shape(), next);
  else
    out << "\"0x"
        << llvm::toHex(llvm::StringRef(reinterpret_cast<const char*>(next), buffer.byte_size()))
        << '"';
}

} // namespace

ParseResult ConstantOp::parse(mlir::OpAsmParser& parser, mlir::OperationState& result) {
  Literal literal(parser);
  mlir::Type type;
  if (literal.parse() || parser.parseOptionalAttrDict(result.attributes) || parser.parseColon() ||
      parseOneType(parser, type))
    return failure();
  result.addTypes(type);
  return guarded(result.location,
                 [&] { result.getOrAddProperties<Properties>().value = literal.toElements(type); });
}

void ConstantOp::print(mlir::OpAsmPrinter& p) {
  (void)guarded(getLoc(), [&] {
    printLiteral(p.getStream() << ' ', llvm::cast<mlir::DenseElementsAttr>(getValue()));
  });
  p.printOptionalAttrDict((*this)->getAttrs(), getAttributeNames());
  p << " : " << show(getType());
}

} // namespace top::ir
