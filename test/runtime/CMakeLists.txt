# A module's library that lets tests supply the generated code.
add_library(top_test_forward MODULE forward.c)
add_dependencies(test_runtime top_test_forward)
target_compile_definitions(test_runtime PRIVATE
  TOP_FORWARD_LIBRARY="$<TARGET_FILE:top_test_forward>"
  TOP_RUNTIME_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
