// Rewrites a function for one replica. Most ops are built where they stand, in the blocks that
// `Propagation` has chosen. Those that shift elements are built when something asks for them, for
// just the spans that it wants, so that a stencil fetches its halo straight from the array before.
#include "partition/local_ops.h"
#include "partition/reductions.h"

#include <top/transforms/partition.h>
#include <top/transforms/transforms.h>

#include <llvm/ADT/ScopeExit.h>

namespace top::transforms {
namespace {

using Kind = ir::CollectiveKind;

/// Of ops that wait to be asked. Each may be built again for other spans.
constexpr int longestWaitingChain = 24;
/// An array of more bytes is gathered again after so many ops, as weights are for their gradient.
constexpr int64_t largestKeptGather = 64 << 10, opsToKeepGather = 8;

ShapeRef wholeShape(Value value) { return arrayTypeOf(value).getShape(); }

class Partitioner {
public:
  Partitioner(Builder& b, const Propagation& propagation, Reductions& reductions)
      : b_(b), propagation_(propagation), reductions_(reductions) {}

  /// `wanted` has the spans of what the block yields.
  Values run(Block& block, ValueRange arguments, ArrayRef<Spans> wanted) {
    frames_[&block] = {b_.getInsertionBlock()};
    for (auto [argument, local] : llvm::zip_equal(block.getArguments(), arguments))
      store(argument, local, blocksOf(argument));
    for (Operation& op : block.without_terminator()) {
      b_.setLoc(op.getLoc());
      visit(&op);
      ++frames_[&block].position;
    }
    Values results;
    for (auto [value, spans] : llvm::zip_equal(yieldedBy(block), wanted)) {
      b_.setLoc(value.getLoc());
      results.push_back(get(value, spans));
    }
    return results;
  }

private:
  struct Frame {
    Block* made;
    int64_t position = 0;
  };
  struct Form {
    Spans spans;
    Value local;
    int64_t lastUse = 0;
  };
  struct Known {
    /// Unless it waits to be asked, the first is what its op gave.
    SmallVector<Form, 1> forms;
    /// The length of the chain of waiting ops that ends in it.
    int waiting = 0;
  };

  [[nodiscard]] Spans blocksOf(Value value) const {
    return spansOf(propagation_.layoutOf(value), wholeShape(value));
  }
  [[nodiscard]] std::vector<Spans> blocksOf(ValueRange values) const {
    std::vector<Spans> all;
    for (const Value value : values) all.push_back(blocksOf(value));
    return all;
  }
  [[nodiscard]] bool isCut(Value value) const {
    return ir::replicasOf(cutsOf(blocksOf(value))) > 0;
  }
  [[nodiscard]] bool isCovered(Value value) const {
    return llvm::all_of(llvm::zip_equal(propagation_.layoutOf(value), wholeShape(value)),
                        [](auto each) { return std::get<0>(each).cover(std::get<1>(each)); });
  }

  void store(Value value, Value local, Spans spans) {
    known_[value] = {{{std::move(spans), local}}};
  }
  auto fetch() {
    return [this](Value value, const Spans& spans) { return get(value, spans); };
  }

  //===--- Ops ---===//

  void visit(Operation* op) {
    if (auto pop = dyn_cast<ir::PopOp>(op)) {
      const Spans spans = blocksOf(pop.getStack());
      const auto [rest, element] = b_.pop(get(pop.getStack(), spans));
      store(pop.getRest(), rest, spans);
      store(pop.getElement(), element, spans);
    } else if (isControlFlow(op) || isa<ir::EmptyStackOp, ir::PushOp>(op)) {
      for (auto [result, local] : llvm::zip_equal(op->getResults(), buildStructure(op)))
        store(result, local, blocksOf(result));
    } else if (auto assemble = dyn_cast<ir::AssembleOp>(op)) {
      store(assemble, get(assemble.getInput(), wholeSpans(wholeShape(assemble.getInput()))),
            blocksOf(assemble.getResult()));
    } else if (auto part = dyn_cast<ir::PartOp>(op)) {
      store(part, buildPart(part), wholeSpans(wholeShape(part)));
    } else if (const Choices choices = propagation_.choose(op); !waits(op, choices)) {
      build(op, choices);
    }
  }

