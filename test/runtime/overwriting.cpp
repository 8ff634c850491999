// What becomes of loaded data when another program writes to its file.
#include "helpers.h"

#include <top/runtime/command_line.h>

#include <fstream>

using namespace top;

namespace {

/// As NumPy does: into the file that is there, where Top would rename a new one over it.
void overwrite(const std::string& path, const std::string& with) {
  std::ofstream(path, std::ios::binary) << test::bytes_in(with);
}

std::vector<NamedArray> filled(int value) {
  return {{"w", parse_literal("5000xi32=" + std::to_string(value))}};
}

int last_of(const Buffer& buffer) { return buffer.view(spec(i32, {5000})).elements<int>().back(); }

} // namespace

TEST_CASE("arrays are their own, unless their file is mapped") {
  const test::Folder folder;
  const std::string name = GENERATE("a.npy", "a.npz", "a.safetensors", "a.gguf", "index.json");
  const std::string stored = name == "index.json" ? "a.safetensors" : name;
  write_file(folder / "index.json", R"({"weight_map": {"w": "a.safetensors"}})");
  write_arrays(folder / stored, filled(1));
  write_arrays(folder / ("new " + stored), filled(2));

  const Signature signature{{{"w", spec(i32, {5000})}}, {}};
  const std::vector words{folder / name};
  const Buffer own = read_arrays(folder / name)[0].buffer, input = read_inputs(signature, words)[0];
  const Buffer mapped = read_arrays(folder / name, {.map = true})[0].buffer;
  const Buffer mapped_input = read_inputs(signature, words, {.map = true})[0];
  overwrite(folder / stored, folder / ("new " + stored));
  CHECK(last_of(mapped) == 2);
  CHECK(last_of(mapped_input) == 2);
  std::filesystem::resize_file(folder / stored, 0);
  CHECK(last_of(own) == 1);
  CHECK(last_of(input) == 1);
}
