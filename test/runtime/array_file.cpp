#include "helpers.h"
#include "support/buffers.h"

#include <sys/resource.h>

using namespace top;
using test::bytes_in;
using test::data_file;
using test::describe;

namespace {

std::vector<NamedArray> decode(std::string_view bytes) { return decode_arrays({"file", bytes}); }

std::string npy(const std::string& type, const std::string& shape, const std::string& data) {
  const std::string text =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}\n", type, shape);
  return fmt::format("\x93NUMPY\1{:c}{:c}{:c}", 0, text.size() % 256, text.size() / 256) + text +
         data;
}

std::string safetensors(const std::string& header, const std::string& data = "") {
  const std::uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

std::string tensor(const char* name, const char* type, const char* shape, const char* offsets) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})", name, type, shape,
                     offsets);
}

std::map<std::string, std::string> contents(const std::vector<NamedArray>& arrays) {
  std::map<std::string, std::string> result;
  for (const NamedArray& array : arrays) result[array.name] = describe(array.buffer);
  return result;
}

const std::string matrix = "f32[2,3] [[0, 1, 2],\n [3, 4, 5]]";

} // namespace

TEST_CASE("files that NumPy and safetensors wrote") {
  for (const char* name : {"version1.npy", "version2.npy", "version3.npy"})
    CHECK(describe(read_arrays(data_file(name)).at(0).buffer) == matrix);
  for (const char* name : {"stored.npz", "zip64.npz", "weights.safetensors"}) {
    auto arrays = contents(read_arrays(data_file(name)));
    CHECK(arrays["w"] == matrix);
    CHECK(arrays["b"] == "i64[3] [0, 1, 100]");
  }

  auto layouts = contents(read_arrays(data_file("layouts.npz")));
  CHECK(layouts["fortran"] == describe(parse_literal("2x3x2xi16=0,1,2,3,4,5,6,7,8,9,10,11")));
  CHECK(layouts["complex"] == "c64[2] [1+2j, 3-4j]");
  CHECK(layouts["scalar"] == "f64[] 0.1");
  CHECK(layouts["empty"] == "f32[0,3] []");

  const std::vector<NamedArray> typed = read_arrays(data_file("types.npz"));
  for (std::size_t i = 0; const DType type : {bool_, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32,
                                              f64, c64, c128, bf16})
    CHECK(describe(typed.at(i++).buffer) ==
          describe(test::make_buffer(spec(type, {3}), {0, 1, 100})));
}

TEST_CASE("8-bit floats go in .safetensors files") {
  const test::Folder folder;
  const std::vector<NamedArray> arrays = read_arrays(data_file("eights.safetensors"));
  CHECK(arrays.size() == 5);
  for (const auto& [name, buffer] : arrays)
    CHECK(describe(buffer) == describe(parse_literal("2x3xf8" + name + "=1,2,3,4,5,6")));
  write_arrays(folder / "a.safetensors", arrays);
  CHECK(contents(read_arrays(folder / "a.safetensors")) == contents(arrays));
  CHECK_ERROR(write_arrays(folder / "a.npz", arrays), file_error, "; use .safetensors");
  const std::vector<NamedArray> nibbles{{"a", parse_literal("2xi4=1")}};
  CHECK_ERROR(write_arrays(folder / "a.npz", nibbles), file_error,
              "no file format has i4; convert it to i8 first");
}

TEST_CASE("a .npy file is written as NumPy writes it") {
  const test::Folder folder;
  write_arrays(folder / "a.npy", read_arrays(data_file("version2.npy")));
  CHECK(bytes_in(folder / "a.npy") == bytes_in(data_file("version1.npy")));
}

TEST_CASE("written arrays read back in place, and outlive their file") {
  const test::Folder folder;
  std::vector<NamedArray> arrays = read_arrays(data_file("types.npz"));
  std::erase_if(arrays, [](const NamedArray& array) { return array.buffer.dtype() == c128; });
  arrays.push_back({"layers.0/\"é\"", parse_literal("f64=-0")});
  for (const char* name : {"a.npz", "a.safetensors"}) {
    write_arrays(folder / name, arrays);
    const FileContents file = read_file(folder / name);
    const std::vector<NamedArray> read = decode_arrays(file);
    write_arrays(folder / name, {});
    CHECK(read_arrays(folder / name).empty());
    CHECK(contents(read) == contents(arrays));
    for (const NamedArray& array : read) {
      const auto* data = reinterpret_cast<const char*>(array.buffer.data());
      CHECK(static_cast<std::size_t>(data - file.bytes.data()) < file.bytes.size());
    }
  }
}

