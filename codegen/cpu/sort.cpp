// A bottom-up merge sort of each row's positions, which is stable and stays in bounds under any
// comparison at all. The elements move once, at the end.
#include "cpu/sort.h"

namespace top::codegen::cpu {
namespace {

namespace arith = mlir::arith;

class SortEmitter {
public:
  SortEmitter(const Nest& nest, Body& body, Scratch& scratch)
      : nest_(nest), body_(body), emitter_(body.emitter), builder_(emitter_.builder),
        first_(nest.extents.size() - 2), length_(nest.extents.back()),
        buffers_{scratch.take(length_ * sizeof(int64_t)), scratch.take(length_ * sizeof(int64_t))} {
  }

  void sortRow() {
    const std::optional<int64_t> wanted = std::get<Ordering>(nest_.structure).wanted;
    const Dim count = wanted ? Dim::min(*wanted, length_) : length_;
    const mlir::Value sorted = wanted ? selectFirst(count) : sortAll();
    emitter_.loop(count, [&](Dim i) {
      withPositions(i, position(emitter_.load(sorted, i, i64)), [&] {
        for (const Output& output : nest_.outputs) {
          const Layout& layout = body_.layouts.at(output.array);
          emitter_.store(layout.base, layout.offsetOf(output.index), output.value->dtype,
                         body_(output.value));
        }
      });
    });
  }

private:
  Dim position(mlir::Value value) { return emitter_.name(value, Range{0, length_}); }

  void withPositions(Dim first, Dim second, llvm::function_ref<void()> body) {
    emitter_.isolated([&] {
      emitter_.define(loopSymbol(first_), first);
      emitter_.define(loopSymbol(first_ + 1), second);
      body();
    });
  }

  mlir::Value isLess(mlir::Value a, mlir::Value b) {
    mlir::Value less;
    withPositions(position(a), position(b),
                  [&] { less = body_(std::get<Ordering>(nest_.structure).less); });
    return less;
  }

  /// Keeps the first `count` positions in order, inserting each that belongs among them.
  mlir::Value selectFirst(Dim count) {
    const mlir::Value kept = buffers_[0];
    emitter_.loop(length_, [&](Dim i) {
      const mlir::Value candidate = emitter_.index(i);
      // Until the list is full the candidate joins its end; after that it must beat the last.
      const Dim last = Dim::min(i, count - 1);
      const mlir::Value filling = emitter_.isNonNegative(count - 1 - i);
      emitter_.store(kept, last, i64, candidate, filling);
      const mlir::Value enters = arith::OrIOp::create(
          builder_, filling, isLess(candidate, emitter_.load(kept, last, i64)));
      emitter_.when(enters, [&] {
        const Values place =
            emitter_.loop(last, emitter_.index(last), [&](Dim step, mlir::ValueRange hole) {
              const Dim before = last - 1 - step;
              const mlir::Value other = emitter_.load(kept, before, i64);
              const mlir::Value passes = arith::AndIOp::create(
                  builder_, emitter_.isNonNegative(before + 1 - position(hole[0])),
                  isLess(candidate, other));
              emitter_.store(kept, before + 1, i64, other, passes);
              return Values{
                  arith::SelectOp::create(builder_, passes, emitter_.index(before), hole[0])};
            });
        emitter_.store(kept, position(place[0]), i64, candidate);
      });
    });
    return kept;
  }

  mlir::Value sortAll() {
    emitter_.loop(length_, [&](Dim i) { emitter_.store(buffers_[0], i, i64, emitter_.index(i)); });
    const mlir::Value leadingZeros =
        mlir::math::CountLeadingZerosOp::create(builder_, emitter_.index(Dim::max(length_ - 1, 0)));
    const Dim passes = 64 - emitter_.name(leadingZeros, Range{0, 64});
    return emitter_.loop(passes, buffers_, [&](Dim pass, mlir::ValueRange buffers) {
      const mlir::Value run =
          arith::ShLIOp::create(builder_, emitter_.integer(1), emitter_.index(pass));
      mergeRuns(buffers[0], buffers[1], emitter_.name(run, Range{1, length_}));
      return Values{buffers[1], buffers[0]};
    })[0];
  }

  void mergeRuns(mlir::Value from, mlir::Value to, Dim run) {
    emitter_.loop(Dim::ceil_div(length_, 2 * run), [&](Dim pair) {
      const Dim begin = 2 * run * pair;
      const Dim middle = Dim::min(begin + run, length_), end = Dim::min(begin + 2 * run, length_);
      const mlir::Value start = emitter_.index(begin);
      emitter_.loop(end - begin, start, [&](Dim step, mlir::ValueRange next) {
        const Dim left = position(next[0]), right = middle + step - (left - begin);
        const mlir::Value a = emitter_.load(from, Dim::min(left, end - 1), i64);
        const mlir::Value b = emitter_.load(from, Dim::min(right, end - 1), i64);
        const mlir::Value less = isLess(b, a);
        const mlir::Value rightRemains = emitter_.isNonNegative(end - 1 - right);
        const mlir::Value takeRight =
            arith::OrIOp::create(builder_, arith::AndIOp::create(builder_, rightRemains, less),
                                 emitter_.isNonNegative(left - middle));
        emitter_.store(to, begin + step, i64, arith::SelectOp::create(builder_, takeRight, b, a));
        return Values{
            arith::SelectOp::create(builder_, takeRight, next[0], emitter_.index(left + 1))};
      });
    });
  }

  const Nest& nest_;
  Body& body_;
  Emitter& emitter_;
  mlir::ImplicitLocOpBuilder& builder_;
  unsigned first_;
  Dim length_;
  Values buffers_;
};

} // namespace

void emitSort(const Nest& nest, const Box& box, Body& body, Scratch scratch) {
  SortEmitter sorter(nest, body, scratch);
  const llvm::ArrayRef<Dim> rows = llvm::ArrayRef(box.counts).drop_back(2);
  body.emitter.loop(product(rows), [&](Dim row) {
    for (auto [loop, subscript] : llvm::enumerate(delinearize(row, rows)))
      body.emitter.define(loopSymbol(loop), box.begins[loop] + subscript);
    sorter.sortRow();
  });
}

} // namespace top::codegen::cpu
