#include "src/scanner.h"

#include <top/error.h>
#include <top/host_function.h>

#include <map>
#include <mutex>

namespace top {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, HostFunction, std::less<>> functions;
};

Registry& registry() {
  // Never destroyed: the functions may belong to libraries that are unloaded first.
  static auto* const instance = new Registry;
  return *instance;
}

} // namespace

void register_host_function(std::string name, HostFunction function) {
  if (!function)
    throw Error(ErrorKind::invalid_argument, "the host function " + excerpt(name) + " is empty");
  const std::scoped_lock lock(registry().mutex);
  registry().functions.insert_or_assign(std::move(name), std::move(function));
}

HostFunction find_host_function(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().functions.find(name);
  if (found == registry().functions.end())
    throw Error(ErrorKind::unsupported, "no host function is registered as " + excerpt(name));
  return found->second;
}

} // namespace top