  Val buildPart(ir::PartOp op) {
    const ShapeRef shape = wholeShape(op.getInput());
    Spans spans;
    for (auto [cut, size] : llvm::zip_equal(ir::shardingOf(op), shape))
      spans.push_back(Span::of(Blocks::of(cut, size)));
    Val x = get(op.getInput(), spans);
    for (const auto [axis, span] : llvm::enumerate(spans))
      if (span.cut)
        x = withPadding(x, static_cast<int64_t>(axis), span, shape[axis], b_.scalar(x.dtype(), 0));
    return x;
  }

  /// Decides whether the op is built only when it is asked for, and notes that.
  bool waits(Operation* op, const Choices& choices) {
    if (op->getNumResults() != 1 ||
        llvm::any_of(choices, [](const Choice& each) { return each.link->reduction; }))
      return false;
    const Value result = op->getResult(0);
    int chain = 1;
    for (const Value operand : op->getOperands())
      chain = std::max(chain, known_[operand].waiting + 1);
    const bool isShifted =
        llvm::any_of(llvm::zip_equal(propagation_.layoutOf(result), wholeShape(result)),
                     [](auto each) { return std::get<0>(each).extent != std::get<1>(each); });
    const bool isCheap = has<trait::Fusible>(op) || isa<ir::MoveOp>(op);
    // An op that makes a whole array of parts must not take the whole operand first.
    const bool picks =
        isa<ir::SliceOp>(op) && isCut(op->getOperand(0)) && typeOf(result).isStatic();
    const bool gains = isa<ir::BroadcastOp, ir::IotaOp>(op) || picks ||
                       (isShifted && (isCheap || !isCovered(result)));
    if (!isa<ir::DistributeOp>(op) && (!gains || chain > longestWaitingChain)) return false;
    known_[result].waiting = chain;
    return true;
  }

  void build(Operation* op, const Choices& choices) {
    SmallVector<Share> shares;
    for (const auto& [link, blocks] : choices) {
      Span span = Span::of(blocks);
      // A link of a result that the op spreads out has fewer positions than that.
      const Dim size = link->shifts ? Dim::ceil_div(link->size, link->resultScale) : link->size;
      if (!blocks.cover(size) && link->reduction)
        span.length += size - span.end();
      else
        span = Span::of(blocks.covering(size));
      shares.push_back({link, span});
    }
    const Values locals = buildShares(b_, op, shares, fetch());
    for (auto [result, local] : llvm::zip_equal(op->getResults(), locals)) {
      Spans spans = resultSpans(result, shares);
      const Val total = combine(result, b_(local), spans, shares);
      store(result, b_.convert(total, typeOf(result).getDtype()), spans);
    }
  }

  /// Completes the reductions among the shares. That may cut more of the `spans`.
  Val combine(Value result, Val partial, Spans& spans, ArrayRef<Share> shares) {
    const auto reduces =
        llvm::make_filter_range(shares, [](const Share& share) { return share.link->reduction; });
    if (reduces.empty()) return partial;
    const ir::Combiner combiner = reduces.begin()->link->reduction.value();
    const ir::Sharding all =
        llvm::map_to_vector<4>(shares, [](const Share& share) { return share.span.cut; });
    const Spans wanted = blocksOf(result);
    ir::Sharding rest;
    for (const Share& share : reduces) {
      const auto* block =
          llvm::find_if(wanted, [&](const Span& span) { return span.cut == share.span.cut; });
      const int64_t axis = block - wanted.begin();
      if (block == wanted.end() || spans[axis].cut) {
        rest.push_back(share.span.cut);
        continue;
      }
      spans[axis] = *block;
      partial = reductions_.build(among(Kind::reduce_scatter, block->cut, all), combiner,
                                  asRows(partial, axis, *block));
    }
    return rest.empty() ? partial
                        : reductions_.build(among(Kind::all_reduce, rest, all), combiner, partial);
  }

