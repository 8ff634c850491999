// Rules for sharding constraints, and for the regions of `shard_map` and `pmap`.
#include "stablehlo/import/shardings.h"

#include "stablehlo/import/annotations.h"
#include "stablehlo/import/rules.h"

#include <top/ir/collectives.h>

#include <llvm/ADT/ScopeExit.h>

namespace top::ir::hlo {
namespace {

using Kind = CollectiveKind;

bool isPartitioned(const Site& s) { return s.importer().partitions() && Grid(s).partitions > 1; }

Val constrained(const Site& s, Val x, const Spread& spread) {
  // A scalar is whole anyway, and may be a loop's counter or a size that import has to see.
  if (x.rank() == 0 || (spread.isOpen && replicasOf(spread.sharding) == 0)) return x;
  const Val result = distribute(x, spread.sharding, spread.isOpen);
  if (const mlir::Value terms = s.importer().terms.lookup(x); terms && spread.unreduced)
    s.importer().terms[result] = terms;
  return result;
}

Values constraint(const Site& s) {
  const std::optional<Spread> spread =
      isPartitioned(s) ? spreadIn(s, s.op.attributes, s[0].type()) : std::nullopt;
  return {spread ? constrained(s, s[0], *spread) : s[0]};
}

Val exchange(const Site& s, Kind kind, const std::vector<Axes>& groups, Val x) {
  Collective collective{.kind = kind, .groups = groups, .replicas = Grid(s).size()};
  if (kind == Kind::all_reduce) collective.combiner = Combiner::add;
  return s.b(collective.build(s.b, x).front());
}

/// A term of `x` for each part of the cut.
Val asTerms(Val x, Cut cut) {
  return cut ? x.builder().select(partNumber(x.builder(), cut) > 0, x.like(0), x) : x;
}

/// This device's part of `whole`, or its term of that.
Val ownPart(const Site& s, Val whole, const Spread& spread) {
  const mlir::Value known = spread.unreduced ? s.importer().terms.lookup(whole) : nullptr;
  if (known && typeOf(known).getShape() == ShapeRef(partShape(whole.shape(), spread.sharding)))
    return s.b(known);
  return asTerms(part(whole, spread.sharding), spread.unreduced);
}

/// The inverse.
Val wholeOf(const Site& s, Val own, const Spread& spread, ShapeRef shape) {
  if (!spread.unreduced) return assemble(own, spread.sharding, shape);
  const Val whole =
      assemble(exchange(s, Kind::all_reduce, groupsAlong(spread.unreduced, spread.sharding), own),
               spread.sharding, shape);
  s.importer().terms[whole] = own;
  return whole;
}

/// A region in which each device has its own parts along the manual axes of a mesh.
class Manual {
public:
  explicit Manual(const Site& s) : s_(s), keepsParts_(isPartitioned(s) && s.module().hasPython) {
    readShardy(s, s.word("manual_axes"), [&](Scanner& in) {
      if (in.take("<")) in.takeWord();
      in.expect("{");
      in.list("}", [&] { names_.push_back(in.string()); });
    });
  }

  [[nodiscard]] Values run() const {
    Values values;
    for (const auto& [operand, sharding] :
         llvm::zip_equal(s_.operands, readShardings("in_shardings", s_.operands.size())))
      values.push_back(enter(s_.b(operand), sharding));
    {
      ++s_.importer().manualDepth;
      const llvm::scope_exit leaving([&] { --s_.importer().manualDepth; });
      values = s_.inlineRegion(0, values);
    }
    for (const auto& [value, sharding] :
         llvm::zip(values, readShardings("out_shardings", s_.op.resultTypes.size())))
      value = leave(s_.b(value), sharding);
    return values;
  }

private:
  [[nodiscard]] std::vector<MeshSharding> readShardings(llvm::StringRef key, size_t count) const {
    std::vector<MeshSharding> all;
    readShardy(s_, s_.word(key), [&](Scanner& in) {
      in.take("<");
      in.expect("[");
      in.list("]", [&] { all.emplace_back(s_, in); });
    });
    // Tokens, which the readers have dropped, come first.
    if (all.size() > count) all.erase(all.begin(), all.end() - static_cast<ptrdiff_t>(count));
    if (all.size() != count)
      s_.fail("{} has {} entries, for {} arrays", key.str(), all.size(), count);
    return all;
  }

  [[nodiscard]] Val enter(Val x, const MeshSharding& sharding) const {
    const Spread spread = sharding.spread(s_, x.type(), &names_);
    if (keepsParts_) return ownPart(s_, x, spread);
    // This says that all replicas start with the same whole array, which its gradient has to know.
    if (const std::vector<Axes> all = sharding.groups(s_, names_);
        is_inexact(x.dtype()) && cutOf(all))
      x = exchange(s_, Kind::replicated, all, x);
    for (const auto [axis, cut] : llvm::enumerate(spread.sharding))
      if (cut)
        x = rowAt(splitIntoRows(x, static_cast<int64_t>(axis), cut.count()), partNumber(s_.b, cut));
    return asTerms(x, spread.unreduced);
  }

