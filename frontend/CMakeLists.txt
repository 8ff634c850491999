top_add_layer(top core/ library/ trace/ transform/)
add_library(Top::top ALIAS top)
# Private, so that a public header cannot include LLVM or MLIR.
target_link_libraries(top PUBLIC top_runtime PRIVATE top_transforms top_codegen)
target_precompile_headers(top REUSE_FROM top_ir)

if(TOP_PJRT)
  add_subdirectory(pjrt)
endif()
