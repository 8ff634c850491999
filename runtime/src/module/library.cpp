#include "src/module/library.h"

#include "src/descriptor.h"
#include "src/module/host_cpu.h"
#include "src/scanner.h"

#include <top/error.h>

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace top {
namespace {

[[noreturn]] void fail_loading(const std::string& reason) {
  throw Error(ErrorKind::file_error, "cannot load the module's code: " + reason);
}

int create_memory_file() {
  // MFD_EXEC, which newer kernels may demand and older ones reject.
  constexpr unsigned executable = 0x10;
  const int number = memfd_create("top-module", MFD_CLOEXEC | executable);
  return number >= 0 || errno != EINVAL ? number : memfd_create("top-module", MFD_CLOEXEC);
}

// dlopen matches loaded libraries by path, so a reused descriptor number would name an old one, and
// keeping every descriptor open would limit a process to a thousand modules. Instead the path is
// made unique by encoding the bits of the file's inode number as `./` and `.//`.
std::string unique_path(const Descriptor& file) {
  struct stat status = {};
  if (fstat(file.number(), &status) != 0) fail_loading(system_message());
  std::string path = "/proc/self/fd/";
  for (ino_t bits = status.st_ino; bits != 0; bits /= 2) path += bits % 2 != 0 ? "./" : ".//";
  return path + std::to_string(file.number());
}

} // namespace

Library::Library(const ModuleImage& image) {
  if (std::string reason = host_refusal(image); !reason.empty())
    throw Error(ErrorKind::unsupported, std::move(reason));
  const Descriptor file(create_memory_file());
  if (!file || !file.write_all(image.library)) fail_loading(system_message());
  const std::string path = unique_path(file);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    const std::string reason = dlerror();
    fail_loading(reason.starts_with(path + ": ") ? reason.substr(path.size() + 2) : reason);
  }
  handle_ = std::shared_ptr<void>(handle, dlclose);
}

std::vector<std::span<const std::byte>> Library::segments() const {
  link_map* map = nullptr;
  Dl_info start = {};
  if (dlinfo(handle_.get(), RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0 ||
      dladdr(map->l_ld, &start) == 0)
    return {};
  const auto* base = static_cast<const std::byte*>(start.dli_fbase);
  const auto& file = *reinterpret_cast<const Elf64_Ehdr*>(base);
  std::vector<std::span<const std::byte>> found;
  for (const Elf64_Phdr& segment :
       std::span(reinterpret_cast<const Elf64_Phdr*>(base + file.e_phoff), file.e_phnum))
    if (segment.p_type == PT_LOAD) found.emplace_back(base + segment.p_vaddr, segment.p_memsz);
  return found;
}

abi::EntryFunction Library::function(const std::string& symbol) const {
  void* address = dlsym(handle_.get(), symbol.c_str());
  if (address == nullptr) fail_loading("it does not define " + excerpt(symbol));
  return reinterpret_cast<abi::EntryFunction>(address);
}

} // namespace top
