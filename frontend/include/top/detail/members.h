// Finds the members of an aggregate, and their names.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

namespace top::detail {

struct Anything {
  template <class T>
  operator T() const;
};

inline constexpr std::size_t max_members = 32;

// Too few initialisers fail as too many do, when a later member has no default.
template <class T, class... Some>
constexpr std::size_t count_members() {
  constexpr bool exact = requires { T{Some{}...}; } && !requires { T{Some{}..., Anything{}}; };
  if constexpr (exact || sizeof...(Some) > max_members) {
    return sizeof...(Some);
  } else {
    return count_members<T, Some..., Anything>();
  }
}

/// Calls `use` with all members of `object`.
template <class T, class Use>
constexpr auto with_members(T& object, Use use) {
  constexpr std::size_t count = count_members<T>();
  static_assert(count <= max_members, "nest some members, or specialise top::tree_traits");
#define TOP_MEMBERS(number, ...)                                                                   \
  if constexpr (count == (number)) {                                                               \
    auto& [__VA_ARGS__] = object;                                                                  \
    return use(__VA_ARGS__);                                                                       \
  }
#define TOP_EIGHT(x) x##0, x##1, x##2, x##3, x##4, x##5, x##6, x##7
#define TOP_NEXT_EIGHT(before, ...)                                                                \
  TOP_MEMBERS((before) + 1, __VA_ARGS__ __VA_OPT__(, ) m0)                                         \
  TOP_MEMBERS((before) + 2, __VA_ARGS__ __VA_OPT__(, ) m0, m1)                                     \
  TOP_MEMBERS((before) + 3, __VA_ARGS__ __VA_OPT__(, ) m0, m1, m2)                                 \
  TOP_MEMBERS((before) + 4, __VA_ARGS__ __VA_OPT__(, ) m0, m1, m2, m3)                             \
  TOP_MEMBERS((before) + 5, __VA_ARGS__ __VA_OPT__(, ) m0, m1, m2, m3, m4)                         \
  TOP_MEMBERS((before) + 6, __VA_ARGS__ __VA_OPT__(, ) m0, m1, m2, m3, m4, m5)                     \
  TOP_MEMBERS((before) + 7, __VA_ARGS__ __VA_OPT__(, ) m0, m1, m2, m3, m4, m5, m6)                 \
  TOP_MEMBERS((before) + 8, __VA_ARGS__ __VA_OPT__(, ) TOP_EIGHT(m))
  TOP_NEXT_EIGHT(0)
  TOP_NEXT_EIGHT(8, TOP_EIGHT(a))
  TOP_NEXT_EIGHT(16, TOP_EIGHT(a), TOP_EIGHT(b))
  TOP_NEXT_EIGHT(24, TOP_EIGHT(a), TOP_EIGHT(b), TOP_EIGHT(c))
#undef TOP_NEXT_EIGHT
#undef TOP_EIGHT
#undef TOP_MEMBERS
}

/// Room for a `T` that is never made, whose members have constant addresses.
template <class T>
union Specimen {
  constexpr Specimen() : nothing() {}
  constexpr ~Specimen() {} // NOLINT(modernize-use-equals-default): that would delete it.
  char nothing;
  T object;
};
template <class T>
inline constinit Specimen<T> specimen;

template <std::size_t Position, class First, class... Rest>
constexpr auto nth(First first, Rest... rest) {
  if constexpr (Position == 0) {
    return first;
  } else {
    return nth<Position - 1>(rest...);
  }
}

template <std::size_t Position>
struct AddressOf {
  template <class... Members>
  constexpr auto operator()(Members&... members) const {
    return nth<Position>(&members...);
  }
};

/// Text whose last identifier is the name of the member at `Address`.
template <auto Address>
constexpr const char* spell() {
  return __PRETTY_FUNCTION__;
}

template <class T, std::size_t... Position>
constexpr std::array<const char*, sizeof...(Position)>
spell_members(std::index_sequence<Position...>) {
  return {spell<with_members(specimen<T>.object, AddressOf<Position>{})>()...};
}

} // namespace top::detail
