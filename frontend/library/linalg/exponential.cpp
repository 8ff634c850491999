// The matrix exponential, by scaling and squaring.
#include "core/floats.h"
#include "core/operation.h"
#include "core/scaling.h"
#include "library/linalg/matrices.h"

#include <top/control.h>
#include <top/creation.h>
#include <top/elementwise.h>
#include <top/layout.h>
#include <top/linalg.h>
#include <top/products.h>
#include <top/reductions.h>

#include <cmath>

namespace top::linalg {
using namespace detail;

namespace {

/// The Padé approximant to exp(a) - I, of an odd degree.
Array pade_minus_identity(const Array& a, int degree) {
  std::vector<double> c{1};
  for (int k = 0; k < degree; ++k)
    c.push_back(c[k] * (degree - k) / ((2.0 * degree - k) * (k + 1)));
  const Array a2 = matmul(a, a);
  Array even = identity_like(a), odd = c[1] * even, power = a2;
  for (int k = 2; k < degree; k += 2) {
    if (k > 2) power = matmul(power, a2);
    even = even + c[k] * power;
    odd = odd + c[k + 1] * power;
  }
  odd = matmul(a, odd);
  return solve(even - odd, 2 * odd);
}

Array norm_of(const Array& x) { return expand_dims(matrix_norm(stop_gradient(x), 1), {-2, -1}); }

/// Exponents k[j] - k[i] that bring the rows and the columns of `a` to like sizes, for the matrices
/// whose norm is so large that scaling it down would make their small entries underflow.
Array balancing(const Array& a) {
  constexpr int sweeps = 64;
  const Array norm = norm_of(a);
  const Array is_huge = norm > (norm.dtype() == f64 ? 0x1p256 : 0x1p32);
  const auto differences = [](const Array& k) { return expand_dims(k, -2) - expand_dims(k, -1); };

  using State = std::pair<Array, Array>;
  const auto unfinished = [&](const State& state) {
    return any(is_huge) & (state.second < sweeps);
  };
  // All rows are rescaled in parallel, so each takes half the step of sequential balancing.
  const auto sweep = [&](const State& state) {
    const Array orders = where(a == 0, 0, maximum(binary_order(a) + differences(state.first), 0));
    return State(state.first + (reduce_max(orders, -1) - reduce_max(orders, -2)) / 4,
                 state.second + 1);
  };
  const State start(zeros_like(real(extract_diag(a))), zeros({}, i32));
  return where(is_huge, differences(round(top::while_loop(unfinished, sweep, start).first)), 0);
}

/// The matrix `rest` + diag(`ones`), with the identity kept apart. The exponential of a scaled
/// matrix is near I, so adding the 1 would round away most of a diagonal entry's digits. Once an
/// entry has decayed towards 0, `rest` would lose them instead, so its 1 is added in.
struct Power {
  Array rest, ones, squarings;
};

Power squared(const Power& power) {
  const auto& [rest, ones, squarings] = power;
  // Matrices of the batch that need no more squarings are zeroed here, so that they cannot
  // overflow.
  const Array goes_on = squarings > 0;
  const Array x = where(goes_on, rest, 0);
  const Array decayed = ones & (real(extract_diag(x)) < -0.5);
  const Array y = where(embed_diag(decayed), x + 1, x);
  const Array kept = ones & !decayed;
  const Array next =
      matmul(y, y) + (where(expand_dims(kept, -1), y, 0) + where(expand_dims(kept, -2), y, 0));
  return {where(goes_on, next, rest), kept, squarings - 1};
}

// Higham, "The scaling and squaring method for the matrix exponential revisited" (2005), gives the
// norms up to which each approximant is exact to rounding. These are lower still, so that the
// denominator's diagonal dominates: exchanging rows would mix large entries into small ones.
Array exponential(const Operand& a, std::optional<std::int64_t> max_squarings) {
  return operation("linalg::expm", a.where(), [&] {
    if (max_squarings.value_or(0) < 0)
      fail(ErrorKind::invalid_argument, "max_squarings is {}, which is negative", *max_squarings);
    // `max_squarings` counts from a norm of about 4, which is this many halvings above those.
    constexpr std::int64_t uncounted = 2;
    const DType dtype = as_square(a).dtype();
    const Array wide = to_single_or_wider(a);
    const bool is_double = real_dtype(wide.dtype()) == f64;
    const Array exponents = balancing(stop_gradient(wide));
    const Array x = times_power_of_two(wide, exponents);
    const Array needed = maximum(ceil(log2(norm_of(x) / (is_double ? 1.3425 : 0.98))), 0);
    const Array fits = max_squarings ? needed - uncounted <= *max_squarings : isfinite(needed);
    const Array squarings = where(fits, needed, 0);

    WhileOptions options;
    if (max_squarings) options.max_steps = *max_squarings + uncounted;
    const Power first{pade_minus_identity(x * exp2(-squarings), is_double ? 9 : 5),
                      ones(extract_diag(x).shape(), bool_), convert(squarings, i32)};
    const auto unfinished = [](const Power& power) { return any(power.squarings > 0); };
    const Power last = top::while_loop(unfinished, squared, first, options);
    const Array result = where(embed_diag(last.ones), last.rest + 1, last.rest);
    // Multiplies by NaN rather than selecting it, so that the derivative is NaN as well.
    const Array valid = where(fits, ones_like(needed), NAN);
    return convert(times_power_of_two(result, -exponents) * valid, dtype);
  });
}

} // namespace

Array expm(const Operand& a) { return exponential(a, std::nullopt); }
Array expm(const Operand& a, std::int64_t max_squarings) { return exponential(a, max_squarings); }

} // namespace top::linalg
