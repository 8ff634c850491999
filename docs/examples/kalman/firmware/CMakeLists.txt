# A project of its own, in C alone. FILTER_DIR is the folder into which `kalman` has written. For a
# board, add -DCMAKE_TOOLCHAIN_FILE=cortex_m.cmake -DCPU=cortex-m4.
cmake_minimum_required(VERSION 3.25)
project(Firmware C)

find_package(Top 0.1 REQUIRED COMPONENTS objects)
top_add_library(filter SOURCE ${FILTER_DIR}/filter.mlir OPTIONS --donate 0,1)

add_executable(firmware main.c)
target_include_directories(firmware PRIVATE ${FILTER_DIR})
target_link_libraries(firmware PRIVATE filter)

if(CMAKE_SYSTEM_NAME STREQUAL "Generic")
  target_sources(firmware PRIVATE board.c)
  target_link_options(firmware PRIVATE -nostdlib -T${CMAKE_CURRENT_SOURCE_DIR}/board.ld)
endif()
