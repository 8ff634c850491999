# A cross build, or one of the runtime alone, takes a compiler that runs on this machine.
function(top_find_toptool variable)
  if(TARGET Top::toptool AND NOT CMAKE_CROSSCOMPILING AND NOT TOP_TOPTOOL)
    set(${variable} Top::toptool PARENT_SCOPE)
    return()
  endif()
  # What lies in the target's root is for the target.
  set(hint "${TOP_INSTALLED_TOOLS}")
  foreach(root IN LISTS CMAKE_SYSROOT CMAKE_FIND_ROOT_PATH)
    string(FIND "${hint}" "${root}/" place)
    if(place EQUAL 0)
      set(hint "")
    endif()
  endforeach()
  find_program(TOP_TOPTOOL toptool HINTS "${hint}" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  set(${variable} "${TOP_TOPTOOL}" PARENT_SCOPE)
endfunction()

# top_add_module(NAME SOURCE FILE | GENERATOR TARGET
#                [OUTPUT PATH] [OPTIONS WORD...] [DEPENDS FILE...])
#
# Adds the target NAME, which makes a module at build time, and sets NAME_MODULE to its path.
# SOURCE is any program, for `toptool compile` with the OPTIONS. GENERATOR is a program,
# which gets the path to write and then the OPTIONS.
function(top_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "SOURCE;GENERATOR;OUTPUT" "OPTIONS;DEPENDS")
  if(module_UNPARSED_ARGUMENTS OR (module_SOURCE AND module_GENERATOR)
      OR NOT (module_SOURCE OR module_GENERATOR))
    message(FATAL_ERROR "usage: top_add_module(NAME SOURCE FILE | GENERATOR TARGET "
      "[OUTPUT PATH] [OPTIONS WORD...] [DEPENDS FILE...])")
  endif()
  if(NOT module_OUTPUT)
    set(module_OUTPUT ${name}.topx)
  endif()
  get_filename_component(output "${module_OUTPUT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  get_filename_component(folder "${output}" DIRECTORY)

  if(module_GENERATOR)
    set(tool ${module_GENERATOR})
    set(arguments "${output}")
  else()
    top_find_toptool(tool)
    get_filename_component(source "${module_SOURCE}" ABSOLUTE)
    set(arguments compile "${source}" -o "${output}")
    list(APPEND module_DEPENDS "${source}")
  endif()

  add_custom_command(OUTPUT "${output}"
    COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}"
    COMMAND "${tool}" ${arguments} ${module_OPTIONS}
    DEPENDS "${tool}" ${module_DEPENDS}
    COMMENT "Compiling module ${module_OUTPUT}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS "${output}")
  set(${name}_MODULE "${output}" PARENT_SCOPE)
endfunction()

# The CPU that the project's own code is for, as `--arch` names it.
function(top_default_arch variable)
  get_directory_property(options COMPILE_OPTIONS)
  string(TOLOWER
    "${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_C_FLAGS} ${CMAKE_CXX_FLAGS} ${options} " settings)
  if(NOT CMAKE_CROSSCOMPILING)
    set(arch native)
  elseif(settings MATCHES "cortex-m[47]\\+nofp[^.]|float-abi=soft[ ;]")
    message(FATAL_ERROR "top_add_library needs a floating-point unit; give ARCH if there is one")
  elseif(settings MATCHES "cortex-m7" AND NOT settings MATCHES "fpv[45]-sp|nofp\\.dp")
    set(arch cortex-m7)
  elseif(settings MATCHES "cortex-m[47]")
    set(arch cortex-m4)
  elseif(settings MATCHES "^(aarch64|arm64) ")
    set(arch aarch64)
  elseif(settings MATCHES "^(x86_64|amd64) ")
    set(arch x86-64-v2)
  elseif(settings MATCHES "^armv7(l|a|-a)? |=armv7-a")
    set(arch armv7-a)
  else()
    message(FATAL_ERROR "top_add_library cannot tell which CPU the code is for; give it ARCH")
  endif()
  set(${variable} ${arch} PARENT_SCOPE)
endfunction()

# top_add_library(NAME SOURCE FILE | GENERATOR TARGET
#                 [ARCH CPU] [OPTIONS WORD...] [DEPENDS FILE...])
#
# Adds the static library NAME, which holds an object file, and whose users include "NAME.h".
# SOURCE is any program, for `toptool compile` with the OPTIONS. GENERATOR is a program that runs on
# this machine. It gets the path to write, NAME, the CPU and then the OPTIONS.
function(top_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 object "" "SOURCE;GENERATOR;ARCH" "OPTIONS;DEPENDS")
  if(object_UNPARSED_ARGUMENTS OR (object_SOURCE AND object_GENERATOR)
      OR NOT (object_SOURCE OR object_GENERATOR))
    message(FATAL_ERROR "usage: top_add_library(NAME SOURCE FILE | GENERATOR TARGET "
      "[ARCH CPU] [OPTIONS WORD...] [DEPENDS FILE...])")
  endif()
  if(NOT object_ARCH)
    top_default_arch(object_ARCH)
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.top")
  set(outputs "${folder}/${name}.o" "${folder}/${name}.h")

  if(object_GENERATOR)
    set(tool ${object_GENERATOR})
    string(MAKE_C_IDENTIFIER ${name} identifier)
    set(arguments "${folder}/${name}.o" ${identifier} ${object_ARCH})
  else()
    top_find_toptool(tool)
    get_filename_component(source "${object_SOURCE}" ABSOLUTE)
    set(arguments compile "${source}" --emit object --arch ${object_ARCH} -o "${folder}/${name}.o")
    list(APPEND object_DEPENDS "${source}")
  endif()

  add_custom_command(OUTPUT ${outputs}
    COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}"
    COMMAND "${tool}" ${arguments} ${object_OPTIONS}
    DEPENDS "${tool}" ${object_DEPENDS}
    COMMENT "Compiling object ${name}.o"
    VERBATIM)
  add_library(${name} STATIC ${outputs})
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  if(CMAKE_C_COMPILER_LOADED)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  else()
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
endfunction()
