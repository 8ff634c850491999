# A module's library that lets tests supply the generated code.
add_library(top_test_forward MODULE forward.c)
add_dependencies(test_runtime top_test_forward)
target_compile_definitions(test_runtime PRIVATE
  TOP_FORWARD_LIBRARY="$<TARGET_FILE:top_test_forward>"
  TOP_RUNTIME_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

find_package(Eigen3 REQUIRED NO_MODULE)
find_package(ZLIB REQUIRED)
target_link_libraries(test_runtime PRIVATE Eigen3::Eigen ZLIB::ZLIB)

if(CMAKE_BUILD_TYPE MATCHES "^(Release|RelWithDebInfo|MinSizeRel)$"
    AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME runtime/size
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/size.sh ${CMAKE_STRIP} $<TARGET_FILE:top_runtime>)
endif()

# It replaces malloc, as the sanitizers do.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_executable(count_real_time count_real_time.c)
  target_link_libraries(count_real_time PRIVATE top_runtime ${CMAKE_DL_LIBS})
  set_target_properties(count_real_time PROPERTIES ENABLE_EXPORTS ON)
  foreach(allocator malloc calloc)
    add_library(top_test_lapack_${allocator} MODULE greedy_lapack.c)
    target_compile_definitions(top_test_lapack_${allocator} PRIVATE $<UPPER_CASE:USE_${allocator}>)
    add_dependencies(count_real_time top_test_lapack_${allocator})
  endforeach()
  # With this, the loader makes the library's table of imports read-only.
  target_link_options(top_test_lapack_malloc PRIVATE LINKER:-z,relro,-z,now)
endif()

# The sort picks its vectors by the CPU, so the narrower ones run on emulated CPUs.
find_program(TOP_QEMU_X86_64 qemu-x86_64)
if(TOP_QEMU_X86_64 AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  foreach(cpu Nehalem Haswell)
    add_test(NAME runtime/sort_on_${cpu} COMMAND ${TOP_QEMU_X86_64} -cpu ${cpu}
      $<TARGET_FILE:test_runtime> --warn NoTests "short rows*,each order*")
  endforeach()
endif()
