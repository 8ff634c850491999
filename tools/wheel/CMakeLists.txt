# The binaries of the wheel: the target `top_wheel`, and the install component `wheel`, whose prefix
# is the Python package's folder. They are the ordinary build's objects, linked a second time.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
# The disk cache tells builds apart by their IDs.
add_link_options(LINKER:--gc-sections,--as-needed,--no-undefined,--build-id=sha1)
find_package(ZLIB REQUIRED)

# The runtime stays apart: toprun then loads no LLVM, and LLVM's thread-local variables stay out of
# the scarce static TLS that the runtime takes. Its name differs from that of an installed Top's,
# which the same process may hold. dlopen looks for LAPACK along its search path.
add_library(top_wheel_runtime SHARED $<TARGET_OBJECTS:top_runtime>)
set_target_properties(top_wheel_runtime PROPERTIES OUTPUT_NAME top_jax_runtime LINKER_LANGUAGE CXX
  INSTALL_RPATH $ORIGIN/../../scipy_openblas32/lib)
target_link_libraries(top_wheel_runtime
  PUBLIC fmt::fmt PRIVATE ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(top_wheel_runtime PRIVATE LINKER:-Bsymbolic-functions)

set(omitted ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM omitted AArch64 AMDGPU NVPTX X86)
list(TRANSFORM omitted REPLACE ".+" "TOP_OMIT_TARGET(\\0)")
list(JOIN omitted "\n" omitted)
file(CONFIGURE OUTPUT omitted_targets.def CONTENT "${omitted}\n")

# The compiler, with the plug-in and all of toptool.
add_library(top_wheel_compiler SHARED llvm_omissions.cpp old_glibc.cpp)
foreach(part top_ir top_transforms top_codegen top_pjrt top_compare toptool_commands toptool)
  target_sources(top_wheel_compiler PRIVATE $<TARGET_OBJECTS:${part}>)
endforeach()
target_include_directories(top_wheel_compiler SYSTEM PRIVATE
  ${LLVM_INCLUDE_DIRS} ${CMAKE_CURRENT_BINARY_DIR})
# The imported targets of MLIR and lld would bring in the shared LLVM.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libLLVM*.a ${LLVM_LIBRARY_DIR}/libMLIR*.a)
list(APPEND archives ${LLVM_LIBRARY_DIR}/liblldELF.a ${LLVM_LIBRARY_DIR}/liblldCommon.a)
find_package(zstd QUIET)
target_link_libraries(top_wheel_compiler PRIVATE top_wheel_runtime
  "$<LINK_GROUP:RESCAN,${archives}>"
  ${TOP_SPIRV_TOOLS} ZLIB::ZLIB $<TARGET_NAME_IF_EXISTS:zstd::libzstd_shared> Threads::Threads
  ${CMAKE_DL_LIBS})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(top_wheel_compiler PRIVATE
  LINKER:--version-script=${exports} LINKER:--defsym=top_toptool_main=main)
set_target_properties(top_wheel_compiler PROPERTIES OUTPUT_NAME top_pjrt LINK_DEPENDS ${exports})

add_executable(top_wheel_toptool toptool.cpp)
target_link_libraries(top_wheel_toptool PRIVATE top_wheel_compiler)
set_target_properties(top_wheel_toptool PROPERTIES OUTPUT_NAME toptool)

add_executable(top_wheel_toprun $<TARGET_OBJECTS:toprun>)
target_link_libraries(top_wheel_toprun PRIVATE top_wheel_runtime)
set_target_properties(top_wheel_toprun PROPERTIES OUTPUT_NAME toprun LINKER_LANGUAGE CXX)

set(binaries top_wheel_runtime top_wheel_compiler top_wheel_toptool top_wheel_toprun)
set_target_properties(${binaries} PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(top_wheel)
add_dependencies(top_wheel ${binaries})
install(TARGETS ${binaries}
  LIBRARY DESTINATION lib COMPONENT wheel EXCLUDE_FROM_ALL
  RUNTIME DESTINATION bin COMPONENT wheel EXCLUDE_FROM_ALL)

# The notices of the code that the binaries hold, where Debian's packages supply it.
foreach(package llvm-${LLVM_VERSION_MAJOR}-dev libcli11-dev libdlpack-dev libflatbuffers-dev
    libfmt-dev libzstd-dev nlohmann-json3-dev spirv-tools)
  string(REGEX REPLACE "^lib|-dev$" "" name ${package})
  install(FILES /usr/share/doc/${package}/copyright RENAME ${name}.txt
    DESTINATION licenses COMPONENT wheel EXCLUDE_FROM_ALL OPTIONAL)
endforeach()
install(FILES /usr/share/common-licenses/Apache-2.0 RENAME Apache-2.0.txt
  DESTINATION licenses COMPONENT wheel EXCLUDE_FROM_ALL OPTIONAL)
