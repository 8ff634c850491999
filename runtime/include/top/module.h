#pragma once

#include <top/buffer.h>
#include <top/path.h>
#include <top/signature.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace top {

struct ModuleImage;

/// What one kernel took in one call.
struct KernelTime {
  std::string kernel; ///< Its description.
  std::int64_t launches = 0;
  double seconds = 0;
};

/// A compiled function. It keeps its module loaded, and many threads may call it at once.
class Entry {
public:
  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] const Signature& signature() const;

  [[nodiscard]] std::vector<Buffer> operator()(std::span<const Buffer> arguments) const;
  /// The temporary memory that a call with these arguments needs, on all its threads.
  [[nodiscard]] std::size_t temp_bytes(std::span<const Buffer> arguments) const;
  /// Makes one call and times each kernel. The module must have been compiled for profiling.
  [[nodiscard]] std::vector<KernelTime> profile(std::span<const Buffer> arguments) const;

private:
  friend class Module;
  struct State;
  [[nodiscard]] const State& state() const;

  std::shared_ptr<const State> state_;
};

/// Native code with one or more entry points.
class Module {
public:
  /// The code is loaded by the first `entry`, so a module for another machine can still be saved.
  explicit Module(ModuleImage image);
  /// Throws if the file is damaged, or if this machine cannot run its code.
  static Module load(const Path& path, std::string_view device = "cpu");
  void save(const Path& path) const;

  [[nodiscard]] Entry entry(std::string_view name = "main") const;
  [[nodiscard]] const ModuleImage& image() const;

private:
  struct State;
  std::shared_ptr<const State> state_;
};

} // namespace top
