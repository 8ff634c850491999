// The names of devices, and of what describes them.
#include <top/device.h>
#include <top/error.h>

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <mutex>
#include <ostream>

namespace top {

struct Device::State {
  Backend backend;
  int index;
  std::string name;
};

Device::Device(std::string_view name) {
  const std::size_t colon = name.find(':');
  const std::string_view kind = name.substr(0, colon) == "hip" ? "rocm" : name.substr(0, colon);
  int index = 0;
  bool numbered = true;
  if (colon != std::string_view::npos) {
    const char* end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + colon + 1, end, index);
    numbered = error == std::errc() && stop == end && index >= 0;
  }
  for (const Backend backend :
       {Backend::cpu, Backend::interp, Backend::cuda, Backend::rocm, Backend::vulkan}) {
    if (!numbered || kind != to_string(backend)) continue;
    if (backend == Backend::cpu && index == 0) return;
    static std::mutex mutex;
    static auto* const states = new std::map<std::string, State>;
    const std::scoped_lock lock(mutex);
    const std::string full = fmt::format("{}:{}", kind, index);
    state_ = &states->try_emplace(full, State{backend, index, full}).first->second;
    return;
  }
  throw Error(ErrorKind::invalid_argument,
              fmt::format("there is no device '{}'; a device is cpu, interp, cuda, rocm or vulkan, "
                          "with an optional :N",
                          name));
}

Backend Device::backend() const { return state_ ? state_->backend : Backend::cpu; }

int Device::index() const { return state_ ? state_->index : 0; }

const std::string& Device::name() const {
  static const std::string cpu = "cpu:0";
  return state_ ? state_->name : cpu;
}

std::string_view to_string(Backend backend) {
  constexpr std::string_view names[] = {"cpu", "interp", "cuda", "rocm", "vulkan", "remote"};
  return names[static_cast<int>(backend)];
}

const std::string& to_string(Device device) { return device.name(); }

std::ostream& operator<<(std::ostream& out, Device device) { return out << device.name(); }

} // namespace top
