#include "src/gpu/vendor.h"

#include "src/gpu/queue.h"

#include <top/error.h>

#include <fmt/core.h>

#include <dlfcn.h>

namespace top::gpu {

VendorLibrary::VendorLibrary(std::initializer_list<const char*> names) {
  std::string reason;
  for (const char* name : names) {
    name_ = name;
    handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    // Prefer the error of a library that exists but fails to load over that of a missing one.
    const std::string failure = dlerror();
    if (reason.empty() || !failure.starts_with(fmt::format("{}: cannot open", name)))
      reason = failure;
  }
  throw Error(ErrorKind::unsupported, "the driver does not load: " + reason);
}

bool VendorLibrary::has(const char* symbol) const { return dlsym(handle_, symbol) != nullptr; }

void* VendorLibrary::address(const char* symbol) const {
  if (void* found = dlsym(handle_, symbol)) return found;
  throw Error(ErrorKind::device_error, fmt::format("{} is too old: it lacks {}", name_, symbol));
}

void DriverApi::check(int result, const char* function, std::string_view details) const {
  if (result == 0) return;
  const std::string message = describe(result, function).append(details);
  if (is_sticky(result)) poison(backend_, message);
  throw Error(result == out_of_memory_ ? ErrorKind::out_of_memory : ErrorKind::device_error,
              message);
}

void DriverApi::check_wait(int result, const char* function) const {
  if (result != 0) poison(backend_, describe(result, function));
}

void DriverApi::note(int result, const char* function) const noexcept {
  if (result == 0) return;
  const std::string message = describe(result, function);
  if (is_sticky(result)) note_fault(backend_, message);
}

Gemm::Gemm(const abi::Product& product)
    : dtype(dtype_of(product)), sum_dtype(dtype == f64 ? f64 : f32),
      result_dtype((product.dtype & abi::Product::keeps_sums) != 0 ? sum_dtype : dtype),
      transpose_a(product.rhs_transposed != 0), transpose_b(product.lhs_transposed != 0),
      m(static_cast<int>(product.columns)), n(static_cast<int>(product.rows)),
      k(static_cast<int>(product.k)), lda(transpose_a ? k : m), ldb(transpose_b ? n : k),
      batch(static_cast<int>(product.batch)), stride_a(product.columns * product.k),
      stride_b(product.rows * product.k), stride_c(product.rows * product.columns), a(product.rhs),
      b(product.lhs), c(product.result) {
  static constexpr float floats[] = {0, 1};
  static constexpr double doubles[] = {0, 1};
  const bool wide = sum_dtype == f64;
  zero = wide ? static_cast<const void*>(&doubles[0]) : &floats[0];
  one = wide ? static_cast<const void*>(&doubles[1]) : &floats[1];
}

} // namespace top::gpu
