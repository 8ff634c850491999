#include "stablehlo/parse/literals.h"

namespace top::ir::hlo {

LiteralParser::LiteralParser(mlir::MLIRContext* context, llvm::StringRef text,
                             llvm::StringRef fileName)
    : Scanner(context, text, fileName), make(context) {
  // Most locations are defined after the module that uses them.
  size_t reached = 0;
  for (const size_t start : lineStarts()) {
    if (start < reached) continue;
    seek(start);
    if (peek() == '#') {
      const llvm::StringRef alias = name("#");
      if (take("=")) originAliases_[alias] = takeOrigin();
    }
    reached = position();
  }
  seek(0);
}

bool LiteralParser::takeAlias() {
  if (peek() == '!') {
    const llvm::StringRef alias = name("!");
    expect("=");
    Type aliased = type();
    typeAliases_[alias] = std::move(aliased);
    return true;
  }
  if (peek() != '#') return false;
  const llvm::StringRef alias = name("#");
  expect("=");
  if (takeKeyword("loc")) {
    skipBrackets();
  } else {
    const mlir::Attribute aliased = attribute();
    attributeAliases_[alias] = aliased;
  }
  return true;
}

DType LiteralParser::elementType() {
  const size_t start = position();
  std::string spelling = takeWord().str();
  if (spelling == "complex") {
    expect("<");
    spelling += "<" + takeWord().str() + ">";
    expect(">");
  }
  if (const std::optional<DType> dtype = dtypeNamed(spelling)) return *dtype;
  if (peek() == '!' && spelling.empty()) spelling = "!" + name("!").str();
  if (spelling.empty()) expected("an element type");
  fail(locationAt(start), ErrorKind::unsupported, "{}", unsupportedElement(spelling));
}

ArrayType LiteralParser::tensorType() {
  const size_t start = position();
  expectKeyword("tensor");
  expect("<");
  Shape shape;
  while (llvm::isDigit(peek()) || peek() == '?') {
    shape.push_back(take("?") ? unknownSize() : size());
    if (const std::optional<std::string> excess = excessOf(shape)) failAt(start, "{}", *excess);
    expect("x");
  }
  if (peek() == '*') fail(location(), ErrorKind::unsupported, "{}", needsRank);
  const DType dtype = elementType();
  if (take(",")) attribute();
  expect(">");
  return ArrayType::get(context(), dtype, shape);
}

Type LiteralParser::type() {
  const size_t start = position();
  if (peek() == '!') {
    const llvm::StringRef alias = name("!");
    if (alias == "stablehlo.token") return {};
    const auto found = typeAliases_.find(alias);
    if (found == typeAliases_.end()) failAt(start, "unknown type !{}", alias.str());
    return found->second;
  }
  if (!takeKeyword("tuple")) return {.arrays = {tensorType()}};
  Type tuple;
  expect("<");
  list(">", [&] {
    if (!tuple.append(type())) failAt(start, "this tuple holds more than {} tensors", maxTupleSize);
  });
  return tuple;
}

llvm::SmallVector<Type, 2> LiteralParser::types() {
  llvm::SmallVector<Type, 2> all;
  do all.push_back(type());
  while (take(","));
  return all;
}

llvm::SmallVector<Type, 2> LiteralParser::resultTypes() {
  if (!take("(")) return {type()};
  llvm::SmallVector<Type, 2> all;
  list(")", [&] { all.push_back(type()); });
  return all;
}

FunctionType LiteralParser::functionType() {
  if (peek() != '(') expected("'('");
  FunctionType result{.inputs = resultTypes()};
  expect("->");
  result.results = resultTypes();
  return result;
}

mlir::StringAttr LiteralParser::symbol() {
  if (const size_t start = position(); take("@\"")) {
    seek(start + 1);
    return make.getStringAttr(string());
  }
  return make.getStringAttr(name("@"));
}

mlir::Attribute LiteralParser::scalar(bool typed) {
  const size_t start = position();
  const llvm::StringRef text = number();
  const llvm::StringRef typeName = typed && take(":") ? takeWord() : "";
  const bool isHex = text.contains('x');
  if (!isHex && text.find_first_of(".eE") != llvm::StringRef::npos)
    return make.getF64FloatAttr(parseDouble(text));
  // These are the bits of an infinity or a NaN, or a large unsigned number. No op reads either.
  if ((isHex && typeName.contains('f')) || typeName == "ui64") return make.getUnitAttr();
  const size_t end = position();
  seek(start);
  const int64_t value = integer();
  seek(end);
  return make.getI64IntegerAttr(value);
}

std::pair<mlir::Attribute, ArrayType> LiteralParser::denseWithType() {
  const auto level = nest();
  if (const size_t keyword = position(); takeKeyword("dense_resource"))
    fail(locationAt(keyword), ErrorKind::unsupported,
         "this constant's elements are not in the text; print the module without eliding large "
         "constants, or make them arguments");
  expectKeyword("dense");
  const size_t start = position();
  skipBrackets();
  const size_t close = position();
  expect(":");
  const ArrayType type = tensorType();
  if (!type.isStatic()) failAt(close, "a constant cannot have a size of ?");
  const size_t end = position();
  seek(start);
  expect("<");
  const mlir::Attribute elements = parseElements(*this, type, close);
  expect(">");
  seek(end);
  return {elements, type};
}

mlir::Attribute LiteralParser::subAxis() {
  expect("(");
  const int64_t before = size();
  expect(")");
  return make.getI64ArrayAttr({before, size()});
}

mlir::Attribute LiteralParser::dialectAttribute() {
  const size_t start = position();
  const llvm::StringRef kind = name("#");
  if (peekAdjacent() != '<') {
    if (const mlir::Attribute aliased = attributeAliases_.lookup(kind)) return aliased;
    if (!kind.contains('.')) failAt(start, "unknown attribute #{}", kind.str());
    return make.getUnitAttr();
  }
  if (kind == "stablehlo" || kind == "chlo") {
    expect("<");
    takeWord();
    const llvm::StringRef value = takeWord();
    expect(">");
    return make.getStringAttr(value);
  }
  if (kind == "stablehlo.sub_axis_info") {
    expect("<");
    const mlir::Attribute sizes = subAxis();
    expect(">");
    return sizes;
  }
  if (kind.starts_with("sdy")) return make.getStringAttr(takeBrackets());
  Attributes attributes;
  if (kind == "stablehlo.conv") {
    expect("<");
    if (takeKeyword("raw")) {
      fields(">", attributes);
    } else {
      convolutionLayout(attributes);
      expect(">");
    }
  } else if (kind == "stablehlo.dot" || kind == "stablehlo.gather" || kind == "stablehlo.scatter" ||
             kind == "stablehlo.channel_handle" || kind == "stablehlo.replica_group_mesh_axes" ||
             kind == "stablehlo.axis_ref" || kind.starts_with("stablehlo.mesh") ||
             kind == "chlo.ragged_dot") {
    expect("<");
    fields(">", attributes);
  } else {
    skipBrackets();
  }
  return make.getDictionaryAttr(attributes);
}

mlir::Attribute LiteralParser::attribute(bool typed) {
  const size_t start = position();
  llvm::SmallVector<mlir::Attribute> elements;
  const auto element = [&] { elements.push_back(attribute()); };
  switch (peek()) {
  case '"': return make.getStringAttr(string());
  case '@': return symbol();
  case '#': return dialectAttribute();
  case '(': functionType(); return make.getUnitAttr();
  case '<': skipBrackets(); return make.getUnitAttr();
  case '[':
    expect("[");
    list("]", element);
    return make.getArrayAttr(elements);
  case '{': {
    Attributes attributes;
    takeDictionary(attributes);
    return make.getDictionaryAttr(attributes);
  }
  default: break;
  }
  if (peek() == '-' || llvm::isDigit(peek())) return scalar(typed);

  const llvm::StringRef word = takeWord();
  if (word.empty()) expected("an attribute");
  if (word == "true" || word == "false") return make.getI64IntegerAttr(word == "true" ? 1 : 0);
  if (word == "dense" || word == "dense_resource") {
    seek(start);
    return denseWithType().first;
  }
  if (word == "array") {
    expect("<");
    takeWord();
    take(":");
    list(">", element);
    return make.getArrayAttr(elements);
  }
  if (peekAdjacent() == '<' || peekAdjacent() == '(') skipBrackets();
  return make.getStringAttr(word);
}

void LiteralParser::fields(llvm::StringRef close, Attributes& attributes) {
  list(close, [&] {
    const std::string key = peek() == '"' ? string() : takeWord().str();
    if (key.empty()) expected("the name of an attribute");
    if (!take("="))
      appendAttribute(attributes, key, make.getI64IntegerAttr(1));
    else
      appendAttribute(attributes, key,
                      key == "sub_axis_info" && peek() == '(' ? subAxis() : attribute());
  });
}

void LiteralParser::takeDictionary(Attributes& attributes) {
  if (take("{")) fields("}", attributes);
}

void LiteralParser::convolutionLayout(Attributes& attributes) {
  using Role = std::pair<llvm::StringRef, llvm::StringRef>;
  const auto layout = [&](const std::string& array, Role first, Role second) {
    const size_t start = position();
    std::map<int64_t, int64_t> spatial;
    int64_t axis = 0;
    expect("[");
    list("]", [&] {
      const auto takeRole = [&](Role role) {
        if (!takeKeyword(role.first)) return false;
        attributes.push_back(make.getNamedAttr(array + "_" + role.second.str() + "_dimension",
                                               make.getI64IntegerAttr(axis)));
        return true;
      };
      if (!takeRole(first) && !takeRole(second)) spatial[size()] = axis;
      ++axis;
    });
    llvm::SmallVector<int64_t> axes;
    for (const auto& [label, place] : spatial) {
      if (label != std::ssize(axes)) failAt(start, "the spatial axes must be numbered from 0");
      axes.push_back(place);
    }
    attributes.push_back(
        make.getNamedAttr(array + "_spatial_dimensions", make.getI64ArrayAttr(axes)));
  };
  layout("input", {"b", "batch"}, {"f", "feature"});
  expect("x");
  layout("kernel", {"i", "input_feature"}, {"o", "output_feature"});
  expect("->");
  layout("output", {"b", "batch"}, {"f", "feature"});
}

Origin LiteralParser::takeOrigin() {
  if (!takeKeyword("loc")) return {};
  expect("(");
  const Origin result = origin();
  expect(")");
  return result;
}

Origin LiteralParser::origin() {
  const auto level = nest();
  if (peek() == '#') return originAliases_.lookup(name("#"));
  if (takeKeyword("unknown")) return {};
  Origin result;
  // The innermost frame comes first.
  const auto frame = [&] {
    const Origin next = origin();
    if (!result.place) result.place = next.place;
  };
  if (takeKeyword("callsite")) {
    expect("(");
    frame();
    expectKeyword("at");
    frame();
    expect(")");
  } else if (takeKeyword("fused")) {
    if (peek() == '<') skipBrackets();
    expect("[");
    list("]", frame);
  } else if (const mlir::StringAttr text = make.getStringAttr(string()); take(":")) {
    const int64_t line = size();
    result.place = mlir::FileLineColLoc::get(text, line, take(":") ? size() : 0);
    if (takeKeyword("to")) {
      if (peek() != ':') size();
      if (take(":")) size();
    }
  } else if (take("(")) {
    frame();
    expect(")");
  } else {
    result.name = text;
  }
  return result;
}

} // namespace top::ir::hlo
