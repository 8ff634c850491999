cmake_minimum_required(VERSION 3.25)
project(Top VERSION 0.1.0 LANGUAGES C CXX)

option(TOP_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(TOP_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/tools/cmake)
include(TopDependencies)
include(TopTargets)

add_subdirectory(runtime)
add_subdirectory(ir)
add_subdirectory(transforms)
add_subdirectory(codegen)
add_subdirectory(frontend)
add_subdirectory(tools)

if(TOP_BUILD_TESTS)
  enable_testing()
  add_subdirectory(docs/examples)
  add_subdirectory(test)
endif()
