// Makes the derivatives of what follows an `eigh` or an `svd` right or NaN where values repeat.
//
// The rules of those ops do not turn vectors within a cluster of equal values. The matrix W that
// the values stand for then gains entries E off its diagonal, for which the vector w has no room.
// Before a function is differentiated, this follows the values and vectors through the ops after
// them:
//
// - Where X, linear in the vectors, meets a function g of the values, it adds X E g'(w), which is
//   what X g(W) has over X g(w) to first order.
// - To a sum of g(w) it adds the trace of E^H E g''(w) / 2, which completes the second order.
// - A sum of products of vectors over whole clusters needs nothing.
// - Any other use depends on a basis that has no derivative, and is put in doubt (doubts.h).
//
// All that it adds is infinitesimal, so later transformations need to know nothing of it.
#pragma once

#include "rules/rules.h"

namespace top::transforms {

/// An `expand` rule. It gives the uses of `op` to a settled copy, and rewrites them. It leaves an
/// op that is settled already.
Values settleRepeatedValues(Builder& b, Operation* op);

/// `results`, whose op is settled if `like` is.
Values settledLike(Operation* like, Values results);

} // namespace top::transforms
