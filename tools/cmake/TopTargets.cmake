if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Contraction would make the interpreter's results depend on the compiler that built it.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
if(TOP_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Without a timestamp, ccache can reuse a precompiled header.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
  add_link_options(-fuse-ld=lld)
endif()

find_program(TOP_CCACHE ccache)
if(TOP_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    CCACHE_DEPEND=1 ${TOP_CCACHE})
endif()

set(top_soversion ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# One layer of the project: a shared library of all sources under the current folder, or under those
# that follow the name. Undefined symbols are errors, so a layer can use only those that it links.
function(top_add_layer name)
  set(patterns ${ARGN})
  list(TRANSFORM patterns APPEND *.cpp)
  if(NOT patterns)
    set(patterns *.cpp)
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} SHARED ${sources})
  target_include_directories(${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE .)
  target_compile_features(${name} PUBLIC cxx_std_20)
  set_target_properties(${name} PROPERTIES DEFINE_SYMBOL "" SOVERSION ${top_soversion})
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

# Runs mlir-tblgen on `input`, and appends `output` to the list `generated`.
function(top_tablegen output input)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/include/${output})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${path}
    COMMAND ${TOP_MLIR_TBLGEN} ${ARGN} ${includes} -I${CMAKE_CURRENT_SOURCE_DIR}/include
      ${CMAKE_CURRENT_SOURCE_DIR}/include/${input} --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/include/${input}
    DEPFILE ${path}.d
    COMMENT "Generating ${output}")
  set(generated ${generated} ${path} PARENT_SCOPE)
endfunction()
