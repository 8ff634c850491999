/// @file
/// Derivatives. Arguments and results are trees, and a C++ number counts as a scalar array.
/// Integer leaves get zeros, and an argument with no floating-point or complex leaf is an error.
/// Complex cotangents are not conjugated, as in JAX.
#pragma once

#include <top/detail/choose.h>
#include <top/detail/located.h>

#include <functional>

namespace top {

/// Which values of the forward pass the backward pass finds stored. It recomputes the others.
enum class Checkpointing : std::uint8_t {
  disabled, ///< All that it needs.
  balanced, ///< Contractions and other costly results, and cheap ones where that saves memory.
};

/// How `grad` trades memory for recomputation, and what it makes of zero times infinity.
struct GradOptions {
  /// The built-in policy for what to store.
  Checkpointing checkpointing = Checkpointing::balanced;
  /// A policy of your own, which overrides `checkpointing`: whether to store a result of the op
  /// with this name, such as `dot_general` or `tanh`.
  // NOLINTNEXTLINE(readability-redundant-member-init): spares users a warning if left out.
  std::function<bool(std::string_view op, const Spec& result)> keep = {};
  /// Stores the carries of a scan of T steps only every √T steps, and runs the steps twice.
  bool sqrt_scans = false;
  /// A zero cotangent times an infinite or NaN derivative is zero.
  bool strong_zeros = false;
};

namespace detail {

/// A linear function, with the values that it depends on.
struct Linear;
struct Linearized {
  Trees results;
  std::shared_ptr<const Linear> linear;
};
using Halve = Linearized (*)(const TreeFunction& f, TreeViews args, Where where);
Trees apply_linear(const Linear& linear, TreeViews args, Where where);

// Each `f` returns a result, and perhaps an auxiliary one.

/// Returns the results, then the gradients.
Trees value_and_grad(const TreeFunction& f, TreeViews args, const GradOptions& options,
                     Where where);
/// Returns the results, then the tangent.
Trees jvp(const TreeFunction& f, TreeViews primals, TreeViews tangents, Where where);
Linearized vjp(const TreeFunction& f, TreeViews args, Where where);
Linearized linearize(const TreeFunction& f, TreeViews args, Where where);
Linearized linear_transpose(const TreeFunction& f, TreeViews args, Where where);

template <class... Primals, class... Tangents>
Trees jvp_of(const TreeFunction& f, const std::tuple<Primals...>& primals,
             const std::tuple<Tangents...>& tangents, Where where) {
  static_assert(sizeof...(Primals) == sizeof...(Tangents), "each primal needs a tangent");
  return [&]<std::size_t... Each>(std::index_sequence<Each...>) {
    return jvp(f, views(traceable(std::get<Each>(primals))...),
               views(traceable(std::get<Each>(tangents))...), where);
  }(std::index_sequence_for<Primals...>());
}

template <class Only>
Only take_one_or_all(Tree* trees) {
  return trees[0].take<Only>();
}
template <class First, class Second, class... Rest>
auto take_one_or_all(Tree* trees) {
  return take_all<First, Second, Rest...>(trees);
}

template <class T>
concept OneArray = std::same_as<T, Array> || std::same_as<T, Scalar>;

template <class F, bool WithValue, bool WithAux, std::size_t... Positions>
struct Gradient {
  template <class... Args>
  [[nodiscard]] auto operator()(const Args&... args) const {
    const auto use = [this](auto& partial, const auto&... chosen) {
      return this->of(partial, chosen...);
    };
    return Choice<Positions...>::apply(f, use, args...);
  }

  template <class Partial, class... Args>
  auto of(Partial& partial, const Args&... args) const {
    if constexpr (WithAux) {
      using Value = Halves<Partial, Args...>::first_type;
      using Aux = Halves<Partial, Args...>::second_type;
      static_assert(OneArray<Value>, "the function's first result must be one scalar");
      Trees all = value_and_grad(erased_pair<Args...>(partial), views(args...), options, where);
      auto grads = take_one_or_all<Args...>(all.data() + 2);
      if constexpr (WithValue) {
        return std::pair(std::pair(all[0].take<Value>(), all[1].take<Aux>()), std::move(grads));
      } else {
        return std::pair(std::move(grads), all[1].take<Aux>());
      }
    } else {
      using Value = Result<Partial, Args...>;
      static_assert(OneArray<Value>,
                    "the function must return one scalar Array; for more, pass top::has_aux");
      Trees all = value_and_grad(erased<Args...>(partial), views(args...), options, where);
      auto grads = take_one_or_all<Args...>(all.data() + 1);
      if constexpr (WithValue) {
        return std::pair(all[0].take<Value>(), std::move(grads));
      } else {
        return grads;
      }
    }
  }

