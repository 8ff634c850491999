add_library(top_compare STATIC compare/compare.cpp)
target_include_directories(top_compare PUBLIC compare)
target_link_libraries(top_compare PUBLIC top_runtime)

add_subdirectory(bench)
add_subdirectory(lint)
add_subdirectory(bundle)
add_subdirectory(toptool)
