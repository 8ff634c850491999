#include "src/module/archive.h"
#include "src/module/entry.h"
#include "src/module/host_cpu.h"
#include "src/scanner.h"

#include <top/error.h>
#include <top/format.h>
#include <top/runtime/reports.h>

#include <algorithm>
#include <mutex>
#include <optional>

namespace top {
namespace {

using Images = std::vector<ModuleImage>;

std::string describe_place(const Buffer& buffer) {
  if (!buffer.memory()) return "main memory";
  return fmt::format("{} memory on {}", buffer.memory_space(), buffer.device());
}

/// All arguments must be in one memory space, which the device can use.
void check_places(const Signature& signature, std::span<const Buffer> arguments, Device device) {
  // `Bindings` reports a wrong count or a null argument, with a better message.
  if (arguments.size() != signature.arguments.size()) return;
  if (!std::ranges::all_of(arguments, &Buffer::operator bool)) return;
  const bool cpu = device == Device();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Buffer& argument = arguments[i];
    const driver::Memory* memory = argument.memory().get();
    // A distributed array has no elements to give, and says so.
    if (memory != nullptr && argument.memory_space() == MemorySpace::main)
      std::ignore = argument.data();
    if (cpu ? memory != nullptr && memory->host == nullptr : argument.device() != device) {
      throw Error(ErrorKind::cross_memory_space,
                  fmt::format("{} is in {}, but {} works in {} memory; move it with to(\"{}\")",
                              describe_argument(signature, i), describe_place(argument), device,
                              device.memory_space(), device));
    }
    if (argument.memory_space() != arguments[0].memory_space()) {
      throw Error(ErrorKind::cross_memory_space,
                  fmt::format("{} is in {}, but {} is in {}; move one with to",
                              describe_argument(signature, i), describe_place(argument),
                              describe_argument(signature, 0), describe_place(arguments[0])));
    }
  }
}

bool same_entry(const EntryInfo& a, const EntryInfo& b) {
  const auto same_specs = [](const auto& x, const auto& y) {
    return std::ranges::equal(x, y, {}, &Parameter::spec, &Parameter::spec);
  };
  return a.name == b.name && same_specs(a.signature.arguments, b.signature.arguments) &&
         same_specs(a.signature.results, b.signature.results);
}

std::shared_ptr<const Images> checked(Images images) {
  if (images.empty()) throw Error(ErrorKind::invalid_argument, "the module has no targets");
  for (ModuleImage& image : images) {
    if (!std::ranges::equal(image.entries, images[0].entries, same_entry)) {
      throw Error(ErrorKind::invalid_argument,
                  fmt::format("the code for {} and for {} has different entry points",
                              describe_target(images[0]), describe_target(image)));
    }
    Buffer& constants = image.constants;
    if (constants && reinterpret_cast<std::uintptr_t>(constants.data()) % abi::alignment != 0)
      constants = Buffer::copy_of(constants.spec(), constants.data());
  }
  return std::make_shared<const Images>(std::move(images));
}

Images only(ModuleImage image) {
  Images images;
  images.push_back(std::move(image));
  return images;
}

/// What is given away names source files without their folders.
[[gnu::cold]] Images without_folders(Images images) {
  for (ModuleImage& image : images) {
    for (EntryInfo& entry : image.entries)
      for (HostCallInfo& call : entry.host_calls)
        call.config = reports::without_folders(call.name, call.config);
  }
  return images;
}

Backend backend_of(const ModuleImage& image) {
  return image.gpu ? image.gpu->target.backend : Backend::cpu;
}

/// Orders images by architecture and features. Of those that can run, the most demanding is
/// preferred.
bool asks_less(const ModuleImage& a, const ModuleImage& b) {
  if (!a.gpu || !b.gpu) return a.features.size() < b.features.size();
  const auto demands = [](const GpuTarget& target) {
    return std::tuple(target.arch.size(), target.arch, target.features.size());
  };
  return demands(a.gpu->target) < demands(b.gpu->target);
}

const ModuleImage& choose(const Images& images, Device device) {
  if (device.backend() == Backend::interp) {
    throw Error(ErrorKind::unsupported,
                "the interpreter needs the program's text, and this is a compiled module");
  }
  const DeviceTarget target = target_of(device);
  const Backend backend = target.gpu ? target.gpu->backend : Backend::cpu;
  const ModuleImage* best = nullptr;
  std::string reasons, targets;
  for (const ModuleImage& image : images) {
    targets += (targets.empty() ? "" : ", ") + describe_target(image);
    if (backend_of(image) != backend) continue;
    const std::string reason = refusal(image, device);
    if (!reason.empty())
      reasons += (reasons.empty() ? "" : "; ") + reason;
    else if (best == nullptr || asks_less(*best, image))
      best = &image;
  }
  if (best != nullptr) return *best;
  if (!reasons.empty()) throw Error(ErrorKind::unsupported, reasons);
  throw Error(ErrorKind::no_compatible_device,
              fmt::format("the module has no code for {}, only for {}", device, targets));
}

} // namespace

std::string describe_target(const ModuleImage& image) {
  if (image.gpu) return fmt::format("{} {}", backend_of(image), excerpt(image.gpu->target.arch));
  return "cpu " + excerpt(image.cpu == "generic" ? image.triple : image.cpu);
}

