#include <top/codegen/compile.h>

namespace top::codegen {

void registerPasses() {}

} // namespace top::codegen
