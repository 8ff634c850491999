// Which values depend on which, through loops and branches. One search of the graph of values gives
// the fixpoint for all carries, however deep the loops nest.
//
// A carry is one node: its arguments and its result are in a set together or not at all. The index
// of a `cond` and the test of a `while` reach all of that op's results.
#pragma once

#include "common/rewriting.h"

namespace top::transforms {

/// Says whether a search may enter a value. None admits all.
using Admits = function_ref<bool(Value)>;

/// `seeds` and what depends on them.
ValueSet dependentsOf(ValueRange seeds, Admits admits = {});
/// `seeds` and the data that they depend on, which leaves out indices and tests.
ValueSet sourcesOf(ValueRange seeds, Admits admits = {});
/// The values that one step of `sourcesOf` reaches.
Values directSourcesOf(Value value);

/// The ops that use any of `values`, themselves or in their regions.
llvm::DenseSet<Operation*> usersOf(const ValueSet& values);

} // namespace top::transforms
