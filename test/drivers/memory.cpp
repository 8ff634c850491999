// The allocator, transfers, and the commands that need no kernel.
#include "gpus.h"
#include "src/gpu/device.h"

#include <catch2/catch.hpp>

#include <cstring>

namespace top::test {
namespace {

using stand_in::Call;

gpu::GpuDevice& gpu_of(Device device) { return static_cast<gpu::GpuDevice&>(device.driver()); }

Buffer noise(std::int64_t bytes) {
  const Buffer buffer = Buffer::allocate(spec(u8, {bytes}));
  std::mt19937_64 random(bytes);
  for (std::int64_t i = 0; i < bytes; i += 8) {
    const std::uint64_t bits = random();
    std::memcpy(buffer.data() + i, &bits, std::min<std::int64_t>(8, bytes - i));
  }
  return buffer;
}

bool same_bytes(const Buffer& a, const Buffer& b) {
  return a.byte_size() == b.byte_size() && std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

// CTest expects this one to make the validation layers speak, so that their silence means
// something.
TEST_CASE("a copy overlaps itself", "[.invalid]") {
  const Buffer array = noise(16).to("vulkan");
  gpu::GpuDevice& gpu = gpu_of("vulkan");
  gpu::Batch batch(gpu.properties());
  batch.copy(array.memory()->address, array.memory()->address + 4, 8);
  gpu.submit(batch);
}

TEST_CASE("blocks never overlap, and join again when they are free") {
  constexpr std::size_t segment = 1 << 20, unit = gpu::Pool::alignment;
  gpu::Pool pool;
  std::mt19937 random(0); // NOLINT(bugprone-random-generator-seed)
  std::map<gpu::Address, std::size_t> live;
  gpu::Address next_segment = segment; // They touch, and must still stay apart.
  for (int step = 0; step < 5000; ++step) {
    if (!live.empty() && random() % 100 < 48) {
      const auto block = std::next(live.begin(), random() % live.size());
      pool.give_back(block->first);
      live.erase(block);
      continue;
    }
    const std::size_t bytes = unit * (1 + random() % 1000);
    std::optional<gpu::Region> region = pool.take(bytes);
    if (!region)
      region =
          pool.add({std::exchange(next_segment, next_segment + segment), nullptr, segment}, bytes);
    const gpu::Address start = region->address;
    const auto after = live.lower_bound(start);
    REQUIRE((start % unit == 0 && start / segment == (start + bytes - 1) / segment));
    REQUIRE((after == live.end() || start + bytes <= after->first));
    REQUIRE((after == live.begin() || std::prev(after)->first + std::prev(after)->second <= start));
    live[start] = bytes;
  }
  for (const auto& [start, bytes] : live) pool.give_back(start);
  CHECK(pool.remove_idle().size() == next_segment / segment - 1);
  CHECK(pool.reserved_bytes() == 0);
}

TEST_CASE("arrays go to each memory space and back") {
  for (const std::int64_t bytes : {0, 1, 1001, 21'000'003}) {
    const Buffer original = noise(bytes);
    for (const Device device : devices({"cuda", "rocm:1", "vulkan"})) {
      for (const MemorySpace space :
           {MemorySpace::gpu, MemorySpace::pinned, MemorySpace::managed}) {
        CAPTURE(bytes, device, space);
        const Buffer there = original.to(device, space);
        CHECK(there.memory()->address % 256 == 0);
        CHECK((there.memory()->host == nullptr) == (space == MemorySpace::gpu));
        CHECK(same_bytes(there.to({}), original));
      }
    }
  }
}

TEST_CASE("freed memory is used again without the driver") {
  for (const Device device : devices({"cuda", "rocm"})) {
    const auto churn = [&] {
      for (const std::int64_t bytes : {100, 5'000'000, 40'000'000})
        Buffer::allocate(spec(u8, {bytes}), device, MemorySpace::gpu);
    };
    churn();
    const int calls = machine_of(device).calls(Call::any);
    churn();
    CHECK(machine_of(device).calls(Call::any) == calls);
  }
}

TEST_CASE("pinned memory is not given out while work still reads it") {
  for (const Device device : devices({"cuda", "rocm", "vulkan"})) {
    const auto f = jit(centred, {.device = device});
    const Array x = whole(spec(f32, {70, 50}));
    const Array y = f(x.to(device, MemorySpace::pinned));
    const Array other = whole(x.spec(), 2).to(device, MemorySpace::pinned);
    CHECK(difference(y, interpreted_centred(x)) == "");
  }
}

TEST_CASE("copies, clears and writes take any alignment, also when they are replayed") {
  for (const Device device : devices({"cuda", "rocm", "vulkan"})) {
    gpu::GpuDevice& gpu = gpu_of(device);
    const Buffer expected = noise(400), there = expected.to(device), written = noise(9);
    const gpu::Address start = there.memory()->address;
    for (int repeat = 0; repeat < 5; ++repeat) {
      gpu.upload(*there.memory(), noise(400).data(), 400);
      gpu::Batch batch(gpu.properties());
      for (std::size_t i = 0; i < 10; ++i) {
        const std::size_t at = 37 * i;
        batch.clear(start + at, i);
        batch.write(start + at + 11, written.data(), i);
        batch.copy(start + at + 25, start + at + 8, i);
        std::memset(expected.data() + at, 0, i);
        std::memcpy(expected.data() + at + 11, written.data(), i);
        std::memcpy(expected.data() + at + 25, expected.data() + at + 8, i);
      }
      gpu.submit(batch);
      CAPTURE(device, repeat);
      CHECK(same_bytes(there.to({}), expected));
    }
  }
}

TEST_CASE("the vendor's library multiplies row-major matrices, transposed or not") {
  const auto f =
      jit([](const Array& a, const Array& b) { return matmul(a, b); }, {.device = "interp"});
  for (const DType dtype : {f16, bf16, f32, f64}) {
    const Array a = whole(spec(dtype, {2, 3, 5})), b = whole(spec(dtype, {2, 5, 7}), 2);
    const Array expected = f(a, b);
    for (const Device device : devices({"cuda", "rocm"})) {
      gpu::GpuDevice& gpu = gpu_of(device);
      REQUIRE(gpu.can_multiply(dtype));
      for (const int transposed : {0, 1, 2, 3}) {
        const auto stored = [&](const Array& x, int bit) {
          return ((transposed & bit) != 0 ? transpose(x, {0, 2, 1}) : x).buffer().to(device);
        };
        const Buffer lhs = stored(a, 1), rhs = stored(b, 2);
        const Buffer result = Buffer::allocate(expected.spec(), device, MemorySpace::gpu);
        const auto address = [](const Buffer& x) { return gpu::pointer_to(x.memory()->address); };
        gpu::Batch batch(gpu.properties());
        batch.multiply({static_cast<std::int64_t>(dtype), 2, 3, 7, 5, transposed & 1,
                        transposed >> 1, address(lhs), address(rhs), address(result)});
        gpu.submit(batch);
        CAPTURE(dtype, device, transposed);
        CHECK(difference(Array(result), expected) == "");
      }
    }
  }
  for (const Device device : devices({"cuda:1", "rocm:1", "vulkan"}))
    CHECK_FALSE(gpu_of(device).can_multiply(f32));
}

} // namespace
} // namespace top::test
