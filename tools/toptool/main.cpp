#include "commands.h"

#include <fmt/core.h>

#include <string_view>

int main(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "opt")
    return top::tool::opt({argv + 2, argv + argc});
  fmt::print(stderr, "usage: toptool opt FILE --pass...\n");
  return top::tool::exitUsage;
}
