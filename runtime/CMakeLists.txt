find_package(ZLIB REQUIRED)

top_add_layer(top_runtime src/)
add_library(Top::runtime ALIAS top_runtime)
target_link_libraries(top_runtime
  PUBLIC fmt::fmt
  PRIVATE dlpack::dlpack nlohmann_json::nlohmann_json ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})
# A short call is mostly calls within this library, so they must not go through the linkage table.
target_compile_options(top_runtime PRIVATE -fno-semantic-interposition)
target_link_options(top_runtime PRIVATE LINKER:-Bsymbolic-functions)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(top_runtime PRIVATE LINKER:--gc-sections LINKER:--version-script=${exports})
set_target_properties(top_runtime PROPERTIES LINK_DEPENDS ${exports})
add_subdirectory(src/gpu)
# Of the numerical routines only the kernels are hot, and -O3 would double them for no gain.
file(GLOB numeric_sources src/numeric/*.cpp)
set_source_files_properties(${numeric_sources} PROPERTIES COMPILE_OPTIONS -Oz)
set_source_files_properties(src/numeric/fft_kernels.cpp PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(src/numeric/sort.cpp PROPERTIES COMPILE_OPTIONS -Os)
set_source_files_properties(src/numeric/sort_kernels.cpp PROPERTIES COMPILE_OPTIONS
  "-O2;-fno-unroll-loops;-ftree-vectorize")
set_source_files_properties(src/interop.cpp src/dim/polynomial.cpp PROPERTIES COMPILE_OPTIONS -Os)
# These run once, or wait for a network, and the library must stay under a megabyte.
file(GLOB cold_sources src/remote/*.cpp)
set_source_files_properties(${cold_sources} src/c_api.cpp src/device.cpp src/reports.cpp
  src/files/assignment.cpp src/files/inputs.cpp src/files/safetensors.cpp src/files/shards.cpp
  src/buffer_text.cpp src/files/literal.cpp src/files/array_file.cpp src/files/gguf.cpp
  src/files/npz.cpp src/dim/text.cpp src/replicas/launcher.cpp src/module/host_cpu.cpp
  src/module/archive.cpp src/module/image.cpp src/plugin.cpp src/module/library.cpp
  src/files/outputs.cpp src/files/npy.cpp src/replicas/replicas.cpp src/files/file.cpp
  src/files/mapping.cpp
  src/dim/divide.cpp PROPERTIES COMPILE_OPTIONS -Oz)

if(TOP_MPI AND MPI_C_FOUND)
  add_subdirectory(mpi)
endif()
if(TARGET Eigen3::Eigen)
  add_subdirectory(sparse)
endif()
