// The verifier accepts the plans of every other test. Here it must refuse plans that are spoilt.
#include "plan/verify.h"

#include <top/ir/program.h>

#include <catch2/catch.hpp>

namespace top::codegen {
namespace {

using Catch::Contains;

/// A program after `plan-memory`.
struct Planned {
  explicit Planned(const std::string& text)
      : module(ir::parseProgram(context.get(), text, "test")),
        plan(materialize(ir::findFunction(*module, "main"), pool, machine)) {
    fuse(plan, pool, machine);
    mergeNests(plan, pool, machine);
    memory = planMemory(plan, machine);
    verify();
  }

  void verify() const {
    verifyPlan(plan, pool);
    verifyMemory(plan, memory);
  }

  std::unique_ptr<mlir::MLIRContext> context = ir::makeContext();
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Machine machine = Machine::of({});
  NodePool pool;
  BlockPlan plan;
  MemoryPlan memory;
};

/// Each step needs all of the one before, and the last needs the first two.
const char* const chain = R"(
  func.func @main(%x: !top<f32[n,300]>) -> !top<f32[n,300]> {
    %0 = top.cumulative add %x axis 0 : f32[n,300]
    %1 = top.cumulative max %0 axis 1 : f32[n,300]
    %2 = top.reverse %1 axes [0] : f32[n,300] -> f32[n,300]
    %3 = top.add %0, %2 : f32[n,300]
    return %3 : !top<f32[n,300]>
  })";

TEST_CASE("an array must be defined before it is read") {
  Planned planned(chain);
  REQUIRE(planned.plan.steps.size() == 3);
  std::swap(planned.plan.steps[0], planned.plan.steps[1]);
  CHECK_THROWS_WITH(planned.verify(),
                    Contains("test:3") && Contains("cumulative is read where it is not defined"));
}

TEST_CASE("all pieces of an array must be written before it is read") {
  Planned planned(R"(
    func.func @main(%x: !top<f32[300]>, %y: !top<f32[200]>) -> !top<f32[]> {
      %0 = top.concatenate %x, %y axis 0 : f32[300], f32[200] -> f32[500]
      %1 = top.reduce max %0 axes [0] : f32[500] -> f32[]
      return %1 : !top<f32[]>
    })");
  REQUIRE(planned.plan.steps.size() == 3);
  std::swap(planned.plan.steps[1], planned.plan.steps[2]);
  CHECK_THROWS_WITH(planned.verify(), Contains("concatenate is read before it is complete"));
}

TEST_CASE("no tile may read what another writes") {
  Planned planned(chain);
  std::vector<Step>& steps = planned.plan.steps;
  REQUIRE(steps.size() == 3);
  SECTION("a loop that is sequential") {
    steps[1].kernel.tiledLoops = 2;
    CHECK_THROWS_WITH(planned.verify(), Contains("first 2 loops cannot be tiled"));
  }
  SECTION("a reader that goes through the rows backwards") {
    steps[1].kernel.nests.push_back(steps[2].kernel.nests.at(0));
    steps[1].writes.set_union(steps[2].writes);
    steps.pop_back();
    CHECK_THROWS_WITH(planned.verify(), Contains("is shared by the tiles of loop 0"));
  }
}

TEST_CASE("live slots must not overlap") {
  Planned planned(R"(
    func.func @main(%x: !top<f32[n,300]>) -> !top<f32[]> {
      %0 = top.cumulative add %x axis 0 : f32[n,300]
      %1 = top.reverse %x axes [0] : f32[n,300] -> f32[n,300]
      %2 = top.cumulative max %1 axis 0 : f32[n,300]
      %3 = top.add %0, %2 : f32[n,300]
      %4 = top.reduce max %3 axes [0, 1] : f32[n,300] -> f32[]
      return %4 : !top<f32[]>
    })");
  SECTION("in the arena") {
    Slot* later = planned.memory.slotOf(planned.plan.steps.back().captures[1]);
    later->offset = planned.memory.slotOf(planned.plan.steps.back().captures[0])->offset + 64;
  }
  SECTION("with an argument that was not donated") {
    planned.memory.slotOf(planned.plan.steps.back().captures[1])->merged =
        planned.memory.slotOf(planned.plan.block->getArgument(0));
  }
  CHECK_THROWS_WITH(planned.verify(), Contains("is overwritten"));
}

TEST_CASE("a loop's carries must last from one iteration to the next") {
  Planned planned(R"(
    func.func @main(%a: !top<f32[1000]>, %b: !top<f32[1000]>) -> !top<f32[1000]> {
      %0:2 = top.scan 9 carry(%p = %a : f32[1000], %q = %b : f32[1000]) -> f32[1000], f32[1000] {
        %1 = top.reverse %p axes [0] : f32[1000] -> f32[1000]
        %2 = top.reverse %q axes [0] : f32[1000] -> f32[1000]
        %3 = top.add %1, %2 : f32[1000]
        top.yield %q, %3 : f32[1000], f32[1000]
      }
      return %0#0 : !top<f32[1000]>
    })");
  std::vector<Carry>& carries = planned.memory.steps[&planned.plan.steps.at(0)].carries;
  REQUIRE(carries.at(1).mode == Carry::Mode::swapped);
  // The next iteration would write over the value that the first carry has just taken.
  carries[1].source = 1;
  CHECK_THROWS_WITH(planned.verify(), Contains("is overwritten"));
}

} // namespace
} // namespace top::codegen
