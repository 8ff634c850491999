#include "src/builtins.h"

#include <top/runtime/elements.h>
#include <top/runtime/reports.h>

#include <fmt/args.h>
#include <fmt/format.h>

#include <charconv>
#include <cstdio>

namespace top {
namespace {

using Buffers = std::span<const Buffer>;

std::int64_t integer_in(const Buffer& scalar) {
  return static_cast<std::int64_t>(dtypes::load_bits(scalar.dtype(), scalar.data()));
}

/// Removes and returns the source location that `placed` wrote at the start of `text`.
SourceLocation take_place(std::string_view& text) {
  const auto take_line = [&] {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return line;
  };
  SourceLocation where{.file = std::string(take_line())};
  for (std::uint32_t* number : {&where.line, &where.column}) {
    const std::string_view digits = take_line();
    std::from_chars(digits.begin(), digits.end(), *number);
  }
  return where;
}

bool first_flag(Buffers inputs, std::string_view name) {
  if (inputs.empty() || inputs[0].dtype() != bool_ || inputs[0].size() != 1)
    throw Error(ErrorKind::invalid_program, fmt::format("malformed call of {}", name));
  return inputs[0].elements<bool>()[0];
}

void print(std::string_view format, Buffers values, Buffers) {
  fmt::print("{}\n", reports::format_values(format, values));
  std::fflush(stdout);
}

void check(std::string_view text, Buffers inputs, Buffers) {
  if (!first_flag(inputs, reports::check)) return;
  SourceLocation where = take_place(text);
  throw Error(ErrorKind::check_failed, reports::format_values(text, inputs.subspan(1)),
              std::move(where));
}

std::string with_gap_filled(std::string_view text, std::string_view what) {
  std::string message(text);
  if (const std::size_t gap = message.rfind("{}"); gap != std::string::npos)
    message.replace(gap, 2, what);
  return message;
}

void report_nan(std::string_view text, Buffers inputs, Buffers) {
  const char* what = first_flag(inputs, reports::nan) ? "a NaN" : "an infinity";
  SourceLocation where = take_place(text);
  throw Error(ErrorKind::check_failed, with_gap_filled(text, what), std::move(where));
}

} // namespace

std::string reports::placed(const SourceLocation& where, std::string_view message) {
  return fmt::format("{}\n{}\n{}\n{}", where.file, where.line, where.column, message);
}

std::string_view reports::without_folders(std::string_view path) {
  // An imported program may have been saved on Windows.
  return path.substr(path.find_last_of("/\\") + 1);
}

std::string reports::without_folders(std::string_view name, std::string_view text) {
  if (name != check && name != nan) return std::string(text);
  SourceLocation where = take_place(text);
  where.file = std::string(without_folders(where.file));
  return placed(where, text);
}

std::string reports::without_values(std::string_view name, std::string_view text) {
  const SourceLocation where = take_place(text);
  std::string message =
      where.file.empty() ? "" : fmt::format("{}:{}: ", without_folders(where.file), where.line);
  if (name == nan) return message + with_gap_filled(text, "a NaN or an infinity");
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_doubled = text.substr(i, 2) == "{{" || text.substr(i, 2) == "}}";
    const bool is_field = text[i] == '{' && !is_doubled;
    message += is_field ? '?' : text[i];
    if (is_doubled) ++i;
    if (is_field) i = std::min(text.find('}', i), text.size());
  }
  return message;
}

std::string reports::format_values(std::string_view format, std::span<const Buffer> values) {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const Buffer& value : values) {
    const DType dtype = value.dtype();
    if (!value.shape().empty() || is_complex(dtype) || dtype == bool_ || dtype == u64)
      arguments.push_back(to_string(value));
    else if (is_integer(dtype))
      arguments.push_back(integer_in(value));
    else if (dtype == f64)
      arguments.push_back(value.elements<double>()[0]);
    else if (dtype == f32)
      arguments.push_back(value.elements<float>()[0]);
    else
      arguments.push_back(dtypes::decode(dtype, dtypes::load_bits(dtype, value.data())));
  }
  try {
    return fmt::vformat(format, arguments);
  } catch (const fmt::format_error& error) {
    throw Error(ErrorKind::invalid_argument, fmt::format("cannot format {} values with \"{}\": {}",
                                                         values.size(), format, error.what()));
  }
}

HostFunction find_report_function(std::string_view name) {
  if (name == reports::print) return print;
  if (name == reports::check) return check;
  return name == reports::nan ? report_nan : nullptr;
}

} // namespace top