  [[nodiscard]] Val leave(Val x, const MeshSharding& sharding) const {
    const Spread spread = sharding.spread(s_, x.type(), &names_);
    if (keepsParts_) {
      Shape shape = x.shape().vec();
      for (auto [size, cut] : llvm::zip_equal(shape, spread.sharding)) size *= cut.count();
      x = wholeOf(s_, x, spread, shape);
      return constrained(s_, x, sharding.spread(s_, x.type()));
    }
    if (spread.unreduced) x = exchange(s_, Kind::all_reduce, sharding.groups(s_, names_, -1), x);
    for (const int64_t axis : llvm::seq(x.rank()))
      if (spread.sharding[axis])
        x = joinRows(exchange(s_, Kind::all_gather, sharding.groups(s_, names_, axis), x), axis);
    // The partitioner cannot tell that the replicas agree again, and would split nothing from here
    // on.
    return isPartitioned(s_) && Grid(s_).replicas == 1 ? exchange(s_, Kind::replicated, {}, x) : x;
  }

  const Site& s_;
  /// The partitioner then carries the parts in and out. Its ops have no derivatives, so that is
  /// only for a running JAX. Otherwise each replica has the whole arrays outside the region.
  bool keepsParts_;
  std::vector<std::string> names_;
};

/// The older form of a manual computation, which has no region.
Values changeOfView(const Site& s) {
  if (Grid(s).partitions > 1)
    s.reject(ErrorKind::unsupported, "this is GSPMD's form of shard_map; export it with Shardy, "
                                     "by setting jax_use_shardy_partitioner");
  return s.operands;
}

} // namespace

Values withShardings(const Site& s, const Function& function, mlir::ValueRange arguments,
                     Importer::Body body) {
  if (!isPartitioned(s)) return body(arguments);
  // A running JAX passes each device its parts, and the caller of import arranges for that.
  const bool passesParts = s.module().hasPython;
  std::vector<Spread> ofArguments, ofResults;
  Values values = arguments;
  for (auto [value, attributes] : llvm::zip(values, function.argumentAttributes)) {
    const Val x = s.b(value);
    const Spread& spread = ofArguments.emplace_back(
        spreadIn(s, attributes, x.type()).value_or(Spread{Sharding(x.rank()), {}, true}));
    if (!passesParts) value = constrained(s, x, spread);
    if (passesParts && spread.unreduced)
      value = wholeOf(s, part(x, spread.sharding), spread, x.shape());
  }
  values = body(values);
  std::vector<Attributes> written = function.resultAttributes;
  for (const int64_t token : llvm::reverse(function.body.returnedTokens))
    if (token < std::ssize(written)) written.erase(written.begin() + token);
  // Text does not tell which of the results are tokens.
  if (written.size() != values.size()) written.assign(values.size(), {});
  for (auto [value, attributes] : llvm::zip_equal(values, written)) {
    const Val x = s.b(value);
    const Spread& spread = ofResults.emplace_back(
        spreadIn(s, attributes, x.type()).value_or(Spread{Sharding(x.rank()), {}, true}));
    value = passesParts && spread.unreduced
                ? assemble(ownPart(s, x, spread), spread.sharding, x.shape())
                : constrained(s, x, spread);
  }
  s.importer().argumentSpreads = std::move(ofArguments);
  s.importer().resultSpreads = std::move(ofResults);
  return values;
}

Values onOneDevice(const Site& s, llvm::function_ref<Values()> call) {
  if (!isPartitioned(s)) return call();
  const Values own = s.b.cond(isReplicaAmong(s.b, {0}), 2, [&](size_t isFirst) {
    return isFirst != 0 ? call()
                        : llvm::map_to_vector(s.op.resultTypes, [&](ArrayType type) -> mlir::Value {
                            return s.b.zeros(type);
                          });
  });
  return llvm::map_to_vector(Collective{.kind = Kind::broadcast}.build(s.b, own),
                             [&](mlir::Value x) -> mlir::Value { return distribute(s.b(x)); });
}

void addShardingRules(Rules& rules) {
  for (const char* name : {"sdy.sharding_constraint", "sdy.reshard", "@Sharding"})
    rules[name] = {Rule::variadic, [](const Site& s) {
                     return s.operands.size() == 1 ? constraint(s) : s.operands;
                   }};
  rules["sdy.manual_computation"] = {Rule::variadic, [](const Site& s) { return Manual(s).run(); }};
  for (const char* name : {"@SPMDFullToShardShape", "@SPMDShardToFullShape",
                           "@xla.sdy.GlobalToLocalShape", "@xla.sdy.LocalToGlobalShape"})
    rules[name] = {Rule::variadic, changeOfView};
}

} // namespace top::ir::hlo
