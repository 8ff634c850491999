// Rules for collectives.
#include "stablehlo/import/mesh.h"
#include "stablehlo/import/rules.h"

#include <top/ir/collectives.h>

namespace top::ir::hlo {
namespace {

using Kind = CollectiveKind;
using Groups = std::vector<Axes>;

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
}

} // namespace top::ir::hlo
