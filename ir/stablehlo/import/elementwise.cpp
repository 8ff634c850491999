// Rules for the ops that work on each element alone.
#include "stablehlo/import/rules.h"
#include "stablehlo/names.h"

namespace top::ir::hlo {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// `Builder::apply`, and the dtypes for which StableHLO gives an op a meaning that `top` does not.
Val applyAnyDtype(Builder& b, Elementwise kind, mlir::ValueRange operands) {
  const Val x = b(operands.back());
  if (infoOf(kind).accepts(x.dtype())) return b.apply(kind, operands);
  switch (kind) {
  case Elementwise::add:
  case Elementwise::max: return b.apply(Elementwise::or_, operands);
  case Elementwise::mul:
  case Elementwise::min: return b.apply(Elementwise::and_, operands);
  case Elementwise::sub: return b.apply(Elementwise::xor_, operands);
  case Elementwise::real:
  case Elementwise::conj: return x;
  case Elementwise::imag: return x.like(0);
  case Elementwise::clamp:
    return applyAnyDtype(
        b, Elementwise::min,
        Values{applyAnyDtype(b, Elementwise::max, Values{operands[1], operands[0]}), x});
  default: return b.apply(kind, operands);
  }
}

Val compare(const Site& s, Val x, Val y) {
  if (s.word("compare_type", "") == "TOTALORDER") {
    x = totalOrderKey(x);
    y = totalOrderKey(y);
  }
  const llvm::StringRef direction = s.word("comparison_direction");
  for (const auto [kind, name] : comparisonNames)
    if (name == direction) return apply(kind, x, y);
  s.fail("{} is not one of EQ, NE, LT, LE, GT and GE", direction.str());
}

/// The operands of a `chlo.broadcast_*` op, in the shape of its result.
Values broadcastOperands(const Site& s) {
  Shape shape = s.resultType().getShape().vec();
  const Axes given = s.integers("broadcast_dimensions");
  const auto axesOf = [&](mlir::Value operand) {
    const int64_t added = std::ssize(shape) - typeOf(operand).getRank();
    return !given.empty() && added > 0 ? given : axesBetween(added, std::ssize(shape));
  };
  for (const mlir::Value operand : s.operands)
    for (const auto [size, axis] : llvm::zip(typeOf(operand).getShape(), axesOf(operand)))
      if (axis >= 0 && axis < std::ssize(shape) && shape[axis] == unknownSize() && size != 1)
        shape[axis] = size;
  std::ranges::replace(shape, unknownSize(), Dim(1));
  Values operands;
  for (const mlir::Value operand : s.operands)
    operands.push_back(broadcastInto(s, s.b(operand), shape, axesOf(operand)));
  return operands;
}

void addRow(Rules& rules, Elementwise kind, llvm::StringRef name) {
  const int arity = static_cast<int>(infoOf(kind).arity);
  rules[name] = {
      arity, [kind](const Site& s) -> Values { return {applyAnyDtype(s.b, kind, s.operands)}; }};
  if (arity == 1 || kind == Elementwise::clamp || kind == Elementwise::fma) return;
  rules["chlo.broadcast_" + name.split('.').second.str()] = {
      arity,
      [kind](const Site& s) -> Values { return {applyAnyDtype(s.b, kind, broadcastOperands(s))}; }};
}

/// The high half of a product, from the products of half-words, which cannot overflow.
Val multiplyHigh(Val x, Val y) {
  const int bits = dtypes::bits(x.dtype()) / 2;
  const Val half = x.like(bits);
  const Val mask = x.builder().fullInteger(x.type(), (int64_t{1} << std::min(bits, 32)) - 1);
  const Elementwise shift = is_signed(x.dtype()) ? Elementwise::ashr : Elementwise::lshr;
  const auto high = [&](Val v) { return apply(shift, v, half); };
  const Val carried =
      high(x) * (y & mask) + apply(Elementwise::lshr, (x & mask) * (y & mask), half);
  const Val middle = (x & mask) * high(y) + (carried & mask);
  return high(x) * high(y) + high(carried) + high(middle);
}

Val equalsInfinity(Val x, double signedInfinity) {
  if (!dtypes::has_infinity(x.dtype())) x = x.builder().convert(x, f32);
  return eq(x, x.like(signedInfinity));
}

Values constant(const Site& s) {
  const auto value = llvm::dyn_cast_if_present<mlir::DenseElementsAttr>(s.op.find("value"));
  if (!value) s.fail("its value must be a dense tensor");
  return {s.b.constant(value)};
}

Values constantLike(const Site& s) {
  if (llvm::isa_and_present<mlir::IntegerAttr>(s.op.find("value")))
    return {s.b.fullInteger(s[0].type(), s.integer("value"))};
  return {s[0].like(s.real("value"))};
}

/// A body of elementwise ops applies to whole arrays as it is. Any other runs in a loop.
Values map(const Site& s) {
  Builder& b = s.b;
  const std::unique_ptr<mlir::Block> body = s.scalarBody(0);
  const ShapeRef shape = s[0].shape();
  const Dim count = s[0].type().getNumElements();
  Values flat;
  for (const mlir::Value operand : s.operands) flat.push_back(b.reshape(operand, {count}));
  const auto isScalarOp = [](mlir::Operation& op) {
    return llvm::isa<ElementwiseOp, ConvertOp, ConstantOp>(op) &&
           typeOf(op.getResult(0)).getRank() == 0;
  };
  if (body->getTerminator()->getNumOperands() != 1) s.fail("its body must return one scalar");
  if (body->getNumArguments() != flat.size() ||
      !llvm::all_of(body->without_terminator(), isScalarOp)) {
    const auto step = [&](mlir::ValueRange elements) { return s.apply(*body, elements); };
    return {b.reshape(b.scan({}, flat, count, /*reverse=*/false, step).front(), shape)};
  }
  mlir::IRMapping arrays;
  arrays.map(body->getArguments(), s.operands);
  for (mlir::Operation& op : body->without_terminator()) {
    Values inputs;
    for (const mlir::Value input : op.getOperands()) inputs.push_back(arrays.lookup(input));
    const mlir::Value result = op.getResult(0);
    if (auto row = llvm::dyn_cast<ElementwiseOp>(op))
      arrays.map(result, b.apply(row.getKind(), inputs));
    else if (inputs.empty())
      arrays.map(result, b.broadcastTo(b.clone(op)->getResult(0), shape));
    else
      arrays.map(result, b.convert(inputs.front(), typeOf(result).getDtype()));
  }
  return {arrays.lookup(body->getTerminator()->getOperand(0))};
}

} // namespace

