// Block types and `.gguf` files. The gguf package wrote the bytes and values in blocks.gguf.
#include "helpers.h"
#include "support/buffers.h"

#include <top/blocks.h>
#include <top/format.h>

#include <map>

namespace top {
namespace {

using test::difference;

std::map<std::string, Buffer> by_name(const std::vector<NamedArray>& arrays) {
  std::map<std::string, Buffer> named;
  for (const NamedArray& array : arrays) named[array.name] = array.buffer;
  return named;
}

std::vector<NamedArray> decode(const std::string& bytes) { return decode_arrays({"file", bytes}); }

template <class... Integers>
std::string fields(Integers... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}
std::string text(const std::string& value) { return fields(value.size()) + value; }
std::string header(std::uint64_t arrays, std::uint64_t keys) {
  return "GGUF" + fields(3, arrays, keys);
}
std::string vector_of(const std::string& name, std::uint64_t size, int type, std::uint64_t offset) {
  return text(name) + fields(1, size, type, offset);
}

TEST_CASE("blocks are GGML's, byte for byte") {
  const auto file = by_name(read_arrays(test::data_file("blocks.gguf")));
  for (const DType type : {q8_0, q4_0})
    CHECK(difference(encode_blocks(file.at("values"), type),
                     file.at(std::string(to_string(type)))) == "");
  for (const DType type : {q8_0, q4_0, q4_k, q6_k}) {
    const Buffer& blocks = file.at(std::string(to_string(type)));
    CHECK(blocks.dtype() == type);
    CHECK(difference(decode_blocks(blocks), file.at(fmt::format("{} values", type))) == "");
  }
  CHECK(test::describe(file.at("counts")) == "i16[1,2,3] [[[0, 1, 2],\n  [3, 4, 5]]]");
}

TEST_CASE("q8_1 has the scale, the scaled sum and the levels") {
  const Buffer blocks = parse_literal("32xq8_1=-63.5");
  const std::string bytes(reinterpret_cast<const char*>(blocks.data()), blocks.byte_size());
  // 0.5 and -2032, then -127.
  CHECK(bytes == fields(std::uint16_t{0x3800}, std::uint16_t{0xe7f0}) + std::string(32, '\x81'));
  CHECK(to_string(blocks).starts_with("[-63.5, -63.5"));
  CHECK(parse_literal("32xq8_1=2048").view(spec(f16, {2})).elements<std::uint16_t>()[1] == 0x7c00);
}

TEST_CASE("the size of blocks follows from the shape") {
  CHECK(byte_size({q4_0, {3, 64}}) == 108);
  CHECK(Buffer::zeros({q6_k, {2, 256}}).size() == 512);
  CHECK(byte_count({q8_0, {"n", "64*k"}}) == Dim("68*k*n"));
  CHECK_ERROR(byte_size({q4_k, {256, 32}}), shape_mismatch,
              "the last axis of q4_k[256,32] must be a multiple of the block size, 256");
  CHECK_ERROR(byte_count({q8_0, {"32*k + 1"}}), shape_mismatch, "multiple");
  CHECK_ERROR(Buffer::allocate({q8_0, {}}), rank_mismatch, "needs an axis");
  CHECK_ERROR(encode_blocks(Buffer::zeros({f32, {256}}), q4_k), dtype_mismatch, "as q4_k");
}

TEST_CASE("a .gguf file is mapped, and written back alike") {
  const FileContents contents = read_file(test::data_file("blocks.gguf"), {.map = true});
  const std::vector<NamedArray> arrays = decode_arrays(contents);
  const test::Folder folder;
  write_arrays(folder / "copy.gguf", arrays);
  const auto copy = by_name(read_arrays(folder / "copy.gguf"));
  for (const auto& [name, buffer] : arrays) {
    const auto offset = reinterpret_cast<const char*>(buffer.data()) - contents.bytes.data();
    CHECK((offset > 0 && offset < std::ssize(contents.bytes)));
    CHECK(difference(copy.at(name), buffer) == "");
  }
  CHECK_ERROR(write_arrays(folder / "a.npz", arrays), file_error,
              "only a .gguf file can hold q8_0");
  const std::vector<NamedArray> flags{{"a", parse_literal("bool=1")}};
  CHECK_ERROR(write_arrays(folder / "a.gguf", flags), file_error, "cannot hold bool");
}

TEST_CASE("truncated and lying .gguf files") {
  const std::string whole = test::bytes_in(test::data_file("blocks.gguf"));
  for (std::size_t size = 0; size < whole.size(); size += size < 800 ? 1 : 61)
    CHECK_ERROR(decode(whole.substr(0, size)), file_error, "file: ");

  constexpr std::uint64_t huge = ~std::uint64_t{0}, one = 1;
  const auto with = [](std::uint64_t count, const std::string& table) {
    return decode(header(count, 0) + table + std::string(128, '\0'));
  };
  const std::string good = vector_of("a", 32, 8, 0);
  CHECK(with(2, good + vector_of("b", 1, 0, 64)).size() == 2);
  CHECK_ERROR(with(2, good + vector_of("b", 1, 0, 0)), file_error, "'b': its data starts at 0");
  CHECK_ERROR(with(2, good + vector_of("a", 1, 0, 64)), file_error, "two arrays are named 'a'");
  CHECK_ERROR(with(1, vector_of("a", 32, 8, huge)), file_error, "should follow");
  CHECK_ERROR(with(1, vector_of("a", 33, 8, 0)), file_error, "multiple of the block size");
  CHECK_ERROR(with(1, vector_of("a", 256, 13, 0)), file_error, "type 13 is not supported");
  CHECK_ERROR(with(1, vector_of("a", one << 40, 0, 0)), file_error, "truncated");
  CHECK_ERROR(with(1, vector_of("a", huge / 2 - 31, 8, 0)), file_error, "overflows");
  CHECK_ERROR(with(1, vector_of("a", huge, 0, 0)), file_error, "overflows");
  CHECK_ERROR(with(1, text("a") + fields(-1)), file_error, "array 'a'");
  CHECK_ERROR(with(huge, ""), file_error, "claims 18446744073709551615 arrays");

  const std::string key = header(0, 1) + text("k"),
                    alignment = header(0, 1) + text("general.alignment");
  std::string nested = key + fields(9);
  for (int i = 0; i < 1000; ++i) nested += fields(9, one);
  CHECK_ERROR(decode(nested), file_error, "key 'k': lists nest over 8 deep");
  CHECK_ERROR(decode(key + fields(9, 12, one << 61)), file_error, "claims");
  CHECK_ERROR(decode(key + fields(8, huge)), file_error, "truncated");
  CHECK_ERROR(decode(key + fields(13)), file_error, "type 13 is unknown");
  CHECK_ERROR(decode(alignment + fields(4, 0)), file_error, "power of two");
  CHECK_ERROR(decode("GGUF" + fields(1)), file_error, "version 1");
  CHECK_ERROR(decode("GGUF" + fields(3 << 24)), file_error, "big-endian");
}

} // namespace
} // namespace top
