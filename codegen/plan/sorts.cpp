// Calls of the runtime's sort, which <top/runtime/sort.h> describes. It sorts the elements
// themselves where they are their own keys. Otherwise it finds their order, 32 bits of the keys at
// a time, and gathers do the rest.
#include "plan/sorts.h"

#include "kernel/index.h"
#include "plan/sort_keys.h"

#include <top/runtime/sort.h>

#include <llvm/ADT/StringExtras.h>

namespace top::codegen {
namespace {

using ir::Builder;
using ir::Elementwise;
using ir::Val;
using Order = SortKey::Order;

/// The runtime pads a row to at least 32 elements, and up to 128.
constexpr int64_t longestMerged = 12;
/// The first few of a short row, as in routing to experts, are found faster by insertion.
constexpr int64_t mostInserted = 4, longestInserted = 64;

/// Keys as the runtime takes them: rows of `i32` or `i64`.
struct Bits {
  Val rows;
  Order order;
  bool descending;
};

Val signBit(Val like) {
  return like.builder().fullInteger(like.type(), llvm::minIntN(dtypes::bits(like.dtype())));
}

DType signedFor(DType dtype) { return itemsize(dtype) == 8 ? i64 : i32; }

/// Only these have values that the signed integer of their runtime's keys lacks.
bool isWideUnsigned(DType dtype) { return dtype == u32 || dtype == u64; }

Val toBits(Val x) {
  Builder& b = x.builder();
  const DType bits = signedFor(x.dtype());
  if (isWideUnsigned(x.dtype())) return b.bitcast(x ^ signBit(x), bits);
  return is_floating(x.dtype()) ? b.bitcast(x, bits) : b.convert(x, bits);
}

Val fromBits(Val bits, DType dtype) {
  Builder& b = bits.builder();
  if (isWideUnsigned(dtype)) return b.bitcast(bits ^ signBit(bits), dtype);
  return is_floating(dtype) ? b.bitcast(bits, dtype) : b.convert(bits, dtype);
}

/// Appends the key's parts of 32 bits, the more significant first.
void appendWords(llvm::SmallVectorImpl<Bits>& words, Val x, const SortKey& key) {
  if (itemsize(x.dtype()) < 8) return words.push_back({toBits(x), key.order, key.descending});
  Builder& b = x.builder();
  Val wide = toBits(ir::totalOrderKey(
      key.order == Order::nanLast ? b.select(eq(x, x.like(0)), x.like(0), x) : x));
  if (key.order == Order::nanLast) wide = b.select(ne(x, x), ~signBit(wide), wide);
  const Val high = b.convert(ir::apply(Elementwise::ashr, wide, wide.like(32)), i32);
  words.push_back({high, Order::integer, key.descending});
  words.push_back({toBits(b.convert(wide, u32)), Order::integer, key.descending});
}

Val alongRows(Val rows, Val positions) {
  Builder& b = rows.builder();
  const ir::ShapeRef shape = positions.shape();
  return b.gather(rows, b.reshape(positions, {shape[0], shape[1], 1}),
                  {.collapsed = {1}, .operandBatch = {0}, .indexBatch = {0}, .indexed = {1}},
                  {1, 1});
}

class Sorter {
public:
  Sorter(Builder& builder, ir::SortOp op)
      : b_(builder), op_(op), axis_(static_cast<int64_t>(op.getAxis())),
        shape_(ir::typeOf(op.getResult(0)).getShape().vec()), length_(shape_[axis_]) {
    shape_.erase(shape_.begin() + axis_);
    findWanted();
  }

