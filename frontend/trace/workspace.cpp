#include "trace/workspace.h"

#include <top/ir/program.h>

namespace top::detail {

Workspace::Workspace() : context_(ir::makeContext()) {}

std::shared_ptr<Workspace> Workspace::get() {
  constexpr std::size_t limit = std::size_t{16} << 20;
  thread_local std::shared_ptr<Workspace> current;
  if (!current || (current.use_count() == 1 && current->bytes_ > limit)) {
    current = std::make_shared<Workspace>();
  }
  return current;
}

mlir::Location Workspace::location(Where where) {
  if (where.line() == 0) return mlir::UnknownLoc::get(context());
  mlir::LocationAttr& known = locations_[{where.file_name(), where.line()}];
  if (!known) known = mlir::FileLineColLoc::get(context(), where.file_name(), where.line(), 0);
  return known;
}

mlir::StringAttr Workspace::fresh_name() {
  return mlir::StringAttr::get(context(), "traced" + llvm::Twine(names_++));
}

} // namespace top::detail
