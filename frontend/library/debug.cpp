#include "library/library.h"

#include <top/debug.h>
#include <top/elementwise.h>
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
    const SourceLocation where = source_of(Call::where());
    const ir::Val failed = value(!all(condition));
    ir::Values arguments = arguments_for(message, values);
    // Batching may turn the branch into a select, so the function looks at the flag again.
    arguments.insert(arguments.begin(), failed);
    builder().cond(failed, 2, [&](std::size_t branch) {
      if (branch == 0) return ir::Values();
      const std::string text = reports::placed(where, message);
      return builder().hostCall(reports::check, text, arguments, {}, false);
    });
    return Arrays();
  });
}

} // namespace top::detail
