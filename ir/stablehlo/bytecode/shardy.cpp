// The attributes of Shardy's dialect that JAX writes, as the text that they are printed as.
// That is how the parser of text keeps them too.
#include "stablehlo/bytecode/literals.h"

namespace top::ir::hlo::bytecode {
namespace {

enum Code : uint8_t {
  manualAxes = 0,
  meshAxis = 1,
  mesh = 2,
  subAxis = 3,
  axisReference = 4,
  axisSharding = 5,
  sharding = 6,
  shardings = 7,
  unreducedSharding = 15,
  unreducedShardings = 16,
};

/// Entries may be shared, so the text could be far longer than the file.
constexpr size_t maxText = 1 << 22;

std::string quote(llvm::StringRef name) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::printEscapedString(name, out);
  return '"' + text + '"';
}

} // namespace

mlir::Attribute Literals::shardyAttribute(Cursor& in) {
  const auto part = [&] { return attributeOf<mlir::StringAttr>(in).str(); };
  const auto integer = [&] { return std::to_string(in.signedVarint()); };
  const auto commas = [&](llvm::function_ref<std::string()> item) {
    std::string text;
    for (size_t left = in.count(); left > 0; --left) {
      text += item() + (left > 1 ? ", " : "");
      if (text.size() > maxText) in.damaged("a sharding is too long");
    }
    return text;
  };
  std::string text;
  switch (const uint64_t code = in.varint(); code) {
  case manualAxes: text = "{" + commas([&] { return quote(part()); }) + "}"; break;
  case meshAxis:
    text = quote(tables_.string(in)) + "=";
    text += integer();
    break;
  case mesh:
    text = "<[" + commas(part) + "]";
    text += ", device_ids=[" + commas(integer) + "]>";
    break;
  case subAxis:
    text = ":(" + integer() + ")";
    text += integer();
    break;
  case axisReference:
    text = quote(tables_.string(in));
    if (const auto sub = llvm::dyn_cast_if_present<mlir::StringAttr>(optionalAttribute(in)))
      text += sub.str();
    break;
  case axisSharding:
    text = "{" + commas(part);
    if (in.byte() == 0) text += text.size() > 1 ? ", ?" : "?";
    text += "}";
    break;
  case sharding:
  case unreducedSharding:
    text = part();
    text = text.starts_with('<') ? "<mesh" + text : "<@" + text;
    text += ", [" + commas(part) + "]";
    text += ", replicated={" + commas(part) + "}";
    text += code == sharding ? ">" : ", unreduced={" + commas(part) + "}>";
    break;
  case unreducedShardings:
  case shardings: text = "[" + commas(part) + "]"; break;
  default: failUnknown(in, "sdy", "attribute", code);
  }
  return make.getStringAttr(text);
}

} // namespace top::ir::hlo::bytecode
