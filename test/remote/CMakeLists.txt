# tools/dev unpacks Debian's sshd into the build folder, since installing it would start a service.
find_program(TOP_SSHD sshd PATHS /usr/sbin ${PROJECT_BINARY_DIR}/sshd/usr/sbin)
add_test(NAME remote/ssh
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ssh.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${TOP_SSHD})
set_tests_properties(remote/ssh PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
