#include "ir/run_text.h"

#include <top/codegen/compile.h>

#include <catch2/catch.hpp>

#include <csignal>

namespace top::test {
namespace {

TEST_CASE("compiling leaves the application's signal handlers in place") {
  const int signal = GENERATE(SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2);
  void (*const own)(int) = [](int) {};
  const auto before = std::signal(signal, own);
  codegen::compile(*ir::parseProgram(sharedContext(), "func.func @main() { return }", "test.mlir"));
  CHECK(std::signal(signal, before) == own);
}

} // namespace
} // namespace top::test
