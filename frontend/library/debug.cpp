#include "library/host.h"
#include "library/library.h"

#include <top/debug.h>
#include <top/elementwise.h>
#include <top/host_function.h>
#include <top/reductions.h>

#include <fmt/args.h>

namespace top::detail {
namespace {

constexpr const char* print_function = "top.debug_print";
constexpr const char* check_function = "top.check";

/// A scalar is formatted as the number that it is, so that `{:.3f}` works.
std::string format_values(std::string_view format, std::span<const Buffer> values) {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const Buffer& value : values) {
    const DType dtype = value.dtype();
    if (!value.shape().empty() || is_complex(dtype) || dtype == bool_ || dtype == u64) {
      arguments.push_back(to_string(value));
    } else if (is_integer(dtype)) {
      arguments.push_back(host::convert(value, i64).elements<std::int64_t>()[0]);
    } else if (dtype == f64) {
      arguments.push_back(value.elements<double>()[0]);
    } else {
      arguments.push_back(host::convert(value, f32).elements<float>()[0]);
    }
  }
  try {
    return fmt::vformat(format, arguments);
  } catch (const fmt::format_error& error) {
    fail(ErrorKind::invalid_argument, "cannot format {} values with \"{}\": {}", values.size(),
         format, error.what());
  }
}

void print(std::string_view format, std::span<const Buffer> values, std::span<const Buffer>) {
  fmt::print("{}\n", format_values(format, values));
  std::fflush(stdout);
}

/// The text is the file, the line and the message, with newlines between.
void raise_if(std::string_view text, std::span<const Buffer> values, std::span<const Buffer>) {
  if (!values[0].elements<bool>()[0]) return;
  const auto [file, rest] = llvm::StringRef(text).split('\n');
  const auto [line, message] = rest.split('\n');
  SourceLocation where{.file = file.str()};
  line.getAsInteger(10, where.line);
  throw Error(ErrorKind::check_failed, format_values(message, values.subspan(1)), where);
}

// A module that is loaded from a file may need these before anything is traced.
const bool registered = [] {
  register_host_function(print_function, print);
  register_host_function(check_function, raise_if);
  return true;
}();

/// Checks the format now, rather than when the program runs.
ir::Values arguments_for(std::string_view format, const Arrays& arrays) {
  std::vector<Buffer> examples;
  ir::Values arguments;
  for (const Array& array : arrays) {
    examples.push_back(Buffer::zeros({array.dtype(), Shape(array.rank(), 1)}));
    arguments.push_back(value(stop_gradient(array)));
  }
  format_values(format, examples);
  return arguments;
}

} // namespace

void debug_print(Format format, const Arrays& values) {
  operations("debug_print", format.where, [&] {
    const ir::Values arguments = arguments_for(format.text, values);
    builder().hostCall(print_function, format.text, arguments, {}, false);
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
      const std::string text = fmt::format("{}\n{}\n{}", where.file, where.line, message);
      return builder().hostCall(check_function, text, arguments, {}, false);
    });
    return Arrays();
  });
}

} // namespace top::detail
