#include "cache/build_id.h"

#include <top/ir/program.h>
#include <top/runtime/image.h>
#include <top/transforms/transforms.h>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/TargetParser/Host.h>
#include <mlir/Bytecode/BytecodeWriter.h>

#include <cstring>
#include <link.h>

namespace top::codegen::cache {
namespace {

using Segment = ElfW(Phdr);

/// A program or a shared library, as it is loaded. Its file may have been replaced since.
struct Object {
  uintptr_t base;
  llvm::ArrayRef<Segment> segments;

  [[nodiscard]] llvm::StringRef bytesOf(const Segment& segment) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    return {reinterpret_cast<const char*>(base + segment.p_vaddr), segment.p_filesz};
  }

  [[nodiscard]] bool holds(uintptr_t address) const {
    return llvm::any_of(segments, [&](const Segment& segment) {
      return segment.p_type == PT_LOAD && address - base - segment.p_vaddr < segment.p_memsz;
    });
  }

  /// The hash that the linker has left in a note, if it was asked to.
  [[nodiscard]] llvm::StringRef gnuBuildId() const {
    for (const Segment& segment : segments) {
      if (segment.p_type != PT_NOTE) continue;
      const uint64_t alignment = std::max<uint64_t>(segment.p_align, 4);
      ElfW(Nhdr) note;
      for (llvm::StringRef rest = bytesOf(segment); rest.size() >= sizeof note;) {
        std::memcpy(&note, rest.data(), sizeof note);
        const size_t start = llvm::alignTo(sizeof note + note.n_namesz, alignment);
        if (note.n_type == NT_GNU_BUILD_ID && rest.substr(sizeof note).starts_with(ELF_NOTE_GNU))
          return rest.substr(start, note.n_descsz);
        rest = rest.substr(llvm::alignTo(start + note.n_descsz, alignment));
      }
    }
    return {};
  }

  /// Without a build ID, the code itself is hashed.
  void addTo(llvm::BLAKE3& hash) const {
    if (const llvm::StringRef id = gnuBuildId(); !id.empty()) return hash.update(id);
    for (const Segment& segment : segments)
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0) hash.update(bytesOf(segment));
  }
};

void addObjectOf(auto* function, llvm::BLAKE3& hash) {
  struct Search {
    uintptr_t address;
    llvm::BLAKE3& hash;
  } search{reinterpret_cast<uintptr_t>(function), hash};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        const auto& [address, hash] = *static_cast<Search*>(data);
        const Object object{info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}};
        if (!object.holds(address)) return 0;
        object.addTo(hash);
        return 1;
      },
      &search);
}

} // namespace

const std::string& buildId() {
  static const auto* const id = [] {
    // A function of each library that has a say in the code, wherever that has been linked.
    llvm::BLAKE3 hash;
    addObjectOf(&serialize_images, hash);
    addObjectOf(&ir::assumptionsOf, hash);
    addObjectOf(&transforms::mergeLoops, hash);
    addObjectOf(&buildId, hash);
    addObjectOf(&mlir::writeBytecodeToFile, hash);
    addObjectOf(&llvm::sys::getProcessTriple, hash);
    // Never destroyed: other threads may still be compiling when the process exits.
    return new std::string(llvm::toStringRef(hash.final()));
  }();
  return *id;
}

} // namespace top::codegen::cache
