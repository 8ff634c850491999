/// @file
/// Chooses which arguments and results of a function are differentiated.
#pragma once

#include <top/tree.h>

namespace top {

/// Says that a function returns `{value, aux}`, of which only `value` is to be differentiated.
inline constexpr struct HasAux {
  explicit HasAux() = default;
} has_aux; ///< The value to pass, as in `grad(f, has_aux)`.

/// Promises that a function from complex to complex values has a complex derivative, as `z * z`
/// does and `conj(z)` does not. Only then is one complex matrix its whole Jacobian.
inline constexpr struct Holomorphic {
  explicit Holomorphic() = default;
} holomorphic; ///< The value to pass, as in `jacfwd(f, holomorphic)`.

} // namespace top

namespace top::detail {

template <std::size_t... Positions>
constexpr std::size_t index_of(std::size_t position) {
  std::size_t index = 0;
  for (const std::size_t chosen : {Positions...}) {
    if (chosen == position) break;
    ++index;
  }
  return index;
}

/// The arguments at some positions. None at all means the first.
template <std::size_t... Positions>
struct Choice {
  static constexpr std::size_t count = sizeof...(Positions);

  /// Returns `use(partial, chosen...)`, where `partial` is `f` with the other arguments filled in.
  template <class F, class Use, class... Args>
  static auto apply(F& f, Use use, const Args&... args) {
    static_assert(((Positions < sizeof...(Args)) && ...), "there is no argument at that position");
    auto partial = [&](const auto&... chosen) {
      return [&]<std::size_t... Each>(std::index_sequence<Each...>) {
        return result_of(f, pick<Each>(args, chosen...)...);
      }(std::index_sequence_for<Args...>());
    };
    return use(partial, traceable(*nth<Positions>(&args...))...);
  }

private:
  static_assert((index_of<Positions...>(Positions) + ...) == count * (count - 1) / 2,
                "a position is repeated");

  template <std::size_t Position, class Arg, class... Chosen>
  static const auto& pick(const Arg& arg, const Chosen&... chosen) {
    if constexpr (index_of<Positions...>(Position) < count) {
      return *nth<index_of<Positions...>(Position)>(&chosen...);
    } else {
      return arg;
    }
  }
};

template <>
struct Choice<> : Choice<0> {};

} // namespace top::detail
