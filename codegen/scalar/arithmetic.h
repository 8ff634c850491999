#pragma once

namespace top::codegen {

/// The floating-point instructions of a target. Expansions stand in for those that it lacks.
struct Arithmetic {
  bool hasFma = false;
  bool hasRounding = true; ///< To whole numbers.
  bool hasMaximum = true;  ///< Whether LLVM can compile a `max` that passes NaN on, by itself.
  /// If not, the compiler's helpers add, multiply, divide, compare and convert `f64`s.
  bool hasDouble = true;
  /// Whether `f32` is never widened for accuracy, since `f64` is slow or may be absent.
  bool staysSingle = false;

  [[nodiscard]] bool fuses(int bits) const { return hasFma && (bits < 64 || hasDouble); }
};

} // namespace top::codegen