  mutable F f;
  GradOptions options;
  Where where;
};

} // namespace detail

/// The gradient of `f`, which returns a real scalar, in its first argument and of that type.
/// `grad<1>(f)` is in the second, and `grad<0, 2>(f)` gives a tuple. The other arguments reach `f`
/// as they are.
template <std::size_t... Positions, class F = detail::Unary>
[[nodiscard]] auto grad(F f, GradOptions options = {}, Where where = Where::current()) {
  return detail::Gradient<F, false, false, Positions...>{std::move(f), std::move(options), where};
}
/// For an `f` that returns `{value, aux}`. Gives `{grads, aux}`, and does not differentiate `aux`.
template <std::size_t... Positions, class F>
[[nodiscard]] auto grad(F f, HasAux, GradOptions options = {}, Where where = Where::current()) {
  return detail::Gradient<F, false, true, Positions...>{std::move(f), std::move(options), where};
}

/// As `grad`, but gives `{value, grads}` from one call of `f`.
template <std::size_t... Positions, class F = detail::Unary>
[[nodiscard]] auto value_and_grad(F f, GradOptions options = {}, Where where = Where::current()) {
  return detail::Gradient<F, true, false, Positions...>{std::move(f), std::move(options), where};
}
/// For an `f` that returns `{value, aux}`. Gives `{{value, aux}, grads}`.
template <std::size_t... Positions, class F>
[[nodiscard]] auto value_and_grad(F f, HasAux, GradOptions options = {},
                                  Where where = Where::current()) {
  return detail::Gradient<F, true, true, Positions...>{std::move(f), std::move(options), where};
}

/// Forward mode: gives `{f(primals...), its derivative along tangents}`.
template <class F = detail::Unary, class... Primals, class... Tangents>
[[nodiscard]] auto jvp(F f, const std::tuple<Primals...>& primals,
                       const std::tuple<Tangents...>& tangents, Where where = Where::current()) {
  using namespace detail;
  using Out = Result<F, Traceable<std::decay_t<Primals>>...>;
  Trees all = jvp_of(erased<Traceable<std::decay_t<Primals>>...>(f), primals, tangents, where);
  return std::pair(all[0].take<Out>(), all[1].take<Out>());
}
/// For an `f` that returns `{value, aux}`. Gives `{value, its derivative, aux}`.
template <class F, class... Primals, class... Tangents>
[[nodiscard]] auto jvp(F f, const std::tuple<Primals...>& primals,
                       const std::tuple<Tangents...>& tangents, HasAux,
                       Where where = Where::current()) {
  using namespace detail;
  using Both = Halves<F, Traceable<std::decay_t<Primals>>...>;
  using Out = Both::first_type;
  Trees all = jvp_of(erased_pair<Traceable<std::decay_t<Primals>>...>(f), primals, tangents, where);
  return std::tuple(all[0].take<Out>(), all[2].take<Out>(),
                    all[1].take<typename Both::second_type>());
}

/// Maps a cotangent of `Out` to a tuple with a cotangent for each argument.
template <class Out, class... Args>
class Pullback {
public:
  /// For Top's own use: get one from `vjp` or `linear_transpose`.
  explicit Pullback(std::shared_ptr<const detail::Linear> linear) : linear_(std::move(linear)) {}

  /// The vector-Jacobian product. `cotangent` has the structure and shapes of the result.
  [[nodiscard]] std::tuple<Args...> operator()(const Out& cotangent,
                                               Where where = Where::current()) const {
    detail::Trees all = detail::apply_linear(*linear_, detail::views(cotangent), where);
    return detail::take_all<Args...>(all.data());
  }

private:
  std::shared_ptr<const detail::Linear> linear_;
};

/// Maps a tangent for each argument to a tangent of `Out`.
template <class Out, class... Args>
class Pushforward {
public:
  /// For Top's own use: get one from `linearize`.
  explicit Pushforward(std::shared_ptr<const detail::Linear> linear) : linear_(std::move(linear)) {}

  /// The Jacobian-vector product. Each tangent has the structure and shapes of its argument.
  [[nodiscard]] Out operator()(const Args&... tangents, Where where = Where::current()) const {
    return detail::apply_linear(*linear_, detail::views(tangents...), where)[0]
        .template take<Out>();
  }

private:
  std::shared_ptr<const detail::Linear> linear_;
};

namespace detail {

/// `{value, Map}`, with the halves that `halve` makes.
template <template <class...> class Map, class F, class... Args>
auto halved(Halve halve, Where where, F& f, const Args&... args) {
  using Out = Result<F, Traceable<Args>...>;
  Linearized made = halve(erased<Traceable<Args>...>(f), views(traceable(args)...), where);
  return std::pair(made.results[0].take<Out>(), Map<Out, Traceable<Args>...>(made.linear));
}
template <template <class...> class Map, class F, class... Args>
auto halved(Halve halve, Where where, F& f, const HasAux&, const Args&... args) {
  using Out = Halves<F, Traceable<Args>...>::first_type;
  using Aux = Halves<F, Traceable<Args>...>::second_type;
  Linearized made = halve(erased_pair<Traceable<Args>...>(f), views(traceable(args)...), where);
  return std::tuple(made.results[0].take<Out>(), Map<Out, Traceable<Args>...>(made.linear),
                    made.results[1].take<Aux>());
}

template <class F, class... Args>
auto vjp_at(Where where, F& f, const Args&... args) {
  return halved<Pullback>(vjp, where, f, args...);
}
template <class F, class... Args>
auto linearize_at(Where where, F& f, const Args&... args) {
  return halved<Pushforward>(linearize, where, f, args...);
}
template <class F, class... Args>
auto linear_transpose_at(Where where, F& f, const Args&... args) {
  return Pullback<Result<F, Traceable<Args>...>, Traceable<Args>...>(
      linear_transpose(erased<Traceable<Args>...>(f), views(traceable(args)...), where).linear);
}

} // namespace detail

/// `vjp(f, args...)` gives `{f(args...), pullback}`, and `vjp(f, has_aux, args...)` gives
/// `{value, pullback, aux}`.
TOP_LOCATED(vjp)

/// `linearize(f, args...)` gives `{f(args...), pushforward}`, for many tangents at one point.
/// `linearize(f, has_aux, args...)` adds `aux`.
TOP_LOCATED(linearize)

/// `linear_transpose(f, args...)` is the transpose of the linear function `f`. Only the shapes and
/// dtypes of `args` matter.
TOP_LOCATED(linear_transpose)

} // namespace top
