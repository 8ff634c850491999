#include "src/module/archive.h"

#include <fmt/core.h>

namespace top {
namespace {

constexpr std::size_t field_header = sizeof(Tag) + sizeof(std::uint64_t);

Tag next_tag(ByteReader in) { return in.read<Tag>(); }

/// Passes over the fields whose tags are below `limit`, none of which this runtime knows.
void skip_unknown_fields(Decoder& decoder, int limit) {
  for (Tag tag = next_tag(decoder.in); tag != end_of_record && tag < limit;
       tag = next_tag(decoder.in)) {
    if (tag < first_skippable_tag)
      fail_file(fmt::format("the module has a field ({}) that this runtime does not know; it needs "
                            "a newer runtime",
                            tag));
    decoder.in.read<Tag>();
    decoder.text();
  }
}

} // namespace

std::size_t Encoder::begin_field(Tag tag) {
  append<Tag>(bytes, tag);
  append<std::uint64_t>(bytes, 0);
  return bytes.size();
}

void Encoder::end_field(std::size_t start) {
  const std::uint64_t size = bytes.size() - start;
  if (bytes.find_first_not_of('\0', start) == std::string::npos)
    bytes.resize(start - field_header);
  else
    std::memcpy(&bytes[start - sizeof size], &size, sizeof size);
}

std::string_view Decoder::take_field(Tag tag) {
  static constexpr char zeros[sizeof(std::uint64_t)] = {};
  if (tagged) skip_unknown_fields(*this, tag);
  if (!tagged || next_tag(in) != tag) return {zeros, sizeof zeros};
  in.read<Tag>();
  return text();
}

void Decoder::end_record() {
  if (!tagged) return;
  skip_unknown_fields(*this, std::numeric_limits<Tag>::max() + 1);
  in.read<Tag>();
}

} // namespace top
