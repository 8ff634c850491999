#include "core/host.h"

#include "trace/call.h"

#include <top/runtime/elements.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace top::detail::host {
namespace {

using dtypes::NarrowFloat;
using dtypes::NarrowInteger;

/// Any element, exactly.
struct Number {
  enum class Kind : std::uint8_t { signed_, unsigned_, inexact } kind;
  std::uint64_t bits = 0;
  std::complex<double> value;
};

template <std::integral T>
Number widen(T x) {
  return {std::is_signed_v<T> ? Number::Kind::signed_ : Number::Kind::unsigned_,
          static_cast<std::uint64_t>(x), static_cast<double>(x)};
}
Number widen(std::complex<double> x) { return {Number::Kind::inexact, 0, x}; }
template <DType Kind>
Number widen(NarrowFloat<Kind> x) {
  return widen(x.value());
}
template <DType Kind>
Number widen(NarrowInteger<Kind> x) {
  return widen(x.value());
}

void narrow(const Number& x, bool& out) { out = x.value != 0.0; }
template <std::integral T>
void narrow(const Number& x, T& out) {
  using Limits = std::numeric_limits<T>;
  const double real = x.value.real();
  if (x.kind != Number::Kind::inexact) {
    out = static_cast<T>(x.bits);
  } else if (real >= static_cast<double>(Limits::max())) {
    out = Limits::max();
  } else if (real <= static_cast<double>(Limits::min())) {
    out = Limits::min();
  } else {
    out = std::isnan(real) ? T(0) : static_cast<T>(real);
  }
}
// A long integer that went through a double would be rounded twice.
template <std::floating_point T>
void narrow(const Number& x, T& out) {
  switch (x.kind) {
  case Number::Kind::signed_: out = static_cast<T>(static_cast<std::int64_t>(x.bits)); break;
  case Number::Kind::unsigned_: out = static_cast<T>(x.bits); break;
  case Number::Kind::inexact: out = static_cast<T>(x.value.real()); break;
  }
}
template <class T>
void narrow(const Number& x, std::complex<T>& out) {
  T real;
  narrow(x, real);
  out = {real, static_cast<T>(x.value.imag())};
}
template <DType Kind>
void narrow(const Number& x, NarrowFloat<Kind>& out) {
  double value = x.value.real();
  // The last bit that a double keeps of a long integer records whether any after it were set.
  if (x.kind != Number::Kind::inexact && std::abs(value) >= 0x1p53) {
    const std::uint64_t odd = (x.bits | ((x.bits & 0x7ff) + 0x7ff)) & ~std::uint64_t{0x7ff};
    narrow({.kind = x.kind, .bits = odd}, value);
  }
  out = NarrowFloat<Kind>::nearest(value);
}
template <DType Kind>
void narrow(const Number& x, NarrowInteger<Kind>& out) {
  using T = NarrowInteger<Kind>;
  std::int64_t whole = 0;
  narrow(x, whole);
  if (x.kind == Number::Kind::inexact) whole = std::clamp<std::int64_t>(whole, T::least, T::most);
  out = T::wrapped(whole);
}

} // namespace

Buffer convert(const Buffer& input, DType dtype) {
  if (input.dtype() == dtype) return input;
  for (const DType type : {input.dtype(), dtype})
    if (is_quantized(type))
      fail(ErrorKind::dtype_mismatch,
           "cannot convert to or from the quantised {}; use quantize and dequantize", type);
  Number (*load)(const std::byte*) = nullptr;
  dtypes::visit(input.dtype(), [&]<class T>(T) {
    load = [](const std::byte* from) { return widen(*reinterpret_cast<const T*>(from)); };
  });
  Buffer output = Buffer::allocate({dtype, input.shape()});
  const std::size_t step = itemsize(input.dtype());
  dtypes::visit(dtype, [&]<class T>(T) {
    const std::byte* from = input.data();
    for (T& element : output.elements<T>()) narrow(load(std::exchange(from, from + step)), element);
  });
  return output;
}

Buffer fill(const Buffer& element, const Shape& shape) {
  Buffer output = Buffer::allocate({element.dtype(), shape});
  const std::size_t total = output.byte_size();
  if (total == 0) return output;
  std::memcpy(output.data(), element.data(), element.byte_size());
  for (std::size_t done = element.byte_size(); done < total; done *= 2) {
    std::memcpy(output.data() + done, output.data(), std::min(done, total - done));
  }
  return output;
}

Buffer slice(const Buffer& input, const Shape& starts, const Shape& sizes,
             std::span<const std::int64_t> strides) {
  Buffer output = Buffer::allocate({input.dtype(), sizes});
  if (output.size() == 0) return output;

  // Trailing axes whose selected elements are contiguous in the input are copied as one run of
  // bytes.
  std::vector<std::int64_t> steps(sizes.size());
  const std::byte* from = input.data();
  auto pitch = static_cast<std::int64_t>(itemsize(input.dtype()));
  std::int64_t run = pitch;
  std::size_t outer = sizes.size();
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    from += starts[axis].value() * pitch;
    steps[axis] = sizes[axis] == 1 ? pitch : strides[axis] * pitch;
    if (outer == axis + 1 && steps[axis] == run) {
      run *= sizes[axis].value();
      outer = axis;
    }
    pitch *= input.shape()[axis].value();
  }

  std::vector<std::int64_t> index(outer);
  std::byte* const end = output.data() + output.byte_size();
  for (std::byte* to = output.data(); to < end; to += run) {
    std::memcpy(to, from, run);
    for (std::size_t axis = outer; axis-- > 0;) {
      if (++index[axis] < sizes[axis].value()) {
        from += steps[axis];
        break;
      }
      from -= (std::exchange(index[axis], 0) - 1) * steps[axis];
    }
  }
  return output;
}

Buffer concatenate(std::span<const Buffer> parts, std::int64_t axis, const Shape& shape) {
  Buffer output = Buffer::allocate({parts.front().dtype(), shape});
  if (output.size() == 0) return output;
  const auto rows = static_cast<std::size_t>(element_count(std::span(shape).first(axis)));
  const std::size_t pitch = output.byte_size() / rows;
  std::size_t offset = 0;
  for (const Buffer& part : parts) {
    const std::size_t run = part.byte_size() / rows;
    for (std::size_t row = 0; run > 0 && row < rows; ++row) {
      std::memcpy(output.data() + row * pitch + offset, part.data() + row * run, run);
    }
    offset += run;
  }
  return output;
}

} // namespace top::detail::host
