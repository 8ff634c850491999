// Users' own rules, primitives and checkpoints.
#include "harness.h"

#include <top/host_function.h>

#include <catch2/catch.hpp>
#include <mlir/IR/IRMapping.h>

namespace top::test {
namespace {

using Catch::Contains;
using mlir::func::FuncOp;

/// A program in which `!V` stands for f64[2].
Sample program(Buffers arguments, std::string_view text) {
  return {std::move(arguments), "!V = !top<f64[2]>\n" + std::string(text)};
}

/// `main` is `f` with `attributes`, and f(x, y) = sin(x) y.
Sample calling(std::string_view attributes, std::string_view rules) {
  return program({reals({2}), reals({2})}, fmt::format(R"(
    func.func private @f(%x: !V, %y: !V) -> !V {{
      %s = top.sin %x : f64[2]
      %r = top.mul %s, %y : f64[2]
      return %r : !V
    }}
    func.func @main(%x: !V, %y: !V) -> !V {{
      %r = call @f(%x, %y) {{{}}} : (!V, !V) -> !V
      %e = top.exp %r : f64[2]
      return %e : !V
    }}
    {})",
                                                       attributes, rules));
}

// It calls its own function, on values and on a tangent.
constexpr std::string_view jvpRule = R"(
  func.func private @rule(%x: !V, %y: !V, %dx: !V, %dy: !V) -> (!V, !V) {
    %r = call @f(%x, %y) {top.jvp = @rule} : (!V, !V) -> !V
    %a = call @f(%x, %dy) {top.jvp = @rule} : (!V, !V) -> !V
    %c = top.cos %x : f64[2]
    %k = top.mul %c, %y : f64[2]
    %b = top.mul %k, %dx : f64[2]
    %d = top.add %a, %b : f64[2]
    return %r, %d : !V, !V
  })";

constexpr std::string_view vjpAttributes = "top.forward = @forward, top.backward = @backward";
constexpr std::string_view forwardRule = R"(
  func.func private @forward(%x: !V, %y: !V) -> (!V, !V, !V) {
    %r = call @f(%x, %y) {top.forward = @forward, top.backward = @backward} : (!V, !V) -> !V
    return %r, %x, %y : !V, !V, !V
  })";

/// With `op` as the way to combine the cotangent and the slope in x.
Sample withVjp(std::string_view op) {
  return calling(vjpAttributes, fmt::format(R"({}
    func.func private @backward(%x: !V, %y: !V, %ct: !V) -> (!V, !V) {{
      %c = top.cos %x : f64[2]
      %s = top.sin %x : f64[2]
      %k = top.mul %c, %y : f64[2]
      %dx = top.{} %ct, %k : f64[2]
      %dy = top.mul %ct, %s : f64[2]
      return %dx, %dy : !V, !V
    }})",
                                            forwardRule, op));
}

void checkUnderVmap(const Sample& sample) {
  checkDerivatives(sample.vmap({0}), {0, 1}, 2);
  checkDerivatives(sample.vmap({1}).vmap({0, 1}), {0, 1}, 1);
}

int countOps(const Sample& sample, llvm::StringRef name) {
  int count = 0;
  sample.function().walk(
      [&](mlir::Operation* op) { count += op->getName().stripDialect() == name; });
  return count;
}

} // namespace

TEST_CASE("custom_jvp") {
  const Sample sample = calling("top.jvp = @rule", jvpRule);
  checkEverything(sample);
  checkUnderVmap(sample);
}

TEST_CASE("a custom rule is used in place of its function's derivative, also under vmap") {
  // The slope is 1 in x, and y is not covered.
  const Sample sample = calling("top.jvp = @rule", R"(
    func.func private @rule(%x: !V, %y: !V, %dx: !V) -> (!V, !V) {
      %r = call @f(%x, %y) : (!V, !V) -> !V
      return %r, %dx : !V, !V
    })");
  for (const Sample& reverse : {sample.vjp(0), sample.vmap(0).vjp(0)}) {
    const Buffers results = reverse.run();
    std::vector<double> expected = to_doubles(results[0]);
    for (auto [value, ct] : llvm::zip_equal(expected, to_doubles(reverse.arguments[2])))
      value *= ct;
    checkClose(results[1], expected);
  }
  CHECK_THAT(errorOf([&] { (void)sample.vjp(1); }), Contains("does not cover"));
}

TEST_CASE("a rule is defined only when it is needed") {
  const Sample sample = calling("top.jvp = @rule", "func.func private @rule()");
  const Sample source = calling("top.jvp = @rule", jvpRule);
  int definitions = 0;
  const DiffOptions options{.defineRule = [&](FuncOp rule) {
    ++definitions;
    FuncOp body = ir::findFunction(source.function()->getParentOfType<mlir::ModuleOp>(), "rule");
    mlir::IRMapping mapping;
    body.getBody().cloneInto(&rule.getBody(), mapping);
    rule.setType(body.getFunctionType());
  }};
  const Sample batched = sample.vmap(0);
  (void)sample.jvp({}, options);
  CHECK(definitions == 0);
  checkDerivatives(batched, {0, 1}, 1, options);
  CHECK(definitions == 2);
  CHECK_THAT(errorOf([&] { (void)sample.jvp(0); }), Contains("@rule has no body"));
}

