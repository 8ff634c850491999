// Chooses how a nest's loops run: which merge, their order, the vector loop, and what unrolls.
#include "cpu/schedule/loops.h"

#include <bit>
#include <cmath>

namespace top::codegen::cpu {
namespace {

using Loop = Loops::Loop;

/// Reductions no longer than this run innermost, in registers, whatever their stride.
constexpr int shortReduction = 32;
/// Shares of `unrollNodes`: what a nest may grow to by unrolling only its inner loops, and by
/// running as many iterations of the innermost as a transposed load takes, or a whole short
/// reduction.
constexpr double partialUnrolling = 0.4, transposedUnrolling = 2, windowUnrolling = 1.5;
/// A loop of more iterations is unrolled only with the whole of its nest.
constexpr double mostPartTrips = 4;

/// Something that the body does, in terms of the counters.
struct Work {
  enum class Kind : uint8_t { arithmetic, load, store };
  Kind kind = Kind::arithmetic;
  LoopSet counters = 0;
  double cost = 1;
  size_t bytes = 4;
  std::optional<Dim> expression; ///< An offset, or an index that is used as a value.
  LoopSet irregular = 0;         ///< The counters that data in the expression depend on.
  LoopSet reduced = 0;
  const Node* node = nullptr;
};

class Scheduler {
public:
  Scheduler(const Loops& loops, const Context& context, const Layouts& layouts,
            const Forwarded& forwarded)
      : given_(loops), loops_(loops.loops), variables_(loops.variables), context_(context),
        pool_(context.pool), machine_(context.machine), layouts_(layouts), forwarded_(forwarded),
        result_{.counters = static_cast<unsigned>(loops.loops.size()),
                .variables = loops.variables,
                .statements = loops.statements} {
    for (Loop& loop : loops_) loop.count = context.simplify(loop.count);
    for (Dim& variable : variables_) variable = context.simplify(variable);
    order_ = llvm::to_vector<4>(llvm::seq<unsigned>(loops_.size()));
    collect();
  }

  LoopSchedule run() && {
    mergeLoops();
    orderByStride();
    chooseVector();
    placeReductions();
    chooseTransposed();
    for (const unsigned counter : order_) {
      const Dim count = loops_[counter].count;
      result_.loops.push_back({counter, count, context_.boundOf(count)});
    }
    chooseUnrolling();
    chooseAccumulators();
    return std::move(result_);
  }

private:
  [[nodiscard]] LoopSet countersOf(Dim expression) const {
    LoopSet counters = 0;
    for (const Dim symbol : expression.symbols())
      if (const auto counter = numberOf(Family::schedule, symbol)) counters |= only(*counter);
    return counters;
  }

  [[nodiscard]] LoopSet countersOf(LoopSet loops) const {
    LoopSet counters = 0;
    for (auto [loop, variable] : llvm::enumerate(variables_))
      if (contains(loops, loop)) counters |= countersOf(variable);
    return counters;
  }

  void setExpression(Work& work, Dim expression) const {
    for (const Node* data : pool_.nodesIn(expression)) work.irregular |= countersOf(data->loops);
    work.expression = context_.simplify(expression.substitute([&](Dim symbol) {
      const std::optional<unsigned> loop = numberOf(Family::loop, symbol);
      return loop ? variables_[*loop] : symbol;
    }));
    work.counters |= countersOf(*work.expression) | work.irregular;
  }

  void collect() {
    const LoopSet all = only(loops_.size()) - 1;
    llvm::SmallVector<const Node*> roots;
    for (const Statement& statement : given_.statements) {
      roots.append({statement.value, statement.guard});
      roots.append(pool_.nodesIn(statement.offset));
      Work work{.kind = Work::Kind::store, .bytes = itemsize(statement.value->dtype)};
      setExpression(work, statement.offset);
      if (statement.combiner != ir::Combiner::set) work.reduced = all & ~work.counters;
      reduced_.push_back(work.reduced);
      if (statement.target) works_.push_back(work);
    }
    for (const Node* node : nodesOf(pool_, roots, forwarded_)) {
      Work work{.kind = node->isLoad() ? Work::Kind::load : Work::Kind::arithmetic,
                .counters = countersOf(node->loops),
                .cost = static_cast<double>(costOf(*node)),
                .bytes = node->dtype == bool_ && !node->isLoad() ? 4 : itemsize(node->dtype),
                .node = node};
      if (node->isLoad())
        setExpression(work, layouts_.at(node->array).offsetOf(node->index));
      else if (!node->index.empty())
        setExpression(work, node->index[0]);
      works_.push_back(work);
    }
  }

