#include "stablehlo/import/rules.h"
#include "stablehlo/parse/specification.h"

#include <top/ir/sizes.h>

namespace top::ir::hlo {
namespace {

/// The types of the arguments, from an assertion's message. That lists the shape of each argument
/// with a symbolic size, in order: `args[0].shape = (b, 3),args[2].shape = (b,).`
std::optional<ArrayTypes> specifiedTypes(ArrayTypes types, llvm::StringRef message) {
  llvm::StringRef rest = message.split("polymorphic shapes specifications: ").second;
  for (ArrayType& type : types) {
    if (type.isStatic()) continue;
    rest = rest.split(".shape = (").second;
    std::optional<Shape> shape = parseSpecification(rest);
    if (!shape || shape->size() > type.getShape().size()) return {};
    // A random key has further axes for its words.
    llvm::append_range(*shape, type.getShape().drop_front(shape->size()));
    const ArrayType specified = type.withShape(*shape);
    if (!matches(specified, type) || llvm::is_contained(*shape, unknownSize()) ||
        llvm::any_of(*shape, [](Dim size) { return size < 0; }))
      return {};
    type = specified;
  }
  return types;
}

/// `symbol` in terms of the others, where `zero` is 0.
std::optional<Dim> solveFor(Dim symbol, Dim zero) {
  for (const Dim value : {symbol - zero, symbol + zero})
    if (!llvm::is_contained(value.symbols(), symbol)) return value;
  return {};
}

bool isElementwise(llvm::StringRef name) {
  return name == "stablehlo.compare" || name == "chlo.mulhi" ||
         llvm::any_of(allElementwise(),
                      [&](const ElementwiseInfo& row) { return row.stablehloName == name; });
}

class Aligner {
public:
  explicit Aligner(Site& site) : s_(site) {}

  void run() {
    const llvm::StringRef name = s_.op.name;
    const size_t count = s_.operands.size();
    if (name == "stablehlo.dot_general" && count == 2) {
      for (const std::string role : {"contracting", "batching"})
        pair(0, s_.integers("lhs_" + role + "_dimensions"), 1,
             s_.integers("rhs_" + role + "_dimensions"));
    } else if (name == "stablehlo.dot" && count == 2) {
      pair(0, s_[0].rank() - 1, 1, int64_t{0});
    } else if (name == "stablehlo.concatenate") {
      const Axes others = otherAxes(s_[0].rank(), s_.integer("dimension"));
      for (size_t i = 1; i < count; ++i) pair(0, others, i, others);
    } else if (name.ends_with("gather") && count >= 2) {
      pair(0, s_.integers("operand_batching_dims"), 1, s_.integers("start_indices_batching_dims"));
    } else if (name == "stablehlo.scatter" && count >= 3) {
      scatter(count / 2);
    } else if (name == "stablehlo.reduce" || name == "stablehlo.reduce_window") {
      alike(0, count / 2);
    } else if (name == "stablehlo.sort" || name == "stablehlo.map" || isElementwise(name)) {
      alike(0, count);
    }
  }

private:
  /// Mistakes in the axes are left for the op's rule to report.
  void pair(size_t model, AxesRef its, size_t operand, AxesRef own) {
    Shape shape = s_[operand].shape().vec();
    for (const auto [from, to] : llvm::zip(its, own))
      if (from >= 0 && from < s_[model].rank() && to >= 0 && to < std::ssize(shape))
        shape[to] = s_[model].shape()[from];
    s_.operands[operand] = s_.symbols.resized(s_[operand], shape);
  }

  void alike(size_t first, size_t limit) {
    while (first < limit && s_[first].rank() == 0) ++first;
    for (size_t i = first + 1; i < limit; ++i)
      s_.operands[i] = s_.symbols.resized(s_[i], s_[first].shape());
  }

  void scatter(size_t indices) {
    alike(0, indices);
    pair(0, s_.integers("input_batching_dims"), indices,
         s_.integers("scatter_indices_batching_dims"));
    pair(indices, otherAxes(s_[indices].rank(), s_.integer("index_vector_dim", 0)), indices + 1,
         otherAxes(s_[indices + 1].rank(), s_.integers("update_window_dims")));
    alike(indices + 1, s_.operands.size());
  }

