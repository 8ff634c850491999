#include "stablehlo/parse/specification.h"

#include "stablehlo/size_values.h"

namespace top::ir::hlo {
namespace {

class SpecificationReader {
public:
  explicit SpecificationReader(llvm::StringRef text) : rest_(text) {}

  std::optional<Shape> shape() {
    Shape sizes;
    while (ok_ && !take(")")) {
      sizes.push_back(sum(0));
      take(",");
    }
    return ok_ ? std::optional(sizes) : std::nullopt;
  }

private:
  bool take(llvm::StringRef token) {
    rest_ = rest_.ltrim();
    return rest_.consume_front(token);
  }

  Dim sum(int depth) {
    Dim total = take("-") ? -product(depth) : product(depth);
    while (ok_) {
      if (take("+"))
        total += product(depth);
      else if (take("-"))
        total -= product(depth);
      else
        break;
    }
    return total;
  }

  Dim product(int depth) {
    Dim total = 1;
    do {
      const Dim base = factor(depth);
      uint8_t power = 1;
      if (take("^")) ok_ &= !rest_.consumeInteger(10, power);
      for (int i = 0; i < power; ++i) total *= base;
    } while (ok_ && take("*"));
    return total;
  }

  Dim factor(int depth) {
    rest_ = rest_.ltrim();
    if (int64_t number = 0; !rest_.consumeInteger(10, number)) return number;
    const llvm::StringRef word =
        rest_.take_while([](char c) { return llvm::isAlnum(c) || c == '_' || !llvm::isASCII(c); });
    rest_ = rest_.drop_front(word.size());
    ok_ &= !word.empty() && depth < maxDepth;
    if (!ok_) return 0;
    if (!take("(")) return Dim::symbol(word);
    const Dim x = sum(depth + 1);
    const Dim y = take(",") ? sum(depth + 1) : 0;
    ok_ &= take(")");
    if (word == "floordiv") return floorDivide(x, y);
    if (word == "mod") return x - y * floorDivide(x, y);
    if (word == "min") return Dim::min(x, y);
    ok_ &= word == "max" || word == "non_negative";
    return Dim::max(x, y);
  }

  llvm::StringRef rest_;
  bool ok_ = true;
};

} // namespace

std::optional<Shape> parseSpecification(llvm::StringRef text) {
  return SpecificationReader(text).shape();
}

} // namespace top::ir::hlo
