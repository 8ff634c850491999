// Arrays written out as text, such as `2x2xf32=1,2,3,4`.
#include "src/files/formats.h"
#include "src/scanner.h"

#include <top/blocks.h>
#include <top/runtime/elements.h>

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace top {
namespace {

[[noreturn]] void fail(std::string message) {
  throw Error(ErrorKind::invalid_argument, std::move(message));
}

[[noreturn]] void fail_value(std::string_view text, DType type, bool out_of_range = false) {
  fail(fmt::format("{} is {} {}", excerpt(text),
                   out_of_range ? "out of the range of" : "not a value of", to_string(type)));
}

/// Where the dtype starts, after the sizes.
std::size_t type_position(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789x"), text.size());
}

std::optional<DType> parse_type(std::string_view name) {
  return name == "i1" ? bool_ : parse_dtype(name);
}

Spec parse_spec(std::string_view text) {
  const std::string_view name = text.substr(type_position(text));
  const std::optional<DType> type = parse_type(name);
  if (!type) fail("unknown dtype " + excerpt(name));
  Spec spec{*type, {}};
  for (Scanner in(text.substr(0, type_position(text))); !in.at('\0'); in.expect('x'))
    append_size(spec.shape, in.integer());
  return spec;
}

std::vector<std::string_view> split_values(std::string_view text) {
  std::vector<std::string_view> values;
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) return values;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    std::string_view value = text.substr(start, end - start);
    value.remove_suffix(value.size() - (value.find_last_not_of(" \t\r\n") + 1));
    value.remove_prefix(std::min(value.find_first_not_of(" \t\r\n"), value.size()));
    values.push_back(value);
    start = end + 1;
  }
  return values;
}

template <class T>
T parse_number(std::string_view text, DType type) {
  const char* begin = text.data() + (text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  const char* end = text.data() + text.size();
  T value{};
  const auto [stop, status] = std::from_chars(begin, end, value);
  if (status != std::errc() || stop != end)
    fail_value(text, type, status == std::errc::result_out_of_range);
  return value;
}

void parse_into(bool& value, std::string_view text, DType type) {
  value = text == "true" || text == "True" || text == "1";
  if (!value && text != "false" && text != "False" && text != "0") fail_value(text, type);
}

template <class T>
void parse_into(T& value, std::string_view text, DType type) {
  value = parse_number<T>(text, type);
}

std::uint16_t parse_narrow_float(std::string_view text, DType type) {
  const auto value = parse_number<double>(text, type);
  if (!dtypes::in_range(type, value)) fail_value(text, type, true);
  return dtypes::encode(type, value);
}

template <DType Type>
void parse_into(dtypes::NarrowFloat<Type>& number, std::string_view text, DType type) {
  number.bits = parse_narrow_float(text, type);
}

template <DType Type>
void parse_into(dtypes::NarrowInteger<Type>& number, std::string_view text, DType type) {
  const int value = parse_number<std::int32_t>(text, type);
  number = dtypes::NarrowInteger<Type>::wrapped(value);
  if (number.value() != value) fail_value(text, type, true);
}

/// `1`, `2j` or `1-2j`
template <class T>
std::complex<T> parse_complex(std::string_view text, DType type) {
  if (!text.ends_with('j')) return parse_number<T>(text, type);
  text.remove_suffix(1);
  for (std::size_t i = 1; i < text.size(); ++i) {
    if ((text[i] == '+' || text[i] == '-') && text[i - 1] != 'e' && text[i - 1] != 'E')
      return {parse_number<T>(text.substr(0, i), type), parse_number<T>(text.substr(i), type)};
  }
  return {0, parse_number<T>(text, type)};
}

template <class T>
void parse_into(std::complex<T>& value, std::string_view text, DType type) {
  value = parse_complex<T>(text, type);
}

void parse_element(std::string_view text, DType type, std::byte* out) {
  dtypes::visit(type, [&](auto value) {
    parse_into(value, text, type);
    std::memcpy(out, &value, sizeof value);
  });
}

/// The values of a block type are quantised.
Buffer parse_values(const Spec& spec, std::string_view text) {
  if (is_quantized(spec.dtype))
    return encode_blocks(parse_values({f32, spec.shape}, text), spec.dtype);
  const std::vector<std::string_view> values = split_values(text);
  const std::size_t width = itemsize(spec.dtype);
  const std::size_t bytes = byte_size(spec);
  if (values.size() != bytes / width && values.size() != 1)
    fail(
        fmt::format("{} needs {} values, given {}", to_string(spec), bytes / width, values.size()));

  Buffer array = Buffer::allocate(spec);
  std::byte* data = array.data();
  std::size_t filled = 0;
  for (const std::string_view value : values) {
    std::byte element[sizeof(std::complex<double>)];
    parse_element(value, spec.dtype, element);
    if (filled < bytes) std::memcpy(data + filled, element, width);
    filled += width;
  }
  for (; filled < bytes; filled *= 2)
    std::memcpy(data + filled, data, std::min(filled, bytes - filled));
  return array;
}

Buffer parse(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) fail("expected sizes, a dtype, '=' and values");
  return parse_values(parse_spec(text.substr(0, equals)), text.substr(equals + 1));
}

} // namespace

bool looks_like_literal(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) return false;
  const std::size_t start = type_position(text);
  const bool has_sizes = start > 1 && text[0] != 'x' && text[start - 1] == 'x';
  return has_sizes || (start == 0 && parse_type(text.substr(0, equals)));
}

Buffer parse_literal(std::string_view text) {
  try {
    return parse(text);
  } catch (const Error& error) {
    const bool memory = error.kind() == ErrorKind::out_of_memory;
    throw Error(memory ? error.kind() : ErrorKind::invalid_argument,
                fmt::format("literal {}: {}", excerpt(text), error.message()));
  }
}

} // namespace top
