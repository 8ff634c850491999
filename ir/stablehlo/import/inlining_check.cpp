#include "stablehlo/import/inlining_check.h"

#include <top/ir/diagnostics.h>

namespace top::ir::hlo {

void InliningCheck::add(const Function& function) {
  total_ += measure(function, function.location, 0).values;
  requireLimits({.values = total_}, function.location);
}

void InliningCheck::requireLimits(Extent extent, mlir::Location location) {
  if (extent.depth > maxDepth)
    fail(location, ErrorKind::unsupported, "calls and regions nest more than {} levels deep",
         maxDepth);
  if (extent.values > maxValues)
    fail(location, ErrorKind::unsupported,
         "the program has more than {} values once its calls are inlined; use lax.scan for "
         "repeated steps",
         maxValues);
}

InliningCheck::Extent InliningCheck::measure(const Function& function, mlir::Location from,
                                             int depth) {
  const auto [entry, isNew] = extents_.try_emplace(&function);
  if (isNew) entry->second = measure(function.body, from, depth);
  if (!entry->second)
    fail(from, ErrorKind::unsupported, "@{} calls itself; write the recursion as a loop",
         function.name.str());
  return *entry->second;
}

InliningCheck::Extent InliningCheck::measure(const Region& region, mlir::Location from, int depth) {
  requireLimits({.depth = depth}, from);
  Extent extent{.values = region.argumentTypes.size() + region.returned.size()};
  for (const Op& op : region.ops) {
    const auto include = [&](Extent inner) {
      extent.values += inner.values;
      extent.depth = std::max(extent.depth, inner.depth + 1);
    };
    extent.values += std::max<size_t>(op.resultTypes.size(), 1);
    for (const Region& inner : op.regions) include(measure(inner, op.location, depth + 1));
    llvm::SmallVector<mlir::Attribute> names{op.find("callee"), op.find("decomposition")};
    if (auto more = llvm::dyn_cast_if_present<mlir::ArrayAttr>(op.find("called_computations")))
      llvm::append_range(names, more);
    for (const mlir::Attribute name : names) {
      const auto* callee = module_.find(llvm::dyn_cast_if_present<mlir::StringAttr>(name));
      if (callee != module_.end()) include(measure(callee->second, op.location, depth + 1));
    }
    requireLimits(extent, op.location);
  }
  return extent;
}

} // namespace top::ir::hlo