TEST_CASE("odd but valid arrays") {
  CHECK(describe(decode(npy("<i2", "1L, ", "\1\1"))[0].buffer) == "i16[1] [257]");
  CHECK(decode(npy("|b1", "1,", "\xff"))[0].buffer.data()[0] == std::byte{1});
  const std::string misaligned = safetensors(
      '{' + tensor("b", "I16", "", "1,3") + ',' + tensor("a", "U8", "1", "0,1") + '}', "\1\2\1");
  CHECK(contents(decode(misaligned))["b"] == "i16[] 258");
}

TEST_CASE("every truncation is an error") {
  for (const char* name : {"version1.npy", "layouts.npz", "zip64.npz", "weights.safetensors"}) {
    const std::string whole = bytes_in(data_file(name));
    for (std::size_t size = 0; size < whole.size(); ++size)
      CHECK_ERROR(decode(whole.substr(0, size)), file_error, "file: ");
  }
}

TEST_CASE("bad .npy files") {
  CHECK_ERROR(read_arrays(data_file("pickled.npy")), file_error,
              "pickled.npy: the array holds pickled");
  CHECK_ERROR(read_arrays(data_file("structured.npy")), file_error, "structured");
  CHECK_ERROR(decode("\x80\4K\1."), file_error, "pickled");
  CHECK_ERROR(decode(npy("<U1", "", "abcd")), file_error, "dtype '<U1'");
  CHECK_ERROR(decode(npy("<f4", "1000000000000,", "abcd")), file_error,
              "needs 4000000000000 bytes");
  CHECK_ERROR(decode(npy("<f4", "1,", "abcde")), file_error,
              "needs 4 bytes of data, but there are 5");
  CHECK_ERROR(decode(npy("<f4", "4294967296, 4294967296", "")), out_of_memory, "overflows");
  CHECK_ERROR(decode(npy("<f4", "-1,", "")), file_error, "not negative");
  std::string ones;
  for (int i = 0; i < 65; ++i) ones += "1,";
  CHECK_ERROR(decode(npy("<f4", ones, "abcd")), file_error, "rank is over 64");
}

TEST_CASE("bad .npz files") {
  const auto patched = [](const char* name, std::size_t field, std::string_view value) {
    std::string bytes = bytes_in(data_file(name));
    return bytes.replace(bytes.find("PK\1\2") + field, value.size(), value);
  };
  CHECK_ERROR(decode(patched("stored.npz", 8, "\1")), file_error, "encrypted");
  CHECK_ERROR(decode(patched("stored.npz", 10, "\x0e")), file_error, "method 14");
  CHECK_ERROR(decode(patched("stored.npz", 16, "junk")), file_error,
              "array 'w': the data is damaged");
  CHECK_ERROR(decode(patched("stored.npz", 20, "junk")), file_error, "claim more bytes");
  CHECK_ERROR(decode(patched("stored.npz", 46, "b")), file_error, "two arrays are named 'b'");
  CHECK_ERROR(decode(patched("stored.npz", 46, "w.pkl")), file_error, "pickled");
  CHECK_ERROR(decode(patched("layouts.npz", 24, "junk")), file_error, "cannot hold");
  CHECK_ERROR(decode(patched("layouts.npz", 24, "\1")), file_error, "not of the size claimed");
}

