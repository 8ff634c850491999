// A size that parses must print as text that gives it back, and must keep within its bounds.
#include "fuzz.h"

#include <top/dim.h>
#include <top/error.h>

#include <cstdlib>

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using top::Dim;
  try {
    const Dim dim = Dim::parse({reinterpret_cast<const char*>(data), size});
    if (Dim::parse(to_string(dim)) != dim) std::abort();
    for (const std::size_t range : {1, 3, 100}) {
      const std::int64_t value =
          dim.substitute([&](Dim symbol) { return symbol.hash() % range; }).value();
      if (value < dim.lower_bound().value_or(value) || value > dim.upper_bound().value_or(value))
        std::abort();
    }
  } catch (const top::Error&) {
    return 0;
  }
  return 0;
}
