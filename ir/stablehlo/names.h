// The StableHLO and CHLO names of the elementwise ops, for import and export alike.
#pragma once

#include <top/ir/ops.h>

#include <array>

namespace top::ir::hlo {

// Attributes that Top writes for itself, about derivatives that StableHLO's ops leave open.

/// On a `convert` that changes nothing.
inline constexpr llvm::StringLiteral stopGradientAttribute = "top.stop_gradient";
/// On a reduction by `max` or `min`. Without it, the first of a tie wins in a pooling alone.
inline constexpr llvm::StringLiteral firstWinsAttribute = "top.first_wins";

struct Spelling {
  Elementwise kind;
  llvm::StringLiteral name;
};

inline constexpr auto elementwiseNames = std::to_array<Spelling>({
    {Elementwise::add, "stablehlo.add"},
    {Elementwise::sub, "stablehlo.subtract"},
    {Elementwise::mul, "stablehlo.multiply"},
    {Elementwise::fma, "stablehlo.fma"},
    {Elementwise::div, "stablehlo.divide"},
    {Elementwise::rem, "stablehlo.remainder"},
    {Elementwise::pow, "stablehlo.power"},
    {Elementwise::max, "stablehlo.maximum"},
    {Elementwise::min, "stablehlo.minimum"},
    {Elementwise::neg, "stablehlo.negate"},
    {Elementwise::abs, "stablehlo.abs"},
    {Elementwise::sign, "stablehlo.sign"},
    {Elementwise::clamp, "stablehlo.clamp"},
    {Elementwise::select, "stablehlo.select"},
    {Elementwise::is_finite, "stablehlo.is_finite"},
    {Elementwise::and_, "stablehlo.and"},
    {Elementwise::or_, "stablehlo.or"},
    {Elementwise::xor_, "stablehlo.xor"},
    {Elementwise::not_, "stablehlo.not"},
    {Elementwise::shl, "stablehlo.shift_left"},
    {Elementwise::lshr, "stablehlo.shift_right_logical"},
    {Elementwise::ashr, "stablehlo.shift_right_arithmetic"},
    {Elementwise::popcount, "stablehlo.popcnt"},
    {Elementwise::clz, "stablehlo.count_leading_zeros"},
    {Elementwise::complex, "stablehlo.complex"},
    {Elementwise::real, "stablehlo.real"},
    {Elementwise::imag, "stablehlo.imag"},
    {Elementwise::conj, "chlo.conj"},
    {Elementwise::floor, "stablehlo.floor"},
    {Elementwise::ceil, "stablehlo.ceil"},
    {Elementwise::round_even, "stablehlo.round_nearest_even"},
    {Elementwise::round_away, "stablehlo.round_nearest_afz"},
    {Elementwise::next_after, "chlo.next_after"},
    {Elementwise::sqrt, "stablehlo.sqrt"},
    {Elementwise::rsqrt, "stablehlo.rsqrt"},
    {Elementwise::cbrt, "stablehlo.cbrt"},
    {Elementwise::exp, "stablehlo.exponential"},
    {Elementwise::exp2, "stablehlo.exp2"},
    {Elementwise::expm1, "stablehlo.exponential_minus_one"},
    {Elementwise::log, "stablehlo.log"},
    {Elementwise::log2, "stablehlo.log2"},
    {Elementwise::log1p, "stablehlo.log_plus_one"},
    {Elementwise::logistic, "stablehlo.logistic"},
    {Elementwise::sin, "stablehlo.sine"},
    {Elementwise::cos, "stablehlo.cosine"},
    {Elementwise::tan, "stablehlo.tan"},
    {Elementwise::asin, "chlo.asin"},
    {Elementwise::acos, "chlo.acos"},
    {Elementwise::atan, "chlo.atan"},
    {Elementwise::atan2, "stablehlo.atan2"},
    {Elementwise::sinh, "chlo.sinh"},
    {Elementwise::cosh, "chlo.cosh"},
    {Elementwise::tanh, "stablehlo.tanh"},
    {Elementwise::asinh, "chlo.asinh"},
    {Elementwise::acosh, "chlo.acosh"},
    {Elementwise::atanh, "chlo.atanh"},
    {Elementwise::erf, "chlo.erf"},
    {Elementwise::erfc, "chlo.erfc"},
    {Elementwise::erf_inv, "chlo.erf_inv"},
    {Elementwise::lgamma, "chlo.lgamma"},
    {Elementwise::digamma, "chlo.digamma"},
    {Elementwise::polygamma, "chlo.polygamma"},
    {Elementwise::zeta, "chlo.zeta"},
    {Elementwise::bessel_i1e, "chlo.bessel_i1e"},
});

/// The directions of `stablehlo.compare`.
inline constexpr auto comparisonNames = std::to_array<Spelling>({
    {Elementwise::eq, "EQ"},
    {Elementwise::ne, "NE"},
    {Elementwise::lt, "LT"},
    {Elementwise::le, "LE"},
    {Elementwise::gt, "GT"},
    {Elementwise::ge, "GE"},
});

} // namespace top::ir::hlo
