/// @file
/// The processes that `mpirun` starts, as replicas of one program. docs/distributed.md is the
/// manual.
#pragma once

#include <string>
#include <string_view>

namespace top {

/// The number of replicas, which without a launcher is 1. With one, the first call starts MPI,
/// unless the program has, and so waits for the other replicas.
[[nodiscard]] int replica_count();
/// This process's number among the replicas, from 0. It starts MPI as `replica_count` does.
[[nodiscard]] int replica_index();

/// `text` with the launcher's number for this process, or 0, in place of each `{rank}`.
[[nodiscard]] std::string with_rank(std::string_view text);

/// `use_communicator` of `<top/mpi.h>`, for a handle from Fortran or `MPI_Comm_c2f`.
void use_fortran_communicator(int handle);

} // namespace top
