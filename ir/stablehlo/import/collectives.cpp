// Rules for collectives, and for the regions of `shard_map` and `pmap`. StableHLO has a grid of
// replicas by partitions, and Top's replicas are its cells in row-major order.
#include "stablehlo/import/mesh.h"
#include "stablehlo/import/rules.h"

#include <top/ir/collectives.h>

namespace top::ir::hlo {
namespace {

using Kind = CollectiveKind;
using Groups = std::vector<Axes>;

int64_t countOf(const Site& s, llvm::StringRef key) {
  const auto* found = llvm::find_if(s.module().attributes, [&](mlir::NamedAttribute attribute) {
    return attribute.getName() == key;
  });
  if (found == s.module().attributes.end()) return 1;
  const auto count = llvm::dyn_cast<mlir::IntegerAttr>(found->getValue());
  if (!count || count.getInt() < 1 || count.getInt() > maxDevices)
    s.fail("the module's {} must be an integer from 1 to {}", key.str(), maxDevices);
  return count.getInt();
}

struct Grid {
  explicit Grid(const Site& s)
      : replicas(countOf(s, "mhlo.num_replicas")), partitions(countOf(s, "mhlo.num_partitions")) {
    if (size() > maxDevices) s.fail("the module is for more than {} devices", maxDevices);
  }
  /// The number of devices. It is 1 if the module declares none, and then the ops' groups give it.
  [[nodiscard]] int64_t size() const { return replicas * partitions; }

  /// Groups of partitions, repeated in each replica.
  [[nodiscard]] Groups acrossPartitions(const Groups& groups) const {
    return repeated(groups, replicas, partitions, 1);
  }
  /// Groups of replicas, repeated in each partition.
  [[nodiscard]] Groups acrossReplicas(const Groups& groups) const {
    return repeated(groups, partitions, 1, partitions);
  }
  /// Groups of replicas, each with all its partitions.
  [[nodiscard]] Groups acrossBoth(const Groups& groups) const {
    Groups all(groups.size());
    for (const auto [i, part] : llvm::enumerate(acrossReplicas(groups)))
      all[i % all.size()].append(part);
    return all;
  }

