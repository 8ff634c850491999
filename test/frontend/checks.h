#pragma once

#include <top/top.h>

#include <catch2/catch.hpp>

namespace top::test {

/// `f32[2] [1, 2]`, on one line.
inline std::string show(const Array& array) {
  std::string text = fmt::format("{} ", array.spec());
  for (const char c : to_string(array)) {
    if (c != '\n' && (c != ' ' || text.back() == ',')) text += c;
  }
  return text;
}

/// Empty if the elements agree to a relative `tolerance`, and otherwise the actual ones.
inline std::string differs(const Array& actual, const std::vector<double>& expected,
                           double tolerance = 1e-12) {
  const std::vector<double> elements = actual.to_vector<double>();
  const auto close = [&](double a, double b) {
    return a == b || std::abs(a - b) <= tolerance * std::max(std::abs(b), 1e-3);
  };
  return std::ranges::equal(elements, expected, close) ? "" : show(actual);
}

inline std::string differs(const Array& actual, const Array& expected, double tolerance = 1e-12) {
  if (actual.spec() != expected.spec()) return show(actual);
  return differs(actual, expected.to_vector<double>(), tolerance);
}

/// One number in braces could otherwise be a weak array too.
inline std::string differs(const Array& actual, std::initializer_list<double> expected,
                           double tolerance = 1e-12) {
  return differs(actual, std::vector(expected), tolerance);
}

inline Array doubles(const std::vector<double>& elements) { return array(elements); }

/// Empty if `work` throws this kind of error, with `text` in it, for the caller's line.
inline std::string wrong_error(const std::function<void()>& work, ErrorKind kind,
                               std::string_view text, int line, std::string_view file) {
  try {
    work();
  } catch (const Error& error) {
    const bool right = error.kind() == kind && error.message().find(text) != std::string::npos &&
                       error.where().file == file && std::cmp_equal(error.where().line, line);
    return right ? "" : fmt::format("kind {}: {}", static_cast<int>(error.kind()), error.what());
  }
  return "no error";
}

} // namespace top::test

#define CHECK_CLOSE(...) CHECK_THAT(top::test::differs(__VA_ARGS__), Catch::Equals(""))
/// Checks that the expression, which must fit on its line, throws an error for that line.
#define CHECK_FAILS(kind, text, ...) CHECK_FAILS_AT(__LINE__, kind, text, __VA_ARGS__)
#define CHECK_FAILS_AT(line, kind, text, ...)                                                      \
  CHECK_THAT(top::test::wrong_error([&] { (void)(__VA_ARGS__); }, top::ErrorKind::kind, text,      \
                                    line, __FILE__),                                               \
             Catch::Equals(""))
