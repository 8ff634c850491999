// A program that imports must export as text that imports too.
#include "fuzz.h"

#include <top/error.h>
#include <top/ir/program.h>
#include <top/ir/stablehlo.h>

#include <cstdio>
#include <cstdlib>

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto context = top::ir::makeContext();
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  std::string exported;
  try {
    exported = top::ir::exportStablehlo(*top::ir::importStablehlo(context.get(), text, "input"));
    top::ir::importStablehlo(context.get(), exported, "exported");
  } catch (const top::Error& error) {
    if (exported.empty() && error.kind() != top::ErrorKind::internal) return 0;
    std::fprintf(stderr, "%s\n%s", error.what(), exported.c_str());
    std::abort();
  }
  return 0;
}
