// Arrays of which this replica holds only a part.
#pragma once

#include <top/ir/sharding.h>
#include <top/runtime/driver.h>

namespace top::detail {

/// The memory of a `Buffer` that has the spec of the whole array.
struct Split final : driver::Memory {
  Split(Buffer part, ir::Sharding sharding)
      : part(std::move(part)), sharding(std::move(sharding)) {}

  /// Null for any other buffer.
  static const Split* of(const Buffer& buffer) {
    const bool is_split = buffer && buffer.memory() && buffer.memory_space() == MemorySpace::main;
    return is_split ? static_cast<const Split*>(buffer.memory().get()) : nullptr;
  }
  /// `part` itself, if nothing is cut.
  static Buffer make(Spec whole, Buffer part, const ir::Sharding& sharding) {
    if (ir::replicasOf(sharding) == 0) return part;
    return Buffer::adopt(std::move(whole), {}, MemorySpace::main,
                         std::make_shared<Split>(std::move(part), sharding));
  }

  Buffer part;
  ir::Sharding sharding;
};

/// A hash of a small array, or of stretches all over a large one. It does not read a GPU's memory.
std::uint64_t sample_hash(const Buffer& array);
/// All replicas call this, and learn the first of their hashes in which any two differ.
std::optional<std::size_t> first_to_differ(llvm::ArrayRef<std::uint64_t> hashes);

} // namespace top::detail
