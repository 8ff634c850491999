#include "src/numeric/sort_kernels.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

// Wide vectors pass only between functions that are inlined into one with the right target.
#pragma GCC diagnostic ignored "-Wpsabi"
#define TOP_INLINE [[gnu::always_inline]] inline

namespace top::sorting {
namespace {

using std::int64_t;

/// The loops that the C++ compiler can vectorise by itself.
template <class Bits>
struct Loops {
  static constexpr Bits largest = std::numeric_limits<Bits>::max();

  TOP_INLINE static Bits folded(Bits x, Bits magnitude) {
    return x ^ ((x >> std::numeric_limits<Bits>::digits) & magnitude);
  }

  TOP_INLINE static bool encode(Bits* __restrict keys, const Bits* elements, int64_t count,
                                const Order<Bits>& order) {
    const auto [magnitude, flip, infinity] = order;
    const Bits last_number = infinity != 0 ? infinity : largest, zero = infinity != 0 ? 0 : -1;
    Bits changed = 0;
    for (int64_t i = 0; i < count; ++i) {
      const Bits exact = folded(elements[i], magnitude);
      const Bits number = exact == -1 ? zero : exact;
      const Bits key = (elements[i] & largest) > last_number ? largest : number;
      changed |= key ^ exact;
      keys[i] = key ^ flip;
    }
    return changed != 0;
  }

  TOP_INLINE static void decode(Bits* keys, int64_t count, const Order<Bits>& order) {
    const Bits magnitude = order.magnitude, flip = order.flip;
    for (int64_t i = 0; i < count; ++i) keys[i] = folded(keys[i] ^ flip, magnitude);
  }

  TOP_INLINE static int64_t find_less(const Bits* keys, int64_t count, Bits bound) {
    constexpr int group = 32;
    int64_t at = 0;
    for (; at + group <= count; at += group) {
      Bits found = 0;
      for (int i = 0; i < group; ++i) found |= keys[at + i] < bound ? 1 : 0;
      if (found != 0) break;
    }
    while (at < count && keys[at] >= bound) ++at;
    return at;
  }

  TOP_INLINE static void quantize(std::uint16_t* cells, const Bits* keys, int64_t count, Bits low,
                                  Bits high, int shift) {
    using Unsigned = std::make_unsigned_t<Bits>;
    for (int64_t i = 0; i < count; ++i)
      cells[i] = (static_cast<Unsigned>(std::clamp(keys[i], low, high)) - low) >> shift;
  }
};

/// A bitonic sorting network on vectors of `bytes` bytes. Every comparator puts the lesser key
/// first, so the keys beyond the end can count as the largest and be left out.
template <class Bits, int bytes>
struct Network {
  using V [[gnu::vector_size(bytes)]] = Bits;
  static constexpr int lanes = bytes / sizeof(Bits);
  /// A tile is what stays in registers.
  static constexpr int vectors = 8, tile = vectors * lanes;
  static constexpr auto each_lane = std::make_integer_sequence<int, lanes>();

  TOP_INLINE static V load(const Bits* tile, int64_t vector) {
    V x;
    std::memcpy(&x, tile + vector * lanes, bytes);
    return x;
  }
  TOP_INLINE static void store(Bits* tile, int64_t vector, const V& x) {
    std::memcpy(tile + vector * lanes, &x, bytes);
  }

  TOP_INLINE static void exchange(V& a, V& b) {
    const V least = a < b ? a : b;
    b = a < b ? b : a;
    a = least;
  }

  template <int... lane>
  TOP_INLINE static V reversed(const V& x, std::integer_sequence<int, lane...>) {
    return __builtin_shufflevector(x, x, (lanes - 1 - lane)...);
  }

  // A stage within vectors compares key i with key `i ^ mask`. It works on two vectors at once,
  // which it shuffles so that partners have the same lane. A mask of 0 is the order in memory.

  /// Which of the two vectors' keys is in `slot`.
  static constexpr int key_in(int slot, int mask) {
    if (mask == 0) return slot;
    const auto bit = static_cast<int>(std::bit_floor(static_cast<unsigned>(mask)));
    const int lesser = (slot % lanes & ~bit) + ((slot & bit) != 0 ? lanes : 0);
    return slot < lanes ? lesser : lesser ^ mask;
  }
  static constexpr int slot_of(int key, int mask) {
    int slot = 0;
    while (key_in(slot, mask) != key) ++slot;
    return slot;
  }

  template <int from, int to, int... lane>
  TOP_INLINE static void rearrange(V& a, V& b, std::integer_sequence<int, lane...>) {
    const V first = __builtin_shufflevector(a, b, slot_of(key_in(lane, to), from)...);
    b = __builtin_shufflevector(a, b, slot_of(key_in(lanes + lane, to), from)...);
    a = first;
  }

  /// The stage of `mask`, and the rest of those that sort each vector if its runs of `run` keys are
  /// bitonic.
  template <int previous, int mask, int run>
  TOP_INLINE static void stages(V& a, V& b) {
    rearrange<previous, mask>(a, b, each_lane);
    if constexpr (mask != 0) {
      exchange(a, b);
      constexpr auto next = static_cast<int>(std::bit_floor(unsigned{mask}) / 2);
      if constexpr (next == 0 && run < lanes)
        stages<mask, 2 * run - 1, 2 * run>(a, b);
      else
        stages<mask, next, run>(a, b);
    }
  }

