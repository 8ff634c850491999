/// @file
/// Grids, differences, polynomials, norms, and functions whose obvious formula fails somewhere.
#pragma once

#include <top/array.h>

#include <array>
#include <numbers>

namespace top {

/// `base` to the power of `linspace(start, stop, count)`.
Array logspace(const Operand& start, const Operand& stop, Dim count = 50, double base = 10);

/// With `xy`, the first two axes of a grid are swapped, as in a picture.
enum class GridOrder : std::uint8_t { xy, ij };
/// For each vector, its coordinate at every point of the grid that they span.
[[nodiscard]] Arrays meshgrid(const Arrays& vectors, GridOrder order = GridOrder::xy,
                              Where where = Where::current());
/// The same for two vectors, for structured bindings.
[[nodiscard]] std::array<Array, 2> meshgrid(const Operand& x, const Operand& y,
                                            GridOrder order = GridOrder::xy);

/// The differences of neighbours, taken `order` times, by default along the last axis. @{
Array diff(const Operand& x);
Array diff(const Operand& x, std::int64_t order, std::int64_t axis = -1);
/// @}
/// The integral by the trapezoid rule. `x` is the spacing, or the positions of the samples. By
/// default they are 1 apart along the last axis. @{
Array trapezoid(const Operand& y);
Array trapezoid(const Operand& y, const Operand& x, std::int64_t axis = -1);
/// @}
/// The derivative from samples, by central differences, and by one-sided ones at the ends. `x` is
/// the spacing, or the positions of the samples. Only a vector needs no axis. @{
Array gradient(const Operand& y, const Operand& x = 1);
Array gradient(const Operand& y, const Operand& x, std::int64_t axis);
/// @}
/// Adds multiples of `period`, by default 2π, so that no neighbours differ by more than half of it.
Array unwrap(const Operand& angles, std::int64_t axis = -1, double period = 2 * std::numbers::pi);
/// The coefficients, for `polyval`, of the polynomial of this degree that fits `y` at `x` best. `y`
/// may have a column for each of several fits. `weights` multiply the residuals.
Array polyfit(const Operand& x, const Operand& y, std::int64_t degree, const Operand& weights = 1);
/// A polynomial's value at each `x`. The coefficients start at the highest power.
Array polyval(const Operand& coefficients, const Operand& x);

/// `log(sum(exp(x)))`, without overflow. @{
Array logsumexp(const Operand& x);
Array logsumexp(const Operand& x, const Axes& axes, bool keepdims = false);
/// @}
/// `x * log(y)`, and 0 where `x` is.
Array xlogy(const Operand& x, const Operand& y);
/// The inverse of `logistic`.
Array logit(const Operand& p);
/// `sin(pi x) / (pi x)`
Array sinc(const Operand& x);
/// Converts angles from degrees to radians, and back. @{
Array deg2rad(const Operand& x);
Array rad2deg(const Operand& x);
/// @}
/// Replaces NaN by 0 or `nan`, and infinities by the largest finite numbers. @{
Array nan_to_num(const Operand& x);
Array nan_to_num(const Operand& x, const Operand& nan);
/// @}

namespace linalg {
/// The Euclidean norm of all elements, or of those along some axes. @{
Array norm(const Operand& x);
Array norm(const Operand& x, const Axes& axes, bool keepdims = false);
/// @}
/// The norm of any order, from minus to plus infinity. Order 0 counts what is not zero. @{
Array vector_norm(const Operand& x, double order);
Array vector_norm(const Operand& x, double order, const Axes& axes, bool keepdims = false);
/// @}
} // namespace linalg

} // namespace top
