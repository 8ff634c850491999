#include "src/numeric/fft_plan.h"

#include "src/locks.h"
#include "src/numeric/tasks.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

namespace top::fourier {
namespace {

using std::int64_t;

/// Longer signals take the four-step method. A group of these lengths fits in the L1 and L2 caches.
constexpr int64_t longest_alone = 160, longest_grouped = 2048;
static_assert(2 * largest_radix > longest_alone, "a convolution must take four steps");
constexpr std::size_t most_cached_bytes = std::size_t{128} << 20;

int64_t groups_in(int64_t count) { return (count + group_size - 1) / group_size; }
int group_from(int64_t first, int64_t count) {
  return static_cast<int>(std::min<int64_t>(group_size, count - first));
}

/// Zeros, for whole groups of `count` numbers.
Block table_of(int64_t count, int64_t item) {
  Block table(groups_in(count) * group_size * item);
  std::fill_n(table.data(), table.size(), std::byte{});
  return table;
}

/// The powers of exp(-2πi / n). Each is the product of one from each of two short tables.
class Roots {
public:
  Roots(int64_t n, int64_t item)
      : n_(n), item_(item), shift_(static_cast<int>(std::bit_width<std::uint64_t>(n)) / 2),
        split_(int64_t{1} << shift_), tables_((split_ + (n >> shift_) + 1) * sizeof(Root)) {
    for (int64_t i = 0; i <= split_ + (n >> shift_); ++i) {
      const int64_t power = i < split_ ? i : (i - split_) << shift_;
      const long double angle = -2 * std::numbers::pi_v<long double> * power / n;
      table()[i] = {std::cos(angle), std::sin(angle)};
    }
  }

  /// Sets `numbers[index]` to a power below n.
  void write(std::byte* numbers, int64_t index, int64_t power) const {
    const Root a = table()[power & (split_ - 1)], b = table()[split_ + (power >> shift_)];
    std::array<double, 2> root{static_cast<double>(a.re * b.re - a.im * b.im),
                               static_cast<double>(a.re * b.im + a.im * b.re)};
    // On the axes, one part is exactly zero.
    if (2 * power == n_) root[1] = 0;
    if (4 * power == n_ || 4 * power == 3 * n_) root[0] = 0;
    const std::array<float, 2> single{static_cast<float>(root[0]), static_cast<float>(root[1])};
    if (item_ == sizeof root)
      std::memcpy(numbers + index * item_, &root, sizeof root);
    else
      std::memcpy(numbers + index * item_, &single, sizeof single);
  }

private:
  struct Root {
    long double re, im;
  };
  [[nodiscard]] Root* table() const { return reinterpret_cast<Root*>(tables_.data()); }

