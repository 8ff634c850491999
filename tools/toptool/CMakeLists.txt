# The commands are a library so that they can share the compiler's precompiled header.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(toptool_commands OBJECT ${sources})
target_link_libraries(toptool_commands PRIVATE top_codegen top_transforms top_compare)
target_precompile_headers(toptool_commands REUSE_FROM top_ir)

find_package(CLI11 2.1 REQUIRED)
add_executable(toptool main.cpp)
add_executable(Top::toptool ALIAS toptool)
target_link_libraries(toptool PRIVATE toptool_commands top_runtime CLI11::CLI11)
target_compile_definitions(toptool PRIVATE TOP_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 takes longer than it will ever save.
target_compile_options(toptool PRIVATE -O0)
# The wheel links this object into a shared library.
target_compile_options(toptool PRIVATE -fPIC)
# The options' own headers need nothing of MLIR.
target_include_directories(toptool PRIVATE
  ${PROJECT_SOURCE_DIR}/codegen/include ${PROJECT_SOURCE_DIR}/transforms/include)
