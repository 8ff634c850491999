# The runtime opens this from its own folder, and only for a program that has several replicas.
add_library(top_mpi MODULE communicator.cpp job.cpp nccl.cpp reduce.cpp)
target_include_directories(top_mpi PRIVATE ..)
target_compile_definitions(top_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(top_mpi PRIVATE top_runtime MPI::MPI_C Threads::Threads ${CMAKE_DL_LIBS})
