#include "transform/staging.h"

#include <top/collectives.h>
#include <top/ir/collectives.h>

namespace top {
namespace detail {
namespace {

using ir::Collective;
using Kind = ir::CollectiveKind;

std::int64_t count_or_running(int replicas) {
  if (replicas < 0) fail(ErrorKind::invalid_argument, "there cannot be {} replicas", replicas);
  return replicas == 0 ? replica_count() : replicas;
}

/// Only the kinds whose shapes depend on the number of replicas have to fix it.
Collective among(Kind kind, const ReplicaGroups& groups) {
  Collective collective{.kind = kind};
  for (const std::vector<int>& group : groups)
    collective.groups.emplace_back(group.begin(), group.end());
  if (kind == Kind::broadcast) return collective;
  collective.replicas = collective.listed();
  if (groups.empty() && kind != Kind::all_reduce) collective.replicas = replica_count();
  return collective;
}

ir::Combiner combiner_of(Reduction reduction, bool on_bools) {
  switch (reduction) {
  case Reduction::prod: return ir::Combiner::mul;
  case Reduction::max: return on_bools ? ir::Combiner::any : ir::Combiner::max;
  case Reduction::min: return on_bools ? ir::Combiner::all : ir::Combiner::min;
  case Reduction::all: return ir::Combiner::all;
  case Reduction::any: return ir::Combiner::any;
  case Reduction::sum:
  case Reduction::mean: break;
  }
  return ir::Combiner::add;
}

/// As in `top::sum` and `top::mean`, bools are counted, and the mean of integers is a float.
Array term_of(const Array& x, Reduction reduction) {
  if (reduction == Reduction::mean) return to_inexact(x);
  const bool counts = reduction == Reduction::sum || reduction == Reduction::prod;
  return counts && x.dtype() == bool_ ? x.astype(i64) : x;
}

/// Halves are summed in f32, where they cannot overflow before they are divided.
ir::Val widened(ir::Val x) {
  return is_floating(x.dtype()) && itemsize(x.dtype()) < 4 ? x.builder().convert(x, f32) : x;
}

/// Runs a sum over replicas, and divides its inexact results by the size of the group. If that is
/// not known while tracing, the same collective also sums a 1 from each replica to count them.
Arrays average(const Collective& sum, const Arrays& terms) {
  ir::Builder& b = builder();
  ir::Values inputs;
  for (const Array& term : terms) inputs.push_back(widened(value(term)));
  const std::int64_t size = sum.groupSize();
  if (size == 0 && !inputs.empty()) inputs.push_back(b.scalar(ir::typeOf(inputs[0]).getDtype(), 1));
  const ir::Values totals = sum.build(b, inputs);
  Arrays means;
  for (auto [term, total] : llvm::zip(terms, totals)) {
    ir::Val mean = b(total);
    if (is_inexact(mean.dtype())) {
      mean = size > 0 ? mean / static_cast<double>(size)
                      : mean / b.convert(totals.back(), mean.dtype());
    }
    means.push_back(wrap(b.convert(mean, term.dtype()), term.is_weak()));
  }
  return means;
}

Arrays communicate(const Collective& collective, const Arrays& arrays) {
  const ir::Values inputs = values(arrays);
  Arrays results;
  for (auto [array, result] : llvm::zip_equal(arrays, collective.build(builder(), inputs)))
    results.push_back(wrap(result, array.is_weak()));
  return results;
}

Arrays reduce(Collective collective, Reduction reduction, Arrays arrays) {
  for (Array& array : arrays) array = term_of(array, reduction);
  collective.combiner = combiner_of(
      reduction, llvm::all_of(arrays, [](const Array& x) { return x.dtype() == bool_; }));
  return reduction == Reduction::mean ? average(collective, arrays)
                                      : communicate(collective, arrays);
}

Tree on_leaves(const char* name, Where where, TreeView tree,
               llvm::function_ref<Arrays(const Arrays&)> body) {
  const Arrays leaves =
      operations(name, where, [&] { return body(leaves_of(copy_arguments({&tree, 1}))); });
  return Tree(tree, leaves);
}

Array rows_of(const Array& x, std::int64_t axis, std::int64_t count) {
  return wrap(ir::splitIntoRows(value(x), axis_of(axis, rank_of(x)), count), x.is_weak());
}

Array joined(const Array& rows, std::int64_t axis) {
  return wrap(ir::joinRows(value(rows), axis_of(axis, rank_of(rows) - 1)), rows.is_weak());
}

Array shard_of(const Array& x, std::int64_t axis, std::int64_t count) {
  const ir::Val rows = value(rows_of(x, axis, count));
  return count == 1 ? x : wrap(ir::rowAt(rows, ir::replicaId(builder())), x.is_weak());
}

/// Marks the traced inexact arrays as equal on all replicas. The others have no gradient to
/// average, and stay as they are.
Arrays mark_replicated(Arrays arrays, std::int64_t count) {
  const auto may_vary = [](const Array& x) { return x.is_traced() && is_inexact(x.dtype()); };
  if (count == 1) return arrays;
  const auto chosen = llvm::make_filter_range(arrays, may_vary);
  const Arrays marked = communicate({.kind = Kind::replicated, .replicas = count},
                                    Arrays(chosen.begin(), chosen.end()));
  auto next = marked.begin();
  for (Array& array : chosen) array = *next++;
  return arrays;
}

} // namespace

Tree all_reduce(TreeView tree, Reduction reduction, const ReplicaGroups& groups, Where where) {
  return on_leaves("all_reduce", where, tree, [&](const Arrays& leaves) {
    return reduce(among(Kind::all_reduce, groups), reduction, leaves);
  });
}

Tree collective_permute(TreeView tree, const ReplicaPairs& pairs, Where where) {
  return on_leaves("collective_permute", where, tree, [&](const Arrays& leaves) {
    Collective permute{.kind = Kind::permute};
    for (const auto& [source, target] : pairs) permute.groups.push_back({source, target});
    return communicate(permute, leaves);
  });
}

Tree collective_broadcast(TreeView tree, const ReplicaGroups& groups, Where where) {
  return on_leaves("collective_broadcast", where, tree, [&](const Arrays& leaves) {
    return communicate(among(Kind::broadcast, groups), leaves);
  });
}

Tree replicated(TreeView tree, int replicas, Where where) {
  return on_leaves("replicated", where, tree, [&](const Arrays& leaves) {
    return mark_replicated(leaves, count_or_running(replicas));
  });
}

} // namespace detail

using detail::operation;

Array replica_id(Where where) {
  return operation("replica_id", where, [] {
    return detail::wrap(detail::builder().convert(ir::replicaId(detail::builder()), i32));
  });
}

Array all_gather(const Operand& x, std::int64_t axis, const ReplicaGroups& groups) {
  return operation("all_gather", x.where(), [&] {
    const Array part = x.rank() == 0 ? x.reshape({1}) : Array(x);
    const ir::Collective gather = detail::among(ir::CollectiveKind::all_gather, groups);
    return detail::joined(detail::communicate(gather, {part})[0], axis);
  });
}

Array reduce_scatter(const Operand& x, std::int64_t axis, Reduction reduction,
                     const ReplicaGroups& groups) {
  return operation("reduce_scatter", x.where(), [&] {
    const ir::Collective scatter = detail::among(ir::CollectiveKind::reduce_scatter, groups);
    return detail::reduce(scatter, reduction, {detail::rows_of(x, axis, scatter.groupSize())})[0];
  });
}

Array all_to_all(const Operand& x, std::int64_t split_axis, std::int64_t concat_axis,
                 const ReplicaGroups& groups) {
  return operation("all_to_all", x.where(), [&] {
    const ir::Collective swap = detail::among(ir::CollectiveKind::all_to_all, groups);
    const Array rows = detail::rows_of(x, split_axis, swap.groupSize());
    return detail::joined(detail::communicate(swap, {rows})[0], concat_axis);
  });
}

Array shard(const Operand& x, std::int64_t axis, int replicas) {
  return operation("shard", x.where(), [&] {
    const std::int64_t count = detail::count_or_running(replicas);
    // In a job of another size, parts would be missed or taken twice.
    ir::requireReplicas(detail::builder(), count);
    return detail::shard_of(x, axis, count);
  });
}

} // namespace top
