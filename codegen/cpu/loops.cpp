#include "cpu/loops.h"

namespace top::codegen::cpu {
namespace {

using ir::Combiner;

DType storedDtype(const Statement& statement) {
  return statement.widens ? f64 : statement.value->dtype;
}

/// Emits a schedule. A reduction lives in a register through the innermost loops that it combines
/// over, and goes through memory for the others.
class LoopEmitter {
public:
  LoopEmitter(const Loops& loops, Body& body)
      : loops_(loops), body_(body), emitter_(body.emitter), schedule_(chooseSchedule(loops, body)) {
    for (auto [statement, reduced] : llvm::zip_equal(loops.statements, schedule_.reduced)) {
      if (statement.combiner == Combiner::set) continue;
      Reduction reduction{.statement = &statement, .depth = schedule_.levels.size()};
      while (reduction.depth > 0 &&
             contains(reduced, schedule_.levels[reduction.depth - 1].counter))
        --reduction.depth;
      Dim terms = 1;
      for (auto [depth, level] : llvm::enumerate(schedule_.levels)) {
        if (contains(reduced, level.counter)) terms *= level.count;
        if (depth < reduction.depth && contains(reduced, level.counter)) reduction.revisited = true;
        if (schedule_.lanes > 1 && level.counter == schedule_.vectorCounter)
          reduction.acrossLanes = contains(reduced, level.counter);
      }
      reduction.isShort = terms <= shortReduction;
      if (reduction.revisited && !statement.continues) fillWithIdentity(statement, reduced);
      reductions_.push_back(reduction);
    }
    // Outer reductions first, so that the accumulators in use are always a prefix.
    llvm::stable_sort(reductions_, [](auto& a, auto& b) { return a.depth < b.depth; });
  }

  void run() {
    emitter_.isolated([&] {
      for (auto [loop, variable] : llvm::enumerate(loops_.variables))
        emitter_.define(loopSymbol(loop), variable);
      for (unsigned counter = 0; counter < loops_.loops.size(); ++counter)
        if (llvm::none_of(schedule_.levels, [&](auto& level) { return level.counter == counter; }))
          emitter_.define(counterSymbol(counter), 0);
      enter(0, {});
    });
  }

private:
  struct Reduction {
    const Statement* statement;
    size_t depth;
    bool revisited = false, acrossLanes = false;
    /// A short sum waits on its additions, and a plain one is quicker than a fused one.
    bool isShort = false;

    [[nodiscard]] DType dtype() const { return statement->value->dtype; }
  };

  const Node* identityOf(const Statement& statement) {
    return emitter_.unit.pool.identity(statement.combiner, statement.value->dtype);
  }

  void fillWithIdentity(const Statement& statement, LoopSet reduced) {
    Loops fill = loops_;
    for (auto [counter, loop] : llvm::enumerate(fill.loops))
      if (contains(reduced, counter)) loop = {.count = 1, .trips = 1};
    fill.statements = {{statement.base, statement.offset,
                        emitter_.unit.pool.identity(statement.combiner, storedDtype(statement))}};
    emitLoops(fill, body_);
  }

  mlir::Value combine(Combiner combiner, DType dtype, mlir::Value a, mlir::Value b) {
    const Node* zero = emitter_.unit.pool.identity(combiner, dtype);
    return body_.apply(emitter_.unit.pool.combine(combiner, zero, zero)->op, dtype, {a, b});
  }

  mlir::Value combine(const Reduction& reduction, mlir::Value a, mlir::Value b) {
    return combine(reduction.statement->combiner, reduction.dtype(), a, b);
  }

  Values enter(size_t depth, Values totals) {
    const size_t outer = totals.size();
    while (totals.size() < reductions_.size() && reductions_[totals.size()].depth == depth) {
      const Reduction& reduction = reductions_[totals.size()];
      const int lanes = std::max(
          emitter_.lanes(), vectorDepth() >= depth && reduction.acrossLanes ? schedule_.lanes : 1);
      totals.push_back(emitter_.spread(body_(identityOf(*reduction.statement)), lanes));
    }
    totals = depth == schedule_.levels.size() ? iterate(totals) : runLevel(depth, totals);
    for (size_t number = outer; number < totals.size(); ++number)
      commit(reductions_[number], totals[number]);
    totals.truncate(outer);
    return totals;
  }

  [[nodiscard]] size_t vectorDepth() const {
    return llvm::find_if(schedule_.levels,
                         [&](auto& level) { return level.counter == schedule_.vectorCounter; }) -
           schedule_.levels.begin();
  }

