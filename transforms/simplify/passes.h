#pragma once

namespace top::transforms {

/// Registers `inline`, `simplify` and `dce`.
void registerSimplifyPasses();

} // namespace top::transforms
