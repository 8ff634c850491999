// The host function `top.sort`, which <top/runtime/sort.h> describes.
//
// A short row goes through a sorting network. A long one is a sample sort: each chunk is grouped by
// bucket while it is in the cache, and then each bucket collects its pieces and sorts them.
#include "src/builtins.h"
#include "src/numeric/sort_kernels.h"
#include "src/numeric/tasks.h"

#include <top/buffer.h>
#include <top/error.h>
#include <top/runtime/sort.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <charconv>
#include <cstring>
#include <limits>
#include <memory>
#include <numeric>

namespace top {
namespace sorting {
namespace {

using Buffers = std::span<const Buffer>;
using std::int32_t;
using std::int64_t;

/// The elements that repay a task.
constexpr int64_t task_elements = 4096;
/// How many keys a loop passes to the next at a time.
constexpr int64_t batch = 512;

void expect(bool fits) {
  if (!fits)
    throw Error(ErrorKind::invalid_program, "the arrays of a call to top.sort do not fit it");
}

/// Assigns keys to buckets of about equal size, in order, by a sorted sample of them.
template <class Key>
class Buckets {
public:
  static constexpr int64_t samples_per_bucket = 8;

  Buckets(const Key* sample, int count) : count_(count), low_(sample[0]) {
    const int64_t samples = count * samples_per_bucket;
    high_ = sample[samples - 1];
    shift_ = std::max(static_cast<int>(std::bit_width(offset_of(high_))) - cell_bits, 0);
    uint64_t filled = 0;
    for (int bucket = 1; bucket < count; ++bucket) {
      const Key key = sample[bucket * samples_per_bucket];
      const Key before = sample[(bucket - 1) * samples_per_bucket];
      // A key that fills a bucket gets one to itself, which then needs no sorting.
      const bool repeats = bucket > 1 && key == before && key < std::numeric_limits<Key>::max();
      bounds_[bucket] = repeats ? key + 1 : key;

      const uint64_t cell = offset_of(key) >> shift_;
      std::fill(table_ + filled, table_ + cell, bucket - 1);
      filled = cell;
      const Key earlier = sample[std::max(bucket - most_in_cell, 0) * samples_per_bucket];
      by_table_ &= bucket < most_in_cell || offset_of(earlier) >> shift_ != cell;
    }
    std::fill(table_ + filled, std::end(table_), count - 1);
  }

  /// `size` is at most a chunk's.
  void classify(uint16_t* buckets, const Key* keys, int64_t size) const {
    if (by_table_) {
      kernels_for<Key>().quantize(buckets, keys, size, low_, high_, shift_);
      for (int64_t i = 0; i < size; ++i) buckets[i] = table_[buckets[i]];
      return;
    }
    // A binary search, with its steps outermost so that they do not wait for each other.
    std::fill_n(buckets, size, 0);
    for (int step = count_ / 2; step > 0; step /= 2)
      for (int64_t i = 0; i < size; ++i)
        buckets[i] += keys[i] >= bounds_[buckets[i] + step] ? step : 0;
  }

private:
  /// The table has a bucket for each of so many equal cells of the sample's range. It is quicker
  /// than a search, but is used only if no cell holds the keys of several buckets.
  static constexpr int cell_bits = 15, most_in_cell = 4;

  [[nodiscard]] uint64_t offset_of(Key key) const {
    return static_cast<uint64_t>(key) - static_cast<uint64_t>(low_);
  }

  int count_, shift_;
  Key low_, high_;
  bool by_table_ = true;
  Key bounds_[most_buckets]; ///< The least key of each bucket but the first.
  uint8_t table_[1 << cell_bits];
};

/// A chunk's keys, grouped by bucket.
template <class Key>
struct alignas(64) Grouped {
  Key keys[chunk];
  uint16_t starts[most_buckets + 1];
};
static_assert(sizeof(Grouped<int32_t>) == workspace_bytes_per_chunk(4) &&
              sizeof(Grouped<int64_t>) == workspace_bytes_per_chunk(8));

/// Sorts one row. A key that is wider than an element has the element's position in its low half.
template <class Bits, class Key>
struct Row {
  static constexpr bool has_positions = sizeof(Key) > sizeof(Bits);

  const Bits* elements;
  int64_t length;
  Key* result;
  int64_t first, last; ///< Of the places that are wanted.
  Order<Bits> order;

  static Key key_of(Bits bits, int64_t position) {
    if constexpr (has_positions) return static_cast<Key>(bits) << 32 | position;
    return bits;
  }

