foreach(part installed packages fetched tutorial)
  add_test(NAME package/${part}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${part})
  # Installing writes a manifest into the build folder.
  set_tests_properties(package/${part} PROPERTIES RESOURCE_LOCK install_manifest)
endforeach()

function(top_add_firmware_test cpu)
  add_test(NAME package/firmware_${cpu} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh
    ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} firmware ${cpu} ${ARGN})
  set_tests_properties(package/firmware_${cpu} PROPERTIES RESOURCE_LOCK install_manifest)
endfunction()
top_add_firmware_test(native)
if(TOP_QEMU_AARCH64)
  top_add_firmware_test(aarch64 ${TOP_QEMU_AARCH64})
endif()
if(TOP_QEMU_ARM)
  top_add_firmware_test(armv7l ${TOP_QEMU_ARM})
endif()
if(TOP_QEMU_BOARDS)
  top_add_firmware_test(cortex-m4 ${TOP_QEMU_BOARDS})
  top_add_firmware_test(cortex-m7 ${TOP_QEMU_BOARDS})
endif()

# The linter needs to know how the projects' sources are compiled.
add_library(top_test_consumer OBJECT EXCLUDE_FROM_ALL cpp/write_module.cpp cpp/write_object.cpp)
target_link_libraries(top_test_consumer PRIVATE Top::top)