  ir::Values run(llvm::ArrayRef<SortKey> keys) {
    if (last_ <= mostInserted && length_ <= longestInserted && leads()) return {};
    const mlir::Value first = op_.getInputs()[0];
    const bool isOwnKey = keys.size() == 1 && keys[0].value == op_.getBody().getArgument(0) &&
                          llvm::all_of(op_.getResults().drop_front(),
                                       [](mlir::Value result) { return result.use_empty(); });
    if (isOwnKey) {
      const Val bits = asRows(toBits(b_(first)));
      const Val sorted = call({bits, keys[0].order, keys[0].descending}, bits.dtype(), true);
      ir::Values results(op_.getInputs());
      results[0] = restored(fromBits(sorted, ir::typeOf(first).getDtype()));
      return results;
    }

    llvm::SmallVector<Bits> words;
    for (const SortKey& key : keys) appendWords(words, asRows(keysInArray(b_, op_, key)), key);
    // All passes but the last must sort whole rows, which is slower than keeping a few by
    // insertion.
    if (words.size() > 1 && leads()) return {};
    // Each pass is stable, so the least significant goes first.
    Val positions;
    for (Bits& word : llvm::reverse(words)) {
      if (positions) word.rows = alongRows(word.rows, positions);
      const Val moves = b_.convert(call(word, i64, &word == &words.front()), u32);
      positions = positions ? alongRows(positions, moves) : moves;
    }
    return llvm::map_to_vector(op_.getInputs(), [&](mlir::Value input) -> mlir::Value {
      return restored(alongRows(asRows(input), positions));
    });
  }

private:
  void findWanted() {
    Dim first = length_, last = 0;
    for (mlir::Operation* user : op_->getUsers()) {
      auto slice = llvm::dyn_cast<ir::SliceOp>(user);
      if (!slice) return;
      first = last == 0 ? slice.getStarts()[axis_] : Dim::min(first, slice.getStarts()[axis_]);
      last = Dim::max(last, slice.getLimits()[axis_]);
    }
    if (first.is_static() && last.is_static()) first_ = first.value(), last_ = last.value();
  }

  /// Whether so few of the first results are wanted that the rest need not be kept.
  [[nodiscard]] bool leads() const {
    return last_ <= sorting::most_leading && 4 * estimate(last_) <= estimate(length_);
  }

  Val asRows(mlir::Value array) {
    return b_.reshape(b_.moveAxis(array, axis_, std::ssize(shape_)), {product(shape_), length_});
  }

  /// The inverse of `asRows`. The places that `rows` lacks are never read.
  Val restored(Val rows) {
    Shape shape = shape_;
    shape.push_back(length_);
    const Val whole =
        b_.pad(rows, b_.scalar(rows.dtype(), 0), {0, 0}, {0, length_ - rows.shape()[1]});
    return b_.moveAxis(b_.reshape(whole, shape), std::ssize(shape_), axis_);
  }

  /// Only the last pass may leave out what is not wanted.
  Val call(const Bits& keys, DType dtype, bool isLast) {
    const bool keepsFew = isLast && leads();
    const auto chunkBytes =
        sorting::workspace_bytes_per_chunk(static_cast<int64_t>(itemsize(dtype)));
    const Dim workspace = keepsFew || length_ <= sorting::longest_whole
                              ? Dim(0)
                              : Dim::ceil_div(length_, sorting::chunk) * chunkBytes + 64;
    const auto letter = static_cast<char>(keys.order);
    const std::string config =
        fmt::format("{} {} {}", keys.descending ? llvm::toUpper(letter) : letter,
                    isLast ? first_ : 0, isLast ? last_ : everything);
    const mlir::Type types[] = {
        b_.arrayType(dtype, {product(shape_), keepsFew ? Dim::min(last_, length_) : length_}),
        b_.arrayType(u8, workspace)};
    return b_(b_.hostCall("top.sort", config, keys.rows, types, /*pure=*/true)[0]);
  }

  static constexpr int64_t everything = std::numeric_limits<int64_t>::max();

  Builder& b_;
  ir::SortOp op_;
  int64_t axis_;
  Shape shape_; ///< Without the sorted axis.
  Dim length_;
  int64_t first_ = 0, last_ = everything; ///< The range of places that anything reads.
};

} // namespace

ir::Values sortedByRuntime(Builder& builder, ir::SortOp op) {
  const Dim length = ir::typeOf(op.getResult(0)).getShape()[op.getAxis()];
  if (length <= longestMerged || length > int64_t{1} << 32) return {};
  const llvm::SmallVector<SortKey, 2> keys = keysOf(op);
  return keys.empty() ? ir::Values() : Sorter(builder, op).run(keys);
}

} // namespace top::codegen
