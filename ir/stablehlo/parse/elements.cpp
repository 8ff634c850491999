// Reads the elements of a `dense<...>` literal.
#include "stablehlo/parse/literals.h"

#include <bit>
#include <charconv>
#include <cstring>

namespace top::ir::hlo {
namespace {

class ElementReader {
public:
  ElementReader(Scanner& scanner, const Buffer& into)
      : scanner_(scanner), dtype_(into.dtype()), next_(into.data()) {}

  /// Nested lists that have exactly `shape`.
  void nested(llvm::ArrayRef<Dim> shape) {
    if (shape.empty()) {
      element();
      return;
    }
    const size_t start = scanner_.position();
    const int64_t wanted = shape.front().value();
    int64_t count = 0;
    scanner_.expect("[");
    scanner_.list("]", [&] {
      if (count++ == wanted)
        scanner_.failAt(start, "this list has more than the {} elements of its type", wanted);
      nested(shape.drop_front());
    });
    if (count < wanted)
      scanner_.failAt(start, "this list has {} elements, but its type has {}", count, wanted);
  }

private:
  void element() {
    if (!is_complex(dtype_)) {
      store(is_floating(dtype_) ? floatBits(dtype_) : integerBits());
      return;
    }
    scanner_.expect("(");
    store(floatBits(real_dtype(dtype_)));
    scanner_.expect(",");
    store(floatBits(real_dtype(dtype_)));
    scanner_.expect(")");
  }

  void store(uint64_t bits) {
    static_assert(std::endian::native == std::endian::little);
    const size_t size = itemsize(real_dtype(dtype_));
    std::memcpy(next_, &bits, size);
    next_ += size;
  }

  uint64_t integerBits() {
    if (dtype_ == bool_ && scanner_.takeKeyword("true")) return 1;
    if (dtype_ == bool_ && scanner_.takeKeyword("false")) return 0;
    const size_t start = scanner_.position();
    return bitsOf(scanner_.number(), dtype_, start);
  }

  uint64_t floatBits(DType dtype) {
    const size_t start = scanner_.position();
    const llvm::StringRef text = scanner_.number();
    if (text.contains('x')) return bitsOf(text, dtype, start);
    const double value = parseDouble(text);
    if (dtype == f64) return std::bit_cast<uint64_t>(value);
    if (dtype == f32) return std::bit_cast<uint32_t>(static_cast<float>(value));
    return dtypes::encode(dtype, value);
  }

  /// MLIR's integers have no sign, so `255 : i8` is as good as `-1 : i8`.
  uint64_t bitsOf(llvm::StringRef text, DType dtype, size_t start) {
    const uint64_t width = dtype == bool_ ? 1 : dtypes::bits(dtype);
    llvm::StringRef digits = text;
    const bool negative = digits.consume_front("-");
    const unsigned radix = digits.consume_front("0x") ? 16 : 10;
    uint64_t limit = llvm::maxUIntN(width);
    if (negative) limit = is_signed(dtype) ? limit / 2 + 1 : 0;
    uint64_t magnitude = 0;
    if (digits.getAsInteger(radix, magnitude) || magnitude > limit)
      scanner_.failAt(start, "{} is not a value of {}", text.take_front(40).str(), dtype);
    return negative ? -magnitude : magnitude;
  }

  Scanner& scanner_;
  DType dtype_;
  std::byte* next_;
};

mlir::DenseElementsAttr readHex(Scanner& scanner, ArrayType type) {
  const size_t start = scanner.position();
  llvm::StringRef digits = scanner.rawString();
  std::string bytes;
  if (!digits.consume_front("0x") || digits.size() % 2 != 0 || !llvm::tryGetFromHex(digits, bytes))
    scanner.failAt(start, "expected \"0x\" and pairs of hexadecimal digits");
  if (const mlir::DenseElementsAttr elements = elementsFromBytes(type, bytes)) return elements;
  scanner.failAt(start, "this literal has {} bytes, but {} takes {}", bytes.size(), type.getSpec(),
                 byte_size(type.getSpec()));
}

} // namespace

double parseDouble(llvm::StringRef number) {
  double value = 0;
  // `from_chars` is much the faster, but has no answer for numbers that round to 0 or infinity.
  if (std::from_chars(number.begin(), number.end(), value).ec != std::errc())
    number.getAsDouble(value);
  return value;
}

mlir::DenseElementsAttr parseElements(Scanner& scanner, ArrayType type, size_t end) {
  const size_t start = scanner.position();
  const auto count = static_cast<size_t>(type.getNumElements());
  if (scanner.peek() == '"') return readHex(scanner, type);
  if (scanner.peek() == '>' && count == 0) return elementsFromBytes(type, "");
  const bool isList = scanner.peek() == '[';
  if (isList && count > end - start)
    scanner.failAt(start, "this literal is too short to hold {}", type.getSpec());
  const Buffer buffer = Buffer::allocate(isList ? type.getSpec() : Spec{.dtype = type.getDtype()});
  ElementReader(scanner, buffer).nested(buffer.shape());
  return elementsFromBuffer(type, buffer);
}

} // namespace top::ir::hlo
