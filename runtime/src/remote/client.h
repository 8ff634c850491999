// Devices on other machines, reached through ssh.
#pragma once

#include <top/runtime/driver.h>

namespace top::remote {

inline constexpr std::string_view scheme = "ssh://";

/// The parts of `ssh://[user@]host[:port][/device]`.
struct Address {
  std::string authority;   ///< All between the scheme and the device.
  std::string destination; ///< `[user@]host`
  std::string port, device;
};

/// Throws for a name that ssh or a shell could take for anything but a host.
Address parse_address(std::string_view name);

/// Connects. The device lasts as long as the process.
driver::Device& open(Device device);
/// Of the devices that have been opened. It lists those that still work.
BackendReport status();

} // namespace top::remote
