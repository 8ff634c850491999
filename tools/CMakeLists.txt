add_library(top_compare STATIC compare/compare.cpp)
target_include_directories(top_compare PUBLIC compare)
target_link_libraries(top_compare PUBLIC top_runtime)

add_subdirectory(bench)
add_subdirectory(lint)
add_subdirectory(toptool)
add_subdirectory(toprun)

# Lets a program compile against the build tree, with `pkg-config` pointed at lib/pkgconfig.
function(top_pkg_config name library folder requires description)
  configure_file(cmake/top.pc.in ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pkgconfig/${name}.pc @ONLY)
endfunction()
top_pkg_config(top top frontend top-runtime "Traces, differentiates and compiles array programs")
top_pkg_config(top-runtime top_runtime runtime fmt "Runs programs that Top has compiled")
