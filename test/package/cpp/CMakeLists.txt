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