void addElementwiseRules(Rules& rules) {
  for (const ElementwiseInfo& row : allElementwise()) {
    if (!row.stablehloName.empty()) addRow(rules, row.kind, row.stablehloName);
    // The package `top_jax` asks for special functions by Top's own names.
    rules["@" + row.opName.str()] = {static_cast<int>(row.arity), [&row](const Site& s) -> Values {
                                       return {applyAnyDtype(s.b, row.kind, broadcastOperands(s))};
                                     }};
  }
  // Other names for the same ops, from earlier exporters.
  addRow(rules, Elementwise::tan, "chlo.tan");
  for (const char* name :
       {"tan", "erf", "sinh", "cosh", "asin", "acos", "asinh", "acosh", "atanh"}) {
    const Rule same = rules[std::string("chlo.") + name];
    rules[std::string("@mhlo.") + name] = same;
  }
  // JAX has kernels of its own for these two.
  for (const char* platform : {"cpu", "cu", "hip"})
    for (const char* name : {"lgamma", "digamma"}) {
      const Rule same = rules[std::string("chlo.") + name];
      rules[fmt::format("@{}_{}_ffi", platform, name)] = same;
    }

  const auto add = [&](llvm::StringRef name, int operandCount, Val (*make)(const Site&)) {
    rules[name] = {operandCount, [make](const Site& s) -> Values { return {make(s)}; }};
  };
  add("stablehlo.compare", 2, [](const Site& s) { return compare(s, s[0], s[1]); });
  add("chlo.broadcast_compare", 2, [](const Site& s) {
    const Values operands = broadcastOperands(s);
    return compare(s, s.b(operands[0]), s.b(operands[1]));
  });
  add("stablehlo.convert", 1, [](const Site& s) {
    const Val x = s.b.convert(s[0], s.resultType().getDtype());
    return s.integer(stopGradientAttribute, 0) != 0 ? apply(Elementwise::stop_gradient, x) : x;
  });
  add("stablehlo.bitcast_convert", 1,
      [](const Site& s) { return s.b.bitcast(s[0], s.resultType().getDtype()); });
  add("stablehlo.reduce_precision", 1, [](const Site& s) {
    return s.b.reducePrecision(s[0], s.integer("exponent_bits"), s.integer("mantissa_bits"));
  });
  add("chlo.square", 1, [](const Site& s) { return s[0] * s[0]; });
  add("chlo.mulhi", 2, [](const Site& s) { return multiplyHigh(s[0], s[1]); });
  add("chlo.is_inf", 1,
      [](const Site& s) { return equalsInfinity(apply(Elementwise::abs, s[0]), infinity); });
  add("chlo.is_pos_inf", 1, [](const Site& s) { return equalsInfinity(s[0], infinity); });
  add("chlo.is_neg_inf", 1, [](const Site& s) { return equalsInfinity(s[0], -infinity); });

  for (const char* name : {"stablehlo.constant", "chlo.constant", "sdy.constant", "arith.constant"})
    rules[name] = {0, constant};
  rules["chlo.constant_like"] = {1, constantLike};
  // `jnp.empty` on a GPU, whose elements may be anything.
  add("@AllocateBuffer", 0, [](const Site& s) { return s.b.zeros(s.resultType()); });
  rules["stablehlo.map"] = {Rule::variadic, map};
}

} // namespace top::ir::hlo
