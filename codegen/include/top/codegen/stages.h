// Watching a compilation, stage by stage. docs/stages.md follows a program through them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace top::codegen {

/// The names of the stages, from `import` to `machine-code`. Every target has the same.
std::vector<std::string> stageNames();

/// Is told of each stage as it ends.
struct Watcher {
  /// The stages after which `print` gets the program. `all` stands for every one.
  std::vector<std::string> printAfter;
  std::function<void(std::string_view stage, std::string_view text)> print;
  /// May be null. The time leaves out printing and verifying.
  std::function<void(std::string_view stage, double seconds)> time;

  [[nodiscard]] bool prints(std::string_view stage) const;
  /// Does the work of a stage. `compile` calls this for all but `import` and `transform`, which are
  /// up to whoever has the file.
  void run(std::string_view stage, const std::function<void()>& work,
           const std::function<std::string()>& text) const;
};

} // namespace top::codegen
