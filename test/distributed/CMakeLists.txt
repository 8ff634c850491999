add_executable(test_replicas replicas.cpp)
target_link_libraries(test_replicas PRIVATE top_test_main top_test_support top)
target_precompile_headers(test_replicas REUSE_FROM top_test_header)
add_test(NAME distributed/alone COMMAND test_replicas)

if(NOT TARGET top_mpi OR NOT MPIEXEC_EXECUTABLE)
  message(STATUS "No MPI: collectives are tested on one replica only")
  return()
endif()

add_executable(test_mpi_host host.c)
target_link_libraries(test_mpi_host PRIVATE top_runtime MPI::MPI_C)
add_library(top_test_kill MODULE kill.c)

foreach(part ops tools failures launchers training)
  add_test(NAME distributed/${part} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh
    ${MPIEXEC_EXECUTABLE} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${part})
  set_tests_properties(distributed/${part} PROPERTIES TIMEOUT 300)
endforeach()
