#pragma once

#include "stablehlo/syntax.h"

#include <map>

namespace top::ir::hlo {

/// Refuses, before any work is done, a program that inlining would never finish.
class InliningCheck {
public:
  explicit InliningCheck(const Module& module) : module_(module) {}

  /// Counts a function that is about to be translated.
  void add(const Function& function);

private:
  struct Extent {
    size_t values = 0;
    int depth = 0;
  };

  static void requireLimits(Extent extent, mlir::Location location);
  Extent measure(const Function& function, mlir::Location from, int depth);
  Extent measure(const Region& region, mlir::Location from, int depth);

  const Module& module_;
  /// Empty while the function is being measured.
  std::map<const Function*, std::optional<Extent>> extents_;
  size_t total_ = 0;
};

} // namespace top::ir::hlo
