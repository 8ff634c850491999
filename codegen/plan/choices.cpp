#include "plan/choices.h"

#include <top/ir/builder.h>

namespace top::codegen {
namespace {

using ir::Elementwise;

/// Stands for a number by its rank among three elements, which is all that comparisons can see and
/// all that associativity speaks of. `source` tells apart floats of equal rank, such as the two
/// zeros.
struct Ranked {
  static constexpr int notANumber = -1;
  int rank = 0, source = 0;

  bool operator==(const Ranked&) const = default;
};
using Element = llvm::SmallVector<Ranked, 3>;

class Choice {
public:
  explicit Choice(mlir::Block& body) : body_(body), count_(body.getNumArguments() / 2) {}

  /// Whether each op keeps to the values of one operand, or to truth values.
  bool isPlain() {
    constexpr size_t mostOperands = 3, mostOps = 40;
    if (count_ > mostOperands || body_.getOperations().size() > mostOps) return false;
    for (const mlir::BlockArgument argument : body_.getArguments()) {
      const DType dtype = ir::typeOf(argument).getDtype();
      if (is_complex(dtype)) return false;
      origins_[argument] =
          dtype == bool_ ? truth : static_cast<int>(argument.getArgNumber() % count_);
    }
    for (mlir::Operation& op : body_.without_terminator()) {
      const std::optional<int> origin = originOf(&op);
      if (!origin) return false;
      origins_[op.getResult(0)] = *origin;
    }
    return llvm::all_of(llvm::enumerate(body_.getTerminator()->getOperands()), [&](auto each) {
      return origins_.lookup_or(each.value(), unknown) ==
             origins_.at(body_.getArgument(each.index()));
    });
  }

  /// All that an element can be, if it comes from this source.
  [[nodiscard]] std::vector<Element> elements(int source) const {
    std::vector<Element> all(1);
    for (const mlir::Value argument : body_.getArguments().take_front(count_)) {
      const DType dtype = ir::typeOf(argument).getDtype();
      std::vector<Element> longer;
      for (const Element& start : all)
        for (int rank = is_floating(dtype) ? Ranked::notANumber : 0;
             rank < (dtype == bool_ ? 2 : 3); ++rank)
          longer.emplace_back(start).push_back({rank, is_floating(dtype) ? source : 0});
      all = std::move(longer);
    }
    return all;
  }

  Element operator()(const Element& old, const Element& next) const {
    llvm::SmallDenseMap<mlir::Value, Ranked, 32> values;
    for (auto [argument, value] :
         llvm::zip_equal(body_.getArguments(), llvm::concat<const Ranked>(old, next)))
      values[argument] = value;
    const auto valuesOf = [&](mlir::Operation* op) {
      return llvm::map_to_vector<3>(op->getOperands(),
                                    [&](mlir::Value operand) { return values.at(operand); });
    };
    for (mlir::Operation& op : body_.without_terminator()) {
      auto elementwise = llvm::dyn_cast<ir::ElementwiseOp>(op);
      const Element x = valuesOf(&op);
      values[op.getResult(0)] = elementwise ? apply(elementwise.getKind(), x).value() : x[0];
    }
    return valuesOf(body_.getTerminator());
  }

private:
  static constexpr int truth = -1, unknown = -2;

  static std::optional<Ranked> apply(Elementwise kind, llvm::ArrayRef<Ranked> x) {
    const int a = x.front().rank, b = x.back().rank;
    const bool isOrdered = a != Ranked::notANumber && b != Ranked::notANumber;
    const auto holds = [](bool value) { return Ranked{value ? 1 : 0}; };
    switch (kind) {
    case Elementwise::eq: return holds(isOrdered && a == b);
    case Elementwise::ne: return holds(!isOrdered || a != b);
    case Elementwise::lt: return holds(isOrdered && a < b);
    case Elementwise::le: return holds(isOrdered && a <= b);
    case Elementwise::gt: return holds(isOrdered && a > b);
    case Elementwise::ge: return holds(isOrdered && a >= b);
    case Elementwise::max: return Ranked{isOrdered ? std::max(a, b) : Ranked::notANumber};
    case Elementwise::min: return Ranked{std::min(a, b)};
    case Elementwise::and_: return Ranked{a & b};
    case Elementwise::or_: return Ranked{a | b};
    case Elementwise::not_: return holds(a == 0);
    case Elementwise::select: return a != 0 ? x[1] : x[2];
    default: return std::nullopt;
    }
  }

  /// The operand whose values the result has, or `truth`.
  std::optional<int> originOf(mlir::Operation* op) const {
    const auto origins = llvm::map_to_vector(op->getOperands(), [&](mlir::Value operand) {
      return origins_.lookup_or(operand, unknown);
    });
    if (origins.empty() || llvm::is_contained(origins, unknown)) return std::nullopt;
    const int origin = origins.back();
    const DType dtype = ir::typeOf(op->getResult(0)).getDtype();
    if (llvm::isa<ir::ConvertOp>(op)) {
      // Half precision is compared as `f32`.
      if (origin == truth) return std::nullopt;
      const DType own = ir::typeOf(body_.getArgument(origin)).getDtype();
      const bool keepsValues =
          dtype == own || (is_floating(own) && dtype == f32 && itemsize(own) < itemsize(f32));
      return keepsValues ? std::optional(origin) : std::nullopt;
    }
    auto elementwise = llvm::dyn_cast<ir::ElementwiseOp>(op);
    if (!elementwise || !apply(elementwise.getKind(), Element(3))) return std::nullopt;
    const Elementwise kind = elementwise.getKind();
    const bool isLogic =
        llvm::is_contained({Elementwise::and_, Elementwise::or_, Elementwise::not_}, kind);
    if (!llvm::all_equal(llvm::ArrayRef(origins).drop_front(kind == Elementwise::select ? 1 : 0)) ||
        (isLogic && origin != truth))
      return std::nullopt;
    return dtype == bool_ ? truth : origin;
  }

  mlir::Block& body_;
  size_t count_;
  llvm::DenseMap<mlir::Value, int> origins_;
};

} // namespace

bool isAssociativeChoice(mlir::Block& body) {
  Choice choose(body);
  if (!choose.isPlain()) return false;
  const std::vector<Element> seconds = choose.elements(2), thirds = choose.elements(3);
  for (const Element& a : choose.elements(1))
    for (const Element& b : seconds) {
      const Element both = choose(a, b);
      for (const Element& c : thirds)
        if (choose(both, c) != choose(a, choose(b, c))) return false;
    }
  return true;
}

bool choosesFirstBest(mlir::Block& body, bool largest) {
  Choice choose(body);
  if (body.getNumArguments() != 4 || !choose.isPlain()) return false;
  for (const Element& old : choose.elements(1))
    for (const Element& next : choose.elements(2)) {
      // Positions ascend.
      if (next[1].rank < old[1].rank) continue;
      const int a = old[0].rank, b = next[0].rank;
      const bool stays =
          a == Ranked::notANumber || (b != Ranked::notANumber && (largest ? a >= b : a <= b));
      const Element chosen = choose(old, next), &best = stays ? old : next;
      if (chosen[0].rank != best[0].rank || chosen[1].rank != best[1].rank) return false;
    }
  return true;
}

} // namespace top::codegen
