#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>

#include <cstdlib>

int main(int argc, char** argv) {
  // Tests compile afresh and leave the user's cache alone, also when they run without CTest.
  setenv("TOP_CACHE_DIR", "", /*overwrite=*/1); // NOLINT(concurrency-mt-unsafe)
  return Catch::Session().run(argc, argv);
}
