// What Eigen is told about `Scalar`, and Top about Eigen's types.
#pragma once

#include <top/scalar.h>

#include <Eigen/Dense>

namespace top::detail {

template <class T, class Element>
concept DenseOf =
    requires { requires std::same_as<typename T::Scalar, Element>; } &&
    std::is_base_of_v<Eigen::DenseBase<typename T::PlainObject>, typename T::PlainObject> &&
    requires(const T& expression) { expression.eval(); };
template <class T, class Element>
concept PlainOf = DenseOf<T, Element> && std::same_as<T, typename T::PlainObject>;
/// For an expression that may still be incomplete.
template <class T>
concept HasScalars = std::same_as<typename Eigen::internal::traits<T>::Scalar, Scalar>;

/// An expression is evaluated, and a matrix of `double` is traced as a `double` is.
template <class T>
  requires(DenseOf<T, double> || (DenseOf<T, Scalar> && !PlainOf<T, Scalar>))
struct TracedAs<T> {
  using Type =
      std::decay_t<decltype(std::declval<const T&>().template cast<Scalar>())>::PlainObject;
};

} // namespace top::detail

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size): the forms are Eigen's.
namespace Eigen {

template <>
struct NumTraits<top::Scalar> : GenericNumTraits<top::Scalar> {
  // High costs keep Eigen from unrolling its loops, which would only slow the C++ compiler.
  enum { RequireInitialization = 1, ReadCost = 1, AddCost = 200, MulCost = 200 };
  static top::Scalar dummy_precision() { return NumTraits<double>::dummy_precision(); }
  static top::Scalar lowest() { return NumTraits<double>::lowest(); }
};

template <>
struct NumTraits<top::Condition> : NumTraits<bool> {
  enum { RequireInitialization = 1 };
};

template <class Op>
struct ScalarBinaryOpTraits<top::Scalar, double, Op> {
  using ReturnType = top::Scalar;
};
template <class Op>
struct ScalarBinaryOpTraits<double, top::Scalar, Op> {
  using ReturnType = top::Scalar;
};

namespace internal {

/// Every product is a plain loop. The blocked ones gain nothing in a trace, and cannot mix types.
template <class Lhs, class Rhs>
  requires(top::detail::HasScalars<typename remove_all<Lhs>::type> ||
           top::detail::HasScalars<typename remove_all<Rhs>::type>)
struct product_type<Lhs, Rhs> {
  enum {
    is_inner = traits<typename remove_all<Lhs>::type>::RowsAtCompileTime == 1 &&
               traits<typename remove_all<Rhs>::type>::ColsAtCompileTime == 1,
    value = is_inner ? InnerProduct : CoeffBasedProductMode,
    ret = value
  };
};

/// Comparing arrays gives conditions, between which `select` then chooses without a branch.
#define TOP_COMPARISON(name, op)                                                                   \
  template <>                                                                                      \
  struct scalar_cmp_op<top::Scalar, top::Scalar, name>                                             \
      : binary_op_base<top::Scalar, top::Scalar> {                                                 \
    using result_type = top::Condition;                                                            \
    top::Condition operator()(const top::Scalar& a, const top::Scalar& b) const { return a op b; } \
  };
TOP_COMPARISON(cmp_EQ, ==)
TOP_COMPARISON(cmp_NEQ, !=)
TOP_COMPARISON(cmp_LT, <)
TOP_COMPARISON(cmp_LE, <=)
TOP_COMPARISON(cmp_GT, >)
TOP_COMPARISON(cmp_GE, >=)
#undef TOP_COMPARISON

template <class If, class Then, class Else>
  requires std::same_as<typename traits<If>::Scalar, top::Condition>
struct evaluator<Select<If, Then, Else>> : evaluator_base<Select<If, Then, Else>> {
  using XprType = Select<If, Then, Else>;
  using CoeffReturnType = top::Scalar;
  enum {
    CoeffReadCost = HugeCost,
    Flags = int{traits<XprType>::Flags} & RowMajorBit,
    Alignment = 0
  };

  explicit evaluator(const XprType& select)
      : conditions(select.conditionMatrix()), if_true(select.thenMatrix()),
        if_false(select.elseMatrix()) {}
  top::Scalar coeff(Index i, Index j) const {
    return where(conditions.coeff(i, j), if_true.coeff(i, j), if_false.coeff(i, j));
  }
  top::Scalar coeff(Index i) const {
    return XprType::RowsAtCompileTime == 1 ? coeff(0, i) : coeff(i, 0);
  }

  evaluator<If> conditions;
  evaluator<Then> if_true;
  evaluator<Else> if_false;
};

template <>
struct round_impl<top::Scalar> {
  static top::Scalar run(const top::Scalar& x) { return round(x); }
};

template <>
struct scalar_sign_op<top::Scalar, false, false> {
  top::Scalar operator()(const top::Scalar& x) const { return top::sign(x); }
};

template <>
struct hypot_impl<top::Scalar> {
  static top::Scalar run(const top::Scalar& x, const top::Scalar& y) { return hypot(x, y); }
};

} // namespace internal
} // namespace Eigen
// NOLINTEND(readability-identifier-naming, performance-enum-size)
