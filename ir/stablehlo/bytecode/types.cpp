// The types of the VHLO and builtin dialects. Each starts with a code, which never changes.
#include "stablehlo/bytecode/literals.h"
#include "stablehlo/parse/literals.h"

namespace top::ir::hlo::bytecode {
namespace {

/// The codes that both dialects have for the same layout of fields.
struct Codes {
  uint64_t complex, tensor, encodedTensor, tuple, unrankedTensor;
};
constexpr Codes vhloCodes{1, 20, 21, 23, 25};
constexpr Codes builtinCodes{9, 13, 14, 15, 18};
constexpr uint64_t vhloToken = 22, stablehloToken = 0;
constexpr uint64_t builtinInteger = 0;

/// The types without fields that a tensor may hold, by their codes, as they are spelt in text.
const std::map<uint64_t, std::string_view> vhloElements{
    {0, "i1"},
    {2, "bf16"},
    {3, "f16"},
    {4, "f32"},
    {5, "f64"},
    {6, "f8E4M3FN"},
    {7, "f8E5M2"},
    {9, "index"},
    {10, "i4"},
    {11, "i8"},
    {12, "i16"},
    {13, "i32"},
    {14, "i64"},
    {15, "ui4"},
    {16, "ui8"},
    {17, "ui16"},
    {18, "ui32"},
    {19, "ui64"},
    {24, "!quant.uniform"},
    {27, "f8E4M3FNUZ"},
    {28, "f8E5M2FNUZ"},
    {29, "f8E4M3B11FNUZ"},
    {30, "!quant.uniform"},
    {31, "i2"},
    {32, "ui2"},
    {34, "tf32"},
    {35, "f8E4M3"},
    {36, "f8E3M4"},
    {37, "f4E2M1FN"},
    {38, "f6E2M3FN"},
    {39, "f6E3M2FN"},
    {40, "f8E8M0FNU"},
    {43, "f8E5M3FNU"},
};
const std::map<uint64_t, std::string_view> builtinElements{
    {1, "index"}, {3, "bf16"}, {4, "f16"}, {5, "f32"}, {6, "f64"}};

const Codes& codesOf(const Entry& entry) {
  if (entry.dialect != "vhlo" && entry.dialect != "builtin")
    entry.in.fail(
        ErrorKind::unsupported,
        fmt::format("the types of the {} dialect are not supported", entry.dialect.str()));
  return entry.dialect == "vhlo" ? vhloCodes : builtinCodes;
}

/// Of an element type that is not complex.
std::string spellingOf(Entry entry) {
  if (!entry.isBinary) return entry.in.terminated().str();
  const bool isVhlo = &codesOf(entry) == &vhloCodes;
  const uint64_t code = entry.in.varint();
  if (!isVhlo && code == builtinInteger) {
    const uint64_t widthAndSign = entry.in.varint();
    return fmt::format("{}i{}", widthAndSign % 4 == 2 ? "u" : "", widthAndSign / 4);
  }
  const auto& elements = isVhlo ? vhloElements : builtinElements;
  if (!elements.contains(code)) failUnknown(entry.in, entry.dialect, "element type", code);
  return std::string(elements.at(code));
}

} // namespace

void failUnknown(const Cursor& in, llvm::StringRef dialect, std::string_view what, uint64_t code) {
  in.fail(ErrorKind::unsupported,
          fmt::format("{} {} of the {} dialect is not supported", what, code, dialect.str()));
}

Literals::Literals(mlir::MLIRContext* context, const Tables& tables)
    : make(context), tables_(tables), types_(tables.types.size()),
      attributes_(tables.attributes.size()), origins_(tables.attributes.size()) {}

const Type& Literals::typeAt(const Cursor& from, uint64_t number) {
  std::optional<Type>& known = from.element(types_, number, "type");
  if (!known) {
    const auto level = nest(from);
    known = decodeType(tables_.types[number]);
  }
  return *known;
}

DType Literals::elementType(Cursor& in) {
  const Entry& entry = in.element(tables_.types, in.varint(), "type");
  Cursor fields = entry.in;
  const std::string spelling =
      entry.isBinary && fields.varint() == codesOf(entry).complex
          ? "complex<" + spellingOf(fields.element(tables_.types, fields.varint(), "type")) + ">"
          : spellingOf(entry);
  const std::optional<DType> dtype = dtypeNamed(spelling);
  if (!dtype) entry.in.fail(ErrorKind::unsupported, unsupportedElement(spelling));
  return *dtype;
}

Type Literals::tensorType(Cursor& in, bool hasEncoding) {
  if (hasEncoding) in.varint();
  Shape shape;
  for (size_t left = in.count(); left > 0; --left) {
    const int64_t size = in.signedVarint();
    if (size < 0 && size != mlir::ShapedType::kDynamic) in.damaged("a size is {}", size);
    shape.push_back(size < 0 ? unknownSize() : size);
  }
  if (const std::optional<std::string> excess = excessOf(shape))
    in.fail(ErrorKind::invalid_program, *excess);
  return {.arrays = {ArrayType::get(make.getContext(), elementType(in), shape)}};
}

Type Literals::tupleType(Cursor& in) {
  Type tuple;
  for (size_t left = in.count(); left > 0; --left)
    if (!tuple.append(type(in)))
      in.fail(ErrorKind::invalid_program,
              fmt::format("this tuple holds more than {} tensors", maxTupleSize));
  return tuple;
}

Type Literals::decodeType(Entry entry) {
  Cursor& in = entry.in;
  if (!entry.isBinary)
    in.fail(ErrorKind::unsupported,
            fmt::format("the type {} is not supported", Cursor(in).terminated().str()));
  // Shardy's ops are outside VHLO, and so are the types of their operands.
  if (entry.dialect == "stablehlo" && Cursor(in).varint() == stablehloToken) return {};
  const Codes& codes = codesOf(entry);
  const uint64_t code = in.varint();
  if (code == codes.tensor || code == codes.encodedTensor)
    return tensorType(in, code == codes.encodedTensor);
  if (code == codes.tuple) return tupleType(in);
  if (code == codes.unrankedTensor) in.fail(ErrorKind::unsupported, needsRank);
  if (&codes != &vhloCodes || code != vhloToken) failUnknown(in, entry.dialect, "type", code);
  return {};
}

} // namespace top::ir::hlo::bytecode