  Values buildStructure(Operation* op) {
    const std::vector<Spans> results = blocksOf(op->getResults());
    if (auto push = dyn_cast<ir::PushOp>(op))
      return {b_.push(get(push.getStack(), results[0]), get(push.getElement(), results[0]))};
    if (isa<ir::EmptyStackOp>(op))
      return {b_.zeros(withShape(op->getResult(0).getType(), shapeOf(results[0])))};
    if (auto cond = dyn_cast<ir::CondOp>(op))
      return buildCond(b_, cond, get(cond.getIndex(), {}),
                       [&](Block& branch) { return run(branch, {}, results); });

    Block& body = op->getRegions().back().front();
    auto scan = dyn_cast<ir::ScanOp>(op);
    const size_t carries = scan ? scan.getNumCarries() : op->getNumResults();
    Values inputs;
    for (auto [operand, spans] :
         llvm::zip_equal(op->getOperands(), blocksOf(body.getArguments()))) {
      if (inputs.size() >= carries)
        spans.insert(spans.begin(), Span::whole(wholeShape(operand)[0]));
      inputs.push_back(get(operand, spans));
    }
    std::vector<Spans> yielded = results;
    for (Spans& spans : llvm::drop_begin(yielded, carries)) spans.erase(spans.begin());
    const auto step = [&](ValueRange arguments) { return run(body, arguments, yielded); };
    if (scan)
      return buildScan(b_, ValueRange(inputs).take_front(carries),
                       ValueRange(inputs).drop_front(carries), scan.getLength(), scan.getReverse(),
                       step);
    return buildWhile(
        b_, inputs,
        [&](ValueRange arguments) { return run(op->getRegion(0).front(), arguments, {Spans()}); },
        step);
  }

  static Type withShape(Type type, ShapeRef shape) {
    auto stack = dyn_cast<ir::StackType>(type);
    return stack ? Type(ir::StackType::get(type.getContext(), withShape(stack.getElement(), shape)))
                 : cast<ir::ArrayType>(type).withShape(shape);
  }

  //===--- Values ---===//

  /// Builds in the block of `value`, so that nothing is sent again in each step of a loop, or in a
  /// branch that only some replicas take.
  Val get(Value value, const Spans& want) {
    while (auto distribute = value.getDefiningOp<ir::DistributeOp>()) value = distribute.getInput();
    const Frame frame = frames_.at(value.getParentBlock());
    if (Form* form = find(value, want, frame.position)) {
      form->lastUse = frame.position;
      return b_(form->local);
    }
    const mlir::OpBuilder::InsertionGuard guard(b_);
    const llvm::scope_exit restore([this, location = b_.getLoc()] { b_.setLoc(location); });
    b_.setInsertionPointToEnd(frame.made);
    Val local;
    if (isEmpty(value.getType()))
      local = b_.zeros(typeOf(value).withShape(shapeOf(want)));
    else
      local = known_[value].waiting > 0 ? answer(value, want)
                                        : reshard(value, known_[value].forms[0].spans, want);
    known_[value].forms.push_back({want, local, frame.position});
    return local;
  }

  Form* find(Value value, const Spans& want, int64_t position) {
    Known& known = known_[value];
    for (Form& form : known.forms) {
      if (form.spans != want) continue;
      const bool isOriginal = known.waiting == 0 && &form == known.forms.begin();
      const bool isGathered =
          !isOriginal && shapeOf(want) == wholeShape(value).vec() && isCut(value);
      if (!isGathered || position - form.lastUse <= opsToKeepGather ||
          byte_count(typeOf(value).getSpec()) <= largestKeptGather)
        return &form;
    }
    return nullptr;
  }

  /// Builds an op that has waited.
  Val answer(Value value, const Spans& want) {
    Operation* op = value.getDefiningOp();
    if (auto slice = dyn_cast<ir::SliceOp>(op); slice && slice.getType().isStatic()) {
      b_.setLoc(op->getLoc());
      return buildSlice(b_, slice, want, fetch());
    }
    // To send the result costs less than to send the operands and compute it everywhere.
    const Spans own = blocksOf(value);
    const bool isOwn = llvm::all_of(llvm::zip_equal(own, want), [](auto each) {
      const auto& [block, span] = each;
      return !block.cut || (block.cut == span.cut && block.step == span.step);
    });
    if (!isOwn && isCovered(value) && !isa<ir::BroadcastOp>(op)) return reshard(value, own, want);

    SmallVector<Share> shares;
    for (const Link& link : propagation_.links(op)) {
      if (link.reduction) continue;
      const Span& span = want[link.results[0]];
      const Dim scale = link.resultScale;
      if (!span.cut || span.step % scale != 0 ||
          (link.shifts && !(span.step.is_static() && span.length.is_static())))
        continue;
      const Dim first = span.start / scale;
      shares.push_back({&link,
                        {span.cut, span.step / scale, first,
                         Dim::ceil_div(span.start + span.length, scale) - first}});
    }
    b_.setLoc(op->getLoc());
    Val local = b_(buildShares(b_, op, shares, fetch())[0]);
    for (const auto [axis, made, span] :
         llvm::enumerate(resultSpans(op->getResult(0), shares), want)) {
      const Span within{.start = span.start - made.start, .length = span.length};
      local = narrow(local, static_cast<int64_t>(axis), made.cut ? within : span);
    }
    return local;
  }

