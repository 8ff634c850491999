# clang-tidy, which loads this, has the symbols that it needs.
add_library(top_lint_scope MODULE EXCLUDE_FROM_ALL own_code.cpp)
target_include_directories(top_lint_scope SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_options(top_lint_scope PRIVATE -O0)
