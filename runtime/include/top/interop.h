/// @file
/// Arrays in other people's memory: pointers, spans, Eigen matrices and DLPack tensors.
///
/// A borrowed array must stay alive and unchanged while its buffer is in use. `top::Array(buffer)`
/// shares a buffer, and `array.buffer()` gives one.
#pragma once

#include <top/buffer.h>

// From <dlpack/dlpack.h>, which only those who look inside a tensor need.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace top {

/// Whether elements may be copied rather than shared.
enum class Copy : std::uint8_t {
  never,     ///< Elements that are not dense and row-major are a `stride_error`.
  if_needed, ///< They are converted.
  always,
};

/// The array whose element `(i, j, ...)` is `i * strides[0] + j * strides[1] + ...` elements from
/// `data`. No strides mean row-major. `owner` is held for as long as `data` is used.
Buffer borrow(Spec spec, const void* data, std::span<const std::int64_t> strides,
              Copy copy = Copy::never, std::shared_ptr<const void> owner = nullptr);

/// Row-major elements.
template <Element T>
Buffer borrow(const T* data, Shape shape) {
  return Buffer::borrow({dtype_of<T>, std::move(shape)}, data, nullptr);
}

namespace detail {
Buffer borrow_elements(DType dtype, const void* data, std::size_t count, Shape shape);

template <class M>
concept EigenMatrix = requires(const M& matrix) {
  requires Element<typename M::Scalar>;
  matrix.data();
  matrix.rowStride();
  M::IsVectorAtCompileTime;
};

template <class R>
concept Contiguous = !EigenMatrix<R> && requires(const R& range) {
  requires std::contiguous_iterator<decltype(std::begin(range))>;
  requires Element<std::remove_cvref_t<decltype(*std::data(range))>>;
};
} // namespace detail

/// The elements of a span, a vector or an array. A temporary that owns them does not compile.
template <class Range>
  requires detail::Contiguous<std::remove_reference_t<Range>> && std::ranges::borrowed_range<Range>
Buffer borrow(Range&& range, Shape shape) {
  return detail::borrow_elements(dtype_of<std::remove_cvref_t<decltype(*std::data(range))>>,
                                 std::data(range), std::size(range), std::move(shape));
}
/// The same as a vector.
template <class Range>
  requires detail::Contiguous<std::remove_reference_t<Range>> && std::ranges::borrowed_range<Range>
Buffer borrow(Range&& range) {
  return borrow(range, {std::size(range)});
}

/// An Eigen matrix, or a block, map or transpose of one. A vector has rank 1. Eigen is
/// column-major unless told otherwise, which takes `Copy::if_needed`.
template <detail::EigenMatrix Matrix>
Buffer borrow(const Matrix& matrix, Copy copy = Copy::never) {
  constexpr DType dtype = dtype_of<typename Matrix::Scalar>;
  if constexpr (Matrix::IsVectorAtCompileTime != 0) {
    const std::int64_t strides[] = {matrix.rows() == 1 ? matrix.colStride() : matrix.rowStride()};
    return borrow({dtype, {matrix.size()}}, matrix.data(), strides, copy);
  } else {
    const std::int64_t strides[] = {matrix.rowStride(), matrix.colStride()};
    return borrow({dtype, {matrix.rows(), matrix.cols()}}, matrix.data(), strides, copy);
  }
}
/// Deleted, since the buffer would outlive a temporary matrix.
template <detail::EigenMatrix Matrix>
  requires std::same_as<std::remove_const_t<Matrix>, typename Matrix::PlainObject>
Buffer borrow(const Matrix&& temporary, Copy copy = Copy::never) = delete;

/// DLPack's `DLDeviceType` for memory of a device.
int dlpack_device_type(Device device, MemorySpace space);

/// Takes the tensor over, unless it throws. Tensors in a GPU's memory are never copied. @{
Buffer from_dlpack(DLManagedTensor* tensor, Copy copy = Copy::never);
Buffer from_dlpack(DLManagedTensorVersioned* tensor, Copy copy = Copy::never);
/// @}
/// A tensor that shares the buffer's memory until its deleter is called. Nobody may write to it,
/// which only the versioned form can say. Waits for the work that makes the buffer. @{
DLManagedTensor* to_dlpack(const Buffer& buffer);
DLManagedTensorVersioned* to_dlpack_versioned(const Buffer& buffer);
/// @}

} // namespace top
