// OpenBLAS takes memory in two ways. Its large buffers are mapped when first needed and then kept,
// so it is enough to have it map them early. But its AVX-512 kernels for small products call
// `malloc` and `free` each time, for a packed copy of the last few rows. No setting avoids that,
// and other kernels would round differently from an ordinary call. So while a reserve exists, the
// library's calls to those two come here, and are passed on unless a prepared call made them.
#include "src/numeric/lapack_reserve.h"

#include "src/numeric/imports.h"
#include "src/numeric/lapack_library.h"

#include <top/error.h>
#include <top/threads.h>

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

namespace top::lapack {
namespace {

// The default TLS model would allocate on a thread's first use, if the runtime came by dlopen.
[[gnu::tls_model("initial-exec")]] constinit thread_local Reserve* in_use = nullptr;

/// A packed copy takes half a vector for each step of the product's K on x86, and two vectors
/// with SVE. The kernels take no product of over a million terms, which bounds it too.
constexpr std::int64_t bytes_per_step = 256, least_steps = 16, most_steps = 1 << 15;
/// OpenBLAS's pool has room for at least 50 buffers, some of which its own threads hold.
constexpr int most_buffers = 32;

/// Imports by which a LAPACK could allocate outside the reserve. `dlopen` is one, since the library
/// that it loads could allocate.
constexpr std::string_view other_allocators[] = {
    "calloc", "realloc", "posix_memalign", "aligned_alloc", "memalign",
    "mmap",   "mmap64",  "_Znwm",          "_Znam",         "dlopen"};

/// The slots of `malloc` and `free`, in each library that holds a part of LAPACK.
std::vector<Import> find_allocators() {
  const Layout& parts = layout();
  std::vector<Import> found;
  for (const void* library : parts.libraries) {
    for (const Import& import : imports_of(library)) {
      if (import.name == "malloc" || import.name == "free") found.push_back(import);
      if (library == parts.openblas || std::ranges::count(other_allocators, import.name) == 0)
        continue;
      throw Error(ErrorKind::unsupported,
                  fmt::format("prepare: this LAPACK calls {}, so a run might allocate; name "
                              "OpenBLAS in TOP_LAPACK, or make ordinary calls",
                              import.name));
    }
  }
  return found;
}

/// Has OpenBLAS map `count` buffers now. Each concurrent LAPACK call needs one.
void map_buffers(int count) {
  const Layout& parts = layout();
  if (parts.take_buffer == nullptr || parts.return_buffer == nullptr) return;
  std::array<void*, most_buffers> buffers{};
  for (void*& buffer : std::span(buffers).first(std::min(count, most_buffers)))
    buffer = parts.take_buffer(0);
  for (void* buffer : buffers)
    if (buffer != nullptr) parts.return_buffer(buffer);
}

struct Redirections {
  std::mutex mutex;
  int reserves = 0;
  std::vector<std::pair<Import, void*>> before;
};

Redirections& redirections() {
  // Never destroyed: a prepared call may be a static object too.
  static auto* const instance = new Redirections;
  return *instance;
}

} // namespace

Reserve::Reserve(std::int64_t longest)
    : bytes_(bytes_per_step * std::clamp(longest, least_steps, most_steps)) {
  for (Spare& spare : spares_) {
    spare.block.reset(std::malloc(bytes_));
    if (!spare.block) throw Error(ErrorKind::out_of_memory, "prepare: no memory for LAPACK");
    // Not zeros, which a compiler turns into a `calloc` that touches no page.
    std::memset(spare.block.get(), 1, bytes_);
  }
  auto& [mutex, reserves, before] = redirections();
  const std::scoped_lock lock(mutex);
  map_buffers(reserves + 1 + thread_count());
  if (reserves == 0) {
    for (const Import& import : find_allocators()) {
      void* own = import.name == "free" ? reinterpret_cast<void*>(take_back)
                                        : reinterpret_cast<void*>(lend);
      if (*import.slot != own) before.emplace_back(import, import.redirect(own));
    }
  }
  ++reserves;
}

Reserve::~Reserve() {
  auto& [mutex, reserves, before] = redirections();
  const std::scoped_lock lock(mutex);
  if (--reserves != 0) return;
  try {
    for (; !before.empty(); before.pop_back()) before.back().first.redirect(before.back().second);
  } catch (const Error&) {
    return; // Imports that stay redirected just forward to the real allocator.
  }
}

void Reserve::call(const HostFunction& function, std::string_view config,
                   std::span<const Buffer> inputs, std::span<const Buffer> outputs) {
  fell_short_ = false;
  {
    const struct Use {
      Reserve* outer;
      ~Use() { in_use = outer; }
    } use{std::exchange(in_use, this)};
    function(config, inputs, outputs);
  }
  for (Spare& spare : spares_) {
    if (!std::exchange(spare.lent, false)) continue;
    std::ignore = spare.block.release();
    fell_short_ = true;
  }
  if (!fell_short_) return;
  throw Error(ErrorKind::unsupported,
              "this LAPACK allocates more than a prepared call sets aside for it; name another in "
              "TOP_LAPACK, or make ordinary calls");
}

void* Reserve::lend(std::size_t bytes) {
  if (in_use == nullptr) return std::malloc(bytes);
  for (Spare& spare : in_use->spares_)
    if (spare.block && bytes <= in_use->bytes_ && !std::exchange(spare.lent, true))
      return spare.block.get();
  // The kernels do not check for null.
  in_use->fell_short_ = true;
  return std::malloc(bytes);
}

void Reserve::take_back(void* block) {
  if (in_use != nullptr) {
    for (Spare& spare : in_use->spares_)
      if (spare.block.get() == block && std::exchange(spare.lent, false)) return;
  }
  std::free(block);
}

} // namespace top::lapack
