#include "src/plugin.h"

#include "src/builtins.h"

#include <top/error.h>

#include <dlfcn.h>

namespace top {

void* plugin_function(const char* file, const char* symbol, const char* needs) {
  Dl_info runtime = {};
  dladdr(reinterpret_cast<const void*>(&plugin_function), &runtime);
  std::string path = runtime.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, file);
  // Global, since some builds of MPI have plug-ins of their own that do not link it.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* function = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (function == nullptr)
    throw Error(ErrorKind::unsupported, std::string(needs) + ": " + dlerror());
  return function;
}

HostFunction find_sparse_function(std::string_view name) {
  void* find = plugin_function("libtop_sparse.so", "top_sparse_find",
                               "sparse solves need a Top that was built with Eigen");
  HostFunction function;
  reinterpret_cast<void (*)(std::string_view, HostFunction*)>(find)(name, &function);
  return function;
}

} // namespace top
