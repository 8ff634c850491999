/* A host with its own MPI. It splits the job into odd and even ranks, and runs a module that sums
 * an i32 within each. */
#include <top/mpi.h>

#include <stdio.h>
#include <stdlib.h>

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "%s: %s\n", what, top_last_error());
  exit(1);
}

static int32_t call(const top_entry* entry, int32_t term) {
  top_buffer *argument, *result;
  require(top_buffer_borrow(TOP_I32, 0, NULL, &term, &argument) == TOP_OK, "borrow");
  require(top_entry_call(entry, &argument, 1, &result, 1) == TOP_OK, "call");
  const int32_t sum = *(const int32_t*)top_buffer_data(result);
  top_buffer_free(argument);
  top_buffer_free(result);
  return sum;
}

int main(int argc, char** argv) {
  require(top_use_fortran_communicator(0) == TOP_INVALID_ARGUMENT, "before MPI_Init");
  MPI_Init(&argc, &argv);
  require(top_use_communicator(MPI_COMM_NULL) == TOP_INVALID_ARGUMENT, "a null communicator");
  int rank;
  MPI_Comm half;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);

  top_module* module;
  top_entry* entry;
  require(top_module_load(argv[1], NULL, &module) == TOP_OK, "load");
  require(top_module_entry(module, NULL, &entry) == TOP_OK, "entry");
  require(call(entry, 1 << rank) == 15, "the sum over the whole job");
  require(top_use_communicator(half) == TOP_OK, "use_communicator");
  MPI_Comm_free(&half);
  require(call(entry, 1 << rank) == 5 << rank % 2, "the sum over half of it");
  top_entry_free(entry);
  top_module_free(module);
  return MPI_Finalize();
}
