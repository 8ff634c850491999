// NumPy's `.npy` format, versions 1 to 3: a Python dictionary, then the elements.
#include "src/files/formats.h"
#include "src/scanner.h"

#include <top/interop.h>

#include <fmt/core.h>

#include <algorithm>
#include <optional>

namespace top {
namespace {

struct Header {
  std::optional<std::string> type;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

[[noreturn]] void fail_type(std::string message) {
  throw Error(ErrorKind::unsupported, std::move(message));
}

bool parse_bool(Scanner& in) {
  if (in.accept_word("True")) return true;
  if (!in.accept_word("False")) in.fail("expected True or False");
  return false;
}

Shape parse_shape(Scanner& in) {
  Shape shape;
  in.expect('(');
  while (!in.accept(')')) {
    append_size(shape, in.integer());
    in.accept('L'); // Python 2 marks long integers.
    if (!in.at(')')) in.expect(',');
  }
  return shape;
}

Header parse_header(std::string_view text) {
  Header header;
  Scanner in(text);
  in.expect('{');
  while (!in.accept('}')) {
    const std::string key = in.quoted();
    in.expect(':');
    if (key == "descr" && in.at('[')) fail_type("structured arrays are not supported");
    if (key == "descr" && !header.type)
      header.type = in.quoted();
    else if (key == "fortran_order" && !header.fortran_order)
      header.fortran_order = parse_bool(in);
    else if (key == "shape" && !header.shape)
      header.shape = parse_shape(in);
    else
      in.fail("unexpected key " + excerpt(key));
    if (!in.at('}')) in.expect(',');
  }
  in.expect_end();
  if (!header.type || !header.fortran_order || !header.shape)
    fail_file("it needs the keys descr, fortran_order and shape");
  return header;
}

Header read_header(ByteReader& in) {
  if (in.take(npy_magic.size()) != npy_magic) fail_file("not in the .npy format");
  const int major = in.read<std::uint8_t>();
  const int minor = in.read<std::uint8_t>();
  if (major < 1 || major > 3 || minor != 0)
    fail_file(fmt::format("version {}.{} of the .npy format is not supported", major, minor));
  const std::string_view text =
      in.take(major == 1 ? in.read<std::uint16_t>() : in.read<std::uint32_t>());
  try {
    return parse_header(text);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unsupported) throw;
    fail_file("cannot read the .npy header: " + error.message());
  }
}

DType parse_type(std::string_view text) {
  const std::string_view code = text.substr(text.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O'))
    fail_type("the array holds pickled Python objects, which are refused; save numbers instead");
  if (const std::optional<DType> type = dtypes::find(&dtypes::Info::npy, code)) return *type;
  fail_type(fmt::format("the NumPy dtype {} is not supported", excerpt(text)));
}

Buffer swap_bytes(const Buffer& source) {
  Buffer result = Buffer::allocate(source.spec());
  const std::size_t width = itemsize(real_dtype(source.dtype()));
  const std::span<const std::byte> from(source.data(), source.byte_size());
  std::byte* to = result.data();
  for (std::size_t i = 0; i < from.size(); ++i) to[i] = from[i ^ (width - 1)];
  return result;
}

/// Reorders elements that lie with the first axis varying fastest.
Buffer from_column_major(const Buffer& source) {
  std::vector<std::int64_t> strides;
  for (std::int64_t stride = 1; const Dim size : source.shape())
    strides.push_back(std::exchange(stride, stride * size.value()));
  return borrow(source.spec(), source.data(), strides, Copy::always);
}

} // namespace

Buffer decode_npy(std::string_view bytes, std::shared_ptr<const void> owner) {
  ByteReader in(bytes);
  const Header header = read_header(in);
  Buffer array = view_array({parse_type(*header.type), *header.shape}, in.rest(), std::move(owner));
  if (header.type->starts_with('>')) array = swap_bytes(array);
  if (*header.fortran_order && array.shape().size() > 1 && array.size() > 1)
    array = from_column_major(array);
  return array;
}

std::string npy_header(const Spec& spec) {
  Shape checked;
  std::string sizes;
  for (const Dim size : spec.shape) {
    append_size(checked, size.value());
    sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size.value());
  }
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  itemsize(spec.dtype) == 1 ? '|' : '<', dtypes::info(spec.dtype).npy.value(),
                  sizes, spec.rank() == 1 ? "," : "");
  std::string header = std::string(npy_magic) + '\1' + '\0';
  text.append(padding(header.size() + sizeof(std::uint16_t) + text.size() + 1, 64), ' ');
  append<std::uint16_t>(header, text.size() + 1);
  return header + text + '\n';
}

} // namespace top
