#include "inputs.h"

using namespace top;
using test::Files;
using test::match;
using test::scalars;

namespace {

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
  CHECK(match(scalars({"", "w", ""}), {bundle("a.npz", {"w", "arr_0", "arr_1"})}) == "2 1 3");
}

TEST_CASE_METHOD(Files, "a checkpoint's paths find the leaves of a parameter") {
  const Signature model = scalars({"params.dense.b", "params.dense.w", "x"});
  CHECK(match(model, {bundle("a.safetensors", {"dense.w", "dense.b"}), "i32=9"}) == "2 1 9");
  CHECK(match(model, {bundle("a.npz", {"params/dense/w", "dense/b", "x"})}) == "2 1 3");
  CHECK(match(model, {bundle("a.npz", {"x", "['dense']['w']", "params['dense'].b"})}) == "3 2 1");
  CHECK(match(scalars({"p.x", "x"}), {bundle("a.npz", {"x", "p.x"})}) == "2 1");
  CHECK(match(model, {bundle("a.npz", {"w", "b", "x"})}) == "2 1 3");
  CHECK_ERROR(match(model, {bundle("a.npz", {"other.w", "other.b", "x"})}), invalid_argument,
              "no argument is named 'other.w', 'other.b'");
  CHECK_ERROR(match(model, {bundle("a.npz", {"dense/w", "dense.w", "x"})}), invalid_argument,
              "argument 1 (params.dense.w) is given twice");
  CHECK_ERROR(match(scalars({"p.w", "q.w"}), {bundle("a.npz", {"w"}), "i32=9"}), invalid_argument,
              "ambiguous: 'w' could be 'p.w' or 'q.w'");
}

TEST_CASE_METHOD(Files, "a bundle's order is its numbering") {
  CHECK(match(unnamed, {bundle("a.npz", {"arr_1", "step", "arr_0"}), "i32=9"}) == "3 1 9");
  CHECK(match(unnamed, {bundle("a.gguf", {"arg2", "arg0", "arg1"})}) == "2 3 1");
  CHECK(match(unnamed, {bundle("a.npz", {"1", "2", "0"})}) == "3 1 2");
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
  signature.arguments[1].spec.dtype = bool_;
  CHECK_ERROR(read_inputs(signature, words), invalid_argument,
              "argument 1: expected bool[3], given 'b' i64[3]");
}

TEST_CASE_METHOD(Files, "a file's stem is a name") {
  const std::string w = single("w.npy", "i32=1"), b = single("b.npy", "i32=2");
  CHECK(match(scalars({"b", "w"}), {w, b}) == "2 1");
  CHECK(match(scalars({"p.b", "p.w"}), {w, b}) == "2 1");
  CHECK(match(scalars({"v.dense.b", "v.dense.w"}), {w, b}) == "2 1");
  CHECK(match(scalars({"v.p.dense.b", "v.p.dense.w"}), {bundle("v.npz", {"dense/w", "dense/b"})}) ==
        "2 1");
  CHECK(match(scalars({"p.b", "p.w"}), {single("p.w.npz", "i32=1"), "i32=2"}) == "2 1");
  CHECK(match(scalars({"p.w", "w"}), {w, "i32=9"}) == "9 1");
  CHECK(match(scalars({"p.b", "p.w"}), {"b=" + w, "w=" + b}) == "1 2");
  CHECK(match(scalars({"q.w", "p.w"}),
              {bundle("p.npz", {"w", "step"}), bundle("q.npz", {"step", "w"})}) == "2 1");
  CHECK_ERROR(match(scalars({"p.w", "q.w"}), {"w=" + w, "i32=9"}), invalid_argument,
              "'w' could be 'p.w' or 'q.w'");
  CHECK_ERROR(match(scalars({"p.w", "x"}), {"p.w=i32=3", "w=" + w}), invalid_argument,
              "argument 0 (p.w) is given twice");
  CHECK_ERROR(match(scalars({"p.w", "x"}), {bundle("a.npz", {"w", "step"}), w}), invalid_argument,
              "w.npy: ambiguous: argument 0 (p.w) is given twice");
}

TEST_CASE_METHOD(Files, "files whose stems decide nothing go in order") {
  const std::string w = single("w.npy", "i32=1"), b = single("b.npy", "i32=2");
  CHECK(match(scalars({"", ""}), {w, b}) == "1 2");
  CHECK(match(scalars({"x", "y"}), {single("arg1.npy", "i32=1"), single("arg0.npy", "i32=2")}) ==
        "1 2");
  CHECK(match(scalars({"args.0", "args.1"}),
              {single("1.npy", "i32=1"), single("2.npy", "i32=2")}) == "1 2");
  CHECK(match(scalars({"", ""}), {bundle("a.npz", {"z"}), saved("b.npz", {{"a", "i32=5"}})}) ==
        "1 5");

  const std::string other_w = single("t/w.npy", "i32=3"), other_b = single("t/b.npy", "i32=4");
  CHECK(match(scalars({"v", "w"}), {w, other_w}) == "1 3");
  CHECK(match(scalars({"p.w", "q.w"}), {w, other_w}) == "1 3");
  const Signature with_tangents = scalars({"b", "w", "", ""});
  CHECK(match(with_tangents, {b, w, other_b, other_w}) == "2 1 4 3");
  CHECK(match(with_tangents, {bundle("a.npz", {"w", "b"}), other_b, other_w}) == "2 1 4 3");
  CHECK_ERROR(match(with_tangents, {w, b, other_w, other_b}), invalid_argument,
              "by its name the file is argument 1 (w), but by its position argument 0 (b)");
}

