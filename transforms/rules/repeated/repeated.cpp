#include "rules/repeated/repeated.h"

#include "common/dependence.h"
#include "rules/infinitesimals.h"
#include "rules/repeated/ties.h"
#include "rules/spectrum.h"

#include <top/ir/constants.h>

namespace top::transforms {
namespace {

using ir::Combiner;
using ir::matrices::zeroUnless;
using Kind = ir::Elementwise;
using Role = Trail::Role;

constexpr llvm::StringLiteral settledAttribute = "top.settled";

bool isInexact(Value value) { return !isStack(value) && is_inexact(typeOf(value).getDtype()); }
bool isZeros(Value value) { return ir::splatValue(value) == 0.0; }

Val sumOf(Val x, Val y) { return *(Tangent(x) + y); }

/// The x of complex(real(x), -imag(x)), which is how StableHLO conjugates. Null for another op.
Value conjugatedBy(Operation* op) {
  const auto source = [](Value value, Kind kind) {
    auto maker = value ? value.getDefiningOp<ir::ElementwiseOp>() : nullptr;
    return maker && maker.getKind() == kind ? maker->getOperand(0) : Value();
  };
  const Value x = source(source(op->getResult(0), Kind::complex), Kind::real);
  return x && x == source(source(op->getOperand(1), Kind::neg), Kind::imag) ? x : Value();
}

/// The values that may move with a matrix, even if not through its factors.
ValueSet relativesOf(Value matrix) {
  const auto moves = [](Value value) { return isInexact(value) && !ir::splatValue(value); };
  const ValueSet sources = sourcesOf(matrix, moves);
  return dependentsOf(Values(sources.begin(), sources.end()), moves);
}

class Follower {
public:
  Follower(Builder& b, Operation* op)
      : b_(b), relatives_(relativesOf(op->getOperand(0))), ties_(b, op), doubts_(b, ties_.change()),
        slopes_(b) {
    for (auto [result, trail] : llvm::zip_equal(op->getResults(), ties_.starts())) {
      trails_[result] = trail;
      if (trail.role == Role::values) slopes_.tangents[result] = b(result).like(1);
      if (const Val doubt = ties_.doubtAtStart(trail))
        doubts_.add(result, trail.spread(doubt, b(result).shape()));
    }
  }

  void visit(Operation* op) {
    if (llvm::none_of(op->getOperands(), [&](Value x) { return trailOf(x) || doubts_.of(x); }))
      return;
    b_.setLoc(derivativeOf(op->getLoc()));
    b_.setInsertionPoint(op);
    step_ = {op, llvm::map_to_vector(op->getOperands(), [&](Value x) { return doubts_.of(x); })};
    if (!follow(op))
      for (const unsigned i : llvm::seq(op->getNumOperands())) loseTrail(i);
    doubts_.pass(op, step_.doubts);
    if (step_.trail || step_.missing) finish(op);
  }

private:
  /// What is found out about one op. All of it is built before the op.
  struct Step {
    Operation* op = nullptr;
    SmallVector<Val> doubts; ///< For each operand.
    // NOLINTBEGIN(readability-redundant-member-init)
    std::optional<Trail> trail = {};
    /// A correction term: its derivatives are the ones that the result lacks.
    Val missing = {};
    // NOLINTEND(readability-redundant-member-init)
  };

  [[nodiscard]] const Trail* trailOf(Value value) const {
    const auto found = trails_.find(value);
    return found == trails_.end() ? nullptr : &found->second;
  }
  [[nodiscard]] Val operand(unsigned i) const { return b_(step_.op->getOperand(i)); }
  [[nodiscard]] const Trail* trailAt(unsigned i) const { return trailOf(operand(i)); }

  /// g' and g'' for a function of the values, as constants. Null if zero.
  [[nodiscard]] Val slopeOf(Value g, int order) const {
    for (; g && order > 0; --order) g = *slopes_(g);
    return g ? stopGradient(b_(g)) : Val();
  }

  /// The op again, on other operands.
  [[nodiscard]] Val redo(ValueRange operands) const {
    Operation* copy = b_.clone(*step_.op);
    copy->setOperands(operands);
    copy->setLoc(b_.getLoc());
    return b_(copy->getResult(0));
  }
  /// The same for two operands, of which `x` is on `side`.
  [[nodiscard]] Val redo(unsigned side, Val x, Val y) const {
    return side == 0 ? redo(Values{x, y}) : redo(Values{y, x});
  }

