/// @file
/// Exchanges between replicas, with StableHLO's meaning. Every replica must make the same calls in
/// the same order. docs/distributed.md is the manual.
#pragma once

#include <top/distributed.h>

namespace top {

/// Replicas exchange within their own group, in the order listed. Each is in exactly one, and no
/// groups at all mean one of every replica.
using ReplicaGroups = std::vector<std::vector<int>>;
/// Each is a source and a target.
using ReplicaPairs = std::vector<std::pair<int, int>>;

/// How the replicas' arrays are combined. `all` and `any` are bitwise on integers.
enum class Reduction : std::uint8_t { sum, mean, prod, max, min, all, any };

namespace detail {
Tree all_reduce(TreeView tree, Reduction reduction, const ReplicaGroups& groups, Where where);
Tree collective_permute(TreeView tree, const ReplicaPairs& pairs, Where where);
Tree collective_broadcast(TreeView tree, const ReplicaGroups& groups, Where where);
Tree replicated(TreeView tree, int replicas, Where where);
} // namespace detail

/// The number of the replica that runs the program, as an i32 scalar. Unlike `replica_index`, it
/// leaves a trace the same on all replicas.
Array replica_id(Where where = Where::current());

/// Combines each leaf with those of the other replicas. Small leaves travel as one message.
template <class T>
[[nodiscard]] auto all_reduce(const T& tree, Reduction reduction = Reduction::sum,
                              const ReplicaGroups& groups = {}, Where where = Where::current()) {
  return detail::all_reduce(detail::TreeView::of(detail::traceable(tree)), reduction, groups, where)
      .template take<detail::Traceable<T>>();
}

/// The replicas' arrays, concatenated along `axis`. Scalars give a vector.
Array all_gather(const Operand& x, std::int64_t axis = 0, const ReplicaGroups& groups = {});
/// This replica's part, along `axis`, of what `all_reduce` would give.
Array reduce_scatter(const Operand& x, std::int64_t axis = 0, Reduction reduction = Reduction::sum,
                     const ReplicaGroups& groups = {});
/// Sends one part along `split_axis` to each replica, and concatenates the parts that arrive.
Array all_to_all(const Operand& x, std::int64_t split_axis = 0, std::int64_t concat_axis = 0,
                 const ReplicaGroups& groups = {});

/// The tree of this replica's source, or zeros if it has none.
template <class T>
[[nodiscard]] auto collective_permute(const T& tree, const ReplicaPairs& pairs,
                                      Where where = Where::current()) {
  return detail::collective_permute(detail::TreeView::of(detail::traceable(tree)), pairs, where)
      .template take<detail::Traceable<T>>();
}

/// The tree of the first replica in the group. Groups may leave replicas out, which get zeros.
template <class T>
[[nodiscard]] auto collective_broadcast(const T& tree, const ReplicaGroups& groups = {},
                                        Where where = Where::current()) {
  return detail::collective_broadcast(detail::TreeView::of(detail::traceable(tree)), groups, where)
      .template take<detail::Traceable<T>>();
}

/// This replica's part of `x`, which is cut evenly along `axis`. Nothing is sent, but a job with
/// another number of replicas is refused. `replicas` is how many the program is for, and 0 means as
/// many as are running now.
Array shard(const Operand& x, std::int64_t axis = 0, int replicas = 0);

/// `tree` itself, with the promise that it is equal on all replicas. Its gradient is then averaged
/// over them, so that a loss that they share gives each the gradient of one process. `replicas` is
/// as for `shard`.
template <class T>
[[nodiscard]] T replicated(const T& tree, int replicas = 0, Where where = Where::current()) {
  return detail::replicated(detail::TreeView::of(tree), replicas, where).template take<T>();
}

} // namespace top
