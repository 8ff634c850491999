# The runtime opens this from its own folder, and only for a program that factors a sparse matrix.
add_library(top_sparse MODULE analysis.cpp cholesky.cpp functions.cpp)
target_link_libraries(top_sparse PRIVATE top_runtime Eigen3::Eigen)
