#include "helpers.h"

#include <algorithm>
#include <thread>

using namespace top;

TEST_CASE("every half-precision value survives, and ties round to even") {
  for (const DType type : {f16, bf16}) {
    int wrong = 0;
    for (std::uint16_t bits = 0; std::isfinite(half_to_float(type, bits + 1)); ++bits) {
      const double value = half_to_float(type, bits);
      const double tie = (value + half_to_float(type, bits + 1)) / 2;
      wrong += half_from_double(type, value) != bits;
      wrong += half_from_double(type, -value) != (bits | 0x8000);
      wrong += half_from_double(type, tie) != bits + bits % 2;
      wrong += half_from_double(type, std::nextafter(tie, 0.0)) != bits;
      wrong += half_from_double(type, std::nextafter(tie, HUGE_VAL)) != bits + 1;
    }
    CHECK(wrong == 0);
    CHECK(std::isnan(half_to_float(type, half_from_double(type, NAN))));
    CHECK(half_to_float(type, half_from_double(type, -HUGE_VAL)) == -HUGE_VALF);
  }
  CHECK(half_to_float(f16, 1) == 0x1p-24F);
  CHECK(half_to_float(f16, 0x3c00) == 1);
  CHECK(half_from_double(f16, 65519) == 0x7bff);
  CHECK(half_from_double(f16, 65520) == 0x7c00);
}

TEST_CASE("buffers of every size are aligned, and large ones are recycled") {
  for (const int size : {0, 1, 100, 8192, 8193, 1 << 20, (5 << 20) + 1}) {
    Buffer buffer = Buffer::zeros(spec(u8, {size}));
    const std::byte* data = buffer.data();
    CHECK(reinterpret_cast<std::uintptr_t>(data) % 64 == 0);
    CHECK(buffer.size() == size);
    if (size <= 8192) continue;
    buffer.data()[size - 1] = std::byte{1};
    buffer = {};
    buffer = Buffer::zeros(spec(u8, {size}));
    CHECK(buffer.data() == data);
    CHECK(buffer.data()[size - 1] == std::byte{0});
  }
}

TEST_CASE("small buffers stay apart, whichever thread frees them and whenever") {
  constexpr int sizes = 500;
  const auto refill = [](std::vector<Buffer>& buffers, int first) {
    buffers.resize(sizes);
    for (int i = 0; i < sizes; ++i) {
      buffers[i] = Buffer::allocate(spec(u8, {(first + i) % sizes}));
      std::ranges::fill(buffers[i].elements<std::uint8_t>(), i % 256);
    }
  };
  const auto wrong_bytes = [](const std::vector<Buffer>& buffers) {
    std::int64_t wrong = 0;
    for (int i = 0; i < sizes; ++i)
      wrong += buffers[i].size() - std::ranges::count(buffers[i].elements<std::uint8_t>(), i % 256);
    return wrong;
  };

  std::vector<Buffer> buffers;
  for (int round = 0; round < 8; ++round) {
    refill(buffers, 37 * round);
    CHECK(wrong_bytes(buffers) == 0);
    std::thread([&] {
      // Made before the thread's first buffer, so destroyed after what the runtime keeps for it.
      thread_local std::shared_ptr<void> at_exit;
      at_exit = {nullptr, [&](void*) { refill(buffers, 53 * round); }};
      refill(buffers, 11 * round);
    }).join();
    CHECK(wrong_bytes(buffers) == 0);
  }
}

TEST_CASE("impossible buffers are errors") {
  CHECK_ERROR(Buffer::allocate(spec(f32, {1LL << 40, 1LL << 40})), out_of_memory, "overflows");
  CHECK_ERROR(Buffer::allocate(spec(f32, {1LL << 50})), out_of_memory, "f32[1125899906842624]");
  CHECK_ERROR(Buffer::allocate(spec(f32, {"n"})), invalid_argument, "symbolic");
  CHECK_ERROR(Buffer::allocate(spec(f32, {-1, -1})), invalid_argument, "negative");
  CHECK_ERROR(Buffer().spec(), invalid_argument, "null");
  CHECK(Buffer::allocate(spec(f32, {1LL << 40, 1LL << 40, 0})).size() == 0);
}

TEST_CASE("a borrowed buffer keeps its owner") {
  auto owner = std::make_shared<double>(2.5);
  const std::weak_ptr watcher = owner;
  CHECK_ERROR(Buffer::borrow(spec(i16), reinterpret_cast<char*>(owner.get()) + 1, owner),
              invalid_argument, "aligned");
  Buffer buffer = Buffer::borrow(spec(f64), owner.get(), owner);
  owner.reset();
  CHECK(buffer.elements<double>()[0] == 2.5);
  CHECK_FALSE(watcher.expired());
  buffer = {};
  CHECK(watcher.expired());
}

