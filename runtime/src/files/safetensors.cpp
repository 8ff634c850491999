// The `.safetensors` format: the size of a JSON header, the header, then the arrays without gaps.
#include "src/files/formats.h"
#include "src/scanner.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <optional>

namespace top {
namespace {

using Json = nlohmann::json;

constexpr std::string_view metadata_key = "__metadata__";
/// The format's own limit.
constexpr std::uint64_t max_header_size = 100'000'000;

struct Description {
  std::string name;
  std::optional<std::string> type;
  std::optional<Shape> shape;
  std::vector<std::uint64_t> offsets;
};

/// Takes the header as a stream of events, so that no header can make it build a large tree.
class HeaderReader {
public:
  std::vector<Description> arrays;

  bool start_object(std::size_t /*size*/) { return enter(depth_ < 2); }
  bool start_array(std::size_t /*size*/) {
    if (at_field("shape")) arrays.back().shape.emplace();
    return enter(at_field("shape") || at_field("data_offsets"));
  }
  bool end_object() { return depth_-- > 0; }
  bool end_array() { return depth_-- > 0; }

  bool key(std::string& text) {
    if (depth_ == 1) in_metadata_ = text == metadata_key;
    if (depth_ == 1 && !in_metadata_) arrays.push_back({text});
    field_ = text;
    return true;
  }

  bool string(std::string& text) {
    if (!at_field("dtype")) return other_value();
    arrays.back().type = text;
    return true;
  }

  bool number_unsigned(std::uint64_t value) {
    if (depth_ != 3) return other_value();
    Description& array = arrays.back();
    if (field_ == "shape") append_size(*array.shape, value);
    if (field_ == "data_offsets") array.offsets.push_back(value);
    if (array.offsets.size() > 2) fail_value();
    return true;
  }

  bool null() { return other_value(); }
  bool boolean(bool /*value*/) { return other_value(); }
  bool number_integer(std::int64_t /*value*/) { return other_value(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return other_value(); }
  bool binary(Json::binary_t& /*value*/) { return other_value(); }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) {
    fail_file(fmt::format("the header is not valid JSON at character {}", position));
  }

private:
  [[nodiscard]] bool at_field(std::string_view name) const {
    return depth_ == 2 && !in_metadata_ && field_ == name;
  }

  bool enter(bool allowed) {
    if (!allowed) fail_value();
    ++depth_;
    return true;
  }

  [[nodiscard]] bool other_value() const {
    if (!in_metadata_) fail_value();
    return true;
  }

  [[noreturn]] void fail_value() const {
    fail("the header has a bad value for " + excerpt(field_));
  }
  [[noreturn]] void fail(const std::string& message) const {
    if (in_metadata_ || arrays.empty()) fail_file(message);
    fail_file(about_array(arrays.back().name, message));
  }

  int depth_ = 0;
  bool in_metadata_ = false;
  std::string field_;
};

StoredArray decode_array(const Description& array, ByteReader& data, const FileContents& file) {
  if (!array.type || !array.shape || array.offsets.size() != 2)
    fail_file("it needs a dtype, a shape and two data_offsets");
  const std::uint64_t begin = array.offsets[0];
  const std::uint64_t end = array.offsets[1];
  if (begin != data.position() || end < begin) {
    fail_file(fmt::format("its data runs from {} to {}, but the data before it ends at {}", begin,
                          end, data.position()));
  }
  const std::string_view bytes = data.take(end - begin);
  if (const std::optional<DType> type = dtypes::find(&dtypes::Info::safetensors, *array.type))
    return {array.name, view_array({*type, *array.shape}, bytes, file.owner)};
  return {array.name, {}, fmt::format("the dtype {} is not supported", excerpt(*array.type))};
}

std::string json_string(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::exception&) {
    fail_file("the name " + excerpt(text) + " is not UTF-8");
  }
}

} // namespace

std::vector<StoredArray> decode_safetensors(const FileContents& file) {
  ByteReader in(file.bytes);
  const auto header_size = in.read<std::uint64_t>();
  if (header_size > max_header_size)
    fail_file(
        fmt::format("the header claims {} bytes; the limit is {}", header_size, max_header_size));
  const std::string_view text = in.take(header_size);
  HeaderReader header;
  Json::sax_parse(text.begin(), text.end(), &header);
  std::ranges::sort(header.arrays, {}, &Description::offsets);

  ByteReader data(in.rest());
  std::vector<StoredArray> arrays;
  for (const Description& array : header.arrays) {
    try {
      arrays.push_back(decode_array(array, data, file));
    } catch (const Error& error) {
      throw Error(error.kind(), about_array(array.name, error.message()));
    }
  }
  if (!data.rest().empty())
    fail_file(fmt::format("the last {} bytes belong to no array", data.rest().size()));
  return arrays;
}

void encode_safetensors(std::span<const NamedArray> arrays, Pieces& out) {
  // Gaps are not allowed, so only putting the widest elements first keeps every array aligned.
  std::vector<const NamedArray*> order;
  for (const NamedArray& array : arrays) order.push_back(&array);
  std::ranges::sort(order, {}, [](const NamedArray* array) {
    return std::pair(-static_cast<int>(itemsize(array->buffer.dtype())), array);
  });

  std::string text = "{";
  for (std::size_t offset = 0; const NamedArray* array : order) {
    if (array->name == metadata_key) fail_file("the name '__metadata__' is reserved");
    const Buffer& buffer = array->buffer;
    text += fmt::format(R"({}{}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})",
                        text.size() > 1 ? "," : "", json_string(array->name),
                        dtypes::info(buffer.dtype()).safetensors.value(), to_string(buffer.shape()),
                        offset, offset + buffer.byte_size());
    offset += buffer.byte_size();
  }
  text += '}';
  text.append(padding(sizeof(std::uint64_t) + text.size(), 64), ' ');

  std::string header;
  append<std::uint64_t>(header, text.size());
  out.add(header + text);
  for (const NamedArray* array : order) out.refer(bytes_of(array->buffer));
}

} // namespace top
