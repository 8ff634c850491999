// The attributes of the VHLO and builtin dialects, and locations. Each starts with a code, which
// never changes.
#include "stablehlo/bytecode/literals.h"
#include "stablehlo/parse/literals.h"

#include <top/ir/constants.h>

namespace top::ir::hlo::bytecode {
namespace {

enum class Vhlo : uint8_t {
  array = 1,
  boolean = 2,
  comparisonDirection = 3,
  comparisonType = 4,
  dictionary = 6,
  fftType = 7,
  real = 8,
  integer = 9,
  rngAlgorithm = 12,
  string = 14,
  tensor = 15,
  transpose = 16,
  subAxis = 21,
  axisReference = 22,
  groupsByAxes = 23,
  meshAxis = 24,
  mesh = 25,
};

enum class Builtin : uint8_t {
  array = 0,
  dictionary = 1,
  string = 2,
  symbol = 4,
  unit = 7,
  integer = 8,
  real = 9,
  callSite = 10,
  position = 11,
  fused = 12,
  fusedWithMetadata = 13,
  named = 14,
  tensor = 18,
  range = 22,
};

template <class Code>
Code asCode(uint64_t code) {
  return static_cast<Code>(std::min<uint64_t>(code, UINT8_MAX));
}

} // namespace

mlir::Attribute Literals::optionalAttribute(Cursor& in) {
  const auto [number, isPresent] = in.flagged();
  return isPresent ? attributeAt(in, number) : nullptr;
}

mlir::Attribute Literals::attributeAt(const Cursor& from, uint64_t number) {
  mlir::Attribute& known = from.element(attributes_, number, "attribute");
  if (!known) {
    const auto level = nest(from);
    known = decodeAttribute(tables_.attributes[number]);
  }
  return known;
}

mlir::Attribute Literals::decodeAttribute(Entry entry) {
  Cursor& in = entry.in;
  if (!entry.isBinary) {
    const llvm::StringRef text = Cursor(in).terminated();
    try {
      return LiteralParser(make.getContext(), text, "").attribute();
    } catch (const Error& error) {
      in.fail(error.kind(), error.message());
    }
  }
  if (entry.dialect == "vhlo") return vhloAttribute(in);
  if (entry.dialect == "builtin") return builtinAttribute(in);
  if (entry.dialect == "sdy") return shardyAttribute(in);
  failUnknown(in, entry.dialect, "attribute", in.varint());
}

mlir::Attribute Literals::builtinAttribute(Cursor& in) {
  switch (const uint64_t code = in.varint(); asCode<Builtin>(code)) {
  case Builtin::array: return list(in);
  case Builtin::dictionary: return dictionary(in);
  case Builtin::string: return make.getStringAttr(tables_.string(in));
  case Builtin::symbol: return attributeOf<mlir::StringAttr>(in);
  case Builtin::unit: return make.getI64IntegerAttr(1);
  case Builtin::integer:
  case Builtin::real: return number(in);
  case Builtin::tensor: return tensor(in);
  default: failUnknown(in, "builtin", "attribute", code);
  }
}

mlir::Attribute Literals::vhloAttribute(Cursor& in) {
  const auto keyword = [&](std::initializer_list<const char*> cases) {
    const uint64_t value = in.varint();
    if (value >= cases.size()) failUnknown(in, "vhlo", "keyword", value);
    return make.getStringAttr(cases.begin()[value]);
  };
  const auto integer = [&] { return make.getI64IntegerAttr(in.signedVarint()); };
  // A braced list reads the fields in order. Those that are absent are left out.
  const auto record = [&](std::initializer_list<std::pair<const char*, mlir::Attribute>> fields) {
    Attributes present;
    for (const auto& [key, value] : fields)
      if (value) present.push_back(make.getNamedAttr(key, value));
    return make.getDictionaryAttr(present);
  };
  switch (const uint64_t code = in.varint(); asCode<Vhlo>(code)) {
  case Vhlo::array: return list(in);
  case Vhlo::boolean: return make.getI64IntegerAttr(in.varint() != 0 ? 1 : 0);
  case Vhlo::comparisonDirection: return keyword({"EQ", "NE", "GE", "GT", "LE", "LT"});
  case Vhlo::comparisonType:
    return keyword({"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"});
  case Vhlo::dictionary: return dictionary(in);
  case Vhlo::fftType: return keyword({"FFT", "IFFT", "RFFT", "IRFFT"});
  case Vhlo::real:
  case Vhlo::integer: return number(in);
  case Vhlo::rngAlgorithm: return keyword({"DEFAULT", "THREE_FRY", "PHILOX"});
  case Vhlo::string: return make.getStringAttr(tables_.string(in));
  case Vhlo::tensor: return tensor(in);
  case Vhlo::transpose:
    return keyword({"TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"});
  case Vhlo::subAxis: return make.getArrayAttr({integer(), integer()});
  case Vhlo::axisReference:
    return record(
        {{"name", attribute(in)}, {"sub_axis_info", in.varint() != 0 ? attribute(in) : nullptr}});
  case Vhlo::groupsByAxes: return record({{"mesh", attribute(in)}, {"axes", attribute(in)}});
  case Vhlo::meshAxis: return record({{"name", attribute(in)}, {"size", integer()}});
  case Vhlo::mesh: return record({{"axes", attribute(in)}, {"device_ids", optionalAttribute(in)}});
  default: failUnknown(in, "vhlo", "attribute", code);
  }
}

mlir::Attribute Literals::list(Cursor& in) {
  llvm::SmallVector<mlir::Attribute> elements(in.count());
  for (mlir::Attribute& element : elements) element = attribute(in);
  return make.getArrayAttr(elements);
}

// Other tools may add entries of kinds that Top cannot decode. Those become unit attributes, which
// are an error only if an op's rule reads them.
mlir::Attribute Literals::dictionary(Cursor& in) {
  llvm::MapVector<mlir::StringAttr, mlir::Attribute> entries;
  for (size_t left = in.count(); left > 0; --left) {
    const auto key = attributeOf<mlir::StringAttr>(in);
    if (key.empty()) in.damaged("an attribute has no name");
    mlir::Attribute value = make.getUnitAttr();
    try {
      value = attribute(in);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
    }
    entries[key] = value;
  }
  return make.getDictionaryAttr(llvm::map_to_vector(
      entries, [](const auto& entry) { return mlir::NamedAttribute(entry.first, entry.second); }));
}

mlir::Attribute Literals::number(Cursor& in) {
  const DType dtype = elementType(in);
  if (is_complex(dtype)) in.damaged("a number is complex");
  const unsigned width = dtypes::bits(dtype);
  const llvm::APInt bits =
      llvm::APInt(64, width <= 8 ? in.byte() : in.signedVarint()).zextOrTrunc(width);
  if (dtypes::is_minifloat(dtype))
    return make.getF64FloatAttr(dtypes::decode(dtype, bits.getZExtValue()));
  if (is_floating(dtype))
    return make.getF64FloatAttr(llvm::APFloat(semanticsOf(dtype), bits).convertToDouble());
  return make.getI64IntegerAttr(is_signed(dtype) ? bits.getSExtValue()
                                                 : static_cast<int64_t>(bits.getZExtValue()));
}

mlir::Attribute Literals::tensor(Cursor& in) {
  const Type& written = type(in);
  if (written.arrays.size() != 1 || !written.arrays[0].isStatic())
    in.damaged("a constant is not a tensor of fixed sizes");
  const llvm::StringRef bytes = in.bytes(in.varint());
  const mlir::Attribute elements = elementsFromBytes(written.arrays[0], bytes);
  if (!elements) in.damaged("{} bytes are not a {}", bytes.size(), written.arrays[0].getSpec());
  return elements;
}

Origin Literals::origin(Cursor& in) {
  const uint64_t number = in.varint();
  std::optional<Origin>& known = in.element(origins_, number, "location");
  if (!known) {
    const auto level = nest(in);
    Entry entry = tables_.attributes[number];
    known = entry.isBinary && entry.dialect == "builtin" ? decodeOrigin(entry.in) : Origin();
  }
  return *known;
}

Origin Literals::decodeOrigin(Cursor& in) {
  // The innermost frame comes first.
  const auto firstPlace = [&](size_t frames) {
    Origin found;
    for (; frames > 0 && !found.place; --frames) found.place = origin(in).place;
    return found;
  };
  const auto place = [&](mlir::StringAttr file, size_t numbers) {
    const auto line = static_cast<unsigned>(numbers > 0 ? in.varint() : 0);
    const auto column = static_cast<unsigned>(numbers > 1 ? in.varint() : 0);
    return Origin{.place = mlir::FileLineColLoc::get(file, line, column)};
  };
  switch (asCode<Builtin>(in.varint())) {
  case Builtin::callSite: return firstPlace(2);
  case Builtin::fused:
  case Builtin::fusedWithMetadata: return firstPlace(in.count());
  case Builtin::position: return place(attributeOf<mlir::StringAttr>(in), 2);
  case Builtin::range: {
    const auto file = attributeOf<mlir::StringAttr>(in);
    return place(file, in.count());
  }
  case Builtin::named: {
    const auto name = attributeOf<mlir::StringAttr>(in);
    const Origin inner = origin(in);
    // Around another location, a name is that of a scope.
    return inner.name || inner.place ? Origin{.place = inner.place} : Origin{.name = name};
  }
  default: return {};
  }
}

} // namespace top::ir::hlo::bytecode