TEST_CASE("buffers as text") {
  const auto text = [](const char* literal) { return to_string(parse_literal(literal)); };
  CHECK(text("2x2xi32=1,-20,3,4") == "[[  1, -20],\n [  3,   4]]");
  CHECK(text("2x1x1xu8=1,2") == "[[[1]],\n\n [[2]]]");
  CHECK(text("4xf32=0.1,-0,-nan,-inf") == "[0.1, -0, nan, -inf]");
  CHECK(text("2xbf16=0.1,1e30") == "[0.1, 1e+30]");
  CHECK(text("3xf8e5m2=0.3,-inf,57344") == "[0.3125, -inf, 57344]");
  CHECK(text("2xi2=-2,1") == "[-2, 1]");
  CHECK_ERROR(text("u4=16"), invalid_argument, "out of the range of u4");
  CHECK_ERROR(text("f4e2m1fn=7"), invalid_argument, "out of the range of f4e2m1fn");
  CHECK(text("3xc64=1e-3-2j,2j,1e+1") == "[0.001-2j, 0+2j, 10+0j]");
  CHECK(text("1001xi8=7") == "[7, 7, 7, ..., 7, 7, 7]");
  CHECK(text("3x0xf32=") == "[]");
  CHECK(text("bool=1") == "true");
}

namespace {

/// Binds arguments of the `given` shapes to parameters of the `wanted` ones.
Bindings bind_shapes(const std::vector<Shape>& wanted, const std::vector<Shape>& given) {
  Signature signature;
  std::vector<Buffer> arguments;
  arguments.reserve(given.size());
  for (const Shape& shape : wanted) signature.arguments.push_back({"", spec(f32, shape)});
  for (const Shape& shape : given) arguments.push_back(Buffer::allocate(spec(f32, shape)));
  return {signature, arguments};
}

} // namespace

TEST_CASE("bindings solve for symbols in any order") {
  const Bindings bindings = bind_shapes({{"n*m", "m floordiv 2"}, {"2*n + 1"}}, {{15, 2}, {7}});
  CHECK(bindings.evaluate(spec(i8, {"n", "m", "max(n, m) mod 3"})) == spec(i8, {3, 5, 2}));
  CHECK(bind_shapes({{"n", "m"}}, {{4, 0}}).evaluate(Dim("n floordiv m")) == 0);
  CHECK_ERROR(bindings.evaluate(Dim("k")), invalid_argument, "no argument determines the size k");
}

TEST_CASE("a wrong argument is named") {
  CHECK_ERROR(bind_shapes({{"n"}, {"n"}}, {{4}, {5}}), shape_mismatch,
              "argument 1: expected f32[n], given f32[5]: n is 5 here, but 4 in argument 0");
  CHECK_ERROR(bind_shapes({{"n", "n + 1"}}, {{4, 4}}), shape_mismatch, "must be 5 with n = 4");
  CHECK_ERROR(bind_shapes({{"2*n + 1"}}, {{4}}), shape_mismatch,
              "no value of n makes 2*n + 1 equal 4");
  CHECK_ERROR(bind_shapes({{"n + 2"}}, {{1}}), shape_mismatch, "no value of n");
  CHECK_ERROR(bind_shapes({{"n*m"}}, {{6}}), shape_mismatch, "do not determine");
  CHECK_ERROR(bind_shapes({{3}}, {{4}}), shape_mismatch, "expected f32[3], given f32[4]");
  CHECK_ERROR(bind_shapes({{3}}, {{3, 1}}), rank_mismatch, "given f32[3,1]");
  CHECK_ERROR(bind_shapes({{3}}, {}), invalid_argument, "expected 1 argument, given 0");
  const Signature named{{{"x", spec(f32)}}};
  CHECK_ERROR(Bindings(named, std::vector{parse_literal("f64=1")}), dtype_mismatch,
              "argument 0 (x): expected f32[], given f64[]");
  CHECK_ERROR(Bindings(named, std::vector{Buffer()}), invalid_argument, "null");
}

TEST_CASE("elements are given only as their own type") {
  const Buffer floats = parse_literal("2xf32=1,2");
  CHECK(floats.elements<const float>()[1] == 2);
  CHECK_ERROR(floats.elements<double>(), dtype_mismatch, "cannot read f32[2] as f64");
  CHECK_ERROR(floats.elements<std::int32_t>(), dtype_mismatch, "as i32");
  CHECK_ERROR(floats.elements<std::byte>(), dtype_mismatch, "a type of size 1");
  CHECK(floats.view(spec(u32, {2})).elements<std::uint32_t>()[0] == 0x3f800000);

  struct Half {
    std::uint16_t bits;
  };
  CHECK(parse_literal("f16=1").elements<std::uint16_t>()[0] == 0x3c00);
  CHECK(parse_literal("bf16=1").elements<Half>()[0].bits == 0x3f80);
  CHECK_ERROR(parse_literal("32xq8_0=1").elements<std::int8_t>(), dtype_mismatch, "dequantize");
}
