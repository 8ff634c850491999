// Short ways to write programs and arrays as text.
#pragma once

#include "support/buffers.h"

#include <top/ir/diagnostics.h>
#include <top/ir/interpreter.h>
#include <top/ir/program.h>

namespace top::test {

inline mlir::MLIRContext* sharedContext() {
  static const auto context = ir::makeContext();
  return context.get();
}

inline std::vector<Buffer> runText(std::string_view text, const std::vector<Buffer>& inputs = {}) {
  const auto module = ir::parseProgram(sharedContext(), text, "test.mlir");
  return ir::interpret(ir::findFunction(*module, "main"), inputs);
}

/// The value `%r` that `ops` define.
inline Buffer resultOf(std::string_view ops, const std::string& type) {
  return runText(fmt::format("func.func @main() -> !top<{1}> {{\n{0}\nreturn %r : !top<{1}>\n}}",
                             ops, type))[0];
}

/// The type in a literal such as `[1, 2] : i32[2]`.
inline std::string typeIn(std::string_view literal) {
  return std::string(literal.substr(literal.rfind(": ") + 2));
}

inline Buffer array(std::string_view literal) {
  return resultOf(fmt::format("%r = top.constant {}", literal), typeIn(literal));
}

/// What `work` throws.
inline Error errorOf(llvm::function_ref<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    return error;
  }
  return {ErrorKind::internal, "nothing was thrown"};
}

} // namespace top::test
