// Running traced code outside `jit`.
#pragma once

#include "trace/scope.h"

#include <top/module.h>

namespace top::detail {

/// Whether compiled code should serve other sizes too, where its ops allow that.
enum class Sizes : std::uint8_t { fixed, any };

/// Runs a closure that has no parameters and captures only concrete arrays. A tiny one is
/// interpreted. Any other finds its code in a cache that is keyed on its structure.
std::vector<Buffer> execute(Closure closure, Sizes sizes);

/// Uses up a finished closure.
Module compile(Closure closure, Device device);

/// Whether the environment has `TOP_INTERPRET=1`, which stops all compiling on the fly.
bool interpret_everything();

/// Runs `body` as part of the current trace. If there is none, traces it and runs the result.
Arrays staged(Sizes sizes, llvm::function_ref<Arrays()> body);

} // namespace top::detail