TEST_CASE("custom_vjp") {
  checkEverything(withVjp("mul"));
  checkUnderVmap(withVjp("mul"));
}

TEST_CASE("a backward rule that is not linear serves only reverse mode") {
  Sample clipped = withVjp("min");
  clipped.arguments = {doubles({2}, {0, 0}), doubles({2}, {0.5, 3})};
  Sample reverse = clipped.vjp(0);
  reverse.arguments[2] = doubles({2}, {1, 1});
  checkClose(reverse.run()[1], {0.5, 1});
  CHECK_THAT(errorOf([&] { (void)clipped.jvp(0); }), Contains("forward mode through a custom_vjp"));
}

TEST_CASE("a rule of the wrong type is refused") {
  const Sample sample = calling("top.jvp = @f", "");
  CHECK_THAT(errorOf([&] { (void)sample.jvp(0); }),
             Contains("must map (f64[2], f64[2]) to (f64[2], f64[2])"));
}

TEST_CASE("checkpoint") {
  const Sample sample = calling("top.checkpoint", "");
  checkEverything(sample);
  checkUnderVmap(sample);
  const auto sines = [](const Sample& forward) {
    return countOps(forward.vjp({0, 1}).with([](FuncOp f) {
      transforms::inlineCalls(f->getParentOfType<mlir::ModuleOp>());
      transforms::simplify(f);
    }),
                    "sin");
  };
  CHECK(sines(calling("", "")) == 1);
  CHECK(sines(sample) == 2);
  CHECK(sines(sample.vmap(0)) == 2);
}

TEST_CASE("primitives") {
  // A shift, whose transpose is the opposite one.
  register_host_function("test.shift", [](std::string_view config, auto inputs, auto outputs) {
    const size_t from = config == "up" ? 0 : 1;
    outputs[0].template elements<double>()[from] = 0;
    outputs[0].template elements<double>()[1 - from] = inputs[0].template elements<double>()[from];
  });
  const auto sample = [](std::string_view attributes) {
    return program({reals({2})}, fmt::format(R"(
      func.func private @down(%x: !V) -> !V {{
        %y = top.host_call pure "test.shift"(%x) "down" {{top.transpose = @up}} : (f64[2]) -> (f64[2])
        return %y : !V
      }}
      func.func private @up(%x: !V) -> !V {{
        %y = top.host_call pure "test.shift"(%x) "up" {{top.transpose = @down}} : (f64[2]) -> (f64[2])
        return %y : !V
      }}
      func.func private @rule(%x: !V, %dx: !V) -> (!V, !V) {{
        %y = call @up(%x) : (!V) -> !V
        %dy = call @up(%dx) : (!V) -> !V
        return %y, %dy : !V, !V
      }}
      func.func @main(%x: !V) -> !V {{
        %y = top.host_call pure "test.shift"(%x) "up" {{{}}} : (f64[2]) -> (f64[2])
        %z = top.sin %y : f64[2]
        return %z : !V
      }})",
                                             attributes));
  };
  for (const char* attributes : {"top.transpose = @down", "top.jvp = @rule"}) {
    checkEverything(sample(attributes));
    checkDerivatives(sample(attributes).vmap(0), 0, 2);
  }
  CHECK_THAT(errorOf([&] { (void)sample("").jvp(0); }),
             Contains("the primitive \"test.shift\" has no JVP rule"));
}

TEST_CASE("an effect happens once for each example that reaches it") {
  static int calls = 0;
  register_host_function("test.count", [](auto, auto, auto) { ++calls; });
  const Sample sample = program({doubles({2}, {1, 2}), integers({}, {0})}, R"(
    func.func private @f(%x: !V, %i: !top<i32[]>) -> !V {
      %y = top.cond %i : i32[] -> f64[2] case 0 {
        top.host_call "test.count"(%x) "" : (f64[2]) -> ()
        %s = top.sin %x : f64[2]
        top.yield %s : f64[2]
      } case 1 {
        top.yield %x : f64[2]
      }
      return %y : !V
    }
    func.func @main(%x: !V, %i: !top<i32[]>) -> !V {
      %y = call @f(%x, %i) {top.checkpoint} : (!V, !top<i32[]>) -> !V
      return %y : !V
    })");
  const auto count = [](const Sample& transformed) {
    calls = 0;
    (void)transformed.run();
    return calls;
  };
  CHECK(count(sample.vjp(0)) == 1);
  CHECK(count(sample.vjp(0).vjp(0)) == 1);
  CHECK(count(sample.vmap(0)) == 3);
  CHECK(count(sample.vmap({0, 1})) == 1);
}

} // namespace top::test
