// NumPy saves Python's numbers with 64 bits, whatever the program takes, so those are converted.
#include "src/files/inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace top {
namespace {

bool converts(DType from, DType to) {
  if (from == i64 || from == u64) return is_integer(to) || is_inexact(to);
  return from == f64 ? is_inexact(to) : from == c128 && to == c64;
}

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Returns the value as it was rounded.
double store_float(double value, DType type, std::byte* to) {
  const auto store = [&](auto bits) {
    std::memcpy(to, &bits, sizeof bits);
    return bits;
  };
  if (type == f64) return store(value);
  if (type == f32) return store(static_cast<float>(value));
  const std::uint16_t code = dtypes::encode(type, value);
  std::memcpy(to, &code, itemsize(type));
  return dtypes::decode(type, code);
}

/// Returns false unless `type` holds exactly that integer.
bool store_integer(std::uint64_t bits, bool negative, DType type, std::byte* to) {
  const std::uint64_t magnitude = negative ? -bits : bits;
  if (is_floating(type)) {
    const auto size = static_cast<double>(magnitude);
    const double stored = std::abs(store_float(negative ? -size : size, type, to));
    return stored < 0x1p64 && static_cast<std::uint64_t>(stored) == magnitude;
  }
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - dtypes::bits(type));
  bits &= mask;
  std::memcpy(to, &bits, itemsize(type));
  const std::uint64_t highest = is_signed(type) ? mask / 2 : mask;
  return negative ? is_signed(type) && magnitude - 1 <= highest : magnitude <= highest;
}

/// One real number. Returns false if it does not fit.
bool convert_part(DType from_type, const std::byte* from, DType to_type, std::byte* to) {
  if (from_type != f64) {
    const bool negative = from_type == i64 && load<std::int64_t>(from) < 0;
    return store_integer(load<std::uint64_t>(from), negative, to_type, to);
  }
  const auto value = load<double>(from);
  const double stored = store_float(value, to_type, to);
  return dtypes::is_narrow(to_type) ? dtypes::in_range(to_type, value)
                                    : std::isinf(stored) == std::isinf(value);
}

/// ` at [1,2]`, or nothing in a scalar.
std::string position_of(std::int64_t element, Shape shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t size = shape[axis].value();
    shape[axis] = element % size;
    element /= size;
  }
  return shape.empty() ? "" : " at " + to_string(shape);
}

} // namespace

bool could_fit(const Spec& wanted, const Input& input) {
  if (!input.buffer) return false;
  const Spec& given = input.buffer.spec();
  // Only arrays from files are converted, since a literal states its dtype explicitly.
  const bool converted = !input.origin.empty() && converts(given.dtype, wanted.dtype);
  return (given.dtype == wanted.dtype || converted) &&
         std::ranges::equal(wanted.shape, given.shape,
                            [](Dim a, Dim b) { return !a.is_static() || a == b; });
}

Buffer as_argument(const Signature& signature, std::size_t index, const Input& input) {
  const Buffer& source = input.buffer;
  if (!source) {
    throw Error(ErrorKind::file_error,
                describe_argument(signature, index) + ": " + about_array(input.name, input.problem),
                {input.origin});
  }
  const Spec& wanted = signature.arguments[index].spec;
  if (source.dtype() == wanted.dtype || !could_fit(wanted, input)) return source;

  Buffer result = Buffer::zeros({wanted.dtype, source.shape()});
  const DType from_part = real_dtype(source.dtype()), to_part = real_dtype(wanted.dtype);
  const std::size_t from_size = itemsize(source.dtype()), to_size = itemsize(wanted.dtype);
  const bool has_two_parts = is_complex(source.dtype());
  const std::byte* from = source.data();
  std::byte* to = result.data();
  for (std::int64_t i = 0, count = source.size(); i < count;
       ++i, from += from_size, to += to_size) {
    if (convert_part(from_part, from, to_part, to) &&
        (!has_two_parts ||
         convert_part(from_part, from + from_size / 2, to_part, to + to_size / 2)))
      continue;
    const bool rounds = is_integer(from_part) && is_floating(to_part);
    refuse_input(fmt::format("{}: the value {}{} {} {}{}", describe_argument(signature, index),
                             to_string(Buffer::copy_of(spec(source.dtype()), from)),
                             position_of(i, source.shape()),
                             rounds ? "is not exact in" : "is out of the range of",
                             to_string(wanted.dtype),
                             rounds ? "; save floats to have it rounded" : ""),
                 input.origin);
  }
  return result;
}

} // namespace top
