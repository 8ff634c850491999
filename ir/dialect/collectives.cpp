#include "dialect/inference.h"

#include <top/ir/collectives.h>
#include <top/ir/custom.h>

#include <llvm/ADT/DenseSet.h>

namespace top::ir {
namespace {

using enum ErrorKind;

/// MPI numbers its ranks with an `int`.
constexpr int64_t maxReplicas = std::numeric_limits<int32_t>::max();

void checkGroups(const Inference& rules, const Collective& collective) {
  const int64_t replicas = collective.replicas;
  if (replicas < 0 || replicas > maxReplicas)
    rules.reject(invalid_argument, "there cannot be {} replicas", replicas);
  const bool pairs = collective.kind == CollectiveKind::permute;
  // A permutation may name a replica once as a source, and once as a target.
  std::array<llvm::DenseSet<int64_t>, 2> seen;
  for (const AxesRef group : collective.groups) {
    if (pairs && group.size() != 2)
      rules.reject(invalid_argument, "{} is not a source and a target", group);
    if (group.empty()) rules.reject(invalid_argument, "a group is empty");
    for (const auto [place, id] : llvm::enumerate(group)) {
      if (id < 0 || id >= maxReplicas) rules.reject(invalid_argument, "there is no replica {}", id);
      if (replicas > 0 && id >= replicas)
        rules.reject(invalid_argument, "there is no replica {} among {}", id, replicas);
      const char* role = place == 0 ? "a source" : "a target";
      if (!seen[pairs ? place : 0].insert(id).second)
        rules.reject(invalid_argument, "replica {} is {} twice", id, pairs ? role : "listed");
    }
  }
}

void checkCombiner(const Inference& rules, const Collective& collective, mlir::TypeRange inputs) {
  const bool combines = collective.kind == CollectiveKind::all_reduce ||
                        collective.kind == CollectiveKind::reduce_scatter;
  if (combines != collective.combiner.has_value())
    rules.reject(invalid_argument, "{} combiner", combines ? "needs a" : "takes no");
  if (!combines) return;
  if (collective.combiner == Combiner::logaddexp)
    rules.reject(unsupported, "replicas cannot combine with `logaddexp`");
  for (const mlir::Type input : inputs)
    rules.expectCombiner(*collective.combiner, rules.array(input));
}

} // namespace

void CollectiveOp::getEffects(llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance>& effects) {
  if (getKind() == CollectiveKind::replicated) return;
  effects.emplace_back(mlir::MemoryEffects::Read::get());
  effects.emplace_back(mlir::MemoryEffects::Write::get());
}

Collective Collective::of(CollectiveOp op) {
  Collective result{.kind = op.getKind(),
                    .combiner = op.getCombiner(),
                    .replicas = static_cast<int64_t>(op.getReplicas())};
  if (!op.getGroupsAttr()) return result;
  const auto isId = [](mlir::Attribute id) {
    const auto integer = llvm::dyn_cast<mlir::IntegerAttr>(id);
    return integer && integer.getType().isSignlessInteger(64);
  };
  for (const mlir::Attribute group : op.getGroupsAttr()) {
    const auto ids = llvm::dyn_cast<mlir::ArrayAttr>(group);
    if (!ids || !llvm::all_of(ids, isId))
      fail(op.getLoc(), invalid_program, "collective: each group must be a list of integers");
    Axes& members = result.groups.emplace_back();
    for (const mlir::IntegerAttr id : ids.getAsRange<mlir::IntegerAttr>())
      members.push_back(id.getInt());
  }
  return result;
}

int64_t Collective::groupSize() const {
  if (groups.empty()) return replicas;
  const auto isAlike = [&](AxesRef group) { return group.size() == groups[0].size(); };
  return llvm::all_of(groups, isAlike) ? std::ssize(groups[0]) : 0;
}

int64_t Collective::listed() const {
  int64_t count = 0;
  for (const AxesRef group : groups) count += std::ssize(group);
  return count;
}

bool Collective::dividesEvenly() const {
  return groupSize() > 0 && (groups.empty() || listed() == replicas);
}

llvm::SmallVector<mlir::Type> Collective::resultTypes(mlir::Location location,
                                                      mlir::TypeRange inputs) const {
  using enum CollectiveKind;
  Inference rules(stringifyCollectiveKind(kind), location);
  if (inputs.empty()) rules.reject(invalid_argument, "needs an array");
  checkGroups(rules, *this);
  checkCombiner(rules, *this, inputs);
  if (kind == broadcast && !groups.empty() && groupSize() == 0)
    rules.reject(invalid_argument, "needs groups of one size");
  const bool keepsTypes = kind == all_reduce || kind == permute || kind == broadcast;
  if (!keepsTypes && !dividesEvenly())
    rules.reject(invalid_argument, "needs the number of replicas, and all in groups of one size");

  const int64_t size = groupSize();
  llvm::SmallVector<mlir::Type> results;
  for (const mlir::Type input : inputs) {
    const ArrayType type = rules.array(input);
    Shape shape = type.getShape().vec();
    if ((kind == reduce_scatter || kind == all_to_all) && (shape.empty() || shape[0] != size))
      rules.reject(shape_mismatch, "{} needs a row for each of {} replicas", type, size);
    if (kind == all_gather) shape.insert(shape.begin(), size);
    if (kind == reduce_scatter) shape.erase(shape.begin());
    results.push_back(rules.shaped(type, shape));
  }
  return results;
}

Values Collective::build(Builder& b, mlir::ValueRange inputs) const {
  if (inputs.empty()) return {};
  const auto lists = llvm::map_to_vector(
      groups, [&](AxesRef group) -> mlir::Attribute { return b.getI64ArrayAttr(group); });
  return CollectiveOp::create(b, resultTypes(b.getLoc(), inputs.getTypes()), inputs, kind,
                              combiner ? CombinerAttr::get(b.getContext(), *combiner) : nullptr,
                              lists.empty() ? nullptr : b.getArrayAttr(lists), replicas)
      .getResults();
}

std::string Collective::config() const {
  std::string text = stringifyCollectiveKind(kind).str();
  if (combiner) text += " " + stringifyCombiner(*combiner).str();
  if (replicas > 0) text += fmt::format(" of {}", replicas);
  for (const Axes& group : groups) text += fmt::format(" [{}]", fmt::join(group, ","));
  return text;
}

void requireReplicas(Builder& b, int64_t count) {
  HostCallOp::create(b, mlir::TypeRange(), mlir::ValueRange(), replicaCountFunction,
                     std::to_string(count), /*pure=*/false)
      ->setAttr(optionalCheckAttribute, b.getUnitAttr());
}

namespace {

/// Halves are reduced in f32, since NCCL would round them at each step.
Values callRuntime(Builder& b, CollectiveOp op) {
  Values inputs;
  llvm::SmallVector<mlir::Type> types;
  for (const auto [input, result] : llvm::zip_equal(op->getOperands(), op->getResults())) {
    const DType own = typeOf(input).getDtype(),
                sent = op.getCombiner() && (own == f16 || own == bf16) ? f32 : own;
    inputs.push_back(b.convert(input, sent));
    types.push_back(typeOf(result).withDtype(sent));
  }
  Values outputs =
      b.hostCall(collectiveFunction, Collective::of(op).config(), inputs, types, /*pure=*/false);
  for (auto [output, result] : llvm::zip_equal(outputs, op->getResults()))
    output = b.convert(output, typeOf(result).getDtype());
  return outputs;
}

} // namespace

void lowerCollectives(mlir::func::FuncOp function) {
  mlir::Value id;
  function.walk([&](mlir::Operation* op) {
    if (!llvm::isa<CollectiveOp, ReplicaIdOp>(op)) return;
    Builder b(op->getLoc(), op);
    auto collective = llvm::dyn_cast<CollectiveOp>(op);
    if (!collective) {
      // One host call at the start of the function serves all uses, including those in loops.
      b.setInsertionPointToStart(&function.front());
      if (!id) id = b.hostCall(replicaIdFunction, "", {}, op->getResultTypes(), /*pure=*/true)[0];
      op->getResult(0).replaceAllUsesWith(id);
    } else if (collective.getKind() == CollectiveKind::replicated) {
      op->replaceAllUsesWith(op->getOperands());
    } else {
      op->replaceAllUsesWith(callRuntime(b, collective));
    }
    op->erase();
  });
}

Val splitIntoRows(Val x, int64_t axis, int64_t count) {
  Builder& b = x.builder();
  Shape shape = x.shape().vec();
  if (count < 1) fail(b.getLoc(), invalid_argument, "the groups must have one size");
  if (shape[axis].is_static() && shape[axis].value() % count != 0)
    fail(b.getLoc(), shape_mismatch, "cannot cut axis {} of {} evenly among {} replicas", axis,
         x.type().getSpec(), count);
  shape[axis] = shape[axis] / count;
  shape.insert(shape.begin() + axis, count);
  return b.moveAxis(b.reshape(x, shape), axis, 0);
}

Val joinRows(Val rows, int64_t axis) {
  Shape shape = rows.shape().drop_front().vec();
  shape[axis] *= rows.shape().front();
  return rows.builder().reshape(rows.builder().moveAxis(rows, 0, axis), shape);
}

Val rowAt(Val rows, Val index) {
  Builder& b = rows.builder();
  Values starts(rows.rank(), index.like(0));
  starts[0] = index;
  Shape sizes = rows.shape().vec();
  sizes[0] = 1;
  return b.reshape(b.dynamicSlice(rows, starts, sizes), rows.shape().drop_front());
}

Val replicaId(Builder& b) { return b(ReplicaIdOp::create(b, b.arrayType(u32))); }

Val isReplicaAmong(Builder& b, AxesRef ids) {
  const Buffer table = Buffer::allocate(spec(i64, {std::ssize(ids)}));
  std::copy_n(ids.begin(), ids.size(), reinterpret_cast<int64_t*>(table.data()));
  return b.reduce(Combiner::any, eq(b.constant(table), b.convert(replicaId(b), i64)), Axes{0});
}

} // namespace top::ir
