// NumPy's `.npz` format: a ZIP archive of `.npy` files. It is read in place, so that stored arrays
// stay mapped, which ZIP libraries do not offer.
#include "src/files/formats.h"
#include "src/scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#define ZLIB_CONST
#include <zlib.h>

namespace top {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr std::string_view local_signature = "PK\3\4";
constexpr std::string_view member_signature = "PK\1\2";
constexpr std::string_view end_signature = "PK\5\6";
constexpr std::string_view end64_signature = "PK\6\6";
constexpr std::string_view locator64_signature = "PK\6\7";
constexpr std::size_t end_size = 22;
constexpr std::size_t locator64_size = 20;
constexpr U16 zip64_field = 1;
constexpr U16 zip64_version = 45;
/// A 32-bit field with this value is found in the ZIP64 record instead.
constexpr U32 see_zip64 = 0xffffffff;
constexpr U16 encrypted_flag = 1;
constexpr U16 utf8_flag = 1 << 11;
constexpr U16 stored = 0;
constexpr U16 deflated = 8;
/// Deflate cannot compress more than this.
constexpr U64 max_ratio = 1032;

struct Member {
  std::string_view name;
  U16 flags = 0;
  U16 method = stored;
  U32 crc = 0;
  U64 packed_size = 0, size = 0;
  U64 offset = 0; ///< Of its local header.
};

struct Directory {
  U64 count, offset;
};

void expect_signature(ByteReader& in, std::string_view signature) {
  if (in.take(signature.size()) == signature) return;
  fail_file(
      fmt::format("the ZIP archive is damaged at offset {}", in.position() - signature.size()));
}

Directory find_directory(std::string_view bytes) {
  // Only a comment, of at most 64 KiB, may follow the end record.
  const std::size_t window = bytes.size() - std::min<std::size_t>(bytes.size(), end_size + 0xffff);
  const std::size_t found = bytes.substr(window).rfind(end_signature);
  if (found == std::string_view::npos) fail_file("truncated: the ZIP archive has no directory");
  const std::size_t end = window + found;

  ByteReader in(bytes, end + 10);
  const U16 count = in.read<U16>();
  in.take(4);
  const U32 offset = in.read<U32>();
  in.take(in.read<U16>());
  if (end < locator64_size || !bytes.substr(end - locator64_size).starts_with(locator64_signature))
    return {count, offset};

  in = ByteReader(bytes, ByteReader(bytes, end - locator64_size + 8).read<U64>());
  expect_signature(in, end64_signature);
  in.take(28);
  const U64 count64 = in.read<U64>();
  in.take(8);
  return {count64, in.read<U64>()};
}

Member read_member(ByteReader& in) {
  Member member;
  expect_signature(in, member_signature);
  in.take(4);
  member.flags = in.read<U16>();
  member.method = in.read<U16>();
  in.take(4);
  member.crc = in.read<U32>();
  member.packed_size = in.read<U32>();
  member.size = in.read<U32>();
  const U16 name_size = in.read<U16>();
  const U16 extra_size = in.read<U16>();
  const U16 comment_size = in.read<U16>();
  in.take(8);
  member.offset = in.read<U32>();
  member.name = in.take(name_size);
  for (ByteReader extra(in.take(extra_size)); extra.rest().size() >= 4;) {
    const U16 id = extra.read<U16>();
    ByteReader field(extra.take(extra.read<U16>()));
    for (U64* value : {&member.size, &member.packed_size, &member.offset})
      if (id == zip64_field && *value == see_zip64) *value = field.read<U64>();
  }
  in.take(comment_size);
  return member;
}

Buffer decompress(std::string_view packed, U64 size) {
  if (size / max_ratio > packed.size())
    fail_file(fmt::format("{} compressed bytes cannot hold the {} claimed", packed.size(), size));
  Buffer result = Buffer::allocate(spec(u8, {size}));
  z_stream stream = {};
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.next_out = reinterpret_cast<Bytef*>(result.data());
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {
    constexpr U64 most = std::numeric_limits<uInt>::max();
    stream.avail_in = std::min(packed.size() - stream.total_in, most);
    stream.avail_out = std::min(size - stream.total_out, most);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  if (status != Z_STREAM_END || stream.total_out != size)
    fail_file("the compressed data is damaged, or not of the size claimed");
  return result;
}

Buffer decode_member(const FileContents& file, const Member& member) {
  if (member.name.ends_with(".pkl"))
    fail_file("pickled data is refused, since loading it can run code; use .safetensors");
  if ((member.flags & encrypted_flag) != 0) fail_file("encrypted archives are not supported");
  if (member.method != stored && member.method != deflated)
    fail_file(fmt::format("ZIP compression method {} is not supported", member.method));

  ByteReader in(file.bytes, member.offset);
  expect_signature(in, local_signature);
  in.take(22);
  const U16 name_size = in.read<U16>();
  in.take(name_size + in.read<U16>());
  std::string_view bytes = in.take(member.packed_size);
  std::shared_ptr<const void> owner = file.owner;
  if (member.method == deflated) {
    const auto unpacked = std::make_shared<Buffer>(decompress(bytes, member.size));
    bytes = bytes_of(*unpacked);
    owner = unpacked;
  }
  if (bytes.size() != member.size || checksum(bytes) != member.crc)
    fail_file("the data is damaged: its size or checksum does not match");
  // NumPy too lets an archive hold other files.
  if (!bytes.starts_with(npy_magic)) throw Error(ErrorKind::unsupported, "not in the .npy format");
  return decode_npy(bytes, std::move(owner));
}

/// The fields that a member's local header and its directory entry share.
void append_description(std::string& out, const Member& member, std::size_t extra_size) {
  constexpr U16 first_day_of_1980 = 1 << 5 | 1;
  for (const U16 field : {zip64_version, utf8_flag, stored, U16{0}, first_day_of_1980})
    append<U16>(out, field);
  for (const U32 field : {member.crc, see_zip64, see_zip64}) append<U32>(out, field);
  append<U16>(out, member.name.size());
  append<U16>(out, extra_size);
}

std::string zip64_extra(std::initializer_list<U64> values) {
  std::string extra;
  append<U16>(extra, zip64_field);
  append<U16>(extra, values.size() * sizeof(U64));
  for (const U64 value : values) append<U64>(extra, value);
  return extra;
}

/// Padded so that the array is aligned when the file is mapped.
std::string local_header(const Member& member) {
  constexpr U16 padding_field = 0xd935;
  constexpr U16 alignment = 64;
  constexpr std::size_t fixed_size = 30;
  std::string extra = zip64_extra({member.size, member.size});
  const std::size_t gap =
      padding(member.offset + fixed_size + member.name.size() + extra.size() + 6, alignment);
  for (const U16 field : {padding_field, static_cast<U16>(gap + 2), alignment})
    append<U16>(extra, field);
  extra.append(gap, '\0');

  std::string out(local_signature);
  append_description(out, member, extra.size());
  return out.append(member.name).append(extra);
}

std::string directory_entry(const Member& member) {
  const std::string extra = zip64_extra({member.size, member.size, member.offset});
  std::string out(member_signature);
  append<U16>(out, zip64_version);
  append_description(out, member, extra.size());
  out.append(10, '\0'); // No comment, the first disk, and no attributes.
  append<U32>(out, see_zip64);
  return out.append(member.name).append(extra);
}

std::string end_records(U64 count, U64 offset, U64 size) {
  std::string out;
  // NumPy does not recognise an empty archive that starts with a ZIP64 record.
  if (count != 0) {
    out += end64_signature;
    append<U64>(out, 44); // The size of the rest of this record.
    append<U16>(out, zip64_version);
    append<U16>(out, zip64_version);
    for (const U64 field : {U64{0}, count, count, size, offset}) append<U64>(out, field);
    out += locator64_signature;
    append<U32>(out, 0);
    append<U64>(out, offset + size);
    append<U32>(out, 1);
  }
  out += end_signature;
  const U64 short_count = std::min<U64>(count, 0xffff);
  append<U32>(out, 0);
  append<U16>(out, short_count);
  append<U16>(out, short_count);
  append<U32>(out, std::min<U64>(size, see_zip64));
  append<U32>(out, std::min<U64>(offset, see_zip64));
  append<U16>(out, 0);
  return out;
}

} // namespace

std::vector<StoredArray> decode_npz(const FileContents& file) {
  const Directory directory = find_directory(file.bytes);
  ByteReader in(file.bytes, directory.offset);
  std::vector<StoredArray> arrays;
  U64 unclaimed = file.bytes.size();
  for (U64 i = 0; i < directory.count; ++i) {
    const Member member = read_member(in);
    // Members that share their bytes would let a small file expand without bound.
    if (member.packed_size > unclaimed) fail_file("the members claim more bytes than the file has");
    unclaimed -= member.packed_size;
    if (member.name.ends_with('/')) continue;
    std::string_view name = member.name;
    if (name.ends_with(".npy")) name.remove_suffix(4);
    try {
      arrays.push_back({std::string(name), decode_member(file, member)});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported)
        throw Error(error.kind(), about_array(name, error.message()));
      arrays.push_back({std::string(name), {}, error.message()});
    }
  }
  if (in.rest().starts_with(member_signature))
    fail_file(
        fmt::format("the ZIP directory has more than the {} members claimed", directory.count));
  return arrays;
}

void encode_npz(std::span<const NamedArray> arrays, Pieces& out) {
  std::string directory;
  for (const NamedArray& array : arrays) {
    const std::string name = array.name + ".npy";
    if (name.size() > 0xffff) fail_file("the name " + excerpt(name) + " is too long");
    const std::string header = npy_header(array.buffer.spec());
    const std::string_view elements = bytes_of(array.buffer);
    const Member member{.name = name,
                        .crc = checksum(elements, checksum(header)),
                        .size = header.size() + elements.size(),
                        .offset = out.size()};
    out.add(local_header(member) + header);
    out.refer(elements);
    directory += directory_entry(member);
  }
  out.add(directory + end_records(arrays.size(), out.size(), directory.size()));
}

} // namespace top
