// Sizes as text.
//   sum     = product {("+" | "-") product}
//   product = unary {("*" | "floordiv" | "mod") unary}
//   unary   = "-" unary | integer | name | 'any name' | ("min" | "max") "(" sum "," sum ")"
//           | "(" sum ")"
#include "src/dim/polynomial.h"
#include "src/scanner.h"

#include <top/error.h>

#include <fmt/core.h>

#include <cstdlib>
#include <utility>

namespace top {
namespace {

using detail::Polynomial;
using Factor = Dim::Factor;

/// The most factors in a parsed expression, which bounds the work of printing or evaluating it.
constexpr std::uint32_t max_weight = 1 << 16;

bool is_keyword(std::string_view word) {
  return word == "floordiv" || word == "mod" || word == "min" || word == "max";
}

class Parser {
public:
  explicit Parser(std::string_view text) : in_(text) {}

  Dim parse() {
    const Dim result = sum();
    in_.expect_end();
    return result;
  }

private:
  static Dim limited(Dim dim) {
    if (!dim.is_static() && Polynomial::of(dim)->weight > max_weight)
      throw Error(ErrorKind::unsupported, fmt::format("it expands to over {} factors", max_weight));
    return dim;
  }

  // Adding the parts one by one would intern every partial sum.
  Dim sum() {
    std::int64_t constant = 0;
    std::vector<Dim::Term> terms;
    for (std::int64_t sign = 1;;) {
      const Dim part = product();
      constant = detail::checked_add(constant, sign * part.constant());
      for (const Dim::Term& term : part.terms())
        terms.push_back({sign * term.coefficient, term.factors});
      if (terms.size() > Polynomial::max_terms)
        in_.fail(fmt::format("more than {} terms", Polynomial::max_terms));
      if (in_.accept('+'))
        sign = 1;
      else if (in_.accept('-'))
        sign = -1;
      else
        return limited(detail::make_sum(constant, std::move(terms)));
    }
  }

  Dim product() {
    for (Dim result = unary();; result = limited(result)) {
      if (in_.accept('*'))
        result *= unary();
      else if (in_.accept_word("floordiv"))
        result = result / divisor();
      else if (in_.accept_word("mod"))
        result = result % divisor();
      else
        return result;
    }
  }

  Dim divisor() {
    const Dim result = unary();
    if (result == 0) in_.fail("division by zero");
    return result;
  }

  Dim unary() {
    // Printing can open two parentheses for each level of an expression.
    if (++depth_ > 4 * Polynomial::max_depth) in_.fail("nesting is too deep");
    const Dim result = in_.accept('-') ? -unary() : primary();
    --depth_;
    return result;
  }

  Dim primary() {
    if (in_.at_digit()) return in_.integer();
    if (in_.at('\'')) return Dim::symbol(in_.quoted());
    if (in_.accept('(')) return sum_before(')');
    const std::string_view word = in_.word();
    if (word == "min" || word == "max") {
      in_.expect('(');
      const Dim a = sum_before(',');
      const Dim b = sum_before(')');
      return word == "min" ? Dim::min(a, b) : Dim::max(a, b);
    }
    if (word.empty() || is_keyword(word)) in_.fail("expected a number or a name");
    return Dim::symbol(word);
  }

  Dim sum_before(char closing) {
    const Dim result = sum();
    in_.expect(closing);
    return result;
  }

  Scanner in_;
  std::uint32_t depth_ = 0;
};

void print(std::string& out, Dim dim);

void print_name(std::string& out, std::string_view name) {
  if (Scanner in(name); !in.at_digit() && in.word() == name && !is_keyword(name)) {
    out += name;
    return;
  }
  out += '\'';
  for (const char c : name) {
    if (c == '\'' || c == '\\') out += '\\';
    out += c;
  }
  out += '\'';
}

void print_operand(std::string& out, Dim dim) {
  const Factor* factor = dim.constant() == 0 ? detail::sole_factor(dim) : nullptr;
  const bool bare = factor != nullptr ? factor->kind != Factor::Kind::floordiv
                                      : dim.is_static() && dim.constant() >= 0;
  if (!bare) out += '(';
  print(out, dim);
  if (!bare) out += ')';
}

void print_factor(std::string& out, const Factor& factor) {
  if (factor.kind == Factor::Kind::symbol) {
    print_name(out, Polynomial::of(factor.self)->name);
  } else if (factor.kind == Factor::Kind::floordiv) {
    print_operand(out, factor.lhs);
    out += " floordiv ";
    print_operand(out, factor.rhs);
  } else {
    out += factor.kind == Factor::Kind::min ? "min(" : "max(";
    print(out, factor.lhs);
    out += ", ";
    print(out, factor.rhs);
    out += ')';
  }
}

void print_term(std::string& out, const Dim::Term& term, bool first) {
  const bool negative = term.coefficient < 0;
  if (!first) out += negative ? " - " : " + ";
  if (first && negative) out += '-';
  const std::int64_t magnitude = std::abs(term.coefficient);
  if (magnitude == 1 && term.factors.size() == 1 && !(first && negative)) {
    print_factor(out, term.factors[0]);
    return;
  }
  const char* separator = "";
  if (magnitude != 1 || term.factors.empty()) {
    out += std::to_string(magnitude);
    separator = "*";
  }
  for (const Factor& factor : term.factors) {
    out += std::exchange(separator, "*");
    print_operand(out, factor.self);
  }
}

void print(std::string& out, Dim dim) {
  if (dim.is_static()) {
    out += std::to_string(dim.constant());
    return;
  }
  bool first = true;
  for (const Dim::Term& term : dim.terms()) print_term(out, term, std::exchange(first, false));
  if (dim.constant() != 0) print_term(out, {dim.constant(), {}}, false);
}

} // namespace

Dim::Dim(const char* expression) : Dim(parse(expression == nullptr ? "" : expression)) {}

Dim Dim::parse(std::string_view expression) {
  try {
    return Parser(expression).parse();
  } catch (const Error& error) {
    throw Error(ErrorKind::invalid_argument,
                fmt::format("cannot read the size {}: {}", excerpt(expression), error.message()));
  }
}

std::string to_string(Dim dim) {
  if (!dim.is_static() && Polynomial::of(dim)->weight > max_weight) {
    throw Error(ErrorKind::unsupported,
                fmt::format("a symbolic size expands to over {} factors", max_weight));
  }
  std::string text;
  print(text, dim);
  return text;
}

} // namespace top
