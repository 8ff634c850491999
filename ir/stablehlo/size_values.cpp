#include "stablehlo/size_values.h"

#include <llvm/Support/SaveAndRestore.h>

namespace top::ir::hlo {
namespace {

using mlir::Operation;
using mlir::Value;
using Kind = Elementwise;

constexpr int64_t maxElements = 256;
constexpr int maxFollowed = 256;
constexpr size_t maxFacts = 64;

/// The place in its input of each element of a result, from a function on their subscripts.
Shape gathered(ShapeRef elements, ShapeRef from, ShapeRef to,
               llvm::function_ref<int64_t(AxesRef subscripts, size_t axis)> source) {
  Shape result;
  Axes subscripts(to.size());
  for (int64_t place = 0; place < element_count(to.vec()).value(); ++place) {
    int64_t rest = place;
    for (size_t axis = to.size(); axis-- > 0; rest /= to[axis].value())
      subscripts[axis] = rest % to[axis].value();
    int64_t offset = 0;
    for (size_t axis = 0; axis < from.size(); ++axis)
      offset = offset * from[axis].value() + source(subscripts, axis);
    result.push_back(elements[offset]);
  }
  return result;
}

/// The operands of `value`, if it is of this kind.
std::optional<std::pair<Value, Value>> operandsOf(Value value, Kind kind) {
  Operation* op = definedBy(value, kind);
  if (op == nullptr) return {};
  return std::pair{op->getOperand(0), op->getOperands().back()};
}

/// The `x` of `value = kind(x, number)`, or null.
Value against(Value value, Kind kind, double number) {
  const auto operands = operandsOf(value, kind);
  return operands && splatValue(operands->second) == number ? operands->first : nullptr;
}

} // namespace

//===--- Facts ---===//

Facts::Facts(mlir::Block& block) {
  for (RequireOp op : block.getOps<RequireOp>()) add(op.getSize() - op.getLeast());
}

void Facts::add(Dim size) {
  if (size.is_static()) return;
  const Dim::Term& term = size.terms().front();
  if (size.terms().size() > 1 || term.factors.size() > 1 || term.coefficient < 0 ||
      !term.factors[0].self.name()) {
    if (others_.size() < maxFacts) others_.push_back(size);
    return;
  }
  const Dim symbol = term.factors[0].self;
  const int64_t least =
      std::max<int64_t>(Dim::ceil_div(-size.constant(), term.coefficient).value(), 0);
  auto* known = std::ranges::find(least_, symbol, &std::pair<Dim, int64_t>::first);
  if (known == least_.end())
    least_.emplace_back(symbol, least);
  else
    known->second = std::max(known->second, least);
}

Dim Facts::shifted(Dim size) const {
  return size.substitute([&](Dim symbol) {
    const auto* known = std::ranges::find(least_, symbol, &std::pair<Dim, int64_t>::first);
    return known == least_.end() ? symbol : symbol + known->second;
  });
}

bool Facts::atMost(Dim a, Dim b) const {
  if (a <= b) return true;
  if (a > b) return false;
  const Dim gap = b - a;
  return shifted(gap) >= 0 ||
         llvm::any_of(others_, [&](Dim fact) { return shifted(gap - fact) >= 0; });
}

Dim Facts::min(Dim a, Dim b) const {
  if (atMost(a, b)) return a;
  return atMost(b, a) ? b : Dim::min(a, b);
}

Dim Facts::max(Dim a, Dim b) const {
  if (atMost(a, b)) return b;
  return atMost(b, a) ? a : Dim::max(a, b);
}

Dim Facts::simplify(Dim size) const {
  using enum Dim::Factor::Kind;
  Dim sum = size.constant();
  for (const Dim::Term& term : size.terms()) {
    Dim product = term.coefficient;
    for (const Dim::Factor& factor : term.factors) {
      const Dim lhs = simplify(factor.lhs), rhs = simplify(factor.rhs);
      switch (factor.kind) {
      case symbol: product *= factor.self; break;
      case floordiv: product *= lhs / rhs; break;
      case Dim::Factor::Kind::min: product *= this->min(lhs, rhs); break;
      case Dim::Factor::Kind::max: product *= this->max(lhs, rhs); break;
      }
    }
    sum += product;
  }
  return sum;
}

Dim floorDivide(Dim a, Dim b) {
  const auto isNegative = [](const Dim::Term& term) { return term.coefficient < 0; };
  if (b.is_static() && b > 0 && llvm::all_of(a.terms(), isNegative)) return -Dim::ceil_div(-a, b);
  return a / b;
}

bool fitsDtype(DType dtype, Dim value, const Facts& facts) {
  if (dtype == bool_) return value.is_static() ? value == 0 || value == 1 : true;
  const int bits = dtypes::bits(dtype);
  if (!value.is_static()) return bits >= 32 && (is_signed(dtype) || facts.atMost(0, value));
  if (is_signed(dtype)) return llvm::isIntN(bits, value.value());
  return value >= 0 && llvm::isUIntN(bits, value.value());
}

//===--- Values ---===//

bool SizeValues::isKnown(Dim element) {
  return llvm::none_of(element.symbols(),
                       [](Dim symbol) { return symbol.name().value_or("").starts_with('?'); });
}

Dim SizeValues::opaque() { return Dim::symbol(fmt::format("?{}", opaqueCount_++)); }

std::optional<Dim> SizeValues::scalar(Value value) {
  const std::optional<Shape> elements = of(value);
  if (!elements || elements->size() != 1 || !isKnown(elements->front())) return {};
  return elements->front();
}

std::optional<Shape> SizeValues::of(Value value) {
  const auto type = llvm::dyn_cast<ArrayType>(value.getType());
  if (!type || (!is_integer(type.getDtype()) && type.getDtype() != bool_) || !type.isStatic() ||
      type.getNumElements() > maxElements)
    return {};
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  std::optional<Shape> elements;
  if (Operation* op = value.getDefiningOp(); op != nullptr && depth_ < maxFollowed) {
    const llvm::SaveAndRestore deeper(depth_, depth_ + 1);
    try {
      elements = compute(op);
    } catch (const Error&) {
      elements.reset(); // What overflows an expression is no size.
    }
  }
  const auto fits = [&](Dim x) { return !isKnown(x) || fitsDtype(type.getDtype(), x, facts_); };
  if (!elements || !llvm::all_of(*elements, fits)) {
    // Arithmetic that wraps, or that a `Dim` cannot express, can still be folded if it is on
    // constants.
    const std::optional<Axes> numbers = foldIntegers(value);
    elements = numbers ? toShape(*numbers) : Shape(type.getNumElements().value());
    for (Dim& element : *elements)
      if (!numbers || element == std::numeric_limits<int64_t>::min()) element = opaque();
  }
  return known_[value] = *elements;
}

std::optional<Shape> SizeValues::compute(Operation* op) {
  if (auto size = llvm::dyn_cast<SizeOp>(op)) return Shape{size.getValue()};
  if (auto row = llvm::dyn_cast<ElementwiseOp>(op)) return byElement(row);
  if (!llvm::isa<ConvertOp, ReduceOp>(op)) return rearrange(op);
  std::optional<Shape> x = of(op->getOperand(0));
  if (!x) return {};
  const ArrayType type = typeOf(op->getResult(0));
  if (auto reduce = llvm::dyn_cast<ReduceOp>(op)) {
    if (type.getRank() != 0 || x->empty()) return {};
    std::optional<Dim> total = x->front();
    for (const Dim element : llvm::drop_begin(*x))
      if (total)
        total =
            apply(elementwiseOf(reduce.getCombiner()), {*total, element}, type.getDtype() == bool_);
    return total ? std::optional(Shape{*total}) : std::nullopt;
  }
  if (type.getDtype() == bool_)
    for (Dim& element : *x) element = apply(Kind::ne, {element, 0}, false).value_or(opaque());
  else if (itemsize(type.getDtype()) < 4 && !llvm::all_of(*x, isKnown))
    return {};
  return x;
}

std::optional<Shape> SizeValues::rearrange(Operation* op) {
  if (!llvm::isa<ConcatenateOp>(op) && (!has<trait::View>(op) || llvm::isa<WindowsOp>(op)))
    return {};
  const ShapeRef to = typeOf(op->getResult(0)).getShape();
  if (auto concatenate = llvm::dyn_cast<ConcatenateOp>(op)) {
    const int64_t rows = element_count(to.take_front(concatenate.getAxis()).vec()).value();
    Shape result;
    for (int64_t row = 0; row < rows; ++row)
      for (const Value input : concatenate.getInputs()) {
        const std::optional<Shape> x = of(input);
        if (!x) return {};
        llvm::append_range(result, ShapeRef(*x).slice(row * (x->size() / rows), x->size() / rows));
      }
    return result;
  }
  std::optional<Shape> x = of(op->getOperand(0));
  if (!x || llvm::isa<ReshapeOp>(op)) return x;
  const ShapeRef from = typeOf(op->getOperand(0)).getShape();
  return gathered(*x, from, to, [&](AxesRef at, size_t axis) -> int64_t {
    if (auto broadcast = llvm::dyn_cast<BroadcastOp>(op))
      return from[axis] == 1 ? 0 : at[broadcast.getAxes()[axis]];
    if (auto reverse = llvm::dyn_cast<ReverseOp>(op))
      return llvm::is_contained(reverse.getAxes(), static_cast<int64_t>(axis))
                 ? from[axis].value() - 1 - at[axis]
                 : at[axis];
    if (auto slice = llvm::dyn_cast<SliceOp>(op))
      return slice.getStarts()[axis].value() + at[axis] * slice.getStrides()[axis];
    return at[inverse(llvm::cast<TransposeOp>(op).getPermutation())[axis]];
  });
}

std::optional<Shape> SizeValues::byElement(ElementwiseOp op) {
  if (op.getKind() == Kind::select)
    if (std::optional<Shape> result = asFloorDivision(op)) return result;
  std::vector<Shape> operands;
  for (const Value operand : op->getOperands()) {
    std::optional<Shape> elements = of(operand);
    if (!elements) return {};
    operands.push_back(std::move(*elements));
  }
  const bool onBools = typeOf(op->getOperands().back()).getDtype() == bool_;
  Shape result;
  for (size_t i = 0; i < operands[0].size(); ++i) {
    const auto x = llvm::map_to_vector<3>(operands, [&](const Shape& all) { return all[i]; });
    const std::optional<Dim> element = apply(op.getKind(), x, onBools);
    if (!element && llvm::all_of(x, [](Dim each) { return each.is_static(); })) return {};
    result.push_back(element ? *element : opaque());
  }
  return result;
}

/// StableHLO's division rounds towards zero, and JAX corrects that:
///   select(sign(a) != sign(b) and a % b != 0, a / b - 1, a / b)
///   select((r < 0) != (b < 0) and r != 0, r + b, r), where r = a % b
/// Read step by step, these give expressions that nothing would see to be `a floordiv b`.
std::optional<Shape> SizeValues::asFloorDivision(Operation* select) {
  const auto tests = operandsOf(select->getOperand(0), Kind::and_);
  const auto signs = tests ? operandsOf(tests->first, Kind::ne) : std::nullopt;
  const Value rest = signs ? against(tests->second, Kind::ne, 0) : nullptr;
  const auto division = rest ? operandsOf(rest, Kind::rem) : std::nullopt;
  if (!division) return {};
  const auto [a, b] = *division;
  const Value corrected = select->getOperand(1), plain = select->getOperand(2);
  const bool isQuotient = operandsOf(plain, Kind::div) == division &&
                          against(corrected, Kind::sub, 1) == plain &&
                          operandsOf(signs->first, Kind::sign) == std::pair(a, a) &&
                          operandsOf(signs->second, Kind::sign) == std::pair(b, b);
  const bool isRemainder =
      plain == rest && operandsOf(corrected, Kind::add) == std::pair(rest, b) &&
      against(signs->first, Kind::lt, 0) == rest && against(signs->second, Kind::lt, 0) == b;
  if (!isQuotient && !isRemainder) return {};
  std::optional<Shape> result = of(a);
  const std::optional<Shape> divisors = of(b);
  if (!result || !divisors) return {};
  for (auto [x, y] : llvm::zip_equal(*result, *divisors)) {
    if (!isKnown(x) || !isKnown(y) || y == 0) return {};
    x = isQuotient ? floorDivide(x, y) : x - y * floorDivide(x, y);
  }
  return result;
}

Dim SizeValues::atLeast(Dim a, Dim b) const { return facts_.min(facts_.max(a - b + 1, 0), 1); }

Dim SizeValues::sign(Dim x) const { return facts_.min(facts_.max(x, -1), 1); }

std::optional<Dim> SizeValues::apply(Kind kind, ShapeRef x, bool onBools) const {
  const Dim a = x.front(), b = x.back();
  switch (kind) {
  case Kind::add: return a + b;
  case Kind::sub: return a - b;
  case Kind::mul: return a * b;
  case Kind::neg: return -a;
  case Kind::stop_gradient: return a;
  case Kind::select:
    if (a.is_static()) return a == 0 ? b : x[1];
    break;
  default: break;
  }
  if (!llvm::all_of(x, isKnown)) return {};
  const auto magnitude = [&](Dim y) { return facts_.max(y, -y); };
  const auto quotient = [&]() -> std::optional<Dim> {
    if (!facts_.atMost(1, b)) return {};
    return facts_.atMost(0, a) ? a / b : sign(a) * (magnitude(a) / b);
  };
  const auto equal = [&] { return 1 - facts_.min(magnitude(a - b), 1); };
  switch (kind) {
  case Kind::div: return quotient();
  case Kind::rem:
    if (const std::optional<Dim> whole = quotient()) return a - b * *whole;
    return {};
  case Kind::max: return facts_.max(a, b);
  case Kind::min: return facts_.min(a, b);
  case Kind::clamp: return facts_.min(facts_.max(x[1], a), b);
  case Kind::abs: return magnitude(a);
  case Kind::sign: return sign(a);
  case Kind::select: return b + a * (x[1] - b);
  case Kind::ge: return atLeast(a, b);
  case Kind::gt: return atLeast(a, b + 1);
  case Kind::le: return atLeast(b, a);
  case Kind::lt: return atLeast(b, a + 1);
  case Kind::eq: return equal();
  case Kind::ne: return 1 - equal();
  case Kind::and_: return onBools ? std::optional(facts_.min(a, b)) : std::nullopt;
  case Kind::or_: return onBools ? std::optional(facts_.max(a, b)) : std::nullopt;
  case Kind::not_: return onBools ? std::optional(1 - a) : std::nullopt;
  default: return {};
  }
}

} // namespace top::ir::hlo