TEST_CASE("an argument may have the name of a narrow integer") {
  CHECK(match({{{"u2", spec(i32)}, {"x", spec(DType::i4)}}}, {"u2=i32=5", "i4=-3"}) == "5 -3");
}

TEST_CASE("entries that no argument uses may be of any type") {
  const Spec w = spec(f32, {2, 3}), b = spec(i32, {3});
  const std::string values = "[0, 1, 100] [[0, 1, 2],\n [3, 4, 5]]";
  for (const std::string name : {"extras.npz", "extras.safetensors", "extras.gguf"}) {
    const std::string file = test::data_file(name);
    CHECK(match({{{"p.b", b}, {"p.w", w}}}, {file}) == values);
    CHECK(match({{{"", b}, {"", w}}}, {file}) == values);
    CHECK_ERROR(match({{{"p.small", w}}}, {file}), file_error,
                name + ": argument 0 (p.small): array 'small': ");
    CHECK_ERROR(match({{{"", spec(f32, {7})}}}, {file}), invalid_argument, " is not supported");
    CHECK_ERROR(read_arrays(file), file_error, name + ": array '");
  }
}

TEST_CASE_METHOD(Files, "a checkpoint serves a program that names only some arguments") {
  const Spec three = spec(i32, {3});
  const Signature signature{{{"p.w", spec(i32)}, {"", three}, {"x", spec(i32)}, {"", spec(i32)}}};
  const std::string file =
      saved("a.npz", {{"step", "i64=7"}, {"w", "i32=1"}, {"idle", "3xi32=2"}, {"m", "2xi32=0"}});
  CHECK(match(signature, {file, "3xi32=5", "i32=3", "i32=4"}) == "1 [5, 5, 5] 3 4");
  // The arguments without names may be tangents, for which a step count must not stand in.
  CHECK_ERROR(match(signature, {file, "x=i32=3", "3xi32=5"}), invalid_argument,
              "no --input for argument 3");
  // An entry never goes to an argument of another name.
  CHECK_ERROR(match(signature, {"w=i32=1", saved("b.npz", {{"idle", "3xi32=2"}, {"n", "i32=0"}})}),
              invalid_argument, "no --input for argument 2 (x)");
}

TEST_CASE_METHOD(Files, "symbols and conversions count in what fits") {
  const Signature product{
      {{"", spec(i8, {"n"})}, {"", spec(i8, {"n", "m"})}, {"", spec(i8, {"m"})}}};
  CHECK(match(product, {saved("a.npz", {{"u", "2xi8=1"}, {"a", "1x2xi8=2"}, {"v", "1xi8=3"}})}) ==
        "[3] [[2, 2]] [1, 1]");
  CHECK_ERROR(
      match(product, {saved("a.npz", {{"u", "3xi8=1"}, {"a", "1x2xi8=2"}, {"v", "1xi8=3"}})}),
      shape_mismatch, "here, but");

  const std::string file = saved("a.npz", {{"steps", "i64=3"}, {"rate", "f64=0.5"}});
  CHECK(match({{{"", spec(f32)}, {"", spec(i32)}}}, {file}) == "0.5 3");
  CHECK_ERROR(match({{{"", spec(f32)}}}, {file}), invalid_argument, "any of 'steps', 'rate'");
}

TEST_CASE_METHOD(Files, "a search with too many choices gives up") {
  Signature signature;
  std::vector<std::pair<std::string, std::string>> entries;
  for (int i = 1; i <= 20; ++i) {
    signature.arguments.push_back({"", spec(i8, {Dim::symbol(fmt::format("n{}", i))})});
    entries.emplace_back(fmt::format("v{}", i), fmt::format("{}xi8=0", i));
  }
  signature.arguments.back().spec.dtype = bool_;
  CHECK_ERROR(match(signature, {saved("a.npz", entries)}), invalid_argument, "too many ways");
}

TEST_CASE_METHOD(Files, "ambiguous matches are refused") {
  for (const char* file : {"a.npz", "a.safetensors", "a.gguf"}) {
    CHECK_ERROR(match(scalars({"", ""}), {bundle(file, {"w", "b"})}), invalid_argument,
                "argument 0 of type i32[] could be any of 'w', 'b'; name the file's arrays arr_0");
    CHECK_ERROR(match(scalars({"", ""}), {bundle(file, {"p", "q"})}), invalid_argument,
                "as_text(debug_info=True)");
    CHECK_ERROR(match(scalars({"", "w", ""}), {bundle(file, {"w", "p", "q"})}), invalid_argument,
                "no --input for argument 0");
    CHECK_ERROR(match(scalars({""}), {bundle(file, {"w", "step"})}), invalid_argument, "ambiguous");
  }
  std::vector<std::string> layers;
  while (layers.size() < 11) layers.push_back(fmt::format("layer{}", layers.size()));
  CHECK_ERROR(match(scalars(std::vector<std::string>(11)), {bundle("a.safetensors", layers)}),
              invalid_argument, "ambiguous");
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