  int64_t replicas, partitions;

private:
  static Groups repeated(const Groups& groups, int64_t copies, int64_t step, int64_t scale) {
    Groups all;
    for (int64_t copy = 0; copy < copies; ++copy)
      for (const AxesRef group : groups)
        all.push_back(llvm::map_to_vector<4>(
            group, [&](int64_t id) { return (copy * step) + (id * scale); }));
    return all;
  }
};

//===--- Collectives ---===//

/// Ids below `limit`, from the axes of a mesh or from the rows of a matrix, which XLA pads with -1.
Groups readGroups(const Site& s, llvm::StringRef key, int64_t limit) {
  if (const auto axes = llvm::dyn_cast_if_present<mlir::DictionaryAttr>(s.op.find(key))) {
    Groups groups = groupsAlongMesh(s, axes);
    if (const size_t count = groups.size() * groups[0].size(); std::cmp_greater(count, limit))
      s.fail("the mesh of its {} has {} devices, of {}", key.str(), count, limit);
    return groups;
  }
  const auto ids = llvm::dyn_cast_if_present<mlir::DenseIntElementsAttr>(s.op.find(key));
  if (ids && ids.empty()) return {};
  if (!ids || ids.getType().getRank() != 2 || ids.getNumElements() > 2 * limit)
    s.fail("{} must be a matrix that lists each of at most {} devices once", key.str(), limit);
  Groups groups(ids.getType().getDimSize(0));
  for (const auto [i, bits] : llvm::enumerate(ids)) {
    const int64_t id = bits.getSExtValue();
    if (id < -1 || id >= limit) s.fail("{} names device {}, of {}", key.str(), id, limit);
    if (id >= 0) groups[i / ids.getType().getDimSize(1)].push_back(id);
  }
  return groups;
}

Collective describeCollective(const Site& s, Kind kind) {
  const Grid grid(s);
  const auto channel = llvm::dyn_cast_if_present<mlir::DictionaryAttr>(s.op.find("channel_handle"));
  const auto handle = channel ? channel.getAs<mlir::IntegerAttr>("handle") : nullptr;
  const bool hasChannel = handle && handle.getInt() > 0;
  const bool mayJoin = kind != Kind::all_to_all && kind != Kind::permute && kind != Kind::broadcast;
  const bool isFlat = grid.size() == 1 || s.integer("use_global_device_ids", 0) != 0;
  const bool namesPartitions = hasChannel && !mayJoin;
  int64_t limit = namesPartitions ? grid.partitions : grid.replicas;
  if (isFlat) limit = grid.size() == 1 ? maxDevices : grid.size();

  Groups groups =
      readGroups(s, kind == Kind::permute ? "source_target_pairs" : "replica_groups", limit);
  if (groups.empty() && kind != Kind::permute && grid.size() > 1) groups = {axesBetween(0, limit)};
  if (!isFlat && namesPartitions)
    groups = grid.acrossPartitions(groups);
  else if (!isFlat)
    groups = hasChannel ? grid.acrossBoth(groups) : grid.acrossReplicas(groups);

  Collective result{.kind = kind, .groups = std::move(groups)};
  result.replicas = grid.size() > 1 ? grid.size() : 0;
  if (kind == Kind::permute || kind == Kind::broadcast) return result;
  if (result.replicas == 0) result.replicas = result.listed();
  if (result.listed() != result.replicas)
    s.fail("its groups list {} devices, of {}", result.listed(), result.replicas);
  return result;
}

/// A program for one device stays free of MPI, even under `mpirun`.
Values exchange(const Site& s, const Collective& collective, mlir::ValueRange inputs) {
  const auto types = collective.resultTypes(s.op.location, inputs.getTypes());
  if (collective.replicas != 1) return collective.build(s.b, inputs);
  Values results;
  for (const auto [input, type] : llvm::zip_equal(inputs, types))
    results.push_back(s.b.reshape(input, llvm::cast<ArrayType>(type).getShape()));
  return results;
}

/// Without groups, the number of replicas shows in how an axis grows or shrinks.
void countFromSizes(const Site& s, Collective& collective, ArrayType whole, ArrayType part,
                    int64_t axis) {
  if (collective.replicas != 0) return;
  if (whole.getRank() != part.getRank() || !whole.getShape()[axis].is_static() ||
      !part.getShape()[axis].is_static() || part.getShape()[axis] == 0)
    s.fail("needs replica_groups, since its sizes do not tell how many replicas there are");
  collective.replicas = whole.getShape()[axis].value() / part.getShape()[axis].value();
}

Values mapEach(const Site& s, mlir::ValueRange values, llvm::function_ref<Val(Val)> change) {
  return llvm::map_to_vector(values, [&](mlir::Value x) -> mlir::Value { return change(s.b(x)); });
}

/// Reduces the first axis with a body that has no known identity. Each element carries a flag,
/// which is false for the initial value, so that the body never combines that into the result.
Val foldRows(const Site& s, mlir::Block& body, Val rows) {
  Builder& b = s.b;
  const Values inputs{rows, b.full(rows.type().withDtype(bool_), 1)};
  const Values inits{b.scalar(rows.dtype(), 0), b.scalar(bool_, 0)};
  return b(b.reduceWith(inputs, inits, Axes{0}, [&](mlir::ValueRange in) -> Values {
    const Values both = s.apply(body, Values{in[0], in[2]});
    if (both.size() != 1) s.fail("its body must give one scalar");
    return {b.select(in[1], b.select(in[3], both[0], in[0]), in[2]), b(in[1]) | b(in[3])};
  })[0]);
}

/// A reduction across replicas. If its body is none of Top's combiners, the collective `otherwise`
/// exchanges the terms, and the body reduces them locally.
Values reduceAcross(const Site& s, Collective collective, Kind otherwise, mlir::ValueRange arrays) {
  const std::unique_ptr<mlir::Block> body = s.scalarBody(0);
  const Values inputs =
      mapEach(s, arrays, [&](Val x) { return s.b(promoteFor(s, *body, x).front()); });
  collective.combiner = combinerOf(*body);
  if (collective.combiner && collective.combiner != Combiner::set &&
      collective.combiner != Combiner::logaddexp)
    return exchange(s, collective, inputs);
  collective.kind = otherwise;
  collective.combiner.reset();
  return mapEach(s, exchange(s, collective, inputs), [&](Val x) { return foldRows(s, *body, x); });
}

Values allReduce(const Site& s) {
  return reduceAcross(s, describeCollective(s, Kind::all_reduce), Kind::all_gather, s.operands);
}

Values reduceScatter(const Site& s) {
  Collective collective = describeCollective(s, Kind::reduce_scatter);
  const int64_t axis = s.axis("scatter_dimension", s[0].rank());
  countFromSizes(s, collective, s[0].type(), s.resultType(), axis);
  return reduceAcross(s, collective, Kind::all_to_all,
                      splitIntoRows(s[0], axis, collective.groupSize()));
}

Values allGather(const Site& s) {
  Collective collective = describeCollective(s, Kind::all_gather);
  countFromSizes(s, collective, s.resultType(), s[0].type(), s.axis("all_gather_dim", s[0].rank()));
  if (collective.replicas == 1) return s.operands;
  return mapEach(s, exchange(s, collective, s.operands),
                 [&](Val x) { return joinRows(x, s.axis("all_gather_dim", x.rank() - 1)); });
}

Values allToAll(const Site& s) {
  Collective collective = describeCollective(s, Kind::all_to_all);
  const int64_t count = s.integer("split_count");
  if (collective.replicas == 0) collective.replicas = count;
  if (count != collective.groupSize())
    s.fail("split_count is {}, but a group has {} replicas", count, collective.groupSize());
  const Values rows = mapEach(s, s.operands, [&](Val x) {
    return splitIntoRows(x, s.axis("split_dimension", x.rank()), count);
  });
  return mapEach(s, exchange(s, collective, rows),
                 [&](Val x) { return joinRows(x, s.axis("concat_dimension", x.rank() - 1)); });
}

Values replicaNumber(const Site& s) {
  const Grid grid(s);
  if (grid.partitions == 1) return {replicaId(s.b)};
  return {replicaId(s.b) / static_cast<double>(grid.partitions)};
}

Values partitionNumber(const Site& s) {
  const Grid grid(s);
  const Val count = s.b.scalar(u32, static_cast<double>(grid.partitions));
  return {grid.partitions == 1 ? count.like(0) : apply(Elementwise::rem, replicaId(s.b), count)};
}

//===--- Manual computations ---===//

/// Shardy's description of how a region's operands and results are spread over a mesh.
class Manual {
public:
  /// For each axis of an array, the manual axes of the mesh that divide it, major first.
  using Sharding = std::vector<Axes>;

