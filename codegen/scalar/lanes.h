// A scalar or vector SSA value with operators, so that an expansion reads like its mathematics.
#pragma once

#include "scalar/arithmetic.h"
#include "scalar/tables.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinOps.h>

#include <concepts>
#include <limits>

namespace top::codegen::scalar {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

/// Where the ops of one expansion go, and what they may assume.
struct Emitter {
  mlir::ImplicitLocOpBuilder& builder;
  mlir::ModuleOp module;
  Arithmetic arithmetic;
  /// Whether the result is an `f32`, even if the work is done in `f64`.
  bool single = false;

  /// Whether extra precision for an `f32` result comes from `f64`, or else from pairs of `f32`. @{
  [[nodiscard]] bool widens() const { return single && !arithmetic.staysSingle; }
  [[nodiscard]] bool pairsSingles() const { return single && arithmetic.staysSingle; }
  /// @}
};

/// A value in each lane, or a C++ number, which takes the type of the value that it meets.
class Lanes {
public:
  Lanes(const Emitter& emitter, mlir::Value value) : emitter_(&emitter), value_(value) {}
  // NOLINTBEGIN(google-explicit-constructor)
  Lanes(double number) : real_(number) {}
  template <std::integral T>
  Lanes(T number) : real_(static_cast<double>(number)), integer_(static_cast<int64_t>(number)) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] bool isLiteral() const { return emitter_ == nullptr; }
  [[nodiscard]] bool isLiteralZero() const { return isLiteral() && real_ == 0; }
  [[nodiscard]] double literal() const { return real_; }
  [[nodiscard]] const Emitter& emitter() const { return *emitter_; }
  [[nodiscard]] mlir::Value value() const { return value_; }
  [[nodiscard]] mlir::Type element() const;
  [[nodiscard]] bool isFloat() const { return element().isFloat(); }
  [[nodiscard]] int width() const { return static_cast<int>(element().getIntOrFloatBitWidth()); }
  [[nodiscard]] bool hasFma() const { return emitter_->arithmetic.fuses(width()); }
  /// The stored bits of an `f32` or `f64`'s significand, and the bias of its exponent.
  [[nodiscard]] int mantissaBits() const { return width() == 32 ? 23 : 52; }
  [[nodiscard]] int bias() const { return width() == 32 ? 127 : 1023; }

  /// The type with as many lanes, of another element.
  [[nodiscard]] mlir::Type typeWith(mlir::Type element) const;
  /// `other` in this type if it is a literal, and in as many lanes if it is a scalar.
  [[nodiscard]] Lanes like(const Lanes& other) const;

  template <class Op, class... Args>
  [[nodiscard]] Lanes emit(Args... args) const {
    return {*emitter_, Op::create(emitter_->builder, args...).getResult()};
  }

  friend Lanes operator-(const Lanes& x);

private:
  const Emitter* emitter_ = nullptr;
  mlir::Value value_;
  double real_ = 0;
  int64_t integer_ = 0;
};

using LanesList = llvm::SmallVector<Lanes, 4>;

// Integers are signed, except that `>>` shifts zeros in.
Lanes operator+(const Lanes& a, const Lanes& b);
Lanes operator-(const Lanes& a, const Lanes& b);
Lanes operator*(const Lanes& a, const Lanes& b);
Lanes operator/(const Lanes& a, const Lanes& b);
Lanes operator&(const Lanes& a, const Lanes& b);
Lanes operator|(const Lanes& a, const Lanes& b);
Lanes operator^(const Lanes& a, const Lanes& b);
Lanes operator~(const Lanes& x);
Lanes operator<<(const Lanes& a, const Lanes& b);
Lanes operator>>(const Lanes& a, const Lanes& b);
// Only `!=` is true of a NaN.
Lanes operator==(const Lanes& a, const Lanes& b);
Lanes operator!=(const Lanes& a, const Lanes& b);
Lanes operator<(const Lanes& a, const Lanes& b);
Lanes operator<=(const Lanes& a, const Lanes& b);
Lanes operator>(const Lanes& a, const Lanes& b);
Lanes operator>=(const Lanes& a, const Lanes& b);
/// `a < b` on unsigned integers.
Lanes below(const Lanes& a, const Lanes& b);
Lanes shiftRightSigned(const Lanes& a, const Lanes& b);

/// A choice between two literals has the type that `widened` gives.
Lanes select(const Lanes& condition, const Lanes& a, const Lanes& b);
/// These keep a NaN in `x`, and are one instruction each.
Lanes atLeast(const Lanes& x, const Lanes& low);
Lanes atMost(const Lanes& x, const Lanes& high);

/// `a * b + c`, rounded once if the target can and otherwise twice.
Lanes mulAdd(const Lanes& a, const Lanes& b, const Lanes& c);
Lanes abs(const Lanes& x);
Lanes sqrt(const Lanes& x);
Lanes floor(const Lanes& x);
Lanes ceil(const Lanes& x);
Lanes trunc(const Lanes& x);
Lanes roundEven(const Lanes& x);
Lanes isNan(const Lanes& x);
Lanes isFinite(const Lanes& x);
Lanes isNegative(const Lanes& x); ///< True of -0 too.
/// `x`, negated where the sign bit of `sign` is set.
Lanes flipSign(const Lanes& x, const Lanes& sign);

Lanes bitsOf(const Lanes& x);
Lanes fromBits(const Lanes& bits);
/// A float, or a signed integer, as the nearest float of `width` bits.
Lanes toFloat(const Lanes& x, int width);
/// As an `f64`, unless the expansion stays in `f32`.
Lanes widened(const Lanes& x);
/// An integer cut or extended to `width` bits.
Lanes resize(const Lanes& x, int width, bool isSigned = false);

Lanes polynomial(const Lanes& x, llvm::ArrayRef<Lanes> terms);
Lanes polynomial(const Lanes& x, const Polynomial& table);
/// The element of `table` at a scalar index.
Lanes lookUp(llvm::ArrayRef<double> table, const Lanes& index);
Lanes lookUp(llvm::ArrayRef<uint64_t> table, const Lanes& index);

// Control flow. A lane's result must not depend on the other lanes.
using Expansion = llvm::function_ref<Lanes(llvm::ArrayRef<Lanes>)>;
using Step = llvm::function_ref<LanesList(llvm::ArrayRef<Lanes>)>;

/// `select(condition, rare(), usual)`, which skips `rare` if no lane needs it.
Lanes rarely(const Lanes& condition, llvm::function_ref<Lanes()> rare, const Lanes& usual);
/// Steps `state` while `condition` holds in any lane.
LanesList loopWhile(llvm::ArrayRef<Lanes> state, Expansion condition, Step step);
/// Steps `state` with a scalar `i32` that counts from 0 up to `count`.
LanesList repeat(int64_t count, llvm::ArrayRef<Lanes> state,
                 llvm::function_ref<LanesList(const Lanes&, llvm::ArrayRef<Lanes>)> step);

enum class Use : uint8_t { often, seldom, everywhere };
/// Calls a private function that holds `body`, and makes it if the module lacks it. The operands
/// and the result have one type, and `body` uses no other values.
Lanes outlined(llvm::StringRef name, llvm::ArrayRef<Lanes> operands, Expansion body,
               Use use = Use::often);
/// Like `outlined`, for a seldom used `body` that takes scalars.
Lanes laneByLane(llvm::StringRef name, llvm::ArrayRef<Lanes> operands, Expansion body);

} // namespace top::codegen::scalar
