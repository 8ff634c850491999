#include "kernel/blocks.h"

namespace top::codegen {
namespace {

using ir::Elementwise;

constexpr uint32_t eachByte = 0x01010101;

} // namespace

BlockFormat BlockFormat::of(DType dtype) {
  switch (dtype) {
  case q4_0: return {.bits = 4, .zero = 8};
  case q4_k: return {.bits = 4, .hasMinimum = true};
  case q6_k: return {.bits = 6, .zero = 32, .subblocksPerScale = 1};
  default: return {};
  }
}

llvm::SmallVector<Field, 2> fieldsOf(DType dtype, Dim subblock) {
  switch (dtype) {
  case q4_0: return {{2, 4 * subblock, 4}};
  case q4_k: return {{16 + 32 * (subblock / 4) + 16 * (subblock % 2), 4 * (subblock / 2 % 2), 4}};
  case q6_k:
    return {{64 * (subblock / 8) + 16 * (subblock % 4), 4 * (subblock / 4 % 2), 4},
            {128 + 32 * (subblock / 8) + 16 * (subblock % 2), 2 * (subblock / 2 % 4), 2, 4}};
  default: return {{(dtype == q8_0 ? 2 : 4) + 16 * subblock, 0}};
  }
}

BlockReader::BlockReader(NodePool& pool, const Ranges& ranges, mlir::Value array, Index row,
                         Dim block, const Node* guard)
    : pool_(pool), ranges_(ranges), array_(array), dtype_(ir::typeOf(array).getDtype()),
      row_(std::move(row)), start_(block * itemsize(dtype_)), guard_(guard) {}

const Node* BlockReader::load(Dim offset, DType dtype) {
  Index index = row_;
  index.push_back(ranges_.simplify(start_ + offset));
  return dtype == u8 ? pool_.load(array_, std::move(index), guard_)
                     : pool_.loadPair(array_, std::move(index), guard_);
}

const Node* BlockReader::half(Dim offset) {
  return pool_.convert(pool_.bitcast(load(offset, u16), f16), f32);
}

const Node* BlockReader::apply(Elementwise op, const Node* a, Dim b) {
  b = ranges_.simplify(b);
  if (b == 0 && op != Elementwise::and_) return a;
  return pool_.apply(op, {a, pool_.index(b, a->dtype)});
}

// Twelve bytes hold eight scales and eight minima. The last four of each have four bits of their
// own, and borrow the two that the first four leave.
const Node* BlockReader::sixBits(Dim subblock, int64_t which) {
  const Dim group = subblock / 2;
  const Node* first = pool_.convert(load(4 + 4 * which + group % 4, u8), u32);
  const Node* last = pool_.convert(load(12 + group % 4, u8), u32);
  const Node* joined = pool_.apply(
      Elementwise::or_, {apply(Elementwise::and_, apply(Elementwise::lshr, last, 4 * which), 15),
                         apply(Elementwise::and_, apply(Elementwise::lshr, first, 2), 48)});
  const Node* bits = pool_.select(pool_.nonNegative(ranges_.simplify(group - 4)), joined,
                                  apply(Elementwise::and_, first, 63));
  return pool_.convert(pool_.bitcast(bits, i32), f32);
}

const Node* BlockReader::scale(Dim subblock) {
  if (dtype_ == q4_k) return pool_.apply(Elementwise::mul, {half(0), sixBits(subblock, 0)});
  if (dtype_ != q6_k) return half(0);
  return pool_.apply(Elementwise::mul,
                     {half(208), pool_.convert(pool_.bitcast(load(192 + subblock, u8), i8), f32)});
}

const Node* BlockReader::minimum(Dim subblock) {
  return dtype_ == q4_k ? pool_.apply(Elementwise::mul, {half(2), sixBits(subblock, 1)}) : nullptr;
}

const Node* BlockReader::quants(Dim subblock, uint32_t ones,
                                llvm::function_ref<const Node*(Dim)> read) {
  const Node* joined = nullptr;
  for (const Field& field : fieldsOf(dtype_, subblock)) {
    const Node* bits = read(field.offset);
    if (field.bits == 8) return bits;
    bits = apply(Elementwise::lshr, bits, field.shift);
    bits = apply(Elementwise::and_, bits, ((1U << field.bits) - 1) * ones);
    bits = apply(Elementwise::shl, bits, field.place);
    joined = joined != nullptr ? pool_.apply(Elementwise::or_, {joined, bits}) : bits;
  }
  return joined;
}

const Node* BlockReader::value(Dim position) {
  const BlockFormat format = BlockFormat::of(dtype_);
  const Dim subblock = position / subblockLength;
  const Node* quant = quants(subblock, 1, [&](Dim offset) {
    const Node* byte = load(offset + position % subblockLength, u8);
    return pool_.convert(pool_.bitcast(byte, format.bits == 8 ? i8 : u8), i32);
  });
  quant = pool_.convert(apply(Elementwise::sub, quant, format.zero), f32);
  const Node* scaled = pool_.apply(Elementwise::mul, {scale(subblock), quant});
  return format.hasMinimum ? pool_.apply(Elementwise::sub, {scaled, minimum(subblock)}) : scaled;
}

const Node* BlockReader::word(Dim subblock, Dim number) {
  // A block is aligned to two bytes only, so a word is loaded as two halves.
  const Node* bytes = quants(subblock, eachByte, [&](Dim offset) {
    const auto pair = [&](Dim at) { return pool_.convert(load(offset + at, u16), u32); };
    return pool_.apply(Elementwise::or_,
                       {pair(4 * number), apply(Elementwise::shl, pair(4 * number + 2), 16)});
  });
  const int zero = BlockFormat::of(dtype_).zero;
  if (zero == 0) return bytes;
  // With 128 added to each byte, subtracting the zero point borrows nothing from the next byte.
  return apply(Elementwise::xor_, apply(Elementwise::add, bytes, (128 - zero) * eachByte),
               128 * eachByte);
}

const Node* blockProduct(NodePool& pool, BlockReader& input, BlockReader& weights,
                         Dim firstSubblock) {
  const auto quantSum = [&](int64_t subblock, const Node* sum, bool weighted) {
    for (int64_t number = 0; number < subblockLength / 4; ++number) {
      const Node* other =
          weighted ? weights.word(firstSubblock + subblock, number) : pool.constant(u32, eachByte);
      sum = pool.byteDot(input.word(subblock, number), other, sum);
    }
    return sum;
  };
  const auto real = [&](const Node* sum) { return pool.convert(sum, f32); };
  const Node *zero = pool.constant(i32, 0), *first = quantSum(0, zero, true);
  const Node *scale = weights.scale(firstSubblock), *next = weights.scale(firstSubblock + 1);
  const Node* total =
      pool.apply(Elementwise::mul, {scale, real(scale == next ? quantSum(1, first, true) : first)});
  if (scale != next) total = pool.multiplyAdd(next, real(quantSum(1, zero, true)), total);
  // The sum that q8_1 stores may have overflowed, so it is never read.
  if (const Node* minimum = weights.minimum(firstSubblock))
    total = pool.multiplyAdd(pool.apply(Elementwise::neg, minimum),
                             real(quantSum(1, quantSum(0, zero, false), false)), total);
  return pool.apply(Elementwise::mul, {input.scale(0), total});
}

} // namespace top::codegen
