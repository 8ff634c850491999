#pragma once

#include <top/runtime/image.h>

namespace top {

/// Throws unless this machine has the image's architecture and all of its CPU features.
void check_host_can_run(const ModuleImage& image);

} // namespace top
