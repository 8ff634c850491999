// Runs a GPU kernel's threads on the CPU, and does what its vendor's instructions do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace top::stand_in {

/// A call of a vendor's intrinsic. Each value starts its slot.
struct alignas(32) Operands {
  static constexpr std::size_t slot_bytes = 32, max_arguments = 10;

  std::byte result[slot_bytes];
  std::byte arguments[max_arguments][slot_bytes];
};

struct Instruction {
  enum class Scope : std::uint8_t { thread, subgroup, workgroup };

  std::string_view prefix; ///< Of the intrinsic's name.
  Scope scope;
  /// Gets the operands of one thread, or of each lane.
  void (*run)(std::span<Operands* const> lanes);
};

/// Null for an intrinsic that the stand-ins do not know.
const Instruction* find_instruction(std::string_view name);

// What a kernel calls.

/// `site` tells apart the calls of one instruction.
void execute(const Instruction* instruction, Operands* operands, std::int64_t site);
/// `object` is the variable that is accessed, or null for allocated memory.
void check_access(std::uint64_t address, std::uint64_t bytes, std::uint64_t alignment,
                  std::uint64_t object, std::uint64_t object_bytes);
/// An atomic update counts as a read. Threads may all `reset` an element to one constant.
enum class Use : std::uint8_t { read, write, reset };
/// Faults if another thread has used one of the elements, either of the two writes, and no barrier
/// lies between them.
void check_order(std::uint64_t address, std::uint64_t count, std::uint64_t element_bytes, Use use,
                 bool is_shared);
std::uint16_t round_to_bf16(double value);

struct Kernel {
  std::string name;
  void (*function)(const std::int64_t* words) = nullptr;
  std::size_t words = 0;
  std::uint32_t threads = 0; ///< What it was compiled for.
  bool cooperates = false;   ///< Whether any thread waits for another.
  std::vector<std::span<std::byte>> shared;
};

struct Launch {
  const Kernel* kernel;
  std::uint32_t width, height, subgroup_size;
  std::vector<std::int64_t> words;
  /// The allocation that holds an address, or nothing.
  std::function<std::span<std::byte>(std::uint64_t)> allocation_at;
};

/// Returns what went wrong, if anything. One launch runs at a time.
std::string run(const Launch& launch);

} // namespace top::stand_in
