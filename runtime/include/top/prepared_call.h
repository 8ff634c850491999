/// @file
/// Calls for real-time loops.
#pragma once

#include <top/error.h>
#include <top/module.h>

#include <initializer_list>

namespace top {

namespace detail {
template <class Range>
concept ElementRange = requires(Range& range) {
  requires Element<std::remove_cvref_t<decltype(*std::data(range))>>;
  requires std::contiguous_iterator<decltype(std::begin(range))>;
  std::size(range);
};
} // namespace detail

/// Elements in row-major order, which a prepared call reads.
struct InputView {
  /// `count` elements of `dtype`, which are not copied.
  InputView(const void* data, DType dtype, std::size_t count)
      : data(data), dtype(dtype), count(count) {}
  /// `count` elements, whose C++ type gives the dtype.
  template <Element T>
  InputView(const T* data, std::size_t count) : InputView(data, dtype_of<T>, count) {}
  /// A vector, a span or an array.
  template <detail::ElementRange Range>
  InputView(const Range& range) : InputView(std::data(range), std::size(range)) {}
  /// The elements of a buffer that this process can read.
  InputView(const Buffer& buffer) : InputView(buffer.data(), buffer.dtype(), buffer.size()) {}

  const void* data;  ///< Aligned for the dtype.
  DType dtype;       ///< Must be that of the argument.
  std::size_t count; ///< In elements, not bytes.
};

/// Room for elements in row-major order, which a prepared call fills.
struct OutputView {
  /// Room for `count` elements of `dtype`.
  OutputView(void* data, DType dtype, std::size_t count) : data(data), dtype(dtype), count(count) {}
  /// Room for `count` elements, whose C++ type gives the dtype.
  template <Element T>
  OutputView(T* data, std::size_t count) : OutputView(data, dtype_of<T>, count) {}
  /// The elements of a vector, an array or a span, which must have its final size already. @{
  template <detail::ElementRange Range>
  OutputView(Range& range) : OutputView(std::data(range), std::size(range)) {}
  template <Element T, std::size_t Size>
  OutputView(std::span<T, Size> span) : OutputView(span.data(), span.size()) {}
  /// @}

  void* data;        ///< Aligned for the dtype.
  DType dtype;       ///< Must be that of the result.
  std::size_t count; ///< In elements. For a size from data, that of its bound.
};

/// How a prepared call ended.
class [[nodiscard]] Status {
public:
  /// Success.
  Status() = default;
  /// A failure. It points to `message`, and does not copy it.
  Status(ErrorKind kind, const char* message) : kind_(kind), message_(message) {}

  /// True if the call succeeded. @{
  [[nodiscard]] bool ok() const { return message_ == nullptr; }
  explicit operator bool() const { return ok(); }
  /// @}
  /// The kind of a failure. It means nothing after a success.
  [[nodiscard]] ErrorKind kind() const { return kind_; }
  /// Why the call failed, or empty. It lasts until the call runs again.
  [[nodiscard]] const char* message() const { return ok() ? "" : message_; }

private:
  ErrorKind kind_ = ErrorKind::internal;
  const char* message_ = nullptr;
};

/// An entry with fixed sizes and memory of its own. One thread at a time may run it.
class PreparedCall {
public:
  /// Takes over the other's memory. A prepared call cannot be copied. @{
  PreparedCall(PreparedCall&& other) noexcept;
  PreparedCall& operator=(PreparedCall&& other) noexcept;
  /// @}
  /// Frees the memory that `Entry::prepare` set aside.
  ~PreparedCall();

  /// Makes no allocation, lock or system call, and stays on this thread. An output may overlap
  /// nothing else, except that it may be the donated input whose place it takes. @{
  Status run(std::span<const InputView> inputs, std::span<const OutputView> outputs) noexcept;
  Status run(std::initializer_list<InputView> inputs,
             std::initializer_list<OutputView> outputs) noexcept {
    return run(std::span(inputs.begin(), inputs.size()),
               std::span(outputs.begin(), outputs.size()));
  }
  /// @}

  /// The entry's signature at the prepared sizes. Where a result's size depends on data, this has
  /// the most that it can be, and `result_shape` what the latest run made.
  [[nodiscard]] const Signature& signature() const;
  /// The shape of a result: that of the latest run, where it depends on data. Throws if there is no
  /// such result.
  [[nodiscard]] std::span<const std::int64_t> result_shape(std::size_t index) const;

private:
  friend class Entry;
  class State;
  explicit PreparedCall(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

} // namespace top