  void doubt(unsigned i, const Trail& trail, Val each) {
    step_.doubts[i] = worse(step_.doubts[i], trail.spread(each, operand(i).shape()));
  }

  void loseTrail(unsigned i) {
    const Trail* trail = trailOf(step_.op->getOperand(i));
    if (trail != nullptr && (trail->role != Role::values || slopes_(operand(i))))
      doubt(i, *trail, ties_.doubtIfApart(*trail));
  }

  bool follow(Operation* op) {
    if (op->getNumResults() != 1 || !isInexact(op->getResult(0)) ||
        isEmpty(op->getResultTypes()[0]))
      return false;
    if (const Value x = conjugatedBy(op); x && trailOf(x) && !isLinearOverReals(*trailOf(x))) {
      // Treats complex(real(x), -imag(x)) as conj(x). Following `real` and `imag` separately would
      // lose the trail, and mark derivatives as unknown that are not.
      step_.doubts = {doubts_.of(x), Val()};
      step_.trail = *trailOf(x);
      step_.trail->conjugated = !step_.trail->conjugated;
      step_.trail->shadow = conj(step_.trail->shadow);
      return true;
    }
    if (auto elementwise = dyn_cast<ir::ElementwiseOp>(op)) return follow(elementwise.getKind());
    if (auto dot = dyn_cast<ir::DotOp>(op)) return follow(dot);
    if (const Value source = sourceOfChange(op)) {
      // Another factorisation has made this term, and E times it is of second order.
      const Trail* trail = trailOf(source);
      if (trail == nullptr || trail->role == Role::values) return false;
      step_.trail = *trail;
      step_.trail->shadow = trail->shadow.like(0);
      return true;
    }
    auto sum = dyn_cast<ir::ReduceOp>(op);
    if (sum ? sum.getCombiner() != Combiner::add
            : isa<ir::WindowsOp>(op) || !(has<trait::View>(op) || isa<ir::ConvertOp>(op)))
      return false;
    const Trail* trail = trailAt(0);
    if (trail == nullptr) return false;
    if (sum && llvm::is_contained(sum.getAxes(), trail->axis())) return followSum(*trail);
    const bool dropsPart =
        is_complex(operand(0).dtype()) && !is_complex(typeOf(op->getResult(0)).getDtype());
    if (dropsPart && !isLinearOverReals(*trail)) return false;
    step_.trail = trail->after(op);
    if (step_.trail && trail->shadow) step_.trail->shadow = redo(trail->shadow);
    return step_.trail.has_value();
  }

  /// Whether the real and the imaginary part of an array each have its trail.
  [[nodiscard]] bool isLinearOverReals(const Trail& trail) const {
    return trail.role != Role::vectors || !ties_.isComplex();
  }

  //===--- Sums over the values ---===//

  bool followSum(const Trail& trail) {
    if (trail.role == Role::vectors || trail.across) return false;
    if (trail.role == Role::pairs) {
      doubt(0, trail, ties_.doubtIfSummed(trail));
    } else if (const Val slope = slopeOf(operand(0), 1)) {
      if (const Val term = bendingOf(trail, slope, slopeOf(operand(0), 2)))
        step_.missing = redo(term);
    }
    return true;
  }

  /// What each term of a sum of g(w) lacks, or null. The terms have the places of operand 0.
  Val bendingOf(const Trail& trail, Val slope, Val curvature) {
    const Val zeros = ties_.zeros(trail);
    // Singular values have a kink at zero, unless g is flat there.
    const Val kinks = zeros & ~isNegligible(trail, slope, curvature);
    doubt(0, trail, worse(ties_.doubtIfSummed(trail), doubtWhere(kinks, Unknown::second)));
    if (!curvature) return {};

    const Val tied = ties_.repeats(trail) | zeros;
    const Val finite = isFinite(curvature);
    doubt(0, trail,
          worse(doubtWhere(tied, Unknown::third),
                doubtWhere(tied & ~trail.collect(Combiner::all, finite), Unknown::second)));
    doubt(0, trail, doubtWhere(slopeVaries(trail, slope, curvature), Unknown::second));
    const Val squares = as(slope, trail.spread(ties_.couplingSquared(trail), slope.shape()));
    const Val term = squares * zeroUnless(finite, curvature * 0.5);
    return sumOf(term, driftTerm(trail, tied, 2, term));
  }

