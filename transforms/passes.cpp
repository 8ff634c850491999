#include <top/transforms/transforms.h>

namespace top::transforms {

void registerPasses() {}

} // namespace top::transforms
