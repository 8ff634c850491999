// The processes that `mpirun` starts, as replicas of one program. docs/distributed.md is the
// manual.
#pragma once

#include <string>
#include <string_view>

namespace top {

// Without a launcher there is one replica. With one, the first of these calls starts MPI, unless
// the program has, and so waits for the other replicas.

[[nodiscard]] int replica_count();
[[nodiscard]] int replica_index();

/// `text` with the launcher's number for this process, or 0, in place of each `{rank}`.
[[nodiscard]] std::string with_rank(std::string_view text);

/// `use_communicator` of <top/mpi.h>, for a handle from Fortran or `MPI_Comm_c2f`.
void use_fortran_communicator(int handle);

} // namespace top
