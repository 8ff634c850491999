/// @file
/// Statistics, running totals and counts. Without axes, a function works on all elements.
#pragma once

#include <top/array.h>

#include <utility>

namespace top {

/// A correction to the degrees of freedom, in a type that cannot be taken for an axis.
struct Ddof {
  double value = 0; ///< What to subtract from the number of observations.
};
/// Makes a variance divide by `n - value` instead of `n`.
[[nodiscard]] constexpr Ddof ddof(double value) { return {value}; }

/// The mean squared magnitude of the deviations from the mean. `ddof(1)` makes it unbiased. @{
Array var(const Operand& x);
Array var(const Operand& x, Ddof ddof);
Array var(const Operand& x, const Axes& axes, bool keepdims = false);
Array var(const Operand& x, const Axes& axes, Ddof ddof, bool keepdims = false);
/// @}
/// The standard deviation: the root of `var`. @{
Array std(const Operand& x);
Array std(const Operand& x, Ddof ddof);
Array std(const Operand& x, const Axes& axes, bool keepdims = false);
Array std(const Operand& x, const Axes& axes, Ddof ddof, bool keepdims = false);
/// @}
/// The weighted mean. `weights` has the shape of `x`, or is a vector along `axis`. @{
Array average(const Operand& x, const Operand& weights);
Array average(const Operand& x, const Operand& weights, std::int64_t axis, bool keepdims = false);
/// @}
/// The sum of the elements that are not NaN. @{
Array nansum(const Operand& x);
Array nansum(const Operand& x, const Axes& axes, bool keepdims = false);
/// @}
/// The mean of the elements that are not NaN, or NaN if there are none. @{
Array nanmean(const Operand& x);
Array nanmean(const Operand& x, const Axes& axes, bool keepdims = false);
/// @}
/// How many elements are not zero, as an `i64`. @{
Array count_nonzero(const Operand& x);
Array count_nonzero(const Operand& x, const Axes& axes, bool keepdims = false);
/// @}

/// The quantiles `q`, from 0 to 1, by linear interpolation. The axes of `q` come first in the
/// result. NaN in the data, or a `q` out of range, gives NaN. @{
Array quantile(const Operand& x, const Operand& q);
Array quantile(const Operand& x, const Operand& q, const Axes& axes, bool keepdims = false);
/// @}
/// `quantile`, for a `q` from 0 to 100. @{
Array percentile(const Operand& x, const Operand& q);
Array percentile(const Operand& x, const Operand& q, const Axes& axes, bool keepdims = false);
/// @}
/// The quantile 0.5, which for an even count is the mean of the middle two. @{
Array median(const Operand& x);
Array median(const Operand& x, const Axes& axes, bool keepdims = false);
/// @}

/// The covariance matrix, by default divided by `n - 1`. Each row of `x` is a variable, and each
/// column an observation. @{
Array cov(const Operand& x);
Array cov(const Operand& x, Ddof ddof);
/// @}
/// Pearson's correlation coefficients between the rows of `x`.
Array corrcoef(const Operand& x);

/// The first position of the largest or smallest element, as an `i64`. NaN wins. Without an axis,
/// it is a position in the flattened array. @{
Array argmax(const Operand& x);
Array argmax(const Operand& x, std::int64_t axis, bool keepdims = false);
Array argmin(const Operand& x);
Array argmin(const Operand& x, std::int64_t axis, bool keepdims = false);
/// @}

/// Each element combined with all before it, or if `reverse` with all after it. Without an axis,
/// `x` is flattened first. @{
Array cumsum(const Operand& x);
Array cumsum(const Operand& x, std::int64_t axis, bool reverse = false);
Array cumprod(const Operand& x);
Array cumprod(const Operand& x, std::int64_t axis, bool reverse = false);
Array cummax(const Operand& x);
Array cummax(const Operand& x, std::int64_t axis, bool reverse = false);
Array cummin(const Operand& x);
Array cummin(const Operand& x, std::int64_t axis, bool reverse = false);
/// @}
/// `log(cumsum(exp(x)))`, without overflow. @{
Array cumlogsumexp(const Operand& x);
Array cumlogsumexp(const Operand& x, std::int64_t axis, bool reverse = false);
/// @}

/// The reductions of the elements that are not NaN. If there are none, the product is 1, a position
/// is -1, and the others are NaN. @{
Array nanprod(const Operand& x);
Array nanprod(const Operand& x, const Axes& axes, bool keepdims = false);
Array nanmax(const Operand& x);
Array nanmax(const Operand& x, const Axes& axes, bool keepdims = false);
Array nanmin(const Operand& x);
Array nanmin(const Operand& x, const Axes& axes, bool keepdims = false);
Array nanmedian(const Operand& x);
Array nanmedian(const Operand& x, const Axes& axes, bool keepdims = false);
Array nanvar(const Operand& x);
Array nanvar(const Operand& x, const Axes& axes, bool keepdims = false);
Array nanvar(const Operand& x, Ddof ddof);
Array nanvar(const Operand& x, const Axes& axes, Ddof ddof, bool keepdims = false);
Array nanstd(const Operand& x);
Array nanstd(const Operand& x, const Axes& axes, bool keepdims = false);
Array nanstd(const Operand& x, Ddof ddof);
Array nanstd(const Operand& x, const Axes& axes, Ddof ddof, bool keepdims = false);
Array nanquantile(const Operand& x, const Operand& q);
Array nanquantile(const Operand& x, const Operand& q, const Axes& axes, bool keepdims = false);
Array nanpercentile(const Operand& x, const Operand& q);
Array nanpercentile(const Operand& x, const Operand& q, const Axes& axes, bool keepdims = false);
Array nanargmax(const Operand& x);
Array nanargmax(const Operand& x, std::int64_t axis, bool keepdims = false);
Array nanargmin(const Operand& x);
Array nanargmin(const Operand& x, std::int64_t axis, bool keepdims = false);
/// @}
/// Running results that pass over NaN. @{
Array nancumsum(const Operand& x);
Array nancumsum(const Operand& x, std::int64_t axis);
Array nancumprod(const Operand& x);
Array nancumprod(const Operand& x, std::int64_t axis);
/// @}

/// Row i of the result sums the rows of `data` whose id is i. Ids out of range are dropped.
Array segment_sum(const Operand& data, const Operand& ids, Dim count);
/// The same for the product, the largest and the smallest. An id without rows gets 1, the dtype's
/// least value or its greatest, which for floats are infinite. @{
Array segment_prod(const Operand& data, const Operand& ids, Dim count);
Array segment_max(const Operand& data, const Operand& ids, Dim count);
Array segment_min(const Operand& data, const Operand& ids, Dim count);
/// @}
/// How often each integer from 0 up to `length` occurs.
Array bincount(const Operand& x, Dim length);
/// `{counts, edges}`, for the given edges or for a number of equal bins that span `x`. Only the
/// last bin includes its upper edge. @{
[[nodiscard]] std::pair<Array, Array> histogram(const Operand& x, const Array& edges);
[[nodiscard]] std::pair<Array, Array> histogram(const Operand& x, std::int64_t bins = 10);
/// @}

} // namespace top
