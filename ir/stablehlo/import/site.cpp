#include "stablehlo/import/rules.h"
#include "stablehlo/raise/raise.h"

#include <top/ir/sizes.h>

namespace top::ir::hlo {
namespace {

/// The longest list of axes or paddings. It bounds the expansion of a splat attribute.
constexpr int64_t maxListLength = 4 * maxRank;

/// False if the attribute holds anything but integers.
bool appendIntegers(mlir::Attribute attribute, Axes& integers) {
  if (auto integer = llvm::dyn_cast<mlir::IntegerAttr>(attribute)) {
    integers.push_back(integer.getInt());
    return std::ssize(integers) <= maxListLength;
  }
  if (auto list = llvm::dyn_cast<mlir::ArrayAttr>(attribute)) {
    // Lists nest once at most, which keeps chains of aliases from recursing.
    const auto isDeep = [](mlir::Attribute element) {
      auto inner = llvm::dyn_cast<mlir::ArrayAttr>(element);
      return inner && !llvm::all_of(inner, llvm::IsaPred<mlir::IntegerAttr>);
    };
    return llvm::all_of(list, [&](mlir::Attribute element) {
      return !isDeep(element) && appendIntegers(element, integers);
    });
  }
  auto dense = llvm::dyn_cast<mlir::DenseIntElementsAttr>(attribute);
  if (!dense || dense.getNumElements() > maxListLength) return false;
  for (const llvm::APInt& value : dense) integers.push_back(value.getSExtValue());
  return true;
}

} // namespace

const Rule* findRule(llvm::StringRef name) {
  static const Rules rules = [] {
    Rules all;
    for (auto* add : {addCollectiveRules, addControlRules, addElementwiseRules, addLayoutRules,
                      addLinearAlgebraRules, addLapackRules, addRaggedRules, addRandomRules,
                      addReductionRules, addShardingRules, addSizeRules})
      add(all);
    return all;
  }();
  const auto found = rules.find(name);
  return found == rules.end() ? nullptr : &found->second;
}

Values applyRule(const Rule& rule, const Site& site) {
  if (rule.operandCount != Rule::variadic && rule.operandCount != std::ssize(site.operands))
    site.fail("takes {} operands, not {}", rule.operandCount, site.operands.size());
  return rule.translate(site);
}

Values translate(Builder& b, Importer& importer, Symbols& symbols, Frame& frame,
                 const Region& region, mlir::ValueRange arguments) {
  const mlir::Location outer = b.getLoc();
  llvm::copy(arguments, frame.begin() + region.firstArgument);
  for (const Op& op : region.ops) {
    b.setLoc(op.location);
    Site site(b, importer, symbols, frame, op);
    const Rule* rule = findRule(op.name);
    if (rule == nullptr)
      site.reject(ErrorKind::unsupported,
                  fmt::format("this op is not supported{}; docs/jax.md lists those that are, and "
                              "what to write in place of the others",
                              importer.module.versionNote));
    Values results;
    try {
      alignOperands(site);
      results = applyRule(*rule, site);
      for (auto [result, written] : llvm::zip(results, op.resultTypes)) {
        if (llvm::is_contained(symbolsIn(result.getType()), unknownSize()))
          site.reject(ErrorKind::unsupported, "nothing says what the sizes of its results are");
        result = symbols.settled(b(result), written);
      }
    } catch (const Error& error) {
      throw error.at(sourceOf(op.location));
    }
    const mlir::TypeRange types = mlir::ValueRange(results).getTypes();
    if (!std::ranges::equal(llvm::to_vector(types), op.resultTypes, matches))
      site.fail("gives {}, but is written to give {}", describe(types),
                describe(toTypes(op.resultTypes)));
    llvm::copy(results, frame.begin() + op.firstResult);
  }
  b.setLoc(outer);
  return llvm::map_to_vector(region.returned, [&](ValueId value) { return frame[value]; });
}

std::string describe(mlir::TypeRange types) {
  const auto spell = [](mlir::Type type) {
    return to_string(llvm::cast<ArrayType>(type).getSpec());
  };
  const std::string all = llvm::join(llvm::map_to_vector(types, spell), ", ");
  return types.size() == 1 ? all : "(" + all + ")";
}

llvm::SmallVector<mlir::Type> toTypes(llvm::ArrayRef<ArrayType> types) {
  return {types.begin(), types.end()};
}

Edges Edges::of(ShapeRef pairs) {
  Edges edges;
  for (size_t i = 0; i + 1 < pairs.size(); i += 2) {
    edges.low.emplace_back(pairs[i]);
    edges.high.emplace_back(pairs[i + 1]);
  }
  return edges;
}

Site::Site(Builder& builder, Importer& importer, Symbols& symbols, Frame& frame, const Op& op)
    : b(builder), symbols(symbols), op(op), resultTypes(op.resultTypes), importer_(importer),
      frame_(frame) {
  for (const ValueId operand : op.operands) operands.push_back(frame[operand]);
}

void Site::reject(ErrorKind kind, std::string_view message) const {
  ir::fail(op.location, kind, "{}: {}", op.name.str(), message);
}

Val Site::operator[](size_t index) const {
  if (index >= operands.size()) fail("needs more than {} operands", operands.size());
  return b(operands[index]);
}

ArrayType Site::resultType(size_t index) const {
  if (index >= resultTypes.size()) fail("needs more than {} results", resultTypes.size());
  return resultTypes[index];
}

mlir::Attribute Site::attribute(llvm::StringRef key) const {
  const mlir::Attribute found = op.find(key);
  if (!found) fail("needs the attribute {}", key.str());
  return found;
}

int64_t Site::integer(llvm::StringRef key, std::optional<int64_t> absent) const {
  if (absent && !op.find(key)) return *absent;
  const auto value = llvm::dyn_cast<mlir::IntegerAttr>(attribute(key));
  if (!value) fail("{} must be an integer", key.str());
  return value.getInt();
}

double Site::real(llvm::StringRef key) const {
  const auto value = llvm::dyn_cast<mlir::FloatAttr>(attribute(key));
  if (!value) fail("{} must be a finite floating-point number", key.str());
  return value.getValueAsDouble();
}

llvm::StringRef Site::word(llvm::StringRef key, std::optional<llvm::StringRef> absent) const {
  if (absent && !op.find(key)) return *absent;
  const auto value = llvm::dyn_cast<mlir::StringAttr>(attribute(key));
  if (!value) fail("{} must be a name", key.str());
  return value;
}

int64_t Site::axis(llvm::StringRef key, int64_t rank) const {
  const int64_t value = integer(key);
  if (value < 0 || value >= rank) fail("{} is {}, but there are {} axes", key.str(), value, rank);
  return value;
}

Axes Site::integers(llvm::StringRef key) const {
  Axes values;
  const mlir::Attribute found = op.find(key);
  if (found && !appendIntegers(found, values))
    fail("{} must be a list of at most {} integers", key.str(), maxListLength);
  return values;
}

Axes Site::integers(llvm::StringRef key, size_t count, int64_t absent) const {
  Axes values = integers(key);
  if (values.empty()) values.assign(count, absent);
  if (values.size() != count)
    fail("{} has {} elements, but needs {}", key.str(), values.size(), count);
  return values;
}

Axes Site::constantOperand(size_t index) const {
  const Shape values = sizeOperand(index);
  if (!is_static(values))
    reject(ErrorKind::unsupported,
           fmt::format("operand {} must be constant, but is {}", index, to_string(values)));
  return toIntegers(values);
}

Shape Site::sizeOperand(size_t index) const {
  const std::optional<Shape> values = SizeValues(symbols.facts()).of((*this)[index]);
  if (!values || !llvm::all_of(*values, SizeValues::isKnown))
    reject(ErrorKind::unsupported,
           fmt::format("operand {} must follow from constants and the sizes of arrays", index));
  return *values;
}

Site Site::withResultShape(size_t index) const {
  if (operands.empty()) fail("needs an operand for the shape of result {}", index);
  Site site = *this;
  site.operands.pop_back();
  const ArrayType written = resultType(index);
  if (written.isStatic()) return site;
  Shape shape = sizeOperand(operands.size() - 1);
  if (shape.size() != written.getShape().size())
    fail("has {} sizes for a result of rank {}", shape.size(), written.getRank());
  for (auto [size, text] : llvm::zip(shape, written.getShape())) {
    if (!text.is_static()) continue;
    symbols.requireEqual(b, size, text);
    size = text;
  }
  site.resultTypes[index] = b.arrayType(written.getDtype(), shape);
  return site;
}

const Region& Site::region(size_t index) const {
  if (index >= op.regions.size()) fail("needs more than {} regions", op.regions.size());
  return op.regions[index];
}

void Site::requireArguments(mlir::ValueRange given, llvm::ArrayRef<ArrayType> wanted) const {
  if (!std::ranges::equal(llvm::to_vector(given.getTypes()), wanted, matches))
    fail("passes {} to a body that takes {}", describe(given.getTypes()),
         describe(toTypes(wanted)));
}

const Function& Site::functionNamed(mlir::Attribute name) const {
  const auto text = llvm::dyn_cast_if_present<mlir::StringAttr>(name);
  const auto* found = module().find(text);
  if (found == module().end()) fail("there is no function @{}", text ? text.str() : "");
  return found->second;
}

Values Site::inlineRegion(size_t index, mlir::ValueRange arguments) const {
  requireArguments(arguments, region(index).argumentTypes);
  return translate(b, importer_, symbols, frame_, region(index), arguments);
}

Values Site::call(llvm::StringRef key) const {
  const Function& callee = functionNamed(b.getStringAttr(word(key)));
  requireArguments(operands, callee.body.argumentTypes);
  if (importer_.keepsCall(op, callee)) return importer_.call(b, op, callee, operands);
  Frame frame(callee.valueCount);
  return translate(b, importer_, symbols, frame, callee.body, operands);
}

std::unique_ptr<mlir::Block> Site::scalarBody(size_t index) const {
  auto body = std::make_unique<mlir::Block>();
  const auto named = llvm::dyn_cast_if_present<mlir::ArrayAttr>(op.find("called_computations"));
  const Function* callee = named && index < named.size() ? &functionNamed(named[index]) : nullptr;
  const Region& source = callee != nullptr ? callee->body : region(index);
  Frame own(callee != nullptr ? callee->valueCount : 0);
  for (const ArrayType type : source.argumentTypes) {
    if (type.getRank() != 0) fail("its body must take scalars, not {}", type.getSpec());
    body->addArgument(type, op.location);
  }
  const mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(body.get());
  YieldOp::create(b, translate(b, importer_, symbols, callee != nullptr ? own : frame_, source,
                               body->getArguments()));
  eraseDeadOps(*body);

  // JAX hoists constants out of bodies when it exports.
  llvm::SmallVector<mlir::OpOperand*> captures;
  body->walk([&](mlir::Operation* user) {
    for (mlir::OpOperand& operand : user->getOpOperands())
      if (!isInside(operand.get(), *body)) captures.push_back(&operand);
  });
  b.setInsertionPointToStart(body.get());
  for (mlir::OpOperand* capture : captures) {
    const Buffer constant = foldConstant(capture->get());
    if (const auto size = SizeValues(symbols.facts()).scalar(capture->get()); size && !constant) {
      capture->set(b.size(*size, typeOf(capture->get()).getDtype()));
      continue;
    }
    if (!constant)
      reject(ErrorKind::unsupported, "its body uses a value from outside that is not a constant; "
                                     "pass that value as one more operand");
    capture->set(b.constant(constant));
  }
  raiseFormulas(*body);
  return body;
}

Values Site::apply(mlir::Block& body, mlir::ValueRange arguments) const {
  requireArguments(arguments, llvm::map_to_vector(body.getArguments(), typeOf));
  return b.inlineBlock(body, arguments);
}

} // namespace top::ir::hlo
