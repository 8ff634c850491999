cmake_minimum_required(VERSION 3.25)
project(Top VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Traces, differentiates and compiles array programs")

option(TOP_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(TOP_RUNTIME_ONLY "Build only the runtime and toprun, which need no LLVM" OFF)
option(TOP_MPI "Build the plug-in for collectives, if MPI is found" ON)
option(TOP_PJRT "Build the plug-in for JAX, which downloads its header" OFF)
option(TOP_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/tools/cmake)
include(TopDependencies)
include(TopTargets)
include(TopModule)

add_subdirectory(runtime)
add_subdirectory(tools/toprun)
if(NOT TOP_RUNTIME_ONLY)
  add_subdirectory(ir)
  add_subdirectory(transforms)
  add_subdirectory(codegen)
  add_subdirectory(frontend)
  add_subdirectory(tools)
endif()
include(TopInstall)

# Nothing links the plug-in, so the build of a single program would leave it out.
foreach(user top toprun toptool)
  if(TARGET top_mpi AND TARGET ${user})
    add_dependencies(${user} top_mpi)
  endif()
endforeach()

if(TOP_BUILD_TESTS AND NOT TOP_RUNTIME_ONLY)
  enable_testing()
  set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${PROJECT_SOURCE_DIR}/test/environment.cmake)
  add_subdirectory(docs/examples)
  add_subdirectory(test)
endif()
