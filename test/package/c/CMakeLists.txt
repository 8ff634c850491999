# A user's project with no C++ in it.
cmake_minimum_required(VERSION 3.16)
project(Consumer C)

find_package(Top 0.1 REQUIRED COMPONENTS runtime)
add_executable(run_module run_module.c)
target_link_libraries(run_module PRIVATE Top::runtime)
target_compile_options(run_module PRIVATE -std=c99 -pedantic -Wall -Werror)
