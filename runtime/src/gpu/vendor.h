// What the drivers share: libraries opened at run time, their errors, and the conventions of BLAS.
#pragma once

#include <top/device.h>
#include <top/dtype.h>
#include <top/runtime/abi.h>

#include <initializer_list>
#include <string>
#include <string_view>

// A vendor's header defines some names as those of versioned symbols, so they must be expanded.
#define TOP_QUOTE(name) #name
#define TOP_DECLARE(name) decltype(&::name) name = nullptr; // NOLINT(bugprone-macro-parentheses)
#define TOP_BIND(name) library.bind(name, TOP_QUOTE(name));

namespace top::gpu {

/// Never closed, since drivers leave threads and exit handlers behind.
class VendorLibrary {
public:
  /// Opens the first of these that loads. Throws `ErrorKind::unsupported` if none does.
  VendorLibrary(std::initializer_list<const char*> names);

  [[nodiscard]] bool has(const char* symbol) const;
  /// Throws if the library is too old to have it.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(address(symbol));
  }

private:
  [[nodiscard]] void* address(const char* symbol) const;

  const char* name_ = nullptr;
  void* handle_ = nullptr;
};

/// The base of a table of CUDA's or HIP's functions, which turns their results into errors. A
/// result of zero is success.
class DriverApi {
public:
  DriverApi(Backend backend, int out_of_memory)
      : backend_(backend), out_of_memory_(out_of_memory) {}
  virtual ~DriverApi() = default;

  /// Throws on failure, with `details` after the message. A sticky error also poisons the backend.
  void check(int result, const char* function, std::string_view details = {}) const;
  /// As `check`, but any error poisons the backend, since no array can be trusted after it.
  void check_wait(int result, const char* function) const;
  /// For clean-ups, which cannot throw. An error that is not sticky only leaks what was to be
  /// freed.
  void note(int result, const char* function) const noexcept;

private:
  /// Called once for each failure.
  [[nodiscard]] virtual std::string describe(int result, const char* function) const = 0;
  /// Whether the error makes all later calls in the context fail too.
  [[nodiscard]] virtual bool is_sticky(int result) const = 0;

  Backend backend_;
  int out_of_memory_;
};

/// A product as BLAS takes it. Its matrices are column-major, so it computes rhs' x lhs'.
struct Gemm {
  explicit Gemm(const abi::Product& product);

  DType dtype, sum_dtype, result_dtype;
  bool transpose_a, transpose_b;
  int m, n, k, lda, ldb, batch;
  long long stride_a, stride_b, stride_c;
  const void *a, *b;
  void* c;
  const void *one, *zero; ///< Of `sum_dtype`.
};

} // namespace top::gpu
