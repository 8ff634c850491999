top_tablegen(top/ir/dialect.h.inc top/ir/base.td -gen-dialect-decls)
top_tablegen(top/ir/dialect.cpp.inc top/ir/base.td -gen-dialect-defs)
top_tablegen(top/ir/types.h.inc top/ir/base.td -gen-typedef-decls)
top_tablegen(top/ir/types.cpp.inc top/ir/base.td -gen-typedef-defs)
top_tablegen(top/ir/attributes.h.inc top/ir/base.td -gen-attrdef-decls)
top_tablegen(top/ir/attributes.cpp.inc top/ir/base.td -gen-attrdef-defs)
top_tablegen(top/ir/interfaces.h.inc top/ir/traits.td -gen-op-interface-decls)
top_tablegen(top/ir/interfaces.cpp.inc top/ir/traits.td -gen-op-interface-defs)
top_tablegen(top/ir/enums.h.inc top/ir/elementwise.td -gen-enum-decls)
top_tablegen(top/ir/enums.cpp.inc top/ir/elementwise.td -gen-enum-defs)
top_tablegen(top/ir/elementwise.h.inc top/ir/elementwise.td -gen-op-decls)
top_tablegen(top/ir/elementwise.cpp.inc top/ir/elementwise.td -gen-op-defs)
top_tablegen(top/ir/ops.h.inc top/ir/ops.td -gen-op-decls)
top_tablegen(top/ir/ops.cpp.inc top/ir/ops.td -gen-op-defs)
set(schema ${CMAKE_CURRENT_SOURCE_DIR}/stablehlo/exported/exported.fbs)
set(schema_header ${CMAKE_CURRENT_BINARY_DIR}/include/top/ir/exported_generated.h)
add_custom_command(OUTPUT ${schema_header}
  COMMAND ${TOP_FLATC} --cpp --scoped-enums -o include/top/ir ${schema}
  DEPENDS ${schema}
  COMMENT "Generating top/ir/exported_generated.h")
add_custom_target(top_ir_generated DEPENDS ${generated} ${schema_header})

top_add_layer(top_ir)
add_dependencies(top_ir top_ir_generated)
target_include_directories(top_ir SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/include)
target_include_directories(top_ir SYSTEM PRIVATE ${TOP_FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(top_ir PUBLIC top_runtime top_mlir)
# The layers above reuse this header.
target_precompile_headers(top_ir PRIVATE precompiled.h)
