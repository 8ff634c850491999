#pragma once

#include "trace/executable.h"
#include "trace/execute.h"

#include <deque>
#include <mutex>

namespace top::detail {

/// A closure that belongs to no context or thread, and so can be kept: it is held as bytecode.
class Program {
public:
  /// The closure may capture only concrete arrays. The program runs where its arguments are, or
  /// else on `device`.
  explicit Program(Closure& closure, Device device = {});
  /// For a signature with names.
  Program(Closure& closure, Signature signature, Device device = {});

  /// Without the captured arrays.
  [[nodiscard]] const Signature& signature() const { return signature_; }
  /// A new copy in this thread's workspace.
  [[nodiscard]] Closure open() const;

  /// Adds the program to the current trace, with its symbols bound by the arguments. With
  /// `same_sizes`, those that it takes from data are ones that the trace has defined already.
  [[nodiscard]] Arrays splice(std::span<const Array> arguments, bool same_sizes = false) const;
  /// Runs the program, which is compiled on the first call with arguments in these places.
  /// Uses up `arguments`.
  [[nodiscard]] std::vector<Buffer> run(llvm::SmallVectorImpl<Buffer>& arguments,
                                        bool interpret) const;

private:
  struct Compiled {
    Places given;
    Shardings shardings;
    Executable executable;
    std::vector<Buffer> captured;
  };
  [[nodiscard]] const Compiled& compiled_for(std::span<const Buffer> arguments) const;

  std::string bytecode_;
  Signature signature_;
  Arrays captured_;
  bool check_nans_;
  llvm::SmallPtrSet<const void*, 2> constants_;
  Device device_;

  mutable std::mutex compiling_;
  mutable std::deque<Compiled> compiled_;
  /// For arguments that are all in main memory, so that such a call takes no lock.
  mutable std::atomic<const Compiled*> usual_ = nullptr;
};

} // namespace top::detail
