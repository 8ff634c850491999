/// @file
/// Whole Jacobians and Hessians. The shape of one is the output's, then the input's.
#pragma once

#include <top/detail/choose.h>

namespace top {

/// The Jacobian of a function whose input or output is more than one array. It is a tree.
class Jacobian {
public:
  /// One with no blocks.
  Jacobian() = default;
  /// `blocks` is in row-major order, and the ranks are those of the leaves.
  Jacobian(Arrays blocks, std::vector<std::size_t> output_ranks,
           std::vector<std::size_t> input_ranks);

  /// The number of leaves of the output, and of the input. @{
  [[nodiscard]] std::size_t rows() const { return output_ranks_.size(); }
  [[nodiscard]] std::size_t columns() const { return input_ranks_.size(); }
  /// @}
  /// The derivative of leaf `i` of the output in leaf `j` of the input.
  Array block(std::size_t i, std::size_t j, Where where = Where::current()) const;
  /// One matrix, with rows and columns in the order of `ravel`.
  Array dense(Where where = Where::current()) const;

private:
  friend struct tree_traits<Jacobian>;
  Arrays blocks_;
  std::vector<std::size_t> output_ranks_, input_ranks_;
};

/// Makes a `Jacobian` a tree.
template <>
struct tree_traits<Jacobian> {
  /// Visits its blocks, which are its leaves.
  static void children(Jacobian& jacobian, TreeVisitor& visit);
};

namespace detail {

enum class JacobianMode : std::uint8_t { forward, reverse, hessian };
/// Returns the `Jacobian`, then the auxiliary result if `f` has one.
Trees jacobian(JacobianMode mode, bool promised, const TreeFunction& f, TreeViews args,
               Where where);

template <class Out, class... Args>
auto take_jacobian(Tree& tree) {
  if constexpr (std::is_same_v<void(Out, Args...), void(Array, Array)>) {
    return tree.get<Jacobian>().block(0, 0);
  } else {
    return tree.take<Jacobian>();
  }
}

template <class F, bool WithAux, std::size_t... Positions>
struct JacobianOf {
  template <class... Args>
  [[nodiscard]] auto operator()(const Args&... args) const {
    const auto use = [this]<class Partial, class... Chosen>(Partial& partial,
                                                            const Chosen&... chosen) {
      if constexpr (WithAux) {
        using Both = Halves<Partial, Chosen...>;
        Trees all =
            jacobian(mode, promised, erased_pair<Chosen...>(partial), views(chosen...), where);
        return std::pair(take_jacobian<typename Both::first_type, Chosen...>(all[0]),
                         all[1].take<typename Both::second_type>());
      } else {
        Trees all = jacobian(mode, promised, erased<Chosen...>(partial), views(chosen...), where);
        return take_jacobian<Result<Partial, Chosen...>, Chosen...>(all[0]);
      }
    };
    return Choice<Positions...>::apply(f, use, args...);
  }

  mutable F f;
  JacobianMode mode;
  Where where;
  bool promised = false; ///< That `f` is holomorphic.
};

} // namespace detail

/// The Jacobian of `f` in forward mode, which suits few inputs. It is an `Array` for a function
/// from one array to one array, and otherwise a `Jacobian`. `Positions` chooses the arguments, as
/// for `grad`. With `has_aux`, the result is `{jacobian, aux}`. A function from complex to complex
/// values needs `holomorphic`. @{
template <std::size_t... Positions, class F = detail::Unary>
[[nodiscard]] auto jacfwd(F f, Where where = Where::current()) {
  return detail::JacobianOf<F, false, Positions...>{std::move(f), detail::JacobianMode::forward,
                                                    where};
}
template <std::size_t... Positions, class F>
[[nodiscard]] auto jacfwd(F f, HasAux, Where where = Where::current()) {
  return detail::JacobianOf<F, true, Positions...>{std::move(f), detail::JacobianMode::forward,
                                                   where};
}
template <std::size_t... Positions, class F = detail::Unary>
[[nodiscard]] auto jacfwd(F f, Holomorphic, Where where = Where::current()) {
  return detail::JacobianOf<F, false, Positions...>{std::move(f), detail::JacobianMode::forward,
                                                    where, true};
}
template <std::size_t... Positions, class F>
[[nodiscard]] auto jacfwd(F f, HasAux, Holomorphic, Where where = Where::current()) {
  return detail::JacobianOf<F, true, Positions...>{std::move(f), detail::JacobianMode::forward,
                                                   where, true};
}
/// @}

/// As `jacfwd`, but in reverse mode, which suits few outputs. @{
template <std::size_t... Positions, class F = detail::Unary>
[[nodiscard]] auto jacrev(F f, Where where = Where::current()) {
  return detail::JacobianOf<F, false, Positions...>{std::move(f), detail::JacobianMode::reverse,
                                                    where};
}
template <std::size_t... Positions, class F>
[[nodiscard]] auto jacrev(F f, HasAux, Where where = Where::current()) {
  return detail::JacobianOf<F, true, Positions...>{std::move(f), detail::JacobianMode::reverse,
                                                   where};
}
template <std::size_t... Positions, class F = detail::Unary>
[[nodiscard]] auto jacrev(F f, Holomorphic, Where where = Where::current()) {
  return detail::JacobianOf<F, false, Positions...>{std::move(f), detail::JacobianMode::reverse,
                                                    where, true};
}
template <std::size_t... Positions, class F>
[[nodiscard]] auto jacrev(F f, HasAux, Holomorphic, Where where = Where::current()) {
  return detail::JacobianOf<F, true, Positions...>{std::move(f), detail::JacobianMode::reverse,
                                                   where, true};
}
/// @}

/// `jacfwd(jacrev(f))`. For a scalar function of a tree, `block(i, j)` is in leaves `i` and `j`. @{
template <std::size_t... Positions, class F = detail::Unary>
[[nodiscard]] auto hessian(F f, Where where = Where::current()) {
  return detail::JacobianOf<F, false, Positions...>{std::move(f), detail::JacobianMode::hessian,
                                                    where};
}
template <std::size_t... Positions, class F>
[[nodiscard]] auto hessian(F f, HasAux, Where where = Where::current()) {
  return detail::JacobianOf<F, true, Positions...>{std::move(f), detail::JacobianMode::hessian,
                                                   where};
}
template <std::size_t... Positions, class F = detail::Unary>
[[nodiscard]] auto hessian(F f, Holomorphic, Where where = Where::current()) {
  return detail::JacobianOf<F, false, Positions...>{std::move(f), detail::JacobianMode::hessian,
                                                    where, true};
}
template <std::size_t... Positions, class F>
[[nodiscard]] auto hessian(F f, HasAux, Holomorphic, Where where = Where::current()) {
  return detail::JacobianOf<F, true, Positions...>{std::move(f), detail::JacobianMode::hessian,
                                                   where, true};
}
/// @}

} // namespace top
