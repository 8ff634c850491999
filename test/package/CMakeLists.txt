foreach(part installed packages fetched tutorial)
  add_test(NAME package/${part}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${part})
  # Installing writes a manifest into the build folder.
  set_tests_properties(package/${part} PROPERTIES RESOURCE_LOCK install_manifest)
endforeach()

# The linter needs to know how the projects' sources are compiled.
add_library(top_test_consumer OBJECT EXCLUDE_FROM_ALL cpp/write_module.cpp)
target_link_libraries(top_test_consumer PRIVATE Top::top)
