// A tape is a stack with one residual for each step of a loop whose length is not known in advance.
//
// Recording leaves the last step on top. The linear loop wants the first, so it reads a `reversed`
// tape; its transpose wants the last, and reads the tape itself, which leaves the reversal dead.
#pragma once

#include "common/rewriting.h"

namespace top::transforms {

/// A loop of `count` steps that pops each tape once a step. `body` maps (the popped elements...,
/// carries...) to carries, and the last of those are returned.
ValueRange buildReplay(Builder& b, Value count, ValueRange tapes, ValueRange inits,
                       Builder::Body body);

/// The top `count` elements of a tape, upside down.
Value reversed(Builder& b, Value tape, Value count);
/// The tape from which `reversed` made this one.
Value unreversed(Value tape);

/// The element that a loop's body pops from the tape that it carries as `argument`.
Value poppedFrom(Value argument);

/// True if all that a loop's body does with the stack that it carries as `argument` is to pop once.
bool isPoppedOnce(mlir::BlockArgument argument);

/// The sum of two tapes of at most `count` arrays.
Value addTapes(Builder& b, Value first, Value second, Value count);

/// An empty tape for values like `element`.
Value emptyTapeFor(Builder& b, Value element);

} // namespace top::transforms
