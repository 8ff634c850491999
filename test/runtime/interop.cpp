#include "helpers.h"

#include <Eigen/Core>

using namespace top;
using test::describe;

namespace {

template <class T>
concept Borrowable = requires(T&& source) { borrow(std::forward<T>(source)); };

// What a temporary owns would be gone before the buffer is used.
static_assert(Borrowable<std::vector<int>&> && !Borrowable<std::vector<int>>);
static_assert(Borrowable<Eigen::MatrixXd&> && !Borrowable<Eigen::MatrixXd>);
static_assert(Borrowable<std::span<const float>>);

std::vector<double> elements(const Buffer& buffer) {
  return {buffer.elements<double>().begin(), buffer.elements<double>().end()};
}

} // namespace

TEST_CASE("pointers and spans are borrowed") {
  const std::vector<std::int32_t> numbers{1, 2, 3, 4, 5, 6};
  CHECK(static_cast<const void*>(borrow(numbers).data()) == numbers.data());
  CHECK(describe(borrow(std::span(numbers).subspan(4))) == "i32[2] [5, 6]");
  CHECK(borrow(numbers.data(), {3, 2}).spec() == spec(i32, {3, 2}));
  CHECK(!borrow(numbers).is_unique());
  CHECK_ERROR(borrow(numbers, {4, 2}), shape_mismatch, "6 elements are no i32[4,2]");
}

TEST_CASE("strided elements are converted or refused") {
  const std::vector<double> numbers{0, 1, 2, 3, 4, 5, 6, 7};
  const auto take = [&](Shape shape, int first, std::vector<std::int64_t> strides, Copy copy) {
    return elements(borrow({f64, std::move(shape)}, &numbers[first], strides, copy));
  };
  using List = std::vector<double>;
  CHECK(take({2, 2, 2}, 0, {1, 4, 2}, Copy::if_needed) == List{0, 2, 4, 6, 1, 3, 5, 7});
  CHECK(take({3}, 7, {-3}, Copy::if_needed) == List{7, 4, 1});
  CHECK(take({2, 2}, 1, {0, 1}, Copy::if_needed) == List{1, 2, 1, 2});
  CHECK(take({1, 2}, 1, {99, 1}, Copy::never) == List{1, 2});
  CHECK(take({0, 2}, 0, {5, 7}, Copy::never).empty());
  CHECK_ERROR(take({2, 2}, 0, {1, 2}, Copy::never), stride_error, "f64[2,2] with strides [1,2]");
  CHECK_ERROR(take({2, 2}, 0, {1}, Copy::always), stride_error, "needs 2 strides");
  CHECK_ERROR(take({2}, 0, {INT64_MAX}, Copy::always), stride_error, "overflow");
}

TEST_CASE("Eigen's matrices keep their meaning") {
  Eigen::MatrixXd columns(2, 3);
  columns << 1, 2, 3, 4, 5, 6;
  const Eigen::Matrix<double, 2, 3, Eigen::RowMajor> rows = columns;
  using List = std::vector<double>;
  CHECK(static_cast<const void*>(borrow(rows).data()) == rows.data());
  CHECK_ERROR(borrow(columns), stride_error, "Copy::if_needed");
  CHECK(describe(borrow(columns, Copy::if_needed)) == describe(borrow(rows)));
  CHECK(borrow(columns.transpose()).spec() == spec(f64, {3, 2}));
  CHECK(elements(borrow(columns.col(1))) == List{2, 5});
  CHECK(elements(borrow(columns.row(1), Copy::if_needed)) == List{4, 5, 6});
  CHECK(elements(borrow(rows.col(2), Copy::if_needed)) == List{3, 6});
  CHECK(elements(borrow(rows.block(0, 1, 2, 2), Copy::if_needed)) == List{2, 3, 5, 6});
}

TEST_CASE("a DLPack tensor shares its memory, and frees it once") {
  const double numbers[] = {1, 2, 3};
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> alive = owner;
  DLManagedTensor* old = to_dlpack(Buffer::borrow(spec(f64, {3}), numbers, std::move(owner)));
  Buffer back = from_dlpack(to_dlpack_versioned(from_dlpack(old)));
  CHECK(static_cast<const void*>(back.data()) == numbers);
  CHECK(!alive.expired());
  back = {};
  CHECK(alive.expired());
  for (const DType dtype : {bool_, u8, i16, f16, bf16, c64, c128})
    CHECK(from_dlpack(to_dlpack(Buffer::zeros(spec(dtype, {0, 2})))).spec() == spec(dtype, {0, 2}));
  CHECK_ERROR(from_dlpack(static_cast<DLManagedTensor*>(nullptr)), invalid_argument, "null");
}

TEST_CASE("memory spaces have DLPack's device types") {
  CHECK(dlpack_device_type({}, MemorySpace::main) == 1);
  CHECK(dlpack_device_type("cuda:1", MemorySpace::gpu) == 2);
  CHECK(dlpack_device_type("cuda", MemorySpace::pinned) == 3);
  CHECK(dlpack_device_type("cuda", MemorySpace::managed) == 13);
  CHECK(dlpack_device_type("vulkan", MemorySpace::gpu) == 7);
  CHECK(dlpack_device_type("rocm", MemorySpace::gpu) == 10);
  CHECK(dlpack_device_type("rocm", MemorySpace::pinned) == 11);
}
