/// @file
/// Loading, calling and saving compiled modules.
#pragma once

#include <top/buffer.h>
#include <top/path.h>
#include <top/read_options.h>
#include <top/signature.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace top {

struct ModuleImage;
class PreparedCall;

/// What one kernel took in one call.
struct KernelTime {
  std::string kernel;        ///< Its description.
  std::int64_t launches = 0; ///< How often it ran.
  double seconds = 0;        ///< The time of all those runs together.
};

/// The value of a symbolic size.
struct SizeValue {
  std::string name;       ///< The symbol, such as `batch`.
  std::int64_t value = 0; ///< The size that it stands for.
};

/// Memory for `Entry::prepare` to set aside, beyond what the sizes determine.
struct PrepareOptions {
  /// Room for what the gradients of loops without `max_steps` store.
  std::size_t loop_bytes = 0;
};

/// A compiled function. It keeps its module loaded, and many threads may call it at once.
class Entry {
public:
  /// What `Module::entry` finds it by.
  [[nodiscard]] const std::string& name() const;
  /// Its arguments and results, whose sizes may be symbolic.
  [[nodiscard]] const Signature& signature() const;
  /// Where it runs, which is its module's device.
  [[nodiscard]] Device device() const;

  /// Checks the arguments, solves for the symbols, and runs into new results. The arguments must be
  /// on the entry's device, and the results are.
  [[nodiscard]] std::vector<Buffer> operator()(std::span<const Buffer> arguments) const;
  /// A call that leaves the arguments null. Those that the entry was compiled to donate, and that
  /// nobody else holds, are updated in place.
  [[nodiscard]] std::vector<Buffer> consume(std::span<Buffer> arguments) const;
  /// Allocates and touches all that calls at these sizes need. Include `<top/prepared_call.h>` to
  /// use the result.
  [[nodiscard]] PreparedCall prepare(const std::vector<SizeValue>& sizes = {},
                                     const PrepareOptions& options = {}) const;

  /// The temporary memory that a call with these arguments needs, on all its threads.
  [[nodiscard]] std::size_t temp_bytes(std::span<const Buffer> arguments) const;
  /// Makes one call and times each kernel. The module must have been compiled for profiling.
  [[nodiscard]] std::vector<KernelTime> profile(std::span<const Buffer> arguments) const;

private:
  friend class Module;
  friend class PreparedCall;
  struct State;
  [[nodiscard]] const State& state() const;

  std::shared_ptr<const State> state_;
};

/// Native code with one or more entry points, for one or more targets, and the device to run on.
class Module {
public:
  /// The code is loaded by the first `entry`, so a module for another machine can still be saved.
  explicit Module(ModuleImage image, Device device = {});
  /// Throws unless all targets have the same entry points.
  explicit Module(std::vector<ModuleImage> images, Device device = {});
  /// Reads a `.topx` file, whose native code you must trust. Throws if the file is damaged, or if
  /// the device can run none of its targets.
  static Module load(const Path& path, Device device = {}, const ReadOptions& options = {});
  /// Writes the code for all targets to one file, which appears whole or not at all.
  void save(const Path& path) const;
  /// As `load`, from the bytes of such a file, which it copies.
  static Module deserialize(std::string_view bytes, Device device = {});
  /// The bytes that `save` writes.
  [[nodiscard]] std::string serialize() const;

  /// Where its entries run.
  [[nodiscard]] Device device() const;
  /// The same module for another device.
  [[nodiscard]] Module on(Device device) const;
  /// The names that `entry` accepts.
  [[nodiscard]] std::vector<std::string> entry_names() const;
  /// The function of that name. Throws, listing the names, if there is none.
  [[nodiscard]] Entry entry(std::string_view name = "main") const;

  /// The code for each target.
  [[nodiscard]] const std::vector<ModuleImage>& images() const;
  /// The only one, or else the best that the device can run.
  [[nodiscard]] const ModuleImage& image() const;

private:
  struct State;
  std::shared_ptr<const State> state_;
};

} // namespace top