  /// g' and g'' are held as constants, so mixed derivatives in the matrix and in another argument
  /// of g are unknown at tied values. This term makes them NaN.
  [[nodiscard]] Val driftTerm(const Trail& values, Val tied, int order, Val like) const {
    if (!values.drift) return {};
    const Val both = as(like, unknownProduct(doubts_.power(order), values.drift));
    return unknownProduct(b_.broadcastTo(both, like.shape()),
                          as(like, values.spread(tied, like.shape())));
  }

  /// Where g' is no good for the divided differences of g in a cluster, as for the logarithms of 1
  /// and 5 beside a value so large that rounding cannot tell those apart.
  [[nodiscard]] Val slopeVaries(const Trail& trail, Val slope, Val curvature) const {
    const Val widths = ties_.widths(trail);
    const Val sizes = trail.collect(Combiner::max, abs(slope));
    const Val largest = alongBatch(b_.reduce(Combiner::max, sizes, sizes.rank() - 1), sizes);
    const double tolerance = widths.dtype() == f64 ? 1e-6 : 1e-2;
    return trail.collect(Combiner::max, abs(curvature)) * as(sizes, widths) > tolerance * largest;
  }

  /// Where g is zero, as far as its argument is known.
  [[nodiscard]] Val isNegligible(const Trail& trail, Val g, Val slope) const {
    if (!g) return trail.uneven.like(1);
    if (!slope) return trail.collect(Combiner::all, isZero(g));
    const Val size = abs(g);
    const Val reach = trail.spread(alongBatch(ties_.resolution(), trail.uneven), g.shape());
    return trail.collect(Combiner::all, size <= abs(slope) * as(size, reach) * 2);
  }

  //===--- Products ---===//

  /// The trail of x g, with the places of `x`, where g is the other operand.
  Trail weigh(unsigned side, bool divides) {
    const Val g = operand(1 - side);
    const Trail& values = *trailOf(g);
    Trail trail = *trailAt(side);
    const Val slope = slopeOf(g, 1);
    trail.uneven = trail.uneven | values.uneven;
    if (!divides) {
      const Val once = isNegligible(values, g, slope);
      const Val twice = once & isNegligible(values, slope, slopeOf(g, 2));
      trail.damping = trail.damping + as(trail.damping, once) + as(trail.damping, twice);
    } else {
      // Dividing may undo a weight.
      trail.damping = trail.damping.like(0);
    }
    if (!slope) return trail;

    const Val tied = ties_.repeats(values) | ties_.zeros(values);
    doubt(side, trail, doubtWhere(ties_.repeats(values), Unknown::second));
    const Val fixed = stopGradient(g);
    if (const Val bend = slopeOf(g, 2); bend || divides) {
      // The slopes of 1 / g.
      const auto ofInverse = [&] { return 2 * square(slope / fixed) / fixed; };
      const Val first = divides ? slope / fixed / fixed : slope;
      const Val second = divides ? *(Tangent(ofInverse()) - Tangent(bend) / fixed / fixed) : bend;
      doubt(side, trail, doubtWhere(slopeVaries(values, first, second), Unknown::first));
    }
    const Val factor =
        zeroUnless(values.spread(tied, g.shape()), divides ? -slope / fixed / fixed : slope);
    Val term = divides ? trail.shadow * factor : redo(side, trail.shadow, factor);
    if (const Val drift = driftTerm(values, tied, 1, factor))
      term = term + (divides ? drift : redo(side, operand(side).like(1), drift));
    step_.missing = term;
    return trail;
  }

  /// The trail of the product of two vectors, with the places of the first, if turning both within
  /// a cluster leaves its sum as it is.
  [[nodiscard]] std::optional<Trail> paired(const Trail& x, const Trail& y) const {
    if (x.role != Role::vectors || y.role != Role::vectors ||
        (ties_.isComplex() && x.conjugated == y.conjugated))
      return std::nullopt;
    Trail trail = x;
    trail.role = Role::pairs;
    trail.sides = static_cast<Sides>(x.sides | y.sides);
    trail.uneven = x.uneven | y.uneven;
    trail.damping = x.damping + y.damping;
    return trail;
  }

  [[nodiscard]] static Axes placesAfter(ir::DotOp op, unsigned side, AxesRef places) {
    return llvm::map_to_vector<4>(places, [&](int64_t axis) { return afterDot(op, side, axis); });
  }

