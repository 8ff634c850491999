#pragma once

#include <top/buffer.h>
#include <top/ir/builder.h>

namespace top::detail {

/// Where an array lives.
struct Place {
  Device device;
  MemorySpace space = MemorySpace::main;

  static Place of(const Buffer& buffer) { return {buffer.device(), buffer.memory_space()}; }
  [[nodiscard]] bool is_main() const { return space == MemorySpace::main; }
  friend bool operator==(Place, Place) = default;
};

/// `main memory`, or `gpu memory on cuda:0`.
std::string to_string(Place place);

/// The identity, which takes an array from one place to another.
ir::Val move_value(ir::Val value, Place from, Place to);
/// Where `op` takes its array, if it is such a move.
std::optional<Place> destination_of(mlir::Operation* op);

} // namespace top::detail
