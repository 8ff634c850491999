find_package(Catch2 2.13 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

# Helpers that need only the runtime. They loop over elements, so they stay optimised.
file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(top_test_support STATIC ${sources})
target_include_directories(top_test_support PUBLIC .)
target_link_libraries(top_test_support PUBLIC top_compare)

# Tests spend their time in the libraries, and take several times longer to compile if optimised.
# Executables and libraries share precompiled headers, so both are built as position-independent.
add_compile_options(-O0 -fPIC)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

add_library(top_test_main OBJECT support/main.cpp)
target_link_libraries(top_test_main PUBLIC Catch2::Catch2)

# A target that exists to own a precompiled header.
function(top_test_header name header)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(${name} OBJECT ${source})
  target_link_libraries(${name} PRIVATE Catch2::Catch2 ${ARGN})
  target_precompile_headers(${name} PRIVATE ${header})
endfunction()
top_test_header(top_test_header support/precompiled.h fmt::fmt)
top_test_header(top_test_ir_header support/precompiled_ir.h top_ir)

file(GLOB sources CONFIGURE_DEPENDS support/programs/*.cpp)
add_library(top_test_programs STATIC ${sources})
target_link_libraries(top_test_programs PUBLIC top_test_support top_ir)
target_precompile_headers(top_test_programs REUSE_FROM top_test_ir_header)

# The executable `test_LAYER`, from the sources in that folder. Each file is one test for CTest.
function(top_add_tests layer header)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(test_${layer} ${sources})
  target_link_libraries(test_${layer} PRIVATE top_test_main top_test_support ${ARGN})
  target_include_directories(test_${layer} PRIVATE ${layer})
  target_precompile_headers(test_${layer} REUSE_FROM ${header})
  foreach(source IN LISTS sources)
    file(STRINGS ${source} cases REGEX "TEST_CASE" LIMIT_COUNT 1)
    if(cases)
      cmake_path(GET source STEM stem)
      add_test(NAME ${layer}/${stem}
        COMMAND test_${layer} --filenames-as-tags --warn NoTests "[#${stem}]~[.]")
    endif()
  endforeach()
endfunction()

add_library(top_test_codegen_headers INTERFACE)
target_include_directories(top_test_codegen_headers INTERFACE ${PROJECT_SOURCE_DIR}/codegen)

top_add_tests(runtime top_test_header top_runtime Threads::Threads)
top_add_tests(ir top_test_ir_header top_ir)
top_add_tests(transforms top_test_ir_header top_transforms top_test_programs)
top_add_tests(codegen top_test_ir_header
  top_codegen top_transforms top_test_codegen_headers top_test_programs ${TOP_SPIRV_TOOLS})
target_compile_definitions(test_codegen PRIVATE TOP_C_COMPILER="${CMAKE_C_COMPILER}"
  TOP_QEMU_AARCH64="${TOP_QEMU_AARCH64}" TOP_QEMU_ARM="${TOP_QEMU_ARM}")
top_add_tests(frontend top_test_header top Threads::Threads Eigen3::Eigen)
target_compile_definitions(test_frontend PRIVATE
  TOP_C_COMPILER="${CMAKE_C_COMPILER}" TOP_JAX_FILES="${CMAKE_CURRENT_SOURCE_DIR}/lit/jax/Inputs")
if(TARGET gpt2_model)
  top_add_tests(examples top_test_header gpt2_model)
endif()

add_subdirectory(stand_in)
top_add_tests(drivers top_test_header top top_stand_in Threads::Threads)
target_include_directories(test_drivers PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
target_compile_definitions(test_drivers PRIVATE TOP_TEST_VULKAN=$<BOOL:${TOP_VULKAN_VALIDATION}>)
add_dependencies(test_drivers stand_ins)
add_test(NAME codegen/cut_loops COMMAND test_codegen "[.cut]")
top_use_test_gpus(drivers/events drivers/faults drivers/limits drivers/memory drivers/programs
  codegen/cut_loops codegen/gpu_loops codegen/vulkan_rules codegen/gpu_schedules codegen/quantized codegen/random_programs
  codegen/loop_updates codegen/tuning codegen/each_op codegen/fma codegen/gpu_lowering codegen/narrow frontend/devices)
if(TOP_VULKAN_VALIDATION AND TOP_VULKAN_INCLUDE_DIR)
  add_test(NAME drivers/validation_speaks COMMAND test_drivers "[.invalid]")
  top_use_test_gpus(drivers/validation_speaks)
  set_tests_properties(drivers/validation_speaks PROPERTIES
    FAIL_REGULAR_EXPRESSION "" PASS_REGULAR_EXPRESSION "Validation Error.*vkCmdCopyBuffer")
endif()

# The kernels' own tests, on a stand-in.
function(top_add_stand_in_test name device driver tests)
  if(TARGET top_stand_in_${driver})
    add_test(NAME drivers/${name} COMMAND test_codegen --filenames-as-tags --warn NoTests ${tests})
    top_use_test_gpus(drivers/${name})
    set_tests_properties(drivers/${name} PROPERTIES ENVIRONMENT TOP_TEST_GPU=${device})
  endif()
endfunction()
top_add_stand_in_test(schedules_on_cuda cuda cuda "[#gpu_schedules]")
top_add_stand_in_test(schedules_on_rocm rocm amdhip64 "[#gpu_schedules]")
top_add_stand_in_test(loops_on_cuda cuda cuda "[#gpu_loops]")
top_add_stand_in_test(loops_on_rocm rocm amdhip64 "[#gpu_loops]")
top_add_stand_in_test(products_on_rdna rocm:1 amdhip64 "[matrix]")

add_subdirectory(distributed)
add_subdirectory(fuzz)
add_subdirectory(lit)
add_subdirectory(remote)
add_subdirectory(package)
add_subdirectory(runtime)

function(top_add_conformance_test name)
  add_test(NAME conformance/${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/conformance/run.sh $<TARGET_FILE:toptool> ${ARGN})
  set_tests_properties(conformance/${name} PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 2)
endfunction()
top_add_conformance_test(cpu cpu)
top_add_conformance_test(vulkan vulkan)
top_use_test_gpus(conformance/vulkan)
top_add_conformance_test(interp interp)
top_add_conformance_test(round_trip interp --round-trip)

add_executable(test_nist conformance/nist.cpp)
target_link_libraries(test_nist PRIVATE top)
add_test(NAME conformance/nist COMMAND test_nist)
set_tests_properties(conformance/nist PROPERTIES SKIP_RETURN_CODE 77)
