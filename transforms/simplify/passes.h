#pragma once

namespace top::transforms {

/// Registers `inline`, `simplify`, `merge-loops` and `dce`.
void registerSimplifyPasses();

} // namespace top::transforms