  // Two loops collapse into one if, in every access, a step of the outer equals all of the inner.
  void mergeLoops() {
    for (size_t position = 1; position < order_.size();) {
      const unsigned outer = order_[position - 1], inner = order_[position];
      const Dim i = counterSymbol(outer), j = counterSymbol(inner), count = loops_[inner].count;
      const auto agrees = [&](const Work& work) {
        const Dim value = work.expression.value_or(0);
        // A short loop that was split off a symbolic one unrolls, and loses its divisions.
        if (count <= mostPeriod && !loops_[outer].count.is_static() && !strideAlong(value, j))
          return false;
        return replace(value, i, i + 1) == replace(value, j, j + count);
      };
      if (loops_[outer].sequential || loops_[inner].sequential || !llvm::all_of(works_, agrees)) {
        ++position;
        continue;
      }
      loops_[inner].count *= loops_[outer].count;
      loops_[inner].trips *= loops_[outer].trips;
      for (Work& work : works_)
        if (work.expression) work.expression = replace(*work.expression, i, 0);
      order_.erase(order_.begin() + static_cast<ptrdiff_t>(position) - 1);
    }
  }

  /// How far the access moves in one step of the counter, were the counter to move alone.
  static double distance(const Work& work, unsigned counter) {
    const Dim symbol = counterSymbol(counter), offset = work.expression.value_or(0);
    constexpr double far = 1 << 20;
    if (contains(work.irregular, counter)) return far;
    if (const std::optional<Dim> stride = strideAlong(offset, symbol))
      return std::abs(estimate(*stride));
    const Dim others =
        offset.substitute([&](Dim other) { return other == symbol ? other : Dim(0); });
    return std::abs(estimate(replace(others, symbol, 1) - replace(others, symbol, 0)));
  }

  void orderByStride() {
    // Loops with small strides go inside. Loads weigh more than stores, and only accesses that
    // depend on every loop count.
    LoopSet all = 0;
    for (const unsigned counter : order_) all |= only(counter);
    llvm::SmallVector<double, 4> weights(loops_.size());
    for (const Work& work : works_)
      if (work.kind != Work::Kind::arithmetic && (work.counters & all) == all)
        for (const unsigned counter : order_)
          weights[counter] +=
              std::log2(1 + distance(work, counter)) * (work.kind == Work::Kind::load ? 1.5 : 1);
    reorder([&](unsigned a, unsigned b) { return weights[a] > weights[b]; });
  }

  void reorder(llvm::function_ref<bool(unsigned, unsigned)> outside) {
    llvm::stable_sort(order_, outside);
    // Sequential loops fill the positions that the sort gave them, but in their original order.
    unsigned next = 0;
    for (unsigned& counter : order_) {
      if (!loops_[counter].sequential) continue;
      while (!loops_[next].sequential) ++next;
      counter = next++;
    }
  }

  /// The step of an expression from lane to lane, if even.
  [[nodiscard]] std::optional<Dim> laneStride(const Work& work, unsigned counter, int lanes) const {
    if (contains(work.irregular, counter)) return std::nullopt;
    const Dim symbol = counterSymbol(counter), value = work.expression.value_or(0);
    if (const std::optional<Dim> stride = strideAlong(value, symbol)) return stride;
    const Dim lane = counterSymbol(loops_.size());
    Ranges ranges(&context_.ranges());
    ranges.set(lane, {0, lanes - 1});
    return strideAlong(ranges.simplify(replace(value, symbol, lanes * symbol + lane)), lane);
  }

  [[nodiscard]] double registers(const Work& work, int lanes) const {
    return std::ceil(static_cast<double>(lanes * work.bytes) / machine_.vectorBytes);
  }

  /// For a load that is strided across the lanes: a loop along which it is contiguous, so that it
  /// could be loaded along that and transposed.
  [[nodiscard]] std::optional<unsigned> transposableAlong(const Work& work, unsigned counter,
                                                          int lanes) const {
    if (work.kind != Work::Kind::load || work.node->kind != Node::Kind::load ||
        work.node->guard() != nullptr || work.irregular != 0 || work.bytes < 4 || lanes < 4 ||
        std::cmp_not_equal(lanes * work.bytes, machine_.vectorBytes))
      return std::nullopt;
    const std::optional<Dim> stride = laneStride(work, counter, lanes);
    if (!stride || estimate(*stride) < lanes) return std::nullopt;
    for (const unsigned other : order_)
      if (other != counter && loops_[other].trips >= lanes &&
          strideAlong(*work.expression, counterSymbol(other)) == Dim(1))
        return other;
    return std::nullopt;
  }

  [[nodiscard]] double vectorCost(const Work& work, unsigned counter, int lanes) const {
    const double whole = work.cost * registers(work, lanes);
    if (!work.expression) return whole;
    const std::optional<Dim> stride = laneStride(work, counter, lanes);
    if (!stride) return 4.0 * lanes;
    if (work.kind == Work::Kind::arithmetic || *stride == 1) return whole;
    if (*stride == 0) return 1;
    if (*stride == -1) return 2 * whole;
    if (work.kind == Work::Kind::load && *stride > 0 && *stride <= 4)
      return 1.5 * whole * estimate(*stride);
    return transposableAlong(work, counter, lanes) ? 0.7 * lanes : 1.5 * lanes;
  }

