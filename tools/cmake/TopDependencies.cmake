find_package(dlpack REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(Eigen3 3.4 QUIET NO_MODULE)
if(TOP_MPI)
  find_package(MPI COMPONENTS C)
endif()
if(TOP_RUNTIME_ONLY)
  return()
endif()

find_program(TOP_LLVM_CONFIG NAMES llvm-config-22 llvm-config REQUIRED)
execute_process(COMMAND ${TOP_LLVM_CONFIG} --prefix
  OUTPUT_VARIABLE llvm_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(LLVM 22.1 CONFIG REQUIRED HINTS ${llvm_prefix}/lib/cmake/llvm)
find_package(MLIR CONFIG REQUIRED HINTS ${llvm_prefix}/lib/cmake/mlir)
find_program(TOP_MLIR_TBLGEN mlir-tblgen HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
# Reading a FlatBuffer needs only the headers.
find_program(TOP_FLATC flatc REQUIRED)
find_path(TOP_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

# The shared libraries link in a fraction of a second, and live beside a driver's own LLVM.
add_library(top_mlir INTERFACE)
target_include_directories(top_mlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(top_mlir INTERFACE MLIR LLVM)
