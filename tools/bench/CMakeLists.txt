add_executable(bench_overheads EXCLUDE_FROM_ALL overheads.cpp)
target_link_libraries(bench_overheads PRIVATE Top::top)
add_executable(bench_orders EXCLUDE_FROM_ALL orders.cpp)
target_link_libraries(bench_orders PRIVATE Top::top)

add_executable(bench_replicas EXCLUDE_FROM_ALL replicas.cpp)
target_link_libraries(bench_replicas PRIVATE Top::top)

add_subdirectory(solvers)
