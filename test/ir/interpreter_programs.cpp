// Control flow, stacks, calls and symbolic sizes.
#include "run_text.h"

#include <top/host_function.h>

#include <catch2/catch.hpp>

namespace top::test {
namespace {

TEST_CASE("a scan of symbolic length runs backwards, with a captured value and a call") {
  constexpr std::string_view program = R"(
    func.func @main(%xs: !top<i64[n]>) -> (!top<i64[]>, !top<i64[n]>) {
      %n = top.size n : i64[]
      %r:2 = top.scan n reverse carry(%c = %n : i64[]) over(%x = %xs : i64[n]) -> i64[], i64[n] {
        %scaled = top.mul %c, %n : i64[]
        %next = func.call @add(%scaled, %x) : (!top<i64[]>, !top<i64[]>) -> !top<i64[]>
        top.yield %next, %c : i64[], i64[]
      }
      return %r#0, %r#1 : !top<i64[]>, !top<i64[n]>
    }
    func.func private @add(%a: !top<i64[]>, %b: !top<i64[]>) -> !top<i64[]> {
      %sum = top.add %a, %b : i64[]
      return %sum : !top<i64[]>
    })";
  CHECK_THAT(difference(runText(program, {array("[1, 2, 4] : i64[3]")}),
                        std::vector{array("124 : i64[]"), array("[41, 13, 3] : i64[3]")}),
             Catch::Equals(""));
  CHECK_THAT(difference(runText(program, {array("[] : i64[0]")}),
                        std::vector{array("0 : i64[]"), array("[] : i64[0]")}),
             Catch::Equals(""));
}

TEST_CASE("an index out of range takes the last branch") {
  const auto [index, expected] =
      GENERATE(table<int, double>({{0, 10}, {1, 11}, {9, 12}, {-1, 12}}));
  const auto results = runText(R"(
    func.func @main(%i: !top<i32[]>) -> !top<i8[]> {
      %r = top.cond %i : i32[] -> i8[]
        case 0 { %v = top.constant 10 : i8[] top.yield %v : i8[] }
        case 1 { %v = top.constant 11 : i8[] top.yield %v : i8[] }
        case 2 { %v = top.constant 12 : i8[] top.yield %v : i8[] }
      return %r : !top<i8[]>
    })",
                               {Buffer::copy_of(spec(i32), &index)});
  CHECK(to_doubles(results[0]) == std::vector{expected});
}

TEST_CASE("stacks are values, and may be deep") {
  constexpr std::string_view program = R"(
    func.func @main(%n: !top<i32[]>) -> (!top<i32[]>, !top<i32[]>, !top<i32[]>) {
      %empty = top.empty_stack : stack<i32[]>
      %one = top.constant 1 : i32[]
      %r:2 = top.while (%i = %one : i32[], %s = %empty : stack<i32[]>) {
        %more = top.le %i, %n : i32[] -> bool[]
        top.yield %more : bool[]
      } do (%i: i32[], %s: stack<i32[]>) {
        %j = top.add %i, %one : i32[]
        %t = top.push %s, %i : stack<i32[]>
        top.yield %j, %t : i32[], stack<i32[]>
      }
      %rest, %last = top.pop %r#1 : stack<i32[]>
      %rest2, %before = top.pop %rest : stack<i32[]>
      %rest3, %again = top.pop %r#1 : stack<i32[]>
      return %last, %before, %again : !top<i32[]>, !top<i32[]>, !top<i32[]>
    })";
  const auto n = GENERATE(1, 40000);
  const auto results = runText(program, {Buffer::copy_of(spec(i32), &n)});
  CHECK(results[0].elements<int>()[0] == n);
  CHECK(results[1].elements<int>()[0] == n - 1);
  CHECK(results[2].elements<int>()[0] == n);
}

TEST_CASE("host calls run in order, and their errors are located") {
  const auto log = std::make_shared<std::string>();
  register_host_function("test.twice", [log](std::string_view config, auto inputs, auto outputs) {
    *log += config;
    if (element(inputs[0], 0).real() > 10) throw Error(ErrorKind::check_failed, "too much");
    set_element(outputs[0], 0, 2.0 * element(inputs[0], 0));
  });
  constexpr std::string_view program = R"(func.func @main(%x: !top<f32[]>) -> !top<f32[]> {
      %y = top.host_call "test.twice"(%x) "a" : (f32[]) -> (f32[])
      %z = top.host_call "test.twice"(%y) "b" : (f32[]) -> (f32[])
      return %z : !top<f32[]>
    })";
  CHECK(to_doubles(runText(program, {array("3.0 : f32[]")})[0]) == std::vector{12.0});
  CHECK(*log == "ab");
  const Error error = errorOf([&] { runText(program, {array("6.0 : f32[]")}); });
  CHECK(error.kind() == ErrorKind::check_failed);
  CHECK(error.where().line == 3);
}

TEST_CASE("what verification assumed of a size is checked when it is known") {
  constexpr std::string_view program = R"(
    func.func @main(%x: !top<i32[n]>) -> !top<i32[n floordiv 2,2]> {
      %y = top.reshape %x : i32[n] -> i32[n floordiv 2,2]
      return %y : !top<i32[n floordiv 2,2]>
    })";
  CHECK_THAT(
      difference(runText(program, {array("[1, 2] : i32[2]")})[0], array("[[1, 2]] : i32[1,2]")),
      Catch::Equals(""));
  const Error error = errorOf([&] { runText(program, {array("[1, 2, 3] : i32[3]")}); });
  CHECK(error.kind() == ErrorKind::shape_mismatch);
  CHECK(error.where().line == 3);
}

} // namespace
} // namespace top::test
