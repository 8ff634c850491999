#include "trace/split.h"
#include "transform/staging.h"

#include <top/collectives.h>
#include <top/ir/collectives.h>
#include <top/ir/diagnostics.h>

#include <llvm/Support/xxhash.h>

namespace top {
namespace detail {
namespace {

Array cut_as(const Array& x, const ir::Sharding& sharding) {
  if (!ir::areIndependent(sharding))
    fail(ErrorKind::invalid_argument,
         "the axes of an array must be cut along different axes of one mesh");
  return wrap(ir::distribute(value(x), sharding), x.is_weak());
}

ir::Sharding along(std::int64_t axis, const Array& x, const MeshAxis& over) {
  ir::Sharding sharding(x.rank());
  sharding[axis_of(axis, rank_of(x))] = ir::Cut(over.parts());
  return sharding;
}

bool has_axis(const Array& x, std::int64_t axis) {
  return axis >= -rank_of(x) && axis < rank_of(x);
}

Tree cut_each(const char* name, TreeView tree, Where where,
              llvm::function_ref<ir::Sharding(const Array&)> sharding_of) {
  const Call call(name, where);
  Arrays leaves = leaves_of(copy_arguments({&tree, 1}));
  leaves = operations(name, where, [&] {
    Arrays results;
    for (const Array& x : leaves) {
      const ir::Sharding sharding = sharding_of(x);
      const bool is_as_wanted =
          ir::replicasOf(sharding) == 0 && !x.is_traced() && !Split::of(Access::buffer(x));
      results.push_back(is_as_wanted ? x : cut_as(x, sharding));
    }
    return results;
  });
  return {tree, leaves};
}

const Buffer& untraced(const Array& x) {
  if (x.is_traced())
    fail(ErrorKind::tracer_misuse,
         "a traced array has no parts yet; call this outside the traced function");
  return Access::buffer(x);
}

/// A function under `data_parallel` means what it does on one process, where a reduction over all
/// replicas is its operand. The other collectives have fixed the number of replicas already.
void make_alone(mlir::ModuleOp module) {
  module.walk([](mlir::Operation* op) {
    auto collective = llvm::dyn_cast<ir::CollectiveOp>(op);
    auto call = llvm::dyn_cast<ir::HostCallOp>(op);
    const bool is_among_all = collective && !collective.getGroups();
    const bool reduces = is_among_all && collective.getKind() == ir::CollectiveKind::all_reduce;
    // `replicated` and its transpose leave a shared value as it is.
    if (is_among_all && collective.getReplicas() != 0 &&
        (reduces || collective.getKind() == ir::CollectiveKind::replicated))
      return;
    if (reduces || (is_among_all && collective.getKind() == ir::CollectiveKind::broadcast)) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    } else if (collective || (call && call.getCallee() == ir::replicaCountFunction)) {
      ir::fail(op->getLoc(), ErrorKind::invalid_argument,
               "data_parallel: the function sees the whole batch, so it has no parts to take or "
               "exchange");
    } else if (llvm::isa<ir::ReplicaIdOp>(op)) {
      ir::Builder b(op->getLoc(), op);
      op->getResult(0).replaceAllUsesWith(b.zeros(op->getResult(0).getType()));
      op->erase();
    }
  });
}

} // namespace

Tree distribute(TreeView tree, std::int64_t axis, const MeshAxis& over, Where where) {
  const Call call("distribute", where);
  // In a tree that may be a bias or a count, but for one array it is a mistake.
  const bool is_lone = tree.leaves().size() == 1;
  return cut_each("distribute", tree, where, [&](const Array& x) {
    return is_lone || has_axis(x, axis) ? along(axis, x, over) : ir::Sharding();
  });
}

Tree distribute(TreeView tree, const std::vector<MeshAxis>& axes, Where where) {
  const bool is_lone = tree.leaves().size() == 1;
  return cut_each(axes.empty() ? "collect" : "distribute", tree, where, [&](const Array& x) {
    if (is_lone && axes.size() > x.rank())
      fail(ErrorKind::rank_mismatch, "{} does not have {} axes", x.spec(), axes.size());
    ir::Sharding sharding;
    for (const MeshAxis& axis : llvm::ArrayRef(axes).take_front(x.rank()))
      sharding.emplace_back(axis.parts());
    return sharding;
  });
}

Tree data_parallel(const TreeFunction& f, TreeViews args, const InAxes& in, int replicas,
                   Where where) {
  Trees result = transformation("data_parallel", where, [&] {
    if (in.axes.size() > 1 && in.axes.size() != args.size()) {
      fail(ErrorKind::invalid_argument, "in_axes has {} entries, but there are {} arguments",
           in.axes.size(), args.size());
    }
    const MeshAxis all = replicas == 0 ? MeshAxis() : Mesh(replicas, 1, where).all;
    const bool is_alone = all.parts().size() == 1;
    // No cut passes these, in either direction, so the code around `f` is left as it is.
    const auto fence = [&](const Array& x) { return is_alone ? x : cut_as(x, {}); };
    Trees trees = copy_arguments(args);
    for (auto [arg, tree] : llvm::enumerate(trees)) {
      MappedAxis mapped = arg == 0 ? MappedAxis(none) : MappedAxis(0);
      if (!in.axes.empty()) mapped = in.axes[arg % in.axes.size()];
      Arrays leaves = tree.leaves();
      for (auto [index, leaf] : llvm::enumerate(leaves)) {
        if (mapped.axis && !has_axis(leaf, *mapped.axis)) {
          fail(ErrorKind::rank_mismatch, "{} is {}, which has no axis {}; see top::in_axes",
               describe_leaf(fmt::format("argument {}", arg), tree, index), leaf.spec(),
               *mapped.axis);
        }
        leaf = fence(leaf);
        if (mapped.axis && !is_alone) leaf = cut_as(leaf, along(*mapped.axis, leaf, all));
      }
      tree = Tree(tree, leaves);
    }
    Traced traced = trace_trees(f, trees);
    if (!is_alone) make_alone(*traced.closure.module);
    for (Array& captured : traced.closure.captured) captured = fence(captured);
    Arrays leaves = inline_closure(std::move(traced.closure), leaves_of(trees));
    for (Array& leaf : leaves) leaf = fence(leaf);
    // The replicas may go on to use the results differently, and need one cotangent for them.
    return refill(traced.results,
                  top::replicated(leaves, static_cast<int>(all.parts().size()), where));
  });
  return std::move(result.front());
}

} // namespace detail

