/// @file
/// `Array`, and the types through which functions take arrays and indices.
#pragma once

#include <top/buffer.h>
#include <top/detail/number_traits.h>
#include <top/error.h>
#include <top/format.h>

#include <complex>
#include <initializer_list>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

namespace top {

/// The place of a call, for errors. Leave parameters of this type at their default.
using Where = std::source_location;

class Array;
class ArrayAt;
class Condition;
class Index;
class Operand;
class Scalar;
/// A list of arrays, such as the leaves of a tree or the results of a `Graph`.
using Arrays = std::vector<Array>;

namespace detail {
struct Access;
struct Tracer;
} // namespace detail

/// A cheap, immutable handle to an array. It is concrete, or it is traced: it stands for the
/// values that a function being staged will see. A default one is null, and throws on use.
class [[nodiscard]] Array {
public:
  /// A null array, to be assigned to later.
  Array() = default;
  /// Shares the buffer's memory.
  explicit Array(Buffer buffer) : buffer_(std::move(buffer)) {}
  /// A weakly typed scalar.
  template <Element T>
  Array(T value) : Array(dtype_of<T>, &value) {}
  /// The width of a C++ integer is rarely a choice, so it is an i64 if it fits one.
  template <Element T>
    requires(is_integer(dtype_of<T>))
  Array(T value) : Array(Integer{static_cast<std::uint64_t>(value), std::is_signed_v<T>}) {}
  /// Shares the other's elements, without copying them.
  Array(const Array& other);
  /// Leaves `other` null.
  Array(Array&& other) noexcept;
  /// Frees the elements if this is their last handle.
  ~Array();
  /// Rebinds this handle. Only variables can be assigned to, since `a[0] = b` would change a
  /// temporary: see `at`. @{
  Array& operator=(const Array& other) &;
  Array& operator=(Array&& other) & noexcept;
  /// @}

  /// True of an array that was never assigned, or was moved from.
  [[nodiscard]] bool is_null() const { return !buffer_ && !tracer_; }
  /// True of an array that stands for a value in a function being traced.
  [[nodiscard]] bool is_traced() const { return tracer_ != nullptr; }
  /// True of C++ scalars and of what is computed from them alone: their dtype yields to others'.
  [[nodiscard]] bool is_weak() const { return weak_; }

  /// The dtype and the shape, which a traced array has too.
  [[nodiscard]] const Spec& spec(Where where = Where::current()) const;
  /// The size along each axis. While tracing, sizes may be symbolic. @{
  [[nodiscard]] const Shape& shape(Where where = Where::current()) const& {
    return spec(where).shape;
  }
  [[nodiscard]] Shape shape(Where where = Where::current()) && { return spec(where).shape; }
  /// @}
  /// The size along one axis. A negative axis counts from the last.
  [[nodiscard]] Dim shape(std::int64_t axis, Where where = Where::current()) const&;
  /// The number of axes, which is 0 for a scalar.
  [[nodiscard]] std::size_t rank(Where where = Where::current()) const {
    return spec(where).rank();
  }
  /// The type of the elements.
  [[nodiscard]] DType dtype(Where where = Where::current()) const { return spec(where).dtype; }
  /// The number of elements.
  [[nodiscard]] Dim size(Where where = Where::current()) const;
  /// The device that holds the elements, or for a traced array that will.
  [[nodiscard]] Device device(Where where = Where::current()) const;
  /// Which of its device's memories holds the elements.
  [[nodiscard]] MemorySpace memory_space(Where where = Where::current()) const;

  /// The elements, still on their device: `item`, `to_vector` and printing fetch them from there.
  /// Reading throws for an array that depends on the arguments of a function being traced.
  [[nodiscard]] Buffer buffer(Where where = Where::current()) const;
  /// The one element, converted to `T`. Throws for an integer that a narrower `T` cannot hold.
  template <Element T>
  [[nodiscard]] T item(Where where = Where::current()) const {
    return *reinterpret_cast<const T*>(read(dtype_of<T>, true, where).data());
  }
  /// The elements in row-major order, converted to `T`.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector(Where where = Where::current()) const {
    const Buffer all = read(dtype_of<T>, false, where);
    const auto* first = reinterpret_cast<const T*>(all.data());
    return std::vector<T>(first, first + all.size());
  }
  /// Whether the one element is not zero. Throws if it depends on a traced argument: use `cond` or
  /// `where` instead of `if`.
  explicit operator bool() const;

  /// The elements in another dtype, as by `convert`. The result is never weak.
  Array astype(DType dtype, Where where = Where::current()) const;
  /// The array in the device's own memory, or in `space`. Its gradient comes back to where it
  /// was. @{
  Array to(Device device, Where where = Where::current()) const;
  Array to(Device device, MemorySpace space, Where where = Where::current()) const;
  /// @}
  /// The same elements in row-major order. One size may be -1, for whatever is left.
  Array reshape(const Shape& shape, Where where = Where::current()) const;
  /// With the axes in reverse order.
  Array transpose(Where where = Where::current()) const;

