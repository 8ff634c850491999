#include <top/ir/collectives.h>
#include <top/ir/diagnostics.h>
#include <top/ir/sharding.h>

#include <map>
#include <mutex>
#include <set>

namespace top::ir {
namespace {

/// The row-major number of a replica's combination of parts.
int64_t combinationOf(llvm::ArrayRef<Cut> cuts, int64_t replica) {
  int64_t number = 0;
  for (const Cut cut : cuts) number = number * cut.count() + cut.partOf(replica);
  return number;
}

template <class Op>
Val build(Val x, llvm::ArrayRef<Cut> sharding, ShapeRef shape, auto... more) {
  Builder& b = x.builder();
  auto lists = llvm::map_to_vector(
      sharding, [&](Cut cut) -> mlir::Attribute { return b.getI64ArrayAttr(cut.parts()); });
  lists.resize(x.rank(), b.getArrayAttr({}));
  return b(Op::create(b, x.type().withShape(shape), x, b.getArrayAttr(lists), more...));
}

} // namespace

Cut::Cut(AxesRef parts) {
  if (llvm::all_of(parts, [](int64_t part) { return part == 0; })) return;
  // Never destroyed: other threads may still be compiling when the process exits.
  static auto& known = *new std::set<std::vector<int64_t>>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  parts_ = &*known.insert(parts.vec()).first;
  count_ = *llvm::max_element(parts) + 1;
}

int64_t replicasOf(llvm::ArrayRef<Cut> cuts) {
  for (const Cut cut : cuts)
    if (cut) return std::ssize(cut.parts());
  return 0;
}

bool areIndependent(llvm::ArrayRef<Cut> cuts) {
  const int64_t replicas = replicasOf(cuts);
  int64_t combinations = 1;
  for (const Cut cut : cuts)
    if (cut && (std::ssize(cut.parts()) != replicas || (combinations *= cut.count()) > replicas))
      return false;
  Axes holders(combinations);
  for (const int64_t replica : llvm::seq(replicas)) ++holders[combinationOf(cuts, replica)];
  return llvm::all_equal(holders);
}

std::vector<Axes> groupsAlong(llvm::ArrayRef<Cut> varying, llvm::ArrayRef<Cut> fixed) {
  int64_t size = 1;
  for (const Cut cut : varying) size *= cut.count();
  // Of the replicas that have the same parts, the first joins one group, the second another.
  llvm::DenseMap<std::pair<int64_t, int64_t>, int64_t> copies;
  std::map<std::pair<int64_t, int64_t>, Axes> groups;
  for (const int64_t replica : llvm::seq(replicasOf(varying))) {
    const int64_t shared = combinationOf(fixed, replica), member = combinationOf(varying, replica);
    groups.try_emplace({shared, copies[{shared, member}]++}, size).first->second[member] = replica;
  }
  const auto members = llvm::make_second_range(groups);
  return {members.begin(), members.end()};
}

Shape partShape(ShapeRef whole, llvm::ArrayRef<Cut> sharding) {
  Shape shape = whole.vec();
  for (auto [size, cut] : llvm::zip(shape, sharding)) size = cut.partSize(size);
  return shape;
}

Sharding shardingOf(mlir::Location location, mlir::ArrayAttr cuts, int64_t rank) {
  Sharding sharding;
  for (const mlir::Attribute each : cuts) {
    const auto list = llvm::dyn_cast<mlir::ArrayAttr>(each);
    const auto isPart = [&](mlir::Attribute part) {
      const auto number = llvm::dyn_cast<mlir::IntegerAttr>(part);
      return number && number.getType().isSignlessInteger(64) && number.getValue().ult(list.size());
    };
    if (!list || !llvm::all_of(list, isPart))
      fail(location, ErrorKind::invalid_program,
           "each cut must list the number of each replica's part");
    sharding.emplace_back(
        llvm::map_to_vector(list.getAsRange<mlir::IntegerAttr>(),
                            [](mlir::IntegerAttr part) { return part.getInt(); }));
  }
  if (std::ssize(sharding) != rank)
    fail(location, ErrorKind::rank_mismatch, "there are {} cuts for {} axes", sharding.size(),
         rank);
  if (!areIndependent(sharding))
    fail(location, ErrorKind::invalid_argument,
         "the cuts must put each part of the array on equally many replicas");
  return sharding;
}

Val distribute(Val x, llvm::ArrayRef<Cut> sharding, bool isOpen) {
  return build<DistributeOp>(x, sharding, x.shape(), isOpen);
}
Val part(Val x, llvm::ArrayRef<Cut> sharding) {
  return build<PartOp>(x, sharding, partShape(x.shape(), sharding));
}
Val assemble(Val x, llvm::ArrayRef<Cut> sharding, ShapeRef whole) {
  return build<AssembleOp>(x, sharding, whole);
}

Val partNumber(Builder& b, Cut cut) {
  const AxesRef parts = cut.parts();
  if (llvm::is_sorted(parts) && cut.count() == std::ssize(parts))
    return b.convert(replicaId(b), i64);
  return rowAt(b.constant(Buffer::copy_of(spec(i64, {std::ssize(parts)}), parts.data())),
               replicaId(b));
}

} // namespace top::ir
