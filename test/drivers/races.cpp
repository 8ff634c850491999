// The stand-ins run one thread at a time, so most races would give the right answer.
#include "stand_in/workgroup.h"

#include <catch2/catch.hpp>

namespace top::stand_in {
namespace {

using Catch::Contains;

std::uint64_t run_instruction(std::string_view name) {
  Operands operands{};
  execute(find_instruction(name), &operands, 0);
  return static_cast<std::uint64_t>(operands.result[0]);
}

struct Step {
  Use use;
  std::uint64_t flipped = 0; ///< Thread `t` uses element `t ^ flipped`.
};

/// Each thread takes two steps. All workgroups use the same addresses.
std::string fault_of(Step first, bool barrier, Step second, std::uint32_t workgroups = 1,
                     bool is_shared = false) {
  static std::function<void()> body;
  body = [=] {
    const std::uint64_t thread = run_instruction("llvm.amdgcn.workitem.id.x");
    check_order(256 + 4 * (thread ^ first.flipped), 1, 4, first.use, is_shared);
    if (barrier) run_instruction("llvm.amdgcn.s.barrier");
    check_order(256 + 4 * (thread ^ second.flipped), 1, 4, second.use, is_shared);
  };
  const Kernel kernel{.name = "test",
                      .function = [](const std::int64_t*) { body(); },
                      .threads = 32,
                      .cooperates = barrier};
  return run({.kernel = &kernel, .width = workgroups, .height = 1, .subgroup_size = 32});
}

TEST_CASE("a stand-in finds threads that race") {
  using enum Use;
  CHECK(fault_of({read}, false, {write}).empty());
  CHECK(fault_of({read}, false, {read, 1}).empty());
  CHECK(fault_of({reset}, false, {reset, 1}).empty());
  CHECK(fault_of({write}, true, {read, 1}).empty());
  CHECK(fault_of({read}, true, {write, 1}).empty());
  CHECK_THAT(fault_of({write}, false, {read, 1}), Contains("races"));
  CHECK_THAT(fault_of({write}, false, {write, 1}), Contains("races"));
  CHECK_THAT(fault_of({read}, false, {reset, 1}), Contains("races"));

  // Nothing orders workgroups, but each has its own shared memory.
  CHECK_THAT(fault_of({write}, true, {read}, 2), Contains("races"));
  CHECK(fault_of({write}, true, {read}, 2, true).empty());
}

} // namespace
} // namespace top::stand_in
