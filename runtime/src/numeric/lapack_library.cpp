#include "src/numeric/lapack_library.h"

#include "src/locks.h"

#include <top/error.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <dlfcn.h>
#include <string>

namespace top::lapack {
namespace {

constexpr std::array<float, 4> singles{1, 0, -1, 0};
constexpr std::array<double, 4> doubles{1, 0, -1, 0};

struct Name {
  Routine Routines::* routine;
  const char *real, *complex;
};
constexpr std::array<Name, 16> names{{{&Routines::gemm, "gemm", "gemm"},
                                      {&Routines::trsm, "trsm", "trsm"},
                                      {&Routines::trsv, "trsv", "trsv"},
                                      {&Routines::laswp, "laswp", "laswp"},
                                      {&Routines::getrf, "getrf", "getrf"},
                                      {&Routines::potrf, "potrf", "potrf"},
                                      {&Routines::geqrf, "geqrf", "geqrf"},
                                      {&Routines::gesdd, "gesdd", "gesdd"},
                                      {&Routines::syrk, "syrk", "herk"},
                                      {&Routines::orgqr, "orgqr", "ungqr"},
                                      {&Routines::syevd, "syevd", "heevd"},
                                      {&Routines::geqp3, "geqp3", "geqp3"},
                                      {&Routines::gehrd, "gehrd", "gehrd"},
                                      {&Routines::sytrd, "sytrd", "hetrd"},
                                      {&Routines::geev, "geev", "geev"},
                                      {&Routines::gees, "gees", "gees"}}};

[[noreturn]] void fail_to_open() {
  throw Error(ErrorKind::unsupported,
              std::string("this program needs LAPACK: ") + dlerror() +
                  "; install OpenBLAS, or name another library in TOP_LAPACK");
}

/// It is never closed.
struct Library {
  Library() {
    const char* chosen = std::getenv("TOP_LAPACK");
    // The first is that of the Python package scipy-openblas32, on the search path of the wheel.
    if (chosen != nullptr && *chosen != 0 ? !open(chosen)
                                          : !open("libscipy_openblas.so") && !open(openblas))
      fail_to_open();
    if (dlsym(handle, "scipy_sgemm_") != nullptr) prefix = "scipy_";
    for (std::size_t kind = 0; kind < routines.size(); ++kind) {
      for (const Name& name : names) {
        std::string symbol(1, "sdcz"[kind]);
        void* address = find(symbol.append(kind < 2 ? name.real : name.complex).append("_"));
        if (address == nullptr) fail_to_open();
        routines[kind].*name.routine = Routine(address);
        addresses.push_back(address);
      }
      routines[kind].one =
          kind % 2 == 0 ? static_cast<const void*>(singles.data()) : doubles.data();
      routines[kind].minus_one =
          kind % 2 == 0 ? static_cast<const void*>(&singles[2]) : &doubles[2];
    }

    get_threads = reinterpret_cast<int (*)()>(find("openblas_get_num_threads"));
    set_threads = reinterpret_cast<void (*)(int)>(find("openblas_set_num_threads"));
    if (shared || set_threads == nullptr) return;
    // The application had not loaded this OpenBLAS, so the threads that it started can be stopped.
    set_threads(1);
    if (void* stop = dlsym(handle, "blas_thread_shutdown_")) reinterpret_cast<int (*)()>(stop)();
  }

  bool open(const char* file) {
    shared = dlopen(openblas, RTLD_LAZY | RTLD_NOLOAD) != nullptr ||
             dlopen(file, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
    handle = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    return handle != nullptr;
  }

  [[nodiscard]] void* find(const std::string& name) const {
    return dlsym(handle, (prefix + name).c_str());
  }

  static constexpr const char* openblas = "libopenblas.so.0";
  void* handle = nullptr;
  bool shared = false;                ///< Whether the application had loaded it.
  const char* prefix = "";            ///< SciPy's builds put one before each public name.
  std::vector<const void*> addresses; ///< Of all the routines.
  std::array<Routines, 4> routines{};
  int (*get_threads)() = nullptr;
  void (*set_threads)(int) = nullptr;
};

const Library& library() {
  static const Library instance;
  return instance;
}

Layout find_layout(const Library& blas) {
  Layout result;
  const auto add_library_of = [&](const void* address) -> const void* {
    Dl_info info = {};
    if (address == nullptr || dladdr(address, &info) == 0) return nullptr;
    if (std::ranges::count(result.libraries, info.dli_fbase) == 0)
      result.libraries.push_back(info.dli_fbase);
    return info.dli_fbase;
  };
  for (const void* address : blas.addresses) add_library_of(address);
  result.openblas = add_library_of(reinterpret_cast<void*>(blas.get_threads));
  result.take_buffer = reinterpret_cast<void* (*)(int)>(dlsym(blas.handle, "blas_memory_alloc"));
  result.return_buffer = reinterpret_cast<void (*)(void*)>(dlsym(blas.handle, "blas_memory_free"));
  return result;
}

// The application may use the same OpenBLAS, so the last call to end restores its setting.
int running_calls = 0;
int threads_before = 1;

} // namespace

const Routines& routines_for(DType dtype) {
  return library().routines[(is_complex(dtype) ? 2 : 0) + (real_dtype(dtype) == f64 ? 1 : 0)];
}

const Layout& layout() {
  static const Layout instance = find_layout(library());
  return instance;
}

WithoutThreads::WithoutThreads() {
  const Library& blas = library();
  const std::scoped_lock lock(mutex_of(Shared::lapack_threads));
  if (running_calls++ > 0 || blas.get_threads == nullptr || blas.set_threads == nullptr) return;
  threads_before = blas.get_threads();
  if (threads_before != 1) blas.set_threads(1);
}

WithoutThreads::~WithoutThreads() {
  const std::scoped_lock lock(mutex_of(Shared::lapack_threads));
  if (--running_calls == 0 && threads_before != 1) library().set_threads(threads_before);
}

} // namespace top::lapack
