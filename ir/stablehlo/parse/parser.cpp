// Reads modules, functions, regions and ops in the generic syntax.
#include "stablehlo/parse/parser.h"

namespace top::ir::hlo {
namespace {

llvm::SmallVector<Formal> formalsOf(const Arguments& arguments) {
  return llvm::map_to_vector(arguments, [](const Argument& argument) {
    return Formal{.arrayCount = argument.type.arrays.size(), .label = argument.label};
  });
}

} // namespace

Module Parser::file() {
  while (!atEnd()) {
    if (takeAlias()) continue;
    if (take("{-#")) break;
    item();
  }
  return std::move(module_);
}

//===--- Modules and functions ---===//

void Parser::item() {
  const auto level = nest();
  const size_t start = position();
  const bool generic = peek() == '"';
  const std::string name = generic ? string() : takeWord().str();
  if (name == "module" || name == "builtin.module") {
    module(generic);
  } else if (name == "func.func") {
    function(generic, start);
  } else if (name == "sdy.mesh") {
    mesh(generic);
  } else {
    seek(start);
    expected("a module or a func.func");
  }
  takeOrigin();
}

void Parser::module(bool generic) {
  Op header;
  if (generic) {
    expect("(");
    expect(")");
    takeProperties(header);
    expect("(");
  } else {
    if (peek() == '@') header.attributes.emplace_back("sym_name", symbol());
    if (takeKeyword("attributes")) takeDictionary(header.attributes);
  }
  expect("{");
  if (peek() == '^') {
    name("^");
    expect(":");
  }
  while (!take("}")) item();
  if (generic) {
    expect(")");
    takeDictionary(header.attributes);
    expect(":");
    functionType();
  }
  module_.describe(llvm::dyn_cast_if_present<mlir::StringAttr>(header.find("sym_name")),
                   header.attributes);
}

void Parser::mesh(bool generic) {
  if (!generic) {
    const mlir::StringAttr name = symbol();
    expect("=");
    module_.meshes[name] = make.getStringAttr(takeBrackets());
    if (peek() == '{') skipBrackets();
    return;
  }
  Op header;
  expect("(");
  expect(")");
  takeProperties(header);
  takeDictionary(header.attributes);
  expect(":");
  functionType();
  if (const auto name = llvm::dyn_cast_if_present<mlir::StringAttr>(header.find("sym_name")))
    module_.meshes[name] = llvm::dyn_cast_if_present<mlir::StringAttr>(header.find("mesh"));
}

void Parser::function(bool generic, size_t start) {
  types_.clear();
  Function result = generic ? genericFunction(start) : prettyFunction(start);
  result.location = locationAt(start);
  result.valueCount = types_.size();
  const mlir::StringAttr name = result.name;
  if (!module_.try_emplace(name, std::move(result)).second)
    failAt(start, "there is a function named @{} already", name.str());
}

Function Parser::prettyFunction(size_t start) {
  Function result;
  result.isPublic = !takeKeyword("private") && !takeKeyword("nested");
  takeKeyword("public");
  result.name = symbol();
  const Arguments arguments = argumentList();
  ArrayTypes declared;
  llvm::SmallVector<mlir::Attribute> ofResults;
  if (take("->")) {
    if (!take("("))
      declared = type().arrays;
    else
      list(")", [&] {
        declared.append(type().arrays);
        Attributes attributes;
        takeDictionary(attributes);
        ofResults.push_back(make.getDictionaryAttr(attributes));
      });
  }
  const auto ofArguments =
      llvm::map_to_vector(arguments, [&](const Argument& each) -> mlir::Attribute {
        return make.getDictionaryAttr(each.attributes);
      });
  Attributes header{{"arg_attrs", make.getArrayAttr(ofArguments)},
                    {"res_attrs", make.getArrayAttr(ofResults)}};
  if (takeKeyword("attributes")) takeDictionary(header);
  result.body = region(arguments);
  if (!llvm::equal(declared, typesOf(result.body.returned)))
    failAt(start, "@{} does not return the types in its signature", result.name.str());
  result.describe(formalsOf(arguments), header);
  return result;
}

Function Parser::genericFunction(size_t start) {
  Op header;
  expect("(");
  expect(")");
  takeProperties(header);
  expect("(");
  expect("{");
  const Arguments arguments = blockArguments();
  Function result{.body = block(arguments)};
  expect(")");
  takeDictionary(header.attributes);
  expect(":");
  functionType();

  result.name = llvm::dyn_cast_if_present<mlir::StringAttr>(header.find("sym_name"));
  if (!result.name) failAt(start, "this function has no sym_name");
  const mlir::Attribute visibility = header.find("sym_visibility");
  result.isPublic = !visibility || visibility == make.getStringAttr("public");
  result.describe(formalsOf(arguments), header.attributes);
  return result;
}

//===--- Regions and values ---===//

Arguments Parser::argumentList() {
  Arguments arguments;
  expect("(");
  list(")", [&] {
    Argument argument{.position = position()};
    argument.name = name("%");
    expect(":");
    argument.type = type();
    takeDictionary(argument.attributes);
    argument.label = takeOrigin().name;
    arguments.push_back(std::move(argument));
  });
  return arguments;
}

Arguments Parser::blockArguments() {
  if (peek() != '^') return {};
  name("^");
  Arguments arguments = peek() == '(' ? argumentList() : Arguments();
  expect(":");
  return arguments;
}

Region Parser::region(const Arguments& arguments) {
  expect("{");
  return block(arguments);
}

/// Adds a region whose arguments follow the label of its block.
void Parser::labelledRegion(Statement& s) {
  expect("{");
  s.op.regions.push_back(block(blockArguments()));
}

/// The ops of a region, and its closing brace.
Region Parser::block(const Arguments& arguments) {
  const auto level = nest();
  const size_t outerNames = namesInOrder_.size();
  Region result{.firstArgument = static_cast<ValueId>(types_.size())};
  for (const Argument& argument : arguments) {
    bind(argument.name, argument.type, argument.position);
    result.argumentTypes.append(argument.type.arrays);
  }
  while (true) {
    if (peek() == '}') expected("a return at the end of the block");
    Op op = statement();
    if (op.name.getValue().ends_with(".return")) {
      result.returned.assign(op.operands);
      break;
    }
    result.ops.push_back(std::move(op));
  }
  expect("}");
  while (namesInOrder_.size() > outerNames) names_.erase(namesInOrder_.pop_back_val());
  return result;
}

void Parser::countValues(size_t count, size_t position) {
  valueCount_ += count;
  if (valueCount_ > 4 * maxValues) failAt(position, "the program has too many values");
}

void Parser::bind(llvm::StringRef name, llvm::ArrayRef<Type> types, size_t position) {
  const auto [entry, isNew] = names_.try_emplace(name);
  if (!isNew) failAt(position, "%{} is defined already", name.str());
  namesInOrder_.push_back(name);
  for (const Type& type : types) entry->second.push_back(define(type, position));
}

Span Parser::define(const Type& type, size_t position) {
  countValues(type.arrays.size(), position);
  const Span span{.first = static_cast<ValueId>(types_.size()),
                  .count = static_cast<uint32_t>(type.arrays.size())};
  llvm::append_range(types_, type.arrays);
  return span;
}

Span Parser::use() {
  const size_t start = position();
  const llvm::StringRef valueName = name("%");
  const auto found = names_.find(valueName);
  if (found == names_.end()) failAt(start, "%{} is not defined", valueName.str());
  const int64_t index = peekAdjacent() == '#' && take("#") ? size() : 0;
  if (index >= std::ssize(found->second))
    failAt(start, "%{} has no result {}", valueName.str(), index);
  countValues(found->second[index].count, start);
  return found->second[index];
}

ArrayTypes Parser::typesOf(llvm::ArrayRef<ValueId> values) const {
  return llvm::map_to_vector<1>(values, [&](ValueId value) { return types_[value]; });
}

//===--- Ops ---===//

Op Parser::statement() {
  Statement s{.position = position()};
  llvm::SmallVector<std::pair<llvm::StringRef, size_t>, 1> groups;
  if (peek() == '%')
    list("=", [&] {
      const llvm::StringRef group = name("%");
      groups.emplace_back(group, take(":") ? size() : 1);
    });

  s.op.location = location();
  if (peek() == '"')
    genericOp(s);
  else
    prettyOp(s);
  if (const mlir::LocationAttr place = takeOrigin().place) s.op.location = place;
  flattenOperands(s);

  s.op.firstResult = types_.size();
  llvm::ArrayRef<Type> results = s.type.results;
  for (const auto& [group, count] : groups) {
    if (count > results.size()) failAt(s.position, "this op has fewer results than names");
    bind(group, results.take_front(count), s.position);
    results = results.drop_front(count);
  }
  if (!groups.empty() && !results.empty())
    failAt(s.position, "this op has more results than names");
  for (const Type& unnamed : results) define(unnamed, s.position);
  for (const Type& result : s.type.results) s.op.resultTypes.append(result.arrays);
  return std::move(s.op);
}

void Parser::flattenOperands(Statement& s) {
  const auto& inputs = s.type.inputs;
  if (!inputs.empty() && inputs.size() != s.operands.size())
    failAt(s.position, "this op has {} operands, but types for {}", s.operands.size(),
           inputs.size());
  for (const auto [index, input] : llvm::enumerate(inputs)) {
    const auto actual =
        llvm::ArrayRef(types_).slice(s.operands[index].first, s.operands[index].count);
    if (llvm::equal(actual, input.arrays)) continue;
    if (actual.size() != 1 || input.arrays.size() != 1)
      failAt(s.position, "operand {} does not have the type written for it", index);
    failAt(s.position, "operand {} is {}, but is written as {}", index, actual[0].getSpec(),
           input.arrays[0].getSpec());
  }
  for (const Span operand : s.operands)
    llvm::append_range(s.op.operands, llvm::seq(operand.first, operand.first + operand.count));
  if (s.op.name != "stablehlo.get_tuple_element") return;
  const auto index = llvm::dyn_cast_if_present<mlir::IntegerAttr>(s.op.find("index"));
  if (!index || inputs.size() != 1)
    failAt(s.position, "get_tuple_element takes a tuple and an index");
  if (!narrowToElement(s.op, inputs[0]))
    failAt(s.position, "a tuple of {} has no element {}", inputs[0].elementSizes.size(),
           index.getInt());
}

void Parser::operandList(Statement& s) {
  expect("(");
  list(")", [&] { s.operands.push_back(use()); });
}

void Parser::takeProperties(Op& op) {
  if (!take("<")) return;
  takeDictionary(op.attributes);
  expect(">");
}

void Parser::genericOp(Statement& s) {
  s.op.name = make.getStringAttr(string());
  operandList(s);
  takeProperties(s.op);
  if (take("(")) list(")", [&] { labelledRegion(s); });
  takeDictionary(s.op.attributes);
  expect(":");
  s.type = functionType();
}

Module parse(mlir::MLIRContext* context, std::string_view text, std::string_view fileName) {
  return Parser(context, text, fileName).file();
}

} // namespace top::ir::hlo
