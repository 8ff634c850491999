# The commands are a library so that they can share the compiler's precompiled header.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(toptool_commands OBJECT ${sources})
target_link_libraries(toptool_commands PRIVATE top_codegen top_transforms Threads::Threads)
target_precompile_headers(toptool_commands REUSE_FROM top_ir)

add_executable(toptool main.cpp)
target_link_libraries(toptool PRIVATE toptool_commands top_runtime)
