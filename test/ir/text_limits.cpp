// Text that is short to write, and would be deep or vast to hold.
#include "run_text.h"

#include <top/ir/builder.h>
#include <top/ir/constants.h>

#include <catch2/catch.hpp>

namespace top::test {
namespace {

using Catch::Contains;

std::string errorIn(std::string_view text) {
  return errorOf([&] { ir::parseProgram(sharedContext(), text, "test.mlir"); }).what();
}

/// `pattern` for each i below `count`, with i for {0} and i + 1 for {1}.
std::string repeated(std::string_view pattern, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i, i + 1);
  return text;
}

TEST_CASE("deep nesting is refused before it is parsed") {
  const std::string start = "func.func @main(%x: !top<f32[]>)";
  CHECK_THAT(errorIn(start + " {\n" + repeated("top.scan 1 {{\n", 20000)),
             Contains("test.mlir:257:12: the text nests more than 256 levels deep"));
  CHECK_THAT(errorIn(start + " attributes {a = " + std::string(100000, '[')), Contains("256"));
  CHECK_THAT(errorIn(start + " -> !top." + repeated("stack<", 20000)), Contains("256"));
  CHECK_THAT(errorIn(start + " -> !top<f32[" + std::string(100000, '-') + "1]>"),
             Contains("nesting is too deep"));
  CHECK_THAT(errorIn(start + " attributes {a = affine_map<() -> (" + std::string(100000, '-')),
             Contains("affine_map"));
  CHECK_THAT(errorIn("#a0 = []\n" + repeated("#a{1} = [#a{0}]\n", 20000) + start), Contains("256"));
  CHECK_THAT(errorIn("#a0 = []\n" + repeated("#a{1} = [#a{0}, #a{0}]\n", 60) + start),
             Contains("an alias expands to more than"));
}

TEST_CASE("nesting within the limit runs, and brackets in strings and comments do not count") {
  const std::string brackets(300, '(');
  CHECK_NOTHROW(runText(
      fmt::format("// {0}\nfunc.func @main() attributes {{a = \"\\\"{0}\"}} {{\n", brackets) +
      repeated("top.scan 1 {{\n", 250) + repeated("top.yield }}\n", 250) + "return }"));
}

TEST_CASE("calls may not nest or multiply without bound") {
  const std::string call = "call @f{1}() : () -> ()\n";
  CHECK_THAT(errorIn(repeated("func.func @f{0}() {{\n" + call + "return }}\n", 2000) +
                     "func.func @f2000() { return }"),
             Contains("regions and calls nest more than 512 deep"));
  CHECK_THAT(errorIn(repeated("func.func @f{0}() {{\n" + call + call + "return }}\n", 70) +
                     "func.func @f70() { return }"),
             Contains("ops with its calls inlined"));
}

TEST_CASE("a vast array costs nothing until it is made") {
  const std::string type = "f32[100000000,1000000000]";
  const Error error = errorOf([&] { array("1.0 : " + type); });
  CHECK(error.kind() == ErrorKind::out_of_memory);
  CHECK(error.where().line == 2);
  CHECK_THAT(errorIn("func.func @f(%x: !top<f32[" + repeated("1,", 64) + "1]>)"),
             Contains("at most 64 axes"));
}

TEST_CASE("bytecode and truncated text are errors") {
  CHECK_THAT(errorIn("ML\357R\1\2\3"), Contains("bytecode"));
  const std::string text = R"(func.func @main(%x: !top<f32[n + 1]>) {
    %c = top.constant [(1.0, -2.0)] : c64[1]
    %y = top.scan n + 1 over(%e = %x : f32[n + 1]) -> f32[n + 1] { top.yield %e : f32[] }
    return })";
  CHECK(errorIn(text) == "nothing was thrown");
  for (size_t size = 1; size < text.size(); ++size)
    CHECK_THAT(errorIn(text.substr(0, size)), Catch::StartsWith("test.mlir:"));
}

TEST_CASE("constants of every dtype survive printing, bit for bit") {
  const DType dtype =
      GENERATE(bool_, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128);
  const int64_t rows = GENERATE(20, 100);
  Random random(1);
  const Buffer elements = Buffer::allocate(spec(dtype, {rows, 3}));
  for (std::byte& byte : std::span(elements.data(), elements.byte_size()))
    byte = static_cast<std::byte>(random.integer(0, dtype == bool_ ? 1 : 255));

  const std::string type = to_string(elements.spec());
  const auto module = ir::parseProgram(
      sharedContext(), fmt::format("func.func private @main() -> !top<{}>", type), "test.mlir");
  auto function = ir::findFunction(*module, "main");
  ir::Builder builder(function.getLoc(), sharedContext());
  builder.setInsertionPointToEnd(function.addEntryBlock());
  mlir::func::ReturnOp::create(builder, ir::Values{builder.constant(elements)});

  const Buffer read = runText(ir::printProgram(*module))[0];
  CHECK(std::equal(read.data(), read.data() + read.byte_size(), elements.data()));
}

} // namespace
} // namespace top::test
