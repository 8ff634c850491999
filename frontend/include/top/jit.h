/// @file
/// Compiling a function to native code.
#pragma once

#include <top/tree.h>

namespace top {

/// Where a `jit` function runs, what it checks, and which arguments it may overwrite.
struct JitOptions {
  /// By default a function runs where its arrays are. If this names another device, they must be
  /// there. `interp` is the reference interpreter.
  Device device;
  /// A call that needs more traces than this throws, and says what keeps changing.
  std::size_t max_traces = 256;
  /// Refuses to combine arrays of different precisions without `astype`.
  bool strict_dtypes = false;
  /// Throws at the first operation that makes a NaN or an infinity, with its line.
  bool check_nans = false;
  /// The positions of arguments to update in place. Pass them with `std::move`, which leaves their
  /// arrays null. An array that is not moved, or that has another handle, is copied first.
  std::vector<std::size_t> donate;
};

namespace detail {
class JitCache;
std::shared_ptr<JitCache> make_jit_cache(const JitOptions& options, Where where);
/// `expiring` has a bit for each argument that was moved in.
Tree call_jit(JitCache& cache, const TreeFunction& f, TreeViews args, std::uint64_t expiring);
std::size_t count_traces(const JitCache& cache);
} // namespace detail

/// The result of `jit`. Copies share their compiled code, and many threads may call one at once.
template <class F>
class Jitted {
public:
  /// Starts with an empty cache. `jit` is the usual way to make one.
  Jitted(F f, const JitOptions& options, Where where)
      : f_(std::move(f)), cache_(detail::make_jit_cache(options, where)) {}

  /// Runs the compiled code, after tracing and compiling `f` if these arguments are of a new kind.
  template <class... Args>
  auto operator()(Args&&... args) const {
    std::uint64_t expiring = 0;
    [[maybe_unused]] std::uint64_t bit = 1;
    ((expiring |= std::is_reference_v<Args> || std::is_const_v<Args> ? 0 : bit, bit <<= 1), ...);
    return call(expiring, detail::traceable(args)...);
  }
  /// How many traces are cached.
  [[nodiscard]] std::size_t trace_count() const { return detail::count_traces(*cache_); }

private:
  template <class... Args>
  auto call(std::uint64_t expiring, const Args&... args) const {
    return detail::call_jit(*cache_, detail::erased<Args...>(f_), detail::views(args...), expiring)
        .template take<detail::Result<F, Args...>>();
  }

  mutable F f_;
  std::shared_ptr<detail::JitCache> cache_;
};

/// `f`, traced and compiled once for each structure, shape, dtype and static value of its
/// arguments, which are trees. An argument that is a number becomes a traced scalar. Whatever `f`
/// captures is frozen when it is traced.
template <class F = detail::Unary>
[[nodiscard]] Jitted<F> jit(F f, const JitOptions& options = {}, Where where = Where::current()) {
  return {std::move(f), options, where};
}

} // namespace top
