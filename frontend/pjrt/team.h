// The devices of one program, each of which is a thread and a replica.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

namespace top::pjrt {

/// Runs `work` for each number below `count`, side by side, with the collectives of each going to
/// the others. The first runs on this thread. Throws the first failure, once all have ended.
void run_as_replicas(int count, llvm::function_ref<void(int)> work);

} // namespace top::pjrt
