#pragma once

#include <top/buffer.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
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
  Bindings(const Signature& signature, std::span<const Spec> arguments);

  /// Gives a symbol a value, or another value, as a size that comes from data does.
  void set(Dim symbol, std::int64_t value);
  /// Whether each symbol in `dim` has a value.
  [[nodiscard]] bool determines(Dim dim) const;
  /// Throws if `size` is negative, with the values of its symbols. `what` is the op that needs it.
  void require(Dim size, std::string_view what) const;
  /// No less than `dim` can be, whatever data makes of the symbols that have no value.
  [[nodiscard]] std::int64_t bound(Dim dim) const;
  [[nodiscard]] Spec bound(const Spec& spec) const;

  /// Throws for a symbol that has no value.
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