  Val narrowed(Value value, Spans want, int64_t axis) {
    const Span span = std::exchange(want[axis], Span::whole(wholeShape(value)[axis]));
    return narrow(get(value, want), axis, span);
  }

  /// Takes the last step from the blocks `have` to `want`, and asks for what comes before it.
  Val reshard(Value value, const Spans have, const Spans& want) {
    const ShapeRef shape = wholeShape(value);
    const auto differing =
        llvm::filter_to_vector(llvm::seq<int64_t>(std::ssize(want)),
                               [&](int64_t axis) { return have[axis] != want[axis]; });
    for (const int64_t axis : llvm::reverse(differing)) {
      const Span &block = have[axis], &span = want[axis];
      Spans before = want;
      before[axis] = block;
      if (!block.cut) continue;
      const bool isStatic = block.step.is_static() && block.step > 0 && span.start.is_static() &&
                            span.length.is_static();
      if (isStatic && span.cut == block.cut && span.step == block.step)
        return halos_.extend(get(value, before), before, axis, span);
      if (span.cut) continue;
      const bool isWhole = span == Span::whole(shape[axis]);
      if (ir::areIndependent(cutsOf(before))) {
        if (isWhole) return gatherAxis(get(value, before), before, axis, shape[axis]);
        if (isStatic && span.length <= block.step)
          return pickWindow(get(value, before), before, axis, span);
      }
      for (const int64_t other : differing) {
        if (!isWhole || want[other].cut != block.cut || have[other].cut || !want[other].isBlock())
          continue;
        before[other] = have[other];
        return moveCut(get(value, before), before, axis, shape[axis], other, want[other]);
      }
    }
    return narrowed(value, want, *llvm::find_if(differing, [&](int64_t axis) {
                      return want[axis] != Span::whole(shape[axis]);
                    }));
  }

  Builder& b_;
  const Propagation& propagation_;
  Reductions& reductions_;
  llvm::DenseMap<Block*, Frame> frames_;
  llvm::DenseMap<Value, Known> known_;
  Halos halos_;
};

/// Throws if the ops are for different numbers of replicas. 0 if they cut nothing.
int64_t replicaCountOf(FuncOp function) {
  int64_t count = 0;
  function.walk([&](Operation* op) {
    if (!isa<ir::DistributeOp, ir::PartOp, ir::AssembleOp>(op)) return;
    const int64_t own =
        ir::replicasOf(ir::shardingOf(op->getLoc(), op->getAttrOfType<mlir::ArrayAttr>("cuts"),
                                      typeOf(op->getOperand(0)).getRank()));
    if (own != 0 && count != 0 && own != count)
      ir::fail(op->getLoc(), ErrorKind::invalid_argument,
               "this array is split among {} replicas, and another among {}", own, count);
    count = std::max(count, own);
  });
  return count;
}

} // namespace

bool hasShardings(Operation* root) {
  return root
      ->walk([](Operation* op) {
        return isa<ir::DistributeOp, ir::PartOp, ir::AssembleOp>(op) ? mlir::WalkResult::interrupt()
                                                                     : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

void partition(FuncOp function) {
  if (!hasShardings(function)) return;
  const int64_t replicas = replicaCountOf(function);
  simplify(function);
  const Propagation propagation(function);
  Block& body = function.front();
  std::vector<Spans> whole;
  for (const Value result : yieldedBy(body)) whole.push_back(wholeSpans(wholeShape(result)));
  Reductions reductions;
  rebuild(function, function.getArgumentTypes(), [&](Builder& b, ValueRange arguments) {
    if (replicas > 0) ir::requireReplicas(b, replicas);
    return Partitioner(b, propagation, reductions).run(body, arguments, whole);
  });
  reductions.postpone(function.front());
  reductions.merge(function.front());
}

} // namespace top::transforms