using namespace detail;

std::vector<std::int64_t> MeshAxis::parts() const {
  std::vector<std::int64_t> parts(replicas_ == 0 ? replica_count() : replicas_);
  for (auto [replica, part] : llvm::enumerate(parts))
    part = static_cast<std::int64_t>(size_ == 0 ? replica : replica / stride_ % size_);
  return parts;
}

Mesh::Mesh(int row_count, int column_count, Where where) {
  constexpr int most = 1 << 20;
  const Call call("Mesh", where);
  if (row_count < 1 || column_count < 1 || row_count > most / column_count)
    fail(ErrorKind::invalid_argument, "there cannot be {} by {} replicas", row_count, column_count);
  const int count = row_count * column_count;
  rows = {row_count, column_count, count};
  columns = {column_count, 1, count};
  all = {count, 1, count};
}

Array from_parts(const Operand& part, std::int64_t axis, const MeshAxis& over) {
  const Call call("from_parts", part.where());
  Spec whole = part.spec(part.where());
  const ir::Sharding sharding = along(axis, part, over);
  if (Split::of(untraced(part)))
    fail(ErrorKind::invalid_argument, "{} is distributed already", whole);
  if (is_quantized(whole.dtype))
    fail(ErrorKind::unsupported,
         "{} cannot be distributed; each replica needs all of a quantised array", whole);
  if (first_to_differ(llvm::xxh3_64bits(to_string(whole))))
    fail(ErrorKind::shape_mismatch,
         "this replica's part is {}, and another's is not; pad them to one shape, and slice the "
         "result",
         whole);
  for (auto [size, cut] : llvm::zip_equal(whole.shape, sharding)) size *= cut.count();
  return Array(Split::make(whole, untraced(part), sharding));
}

Array own_part(const Operand& x) {
  const Call call("own_part", x.where());
  const Split* split = Split::of(untraced(x));
  return split ? Array(split->part) : Array(x);
}

} // namespace top
