#include "src/numeric/imports.h"

#include "src/descriptor.h"

#include <top/error.h>

#include <atomic>
#include <cstdint>
#include <link.h>
#include <span>
#include <sys/mman.h>
#include <unistd.h>

namespace top {
namespace {

using Address = std::uintptr_t;

template <class T>
T* at(Address address) {
  return reinterpret_cast<T*>(address); // NOLINT(performance-no-int-to-ptr): as ELF gives them.
}

Address page_of(Address address) { return address - address % getpagesize(); }

struct Loaded {
  Address inside, base = 0;
  std::span<const Elf64_Phdr> segments;
};

Loaded library_holding(const void* address) {
  Loaded result{reinterpret_cast<Address>(address)};
  const auto visit = [](dl_phdr_info* info, std::size_t, void* data) {
    Loaded& found = *static_cast<Loaded*>(data);
    const std::span segments(info->dlpi_phdr, info->dlpi_phnum);
    for (const Elf64_Phdr& segment : segments) {
      if (segment.p_type == PT_LOAD &&
          found.inside - (info->dlpi_addr + segment.p_vaddr) < segment.p_memsz)
        found = {found.inside, info->dlpi_addr, segments};
    }
    return found.segments.empty() ? 0 : 1;
  };
  dl_iterate_phdr(visit, &result);
  return result;
}

bool fills_slot(const Elf64_Rela& relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
         type == R_AARCH64_GLOB_DAT;
}

} // namespace

void* Import::redirect(void* function) const {
  void* page = at<void>(page_of(reinterpret_cast<Address>(slot)));
  if (read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) {
    throw Error(ErrorKind::unsupported, "cannot redirect a library's calls to " +
                                            std::string(name) + ": " + system_message());
  }
  void* before = std::atomic_ref(*slot).exchange(function);
  if (read_only) mprotect(page, 1, PROT_READ);
  return before;
}

std::vector<Import> imports_of(const void* address) {
  const auto [inside, base, segments] = library_holding(address);
  Address entries[DT_NUM] = {};
  Address protected_start = 0, protected_end = 0;
  for (const Elf64_Phdr& segment : segments) {
    const Address start = base + segment.p_vaddr;
    if (segment.p_type == PT_GNU_RELRO) {
      protected_start = page_of(start);
      protected_end = page_of(start + segment.p_memsz);
    }
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = at<Elf64_Dyn>(start); entry->d_tag != DT_NULL; ++entry)
      if (entry->d_tag < DT_NUM) entries[entry->d_tag] = entry->d_un.d_val;
  }
  // Some loaders add the base to these addresses, and some do not.
  const auto table = [&](int tag) { return entries[tag] + (entries[tag] < base ? base : 0); };

  std::vector<Import> imports;
  for (const auto& [tag, size] : {std::pair{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}}) {
    for (const Elf64_Rela& relocation :
         std::span(at<Elf64_Rela>(table(tag)), entries[size] / sizeof(Elf64_Rela))) {
      const Elf64_Sym& symbol = at<Elf64_Sym>(table(DT_SYMTAB))[ELF64_R_SYM(relocation.r_info)];
      if (!fills_slot(relocation) || symbol.st_shndx != SHN_UNDEF) continue;
      const Address slot = base + relocation.r_offset;
      imports.push_back({at<char>(table(DT_STRTAB) + symbol.st_name), at<void*>(slot),
                         slot >= protected_start && slot < protected_end});
    }
  }
  return imports;
}

} // namespace top