  /// The time of the whole nest with `counter` in vectors, taking invariants to be hoisted.
  [[nodiscard]] double cost(unsigned counter, int lanes) const {
    const auto runs = [&](LoopSet counters) {
      double total = 1;
      for (const unsigned other : order_)
        if (contains(counters, other))
          total *= other == counter ? std::ceil(loops_[other].trips / lanes) : loops_[other].trips;
      return total;
    };
    // Vectors must gain enough to pay for keeping small arrays out of scalar registers.
    double total = lanes > 1 ? 6 : 0;
    for (const Work& work : works_) {
      const bool varies = lanes > 1 && contains(work.counters, counter);
      total += runs(work.counters) * (varies ? vectorCost(work, counter, lanes) : work.cost);
      if (work.reduced == 0) continue;
      total += 2 * runs(allLoops) * registers(work, lanes);
      if (lanes > 1 && contains(work.reduced, counter))
        total += 3 * std::log2(lanes) * runs(work.counters);
    }
    return total;
  }

  [[nodiscard]] int nativeLanes(unsigned counter) const {
    size_t narrowest = 8, widest = 1;
    for (const Work& work : works_)
      if (contains(work.counters, counter) &&
          (work.kind != Work::Kind::arithmetic || work.cost > 2)) {
        narrowest = std::min(narrowest, work.bytes);
        widest = std::max(widest, work.bytes);
      }
    const size_t bytes = std::max(narrowest, std::min<size_t>(widest, 4));
    return static_cast<int>(std::min<size_t>(machine_.maxLanes, machine_.vectorBytes / bytes));
  }

  void chooseVector() {
    double best = cost(0, 1), trips = 1;
    for (const unsigned counter : order_) trips *= loops_[counter].trips;
    if (trips <= 3 && best < 50) return;
    for (const unsigned counter : llvm::reverse(order_)) {
      const Loop& loop = loops_[counter];
      if (loop.sequential) continue;
      int lanes = nativeLanes(counter);
      if (loop.count.is_static())
        lanes = static_cast<int>(std::min<int64_t>(lanes, loop.count.value()));
      // An outer loop must be clearly better, since it gives up locality.
      const double time = lanes > 1 ? cost(counter, lanes) : best;
      if (time >= (result_.lanes > 1 ? 0.8 : 1) * best) continue;
      best = time;
      result_.vectorCounter = counter;
      result_.lanes = lanes;
    }
    result_.registerLanes = result_.lanes;
    if (result_.lanes > 1) interleave();
  }

  // Several registers for each value hide the latency of a reduction or of a long formula.
  void interleave() {
    const unsigned counter = result_.vectorCounter;
    const Loop& loop = loops_[counter];
    double size = 0;
    bool reduces = false;
    for (const Work& work : works_) {
      reduces |= contains(work.reduced, counter);
      if (!contains(work.counters, counter)) continue;
      size += work.cost * registers(work, result_.lanes);
      const std::optional<Dim> stride = laneStride(work, counter, 2 * result_.lanes);
      if (!stride || !(*stride >= -1 && *stride <= 1)) return;
    }
    int factor = size < 100 ? 2 : 1;
    if (reduces && size < 16) factor = 4;
    for (; factor > 1; factor /= 2) {
      const int lanes = result_.lanes * factor;
      const bool even = loop.count % lanes == 0;
      if (lanes > machine_.maxLanes || loop.trips < (even && !reduces ? 1 : 4) * lanes) continue;
      result_.lanes = lanes;
      return;
    }
  }

  void placeReductions() {
    LoopSet common = allLoops, any = 0;
    for (const Work& work : works_)
      if (work.kind == Work::Kind::store) common &= work.reduced, any |= work.reduced;
    double trips = 1;
    for (const unsigned counter : order_)
      if (contains(common, counter)) trips *= loops_[counter].trips;
    // A reduction across lanes has its loops innermost, so that the lanes are combined only once.
    const bool acrossLanes = result_.lanes > 1 && contains(any, result_.vectorCounter);
    LoopSet inner = trips <= shortReduction || acrossLanes ? common : 0;
    if (acrossLanes && !contains(inner, result_.vectorCounter)) inner = only(result_.vectorCounter);
    reorder([&](unsigned a, unsigned b) { return !contains(inner, a) && contains(inner, b); });
  }