  bool follow(ir::DotOp op) {
    const Trail* left = trailAt(0);
    const Trail* right = trailAt(1);
    if (left != nullptr && right != nullptr) return followBoth(op, *left, *right);
    const unsigned side = left != nullptr ? 0 : 1;
    const Trail* trail = trailAt(side);
    if (trail == nullptr || trail->across) return false;
    Trail next = *trail;
    next.places = placesAfter(op, side, trail->places);
    if (llvm::is_contained(next.places, -1)) return false;
    const Val other = operand(1 - side);
    const AxesRef batch = side == 0 ? op.getRhsBatch() : op.getLhsBatch();
    if (next.axis() < std::ssize(batch) && !isUniform(other, batch[next.axis()])) return false;
    if (trail->shadow)
      next.shadow = redo(side, trail->shadow, other);
    else
      next.drift = sumOf(next.drift, driftOf(other));
    step_.trail = next;
    return true;
  }

  bool followBoth(ir::DotOp op, const Trail& left, const Trail& right) {
    const auto meet = [&](int64_t x, int64_t y) {
      const Axes lhs = joinAxes({op.getLhsBatch(), op.getLhsContracting()});
      const Axes rhs = joinAxes({op.getRhsBatch(), op.getRhsContracting()});
      const auto* found = llvm::find(lhs, x);
      return found != lhs.end() && rhs[found - lhs.begin()] == y;
    };
    if (!left.hasValuesOf(right)) return false;
    for (const size_t i : llvm::seq(left.places.size() - 1))
      if (!meet(left.places[i], right.places[i])) return false;

    if (left.across || right.across) {
      // Either axis of a diagonal matrix is along the values.
      const unsigned side = left.across ? 1 : 0;
      const Trail& x = side == 0 ? left : right;
      const Trail& diagonal = side == 0 ? right : left;
      Axes places = placesAfter(op, side, x.places);
      if (x.role == Role::values || places.back() >= 0) return false;
      const std::array<int64_t, 2> axes{diagonal.axis(), diagonal.across.value_or(-1)};
      for (const size_t i : {0, 1})
        if (side == 0 ? meet(x.axis(), axes[i]) : meet(axes[i], x.axis()))
          places.back() = afterDot(op, 1 - side, axes[1 - i]);
      if (llvm::is_contained(places, -1)) return false;
      return moveTo(weigh(side, false), places, side);
    }

    if (!meet(left.axis(), right.axis())) return false;
    const unsigned side = left.role == Role::values && right.role != Role::values ? 1 : 0;
    const Trail& x = side == 0 ? left : right;
    const Trail& y = side == 0 ? right : left;
    const Axes places = placesAfter(op, side, x.places);
    const bool sums = places.back() < 0;
    if (x.role == Role::values) return sums && followSumOfProducts(left, right);
    if (sums ? y.role == Role::values && x.role == Role::vectors : llvm::is_contained(places, -1))
      return false;
    const std::optional<Trail> product = y.role == Role::values ? weigh(side, false) : paired(x, y);
    if (!product) return false;
    if (!sums) return moveTo(*product, places, side);
    doubt(side, *product, ties_.doubtIfSummed(*product));
    return true;
  }

  /// Gives the result of a product the trail of one operand.
  bool moveTo(Trail trail, AxesRef places, unsigned side) {
    trail.places.assign(places.begin(), places.end());
    trail.shadow = redo(side, trail.shadow, operand(1 - side));
    step_.trail = std::move(trail);
    return true;
  }

  /// The sum of g(w) h(w), for arrays with the same places.
  bool followSumOfProducts(const Trail& left, const Trail& right) {
    const Val g = operand(0);
    const Val h = operand(1);
    if (left.places != right.places || g.rank() != std::ssize(left.places) || h.rank() != g.rank())
      return false;
    const auto term = [&](int i, int j) {
      const Val x = slopeOf(g, i);
      const Val y = slopeOf(h, j);
      return x && y ? Tangent(x * y) : Tangent();
    };
    const Tangent slope = term(1, 0) + term(0, 1);
    if (!slope) return true;
    Trail both = left;
    both.uneven = left.uneven | right.uneven;
    both.drift = sumOf(left.drift, right.drift);
    const Tangent mixed = term(1, 1);
    if (const Val bending = bendingOf(both, *slope, *(term(2, 0) + mixed + mixed + term(0, 2))))
      step_.missing = redo(0, bending, h.like(1));
    return true;
  }

  //===--- Elementwise ops ---===//

