// Collectives between CUDA devices. MPI only introduces the members of a group to each other.
#pragma once

#include "mpi/place.h"

#include <top/runtime/communicator.h>

namespace top::replicas::nccl {

/// As `Communicator::start_on_cuda`. All of the group call it, and get the same answer.
bool start(const Exchange& exchange, const Place& place, std::span<const Buffer> inputs,
           std::span<const Buffer> outputs, void* stream);

} // namespace top::replicas::nccl
