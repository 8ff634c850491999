// What the arrays of a checkpoint are for, as far as that decides how to quantise them.
#pragma once

#include <top/array_file.h>

namespace top::tool {

enum class WeightRole : std::uint8_t {
  ordinary,
  logits,   ///< The last product, whose errors no later layer averages out.
  delicate, ///< Small, and added or compared rather than summed over, so not worth rounding.
};

/// One for each array. The choices are llama.cpp's, under its names and those of Hugging Face.
std::vector<WeightRole> rolesOf(std::span<const NamedArray> arrays);

} // namespace top::tool
