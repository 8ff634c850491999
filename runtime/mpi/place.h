#pragma once

#include <mpi.h>

namespace top::replicas {

/// This replica's part in one exchange.
struct Place {
  MPI_Comm group = MPI_COMM_NULL;
  int size = 0;
  bool is_first = false;
  int source = MPI_PROC_NULL, target = MPI_PROC_NULL; ///< Of a permutation.
};

} // namespace top::replicas