  [[nodiscard]] Val driftOf(Val x) const {
    if (!isInexact(x) || ir::splatValue(x)) return {};
    const Val everywhere = b_.full(b_.arrayType(bool_, x.shape()), 1);
    return as(ties_.change(), anyChangeIn(x, everywhere));
  }

  /// Updates `trail` for an operand `x` that has none. False if `x` varies along the values' axis
  /// and may depend on the matrix by a path that is not followed.
  bool absorb(Trail& trail, Val x) const {
    if (!isUniform(x, trail.axis())) {
      if (relatives_.contains(x)) return false;
      trail.uneven = trail.uneven | ties_.unevenIn(trail, x);
    }
    if (trail.role == Role::values) trail.drift = sumOf(trail.drift, driftOf(x));
    return true;
  }

  /// Recognises values that a mask puts on the diagonal of the last two axes.
  bool followDiagonal(Kind kind, Trail trail, unsigned at) {
    const Val g = operand(at);
    const int64_t rows = g.rank() - 2;
    const bool masks = kind == Kind::select ? at == 1 && isZeros(operand(2)) : kind == Kind::mul;
    if (!masks || rows < 0 || trail.axis() < rows || g.shape()[rows] != g.shape()[rows + 1])
      return false;
    const int64_t across = 2 * rows + 1 - trail.axis();
    const Val mask = operand(at == 0 ? 1 : 0);
    if (llvm::is_contained(trail.places, across) || !isUniform(g, across) || trailOf(mask) ||
        isUniform(mask, across) || isUniform(mask, trail.axis()) || !isFixed(mask))
      return false;
    const Val identity = ir::matrices::identityLike(mask);
    // Any other mask is found out at run time.
    const Val other = b_.reduce(Combiner::any, ne(mask, identity), axisRange(0, g.rank()));
    trail.uneven = trail.uneven | (ties_.repeats(trail) & other);
    trail.across = across;
    step_.trail = trail;
    return true;
  }

  /// Whether `value` depends on no block argument, and so is a constant.
  static bool isFixed(Value value) {
    return llvm::none_of(sourcesOf(value), [](Value x) { return isa<mlir::BlockArgument>(x); });
  }

  bool follow(Kind kind) {
    Positions values;
    Positions vectors;
    Positions others;
    const Trail* lead = nullptr;
    for (const unsigned i : llvm::seq(step_.op->getNumOperands())) {
      const Trail* trail = trailAt(i);
      if (trail == nullptr) {
        others.push_back(i);
        continue;
      }
      if (lead == nullptr) lead = trail;
      if (trail->across || !lead->hasValuesOf(*trail) || lead->places != trail->places)
        return false;
      (trail->role == Role::values ? values : vectors).push_back(i);
    }
    if (lead == nullptr) return false;
    if (values.size() == 1 && vectors.empty() && followDiagonal(kind, *lead, values[0]))
      return true;

    std::optional<Trail> trail;
    if (vectors.empty()) {
      trail = *lead;
      for (const unsigned i : llvm::drop_begin(values)) {
        trail->uneven = trail->uneven | trailAt(i)->uneven;
        trail->drift = sumOf(trail->drift, trailAt(i)->drift);
      }
    } else if (kind == Kind::mul || (kind == Kind::div && vectors == Positions{0})) {
      trail = product(kind, vectors, !values.empty());
    } else if (values.empty()) {
      trail = combination(kind, vectors, others);
    }
    if (!trail || !llvm::all_of(others, [&](unsigned i) { return absorb(*trail, operand(i)); }))
      return false;
    step_.trail = trail;
    return true;
  }

  std::optional<Trail> product(Kind kind, ArrayRef<unsigned> vectors, bool hasValues) {
    const unsigned side = vectors[0];
    std::optional<Trail> trail = *trailAt(side);
    if (vectors.size() == 2) trail = paired(*trailAt(0), *trailAt(1));
    if (hasValues) trail = weigh(side, kind == Kind::div);
    if (trail) trail->shadow = redo(side, trail->shadow, operand(1 - side));
    return trail;
  }

