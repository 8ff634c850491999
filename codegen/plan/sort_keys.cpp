#include "plan/sort_keys.h"

#include <top/ir/constants.h>
#include <top/runtime/elements.h>

#include <cmath>

namespace top::codegen {
namespace {

using ir::Elementwise;
using mlir::Operation;
using mlir::Value;

/// The operands of the op that makes `value`, if it is of that kind.
mlir::ValueRange operandsOf(Value value, Elementwise kind) {
  auto op = value.getDefiningOp<ir::ElementwiseOp>();
  return op && op.getKind() == kind ? mlir::ValueRange(op->getOperands()) : mlir::ValueRange();
}

bool isApplied(Value value, Elementwise kind, Value a, Value b) {
  return llvm::equal(operandsOf(value, kind), std::array{a, b});
}

/// Whether `second` is to the body's odd arguments what `first` is to its even ones.
bool mirrors(Value first, Value second) {
  llvm::DenseSet<std::pair<Value, Value>> seen;
  for (llvm::SmallVector<std::pair<Value, Value>> pending{{first, second}}; !pending.empty();) {
    auto [a, b] = pending.pop_back_val();
    if (!seen.insert({a, b}).second) continue;
    Operation *left = a.getDefiningOp(), *right = b.getDefiningOp();
    if (left == nullptr && right == nullptr) {
      const unsigned number = llvm::cast<mlir::BlockArgument>(a).getArgNumber();
      if (!llvm::isa<ir::SortOp>(a.getParentBlock()->getParentOp()) ||
          b.getParentBlock() != a.getParentBlock() || number % 2 != 0 ||
          llvm::cast<mlir::BlockArgument>(b).getArgNumber() != number + 1)
        return false;
      continue;
    }
    if (left == nullptr || right == nullptr || left->getName() != right->getName() ||
        a.getType() != b.getType() || ir::typeOf(a).getRank() != 0 ||
        left->getAttrDictionary() != right->getAttrDictionary())
      return false;
    for (auto [x, y] : llvm::zip_equal(left->getOperands(), right->getOperands()))
      pending.emplace_back(x, y);
  }
  return true;
}

/// The float whose `ir::totalOrderKey` this is, or null.
Value floatBehind(Value key) {
  const mlir::ValueRange choice = operandsOf(key, Elementwise::select);
  auto bits = choice.empty() ? nullptr : choice[2].getDefiningOp<ir::BitcastOp>();
  if (!bits) return {};
  const DType from = bits.getInput().getType().getDtype(), to = bits.getType().getDtype();
  const mlir::ValueRange test = operandsOf(choice[0], Elementwise::lt);
  const mlir::ValueRange inverted = operandsOf(choice[1], Elementwise::xor_);
  if ((from != f32 && from != f64) || !is_signed(to) || test.empty() || inverted.empty() ||
      test[0] != bits || ir::splatValue(test[1]) != 0.0 || inverted[0] != bits)
    return {};
  auto mask = inverted[1].getDefiningOp<ir::ConstantOp>();
  if (!mask) return {};
  const uint64_t magnitude = dtypes::load_bits(to, ir::toBuffer(mask.getValue()).data());
  return std::cmp_equal(magnitude, llvm::maxIntN(dtypes::bits(to))) ? bits.getInput() : Value();
}

/// `x`, if this is `x` with every NaN made the same positive one, and -0 made 0, as JAX writes it.
Value beforeCanonical(Value canonical) {
  const mlir::ValueRange outer = operandsOf(canonical, Elementwise::select);
  const mlir::ValueRange inner = outer.empty() ? outer : operandsOf(outer[2], Elementwise::select);
  if (inner.empty()) return {};
  const Value x = inner[2];
  const double nan = ir::splatValue(outer[1]).value_or(0),
               zero = ir::splatValue(inner[1]).value_or(1);
  return isApplied(outer[0], Elementwise::ne, x, x) && std::isnan(nan) && !std::signbit(nan) &&
                 isApplied(inner[0], Elementwise::eq, x, inner[1]) && zero == 0
             ? x
             : Value();
}

/// `lesser < greater`, however it is written.
struct Comparison {
  Value lesser, greater;

  static std::optional<Comparison> of(Value value) {
    if (const mlir::ValueRange pair = operandsOf(value, Elementwise::lt); !pair.empty())
      return Comparison{pair[0], pair[1]};
    if (const mlir::ValueRange pair = operandsOf(value, Elementwise::gt); !pair.empty())
      return Comparison{pair[1], pair[0]};
    return std::nullopt;
  }

  [[nodiscard]] std::optional<SortKey> key(SortKey::Order order) const {
    const bool descending = !mirrors(lesser, greater);
    if (descending && !mirrors(greater, lesser)) return std::nullopt;
    SortKey key{descending ? greater : lesser, order, descending};
    if (const Value real = floatBehind(key.value)) {
      const Value original = beforeCanonical(real);
      key.value = original ? original : real;
      key.order = original ? SortKey::Order::nanLast : SortKey::Order::total;
    }
    return key;
  }
};

} // namespace

llvm::SmallVector<SortKey, 2> keysOf(ir::SortOp op) {
  llvm::SmallVector<SortKey, 2> keys;
  for (Value rest = op.getBody().front().getTerminator()->getOperand(0); rest;) {
    // Either `a < b`, or `a < b | (tie[0] & tie[1])`.
    const mlir::ValueRange either = operandsOf(rest, Elementwise::or_);
    const mlir::ValueRange tie = either.empty() ? either : operandsOf(either[1], Elementwise::and_);
    const std::optional<Comparison> less = Comparison::of(tie.empty() ? rest : either[0]);
    if (!less) return {};
    const auto [a, b] = *less;
    const DType dtype = ir::typeOf(a).getDtype();
    std::optional<SortKey> key;
    if (!is_inexact(dtype) && (tie.empty() || isApplied(tie[0], Elementwise::eq, a, b) ||
                               isApplied(tie[0], Elementwise::eq, b, a))) {
      key = less->key(SortKey::Order::integer);
      rest = tie.empty() ? Value() : tie[1];
    } else if (is_floating(dtype) && !tie.empty() && isApplied(tie[0], Elementwise::eq, a, a) &&
               isApplied(tie[1], Elementwise::ne, b, b)) {
      key = less->key(SortKey::Order::nanLast); // This is `ir::precedes`.
      rest = {};
    }
    if (!key) return {};
    keys.push_back(*key);
  }
  return keys;
}

ir::Val keysInArray(ir::Builder& builder, ir::SortOp op, const SortKey& key) {
  mlir::Block& body = op.getBody().front();
  llvm::DenseSet<Value> needed{key.value};
  for (Operation& inner : llvm::reverse(body.without_terminator()))
    if (needed.contains(inner.getResult(0))) needed.insert_range(inner.getOperands());

  const ir::ShapeRef shape = ir::typeOf(op.getResult(0)).getShape();
  mlir::IRMapping arrays;
  for (auto [number, input] : llvm::enumerate(op.getInputs()))
    arrays.map(body.getArgument(2 * number), input);
  for (Operation& inner : body.without_terminator()) {
    if (!needed.contains(inner.getResult(0))) continue;
    Value result = builder.clone(inner, arrays)->getResult(0);
    if (inner.getNumOperands() == 0)
      arrays.map(inner.getResult(0), Value(builder.broadcast(result, shape, {})));
    else
      result.setType(ir::typeOf(result).withShape(shape));
  }
  return builder(arrays.lookup(key.value));
}

} // namespace top::codegen