  explicit Manual(const Site& s) : s_(s), grid_(s) {
    readShardy(s, s.word("manual_axes"), [&](Scanner& in) {
      if (in.take("<")) in.takeWord();
      in.expect("{");
      in.list("}", [&] { manualNames_.push_back(in.string()); });
    });
    inputs = readShardings("in_shardings", s.operands.size());
    outputs = readShardings("out_shardings", s.op.resultTypes.size());
  }

  /// Says that all replicas start with the same whole array, and takes this one's part.
  [[nodiscard]] Val enter(Val whole, const Sharding& sharding) const {
    Builder& b = s_.b;
    requireRank(whole, sharding);
    if (is_inexact(whole.dtype()) && countAlong(manual_) > 1)
      whole = b(along(Kind::replicated, manual_).build(b, whole).front());
    for (const auto [axis, divisors] : llvm::enumerate(sharding)) {
      if (countAlong(divisors) == 1) continue;
      const Buffer parts = Buffer::allocate(spec(i64, {grid_.size()}));
      for (const AxesRef group : along(Kind::all_gather, divisors).groups)
        for (const auto [part, id] : llvm::enumerate(group))
          parts.elements<int64_t>()[id] = static_cast<int64_t>(part);
      const Val rows = splitIntoRows(whole, static_cast<int64_t>(axis), countAlong(divisors));
      whole = rowAt(rows, rowAt(b.constant(parts), replicaId(b)));
    }
    return whole;
  }

  /// Gives every replica the whole array.
  [[nodiscard]] Val leave(Val part, const Sharding& sharding) const {
    requireRank(part, sharding);
    for (const auto [axis, divisors] : llvm::enumerate(sharding)) {
      if (countAlong(divisors) == 1) continue;
      const Val rows = s_.b(along(Kind::all_gather, divisors).build(s_.b, part).front());
      part = joinRows(rows, static_cast<int64_t>(axis));
    }
    return part;
  }

  std::vector<Sharding> inputs, outputs;

private:
  void use(Mesh mesh, Scanner& in) {
    mesh_ = std::move(mesh);
    if (grid_.partitions != mesh_.deviceCount() && mesh_.deviceCount() != 1)
      in.expected(fmt::format("a mesh of mhlo.num_partitions = {} devices", grid_.partitions));
    manual_.clear();
    for (const auto [axis, name] : llvm::enumerate(mesh_.names()))
      if (llvm::is_contained(manualNames_, name)) manual_.push_back(static_cast<int64_t>(axis));
  }