  /// The trail of an op that is linear in all of its vectors together.
  [[nodiscard]] std::optional<Trail> combination(Kind kind, ArrayRef<unsigned> vectors,
                                                 ArrayRef<unsigned> others) const {
    Trail trail = *trailAt(vectors[0]);
    const bool takesParts = kind == Kind::real || kind == Kind::imag || kind == Kind::complex;
    if (takesParts ? !isLinearOverReals(trail)
                   : !llvm::is_contained(
                         {Kind::neg, Kind::conj, Kind::add, Kind::sub, Kind::select}, kind))
      return std::nullopt;
    for (const unsigned i : others)
      if (isInexact(operand(i)) && !isZeros(operand(i))) return std::nullopt;
    Values shadows = step_.op->getOperands();
    for (const unsigned i : vectors) {
      const Trail& term = *trailAt(i);
      if (term.role != trail.role || term.sides != trail.sides ||
          (!isLinearOverReals(term) && term.conjugated != trail.conjugated))
        return std::nullopt;
      trail.uneven = trail.uneven | term.uneven;
      trail.damping = min(trail.damping, term.damping);
      shadows[i] = term.shadow;
    }
    if (kind == Kind::conj) trail.conjugated = !trail.conjugated;
    trail.shadow = redo(shadows);
    return trail;
  }

  //===--- Results ---===//

  void differentiate(Operation* op) {
    const RulesInterface::Concept& rules = RulesInterface::of(op);
    if (rules.jvp == nullptr || (rules.isFlat != nullptr && rules.isFlat(op)) ||
        !isInexact(op->getResult(0)) ||
        llvm::none_of(op->getOperands(), [&](Value x) { return static_cast<bool>(slopes_(x)); }))
      return;
    if (const Tangent slope = rules.jvp(slopes_, op)[0])
      slopes_.tangents[op->getResult(0)] = *slope;
  }

  void finish(Operation* op) {
    Operation* next = op->getNextNode();
    b_.setInsertionPoint(next);
    Val result = b_(op->getResult(0));
    if (step_.trail && step_.trail->role == Role::values) {
      // The ops that give the slope have slopes too.
      differentiate(op);
      const auto added = llvm::make_range(std::next(op->getIterator()), next->getIterator());
      for (Operation* each : llvm::to_vector(llvm::make_pointer_range(added))) differentiate(each);
    }
    if (step_.missing) {
      // Subtracting +0 keeps the sign of a zero.
      const Val completed = result - changeIn(-step_.missing);
      result.replaceAllUsesExcept(completed, completed.getDefiningOp());
      doubts_.add(completed, doubts_.of(result));
      if (relatives_.contains(result)) relatives_.insert(completed);
      result = completed;
    }
    if (step_.trail) trails_[result] = *step_.trail;
  }

  Builder& b_;
  ValueSet relatives_;
  Ties ties_;
  Doubts doubts_;
  /// Derivatives in the values, each moving alone.
  Jvp slopes_;
  llvm::DenseMap<Value, Trail> trails_;
  Step step_;
};

} // namespace

Values settleRepeatedValues(Builder& b, Operation* op) {
  if (op->hasAttr(settledAttribute) || isEmpty(op->getOperand(0).getType())) return {};

  // Other ops drop and add axes of size 1 freely, so a trail must not count on them.
  const Val input = b(op->getOperand(0));
  Shape shape = input.shape().drop_back(2).vec();
  std::erase(shape, Dim(1));
  llvm::append_range(shape, input.shape().take_back(2));
  const Val matrices = b.reshape(input, shape);
  auto svd = dyn_cast<ir::SvdOp>(op);
  Operation* settled =
      (svd ? b.svd(matrices, svd.getFull())[0] : b.eigh(matrices)[0]).getDefiningOp();
  settled->setAttr(settledAttribute, b.getUnitAttr());
  Values results;
  for (auto [old, result] : llvm::zip_equal(op->getResults(), settled->getResults()))
    results.push_back(b.reshape(result, typeOf(old).getShape()));
  replaceAll(op->getResults(), results);

  SmallVector<Operation*> later;
  for (Operation* next = settled->getNextNode(); next != nullptr; next = next->getNextNode())
    if (next != op)
      next->walk<mlir::WalkOrder::PreOrder>([&](Operation* each) { later.push_back(each); });
  b.setInsertionPointAfter(settled);
  b.setLoc(derivativeOf(op->getLoc()));
  Follower follower(b, settled);
  for (Operation* each : later) follower.visit(each);
  return results;
}

Values settledLike(Operation* like, Values results) {
  if (const mlir::Attribute mark = like->getAttr(settledAttribute))
    results[0].getDefiningOp()->setAttr(settledAttribute, mark);
  return results;
}

} // namespace top::transforms
