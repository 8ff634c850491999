#include "src/machine.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <sched.h>
#include <string>
#include <string_view>
#include <sys/sysinfo.h>
#include <thread>
#include <vector>

namespace top {
namespace {

/// The folders of this process's control group and its ancestors, any of which may set a limit.
/// `controller` is the name that version 1 hierarchies go by.
std::vector<std::string> cgroup_folders(const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, names, path; std::getline(groups, id, ':') &&
                                    std::getline(groups, names, ':') &&
                                    std::getline(groups, path);) {
    if (!names.empty() && (',' + names + ',').find(',' + controller + ',') == std::string::npos)
      continue;
    const std::string root = names.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller;
    for (; path.starts_with('/'); path.resize(path.rfind('/'))) folders.push_back(root + path);
    folders.push_back(root);
  }
  return folders;
}

/// The number at `index` in a file, or zero if it is missing or says `max`.
std::int64_t read_number(const std::string& path, int index = 0) {
  std::ifstream file(path);
  std::int64_t number = 0;
  for (int i = 0; i <= index; ++i) file >> number;
  return file ? number : 0;
}

std::size_t find_usable_memory() {
  struct sysinfo info = {};
  std::size_t bytes =
      sysinfo(&info) == 0 ? (info.totalram + info.totalswap) * info.mem_unit : std::size_t{1} << 47;
  for (const std::string& folder : cgroup_folders("memory")) {
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"})
      if (const std::int64_t limit = read_number(folder + file); limit > 0)
        bytes = std::min<std::size_t>(bytes, limit);
  }
  return bytes;
}

} // namespace

std::size_t usable_memory() {
  static const std::size_t bytes = find_usable_memory();
  return bytes;
}

int usable_cores() {
  cpu_set_t allowed;
  std::int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : static_cast<int>(std::thread::hardware_concurrency());
  const auto apply_quota = [&](std::int64_t quota, std::int64_t period) {
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  };
  for (const std::string& folder : cgroup_folders("cpu")) {
    apply_quota(read_number(folder + "/cpu.max"), read_number(folder + "/cpu.max", 1));
    apply_quota(read_number(folder + "/cpu.cfs_quota_us"),
                read_number(folder + "/cpu.cfs_period_us"));
  }
  return static_cast<int>(std::max<std::int64_t>(cores, 1));
}

} // namespace top