  /// `<@mesh, [{"a", "b"}, {}], replicated={"c"}>`
  Sharding readSharding(Scanner& in) {
    in.expect("<");
    if (in.takeKeyword("mesh")) {
      use(Mesh(in), in);
      meshName_.clear();
    } else if (const llvm::StringRef name = in.name("@"); name != meshName_) {
      const mlir::StringAttr mesh = s_.module().meshes.lookup(name);
      if (!mesh) in.expected("the name of an sdy.mesh");
      readShardy(s_, mesh, [&](Scanner& text) { use(Mesh(text), text); });
      meshName_ = name;
    }
    Sharding sharding;
    llvm::DenseSet<int64_t> used;
    in.expect(",");
    in.expect("[");
    in.list("]", [&] {
      Axes& divisors = sharding.emplace_back();
      in.expect("{");
      in.list("}", [&] {
        if (in.take("?")) return;
        const int64_t axis = llvm::find(mesh_.names(), in.string()) - mesh_.names().begin();
        if (axis == std::ssize(mesh_.names()) || !used.insert(axis).second)
          in.expected("distinct axes of the mesh");
        if (llvm::is_contained(manual_, axis)) divisors.push_back(axis);
      });
      in.takeWord(); // A priority.
    });
    if (in.take(",") && in.takeKeyword("replicated") && in.take("=")) in.skipBrackets();
    in.expect(">");
    return sharding;
  }

  std::vector<Sharding> readShardings(llvm::StringRef key, size_t count) {
    std::vector<Sharding> all;
    readShardy(s_, s_.word(key), [&](Scanner& in) {
      in.take("<");
      in.expect("[");
      in.list("]", [&] { all.push_back(readSharding(in)); });
    });
    if (all.size() != count)
      s_.fail("{} has {} entries, for {} arrays", key.str(), all.size(), count);
    return all;
  }

  void requireRank(Val array, const Sharding& sharding) const {
    const auto inMesh = [&](AxesRef axes) {
      return llvm::all_of(axes, [&](int64_t axis) { return axis < std::ssize(mesh_.names()); });
    };
    if (std::ssize(sharding) != array.rank() || !llvm::all_of(sharding, inMesh))
      s_.fail("a sharding does not fit {}", array.type().getSpec());
  }

  [[nodiscard]] int64_t countAlong(AxesRef axes) const {
    int64_t count = 1;
    for (const int64_t axis : axes) count *= mesh_.axis(axis).size;
    return count;
  }

  /// A collective among the devices that differ only along `axes`, in the order of those.
  [[nodiscard]] Collective along(Kind kind, AxesRef axes) const {
    const Groups groups = mesh_.groupsAlong(
        llvm::map_to_vector(axes, [&](int64_t axis) { return mesh_.axis(axis); }));
    return {.kind = kind, .groups = grid_.acrossPartitions(groups), .replicas = grid_.size()};
  }

  const Site& s_;
  Grid grid_;
  std::string meshName_;
  Mesh mesh_;
  std::vector<std::string> manualNames_;
  Axes manual_;
};

Values manualComputation(const Site& s) {
  const Manual manual(s);
  Values parts;
  for (const auto [operand, sharding] : llvm::zip_equal(s.operands, manual.inputs))
    parts.push_back(manual.enter(s.b(operand), sharding));
  Values results = s.inlineRegion(0, parts);
  for (auto [result, sharding] : llvm::zip(results, manual.outputs))
    result = manual.leave(s.b(result), sharding);
  return results;
}

/// The older form of a manual computation, which has no region.
Values changeOfView(const Site& s) {
  if (Grid(s).partitions > 1)
    s.reject(ErrorKind::unsupported, "this is GSPMD's form of shard_map; export it with Shardy, "
                                     "by setting jax_use_shardy_partitioner");
  return s.operands;
}

} // namespace

void addCollectiveRules(Rules& rules) {
  constexpr int any = Rule::variadic;
  rules["stablehlo.all_reduce"] = {any, allReduce};
  rules["stablehlo.all_gather"] = {any, allGather};
  rules["stablehlo.reduce_scatter"] = {1, reduceScatter};
  rules["stablehlo.all_to_all"] = {any, allToAll};
  rules["stablehlo.collective_permute"] = {
      1,
      [](const Site& s) { return exchange(s, describeCollective(s, Kind::permute), s.operands); }};
  rules["stablehlo.collective_broadcast"] = {
      any, [](const Site& s) {
        if (s.integer("has_dynamic_root", 0) != 0)
          s.reject(ErrorKind::unsupported, "a root that is chosen at run time is not supported");
        return exchange(s, describeCollective(s, Kind::broadcast), s.operands);
      }};
  rules["stablehlo.replica_id"] = {0, replicaNumber};
  rules["stablehlo.partition_id"] = {0, partitionNumber};
  rules["sdy.manual_computation"] = {any, manualComputation};
  for (const char* name : {"@SPMDFullToShardShape", "@SPMDShardToFullShape",
                           "@xla.sdy.GlobalToLocalShape", "@xla.sdy.LocalToGlobalShape"})
    rules[name] = {any, changeOfView};
}

} // namespace top::ir::hlo
