/// @file
/// For a C or C++ program that initialises MPI itself, and links it. The ranks of the communicator
/// that it passes are the replicas from then on, and all of them must make the call. Top talks on a
/// duplicate, so the program may go on using the communicator, or free it.
#ifndef TOP_MPI_H
#define TOP_MPI_H

#include <top/runtime_c.h>

#include <mpi.h>

/// Makes the ranks of `communicator` the replicas. All of them must call it.
static inline top_status top_use_communicator(MPI_Comm communicator) {
  return top_use_fortran_communicator(MPI_Comm_c2f(communicator));
}

#ifdef __cplusplus
#include <top/replicas.h>

namespace top {
/// `top_use_communicator`, but a failure throws.
inline void use_communicator(MPI_Comm communicator) {
  use_fortran_communicator(MPI_Comm_c2f(communicator));
}
} // namespace top
#endif

#endif
