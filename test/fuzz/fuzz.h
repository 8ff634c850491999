#pragma once

#include <cstddef>
#include <cstdint>

/// Gives one input to a parser, which may throw `top::Error` but must not fail in any other way.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);