  /// NumPy's indexing: `a[i]`, `a(i, top::slice(1, -1), top::all, top::newaxis)`. @{
  Array operator[](const Index& index) const;
  template <class... Rest>
  Array operator()(const Index& first, const Rest&... rest) const;
  /// @}
  /// The elements that an index picks, to update in a copy: `a = a.at(0, top::all).set(1)`.
  template <class... Rest>
  ArrayAt at(const Index& first, const Rest&... rest) const;

  /// Elementwise arithmetic, which broadcasts and promotes. `/` is true division, so integers give
  /// a float, and `%` has the divisor's sign. @{
  friend Array operator+(const Operand& a, const Operand& b);
  friend Array operator-(const Operand& a, const Operand& b);
  friend Array operator*(const Operand& a, const Operand& b);
  friend Array operator/(const Operand& a, const Operand& b);
  friend Array operator%(const Operand& a, const Operand& b);
  /// @}
  /// Bitwise logic on integers, and logic on bools. @{
  friend Array operator&(const Operand& a, const Operand& b);
  friend Array operator|(const Operand& a, const Operand& b);
  friend Array operator^(const Operand& a, const Operand& b);
  /// @}
  /// Shifts of integers, as by `left_shift` and `right_shift`. @{
  friend Array operator<<(const Operand& a, const Operand& b);
  friend Array operator>>(const Operand& a, const Operand& b);
  /// @}
  /// Elementwise comparisons, which give an array of bools. For one answer, use `array_equal`. @{
  friend Array operator==(const Operand& a, const Operand& b);
  friend Array operator!=(const Operand& a, const Operand& b);
  friend Array operator<(const Operand& a, const Operand& b);
  friend Array operator<=(const Operand& a, const Operand& b);
  friend Array operator>(const Operand& a, const Operand& b);
  friend Array operator>=(const Operand& a, const Operand& b);
  /// @}
  /// The operand itself.
  friend Array operator+(const Operand& a);
  /// Each element negated.
  friend Array operator-(const Operand& a);
  /// Flips each bit of an integer, and negates a bool.
  friend Array operator~(const Operand& a);
  /// True where an element is zero.
  Array operator!() const;
  /// Deleted, since they could not skip their second operand. Use `&` and `|`. @{
  template <class T>
  void operator&&(const T& other) const = delete;
  template <class T>
  void operator||(const T& other) const = delete;
  template <Element T>
  friend void operator&&(T a, const Array& b) = delete;
  template <Element T>
  friend void operator||(T a, const Array& b) = delete;
  /// @}

  /// `a += b` means `a = a + b`, and so on. Other handles to the old array still see the old
  /// values. @{
  Array& operator+=(const Operand& b) &;
  Array& operator-=(const Operand& b) &;
  Array& operator*=(const Operand& b) &;
  Array& operator/=(const Operand& b) &;
  Array& operator%=(const Operand& b) &;
  Array& operator&=(const Operand& b) &;
  Array& operator|=(const Operand& b) &;
  Array& operator^=(const Operand& b) &;
  Array& operator<<=(const Operand& b) &;
  Array& operator>>=(const Operand& b) &;
  /// @}

private:
  friend class ArrayAt;
  friend struct detail::Access;
  struct Integer {
    std::uint64_t bits;
    bool is_signed;
  };
  Array(DType dtype, const void* value);
  explicit Array(Integer value);
  [[nodiscard]] Buffer read(DType dtype, bool single, Where where) const;
  Array pick(const Index* indices, std::size_t count) const;

  Buffer buffer_;
  std::shared_ptr<const detail::Tracer> tracer_;
  bool weak_ = false;
};

/// What functions take: an array, a C++ scalar or a size, along with the place of the call.
class Operand : public Array {
public:
  /// Shares the array.
  Operand(Array array, Where where = Where::current()) : Array(std::move(array)), where_(where) {}
  /// A weakly typed scalar.
  template <Element T>
  Operand(T value, Where where = Where::current()) : Array(value), where_(where) {}
  /// The array of a `Scalar`, or of a comparison of two.
  template <class T>
    requires(std::same_as<T, Scalar> || std::same_as<T, Condition>)
  Operand(const T& number, Where where = Where::current()) : Array(number.array()), where_(where) {}
  /// The size as a weakly typed integer. A symbolic one has a value only inside a trace.
  Operand(Dim size, Where where = Where::current());

  /// The line that errors about this operand report.
  [[nodiscard]] Where where() const { return where_; }

private:
  Where where_;
};

/// The absence of something: an open end of a slice, an axis not mapped, an empty tree.
struct None {};
/// The value of `None`, like Python's.
inline constexpr None none;

/// A range of positions along an axis. Negative ends count from the back.
struct Slice {
  /// A position that may be absent. Options also use it for a size that may be left out.
  struct End {
    /// An open end. @{
    End() = default;
    End(None) {}
    /// @}
    /// An end at a number or at a symbolic size. @{
    End(Dim position) : position(position) {}
    template <std::integral T>
    End(T position) : position(position) {}
    /// @}