std::string refusal(const ModuleImage& image, Device device) {
  std::string reason = device.backend() == Backend::remote ? "" : host_refusal(image);
  return reason.empty() && device != Device() ? device.driver().refusal(image) : reason;
}

std::vector<Buffer> Entry::State::call(std::span<const Buffer> arguments,
                                       std::span<KernelTime> profile) const {
  const auto is_placed = [](const Buffer& argument) { return argument && argument.memory(); };
  if (program != nullptr || std::ranges::any_of(arguments, is_placed))
    check_places(callee.info->signature, arguments, device);
  if (program == nullptr) return invoke(callee, arguments, profile);
  return program->call(callee.info - image->entries.data(), arguments, profile);
}

const Entry::State& Entry::state() const {
  if (!state_) throw Error(ErrorKind::invalid_argument, "the entry is null");
  return *state_;
}

const std::string& Entry::name() const { return state().callee.info->name; }
const Signature& Entry::signature() const { return state().callee.info->signature; }
Device Entry::device() const { return state().device; }

std::vector<Buffer> Entry::operator()(std::span<const Buffer> arguments) const {
  if (state().callee.info->donations.empty()) return state_->call(arguments);
  // Only a unique buffer is overwritten, so copying the handles protects the caller's arrays.
  return state_->call(std::vector(arguments.begin(), arguments.end()));
}

std::vector<Buffer> Entry::consume(std::span<Buffer> arguments) const {
  if (state().callee.info->donations.empty()) {
    std::vector<Buffer> results = state_->call(arguments);
    std::ranges::fill(arguments, Buffer());
    return results;
  }
  return state_->call(
      std::vector(std::move_iterator(arguments.begin()), std::move_iterator(arguments.end())));
}

std::size_t Entry::temp_bytes(std::span<const Buffer> arguments) const {
  return workspace_bytes(*state().callee.info, arguments);
}

std::vector<KernelTime> Entry::profile(std::span<const Buffer> arguments) const {
  std::vector<KernelTime> times;
  for (const std::string& kernel : state().callee.info->kernels) times.push_back({kernel});
  state_->call(std::vector(arguments.begin(), arguments.end()), times);
  return times;
}

struct Module::State {
  State(std::shared_ptr<const Images> images, Device device)
      : images(std::move(images)), device(device) {}

  static Module open(const FileContents& file, Device device) {
    try {
      Module module(read_images(file), device);
      module.state_->load();
      return module;
    } catch (const Error& error) {
      throw error.at({file.name});
    }
  }

  const ModuleImage& load() const {
    const std::scoped_lock lock(mutex);
    if (loaded != nullptr) return *loaded;
    const ModuleImage& image = choose(*images, device);
    if (device == Device())
      library.emplace(image);
    else
      program = device.driver().load(image);
    return *(loaded = &image);
  }

  std::shared_ptr<const Images> images;
  Device device;
  mutable std::mutex mutex;
  mutable const ModuleImage* loaded = nullptr;
  mutable std::optional<Library> library;
  mutable std::unique_ptr<driver::Program> program;
};

Module::Module(ModuleImage image, Device device) : Module(only(std::move(image)), device) {}

Module::Module(std::vector<ModuleImage> images, Device device)
    : state_(std::make_shared<State>(checked(std::move(images)), device)) {}

Module Module::load(const Path& path, Device device, const ReadOptions& options) {
  return State::open(read_file(path.text, options), device);
}

void Module::save(const Path& path) const {
  write_file(path.text, encode_images(without_folders(images())).views());
}

Module Module::deserialize(std::string_view bytes, Device device) {
  return State::open({"<bytes>", bytes}, device);
}

std::string Module::serialize() const { return serialize_images(without_folders(images())); }

Device Module::device() const { return state_->device; }

Module Module::on(Device device) const {
  Module module = *this;
  if (device != state_->device) module.state_ = std::make_shared<State>(state_->images, device);
  return module;
}

std::vector<std::string> Module::entry_names() const {
  std::vector<std::string> names;
  for (const EntryInfo& info : images().front().entries) names.push_back(info.name);
  return names;
}

Entry Module::entry(std::string_view name) const {
  const std::vector<EntryInfo>& entries = images().front().entries;
  const auto found = std::ranges::find(entries, name, &EntryInfo::name);
  if (found == entries.end()) {
    std::string names;
    for (const EntryInfo& info : entries) names += (names.empty() ? "" : ", ") + excerpt(info.name);
    throw Error(ErrorKind::invalid_argument,
                fmt::format("the module has no entry {}; it has {}", excerpt(name),
                            names.empty() ? "none" : names));
  }
  const ModuleImage& image = state_->load();
  Entry::State state{.module = state_,
                     .image = &image,
                     .device = state_->device,
                     .callee = {&image.entries[found - entries.begin()]},
                     .program = state_->program.get()};
  if (state_->library) {
    state.library = &*state_->library;
    state.callee.function = state.library->function(state.callee.info->function);
    state.callee.constants = image.constants ? image.constants.data() : nullptr;
  }
  Entry entry;
  entry.state_ = std::make_shared<Entry::State>(std::move(state));
  return entry;
}

const std::vector<ModuleImage>& Module::images() const { return *state_->images; }

const ModuleImage& Module::image() const {
  return images().size() == 1 ? images().front() : choose(images(), device());
}

} // namespace top
