/// @file
/// What a function takes and gives, and solving for its symbolic sizes.
#pragma once

#include <top/buffer.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace top {

/// An argument or a result.
struct Parameter {
  std::string name; ///< Empty if the program gives none.
  Spec spec;        ///< Its sizes may be symbolic.
};

/// The arrays that a function takes and gives. A tree counts as its leaves.
struct Signature {
  /// In the order of a call. @{
  std::vector<Parameter> arguments, results;
  /// @}
};

/// `argument 1 (bias)`, for messages.
std::string describe_argument(const Signature& signature, std::size_t index);

/// The values of a signature's symbols in one call.
class Bindings {
public:
  /// No symbol has a value.
  Bindings() = default;
  /// Checks the arguments and solves for the symbols. An error names the argument, what was
  /// expected and what was given. @{
  Bindings(const Signature& signature, std::span<const Buffer> arguments);
  Bindings(const Signature& signature, std::span<const Spec> arguments);
  /// @}

  /// Gives a symbol a value, or another value, as a size that comes from data does.
  void set(Dim symbol, std::int64_t value);
  /// Whether each symbol in `dim` has a value.
  [[nodiscard]] bool determines(Dim dim) const;
  /// Throws if `size` is negative, with the values of its symbols. `what` is the op that needs it.
  void require(Dim size, std::string_view what) const;
  /// No less than `dim` can be, whatever data makes of the symbols that have no value.
  [[nodiscard]] std::int64_t bound(Dim dim) const;
  /// `spec` with the `bound` of each size.
  [[nodiscard]] Spec bound(const Spec& spec) const;

  /// The value of an expression. Throws for a symbol that has no value.
  [[nodiscard]] std::int64_t evaluate(Dim dim) const;
  /// `spec` with the value of each size.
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
