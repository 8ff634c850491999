#pragma once

namespace top {

/// A function of the library `file`, which lies beside the runtime and is opened if it is not yet.
/// Throws with the message `needs` if either is missing.
void* plugin_function(const char* file, const char* symbol, const char* needs);

} // namespace top
