#include "run_text.h"

#include <top/ir/builder.h>
#include <top/ir/constants.h>

#include <catch2/catch.hpp>
#include <mlir/Pass/PassManager.h>
#include <mlir/Transforms/Passes.h>

namespace top::test {
namespace {

using ir::Combiner;
using ir::Val;
using ir::Values;
using mlir::ValueRange;

/// A builder inside a function of `x: f32[n,3]`, at line 14 of model.cpp.
struct Fixture {
  mlir::OwningOpRef<mlir::ModuleOp> module = ir::parseProgram(
      sharedContext(), "func.func @main(%x: !top<f32[n,3]>) { return }", "test.mlir");
  mlir::Block& block = ir::findFunction(*module, "main").front();
  ir::Builder b{mlir::FileLineColLoc::get(sharedContext(), "model.cpp", 14, 0), &block.back()};
  Val x = b(block.getArgument(0));
};

TEST_CASE_METHOD(Fixture, "errors have a kind and the user's line, and leave no op behind") {
  const Error error = errorOf([&] { b.dot(x, x, {.lhsContracting = {1}, .rhsContracting = {0}}); });
  CHECK(std::string(error.what()) ==
        "model.cpp:14: dot_general: cannot contract f32[n,3] with f32[n,3]: 3 != n");
  CHECK(error.kind() == ErrorKind::shape_mismatch);
  CHECK(errorOf([&] { ~x; }).kind() == ErrorKind::dtype_mismatch);
  CHECK(errorOf([&] { b.transpose(x, {0}); }).kind() == ErrorKind::rank_mismatch);
  CHECK(errorOf([&] { b.reduce(Combiner::add, x, {2}); }).kind() == ErrorKind::invalid_argument);
  CHECK(llvm::hasSingleElement(block));
}

TEST_CASE_METHOD(Fixture, "an identity makes no op") {
  CHECK(b.reshape(x, x.shape()) == x);
  CHECK(b.broadcastTo(x, x.shape()) == x);
  CHECK(b.moveAxis(x, 1, 1) == x);
  CHECK(b.sliceAxis(x, 0, 0, "n") == x);
  CHECK(b.convert(x, f32) == x);
  CHECK(b.reduce(Combiner::add, x, {}) == x);
  CHECK(llvm::hasSingleElement(block));
}

TEST_CASE_METHOD(Fixture, "symbolic sizes are inferred, and what is unproved is recorded") {
  const Val tail = b.sliceAxis(x, 0, 1, "n", 2);
  CHECK(tail.type().getSpec() == spec(f32, {"n floordiv 2", 3}));
  CHECK(llvm::is_contained(ir::assumptionsOf(tail.getDefiningOp()), Dim("n - 1")));
  const Val joined = b.concatenate({x, x}, 0);
  CHECK(joined.type().getSpec() == spec(f32, {"2*n", 3}));
  CHECK(ir::assumptionsOf(joined.getDefiningOp()).empty());
}

TEST_CASE_METHOD(Fixture, "equal elements become a broadcast scalar") {
  const Val sevens = b.constant(array("[7, 7, 7] : i16[3]"));
  CHECK(sevens.getDefiningOp<ir::BroadcastOp>());
  CHECK(ir::splatValue(sevens) == 7);
  CHECK(!ir::splatValue(b.constant(array("[0.0, -0.0] : f32[2]"))));
  CHECK(!ir::splatValue(b.full(b.arrayType(c64), {1, 1})));
  CHECK(ir::splatValue(b.identity(Combiner::max, i8)) == -128);
  CHECK(ir::splatValue(b.identity(Combiner::min, u16)) == 65535);
  CHECK(ir::splatValue(b.identity(Combiner::all, bool_)) == 1);
  CHECK(ir::splatValue(b.fullInteger(b.arrayType(i8), 255)) == -1);
}

TEST_CASE_METHOD(Fixture, "a callback that throws leaves the function as it was") {
  const std::string before = ir::printProgram(*module);
  const auto failing = [&](ValueRange row) -> Values {
    CHECK(row[0].getParentRegion()->getParentOfType<mlir::func::FuncOp>());
    return b.whileLoop(
        row, [&](ValueRange) { return Values{b.scalar(bool_, 1)}; },
        [&](ValueRange carries) -> Values {
          b(carries[0]) * b(row[0]);
          throw std::logic_error("from the user");
        });
  };
  CHECK_THROWS_AS(b.scan({}, {x}, "n", false, failing), std::logic_error);
  CHECK(errorOf([&] {
          b.scan({x}, {}, 2, false, [&](ValueRange c) { return Values{b.convert(c[0], f64)}; });
        }).message() == "scan: yielded carry 0 must be f32[n,3], but is f64[n,3]");
  CHECK(ir::printProgram(*module) == before);

  const Values doubled =
      b.scan({}, {x}, "n", false, [&](ValueRange row) { return Values{b(row[0]) * 2}; });
  CHECK(doubled[0].getType() == x.getType());
  CHECK(doubled[0].getDefiningOp()->getNextNode() == &block.back());
  CHECK_NOTHROW(ir::verifyProgram(*module));
}

TEST_CASE_METHOD(Fixture, "a scalar body gets its own constants, and may capture nothing else") {
  const Val zero = b.scalar(f32, 0);
  const Values result =
      b.reduceWith({x}, {zero}, {1}, [&](ValueRange args) { return Values{b(args[1]) + zero}; });
  CHECK(zero.hasOneUse());
  CHECK(ir::typeOf(result[0]).getSpec() == spec(f32, {"n"}));
  const Val total = b.reduce(Combiner::add, x, {1, 0});
  CHECK(errorOf([&] {
          b.sort({x}, 0, [&](ValueRange args) { return Values{b(args[0]) < total}; });
        }).kind() == ErrorKind::unsupported);
  CHECK_NOTHROW(ir::verifyProgram(*module));
}

TEST_CASE("MLIR's inliner can inline a call within a region") {
  const auto module = ir::parseProgram(sharedContext(), R"(
    func.func @main() {
      top.scan 2 { func.call @tick() : () -> () top.yield }
      return
    }
    func.func private @tick() { top.host_call "tick"() "" : () -> () return })",
                                       "test.mlir");
  mlir::PassManager passes(sharedContext());
  passes.addPass(mlir::createInlinerPass());
  REQUIRE(succeeded(passes.run(*module)));
  CHECK_THAT(ir::printProgram(*module), Catch::Contains("host_call") && !Catch::Contains("@tick"));
}

TEST_CASE("an error keeps its kind and place through MLIR's diagnostics") {
  const mlir::Location nowhere = mlir::UnknownLoc::get(sharedContext());
  const Error error = errorOf([&] {
    ir::throwOnFailure(sharedContext(), ErrorKind::internal, [&] {
      return ir::guarded(nowhere, [] { throw Error(ErrorKind::file_error, "why", {"a.cpp", 3}); });
    });
  });
  CHECK(error.kind() == ErrorKind::file_error);
  CHECK(std::string(error.what()) == "a.cpp:3: why");
}

} // namespace
} // namespace top::test