  int64_t n_, item_;
  int shift_;
  int64_t split_;
  Block tables_;
};

/// Zero if `n` has only large prime factors.
int radix_for(int64_t n) {
  if (n % 4 == 0) return 4;
  if (n % 5 == 0) return 5;
  for (int radix = 2; radix <= largest_radix; ++radix)
    if (n % radix == 0) return radix;
  return 0;
}

bool is_smooth(int64_t n) {
  for (int radix = 0; (radix = radix_for(n)) != 0;) n /= radix;
  return n == 1;
}

void plan_stages(Stages& plan, int64_t length, int64_t item) {
  plan.length = length;
  // The twiddle factors and the stages' roots of unity each take at most `length` entries.
  plan.tables = table_of(2 * length, item);
  const Roots roots(length, item);
  std::byte* next = plan.tables.data();
  for (int64_t n = length; n > 1;) {
    const int radix = radix_for(n);
    const int64_t count = n / radix;
    std::byte* twiddles = next + radix * item;
    plan.stages[plan.count++] = {radix, radix, count, twiddles, next};
    for (int k = 0; k < radix; ++k) roots.write(next, k, length / radix * k);
    for (int64_t p = 0; p < count; ++p)
      for (int k = 1; k < radix; ++k)
        roots.write(twiddles, p * (radix - 1) + k - 1, length / n * p * k);
    next = twiddles + (n - count) * item;
    n = count;
  }
}

/// The least length from `n` up that is a power of two times 1, 3, 5, 9 or 15, and so is fast.
int64_t quick_length(int64_t n) {
  const auto unit = static_cast<int64_t>(std::bit_floor<std::uint64_t>(n) / 8);
  for (const int multiple : {8, 9, 10, 12, 15})
    if (multiple * unit >= n) return multiple * unit;
  return 16 * unit;
}

} // namespace

Plan::Plan(const Request& request)
    : request(request), kernels(kernels_for(request.doubles)),
      length_(request.real && request.length % 2 == 0 ? request.length / 2 : request.length) {
  const int64_t n = length_;
  if (!is_smooth(n))
    plan_chirp();
  else if (n > (request.many ? longest_grouped : longest_alone))
    plan_four_step();
  else
    plan_stages(first_, n, kernels.item);
  group_bytes = padded_ ? padded_->group_bytes
                        : 2 * kernels.item * group_size * std::max(first_.length, second_.length);
  if (!request.real) return;
  if (is_odd_real()) {
    if (method_ == Method::groups)
      first_.stages[0].kept = first_.stages[0].radix / 2 + 1;
    else
      signal_bytes += 2 * n * kernels.item;
    // `Kernels::separate` takes one more row.
    if (method_ == Method::four_step) group_bytes += kernels.item * group_size;
    return;
  }
  signal_bytes += at_once() * n * kernels.item;
  turns_ = table_of(n / 2 + 1, kernels.item);
  const Roots roots(4 * n, kernels.item);
  for (int64_t k = 0; 2 * k <= n; ++k) roots.write(turns_.data(), k, 2 * k + n);
}

// With j = a columns + b and k = c + d rows, the transform is one over a for each b, a product with
// exp(-2πi bc / n), and one over b for each c.
void Plan::plan_four_step() {
  method_ = Method::four_step;
  const int64_t n = length_;
  int64_t rows = 1;
  for (int64_t divisor = 2; divisor * divisor <= n; ++divisor)
    if (n % divisor == 0) rows = divisor;
  const int64_t columns = n / rows;
  plan_stages(first_, rows, kernels.item);
  plan_stages(second_, columns, kernels.item);
  if (is_odd_real()) return plan_real_columns();

  // The twiddle factors are stored in the layout of the groups of columns that they multiply.
  factors_ = table_of(groups_in(columns) * group_size * rows, kernels.item);
  const Roots roots(n, kernels.item);
  for (int64_t first = 0; first < columns; first += group_size) {
    const int count = group_from(first, columns);
    const int width = (count + kernels.lanes - 1) & -kernels.lanes;
    for (int64_t c = 0; c < rows; ++c)
      for (int b = 0; b < count; ++b)
        roots.write(factors_.data(), first * rows + c * width + b, (first + b) * c);
  }
}

// Two neighbouring columns are one complex column. Two signals could share a transform too, but
// then one that is huge or NaN would spoil the other.
void Plan::plan_real_columns() {
  const int64_t n = length_, rows = first_.length, pairs = second_.length / 2 + 1;
  factors_ = table_of(groups_in(pairs) * group_size * (rows + 1), kernels.item);
  const Roots roots(4 * n, kernels.item);
  for (int64_t first = 0; first < pairs; first += group_size) {
    const int count = group_from(first, pairs);
    const int width = (count + kernels.lanes - 1) & -kernels.lanes;
    for (int64_t c = 0; 2 * c < rows; ++c) {
      for (int pair = 0; pair < count; ++pair) {
        const int64_t b = 2 * (first + pair), at = first * (rows + 1) + pair;
        roots.write(factors_.data(), at + c * width, 4 * b * c);
        roots.write(factors_.data(), at + (rows - c) * width, 4 * (b + 1) * c + n);
      }
    }
  }
}

// 2jk = j² + k² - (k - j)², so the transform is a product with a chirp, a convolution with its
// conjugate, and another product with the chirp.
void Plan::plan_chirp() {
  method_ = Method::chirp;
  const int64_t n = length_, m = quick_length(2 * n - 1), item = kernels.item;
  padded_ = std::make_unique<const Plan>(Request{.length = m, .doubles = request.doubles});
  signal_bytes = 2 * m * item;
  factors_ = table_of(n, item);
  response_ = table_of(m, item);
  const Block filter = table_of(m, item);
  const Roots roots(2 * n, item);
  for (int64_t j = 0, square = 0; j < n; square = (square + 2 * j++ + 1) % (2 * n)) {
    roots.write(factors_.data(), j, square);
    roots.write(filter.data(), j, square == 0 ? 0 : 2 * n - square);
    if (j > 0) std::memcpy(filter.data() + (m - j) * item, filter.data() + j * item, item);
  }
  const Block scratch(padded_->group_bytes);
  padded_->four_step({response_.data(), 0, item}, {filter.data(), 0, item},
                     {.scale = 1 / static_cast<double>(m), .scratch = scratch.data()});
}

std::size_t Plan::bytes() const {
  return turns_.size() + factors_.size() + response_.size() + (padded_ ? padded_->bytes() : 0);
}

std::shared_ptr<const Plan> Plan::of(const Request& request) {
  // The latest first. Never destroyed, since a call may come from a destructor.
  static auto& cache = *new std::array<std::shared_ptr<const Plan>, 64>;
  {
    const std::scoped_lock lock(mutex_of(Shared::fft_plans));
    for (std::size_t i = 0; i < cache.size() && cache[i]; ++i) {
      if (cache[i]->request != request) continue;
      for (; i > 0; --i) cache[i].swap(cache[i - 1]);
      return cache[0];
    }
  }
  std::shared_ptr<const Plan> plan = std::make_shared<const Plan>(request);
  std::shared_ptr<const Plan> moving = plan;
  const std::scoped_lock lock(mutex_of(Shared::fft_plans));
  std::size_t total = 0;
  for (std::size_t i = 0; i < cache.size(); ++i) {
    cache[i].swap(moving);
    total += cache[i] ? cache[i]->bytes() : 0;
    // The four latest plans stay whatever their size, to serve a transform over several axes and
    // its inverse.
    if (i >= 4 && total > most_cached_bytes) cache[i] = nullptr;
  }
  return plan;
}

Signals Plan::group_in(std::byte* scratch, int signals, int64_t length) const {
  const int64_t width = (signals + kernels.lanes - 1) & -kernels.lanes;
  // What was left in the spare lanes could be subnormal, and so slow.
  if (width != signals) std::memset(scratch, 0, width * length * kernels.item);
  return {scratch, kernels.item, width * kernels.item};
}

std::byte* Plan::run_stages(const Stages& stages, int64_t width, const Run& run) const {
  std::byte* now = run.scratch;
  std::byte* next = now + width * stages.length * kernels.item;
  for (int i = 0; i < stages.count; width *= stages.stages[i++].kept) {
    kernels.stage(stages.stages[i], now, next, width, run.inverse);
    std::swap(now, next);
  }
  return now;
}

void Plan::transform_group(const Stages& stages, const Signals& to, const Signals& from,
                           int signals, const std::byte* factors, const Run& run) const {
  Signals group = group_in(run.scratch, signals, stages.length);
  const int64_t width = group.step / kernels.item;
  kernels.copy(group, from, signals, stages.length);
  group.data = run_stages(stages, width, run);
  if (factors != nullptr || run.scale != 1)
    kernels.multiply(group.data, factors, width * stages.length, run.inverse, run.scale);
  kernels.copy(to, group, signals, stages.length);
}

void Plan::transform_columns(const Signals& to, const Signals& from, const Run& run) const {
  const int64_t rows = first_.length, columns = second_.length;
  const auto work = [&](int64_t group, std::byte* scratch) {
    const int64_t b = group * group_size;
    transform_group(first_, {to.data + b * rows * to.step, rows * to.step, to.step},
                    {from.data + b * from.step, from.step, columns * from.step},
                    group_from(b, columns), factors_.data() + b * rows * kernels.item,
                    {run.inverse, run.scale, 1, scratch});
  };
  for_each_task(groups_in(columns), run.threads, work, run.scratch, group_bytes);
}

void Plan::transform_real_columns(std::byte* to, std::byte* from, const Run& run) const {
  const int64_t rows = first_.length, columns = second_.length, item = kernels.item;
  const int64_t pairs = columns / 2 + 1, kept = rows / 2 + 1;
  const auto work = [&](int64_t index, std::byte* scratch) {
    const int64_t first = index * group_size;
    const int count = group_from(first, pairs);
    Signals group = group_in(scratch, count, rows);
    const int64_t width = group.step / item;
    kernels.copy(group, {from + first * item, item, columns * item / 2}, count, rows);
    group.data = run_stages(first_, width, {.scratch = scratch});
    kernels.separate(group.data, factors_.data() + first * (rows + 1) * item, rows, width);
    const Signals even{to + 2 * first * kept * item, 2 * kept * item, item};
    kernels.copy(even, group, count, kept);
    kernels.copy({even.data + kept * item, even.apart, item},
                 {group.data + rows * group.step, item, -group.step}, count, kept);
  };
  for_each_task(groups_in(pairs), run.threads, work, run.scratch, group_bytes);
}

void Plan::transform_rows(const Signals& to, const Signals& from, int64_t rows,
                          const Run& run) const {
  const auto work = [&](int64_t group, std::byte* scratch) {
    const int64_t c = group * group_size;
    transform_group(second_, {to.data + c * to.step, to.step, rows * to.step},
                    {from.data + c * from.step, from.step, rows * from.step}, group_from(c, rows),
                    nullptr, {run.inverse, 1, 1, scratch});
  };
  for_each_task(groups_in(rows), run.threads, work, run.scratch, group_bytes);
}

void Plan::four_step(const Signals& to, const Signals& from, const Run& run) const {
  transform_columns(to, from, run);
  transform_rows(to, to, first_.length, run);
}

void Plan::convolve(const Signals& to, const Signals& from, const Run& run) const {
  const int64_t n = length_, m = padded_->request.length, item = kernels.item;
  const int64_t whole = groups_in(n) * group_size;
  const Signals signal{run.scratch + run.threads * group_bytes, 0, item};
  const Signals spectrum{signal.data + m * item, 0, item};
  kernels.copy(signal, from, 1, n);
  std::memset(signal.data + n * item, 0, (m - n) * item);
  kernels.multiply(signal.data, factors_.data(), whole, run.inverse, 1);
  padded_->four_step(spectrum, signal, {false, 1, run.threads, run.scratch});
  kernels.multiply(spectrum.data, response_.data(), m, run.inverse, 1);
  padded_->four_step(signal, spectrum, {true, 1, run.threads, run.scratch});
  kernels.multiply(signal.data, factors_.data(), whole, run.inverse, run.scale);
  kernels.copy(to, signal, 1, n);
}

void Plan::transform_complex(const Signals& to, const Signals& from, int signals,
                             const Run& run) const {
  switch (method_) {
  case Method::groups: return transform_group(first_, to, from, signals, nullptr, run);
  case Method::four_step: return four_step(to, from, run);
  case Method::chirp: return convolve(to, from, run);
  }
}

// The spare signal's place in the scratch memory: after the groups, and after a convolution's two
// padded signals.
std::byte* Plan::spare(const Run& run) const {
  return run.scratch + run.threads * group_bytes +
         (padded_ ? 2 * padded_->length_ * kernels.item : 0);
}

void Plan::transform_even(const Signals& to, const Signals& from, int signals,
                          const Run& run) const {
  const auto untangle = [&](const Signals& out, const Signals& in) {
    for (int k = 0; k < signals; ++k)
      kernels.untangle(out.data + k * out.apart, in.data + k * in.apart, turns_.data(), length_,
                       run.inverse);
  };
  if (!run.inverse) {
    transform_complex(to, {from.data, from.apart, kernels.item}, signals, run);
    return untangle(to, to);
  }
  const Signals tangled{spare(run), length_ * kernels.item, kernels.item};
  untangle(tangled, from);
  transform_complex({to.data, to.apart, kernels.item}, tangled, signals, run);
}

void Plan::transform_odd(const Signals& to, const Signals& from, int signals,
                         const Run& run) const {
  const Run forward{false, 1, run.threads, run.scratch};
  const int64_t n = length_, item = kernels.item;
  Signals spectra{spare(run) + n * item, 0, item};
  int64_t radix = n;
  if (method_ == Method::groups) {
    spectra = group_in(run.scratch, signals, n);
    kernels.widen(spectra, from, signals, n, run.inverse);
    spectra.data = run_stages(first_, spectra.step / item, forward);
    if (n > 1) radix = first_.stages[0].radix;
  } else if (method_ == Method::chirp) {
    const Signals wide{spare(run), 0, item};
    kernels.widen(wide, from, 1, n, run.inverse);
    convolve(spectra, wide, forward);
  } else {
    std::byte* reals = spare(run);
    if (run.inverse)
      kernels.hartley(reals, from.data, n);
    else
      std::memcpy(reals, from.data, n * item / 2);
    std::memset(reals + n * item / 2, 0, item / 2);
    transform_real_columns(spectra.data, reals, forward);
    // The upper half of the rows mirrors the lower.
    radix = first_.length;
    transform_rows(spectra, spectra, radix / 2 + 1, forward);
  }
  kernels.narrow(to, spectra, signals, n, radix, run.inverse);
}

void Plan::transform(const Signals& to, const Signals& from, int signals, Run run) const {
  run.scale = run.inverse ? 1 / static_cast<double>(length_) : 1;
  if (!request.real) return transform_complex(to, from, signals, run);
  if (is_odd_real()) return transform_odd(to, from, signals, run);
  transform_even(to, from, signals, run);
}

} // namespace top::fourier
