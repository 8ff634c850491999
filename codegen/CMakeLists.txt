top_add_layer(top_codegen)
target_link_libraries(top_codegen PUBLIC top_ir PRIVATE top_transforms)
target_precompile_headers(top_codegen PRIVATE precompiled.h)

# lld comes only as static libraries, whose symbols must not leak into the user's process.
find_package(LLD CONFIG REQUIRED HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
target_link_libraries(top_codegen PRIVATE lldELF lldCommon)
target_link_options(top_codegen PRIVATE LINKER:--exclude-libs,ALL)

find_library(TOP_SPIRV_TOOLS NAMES SPIRV-Tools SPIRV-Tools-shared REQUIRED)
target_link_libraries(top_codegen PRIVATE ${TOP_SPIRV_TOOLS})
