#include "helpers.h"

#include <top/runtime/command_line.h>

using namespace top;

namespace {

/// Scalar arguments with these names.
Signature scalars(const std::vector<std::string>& names) {
  Signature signature;
  for (const std::string& name : names) signature.arguments.push_back({name, spec(i32)});
  return signature;
}

std::string match(const Signature& signature, const std::vector<std::string>& words) {
  std::string values;
  for (const Buffer& argument : read_inputs(signature, words))
    values += (values.empty() ? "" : " ") + to_string(argument);
  return values;
}

class Files {
public:
  /// Writes a bundle whose arrays hold 1, 2 and so on, and returns its path.
  std::string bundle(const std::string& file, const std::vector<std::string>& names) {
    std::vector<NamedArray> arrays;
    arrays.reserve(names.size());
    for (const std::string& name : names)
      arrays.push_back({name, parse_literal(fmt::format("i32={}", arrays.size() + 1))});
    write_arrays(folder / file, arrays);
    return folder / file;
  }

  test::Folder folder;
};

const Signature named = scalars({"x", "w", "b"});
const Signature unnamed = scalars({"", "", ""});

} // namespace

TEST_CASE_METHOD(Files, "names are matched first, and the rest in order") {
  for (const char* file : {"a.npz", "a.safetensors"}) {
    CHECK(match(named, {bundle(file, {"b", "x", "w"})}) == "2 3 1");
    CHECK(match(named, {bundle(file, {"b", "step", "w"}), "i32=9"}) == "9 3 1");
  }
  CHECK(match(named, {"i32=7", "x=i32=8", "w=" + bundle("lr=1.npy", {""})}) == "8 1 7");
  CHECK(match(named, {"i32=7", folder / "lr=1.npy", "i32=8"}) == "7 1 8");
  CHECK(match(named, {bundle("a.npz", {"w", "arr_0", "arr_1"})}) == "2 1 3");
  CHECK(match(scalars({"", "w", ""}), {bundle("a.npz", {"w", "p", "q"})}) == "2 1 3");
}

TEST_CASE_METHOD(Files, "a checkpoint's paths find the leaves of a parameter") {
  const Signature model = scalars({"params.dense.b", "params.dense.w", "x"});
  CHECK(match(model, {bundle("a.safetensors", {"dense.w", "dense.b"}), "i32=9"}) == "2 1 9");
  CHECK(match(model, {bundle("a.npz", {"params/dense/w", "dense/b", "x"})}) == "2 1 3");
  CHECK(match(model, {bundle("a.npz", {"x", "['dense']['w']", "params['dense'].b"})}) == "3 2 1");
  CHECK(match(scalars({"p.x", "x"}), {bundle("a.npz", {"x", "p.x"})}) == "2 1");
  CHECK_ERROR(match(model, {bundle("a.npz", {"w", "b", "x"})}), invalid_argument,
              "no argument is named 'w', 'b'");
  CHECK_ERROR(match(model, {bundle("a.npz", {"dense/w", "dense.w", "x"})}), invalid_argument,
              "argument 1 (params.dense.w) is given twice");
  CHECK_ERROR(match(scalars({"p.w", "q.w"}), {bundle("a.npz", {"w"}), "i32=9"}), invalid_argument,
              "ambiguous: 'w' could be 'p.w' or 'q.w'");
}

TEST_CASE_METHOD(Files, "a bundle's order is its numbering, or the order in which it was saved") {
  CHECK(match(unnamed, {bundle("a.npz", {"z", "a"}), "i32=9"}) == "1 2 9");
  CHECK(match(unnamed, {bundle("a.safetensors", {"x3", "x1", "x2"})}) == "2 3 1");
  std::vector<std::string> sorted;
  for (const int number : {0, 1, 10, 2, 3, 4, 5, 6, 7, 8, 9})
    sorted.push_back(fmt::format("arr_{}", number));
  for (const char* file : {"a.npz", "a.safetensors"})
    CHECK(match(scalars(std::vector<std::string>(11)), {bundle(file, sorted)}) ==
          "1 2 4 5 6 7 8 9 10 11 3");
}

TEST_CASE("a bundle without an order matches if the types leave no choice") {
  const std::vector<std::string> words{test::data_file("weights.safetensors")};
  Signature signature{{{"", spec(f32, {"n", 3})}, {"", spec(i64, {3})}}};
  CHECK(read_inputs(signature, words)[0].spec() == spec(f32, {2, 3}));
  signature.arguments[1].spec.dtype = i32;
  CHECK_ERROR(read_inputs(signature, words), invalid_argument,
              "argument 1: expected i32[3], given 'b' i64[3]");
}

TEST_CASE_METHOD(Files, "ambiguous matches are refused") {
  CHECK_ERROR(match(unnamed, {bundle("a.safetensors", {"x", "w", "b"})}), invalid_argument,
              "a.safetensors: ambiguous");
  CHECK_ERROR(match(unnamed, {bundle("a.npz", {"w", "arr_0", "arr_1"})}), invalid_argument,
              "ambiguous");
  CHECK_ERROR(match(unnamed, {bundle("a.npz", {"arr_0", "arr_1", "arr_3"})}), invalid_argument,
              "ambiguous");
  CHECK_ERROR(match(named, {bundle("a.npz", {"x", "w", "b"}), "w=i32=1"}), invalid_argument,
              "argument 1 (w) is given twice");
  CHECK_ERROR(match(scalars({"x", "x"}), {"x=i32=1", "i32=2"}), invalid_argument, "several");
}

TEST_CASE_METHOD(Files, "wrong inputs say what was expected and given") {
  CHECK_ERROR(match(named, {bundle("a.npz", {"x", "W", "b"})}), invalid_argument,
              "no --input for argument 1 (w) of type i32[]; no argument is named 'W'");
  CHECK_ERROR(match(scalars({""}), {"i32=1", "i32=2"}), invalid_argument,
              "expected 1 argument, given 2");
  CHECK_ERROR(match(named, {"i32=1", "f32=2", "i32=3"}), dtype_mismatch,
              "argument 1 (w): expected i32[], given f32[]");
  CHECK_ERROR(match(named, {"w=" + bundle("a.npz", {"p", "q"})}), invalid_argument,
              "takes one array");
  CHECK_ERROR(match(named, {"y=i32=1"}), invalid_argument, "'y' is neither");
  CHECK_ERROR(match(named, {"2xfloat=1"}), invalid_argument, "unknown dtype 'float'");
  CHECK_ERROR(match(named, {folder / "none.npy"}), file_error, "none.npy: cannot open");
}

TEST_CASE_METHOD(Files, "results are numbered, and a hopeless output is refused in advance") {
  const Signature signature{{}, {{"loss", spec(f32)}, {"", spec(i8, {2})}}};
  check_output(signature, folder / "out.npz");
  write_outputs(signature, std::vector{parse_literal("f32=1"), parse_literal("2xi8=2")},
                folder / "out.npz");
  const std::vector<NamedArray> arrays = read_arrays(folder / "out.npz");
  CHECK(arrays.at(0).name == "arr_0");
  CHECK(arrays.at(1).name == "arr_1");
  CHECK(test::describe(arrays.at(1).buffer) == "i8[2] [2, 2]");
  CHECK_ERROR(check_output(signature, folder / "out.npy"), file_error, "holds one array, not 2");
  CHECK_ERROR(check_output(signature, folder / "none/out.npz"), file_error, "cannot write");
}
