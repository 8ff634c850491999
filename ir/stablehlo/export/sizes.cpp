// Writes symbolic sizes as JAX does: `?` in the types, integer ops on the arguments' sizes where an
// op needs one, and assertions whose messages give the shapes by name.
#include "stablehlo/export/export.h"

#include <top/ir/diagnostics.h>
#include <top/ir/sizes.h>

namespace top::ir::hlo {
namespace {

constexpr std::string_view scalarType = "tensor<i64>";

/// In JAX's notation.
std::string specification(Dim size) {
  using enum Dim::Factor::Kind;
  std::string text;
  const auto addSign = [&](int64_t number) {
    if (!text.empty()) text += " ";
    if (!text.empty() || number < 0) text += number < 0 ? "- " : "+ ";
  };
  for (const Dim::Term& term : size.terms()) {
    addSign(term.coefficient);
    llvm::SmallVector<std::string> factors;
    if (std::abs(term.coefficient) != 1)
      factors.push_back(std::to_string(std::abs(term.coefficient)));
    for (const Dim::Factor& factor : term.factors) {
      if (factor.kind == symbol) {
        factors.push_back(to_string(factor.self));
        continue;
      }
      constexpr std::array names{"", "floordiv", "min", "max"};
      factors.push_back(fmt::format("{}({}, {})", names[static_cast<size_t>(factor.kind)],
                                    specification(factor.lhs), specification(factor.rhs)));
    }
    text += llvm::join(factors, "*");
  }
  if (size.constant() == 0 && !text.empty()) return text;
  addSign(size.constant());
  return text + std::to_string(std::abs(size.constant()));
}

} // namespace

std::string tensor(mlir::Type type) {
  const auto array = llvm::cast<ArrayType>(type);
  std::string result = "tensor<";
  for (const Dim size : array.getShape()) result += size.is_static() ? to_string(size) + "x" : "?x";
  return fmt::format("{}{}>", result, dtypes::info(array.getDtype()).mlir.value());
}

SizePrinter::SizePrinter(mlir::func::FuncOp function) {
  llvm::SmallVector<std::pair<Dim, std::string>> pending;
  llvm::SmallVector<std::string> shapes;
  for (const mlir::BlockArgument argument : function.getArguments()) {
    const ArrayType type = typeOf(argument);
    if (type.isStatic()) continue;
    shapes.push_back(
        fmt::format("args[{}].shape = ({})", argument.getArgNumber(),
                    llvm::join(llvm::map_to_vector(type.getShape(), specification), ", ")));
    for (const auto [axis, size] : llvm::enumerate(type.getShape())) {
      if (size.is_static()) continue;
      const std::string narrow =
          emit(fmt::format("get_dimension_size %arg{}, dim = {} : ({}) -> tensor<i32>",
                           argument.getArgNumber(), axis, tensor(type)));
      pending.emplace_back(
          size, emit(fmt::format("convert {} : (tensor<i32>) -> {}", narrow, scalarType)));
    }
  }
  shapes_ = llvm::join(shapes, ",");
  while (!pending.empty()) {
    const size_t before = pending.size();
    llvm::erase_if(pending, [&](const auto& axis) { return settle(axis.first, axis.second); });
    if (pending.size() == before)
      fail(function.getLoc(), ErrorKind::unsupported,
           "the arguments do not determine the symbols in {}", pending.front().first);
  }
}

bool SizePrinter::settle(Dim size, const std::string& given) {
  Shape unknown = size.symbols();
  std::erase_if(unknown, [&](Dim symbol) { return names_.contains(symbol); });
  if (unknown.size() > 1) return false;
  if (unknown.size() == 1) {
    const Dim symbol = unknown[0];
    const auto at = [&](Dim value) {
      return size.substitute([&](Dim other) { return other == symbol ? value : other; });
    };
    const Dim offset = at(0), slope = at(1) - offset;
    if (size != offset + slope * symbol) return false;
    std::string value = offset == 0 ? given : binary("subtract", given, scalar(offset));
    if (slope != 1) value = binary("divide", value, scalar(slope));
    names_[symbol] = value;
    require(symbol, 0);
    if (slope == 1) return true;
  }
  assertThat(compare("EQ", given, scalar(size)), "a size of " + specification(size));
  return true;
}

std::string SizePrinter::emit(const std::string& op) {
  std::string name = fmt::format("%size{}", lines_.size());
  lines_.push_back(name + " = stablehlo." + op);
  return name;
}

std::string SizePrinter::binary(std::string_view op, const std::string& a, const std::string& b) {
  return emit(fmt::format("{} {}, {} : {}", op, a, b, scalarType));
}

std::string SizePrinter::compare(std::string_view how, const std::string& a, const std::string& b) {
  return emit(
      fmt::format("compare {0}, {1}, {2} : ({3}, {3}) -> tensor<i1>", how, a, b, scalarType));
}

void SizePrinter::assertThat(const std::string& condition, const std::string& expected) {
  std::string message;
  llvm::raw_string_ostream out(message);
  llvm::printEscapedString(
      fmt::format("Expected {}. Using the following polymorphic shapes specifications: {}.",
                  expected, shapes_),
      out);
  lines_.push_back(
      fmt::format("stablehlo.custom_call @shape_assertion({}) {{api_version = 2 : i32, "
                  "error_message = \"{}\", has_side_effect = true}} : (tensor<i1>) -> ()",
                  condition, message));
}

void SizePrinter::require(Dim size, Dim least) {
  const std::string left = scalar(size);
  assertThat(compare("GE", left, scalar(least)),
             specification(size) + " >= " + specification(least));
}

std::string SizePrinter::compute(const Dim::Factor& factor) {
  const std::string a = scalar(factor.lhs), b = scalar(factor.rhs);
  if (factor.kind != Dim::Factor::Kind::floordiv)
    return binary(factor.kind == Dim::Factor::Kind::min ? "minimum" : "maximum", a, b);
  std::string quotient = binary("divide", a, b);
  if (factor.lhs >= 0 && factor.rhs >= 1) return quotient;
  // StableHLO's division rounds towards zero.
  const auto sign = [&](const std::string& x) {
    return emit(fmt::format("sign {} : {}", x, scalarType));
  };
  const std::string signOfA = sign(a);
  const std::string differ = compare("NE", signOfA, sign(b));
  const std::string rest = binary("remainder", a, b);
  const std::string inexact = compare("NE", rest, scalar(0));
  const std::string both = emit(fmt::format("and {}, {} : tensor<i1>", differ, inexact));
  return emit(fmt::format("select {}, {}, {} : tensor<i1>, {}", both,
                          binary("subtract", quotient, scalar(1)), quotient, scalarType));
}

std::string SizePrinter::scalar(Dim size) {
  if (const auto found = names_.find(size); found != names_.end()) return found->second;
  if (size.is_static())
    return names_[size] = emit(fmt::format("constant dense<{}> : {}", size, scalarType));
  if (size.name())
    throw Error(ErrorKind::unsupported, fmt::format("no argument determines the size {}", size));
  std::string sum = size.constant() != 0 ? scalar(size.constant()) : "";
  for (const Dim::Term& term : size.terms()) {
    std::string product = term.coefficient != 1 ? scalar(term.coefficient) : "";
    for (const Dim::Factor& factor : term.factors) {
      const std::string value = factor.self == size ? compute(factor) : scalar(factor.self);
      product = product.empty() ? value : binary("multiply", product, value);
    }
    sum = sum.empty() ? product : binary("add", sum, product);
  }
  return names_[size] = sum;
}

std::string SizePrinter::vector(llvm::ArrayRef<Dim> sizes) {
  const std::string key = to_string(std::span(sizes.data(), sizes.size()));
  if (const auto found = vectors_.find(key); found != vectors_.end()) return found->second;
  if (llvm::all_of(sizes, [](Dim size) { return size.is_static(); }))
    return vectors_[key] =
               emit(fmt::format("constant dense<{}> : tensor<{}xi64>", key, sizes.size()));
  llvm::SmallVector<std::string> parts;
  for (const Dim size : sizes)
    parts.push_back(
        emit(fmt::format("reshape {} : ({}) -> tensor<1xi64>", scalar(size), scalarType)));
  const llvm::SmallVector<std::string> types(sizes.size(), "tensor<1xi64>");
  return vectors_[key] =
             emit(fmt::format("concatenate {}, dim = 0 : ({}) -> tensor<{}xi64>",
                              llvm::join(parts, ", "), llvm::join(types, ", "), sizes.size()));
}

} // namespace top::ir::hlo
