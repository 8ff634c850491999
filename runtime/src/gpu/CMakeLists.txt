# A driver is compiled if its vendor's headers are found. Nothing links to a vendor's library.
find_path(TOP_CUDA_INCLUDE_DIR cuda.h
  HINTS ENV CUDA_HOME ENV CUDA_PATH
  PATHS /usr/local/cuda /opt/cuda ${PROJECT_BINARY_DIR}/cuda/nvidia/cu13
  PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)
find_path(TOP_HIP_INCLUDE_DIR hip/hip_runtime_api.h
  HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include)
find_path(TOP_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include)

# Sets TOP_`vendor`_OPTIONS, for any file that includes the vendor's headers.
function(top_driver vendor)
  cmake_parse_arguments(PARSE_ARGV 1 driver "" "" "SOURCES;OPTIONS")
  set(folder ${TOP_${vendor}_INCLUDE_DIR})
  if(NOT folder)
    message(STATUS "No ${vendor} headers: that backend will report not_compiled")
    return()
  endif()
  set(options -DTOP_HAS_${vendor} ${driver_OPTIONS})
  if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    list(APPEND options -isystem${folder})
  endif()
  set_property(SOURCE ${driver_SOURCES} TARGET_DIRECTORY top_runtime
    APPEND PROPERTY COMPILE_OPTIONS ${options})
  set(TOP_${vendor}_OPTIONS ${options} CACHE INTERNAL "")
endfunction()

top_driver(CUDA SOURCES cuda.cpp)
top_driver(HIP SOURCES hip.cpp OPTIONS -D__HIP_PLATFORM_AMD__)
top_driver(VULKAN SOURCES vulkan_platform.cpp vulkan_queue.cpp)

# The time goes in the vendors' code, and the runtime must stay small.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set_property(SOURCE ${sources} TARGET_DIRECTORY top_runtime APPEND PROPERTY COMPILE_OPTIONS
  $<$<CONFIG:Release>:-Oz>)
