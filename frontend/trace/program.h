#pragma once

#include "trace/execute.h"

#include <mutex>

namespace top::detail {

/// A closure that belongs to no context or thread, and so can be kept: it is held as bytecode.
class Program {
public:
  /// The closure may capture only concrete arrays.
  explicit Program(Closure& closure);
  /// For a signature with names.
  Program(Closure& closure, Signature signature);

  /// Without the captured arrays.
  [[nodiscard]] const Signature& signature() const { return signature_; }
  /// A new copy in this thread's workspace.
  [[nodiscard]] Closure open() const;

  /// Adds the program to the current trace, with its symbols bound by the arguments.
  [[nodiscard]] Arrays splice(std::span<const Array> arguments) const;
  /// Runs the program, which is compiled on the first call. Appends to `arguments`.
  [[nodiscard]] std::vector<Buffer> run(llvm::SmallVectorImpl<Buffer>& arguments,
                                        bool interpret) const;

private:
  std::string bytecode_;
  Signature signature_;
  Arrays captured_;
  bool check_nans_;

  mutable std::mutex compiling_;
  mutable std::atomic<bool> compiled_ = false;
  mutable std::optional<Entry> entry_;
};

} // namespace top::detail