  Values runLevel(size_t depth, Values totals) {
    const Schedule::Level& level = schedule_.levels[depth];
    const auto run = [&](Dim start, Dim trips, int lanes) {
      const auto body = [&](Dim trip, mlir::ValueRange carried) {
        emitter_.define(counterSymbol(level.counter),
                        start + lanes * trip + emitter_.openLanes(lanes));
        return enter(depth + 1, carried);
      };
      totals = emitter_.loop(trips, totals, body, level.unrolled);
    };
    if (!schedule_.transposed.empty() && depth + 1 == schedule_.levels.size() &&
        emitter_.lanes() == schedule_.lanes) {
      const int side = schedule_.lanes;
      totals = emitter_.loop(level.count / side, totals, [&](Dim square, mlir::ValueRange carried) {
        return runSquare(level.counter, side * square, carried);
      });
      run(level.count / side * side, level.count % side, 1);
      return totals;
    }
    const int lanes = level.counter == schedule_.vectorCounter ? schedule_.lanes : 1;
    const Dim whole = level.count / lanes, rest = emitter_.resolve(level.count % lanes);
    run(0, whole, lanes);
    // A known remainder is one shorter vector. Any other takes single registers, then elements.
    if (!rest.is_static()) {
      const int single = schedule_.registerLanes < lanes ? schedule_.registerLanes : 1;
      run(whole * lanes, rest / single, single);
      if (single > 1) run(level.count / single * single, level.count % single, 1);
    } else if (rest != 0) {
      run(whole * lanes, 1, static_cast<int>(rest.value()));
    }
    return totals;
  }

  Values runSquare(unsigned counter, Dim start, Values totals) {
    for (const Node* load : schedule_.transposed) body_.squares.columns[load] = {};
    const auto step = [&](Dim number, mlir::ValueRange carried) {
      body_.squares.step = number.value();
      emitter_.define(counterSymbol(counter), start + number);
      return enter(schedule_.levels.size(), carried);
    };
    totals = emitter_.loop(schedule_.lanes, totals, step, true);
    body_.squares.columns.clear();
    return totals;
  }

  Values iterate(Values totals) {
    struct Store {
      const Statement* statement;
      Dim offset;
      mlir::Value value, guard;
    };
    llvm::SmallVector<Store> stores;
    for (const Statement& statement : loops_.statements) {
      if (statement.combiner != Combiner::set) continue;
      const mlir::Value value = body_(statement.value);
      if (statement.base)
        stores.push_back(
            {&statement, body_.withData(statement.offset), value, body_(statement.guard)});
    }
    for (auto [reduction, total] : llvm::zip_equal(reductions_, totals))
      total = accumulate(reduction, total);
    for (const Store& store : stores)
      emitter_.store(store.statement->base, store.offset, store.statement->value->dtype,
                     store.value, store.guard);
    return totals;
  }

  mlir::Value accumulate(const Reduction& reduction, mlir::Value total) {
    const Statement& statement = *reduction.statement;
    const Node& term = *statement.value;
    const int lanes = emitter_.lanes();
    const auto inLanes = [&](const Node* node) { return emitter_.spread(body_(node), lanes); };
    if (lanes == lanesOf(total) && statement.combiner == Combiner::add &&
        term.is(ir::Elementwise::mul) && is_floating(term.dtype) && statement.mayFuse &&
        !reduction.isShort) {
      const mlir::Value lhs = inLanes(term.operands[0]), rhs = inLanes(term.operands[1]);
      return emitter_.unit.scalar.multiplyAdd(emitter_.builder, lhs, rhs, total);
    }
    mlir::Value value = inLanes(&term);
    if (lanes < lanesOf(total)) {
      const mlir::Value identity = body_(identityOf(statement));
      const int from = std::max(lanes, 2);
      llvm::SmallVector<int64_t> picks(lanesOf(total), from);
      std::iota(picks.begin(), picks.begin() + lanes, 0);
      value =
          emitter_.shuffle(emitter_.spread(value, from), emitter_.spread(identity, from), picks);
    }
    return combine(reduction, total, value);
  }

  mlir::Value combineLanes(const Reduction& reduction, mlir::Value total) {
    const int64_t lanes = lanesOf(total), half = lanes / 2;
    if (lanes == 1) return total;
    const auto part = [&](int64_t begin, int64_t count) -> mlir::Value {
      if (count == 1) return mlir::vector::ExtractOp::create(emitter_.builder, total, begin);
      return emitter_.shuffle(total, total, llvm::to_vector(llvm::seq(begin, begin + count)));
    };
    const mlir::Value low = part(0, half), high = part(half, half);
    const mlir::Value most = combineLanes(reduction, combine(reduction, low, high));
    return lanes % 2 == 0 ? most : combine(reduction, most, part(lanes - 1, 1));
  }

  void commit(const Reduction& reduction, mlir::Value total) {
    const Statement& statement = *reduction.statement;
    if (reduction.acrossLanes) total = combineLanes(reduction, total);
    const DType dtype = storedDtype(statement);
    if (statement.widens) total = emitter_.unit.scalar.convert(emitter_.builder, total, f32, dtype);
    if (reduction.revisited || statement.continues)
      total = combine(statement.combiner, dtype,
                      emitter_.load(statement.base, statement.offset, dtype), total);
    emitter_.store(statement.base, statement.offset, dtype, total);
  }

  const Loops& loops_;
  Body& body_;
  Emitter& emitter_;
  Schedule schedule_;
  llvm::SmallVector<Reduction, 2> reductions_;
};

} // namespace

void emitLoops(const Loops& loops, Body& body) { LoopEmitter(loops, body).run(); }

Box Box::extended(llvm::ArrayRef<Dim> extents) const {
  Box box = *this;
  for (const Dim extent : extents.drop_front(begins.size())) {
    box.begins.push_back(0);
    box.counts.push_back(extent);
    box.trips.push_back(estimate(extent));
  }
  return box;
}

} // namespace top::codegen::cpu