  Site& s_;
};

/// Makes constraints of a condition on sizes.
void requireTrue(const Site& s, SizeValues& values, mlir::Value condition, int depth = 0) {
  using enum Elementwise;
  auto test = condition.getDefiningOp<ElementwiseOp>();
  const Elementwise kind = test ? test.getKind() : select;
  if (kind == and_ && depth < 8) {
    for (const mlir::Value part : test->getOperands()) requireTrue(s, values, part, depth + 1);
    return;
  }
  const bool compares = llvm::is_contained({eq, ge, gt, le, lt}, kind);
  const std::optional<Dim> x = values.scalar(compares ? test->getOperand(0) : condition);
  const std::optional<Dim> y = compares ? values.scalar(test->getOperand(1)) : Dim(1);
  if (!x || !y) s.reject(ErrorKind::unsupported, "this shape assertion is not about sizes alone");
  if (kind == eq)
    s.symbols.requireEqual(s.b, *x, *y);
  else if (kind == le || kind == lt)
    s.symbols.require(s.b, *y, *x + (kind == lt ? 1 : 0));
  else
    s.symbols.require(s.b, *x, *y + (kind == gt ? 1 : 0));
}

Values shapeAssertion(const Site& s) {
  SizeValues values(s.symbols.facts());
  requireTrue(s, values, s[0]);
  return {};
}

Values getDimensionSize(const Site& s) {
  const Dim size = s[0].shape()[s.axis("dimension", s[0].rank())];
  if (!size.is_static()) s.symbols.require(s.b, std::numeric_limits<int32_t>::max(), size);
  return {s.b.size(size, i32)};
}

Values setDimensionSize(const Site& s) {
  const int64_t axis = s.axis("dimension", s[0].rank());
  return {s.b.sliceAxis(s[0], axis, 0, s.symbols.sizeFrom(s[1], s[0].shape()[axis]))};
}

} // namespace

bool matches(mlir::Type actual, ArrayType written) {
  const auto array = llvm::cast<ArrayType>(actual);
  return array.getDtype() == written.getDtype() &&
         std::ranges::equal(array.getShape(), written.getShape(), [](Dim size, Dim text) {
           return size == text || text == unknownSize();
         });
}

Symbols::Symbols(const Function& function) : arguments_(function.body.argumentTypes) {
  if (llvm::all_of(arguments_, [](ArrayType type) { return type.isStatic(); })) return;
  for (const Op& op : function.body.ops) {
    const auto message = llvm::dyn_cast_if_present<mlir::StringAttr>(op.find("error_message"));
    try {
      if (std::optional<ArrayTypes> types =
              message ? specifiedTypes(arguments_, message) : std::nullopt) {
        arguments_ = *types;
        return;
      }
    } catch (const Error& error) {
      throw error.at(sourceOf(op.location));
    }
  }
  for (ArrayType& type : arguments_) {
    Shape shape = type.getShape().vec();
    for (Dim& size : shape)
      if (!size.is_static())
        size = madeUp_.emplace_back(Dim::symbol(fmt::format("d{}", madeUp_.size())));
    type = type.withShape(shape);
  }
}

void Symbols::start(mlir::Block& body) {
  body_ = &body;
  lastConstraint_ = nullptr;
  facts_ = {};
  fromData_.clear();
  zeros_.clear();
}

bool Symbols::unify() {
  const size_t before = madeUp_.size();
  for (const Dim& zero : zeros_) {
    for (const Dim symbol : llvm::reverse(madeUp_)) {
      const std::optional<Dim> value = solveFor(symbol, zero);
      if (!value || *value < 0) continue;
      const auto replace = [&](Dim size) {
        return size.substitute([&](Dim other) { return other == symbol ? *value : other; });
      };
      for (ArrayType& type : arguments_)
        type = type.withShape(llvm::map_to_vector(type.getShape(), replace));
      llvm::transform(zeros_, zeros_.begin(), replace);
      std::erase(madeUp_, symbol);
      break;
    }
  }
  return madeUp_.size() < before;
}

void Symbols::require(Builder& b, Dim size, Dim least) {
  if (facts_.atMost(least, size)) return;
  const auto isFromData = [&](Dim symbol) { return llvm::is_contained(fromData_, symbol); };
  if (llvm::any_of((size - least).symbols(), isFromData)) return ir::require(b, size, least);
  // At the top, where it holds for every region and outlasts whatever is dead.
  Builder top(b.getLoc(), body_,
              lastConstraint_ != nullptr ? std::next(lastConstraint_->getIterator())
                                         : body_->begin());
  ir::require(top, size, least);
  lastConstraint_ = &*std::prev(top.getInsertionPoint());
  facts_.add(size - least);
}

void Symbols::requireEqual(Builder& b, Dim x, Dim y) {
  if (x == y) return;
  const auto isMadeUp = [&](Dim symbol) { return llvm::is_contained(madeUp_, symbol); };
  if (llvm::all_of((x - y).symbols(), isMadeUp)) zeros_.push_back(x - y);
  require(b, x, y);
  require(b, y, x);
}

Val Symbols::resized(Val value, ShapeRef shape) {
  const auto conflict = [](Dim a, Dim b) { return a < b || a > b; };
  if (value.shape() == shape || value.shape().size() != shape.size() ||
      !std::ranges::equal(value.shape(), shape, std::not_fn(conflict)))
    return value;
  for (const auto [have, want] : llvm::zip(value.shape(), shape))
    requireEqual(value.builder(), have, want);
  // A full slice changes the type with no index arithmetic. A reshape would lower to divisions.
  return value.builder().slice(value, Shape(shape.size()), shape);
}

Val Symbols::settled(Val value, ArrayType written) {
  if (value.type().isStatic() || value.rank() != written.getRank()) return value;
  Shape shape;
  for (const auto [size, text] : llvm::zip(value.shape(), written.getShape())) {
    // JAX writes max(n - 2, 0) where the op can only be valid if that is n - 2.
    require(value.builder(), size, 0);
    shape.push_back(text.is_static() ? text : facts_.simplify(size));
  }
  return resized(value, shape);
}

Val Symbols::simplest(Val value) {
  return settled(value, value.type().withShape(Shape(value.rank(), unknownSize())));
}

Dim Symbols::sizeFrom(Val scalar, Dim bound) {
  if (const std::optional<Dim> size = SizeValues(facts_).scalar(scalar)) return *size;
  const Dim symbol = fromData_.emplace_back(Dim::symbol(fmt::format("_k{}", fromData_.size())));
  return defineSize(scalar.builder(), symbol, scalar, bound);
}

void alignOperands(Site& site) {
  if (!llvm::all_of(site.operands, [](mlir::Value operand) { return typeOf(operand).isStatic(); }))
    Aligner(site).run();
}

void addSizeRules(Rules& rules) {
  rules["@shape_assertion"] = {Rule::variadic, shapeAssertion};
  rules["stablehlo.get_dimension_size"] = {1, getDimensionSize};
  rules["stablehlo.set_dimension_size"] = {2, setDimensionSize};
}

} // namespace top::ir::hlo