  void chooseTransposed() {
    double size = 0;
    bool reorderable = llvm::none_of(loops_, [](const Loop& loop) { return loop.sequential; });
    for (const Work& work : works_) {
      size += work.cost;
      reorderable &= work.reduced == 0;
    }
    if (result_.lanes == 1 || size * result_.lanes > transposedUnrolling * budget()) return;
    for (const Work& work : works_) {
      const std::optional<unsigned> inner =
          transposableAlong(work, result_.vectorCounter, result_.lanes);
      if (inner && reorderable && result_.transposed.empty())
        reorder([&](unsigned a, unsigned b) { return a != inner && b == inner; });
      if (inner == order_.back()) result_.transposed.push_back(work.node);
    }
  }

  [[nodiscard]] double budget() const { return estimate(machine_.unrollNodes); }

  void chooseUnrolling() {
    if (!result_.transposed.empty()) return;
    double size = 1;
    for (const Work& work : works_)
      size += result_.lanes > 1 && contains(work.counters, result_.vectorCounter)
                  ? vectorCost(work, result_.vectorCounter, result_.lanes)
                  : work.cost;
    const auto tripsOf = [&](const LoopSchedule::Loop& loop) {
      if (!loop.count.is_static()) return HUGE_VAL;
      const int lanes = loop.counter == result_.vectorCounter ? result_.lanes : 1;
      return estimate(Dim::ceil_div(loop.count, lanes));
    };
    double whole = size;
    for (const LoopSchedule::Loop& loop : result_.loops) whole *= tripsOf(loop);
    LoopSet reduced = allLoops;
    for (const LoopSet counters : reduced_) reduced &= counters;
    for (LoopSchedule::Loop& loop : llvm::reverse(result_.loops)) {
      size *= tripsOf(loop);
      // Unrolled, the taps of a window have constant offsets from one address, so those get more
      // room.
      const bool isWindow = result_.lanes > 1 && contains(reduced, loop.counter) &&
                            !contains(reduced, result_.vectorCounter);
      if (whole > budget() && (size > (isWindow ? windowUnrolling : partialUnrolling) * budget() ||
                               tripsOf(loop) > mostPartTrips + (isWindow ? 1 : 0)))
        return;
      loop.unrolled = true;
    }
  }

  void chooseAccumulators() {
    for (auto [number, statement, reduced] : llvm::enumerate(given_.statements, reduced_)) {
      if (statement.combiner == ir::Combiner::set) continue;
      LoopSchedule::Reduction reduction{.statement = number, .firstLoop = result_.loops.size()};
      while (reduction.firstLoop > 0 &&
             contains(reduced, result_.loops[reduction.firstLoop - 1].counter))
        --reduction.firstLoop;
      Dim terms = 1;
      for (auto [position, loop] : llvm::enumerate(result_.loops)) {
        if (!contains(reduced, loop.counter)) continue;
        terms *= loop.count;
        reduction.revisited |= position < reduction.firstLoop;
        reduction.acrossLanes |= result_.lanes > 1 && loop.counter == result_.vectorCounter;
      }
      // A short sum by itself waits on its additions, and a plain one is quicker than a fused one.
      const bool isOneOfMany = result_.lanes > 1 && !reduction.acrossLanes &&
                               loops_[result_.vectorCounter].trips >= 2 * result_.registerLanes;
      reduction.fusesProducts = statement.mayFuse && (isOneOfMany || !(terms <= shortReduction));
      if (reduction.revisited && !statement.continues) addFill(statement, reduced);
      result_.reductions.push_back(reduction);
    }
    llvm::stable_sort(result_.reductions,
                      [](auto& a, auto& b) { return a.firstLoop < b.firstLoop; });
  }

  void addFill(const Statement& statement, LoopSet reduced) {
    Loops fill = given_;
    for (auto [counter, loop] : llvm::enumerate(fill.loops))
      if (contains(reduced, counter)) loop = {.count = 1, .trips = 1};
    fill.statements = {{statement.target, statement.offset,
                        pool_.identity(statement.combiner, statement.dtypeInMemory())}};
    result_.fills.push_back(scheduleLoops(fill, context_, layouts_, forwarded_));
  }

  const Loops& given_;
  llvm::SmallVector<Loop, 4> loops_;
  Index variables_;
  const Context& context_;
  NodePool& pool_;
  const Machine& machine_;
  const Layouts& layouts_;
  const Forwarded& forwarded_;
  llvm::SmallVector<unsigned, 4> order_;
  std::vector<Work> works_;
  llvm::SmallVector<LoopSet, 2> reduced_; ///< The counters that each statement combines over.
  LoopSchedule result_;
};

} // namespace

LoopSchedule scheduleLoops(const Loops& loops, const Context& context, const Layouts& layouts,
                           const Forwarded& forwarded) {
  return Scheduler(loops, context, layouts, forwarded).run();
}

} // namespace top::codegen::cpu
