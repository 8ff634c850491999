#include "fuzz.h"

#include <top/array_file.h>
#include <top/error.h>

#include <algorithm>

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  // One value may fill gigabytes, which is correct but slow.
  const std::string_view type = text.substr(0, text.find('='));
  const auto digits = std::ranges::count_if(type, [](char c) { return c >= '0' && c <= '9'; });
  if (digits > 7 && text.find(',') == std::string_view::npos) return -1;
  try {
    to_string(top::parse_literal(text));
  } catch (const top::Error&) {
    return 0;
  }
  return 0;
}
