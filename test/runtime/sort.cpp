// The runtime's sort against the standard library's, on data that is hard for a sample sort.
#include "support/buffers.h"

#include <top/host_function.h>
#include <top/runtime/sort.h>

#include <catch2/catch.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <compare>
#include <numeric>

namespace top::test {
namespace {

using std::int32_t;
using std::int64_t;

enum class Data : uint8_t { spread, ascending, descending, few, constant, clustered, special };

template <class T>
std::vector<T> make(Data data, int64_t length) {
  using Limits = std::numeric_limits<T>;
  Random random(length);
  const T specials[] = {0,
                        -T{0},
                        Limits::max(),
                        Limits::lowest(),
                        Limits::infinity(),
                        -Limits::infinity(),
                        Limits::quiet_NaN(),
                        -Limits::quiet_NaN(),
                        Limits::denorm_min(),
                        1};
  std::vector<T> values;
  for (int64_t i = 0; i < length; ++i) {
    const double any = random.real(-1e9, 1e9), at = static_cast<double>(i);
    const double choices[] = {
        any, at, -at, std::round(any / 3e8), 7, i % 50 == 0 ? any : 1000 + any / 1e7, any};
    const bool is_special = data == Data::special && random.chance(0.3);
    values.push_back(is_special ? specials[random.integer(0, 9)]
                                : static_cast<T>(choices[static_cast<int>(data)]));
  }
  return values;
}

template <class T>
bool precedes(T a, T b, char order) {
  if (order < 'a') return precedes(b, a, static_cast<char>(order + 'a' - 'A'));
  return order == 't' ? std::strong_order(a, b) < 0 : a < b || (!std::isnan(a) && std::isnan(b));
}

/// Checks the places from `first` up to `last`, of which the result has `kept`.
template <class T>
void check(const std::vector<T>& values, char order, bool wants_positions, int64_t first,
           int64_t last, int64_t kept) {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  const int64_t length = std::ssize(values);
  INFO(length << " elements of " << sizeof(T) << " bytes in order " << order << " from " << first
              << " to " << last << (wants_positions ? ", with positions" : ""));
  const DType bits = sizeof(T) == 4 ? i32 : i64;
  const Buffer input = Buffer::copy_of(spec(bits, {1, length}), values.data());
  const int64_t room = (length / sorting::chunk + 1) * sorting::workspace_bytes_per_chunk(8) + 64;
  const Buffer outputs[] = {Buffer::zeros(spec(wants_positions ? i64 : bits, {1, kept})),
                            Buffer::zeros(spec(u8, {room}))};
  find_host_function("top.sort")(fmt::format("{} {} {}", order, first, last), {&input, 1}, outputs);

  std::vector<int64_t> positions(length);
  std::iota(positions.begin(), positions.end(), 0);
  std::sort(positions.data(), positions.data() + length,
            [&, at = values.data()](int64_t a, int64_t b) {
              return precedes(at[a], at[b], order) || (a < b && !precedes(at[b], at[a], order));
            });
  int64_t wrong = 0;
  for (int64_t i = first; i < last; ++i)
    wrong += wants_positions
                 ? (reinterpret_cast<int64_t*>(outputs[0].data())[i] & 0xffffffff) != positions[i]
                 : reinterpret_cast<Bits*>(outputs[0].data())[i] !=
                       std::bit_cast<Bits>(values[positions[i]]);
  CHECK(wrong == 0);
}

TEMPLATE_TEST_CASE("short rows of every length are sorted", "", float, int64_t) {
  for (int64_t length = 1; length < 700; length += 1 + length / 40)
    check(make<TestType>(Data::special, length), std::is_integral_v<TestType> ? 'i' : 'n', false, 0,
          length, length);
}

TEMPLATE_TEST_CASE("each order keeps ties and their bits", "", float, double, int32_t) {
  for (const char order : std::string_view(std::is_integral_v<TestType> ? "iI" : "nNtT"))
    for (const bool wants_positions : {false, true}) {
      if (wants_positions && sizeof(TestType) == 8) continue;
      const auto values = make<TestType>(Data::special, 3001);
      check(values, order, wants_positions, 0, 3001, 3001);
      for (const int64_t last : {int64_t{1}, int64_t{40}, sorting::most_leading})
        check(values, order, wants_positions, 0, last, last);
    }
}

TEST_CASE("long rows are sorted, however their keys are spread") {
  const Data data = GENERATE(Data::spread, Data::ascending, Data::descending, Data::few,
                             Data::constant, Data::clustered, Data::special);
  INFO("data of kind " << static_cast<int>(data));
  const int64_t length = sorting::longest_whole + 1235;
  check(make<float>(data, length), 'n', false, 0, length, length);
  check(make<int32_t>(data, length), 'I', true, 0, length, length);
  check(make<double>(data, length), 'n', false, length / 2, length / 2 + 2, length);
  check(make<float>(data, 5000), 'T', true, 0, 9, 9);
}

TEST_CASE("arrays that do not fit the sort are refused") {
  const Buffer input = Buffer::zeros(spec(i32, {1, 2 * sorting::longest_whole}));
  const Buffer outputs[] = {Buffer::zeros(input.spec()), Buffer::zeros(spec(u8, {64}))};
  for (const char* config : {"i 0 65536", "i 0", "i 9 2", ""})
    CHECK_THROWS_WITH(find_host_function("top.sort")(config, {&input, 1}, outputs),
                      Catch::Contains("do not fit"));
}

} // namespace
} // namespace top::test
