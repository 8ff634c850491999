// The memory that LAPACK asks for on its own, set aside so that a prepared call allocates none.
#pragma once

#include <top/host_function.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace top::lapack {

class Reserve {
public:
  /// For matrices with no side over `longest`. Throws if the library has ways to allocate that a
  /// reserve cannot serve.
  explicit Reserve(std::int64_t longest);
  ~Reserve();
  Reserve(const Reserve&) = delete;
  Reserve& operator=(const Reserve&) = delete;

  /// Calls `function`, and serves LAPACK's `malloc` on this thread meanwhile. Throws afterwards if
  /// LAPACK had to allocate, or has kept a block.
  void call(const HostFunction& function, std::string_view config, std::span<const Buffer> inputs,
            std::span<const Buffer> outputs);

private:
  /// It comes from `malloc`, so a library that keeps it may free it at any time.
  struct Spare {
    std::unique_ptr<void, decltype(&std::free)> block{nullptr, std::free};
    bool lent = false;
  };

  static void* lend(std::size_t bytes);
  static void take_back(void* block);

  std::size_t bytes_;
  std::array<Spare, 2> spares_;
  bool fell_short_ = false;
};

} // namespace top::lapack
