# Each .cpp here is a program of that name, and a test that passes if the program succeeds.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE Top::top Eigen3::Eigen)
  add_test(NAME examples/${name} COMMAND ${name})
endforeach()

add_subdirectory(gpt2)
add_subdirectory(kalman)

# The loss starts near 2.
set_tests_properties(examples/quick_start PROPERTIES
  PASS_REGULAR_EXPRESSION "^0\\.0[0-9]+\n$")

add_test(NAME examples/predator_prey_reference
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:predator_prey>
    -P ${PROJECT_SOURCE_DIR}/test/frontend/predator_prey.cmake)
