add_executable(bundle_check check.cpp)
target_link_libraries(bundle_check PRIVATE top_compare)
