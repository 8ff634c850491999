#pragma once

#include <top/buffer.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace top {

struct Parameter {
  std::string name; ///< Empty if the program gives none.
  Spec spec;
};

struct Signature {
  std::vector<Parameter> arguments, results;
};

/// `argument 1 (bias)`, for messages.
std::string describe_argument(const Signature& signature, std::size_t index);

/// The values of a signature's symbols in one call.
class Bindings {
public:
  Bindings() = default;
  /// Checks the arguments and solves for the symbols. An error names the argument, what was
  /// expected and what was given.
  Bindings(const Signature& signature, std::span<const Buffer> arguments);

  /// Throws for a symbol that no argument determines.
  [[nodiscard]] std::int64_t evaluate(Dim dim) const;
  [[nodiscard]] Spec evaluate(const Spec& spec) const;

private:
  class Solver;
  struct Binding {
    Dim symbol;
    std::int64_t value;
    std::size_t argument; ///< The one that determined it.
  };

  [[nodiscard]] const Binding* find(Dim symbol) const;
  [[nodiscard]] std::int64_t evaluate(const Dim::Factor& factor) const;

  std::vector<Binding> values_;
};

} // namespace top
