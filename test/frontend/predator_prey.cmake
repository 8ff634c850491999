# Holds the example to SciPy's fit, with DOP853 at a tolerance of 1e-12, within 0.1%.
# Values are in units of 1e-7, since CMake has only integers.
set(reference alpha=5401590 beta=271654 gamma=7963860 delta=236946 start.hare=346024000
  start.lynx=58445100 misfit=20186610)

file(REMOVE reference.svg)
execute_process(COMMAND ${PROGRAM} reference.svg OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
foreach(entry IN LISTS reference)
  string(REPLACE "=" ";" entry ${entry})
  list(POP_FRONT entry name expected)
  if(NOT output MATCHES "${name} +([0-9]+)\\.([0-9]+)[ \n]")
    message(FATAL_ERROR "no ${name} in:\n${output}")
  endif()
  math(EXPR error "(${CMAKE_MATCH_1}${CMAKE_MATCH_2} - ${expected}) * 1000")
  if(error GREATER expected OR error LESS -${expected})
    message(FATAL_ERROR "${name} should be ${expected}e-7:\n${output}")
  endif()
endforeach()

if(NOT output MATCHES "alpha [^\n]* ± 0\\.05948.*start.lynx [^\n]* ± 0\\.4793")
  message(FATAL_ERROR "the standard errors should start with 0.05949 and end with 0.4793:\n${output}")
endif()

file(STRINGS reference.svg points REGEX "<circle")
list(LENGTH points count)
if(NOT count EQUAL 42)
  message(FATAL_ERROR "the plot has ${count} data points, not 42")
endif()
