# The installed tree, in the components `runtime` and `compiler`. Its files find each other by
# relative paths, so it can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

foreach(folder BINDIR LIBDIR INCLUDEDIR)
  if(IS_ABSOLUTE "${CMAKE_INSTALL_${folder}}")
    file(RELATIVE_PATH CMAKE_INSTALL_${folder} ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_${folder}})
  endif()
endforeach()
set(staging ${PROJECT_BINARY_DIR}/package)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Top)
file(RELATIVE_PATH config_to_prefix /prefix/${config_folder} /prefix)
file(RELATIVE_PATH pkgconfig_to_prefix /prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig /prefix)
file(RELATIVE_PATH bin_to_lib /prefix/${CMAKE_INSTALL_BINDIR} /prefix/${CMAKE_INSTALL_LIBDIR})
string(REGEX REPLACE "/$" "" pkgconfig_to_prefix ${pkgconfig_to_prefix})

# Writes NAME.pc twice: for the build tree in lib/pkgconfig, and to be installed.
function(top_pkg_config component name library folder requires description)
  set(prefix ${PROJECT_BINARY_DIR})
  set(libdir ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  set(includedir ${PROJECT_SOURCE_DIR}/${folder}/include)
  configure_file(tools/cmake/top.pc.in ${libdir}/pkgconfig/${name}.pc @ONLY)
  set(prefix "\${pcfiledir}/${pkgconfig_to_prefix}")
  set(libdir "\${prefix}/${CMAKE_INSTALL_LIBDIR}")
  set(includedir "\${prefix}/${CMAKE_INSTALL_INCLUDEDIR}")
  configure_file(tools/cmake/top.pc.in ${staging}/${name}.pc.out @ONLY)
  install(FILES ${staging}/${name}.pc.out RENAME ${name}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${component})
endfunction()

# One search path serves the build tree and the installed one. CMake would otherwise pad the first
# with empty entries, which mean the working folder. LLVM and the other dependencies stay where the
# build found them.
function(top_search_path folders)
  set_target_properties(${ARGN} PROPERTIES
    INSTALL_RPATH "${folders}" BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

function(top_install component folder tool)
  top_search_path("$ORIGIN" ${ARGN})
  top_search_path("$ORIGIN/${bin_to_lib};$ORIGIN/../lib" ${tool})
  install(TARGETS ${tool} ${ARGN} COMPONENT ${component})
  install(DIRECTORY ${folder}/include/ TYPE INCLUDE COMPONENT ${component})
endfunction()

top_install(runtime runtime toprun top_runtime)
top_pkg_config(runtime top-runtime top_runtime runtime fmt "Runs programs that Top has compiled")
foreach(plugin top_mpi top_sparse)
  if(TARGET ${plugin})
    top_search_path("$ORIGIN" ${plugin})
    install(TARGETS ${plugin} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
  endif()
endforeach()

# Under other names until installed, so that `find_package` never takes them from the build tree.
configure_file(tools/cmake/TopConfig.cmake.in ${staging}/config.out @ONLY)
# A project for a 32-bit CPU can use the component `objects`.
write_basic_package_version_file(${staging}/version.out
  COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES ${staging}/config.out RENAME TopConfig.cmake
  DESTINATION ${config_folder} COMPONENT runtime)
install(FILES ${staging}/version.out RENAME TopConfigVersion.cmake
  DESTINATION ${config_folder} COMPONENT runtime)
install(FILES tools/cmake/TopModule.cmake DESTINATION ${config_folder} COMPONENT runtime)

if(NOT TOP_RUNTIME_ONLY)
  top_install(compiler frontend toptool top top_codegen top_ir top_transforms)
  top_pkg_config(compiler top top frontend top-runtime "${PROJECT_DESCRIPTION}")
  install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/top COMPONENT compiler
    REGEX "examples(/gpt2|/kalman)?/CMakeLists.txt" EXCLUDE PATTERN Doxyfile EXCLUDE PATTERN *.dox EXCLUDE)
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(TOP_RUNTIME_ONLY)
    set(CPACK_PACKAGE_NAME top-runtime)
    set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runs programs that Top has compiled")
  else()
    set(CPACK_PACKAGE_NAME top)
    set(CPACK_DEBIAN_PACKAGE_PROVIDES top-runtime)
    set(CPACK_DEBIAN_PACKAGE_CONFLICTS top-runtime)
    set(CPACK_DEBIAN_PACKAGE_REPLACES top-runtime)
  endif()
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The Top project" CACHE STRING "The maintainer that the .deb names")
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_PACKAGE_FILE_NAME
    ${CPACK_PACKAGE_NAME}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Top gives C++ programs grad, vmap and jit, and runs the StableHLO that JAX exports.")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libfmt-dev)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libopenblas0 | liblapack3")
  include(CPack)
endif()
