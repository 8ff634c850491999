// What the drivers share: libraries that are opened at run time, and the conventions of BLAS.
#pragma once

#include <top/runtime/abi.h>

#include <initializer_list>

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

/// A product as BLAS takes it. Its matrices are column-major, so it computes rhs' x lhs'.
struct Gemm {
  explicit Gemm(const abi::Product& product);

  bool transpose_a, transpose_b;
  int m, n, k, lda, ldb, batch;
  long long stride_a, stride_b, stride_c;
  const void *a, *b;
  void* c;
  const void *one, *zero; ///< In the type of the sums.
};

} // namespace top::gpu
