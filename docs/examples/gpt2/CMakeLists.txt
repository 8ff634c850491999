find_package(PkgConfig)
if(PkgConfig_FOUND)
  pkg_check_modules(PCRE2 IMPORTED_TARGET libpcre2-8)
endif()
if(NOT PCRE2_FOUND)
  message(STATUS "Leaving out the GPT-2 example, whose tokenizer needs PCRE2")
  return()
endif()

# The tests and the benchmark use the model too.
add_library(gpt2_model STATIC model.cpp text.cpp)
target_include_directories(gpt2_model PUBLIC .)
target_link_libraries(gpt2_model
  PUBLIC Top::top PRIVATE nlohmann_json::nlohmann_json PkgConfig::PCRE2)

add_executable(gpt2 main.cpp)
target_link_libraries(gpt2 PRIVATE gpt2_model)

add_executable(bench_gpt2 EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tools/bench/gpt2_probe.cpp)
target_link_libraries(bench_gpt2 PRIVATE gpt2_model)
