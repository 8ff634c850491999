# Libraries with the names of the vendors' drivers, in a folder that only `with_stand_ins` exposes.
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stand_in)
file(MAKE_DIRECTORY ${folder})
configure_file(with_stand_ins.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/with_stand_ins @ONLY)

add_library(top_stand_in SHARED code.cpp machine.cpp workgroup.cpp)
target_include_directories(top_stand_in PUBLIC ..)
target_include_directories(top_stand_in SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(top_stand_in PUBLIC top_runtime PRIVATE LLVM)
# Kernels spend their time in these. The fortified longjmp refuses to change stacks.
set_source_files_properties(machine.cpp workgroup.cpp
  PROPERTIES COMPILE_OPTIONS "-O1;-U_FORTIFY_SOURCE")
add_custom_target(stand_ins)

# One file serves as both the driver and its library of products.
function(top_stand_in vendor driver version blas)
  if(NOT TOP_${vendor}_INCLUDE_DIR)
    return()
  endif()
  add_library(top_stand_in_${driver} SHARED ${ARGN})
  target_compile_options(top_stand_in_${driver} PRIVATE ${TOP_${vendor}_OPTIONS})
  target_include_directories(top_stand_in_${driver} PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
  target_link_libraries(top_stand_in_${driver} PRIVATE top_stand_in)
  set_target_properties(top_stand_in_${driver} PROPERTIES
    OUTPUT_NAME ${driver} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${folder})
  file(CREATE_LINK lib${driver}.so.${version} ${folder}/${blas} SYMBOLIC)
  add_dependencies(stand_ins top_stand_in_${driver})
endfunction()

top_stand_in(CUDA cuda 1 libcublas.so.13 cuda.cpp nccl.cpp declarations.cpp)
file(CREATE_LINK libcuda.so.1 ${folder}/libnccl.so.2 SYMBOLIC)
top_stand_in(HIP amdhip64 7 librocblas.so.5 hip.cpp)
# Of the stand-in's chips, rocBLAS has kernels for the first alone.
foreach(chip gfx90a gfx11000)
  file(WRITE ${folder}/rocblas/library/TensileLibrary_lazy_${chip}.dat "")
endforeach()

find_file(TOP_VULKAN_VALIDATION VkLayer_khronos_validation.json
  PATH_SUFFIXES share/vulkan/explicit_layer.d)
if(NOT TOP_VULKAN_VALIDATION)
  message(STATUS "No Vulkan validation layers: the drivers' tests will leave Vulkan out")
endif()

# Gives these tests the stand-ins, and fails them if Vulkan's validation layers say anything.
function(top_use_test_gpus)
  set(dumps ${PROJECT_BINARY_DIR}/test/dumps)
  file(MAKE_DIRECTORY ${dumps})
  set_property(TEST ${ARGN} APPEND PROPERTY ENVIRONMENT_MODIFICATION
    LD_LIBRARY_PATH=path_list_prepend:${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stand_in
    TOP_DUMP_DIR=set:${dumps}
    VK_INSTANCE_LAYERS=set:VK_LAYER_KHRONOS_validation
    VK_LAYER_SETTINGS_PATH=set:${CMAKE_CURRENT_FUNCTION_LIST_DIR}/vk_layer_settings.txt)
  set_property(TEST ${ARGN} APPEND PROPERTY FAIL_REGULAR_EXPRESSION
    "Validation (Error|Warning|Performance)")
endfunction()
