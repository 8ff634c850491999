#pragma once

#include <top/array.h>
#include <top/ir/ops.h>

namespace top::detail {

/// The MLIR context that a thread traces in. A context never frees a type, a constant or a
/// location, so the thread moves on to a new one from time to time, and nothing that outlives a
/// call may hold IR: see `Program`.
class Workspace {
public:
  Workspace();
  /// This thread's. It stays the same for as long as someone holds it.
  static std::shared_ptr<Workspace> get();

  [[nodiscard]] mlir::MLIRContext* context() const { return context_.get(); }
  mlir::Location location(Where where);
  /// A name that no other function in this context has.
  mlir::StringAttr fresh_name();
  /// Notes that the context may have grown by about this much.
  void charge(std::size_t bytes) { bytes_ += bytes; }

private:
  std::unique_ptr<mlir::MLIRContext> context_;
  llvm::DenseMap<std::pair<const char*, unsigned>, mlir::LocationAttr> locations_;
  std::size_t names_ = 0;
  std::size_t bytes_ = 0;
};

} // namespace top::detail
