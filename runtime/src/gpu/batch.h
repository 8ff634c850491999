#pragma once

#include "src/gpu/queue.h"

namespace top::gpu {

/// Even a small GPU runs this many at once, so fewer take no less time.
inline constexpr std::int64_t concurrent_workgroups = 16;

/// A program's kernels on one device.
struct Kernels {
  const GpuCode* code = nullptr;
  std::unique_ptr<Resource> loaded;
};

/// Commands that wait to be submitted together. They are plain words, so that a repeat is quick to
/// recognise.
class Batch {
public:
  explicit Batch(const Properties& properties, const Kernels* kernels = nullptr)
      : properties_(&properties), kernels_(kernels) {}

  /// Folds the workgroups into rows, each of which fits a submission if it can.
  [[nodiscard]] Grid grid_for(std::int64_t kernel, std::int64_t blocks) const;
  void launch(std::int64_t kernel, Grid grid, const std::int64_t* words);
  void copy(Address to, Address from, std::size_t bytes);
  void clear(Address to, std::size_t bytes);
  /// Keeps a copy of the bytes.
  void write(Address to, const void* from, std::size_t bytes);
  void multiply(const abi::Product& product);
  void reset();

  [[nodiscard]] const Kernels* kernels() const { return kernels_; }
  [[nodiscard]] std::size_t commands() const { return commands_; }
  /// The pinned memory that `issue` needs.
  [[nodiscard]] std::size_t staged_bytes() const { return staged_words_ * sizeof(std::int64_t); }
  [[nodiscard]] std::size_t hash() const;
  bool operator==(const Batch&) const = default;

  /// The commands read `staging` when they run.
  void issue(Queue& queue, Region staging) const;

private:
  enum class Kind : std::uint8_t;
  void add(Kind kind, std::initializer_list<std::uint64_t> fields, const void* data = nullptr,
           std::size_t bytes = 0);

  const Properties* properties_;
  const Kernels* kernels_;
  std::size_t commands_ = 0, staged_words_ = 0;
  std::vector<std::int64_t> words_;
};

} // namespace top::gpu
