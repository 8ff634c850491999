/// @file
/// C++ functions that compiled and interpreted programs call by name.
#pragma once

#include <top/buffer.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace top {

/// Reads `inputs` and fills `outputs`; neither outlives the call. `config` is the text that the
/// calling op carries. An exception ends the program's call and reaches its caller.
using HostFunction = std::function<void(std::string_view config, std::span<const Buffer> inputs,
                                        std::span<const Buffer> outputs)>;

/// Makes `function` callable by this name in the whole process, in place of any earlier one.
void register_host_function(std::string name, HostFunction function);
/// A registered function, or one of Top's own. Throws if no function has that name.
HostFunction find_host_function(std::string_view name);

} // namespace top
