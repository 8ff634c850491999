# Finds what the tests and the examples need to link and run code for other CPUs. Each of
# TOP_QEMU_AARCH64, TOP_QEMU_ARM and TOP_QEMU_BOARDS is an emulator's path, or empty if that or
# anything else that its CPUs need is missing.
function(top_find_emulator variable program triple)
  find_program(${variable}_PROGRAM ${program})
  file(GLOB library /usr/lib/gcc-cross/${triple}/*/libgcc.a)
  set(${variable} "" PARENT_SCOPE)
  if(${variable}_PROGRAM AND library AND CMAKE_C_COMPILER_ID STREQUAL "Clang")
    set(${variable} ${${variable}_PROGRAM} PARENT_SCOPE)
  else()
    message(STATUS "Without ${program}, Clang and libgcc for ${triple}, its tests are left out")
  endif()
endfunction()

top_find_emulator(TOP_QEMU_AARCH64 qemu-aarch64 aarch64-linux-gnu)
top_find_emulator(TOP_QEMU_ARM qemu-arm arm-linux-gnueabihf)
top_find_emulator(TOP_QEMU_BOARDS qemu-system-arm arm-linux-gnueabihf)
