#pragma once

#include <top/buffer.h>
#include <top/signature.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace top {

struct ModuleImage;

/// A compiled function. It keeps its module loaded, and many threads may call it at once.
class Entry {
public:
  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] const Signature& signature() const;

  [[nodiscard]] std::vector<Buffer> operator()(std::span<const Buffer> arguments) const;
  /// The temporary memory that a call with these arguments needs, on all its threads.
  [[nodiscard]] std::size_t temp_bytes(std::span<const Buffer> arguments) const;

private:
  friend class Module;
  struct State;
  std::shared_ptr<const State> state_;
};

/// Native code with one or more entry points.
class Module {
public:
  explicit Module(ModuleImage image);
  static Module load(const std::filesystem::path& path, std::string_view device = "cpu");
  void save(const std::filesystem::path& path) const;

  [[nodiscard]] Entry entry(std::string_view name = "main") const;
  [[nodiscard]] const ModuleImage& image() const;

private:
  struct State;
  std::shared_ptr<const State> state_;
};

} // namespace top
