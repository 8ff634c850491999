#include "simplify/passes.h"

#include <top/transforms/transforms.h>

namespace top::transforms {

void registerPasses() { registerSimplifyPasses(); }

} // namespace top::transforms
