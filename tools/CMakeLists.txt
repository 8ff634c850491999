add_subdirectory(toptool)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/toprun/CMakeLists.txt)
  add_subdirectory(toprun)
endif()
