#include "cpu/loops.h"

namespace top::codegen::cpu {
namespace {

using ir::Combiner;

class LoopEmitter {
public:
  LoopEmitter(const LoopSchedule& schedule, mlir::ValueRange targets, Body& body)
      : schedule_(schedule), reductions_(schedule.reductions), targets_(targets), body_(body),
        emitter_(body.emitter) {}

  void run() {
    emitter_.isolated([&] {
      for (auto [loop, variable] : llvm::enumerate(schedule_.variables))
        emitter_.define(loopSymbol(loop), variable);
      for (unsigned counter = 0; counter < schedule_.counters; ++counter)
        if (llvm::none_of(schedule_.loops, [&](auto& loop) { return loop.counter == counter; }))
          emitter_.define(counterSymbol(counter), 0);
      enter(0, {});
    });
  }

private:
  using Reduction = LoopSchedule::Reduction;

  [[nodiscard]] const Statement& statementOf(const Reduction& reduction) const {
    return schedule_.statements[reduction.statement];
  }

  [[nodiscard]] mlir::Value targetOf(const Statement& statement) const {
    return targets_[statement.target.value()];
  }

  const Node* identityOf(const Statement& statement) {
    return emitter_.unit.pool.identity(statement.combiner, statement.value->dtype);
  }

  mlir::Value combine(Combiner combiner, DType dtype, mlir::Value a, mlir::Value b) {
    const Node* zero = emitter_.unit.pool.identity(combiner, dtype);
    return body_.apply(emitter_.unit.pool.combine(combiner, zero, zero)->op, dtype, {a, b});
  }

  mlir::Value combine(const Reduction& reduction, mlir::Value a, mlir::Value b) {
    const Statement& statement = statementOf(reduction);
    return combine(statement.combiner, statement.value->dtype, a, b);
  }

  Values enter(size_t position, Values totals) {
    const size_t outer = totals.size();
    while (totals.size() < reductions_.size() && reductions_[totals.size()].firstLoop == position) {
      const Reduction& reduction = reductions_[totals.size()];
      const int lanes =
          std::max(emitter_.lanes(),
                   vectorPosition() >= position && reduction.acrossLanes ? schedule_.lanes : 1);
      totals.push_back(emitter_.spread(body_(identityOf(statementOf(reduction))), lanes));
    }
    totals = position == schedule_.loops.size() ? iterate(totals) : runLoop(position, totals);
    for (size_t number = outer; number < totals.size(); ++number)
      commit(reductions_[number], totals[number]);
    totals.truncate(outer);
    return totals;
  }

  [[nodiscard]] size_t vectorPosition() const {
    return llvm::find_if(schedule_.loops,
                         [&](auto& loop) { return loop.counter == schedule_.vectorCounter; }) -
           schedule_.loops.begin();
  }

  Values runLoop(size_t position, Values totals) {
    const LoopSchedule::Loop& loop = schedule_.loops[position];
    const auto run = [&](Dim start, Dim trips, int lanes) {
      const auto body = [&](Dim trip, mlir::ValueRange carried) {
        emitter_.define(counterSymbol(loop.counter),
                        start + lanes * trip + emitter_.openLanes(lanes));
        return enter(position + 1, carried);
      };
      totals = emitter_.loop(trips, totals, body, loop.unrolled);
    };
    if (!schedule_.transposed.empty() && position + 1 == schedule_.loops.size() &&
        emitter_.lanes() == schedule_.lanes) {
      const int side = schedule_.lanes;
      totals = emitter_.loop(loop.count / side, totals, [&](Dim block, mlir::ValueRange carried) {
        return runTransposed(loop.counter, side * block, carried);
      });
      run(loop.count / side * side, loop.count % side, 1);
      return totals;
    }
    const int lanes = loop.counter == schedule_.vectorCounter ? schedule_.lanes : 1;
    const Dim whole = loop.count / lanes, rest = emitter_.resolve(loop.count % lanes);
    run(0, whole, lanes);
    // A known remainder is one shorter vector. Any other takes single registers, then elements.
    if (!rest.is_static()) {
      const int single = schedule_.registerLanes < lanes ? schedule_.registerLanes : 1;
      run(whole * lanes, rest / single, single);
      if (single > 1) run(loop.count / single * single, loop.count % single, 1);
    } else if (rest != 0) {
      run(whole * lanes, 1, static_cast<int>(rest.value()));
    }
    return totals;
  }

  Values runTransposed(unsigned counter, Dim start, Values totals) {
    for (const Node* load : schedule_.transposed) body_.transposed.columns[load] = {};
    const auto step = [&](Dim number, mlir::ValueRange carried) {
      body_.transposed.step = number.value();
      emitter_.define(counterSymbol(counter), start + number);
      return enter(schedule_.loops.size(), carried);
    };
    totals = emitter_.loop(schedule_.lanes, totals, step, true);
    body_.transposed.columns.clear();
    return totals;
  }

  Values iterate(Values totals) {
    struct Store {
      const Statement* statement;
      Dim offset;
      mlir::Value value, guard;
    };
    llvm::SmallVector<Store> stores;
    for (const Statement& statement : schedule_.statements) {
      if (statement.combiner != Combiner::set) continue;
      const mlir::Value value = body_(statement.value);
      if (statement.target)
        stores.push_back(
            {&statement, body_.withData(statement.offset), value, body_(statement.guard)});
    }
    for (auto [reduction, total] : llvm::zip_equal(reductions_, totals))
      total = accumulate(reduction, total);
    for (const Store& store : stores)
      emitter_.store(targetOf(*store.statement), store.offset, store.statement->value->dtype,
                     store.value, store.guard);
    return totals;
  }

  mlir::Value accumulate(const Reduction& reduction, mlir::Value total) {
    const Statement& statement = statementOf(reduction);
    const Node& term = *statement.value;
    const int lanes = emitter_.lanes();
    const auto inLanes = [&](const Node* node) { return emitter_.spread(body_(node), lanes); };
    if (lanes == lanesOf(total) && statement.combiner == Combiner::add &&
        term.is(ir::Elementwise::mul) && is_floating(term.dtype) && reduction.fusesProducts) {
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
    const Statement& statement = statementOf(reduction);
    if (reduction.acrossLanes) total = combineLanes(reduction, total);
    const DType dtype = statement.dtypeInMemory();
    if (statement.widens) total = emitter_.unit.scalar.convert(emitter_.builder, total, f32, dtype);
    if (reduction.revisited || statement.continues)
      total = combine(statement.combiner, dtype,
                      emitter_.load(targetOf(statement), statement.offset, dtype), total);
    emitter_.store(targetOf(statement), statement.offset, dtype, total);
  }

  const LoopSchedule& schedule_;
  llvm::ArrayRef<Reduction> reductions_;
  mlir::ValueRange targets_;
  Body& body_;
  Emitter& emitter_;
};

} // namespace

void emitLoops(const LoopSchedule& schedule, mlir::ValueRange targets, Body& body) {
  for (const LoopSchedule& fill : schedule.fills) emitLoops(fill, targets, body);
  LoopEmitter(schedule, targets, body).run();
}

void emitOuterLoop(const OuterLoop& loop, Emitter& emitter, llvm::function_ref<void()> body) {
  emitter.loop(loop.count, [&](Dim counter) {
    if (!loop.counter.is_static()) emitter.define(loop.counter, counter);
    for (const auto& [symbol, value, range] : loop.variables)
      emitter.define(symbol,
                     emitter.name(emitter.index(value),
                                  Range{emitter.resolve(range.low), emitter.resolve(range.high)}));
    body();
  });
}

} // namespace top::codegen::cpu
