// Compiled code on block types against the interpreter, on the CPU and on a GPU.
#include "op_batch.h"

#include <top/ir/program.h>
#include <top/ir/quantized.h>

#include <catch2/catch.hpp>

#include <cstring>

namespace top::test {
namespace {

using ir::Val;

const Dim n = "n";
constexpr std::array blockTypes{q8_0, q8_1, q4_0, q4_k, q6_k};

/// Blocks of any bytes, but with scales that keep the values near 1.
Data blocksOf(std::optional<uint8_t> fill = std::nullopt) {
  return [=](Random& random, const Spec& spec) {
    const Buffer blocks = Buffer::allocate(spec);
    for (std::byte& byte : std::span(blocks.data(), blocks.byte_size()))
      byte = static_cast<std::byte>(fill.value_or(random.bits()));
    const std::map<DType, double> largest{
        {q8_0, 128}, {q8_1, 128}, {q4_0, 8}, {q4_k, 1024}, {q6_k, 4096}};
    for (size_t at = 0; at < blocks.byte_size(); at += itemsize(spec.dtype))
      for (size_t half = 0; half < (spec.dtype == q4_k ? 2U : 1U); ++half) {
        const uint16_t scale = half_from_double(f16, random.real(-1, 1) / largest.at(spec.dtype));
        std::memcpy(blocks.data() + at + (spec.dtype == q6_k ? 208 : 2 * half), &scale, 2);
      }
    return blocks;
  };
}

void checkEverywhere(OpBatch& b, llvm::ArrayRef<int64_t> sizes) {
#ifdef __x86_64__
  // Without SSSE3, every product widens its bytes.
  const std::string where = GENERATE("native", "x86-64-v2", "x86-64", "gpu");
#else
  const std::string where = GENERATE("native", "gpu");
#endif
  CAPTURE(where);
  if (where == "gpu") return b.checkOnGpu(sizes);
  b.check(sizes, where);
}

TEST_CASE("quantize gives the interpreter's bytes") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  // Multiples of a half, or of 0.3 times that, make ties in both the levels and the extremes.
  const Data ties = [](Random& random, const Spec& spec) {
    const Buffer values = random_whole_buffer(random, spec, -16, 16);
    for (auto [i, value] : llvm::enumerate(values.elements<float>()))
      value *= (i / 32 % 3 == 0 ? 0.15F : 0.5F) * (i / 32 % 7 == 6 ? 0.0F : 1.0F);
    for (size_t i = 32; i < values.elements<float>().size(); i += 192)
      values.elements<float>()[i] = 127;
    return values;
  };
  const Data extremes = [](Random& random, const Spec& spec) {
    const Buffer values = random_buffer(random, spec);
    constexpr std::array edges{NAN, -NAN, INFINITY, -INFINITY, 3e38F, 1e7F, -70000.0F};
    for (size_t i = 0; i < values.elements<float>().size(); i += 45)
      values.elements<float>()[i] = edges.at(i % edges.size());
    return values;
  };
  ir::Values parts;
  for (const Data& data : {realData(-3, 3), realData(0, 1e-4), ties, extremes})
    parts.push_back(b.input(f32, {n, 64}, data));
  const Val x = b.barrier(b.concatenate(parts, 0));
  for (const DType dtype : {q8_0, q8_1, q4_0}) b.compare(ir::quantize(x, dtype));
  checkEverywhere(b, {0, 1, 60});
}

TEST_CASE("dequantize, alone and within other ops") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val places = b.input(i32, {5, 1}, wholeData(-1, 4));
  for (const DType dtype : blockTypes) {
    const Val blocks = b.input(dtype, {n, 512}, blocksOf());
    b.compare(ir::dequantize(blocks), OpBatch::exactly);
    if (dtype != q4_0 && dtype != q6_k) continue;
    const ir::Indexing rows{.window = {1}, .collapsed = {0}, .indexed = {0}};
    b.compare(b.gather(blocks, places, rows, {1, 512}));
    b.compare(
        b.pad(b.sliceAxis(ir::dequantize(blocks), 1, 7, 300, 3), b.scalar(f32, 9), {1, 2}, {0, 3}));
    b.compare(b.dot(b.input(f32, {6, n}), ir::dequantize(blocks), {{1}, {0}}), {.absolute = 1e-5});
  }
  checkEverywhere(b, {1, 5});
}

TEST_CASE("integer products of each type, for one row and for many") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  for (const DType dtype : blockTypes) {
    const Val x = b.input(dtype == q4_0 || dtype == q4_k ? q8_1 : q8_0, {n, 512}, blocksOf());
    // The second weights and inputs have the largest levels, whose sums must not saturate.
    const Val largest = b.input(x.dtype(), {1, 512}, blocksOf(0x80));
    const Val w = b.concatenate(ir::Values{b.input(dtype, {35, 512}, blocksOf()),
                                           b.input(dtype, {1, 512}, blocksOf(0xff)),
                                           b.input(dtype, {1, 512}, blocksOf(0x80))},
                                0);
    b.compare(ir::quantizedDot(b.concatenate(ir::Values{largest, x}, 0), w), {.absolute = 1e-4});
  }
  checkEverywhere(b, {0, 1, 2, 8});
}

TEST_CASE("integer products with tiles, batches, epilogues and symbolic sizes") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const auto product = [&](const Shape& input, const Shape& weights) {
    const Val x = ir::quantize(b.input(f32, input, realData(-1, 1)), q8_0);
    return ir::quantizedDot(x, b.input(q4_0, weights, blocksOf()));
  };
  const Tolerance rounding{.absolute = 1e-4};
  const Val tall = product({100 * n + 1, 32}, {150, 32});
  b.compare(tall * 2 + b.broadcast(b.input(f32, {150}), tall.shape(), {1}), rounding);
  b.compare(product({2, n, 3, 32}, {2, 9, 32}), rounding);
  b.compare(product({32}, {1, 32}) + 1, rounding);
  b.compare(product({9, 32 * n}, {n, 32 * n}), rounding);
  b.compare(product({1, 1088 * n}, {3, 1088 * n}), rounding);
  checkEverywhere(b, {0, 4});
}

TEST_CASE("a product is right where the sum in q8_1 overflows") {
  const auto context = ir::makeContext();
  OpBatch b(context.get());
  const Val x = ir::quantize(b.input(f32, {n, 256}, wholeData(2048, 2048)), q8_1);
  const Val storedSum = b.bitcast(b.sliceAxis(b.bitcast(x, u8), 1, 2, 4), f16);
  b.compare(b.convert(storedSum, f32));
  // An infinite or NaN result would not match the interpreter's, which is finite.
  for (const DType dtype : {q4_0, q4_k})
    b.compare(ir::quantizedDot(x, b.input(dtype, {3, 256}, blocksOf())), {.absolute = 0.1});
  checkEverywhere(b, {1, 9});
}

} // namespace
} // namespace top::test
