#include "inputs.h"

using namespace top;

namespace {

class Checkpoint : public test::Files {
public:
  Checkpoint() {
    saved("model/1.safetensors", {{"w", "i32=1"}, {"unlisted", "i32=2"}});
    saved("model/2.safetensors", {{"b", "i32=3"}, {"x", "i32=4"}});
    saved("outside.safetensors", {{"w", "i32=5"}});
  }

  std::string with_text(const std::string& text) {
    const std::string path = folder / "model/model.safetensors.index.json";
    write_file(path, text);
    return path;
  }
  std::string index(const std::string& map) {
    return with_text(R"({"metadata": {"total_size": 12, "tags": [{}]}, "weight_map": {)" + map +
                     "}}");
  }
};

} // namespace

TEST_CASE_METHOD(Checkpoint, "an index opens a sharded checkpoint") {
  const std::string path =
      index(R"("b": "2.safetensors", "w": "1.safetensors", "x": "./2.safetensors")");
  CHECK(test::match(test::scalars({"p.w", "p.b"}), {path}) == "1 3");
  std::string listing;
  for (const auto& [name, buffer] : read_arrays(path)) listing += name + to_string(buffer);
  CHECK(listing == "b3w1x4");

  // As in Hugging Face's cache.
  std::filesystem::create_symlink("../outside.safetensors", folder / "model/link.safetensors");
  CHECK(test::match(test::scalars({"w"}), {index(R"("w": "link.safetensors")")}) == "5");

  std::filesystem::copy(test::data_file("extras.safetensors"), folder / "model/3.safetensors");
  const std::string mixed = index(R"("step": "3.safetensors", "small": "3.safetensors")");
  CHECK(test::match(test::scalars({"step"}), {mixed}) == "1000");
  CHECK_ERROR(read_arrays(mixed), file_error, "index.json: array 'small': the dtype 'F4'");
}

TEST_CASE_METHOD(Checkpoint, "bad indexes") {
  const auto read = [&](const std::string& shard) {
    return read_arrays(index(R"("w": )" + shard));
  };
  CHECK_ERROR(read(R"("3.safetensors")"), file_error, "index.json: array 'w': its shard ");
  CHECK_ERROR(read(R"("3.safetensors")"), file_error, "model/3.safetensors is missing");
  CHECK_ERROR(read(R"("2.safetensors")"), file_error, "array 'w': it is not in its shard");
  for (const std::string& shard :
       std::vector<std::string>{"../outside.safetensors", "a/../../outside.safetensors",
                                folder / "outside.safetensors", "", R"(1.safetensors\u0000)"})
    CHECK_ERROR(read('"' + shard + '"'), file_error, "is not in the index's folder");
  CHECK_ERROR(read(R"("model.safetensors.index.json")"), file_error, "must be a .safetensors file");
  write_file(folder / "model/cut.safetensors",
             test::bytes_in(folder / "model/1.safetensors").substr(0, 20));
  CHECK_ERROR(read(R"("cut.safetensors")"), file_error, "cut.safetensors: truncated");
  CHECK_ERROR(read(R"("1.safetensors", "w": "1.safetensors")"), file_error, "two arrays are named");
  for (const char* value : {"1", "null", "[]", "{}"})
    CHECK_ERROR(read(value), file_error, "bad value for 'w'");
  CHECK_ERROR(read(""), file_error, "not valid JSON");
  CHECK_ERROR(read_arrays(with_text(R"({"weight_map": []})")), file_error, "for 'weight_map'");
  CHECK_ERROR(read_arrays(with_text(R"({"layers": 12})")), file_error, "has no weight_map");
}

TEST_CASE("a .safetensors file that starts with a brace is no index") {
  std::string header = R"({"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]}})";
  header.resize('{', ' ');
  const std::string bytes = '{' + std::string(7, '\0') + header + '\7';
  CHECK(to_string(decode_arrays({"file", bytes}).at(0).buffer) == "7");
}
