#include "trace/fingerprint.h"

#include <llvm/ADT/TypeSwitch.h>

namespace top::detail {
namespace {

bool could_be_argument(ir::ConstantOp constant) {
  // A scalar body may use constants, but no other value from outside.
  const auto in_scalar_body = [](mlir::Operation* user) {
    return ir::has<ir::trait::ScalarBody>(user->getParentOp());
  };
  return constant.getType().getRank() == 0 && llvm::none_of(constant->getUsers(), in_scalar_body);
}

class Writer {
public:
  explicit Writer(Fingerprint& fingerprint) : fingerprint_(fingerprint) {}

  void region(mlir::Region& region) {
    mlir::Block& block = region.front();
    define(block.getArguments());
    for (mlir::Operation& op : block) operation(op);
    text("");
  }

private:
  template <class T>
  void bytes(const T& object) {
    fingerprint_.structure.append(reinterpret_cast<const char*>(&object), sizeof(T));
  }
  template <class T>
  void list(llvm::ArrayRef<T> items) {
    bytes(static_cast<std::uint32_t>(items.size()));
    for (const T& item : items) bytes(item);
  }
  void text(llvm::StringRef text) {
    bytes(static_cast<std::uint32_t>(text.size()));
    fingerprint_.structure.append(text.begin(), text.end());
  }
  template <class T>
  void printed(T object) {
    std::string spelling;
    llvm::raw_string_ostream(spelling) << object;
    text(spelling);
  }

  void define(mlir::ValueRange values) {
    bytes(static_cast<std::uint32_t>(values.size()));
    for (const mlir::Value value : values) {
      numbers_.try_emplace(value, numbers_.size());
      auto array = llvm::dyn_cast<ir::ArrayType>(value.getType());
      bytes(static_cast<bool>(array));
      if (array) {
        bytes(array.getDtype());
        list(array.getShape());
      } else {
        printed(value.getType());
      }
    }
  }

  void attribute(mlir::Attribute attribute) {
    llvm::TypeSwitch<mlir::Attribute>(attribute)
        .Case([&](mlir::IntegerAttr integer) { bytes(integer.getValue().getZExtValue()); })
        .Case([&](mlir::DenseI64ArrayAttr integers) { list(integers.asArrayRef()); })
        .Case([&](ir::DimsAttr sizes) { list(sizes.getValue()); })
        .Case([&](mlir::DenseIntOrFPElementsAttr elements) {
          bytes(elements.isSplat());
          text({elements.getRawData().data(), elements.getRawData().size()});
        })
        .Default([&](mlir::Attribute other) { printed(other); });
  }

  void operation(mlir::Operation& op) {
    text(op.getName().getStringRef());
    bytes(op.getNumOperands());
    for (const mlir::Value operand : op.getOperands()) bytes(numbers_.at(operand));
    define(op.getResults());

    auto constant = llvm::dyn_cast<ir::ConstantOp>(op);
    if (constant && could_be_argument(constant)) {
      fingerprint_.scalars.push_back(constant);
      return;
    }
    for (const mlir::NamedAttribute named : op.getAttrDictionary()) {
      text(named.getName());
      attribute(named.getValue());
    }
    text("");
    bytes(op.getNumRegions());
    for (mlir::Region& inner : op.getRegions()) region(inner);
  }

  Fingerprint& fingerprint_;
  llvm::DenseMap<mlir::Value, unsigned> numbers_;
};

} // namespace

Fingerprint::Fingerprint(mlir::func::FuncOp function) { Writer(*this).region(function.getBody()); }

} // namespace top::detail
