#include "core/debug.h"

#include "core/operation.h"

#include <top/debug.h>
#include <top/elementwise.h>
#include <top/ir/custom.h>
#include <top/reductions.h>
#include <top/runtime/reports.h>

namespace top::detail {
namespace {

/// Checks the format now, rather than when the program runs.
ir::Values arguments_for(std::string_view format, const Arrays& arrays) {
  std::vector<Buffer> examples;
  ir::Values arguments;
  for (const Array& array : arrays) {
    examples.push_back(Buffer::zeros({array.dtype(), Shape(array.rank(), 1)}));
    arguments.push_back(value(stop_gradient(array)));
  }
  reports::format_values(format, examples);
  return arguments;
}

ir::HostCallOp emit_check(const Array& condition, std::string_view message, const Arrays& values) {
  const std::string text = reports::placed(source_of(Call::where()), message);
  const ir::Val failed = value(!all(condition));
  ir::Values arguments = arguments_for(message, values);
  // Batching may turn the branch into a select, so the function looks at the flag again.
  arguments.insert(arguments.begin(), failed);
  ir::HostCallOp call;
  builder().cond(failed, 2, [&](std::size_t branch) {
    if (branch == 1)
      call = ir::HostCallOp::create(builder(), mlir::TypeRange(), arguments, reports::check, text,
                                    /*pure=*/false);
    return ir::Values();
  });
  return call;
}

} // namespace

void debug_print(Format format, const Arrays& values) {
  operations("debug_print", format.where, [&] {
    const ir::Values arguments = arguments_for(format.text, values);
    builder().hostCall(reports::print, format.text, arguments, {}, false);
    return Arrays();
  });
}

void check(const Operand& condition, std::string_view message, const Arrays& values) {
  operations("check", condition.where(), [&] {
    emit_check(condition, message, values);
    return Arrays();
  });
}

void check_unless_exported(const Array& condition, std::string_view message, const Arrays& values) {
  emit_check(condition, message, values)
      ->setAttr(ir::optionalCheckAttribute, builder().getUnitAttr());
}

} // namespace top::detail
