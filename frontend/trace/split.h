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
    const bool isSplit = buffer && buffer.memory() && buffer.memory_space() == MemorySpace::main;
    return isSplit ? static_cast<const Split*>(buffer.memory().get()) : nullptr;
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

} // namespace top::detail
