# Each fuzzer is always built, and replays its corpus as a test. `run` links them with libFuzzer.
option(TOP_LIBFUZZER "Link the fuzzers with libFuzzer" OFF)
find_package(ZLIB REQUIRED)

add_library(top_fuzz_replay OBJECT replay.cpp)
target_link_libraries(top_fuzz_replay PRIVATE top_runtime)

foreach(name arrays dim image literal stablehlo)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE top_runtime ZLIB::ZLIB)
  if(TOP_LIBFUZZER)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE top_fuzz_replay)
    file(GLOB corpus CONFIGURE_DEPENDS corpus/${name}/*)
    add_test(NAME fuzz/${name} COMMAND fuzz_${name} ${corpus})
  endif()
endforeach()
target_compile_definitions(fuzz_arrays PRIVATE
  TOP_FUZZ_ARRAYS="${CMAKE_CURRENT_SOURCE_DIR}/corpus/arrays")
target_link_libraries(fuzz_stablehlo PRIVATE top_ir)
