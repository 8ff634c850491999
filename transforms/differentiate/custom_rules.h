// Finds the rules that custom.h describes: defined, checked against their op, and batched as it is.
#pragma once

#include "differentiate/stages.h"

namespace top::transforms {

struct CustomRule {
  FuncOp function;
  /// The K of custom.h.
  size_t covered = 0;
};

CustomRule jvpRuleOf(Functions& functions, Operation* op, const DiffOptions& options);
CustomRule transposeRuleOf(Functions& functions, Operation* op, const DiffOptions& options);
CustomRule storedRuleOf(Functions& functions, Operation* op, const DiffOptions& options);
/// The forward rule, and the backward one.
std::pair<FuncOp, CustomRule> vjpRulesOf(Functions& functions, Operation* op,
                                         const DiffOptions& options);

} // namespace top::transforms
