find_program(TOP_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
find_program(TOP_PTXAS ptxas HINTS ${TOP_CUDA_INCLUDE_DIR}/../bin)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder IN LISTS entries)
  if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${folder} AND NOT folder MATCHES "^[._]")
    add_test(NAME lit/${folder}
      COMMAND ${TOP_LIT} --verbose --workers=2 ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  endif()
endforeach()
