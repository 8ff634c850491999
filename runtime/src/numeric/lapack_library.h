// The LAPACK of this process: OpenBLAS, or the library that TOP_LAPACK names.
#pragma once

#include <top/dtype.h>

#include <cstddef>
#include <vector>

namespace top::lapack {

/// Fortran takes everything by address, and then the length of each string.
class Routine {
public:
  Routine() = default;
  explicit Routine(void* address) : address_(address) {}

  template <class... Args>
  void operator()(const Args&... args) const {
    using Length = std::size_t;
    using Function = void (*)(decltype(pass(args))..., Length, Length, Length, Length);
    reinterpret_cast<Function>(address_)(pass(args)..., 1, 1, 1, 1);
  }

  /// The argument would be converted to a temporary, whose address would dangle during the call.
  static void pass(long) = delete;

private:
  static const void* pass(const int& number) { return &number; }
  static const void* pass(const char& letter) { return &letter; }
  static const void* pass(const void* array) { return array; }

  void* address_ = nullptr;
};

/// The routines for one dtype, by their names for real numbers.
struct Routines {
  Routine gemm, trsm, trsv, laswp, getrf, potrf, geqrf, gesdd, syrk, orgqr, syevd;
  Routine geqp3, gehrd, sytrd, geev, gees;
  const void *one, *minus_one;
};

/// Opens the library at the first call, and throws if that fails. `dtype` is f32, f64, c64 or c128.
const Routines& routines_for(DType dtype);

/// Where the code is. LAPACK, BLAS and OpenBLAS's kernels may each have a library of their own.
struct Layout {
  std::vector<const void*> libraries; ///< The address at which each is loaded.
  const void* openblas = nullptr;     ///< The one with OpenBLAS's kernels, if any.
  /// OpenBLAS's pool of buffers, which maps a new one when all are taken.
  void* (*take_buffer)(int) = nullptr;
  void (*return_buffer)(void*) = nullptr;
};
const Layout& layout();

/// While one of these lives, OpenBLAS works only on the thread that calls it. Its own threads would
/// spin against the pool's, and would make results depend on their number.
class WithoutThreads {
public:
  WithoutThreads();
  ~WithoutThreads();
  WithoutThreads(const WithoutThreads&) = delete;
  WithoutThreads& operator=(const WithoutThreads&) = delete;
};

} // namespace top::lapack