  bool encode(Key* keys, int64_t begin, int64_t count) const {
    if constexpr (has_positions) {
      Bits bits[batch];
      for (int64_t done = 0; done < count; done += batch) {
        const int64_t size = std::min(batch, count - done);
        kernels_for<Bits>().encode(bits, elements + begin + done, size, order);
        for (int64_t i = 0; i < size; ++i) keys[done + i] = key_of(bits[i], begin + done + i);
      }
      return false;
    } else {
      return kernels_for<Bits>().encode(keys, elements + begin, count, order);
    }
  }

  void decode(Key* keys, int64_t count) const {
    if constexpr (!has_positions) kernels_for<Bits>().decode(keys, count, order);
  }

  /// Writes the zeros and the NaNs again, with their own bits and in their first order.
  void restore_ties() const {
    if constexpr (!has_positions) {
      constexpr Bits largest = std::numeric_limits<Bits>::max();
      const auto is_nan = [&](Bits x) { return (x & largest) > order.infinity; };
      const auto is_zero = [&](Bits x) { return (x & largest) == 0; };
      const bool descends = order.flip != 0;
      int64_t zero = 0, nans = 0;
      for (const Bits x : std::span(elements, length)) {
        nans += is_nan(x) ? 1 : 0;
        zero += !is_zero(x) && (x < 0 && !is_nan(x)) != descends ? 1 : 0;
      }
      int64_t nan = descends ? 0 : length - nans;
      for (const Bits x : std::span(elements, length))
        if (is_zero(x) || is_nan(x))
          if (const int64_t place = (is_zero(x) ? zero : nan)++; place < last) result[place] = x;
    }
  }

  void sort_whole() const {
    const bool has_ties = encode(result, 0, length);
    kernels_for<Key>().sort(result, length);
    decode(result + first, last - first);
    if (has_ties) restore_ties();
  }

  /// Collects the keys that are less than the last of the leading ones so far. Most are not.
  void keep_leading() const {
    alignas(64) Key kept[2 * most_leading];
    const auto room =
        static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * std::max<int64_t>(last, 32)));
    int64_t count = std::min(room, length);
    bool has_ties = encode(kept, 0, count);
    Bits bound = 0;
    const auto prune = [&] {
      kernels_for<Key>().sort(kept, count);
      count = last;
      bound = static_cast<Bits>(kept[last - 1] >> (has_positions ? 32 : 0));
    };
    prune();
    const Kernels<Bits>& kernels = kernels_for<Bits>();
    for (int64_t begin = room; begin < length; begin += batch) {
      alignas(64) Bits bits[batch];
      const int64_t size = std::min(batch, length - begin);
      has_ties |= kernels.encode(bits, elements + begin, size, order);
      for (int64_t i = 0; (i += kernels.find_less(bits + i, size - i, bound)) < size; ++i) {
        kept[count++] = key_of(bits[i], begin + i);
        if (count == room) prune();
      }
    }
    prune();
    std::copy_n(kept, last, result);
    decode(result, last);
    if (has_ties) restore_ties();
  }

  [[nodiscard]] Buckets<Key> choose_buckets(int count) const {
    alignas(64) Key sample[most_buckets * Buckets<Key>::samples_per_bucket];
    const int64_t samples = count * Buckets<Key>::samples_per_bucket, gap = length / samples;
    // One from each stretch, at an irregular place so that periodic data do not fool it.
    for (int64_t i = 0; i < samples; ++i)
      encode(sample + i, i * gap + static_cast<int64_t>((i * 0x9E3779B97F4A7C15U >> 32) % gap), 1);
    kernels_for<Key>().sort(sample, samples);
    return {sample, count};
  }

  bool group(Grouped<Key>& grouped, const Buckets<Key>& buckets, int64_t begin) const {
    const int64_t size = std::min(chunk, length - begin);
    alignas(64) Key keys[chunk];
    alignas(64) uint16_t numbers[chunk];
    const bool has_ties = encode(keys, begin, size);
    buckets.classify(numbers, keys, size);
    uint32_t next[most_buckets + 1] = {};
    for (int64_t i = 0; i < size; ++i) ++next[numbers[i] + 1];
    std::partial_sum(next, std::end(next), next);
    std::ranges::copy(next, grouped.starts);
    for (int64_t i = 0; i < size; ++i) grouped.keys[next[numbers[i]]++] = keys[i];
    return has_ties;
  }

  void sort_bucket(std::span<const Grouped<Key>> chunks, int64_t bucket) const {
    int64_t begin = 0, end = 0;
    for (const Grouped<Key>& grouped : chunks) {
      begin += grouped.starts[bucket];
      end += grouped.starts[bucket + 1];
      __builtin_prefetch(grouped.keys + grouped.starts[bucket]);
    }
    if (end <= first || begin >= last) return;
    // The network is twice as fast on aligned vectors.
    alignas(64) Key aligned[2 * chunk];
    Key* const keys = end - begin <= 2 * chunk ? aligned : result + begin;
    Key* next = keys;
    for (const Grouped<Key>& grouped : chunks)
      next = std::copy(grouped.keys + grouped.starts[bucket],
                       grouped.keys + grouped.starts[bucket + 1], next);
    if (!std::is_sorted(keys, next)) kernels_for<Key>().sort(keys, end - begin);
    decode(keys, end - begin);
    if (keys == aligned) std::copy(keys, next, result + begin);
  }

