// Runs a fuzzer on the files named, without libFuzzer.
#include "fuzz.h"

#include <top/runtime/file.h>

#include <cstdio>

int main(int argc, char** argv) {
  for (const char* path : std::span(argv + 1, argv + argc)) {
    std::fprintf(stderr, "%s\n", path);
    const top::FileContents file = top::read_file(path);
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(file.bytes.data()),
                           file.bytes.size());
  }
  return argc > 1 ? 0 : 1;
}
