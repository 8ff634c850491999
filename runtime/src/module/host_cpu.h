#pragma once

#include <top/runtime/image.h>

namespace top {

/// Which of the image's architecture and CPU features this machine lacks, or nothing.
std::string host_refusal(const ModuleImage& image);
/// The best of the generic `--arch` names that this machine can run.
std::string host_arch();

} // namespace top