  void sort_in_buckets(Grouped<Key>* workspace, int threads) const {
    const std::span chunks(workspace, (length + chunk - 1) / chunk);
    const auto count =
        static_cast<int>(std::min<uint64_t>(std::bit_ceil(2 * chunks.size()), most_buckets));
    const Buckets<Key> buckets = choose_buckets(count);
    std::atomic<bool> has_ties = false;
    for_each_task(std::ssize(chunks), threads, [&](int64_t number, std::byte*) {
      if (group(chunks[number], buckets, number * chunk)) has_ties = true;
    });
    for_each_task(count, threads, [&](int64_t bucket, std::byte*) { sort_bucket(chunks, bucket); });
    if (has_ties) restore_ties();
  }
};

template <class Bits, class Key>
void sort_rows(char letter, int64_t first, int64_t last, const Buffer& input, Buffers outputs) {
  constexpr Bits largest = std::numeric_limits<Bits>::max();
  constexpr int fraction_bits = sizeof(Bits) == 4 ? 23 : 52;
  const bool descends = letter <= 'Z';
  if (descends) letter += 'a' - 'A';
  const Order<Bits> order{.magnitude = letter == 'i' ? 0 : largest,
                          .flip = descends ? -1 : 0,
                          .infinity =
                              letter == 'n' ? largest >> fraction_bits << fraction_bits : 0};

  const int64_t rows = input.shape()[0].value(), length = input.shape()[1].value();
  const int64_t kept = outputs[0].shape()[1].value();
  if (rows == 0 || kept == 0) return;
  last = std::min(last, kept);
  if (sizeof(Key) > sizeof(Bits) && length > int64_t{1} << 32)
    throw Error(ErrorKind::unsupported,
                "an axis of symbolic size can be sorted only up to 2^32 elements; compile for the "
                "size itself");
  expect(0 <= first && first <= last && kept <= length &&
         (kept == length || (kept <= most_leading && kept == last)));
  const auto row = [&](int64_t number) {
    return Row<Bits, Key>{reinterpret_cast<const Bits*>(input.data()) + number * length,
                          length,
                          reinterpret_cast<Key*>(outputs[0].data()) + number * kept,
                          first,
                          last,
                          order};
  };

  const int threads = host_call_threads();
  if (kept == length && length > longest_whole) {
    void* workspace = outputs[1].data();
    std::size_t room = outputs[1].byte_size();
    expect(std::align(alignof(Grouped<Key>), (length + chunk - 1) / chunk * sizeof(Grouped<Key>),
                      workspace, room) != nullptr);
    for (int64_t number = 0; number < rows; ++number)
      row(number).sort_in_buckets(static_cast<Grouped<Key>*>(workspace), threads);
    return;
  }
  const int64_t per_task = std::max<int64_t>(task_elements / length, 1);
  for_each_task((rows + per_task - 1) / per_task, threads, [&](int64_t task, std::byte*) {
    for (int64_t number = task * per_task; number < std::min((task + 1) * per_task, rows); ++number)
      kept == length ? row(number).sort_whole() : row(number).keep_leading();
  });
}

void call(std::string_view config, Buffers inputs, Buffers outputs) {
  expect(config.size() > 2 && inputs.size() == 1 && outputs.size() == 2 &&
         inputs[0].shape().size() == 2 && outputs[0].shape().size() == 2 &&
         inputs[0].shape()[0] == outputs[0].shape()[0]);
  int64_t first = 0, last = 0;
  const char* const end = config.data() + config.size();
  const char* const gap = std::from_chars(config.data() + 2, end, first).ptr;
  expect(gap != end && std::from_chars(gap + 1, end, last).ptr == end);

  const DType from = inputs[0].dtype(), to = outputs[0].dtype();
  expect((from == i32 || from == i64) && (to == from || to == i64));
  const auto wide = from == i32 ? sort_rows<int32_t, int64_t> : sort_rows<int64_t, int64_t>;
  const auto sort = to == i32 ? sort_rows<int32_t, int32_t> : wide;
  sort(config[0], first, last, inputs[0], outputs);
}

} // namespace
} // namespace sorting

HostFunction find_sort_function(std::string_view name) {
  return name == "top.sort" ? sorting::call : nullptr;
}

} // namespace top
