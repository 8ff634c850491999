# A user's project. It takes Top from TOP_GIT_URL if that is set, and otherwise finds it installed.
cmake_minimum_required(VERSION 3.25)
project(Consumer CXX)

if(TOP_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(Top GIT_REPOSITORY ${TOP_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(Top)
else()
  find_package(Top 0.1 REQUIRED COMPONENTS compiler)
endif()

add_executable(write_module write_module.cpp)
target_link_libraries(write_module PRIVATE Top::top)

top_add_module(traced GENERATOR write_module)
top_add_module(imported SOURCE squares.mlir OPTIONS --grad=0 OUTPUT modules/imported.topx)

add_executable(write_object write_object.cpp)
target_link_libraries(write_object PRIVATE Top::top)
top_add_library(cubes GENERATOR write_object)
top_add_library(squares SOURCE squares.mlir OPTIONS --grad=0)

add_executable(call_objects call_objects.c)
set_source_files_properties(call_objects.c PROPERTIES LANGUAGE CXX)
target_link_libraries(call_objects PRIVATE cubes squares)