  template <int distance, int... i>
  TOP_INLINE static void merge(V* x, std::integer_sequence<int, i...> all) {
    if constexpr (distance == 0) {
      ((i % 2 == 0 ? stages<0, lanes / 2, lanes>(x[i], x[i | 1]) : void()), ...);
    } else {
      (((i & distance) == 0 ? exchange(x[i], x[i | distance]) : void()), ...);
      merge<distance / 2>(x, all);
    }
  }

  /// Sorts `sizeof...(i)` vectors whose keys are bitonic.
  template <int... i>
  TOP_INLINE static void merge_vectors(Bits* keys, std::integer_sequence<int, i...> all) {
    V x[] = {load(keys, i)...};
    merge<sizeof...(i) / 2>(x, all);
    (store(keys, i, x[i]), ...);
  }

  /// Compares `count` vectors with as many in reverse order. The greater keys keep their lanes
  /// reversed, since a bitonic vector is bitonic from either end.
  TOP_INLINE static void mirror(Bits* low, Bits* high, int count) {
    for (int i = 0; i < count; ++i) {
      V a = load(low, i), b = reversed(load(high, count - 1 - i), each_lane);
      exchange(a, b);
      store(low, i, a);
      store(high, count - 1 - i, b);
    }
  }

  TOP_INLINE static void compare(Bits* low, Bits* high, int count) {
    for (int i = 0; i < count; ++i) {
      V a = load(low, i), b = load(high, i);
      exchange(a, b);
      store(low, i, a);
      store(high, i, b);
    }
  }

  /// Leaves the tile's keys one merge short of sorted. Its loops are kept, to keep the code small.
  TOP_INLINE static void begin_tile(Bits* keys) {
#pragma GCC unroll 1
    for (int i = 0; i < vectors; i += 2) {
      V a = load(keys, i), b = load(keys, i + 1);
      stages<0, 1, 2>(a, b);
      b = reversed(b, each_lane);
      exchange(a, b);
      stages<0, lanes / 2, lanes>(a, b);
      store(keys, i, a);
      store(keys, i + 1, b);
    }
#pragma GCC unroll 1
    for (Bits* half = keys; half < keys + tile; half += tile / 2) {
      mirror(half, half + tile / 4, vectors / 4);
#pragma GCC unroll 1
      for (Bits* quarter = half; quarter < half + tile / 2; quarter += tile / 4)
        merge_vectors(quarter, std::make_integer_sequence<int, vectors / 4>());
    }
    mirror(keys, keys + tile / 2, vectors / 2);
  }

  TOP_INLINE static void sort(Bits* keys, int64_t count) {
    const int64_t whole = count / tile, rest = count % tile, tiles = whole + (rest > 0 ? 1 : 0);
    alignas(bytes) Bits last[tile];
    std::fill_n(last, tile, std::numeric_limits<Bits>::max());
    std::copy_n(keys + whole * tile, rest, last);
    const auto at = [&](int64_t number) { return number < whole ? keys + number * tile : last; };

    for (int64_t i = 0; i < tiles; ++i) begin_tile(at(i));
    for (int64_t run = 1;; run *= 2) {
      for (int64_t i = 0; i < tiles; ++i)
        merge_vectors(at(i), std::make_integer_sequence<int, vectors>());
      if (run >= tiles) break;
      for (int64_t i = run; i < tiles; i = (i + 1) | run)
        mirror(at(i ^ (2 * run - 1)), at(i), vectors);
      for (int64_t distance = run / 2; distance > 0; distance /= 2)
        for (int64_t i = distance; i < tiles; i = (i + 1) | distance)
          compare(at(i ^ distance), at(i), vectors);
    }
    std::copy_n(last, rest, keys + whole * tile);
  }
};

template <class Bits, int bytes, template <auto> class Target>
constexpr Kernels<Bits> kernels{Target<Loops<Bits>::encode>::run, Target<Loops<Bits>::decode>::run,
                                Target<Loops<Bits>::find_less>::run,
                                Target<Loops<Bits>::quantize>::run,
                                Target<Network<Bits, bytes>::sort>::run};

template <auto function>
struct Baseline {
  static constexpr auto run = function;
};

#ifdef __x86_64__
template <auto function>
struct Avx2;
template <class Result, class... Args, Result (*function)(Args...)>
struct Avx2<function> {
  [[gnu::target("avx2")]] static Result run(Args... args) { return function(args...); }
};

template <auto function>
struct Avx512;
template <class Result, class... Args, Result (*function)(Args...)>
struct Avx512<function> {
  [[gnu::target("avx512f")]] static Result run(Args... args) { return function(args...); }
};
#endif

} // namespace

template <class Bits>
const Kernels<Bits>& kernels_for() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return kernels<Bits, 64, Avx512>;
  if (__builtin_cpu_supports("avx2")) return kernels<Bits, 32, Avx2>;
#endif
  return kernels<Bits, 16, Baseline>;
}

template const Kernels<std::int32_t>& kernels_for();
template const Kernels<int64_t>& kernels_for();

} // namespace top::sorting
