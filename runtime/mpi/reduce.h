#pragma once

#include <top/runtime/communicator.h>

#include <mpi.h>

namespace top::replicas {

/// A type of `bytes` bytes, for elements that MPI only moves.
MPI_Datatype opaque_type(std::size_t bytes);

/// Runs an `all_reduce` or a `reduce_scatter` within `group`.
void reduce(const Exchange& exchange, MPI_Comm group, std::span<const Buffer> inputs,
            std::span<const Buffer> outputs);

} // namespace top::replicas
