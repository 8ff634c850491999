// What the special functions share with the densities.
#pragma once

#include "core/operation.h"

namespace top::detail {

/// Applies a formula to real operands, broadcast and in `f64`, and rounds the result to their
/// float.
Array in_doubles(const char* name, Where where, Arrays operands,
                 llvm::function_ref<Array(const Arrays&)> formula);
/// log(xᵃ e⁻ˣ / Γ(a)), without the cancellation of its terms for a large `a`.
Array log_gamma_term(const Array& a, const Array& x);
/// log(xᵃ (1 - x)ᵇ / B(a, b)), likewise.
Array log_beta_term(const Array& a, const Array& b, const Array& x);

} // namespace top::detail
