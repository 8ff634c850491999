#include "stablehlo/syntax.h"

#include <top/ir/constants.h>
#include <top/ir/custom.h>
#include <top/ir/program.h>

#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/MathExtras.h>

namespace top::ir::hlo {
namespace {

using Entries = llvm::ArrayRef<mlir::NamedAttribute>;

bool hasMarkOfJax(Entries entries) {
  return llvm::any_of(entries, [](mlir::NamedAttribute entry) {
    return entry.getName().getValue().starts_with("jax.");
  });
}

/// JAX may also name the result that should take the argument's memory, but the plan decides that.
bool isDonated(Entries entries) {
  const auto donor =
      llvm::dyn_cast_if_present<mlir::IntegerAttr>(findAttribute(entries, "jax.buffer_donor"));
  return findAttribute(entries, "tf.aliasing_output") || (donor && !donor.getValue().isZero());
}

/// The entries of each dictionary in a list.
llvm::SmallVector<Entries> dictionariesIn(mlir::Attribute list) {
  llvm::SmallVector<Entries> all;
  if (const auto elements = llvm::dyn_cast_if_present<mlir::ArrayAttr>(list))
    for (const mlir::Attribute element : elements) {
      const auto dictionary = llvm::dyn_cast<mlir::DictionaryAttr>(element);
      all.push_back(dictionary ? dictionary.getValue() : Entries());
    }
  return all;
}

} // namespace

void appendAttribute(Attributes& attributes, llvm::StringRef key, mlir::Attribute value) {
  const auto fields = llvm::dyn_cast<mlir::DictionaryAttr>(value);
  if (fields && (key.ends_with("dimension_numbers") || key.ends_with("backend_config")))
    llvm::append_range(attributes, fields);
  else
    attributes.emplace_back(key, value);
}

mlir::Attribute findAttribute(Entries attributes, llvm::StringRef key) {
  for (const mlir::NamedAttribute attribute : attributes)
    if (attribute.getName() == key) return attribute.getValue();
  return {};
}

bool Type::append(const Type& element) {
  arrays.append(element.arrays);
  elementSizes.push_back(element.arrays.size());
  return arrays.size() <= maxTupleSize;
}

std::optional<DType> dtypeNamed(llvm::StringRef spelling) {
  if (spelling == "index") return i64;
  // StableHLO takes a signless integer to be signed, and so also accepts `si32`.
  if (spelling.starts_with("si") && spelling != "si1") spelling = spelling.drop_front();
  return dtypes::find(&dtypes::Info::mlir, std::string_view(spelling));
}

std::string unsupportedElement(std::string_view spelling) {
  return fmt::format("the element type {} is not supported; convert to bool, an integer of 2 to 64 "
                     "bits, a float of 4 to 64 bits, or a complex of f32 or f64 before exporting",
                     spelling);
}

std::optional<std::string> excessOf(llvm::ArrayRef<Dim> shape) {
  if (shape.size() > maxRank) return fmt::format("this tensor has more than {} axes", maxRank);
  // An empty array must have sizes that multiply too, for its strides. Elements take 16 bytes.
  int64_t bytes = 16;
  for (const Dim size : shape)
    if (llvm::MulOverflow(bytes, std::max<int64_t>(size.constant(), 1), bytes))
      return "this tensor has too many elements to address";
  return {};
}

mlir::DenseElementsAttr elementsFromBytes(ArrayType type, llvm::StringRef bytes) {
  const DType dtype = type.getDtype();
  const auto count = static_cast<size_t>(type.getNumElements());
  // MLIR packed bools eight to a byte up to release 22, as portable artifacts still do.
  const bool isPacked = dtype == bool_ && count > 1 && bytes.size() == llvm::divideCeil(count, 8);
  const bool isWhole = isPacked || bytes.size() == count * itemsize(dtype);
  if (!isWhole && bytes.size() != itemsize(dtype)) return {};
  const Spec spec = isWhole ? type.getSpec() : Spec{.dtype = dtype};
  if (dtype != bool_) return elementsFromBuffer(type, Buffer::copy_of(spec, bytes.data()));
  const Buffer flags = Buffer::allocate(spec);
  for (auto [i, flag] : llvm::enumerate(flags.elements<bool>()))
    flag = (isPacked ? bytes.bytes_begin()[i / 8] >> (i % 8) & 1U : bytes.bytes_begin()[i]) != 0;
  return elementsFromBuffer(type, flags);
}

mlir::DenseElementsAttr elementsFromBuffer(ArrayType type, const Buffer& buffer) {
  if (type.getNumElements() == 0)
    return toAttribute(type.getContext(), Buffer::zeros(type.getSpec()));
  mlir::DenseElementsAttr elements = toAttribute(type.getContext(), buffer);
  if (buffer.shape().size() == type.getShape().size()) return elements;
  const auto sizes = llvm::map_to_vector(type.getShape(), [](Dim size) { return size.value(); });
  return elements.resizeSplat(mlir::RankedTensorType::get(sizes, elements.getElementType()));
}

std::string printable(llvm::StringRef name) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::printEscapedString(name.take_front(100), out);
  return text;
}

bool narrowToElement(Op& op, const Type& tuple) {
  const auto index = llvm::dyn_cast_if_present<mlir::IntegerAttr>(op.find("index"));
  const auto& sizes = tuple.elementSizes;
  if (!index || index.getInt() < 0 || index.getInt() >= std::ssize(sizes)) return false;
  const auto* element = sizes.begin() + index.getInt();
  op.operands.erase(op.operands.begin(),
                    op.operands.begin() + std::accumulate(sizes.begin(), element, 0U));
  op.operands.truncate(*element);
  return true;
}

void Function::describe(llvm::ArrayRef<Formal> formals, const Attributes& header) {
  llvm::SmallVector<Entries> ofArguments = dictionariesIn(findAttribute(header, "arg_attrs"));
  ofArguments.resize(formals.size());
  for (const auto [position, formal, entries] : llvm::enumerate(formals, ofArguments)) {
    mlir::StringAttr label = formal.label;
    for (const llvm::StringRef key : {llvm::StringLiteral("jax.arg_info"), nameAttribute})
      if (const auto given =
              llvm::dyn_cast_if_present<mlir::StringAttr>(findAttribute(entries, key)))
        label = given;
    if (findAttribute(entries, "jax.const") && !capturedArgument && formal.arrayCount == 1)
      capturedArgument = argumentNames.size();
    if (formal.arrayCount == 0) tokens.push_back(static_cast<int64_t>(position));
    if (formal.arrayCount == 1 && isDonated(entries)) donated.push_back(argumentNames.size());
    argumentNames.append(formal.arrayCount, formal.arrayCount == 1 ? label : nullptr);
    argumentAttributes.insert(argumentAttributes.end(), formal.arrayCount,
                              formal.arrayCount == 1 ? Attributes(entries) : Attributes());
  }
  for (const Entries entries : dictionariesIn(findAttribute(header, "res_attrs")))
    resultAttributes.emplace_back(entries);
  isFromJax = llvm::any_of(ofArguments, hasMarkOfJax) ||
              llvm::any_of(dictionariesIn(findAttribute(header, "res_attrs")), hasMarkOfJax);
  noDerivative =
      llvm::dyn_cast_if_present<mlir::StringAttr>(findAttribute(header, noDerivativeAttribute));
}

void Module::describe(mlir::StringAttr symbol, const Attributes& header) {
  attributes.append(header);
  if (symbol) name = symbol.str();
  isFromJax |= name.starts_with("jit_") || name.starts_with("pmap_") || hasMarkOfJax(header);
}

} // namespace top::ir::hlo
