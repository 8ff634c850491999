// What the cache holds for one program. That leaves out the program's large constants, such as a
// model's weights, since whoever looks the program up has them already.
#pragma once

#include "cache/key.h"

namespace top::codegen::cache {

/// The bytes of each large constant of a program. They last as long as its context.
using Originals = std::vector<llvm::StringRef>;
Originals originalsOf(mlir::ModuleOp module);

/// `offsets` are where the constants start in `image.constants`, in ascending order. Gives nothing
/// if the entry would take more than `mostBytes`.
std::optional<std::string> encodeEntry(ModuleImage image, llvm::ArrayRef<int64_t> offsets,
                                       const Key& key, const Originals& originals,
                                       uint64_t mostBytes);
/// Gives nothing if the entry is damaged, or was made for another key.
std::optional<ModuleImage> decodeEntry(std::string_view bytes, const Key& key,
                                       const Originals& originals);

} // namespace top::codegen::cache