TEST_CASE("bad .safetensors files") {
  const auto with = [](const std::string& members) {
    return decode(safetensors('{' + members + '}', "abcd"));
  };
  const std::string good = tensor("a", "F32", "1", "0,4");
  CHECK(with(good).size() == 1);
  CHECK_ERROR(with(tensor("a", "F32", "2", "0,4")), file_error,
              "array 'a': truncated: f32[2] needs 8");
  CHECK_ERROR(with(tensor("a", "F32", "2", "0,8")), file_error, "truncated");
  CHECK_ERROR(with(tensor("a", "F32", "1", "4,0")), file_error, "from 4 to 0");
  CHECK_ERROR(with(tensor("a", "F32", "-1", "0,4")), file_error, "bad value for 'shape'");
  CHECK_ERROR(with(tensor("a", "F4", "8", "0,4")), file_error, "'F4' is not supported");
  CHECK_ERROR(with(tensor("a", "U8", "3", "0,3")), file_error, "belong to no array");
  CHECK_ERROR(with(good + ',' + tensor("b", "F32", "1", "0,4")), file_error, "ends at 4");
  CHECK_ERROR(with(good + ','), file_error, "not valid JSON");
  CHECK_ERROR(with(R"("a":{})"), file_error, "needs a dtype");
  CHECK_ERROR(with(R"("a":{"shape":)" + std::string(100000, '[')), file_error, "bad value");
}

TEST_CASE("literals") {
  CHECK(describe(parse_literal("3xi8= -128, +1 ,127")) == "i8[3] [-128, 1, 127]");
  CHECK(describe(parse_literal("u64=18446744073709551615")) == "u64[] 18446744073709551615");
  CHECK(describe(parse_literal("5xf64=0.1")) == "f64[5] [0.1, 0.1, 0.1, 0.1, 0.1]");
  CHECK(describe(parse_literal("2xi1=true,0")) == "bool[2] [true, false]");
  CHECK(parse_literal("f32=1e-45").elements<float>()[0] == 0x1p-149F);
  CHECK_ERROR(parse_literal("2x2xf32=1,2,3"), invalid_argument, "needs 4 values, given 3");
  CHECK_ERROR(parse_literal("i8=128"), invalid_argument, "'128' is out of the range of i8");
  CHECK_ERROR(parse_literal("f16=1e5"), invalid_argument, "out of the range");
  CHECK_ERROR(parse_literal("9999999x9999999xf32=0"), out_of_memory, "cannot allocate");
  for (const char* text : {"", "f32", "f32=", "2f32=1", "xf32=1", "2xf31=1", "2xf32=1,", "i32=1.5",
                           "u8=-1", "f32=1x", "f32=+-1", "c64=j", "bool=2", "0xf32=no"})
    CHECK_ERROR(parse_literal(text), invalid_argument, "literal '");
}

TEST_CASE("program text loses its byte-order mark and carriage returns") {
  CHECK(decode_text({"", "\xef\xbb\xbfx\r\n\r\ny\n"}) == "x\n\ny\n");
  CHECK_ERROR(decode_text({"a.mlir", "\xff\xfex"}), file_error, "a.mlir: the text is UTF-16");
}

TEST_CASE("a failed write leaves what was there") {
  const test::Folder folder;
  const std::string path = folder / "a.npz";
  write_file(path, "old");
  const NamedArray array{"a", parse_literal("1000xc128=1")};
  CHECK_ERROR(write_arrays(path, std::vector{array, array}), file_error, "two arrays");
  CHECK_ERROR(write_arrays(folder / "a.npy", {}), file_error, "holds one array, not 0");
  CHECK_ERROR(write_arrays(folder / "a.safetensors", std::vector{array}), file_error, "c128");
  CHECK_ERROR(write_arrays(folder / "a.txt", {}), file_error, "a.txt: the name must end in");
  CHECK_ERROR(write_file(folder / "none/a", ""), file_error, "cannot write: No such file");
  CHECK_ERROR(read_file(folder / "."), file_error, "Is a directory");

  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {1000, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string error =
      test::error_of(ErrorKind::file_error, [&] { write_arrays(path, std::vector{array}); });
  setrlimit(RLIMIT_FSIZE, &usual);
  CHECK_THAT(error, Catch::Contains("cannot write: File too large"));
  CHECK(bytes_in(path) == "old");
  CHECK(folder.file_count() == 1);
}

TEST_CASE("replacing a file keeps its links and permissions") {
  namespace fs = std::filesystem;
  const test::Folder folder;
  write_file(folder / "target", "old");
  fs::permissions(folder / "target", fs::perms::owner_all);
  fs::create_symlink("target", folder / "link");
  write_file(folder / "link", "new");
  CHECK(bytes_in(folder / "target") == "new");
  CHECK(fs::status(folder / "target").permissions() == fs::perms::owner_all);
}
