/// @file
/// Making arrays.
#pragma once

#include <top/array.h>

#include <iterator>
#include <type_traits>

namespace top {

namespace detail {
/// A `Where` that the empty shape `{}` cannot be taken for.
struct Here : Where {
  Here(Where where) : Where(where) {}
};

/// Memory for `count` elements, which must be as many as `shape` has. No `shape` means a vector.
Buffer allocate_for(DType dtype, std::size_t count, const Shape* shape, Where where);
void check_row(std::size_t size, Dim first, Where where);
Array scalar(DType dtype, const void* value);
Array arange(double start, double stop, double step, DType dtype, Where where);
Array arange(Dim start, Dim stop, std::int64_t step, DType dtype, Where where);

template <class Range>
using ElementOf = std::iter_value_t<decltype(std::begin(std::declval<Range&>()))>;

template <class Range>
Array copy_range(Range& range, const Shape* shape, Where where) {
  using T = ElementOf<Range>;
  const auto count = static_cast<std::size_t>(std::ranges::distance(range));
  Buffer buffer = allocate_for(dtype_of<T>, count, shape, where);
  T* next = reinterpret_cast<T*>(buffer.data());
  for (const T element : range) *next++ = element;
  return Array(std::move(buffer));
}
} // namespace detail

/// A copy of some elements, as a vector or in row-major order. The C++ type sets the dtype. @{
template <class Range>
  requires Element<detail::ElementOf<Range>>
Array array(Range&& range, detail::Here where = Where::current()) {
  return detail::copy_range(range, nullptr, where);
}
template <class Range>
  requires Element<detail::ElementOf<Range>>
Array array(Range&& range, const Shape& shape, Where where = Where::current()) {
  return detail::copy_range(range, &shape, where);
}
template <Element T>
Array array(std::initializer_list<T> elements, detail::Here where = Where::current()) {
  return detail::copy_range(elements, nullptr, where);
}
template <Element T>
Array array(std::initializer_list<T> elements, const Shape& shape, Where where = Where::current()) {
  return detail::copy_range(elements, &shape, where);
}
/// @}
/// A matrix, row by row.
template <Element T>
  requires std::is_arithmetic_v<T>
Array array(std::initializer_list<std::initializer_list<T>> rows,
            detail::Here where = Where::current()) {
  Shape shape{rows.size()};
  std::vector<T> elements;
  for (const std::initializer_list<T> row : rows) {
    if (shape.size() == 1) shape.emplace_back(row.size());
    detail::check_row(row.size(), shape[1], where);
    elements.insert(elements.end(), row);
  }
  return detail::copy_range(elements, &shape, where);
}

/// An array of rank 0. The C++ type sets the dtype, which is not weak.
template <Element T>
Array scalar(T value) {
  return detail::scalar(dtype_of<T>, &value);
}

/// An array of zeros, which are `false` for `bool_`.
Array zeros(const Shape& shape, DType dtype = f32, Where where = Where::current());
/// An array of ones, which are `true` for `bool_`.
Array ones(const Shape& shape, DType dtype = f32, Where where = Where::current());
/// `value`, broadcast. Without a dtype, the type of `value` sets it. @{
Array full(const Shape& shape, const Operand& value);
Array full(const Shape& shape, const Operand& value, DType dtype);
template <Element T>
Array full(const Shape& shape, T value, Where where = Where::current()) {
  return full(shape, Operand(value, where), dtype_of<T>);
}
/// @}
/// A filled array with the shape and dtype of `x`, on the same device. @{
Array zeros_like(const Operand& x);
Array ones_like(const Operand& x);
Array full_like(const Operand& x, const Operand& value);
/// @}

/// The identity matrix.
Array eye(Dim size, DType dtype = f32, Where where = Where::current());
/// Ones on a diagonal that lies `offset` above the main one.
Array eye(Dim rows, Dim columns, std::int64_t offset = 0, DType dtype = f32,
          Where where = Where::current());
/// A rectangular matrix with ones on its main diagonal.
Array eye(Dim rows, Dim columns, DType dtype, Where where = Where::current());

/// An array in which each element is its own index along `axis`.
Array iota(DType dtype, const Shape& shape, std::int64_t axis = 0, Where where = Where::current());

/// `start`, `start + step` and so on, short of `stop`. The arguments' common type sets the dtype.
template <class Start, class Stop, class Step = Start>
  requires(std::is_arithmetic_v<Start> && std::is_arithmetic_v<Stop> && std::is_arithmetic_v<Step>)
Array arange(Start start, Stop stop, Step step = 1,
             DType dtype = dtype_of<std::common_type_t<Start, Stop, Step>>,
             Where where = Where::current()) {
  if constexpr (std::integral<std::common_type_t<Start, Stop, Step>>) {
    return detail::arange(Dim(start), Dim(stop), static_cast<std::int64_t>(step), dtype, where);
  } else {
    return detail::arange(static_cast<double>(start), static_cast<double>(stop),
                          static_cast<double>(step), dtype, where);
  }
}
/// In steps of 1. Throws if an integer `dtype` cannot hold the values.
template <class Start, class Stop>
  requires(std::is_arithmetic_v<Start> && std::is_arithmetic_v<Stop>)
Array arange(Start start, Stop stop, DType dtype, Where where = Where::current()) {
  return arange(start, stop, 1, dtype, where);
}
/// From 0 in steps of 1, short of `stop`.
template <class Stop>
  requires std::is_arithmetic_v<Stop>
Array arange(Stop stop, DType dtype = dtype_of<Stop>, Where where = Where::current()) {
  return arange(Stop(0), stop, Stop(1), dtype, where);
}
/// The same for a size, which may be symbolic.
inline Array arange(Dim stop, DType dtype = i64, Where where = Where::current()) {
  return detail::arange(Dim(0), stop, 1, dtype, where);
}

/// `count` evenly spaced values, along a new first axis. Integer ends give f64. Without `endpoint`,
/// they stop one step short of `stop`.
Array linspace(const Operand& start, const Operand& stop, Dim count = 50, bool endpoint = true);
/// The same, including `stop`, converted to `dtype`.
Array linspace(const Operand& start, const Operand& stop, Dim count, DType dtype);

/// The primitive that holds a concrete array as part of the program.
Array constant(const Operand& value);

} // namespace top
