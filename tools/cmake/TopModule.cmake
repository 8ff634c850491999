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
    # A cross build, or one of the runtime alone, takes a compiler that runs on this machine.
    if(TARGET Top::toptool AND NOT CMAKE_CROSSCOMPILING AND NOT TOP_TOPTOOL)
      set(tool Top::toptool)
    else()
      find_program(TOP_TOPTOOL toptool NO_CMAKE_FIND_ROOT_PATH REQUIRED)
      set(tool "${TOP_TOPTOOL}")
    endif()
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
