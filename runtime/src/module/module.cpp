#include "src/module/invoke.h"
#include "src/module/library.h"
#include "src/scanner.h"

#include <top/error.h>
#include <top/module.h>

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <optional>

namespace top {

struct Entry::State {
  std::shared_ptr<const void> module;
  Callee callee;
};

const Entry::State& Entry::state() const {
  if (!state_) throw Error(ErrorKind::invalid_argument, "the entry is null");
  return *state_;
}

const std::string& Entry::name() const { return state().callee.info->name; }
const Signature& Entry::signature() const { return state().callee.info->signature; }

std::vector<Buffer> Entry::operator()(std::span<const Buffer> arguments) const {
  return invoke(state().callee, arguments);
}

std::size_t Entry::temp_bytes(std::span<const Buffer> arguments) const {
  return workspace_bytes(*state().callee.info, arguments);
}

std::vector<KernelTime> Entry::profile(std::span<const Buffer> arguments) const {
  std::vector<KernelTime> times;
  for (const std::string& kernel : state().callee.info->kernels) times.push_back({kernel});
  invoke(state().callee, arguments, times);
  return times;
}

struct Module::State {
  explicit State(ModuleImage source) : image(std::move(source)) {
    Buffer& constants = image.constants;
    if (constants && reinterpret_cast<std::uintptr_t>(constants.data()) % abi::alignment != 0)
      constants = Buffer::copy_of(constants.spec(), constants.data());
  }

  const Library& load() const {
    const std::scoped_lock lock(mutex);
    if (!library) library.emplace(image);
    return *library;
  }

  ModuleImage image;
  mutable std::mutex mutex;
  mutable std::optional<Library> library;
};

Module::Module(ModuleImage image) : state_(std::make_shared<State>(std::move(image))) {}

Module Module::load(const Path& path, std::string_view device) {
  if (device != "cpu" && device != "cpu:0") {
    throw Error(ErrorKind::unsupported,
                fmt::format("cannot load a module on the device {}: modules run on 'cpu'",
                            excerpt(device)));
  }
  const FileContents file = read_file(path.text);
  try {
    Module module(read_image(file));
    module.state_->load();
    return module;
  } catch (const Error& error) {
    throw error.at({file.name});
  }
}

void Module::save(const Path& path) const { write_image(image(), path.text); }

Entry Module::entry(std::string_view name) const {
  const std::vector<EntryInfo>& entries = image().entries;
  const auto found = std::ranges::find(entries, name, &EntryInfo::name);
  if (found == entries.end()) {
    std::string names;
    for (const EntryInfo& info : entries) names += (names.empty() ? "" : ", ") + excerpt(info.name);
    throw Error(ErrorKind::invalid_argument,
                fmt::format("the module has no entry {}; it has {}", excerpt(name),
                            names.empty() ? "none" : names));
  }
  const Callee callee{&*found, state_->load().function(found->function),
                      image().constants ? image().constants.data() : nullptr};
  Entry entry;
  entry.state_ = std::make_shared<Entry::State>(Entry::State{state_, callee});
  return entry;
}

const ModuleImage& Module::image() const { return state_->image; }

} // namespace top
