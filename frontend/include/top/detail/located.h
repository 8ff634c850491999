// Lets a variadic function know where it was called.
#pragma once

#include <top/tree.h>

/// Defines `name(f, args...)` as `detail::name_at(where, f, args...)`. No default can follow a
/// parameter pack, so each of the usual numbers of arguments has an overload of its own.
#define TOP_LOCATED(name)                                                                          \
  template <class F = detail::Unary, class A>                                                      \
  [[nodiscard]] auto name(F f, const A& a, Where where = Where::current()) {                       \
    return detail::name##_at(where, f, a);                                                         \
  }                                                                                                \
  template <class F, class A, class B>                                                             \
  [[nodiscard]] auto name(F f, const A& a, const B& b, Where where = Where::current()) {           \
    return detail::name##_at(where, f, a, b);                                                      \
  }                                                                                                \
  template <class F, class A, class B, class C>                                                    \
  [[nodiscard]] auto name(F f, const A& a, const B& b, const C& c,                                 \
                          Where where = Where::current()) {                                        \
    return detail::name##_at(where, f, a, b, c);                                                   \
  }                                                                                                \
  template <class F, class... Args>                                                                \
    requires(sizeof...(Args) > 3 || (sizeof...(Args) == 0 && std::is_invocable_v<F&>))             \
  [[nodiscard]] auto name(F f, const Args&... args) {                                              \
    return detail::name##_at(Where(), f, args...);                                                 \
  }
