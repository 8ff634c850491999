#include "src/builtins.h"
#include "src/locks.h"
#include "src/scanner.h"

#include <top/error.h>
#include <top/host_function.h>

#include <map>

namespace top {
namespace {

struct Family {
  std::string_view prefix;
  HostFunction (*find)(std::string_view name);
};

constexpr Family families[] = {
    {"top.lapack.", find_lapack_function}, {"top.fft.", find_fft_function},
    {"top.sort", find_sort_function},      {"top.sparse.", find_sparse_function},
    {"top.mpi.", find_mpi_function},       {"top.", find_report_function},
};

using Registry = std::map<std::string, HostFunction, std::less<>>;

Registry& registry() {
  // Never destroyed: the functions may belong to libraries that are unloaded first.
  static auto* const instance = new Registry;
  return *instance;
}

} // namespace

void register_host_function(std::string name, HostFunction function) {
  if (!function)
    throw Error(ErrorKind::invalid_argument, "the host function " + excerpt(name) + " is empty");
  // The function that this replaces is destroyed after the lock is released, since that may run any
  // code of the user's.
  const std::scoped_lock lock(mutex_of(Shared::host_functions));
  registry()[std::move(name)].swap(function);
}

HostFunction find_host_function(std::string_view name) {
  Registry& known = registry();
  {
    const std::scoped_lock lock(mutex_of(Shared::host_functions));
    if (const auto found = known.find(name); found != known.end()) return found->second;
  }
  for (const Family& family : families) {
    HostFunction function = name.starts_with(family.prefix) ? family.find(name) : nullptr;
    if (!function) continue;
    const std::scoped_lock lock(mutex_of(Shared::host_functions));
    return known.try_emplace(std::string(name), std::move(function)).first->second;
  }
  throw Error(ErrorKind::unsupported, "no host function is registered as " + excerpt(name));
}

} // namespace top
