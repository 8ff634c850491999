// LLVM's archives call `arc4random`, for the names of temporary files. Nothing else in the wheel
// needs glibc 2.36, so with this definition it also runs on 2.35, which Ubuntu 22.04 has.
#include <cstdint>
#include <cstdlib>
#include <random>

extern "C" std::uint32_t arc4random() noexcept { return std::random_device()(); }
