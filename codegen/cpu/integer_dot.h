#pragma once

#include "cpu/emitter.h"

namespace top::codegen::cpu {

/// Exact sums of products of bytes, on the best instructions that the CPU has for them. Operands
/// and sums are vectors of `i32`, and each lane sums the products of its own bytes.
class IntegerDot {
public:
  /// The weights have `bits` bits, and are signed only if that is 8. The inputs are signed bytes.
  IntegerDot(const Target& target, int bits);

  /// How many operands each vector of bytes becomes: two where bytes have to be widened.
  [[nodiscard]] int parts() const;
  /// What `weights` adds to each weight, for an instruction that takes them unsigned.
  [[nodiscard]] int bias() const { return kind_ == Kind::vnni && bits_ == 8 ? 128 : 0; }
  Values weights(Emitter& emitter, mlir::Value bytes) const;
  Values inputs(Emitter& emitter, mlir::Value bytes) const;

  /// A sum under way. Null is zero.
  struct Sum {
    mlir::Value words;
    mlir::Value halves; ///< The last `pending` terms, for as long as they fit 16 bits.
    int pending = 0;

    /// What a loop must carry, if each of its trips adds two terms to a sum that has two.
    mlir::Value& growing() { return halves ? halves : words; }
  };
  /// The operands are matching parts, of the target's vector width.
  void add(Emitter& emitter, Sum& sum, mlir::Value weight, mlir::Value input) const;
  mlir::Value total(Emitter& emitter, Sum& sum) const;

private:
  enum class Kind : uint8_t {
    vnni,      ///< `vpdpbusd`
    bytePairs, ///< `pmaddubsw`, which would saturate on weights of 8 bits.
    halfPairs, ///< `pmaddwd`
    sdot,
    sadalp,
    scalars, ///< Plain arithmetic, which LLVM does lane by lane.
  };

  Kind kind_ = Kind::halfPairs;
  int bits_;
};

} // namespace top::codegen::cpu
