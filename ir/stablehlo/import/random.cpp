// `rng_bit_generator`, with the bits that XLA gives on a CPU, and JAX's kernel for Threefry. The
// generators are those of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2,
// 3" (2011).
#include "stablehlo/import/rules.h"

namespace top::ir::hlo {
namespace {

Val low(Val word) { return word.builder().convert(word, u32); }
Val high(Val word) { return low(apply(Elementwise::lshr, word, word.like(32))); }

Val join(Val lowHalf, Val highHalf) {
  Builder& b = lowHalf.builder();
  const Val wide = b.convert(highHalf, u64);
  return b.convert(lowHalf, u64) | apply(Elementwise::shl, wide, wide.like(32));
}

/// The arrays side by side on a new axis after `axis`, merged into it and cut to `length`.
Val interleave(llvm::ArrayRef<Val> arrays, int64_t axis, Dim length) {
  Builder& b = arrays[0].builder();
  Shape shape = arrays[0].shape().vec();
  Shape column = shape;
  column.insert(column.begin() + axis + 1, 1);
  Values columns;
  for (const Val array : arrays) columns.push_back(b.reshape(array, column));
  shape[axis] *= arrays.size();
  return b.sliceAxis(b.reshape(b.concatenate(columns, axis + 1), shape), axis, 0, length);
}

struct Draw {
  Val bits;
  /// The words of the next state, after the key.
  llvm::SmallVector<Val, 2> counter;
};

std::array<Val, 2> threefry(std::array<Val, 2> key, std::array<Val, 2> counter) {
  constexpr std::array<int, 8> rotations{13, 15, 26, 6, 17, 29, 16, 24};
  const std::array keys{key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA};
  Val x = counter[0] + keys[0];
  Val y = counter[1] + keys[1];
  for (int round = 0; round < 20; ++round) {
    const int rotation = rotations[round % 8];
    x = x + y;
    y = x ^ (apply(Elementwise::shl, y, y.like(rotation)) |
             apply(Elementwise::lshr, y, y.like(32 - rotation)));
    if (round % 4 != 3) continue;
    const int injection = round / 4 + 1;
    x = x + keys[injection % 3];
    y = y + (keys[(injection + 1) % 3] + injection);
  }
  return {x, y};
}

Draw drawThreefry(Val key, Val counter, ShapeRef shape, bool wide) {
  Builder& b = key.builder();
  // A counter gives two narrow words, which lie along the first even axis, or else the longest.
  Shape halved = shape.empty() ? Shape{1} : shape.vec();
  auto split = std::ranges::find_if(halved, [](Dim size) { return size % 2 == 0; });
  if (!wide && halved.size() > 1 && !is_static({halved.begin(), split}))
    fail(b.getLoc(), ErrorKind::unsupported,
         "the order of THREE_FRY's bits depends on which sizes of {} are even; draw a vector and "
         "reshape it",
         shape.vec());
  if (split == halved.end() && !is_static(halved)) split = halved.begin();
  if (split == halved.end()) split = std::ranges::max_element(halved, {}, &Dim::value);
  const Dim length = *split;
  if (!wide) *split = Dim::ceil_div(length, 2);
  const Dim count = element_count(halved);
  const Val counters = counter + b.reshape(b.iota(u64, {count}, 0), halved);
  const auto words = threefry({low(key), high(key)}, {low(counters), high(counters)});
  return {.bits =
              wide ? join(words[0], words[1]) : interleave(words, split - halved.begin(), length),
          .counter = {counter + b.size(count, u64)}};
}

std::array<Val, 4> philox(Val key, std::array<Val, 4> x) {
  Builder& b = key.builder();
  std::array keys{low(key), high(key)};
  for (int round = 0; round < 10; ++round) {
    const Val first = b.convert(x[0], u64) * 0xD2511F53;
    const Val second = b.convert(x[2], u64) * 0xCD9E8D57;
    x = {high(second) ^ x[1] ^ keys[0], low(second), high(first) ^ x[3] ^ keys[1], low(first)};
    keys = {keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85};
  }
  return x;
}

Draw drawPhilox(Val key, Val counterLow, Val counterHigh, Dim count, bool wide) {
  Builder& b = key.builder();
  const auto advance = [&](Val by) {
    const Val sum = counterLow + by;
    return std::pair{sum, counterHigh + b.convert(sum < counterLow, u64)};
  };
  const Dim blocks = Dim::ceil_div(count, wide ? 2 : 4);
  const auto [first, second] = advance(b.iota(u64, {blocks}, 0));
  const auto x = philox(key, {low(first), high(first), low(second), high(second)});
  const auto [nextLow, nextHigh] = advance(b.size(blocks, u64));
  return {.bits = wide ? interleave({join(x[0], x[1]), join(x[2], x[3])}, 0, count)
                       : interleave(x, 0, count),
          .counter = {nextLow, nextHigh}};
}

Values rngBitGenerator(const Site& s) {
  Builder& b = s.b;
  const llvm::StringRef algorithm = s.word("rng_algorithm");
  const bool isThreefry = algorithm == "THREE_FRY";
  if (!isThreefry && algorithm != "PHILOX" && algorithm != "DEFAULT")
    s.fail("its algorithm must be DEFAULT, PHILOX or THREE_FRY");
  const Val state = s[0];
  const bool isLong = !isThreefry && state.type() == b.arrayType(u64, {3});
  if (!isLong && state.type() != b.arrayType(u64, {2}))
    s.fail("its state must be u64[2], or u64[3] for PHILOX, not {}", state.type().getSpec());
  const ArrayType type = s.resultType(1);
  const auto bitsDtype = dtypes::with_bits(dtypes::Kind::unsigned_, dtypes::bits(type.getDtype()));
  if (!bitsDtype || (!is_integer(type.getDtype()) && !is_floating(type.getDtype())))
    s.fail("cannot give {}", type.getDtype());

  const auto word = [&](int index) {
    return b.reshape(b.sliceAxis(state, 0, index, index + 1), {});
  };
  const size_t bytes = itemsize(type.getDtype());
  const Val key = word(0);
  // With a state of two words, the key serves as the counter's high word too.
  const Draw draw = isThreefry ? drawThreefry(key, word(1), type.getShape(), bytes == 8)
                               : drawPhilox(key, word(1), isLong ? word(2) : key,
                                            type.getNumElements(), bytes == 8);
  Values next{b.reshape(key, {1}), b.reshape(draw.counter[0], {1})};
  if (isLong) next.push_back(b.reshape(draw.counter[1], {1}));
  const Val bits = b.convert(draw.bits, *bitsDtype);
  return {b.concatenate(next, 0), b.bitcast(b.reshape(bits, type.getShape()), type.getDtype())};
}

/// Takes the two words of the key, then those of the counter.
Values threefryKernel(const Site& s) {
  for (const mlir::Value operand : s.operands)
    if (typeOf(operand).getDtype() != u32) s.fail("takes u32, not {}", typeOf(operand).getSpec());
  const auto [first, second] = threefry({s[0], s[1]}, {s[2], s[3]});
  return {first, second};
}

} // namespace

void addRandomRules(Rules& rules) {
  rules["stablehlo.rng_bit_generator"] = {1, rngBitGenerator};
  rules["@stablehlo.dynamic_rng_bit_generator"] = {
      2, [](const Site& s) { return rngBitGenerator(s.withResultShape(1)); }};
  for (const char* platform : {"cu", "hip", "oneapi"})
    rules[fmt::format("@{}_threefry2x32_ffi", platform)] = {4, threefryKernel};
}

} // namespace top::ir::hlo