    std::optional<Dim> position; ///< Empty for an open end.
  };
  /// The range includes `start`, and stops short of `stop`. @{
  End start, stop;
  /// @}
  std::int64_t step = 1; ///< Negative to go backwards.
};

/// Python's `start:stop:step`. An open end is `top::none` or `{}`.
inline Slice slice(Slice::End start, Slice::End stop, std::int64_t step = 1) {
  return {start, stop, step};
}
/// Python's `:stop`.
inline Slice slice(Slice::End stop) { return {{}, stop}; }

/// In an index, a new axis of size 1.
inline constexpr struct NewAxis {
} newaxis; ///< The value to write in an index.

/// In an index, `top::all` for each axis that the rest leaves out.
inline constexpr struct Ellipsis {
} ellipsis; ///< The value to write in an index.

/// One axis or several. A negative axis counts from the last.
class Axes : public std::vector<std::int64_t> {
public:
  /// No axes.
  Axes() = default;
  /// One axis. A bool is refused, so that a flag cannot be taken for an axis.
  template <std::integral T>
    requires(!std::is_same_v<T, bool>)
  Axes(T axis) : vector(1, static_cast<std::int64_t>(axis)) {}
  /// Several axes, in the order given. @{
  Axes(std::initializer_list<std::int64_t> axes) : vector(axes) {}
  Axes(std::vector<std::int64_t> axes) : vector(std::move(axes)) {}
  /// @}
};

/// In an index, a whole axis. As a function, whether all elements are true.
inline constexpr struct All {
  /// Whether no element is zero, as a bool of rank 0.
  Array operator()(const Operand& x) const;
  /// The same along `axes`, which with `keepdims` stay with size 1.
  Array operator()(const Operand& x, const Axes& axes, bool keepdims = false) const;
} all; ///< The value to write in an index, or to call.

/// One entry of an index. An integer out of range throws. The elements of an integer array are
/// clamped when reading and dropped when updating. A traced mask gives a size from data.
class Index {
public:
  /// Which sort of entry it is, and so which member holds it.
  enum class Kind : std::uint8_t { position, slice, array, newaxis, ellipsis };

  /// One position, whose axis the result lacks. A negative one counts from the back. @{
  template <std::integral T>
  Index(T position, Where where = Where::current()) : Index(Dim(position), where) {}
  Index(Dim position, Where where = Where::current())
      : kind(Kind::position), position(position), where(where) {}
  /// @}
  /// A range of positions, clamped to an axis of static size.
  Index(Slice range, Where where = Where::current())
      : kind(Kind::slice), range(range), where(where) {}
  /// The whole axis.
  Index(All, Where where = Where::current()) : kind(Kind::slice), where(where) {}
  /// Integer positions, or a mask of bools, as in NumPy's advanced indexing.
  Index(Array array, Where where = Where::current())
      : kind(Kind::array), array(std::move(array)), where(where) {}
  /// A new axis of size 1.
  Index(NewAxis, Where where = Where::current()) : kind(Kind::newaxis), where(where) {}
  /// As many whole axes as the other entries leave out.
  Index(Ellipsis, Where where = Where::current()) : kind(Kind::ellipsis), where(where) {}

  Kind kind;    ///< Which of the next three members is in use, if any.
  Dim position; ///< For `Kind::position`.
  Slice range;  ///< For `Kind::slice`.
  Array array;  ///< For `Kind::array`.
  Where where;  ///< The line that errors report.
};

/// Some elements of an array. Each update returns a new array, and refuses to narrow a float.
/// A position that is picked twice is updated twice.
class [[nodiscard]] ArrayAt {
public:
  /// What `Array::at` returns. Use it directly for an index whose length is known only at run time.
  ArrayAt(Array array, std::vector<Index> indices)
      : array_(std::move(array)), indices_(std::move(indices)) {}

  /// The picked elements, as `array(indices...)` gives them.
  Array get() const;
  /// A copy of the array with `values`, broadcast, in place of the picked elements.
  Array set(const Operand& values) const;
  /// A copy of the array in which each picked element is combined with its part of `values`. @{
  Array add(const Operand& values) const;
  Array subtract(const Operand& values) const;
  Array multiply(const Operand& values) const;
  Array min(const Operand& values) const;
  Array max(const Operand& values) const;
  /// @}

private:
  Array array_;
  std::vector<Index> indices_;
};

template <class... Rest>
Array Array::operator()(const Index& first, const Rest&... rest) const {
  const Index indices[] = {first, Index(rest)...};
  return pick(indices, 1 + sizeof...(Rest));
}

template <class... Rest>
ArrayAt Array::at(const Index& first, const Rest&... rest) const {
  return {*this, {first, Index(rest)...}};
}

/// The elements in nested brackets, or `traced f32[3]`, or `null`.
std::string to_string(const Array& array);
/// Writes `to_string(array)`.
std::ostream& operator<<(std::ostream& out, const Array& array);

} // namespace top

/// Lets fmt print an array, as `top::to_string` writes it.
template <>
struct fmt::formatter<top::Array> : top::detail::FormatAsString {};
