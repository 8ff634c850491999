#include "stablehlo/exported/exported.h"

#include "stablehlo/parse/specification.h"

#include <top/ir/exported_generated.h>

namespace top::ir::hlo {
namespace {

constexpr int firstConvention = 9, lastConvention = 10;

/// The file's numbers for the element types that are not dtypes.
constexpr int float0 = 22, threefryKey = 27, rbgKey = 28, unsafeRbgKey = 29;

llvm::StringRef textOf(const flatbuffers::String* text) { return {text->c_str(), text->size()}; }

class Reader {
public:
  Reader(mlir::MLIRContext* context, const bytecode::Source& source)
      : context_(context), source_(source) {}

  std::vector<Exported> file() {
    const llvm::StringRef bytes = source_.bytes;
    if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) damaged("it is larger than 2 GiB");
    flatbuffers::Verifier verifier(bytes.bytes_begin(), bytes.size(), maxDepth, maxValues);
    if (!schema::VerifyExportedBuffer(verifier))
      damaged(fmt::format("its tables do not fit its {} bytes", bytes.size()));
    std::vector<Exported> orders;
    for (const schema::Exported* next = schema::GetExported(bytes.data()); next != nullptr;
         next = next->vjp())
      orders.push_back(function(*next));
    for (const auto& [primal, vjp] : llvm::zip(orders, llvm::drop_begin(orders)))
      if (vjp.arguments.size() != primal.arguments.size() + primal.results.size() ||
          vjp.results.size() != primal.arguments.size())
        damaged("a VJP does not have the arguments and results of its function");
    return orders;
  }

private:
  using Arrays = flatbuffers::Vector<flatbuffers::Offset<schema::Array>>;

  [[noreturn]] void fail(ErrorKind kind, std::string message) const {
    throw Error(kind, std::move(message), {.file = std::string(source_.name)});
  }
  [[noreturn]] void damaged(std::string_view why) const {
    fail(ErrorKind::invalid_program,
         fmt::format("this is no program, or a file of jax.export that is truncated or damaged: {}",
                     why));
  }

  Exported function(const schema::Exported& table) {
    if (const int convention = table.calling_convention();
        convention < firstConvention || convention > lastConvention)
      fail(ErrorKind::unsupported,
           fmt::format("the file has JAX's calling convention {}, and Top reads {} to {}",
                       convention, firstConvention, lastConvention));
    Exported result{.arguments = leaves(table, table.arguments(), table.argument_numbers()),
                    .results = leaves(table, table.results(), table.result_numbers()),
                    .kept = {table.kept_arguments()->begin(), table.kept_arguments()->end()},
                    .bytecode = {reinterpret_cast<const char*>(table.bytecode()->data()),
                                 table.bytecode()->size()}};
    for (const flatbuffers::String* platform : *table.platforms())
      result.platforms.push_back(textOf(platform));
    if (llvm::any_of(result.kept, [&](unsigned i) { return i >= result.arguments.size(); }))
      damaged("it keeps an argument that it does not have");
    findPaths(*table.argument_tree(), result.arguments);
    findPaths(*table.result_tree(), result.results);
    for (Leaf& argument : result.arguments) {
      if (argument.path.size() < 2) damaged("its arguments are not a tuple and a dictionary");
      argument.path.erase(argument.path.begin());
    }
    return result;
  }

  std::vector<Leaf> leaves(const schema::Exported& table, const Arrays* listed,
                           const flatbuffers::Vector<uint32_t>* numbers) const {
    std::vector<Leaf> all;
    if (const Arrays* distinct = table.distinct_arrays(); numbers != nullptr) {
      for (const uint32_t number : *numbers) {
        if (distinct == nullptr || number >= distinct->size()) damaged("an array is missing");
        all.push_back(leaf(*distinct->Get(number)));
      }
    } else if (listed != nullptr) {
      for (const schema::Array* array : *listed) all.push_back(leaf(*array));
    }
    return all;
  }

  [[nodiscard]] Leaf leaf(const schema::Array& array) const {
    Shape shape;
    for (unsigned axis = 0; array.shape() != nullptr && axis < array.shape()->size(); ++axis) {
      const llvm::StringRef text = textOf(array.shape()->Get(axis));
      const std::optional<Shape> size = parseSpecification(text.str() + ")");
      if (!size || size->size() != 1) damaged(fmt::format("'{}' is no size", printable(text)));
      shape.push_back(size->front());
    }
    const auto code = static_cast<uint8_t>(array.dtype());
    DType dtype = bool_;
    if (code == threefryKey || code == rbgKey || code == unsafeRbgKey) {
      // A random key is its words, along one more axis.
      dtype = u32;
      shape.emplace_back(code == threefryKey ? 2 : 4);
    } else if (const auto known = dtypes::find(&dtypes::Info::jax, static_cast<int>(code))) {
      dtype = *known;
    } else if (code != float0) {
      fail(ErrorKind::unsupported, unsupportedElement("of an argument or a result"));
    }
    if (const std::optional<std::string> excess = excessOf(shape)) damaged(*excess);
    return {.type = ArrayType::get(context_, dtype, shape), .isFloat0 = code == float0};
  }

  void findPaths(const schema::Tree& tree, llvm::MutableArrayRef<Leaf> leaves) const {
    llvm::SmallVector<std::string> path;
    const auto visit = [&](const auto& self, const schema::Tree& node, bool isInClass) -> void {
      if (node.kind() == schema::NodeKind::leaf) {
        if (leaves.empty()) damaged("a tree has more leaves than there are arrays");
        leaves.front().isInClass = isInClass;
        leaves.consume_front().path = path;
      }
      for (unsigned i = 0; node.children() != nullptr && i < node.children()->size(); ++i) {
        const bool hasKey = node.keys() != nullptr && i < node.keys()->size();
        path.push_back(hasKey ? node.keys()->Get(i)->str() : std::to_string(i));
        self(self, *node.children()->Get(i), isInClass || node.kind() == schema::NodeKind::custom);
        path.pop_back();
      }
    };
    visit(visit, tree, false);
    if (!leaves.empty()) damaged("a tree has fewer leaves than there are arrays");
  }

  mlir::MLIRContext* context_;
  const bytecode::Source& source_;
};

} // namespace

// The first word is where the root table is: just past its own small index of fields.
bool looksExported(std::string_view bytes) {
  return bytes.size() >= 4 && bytes.substr(1, 3) == std::string_view("\0\0\0", 3);
}

std::vector<Exported> readExported(mlir::MLIRContext* context, const bytecode::Source& source) {
  try {
    return Reader(context, source).file();
  } catch (const Error& error) {
    throw error.at({.file = std::string(source.name)});
  }
}

} // namespace top::ir::hlo
