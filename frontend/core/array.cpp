#include "core/host.h"
#include "core/operation.h"
#include "trace/split.h"

#include <top/elementwise.h>
#include <top/layout.h>

#include <ostream>

namespace top {
using namespace detail;

namespace {

Buffer fetched(const Buffer& buffer) {
  try {
    return buffer.to({});
  } catch (const Error& error) {
    throw Call::attribute(error);
  }
}

} // namespace

// Inlining these wherever an array is passed would cost users more in compile time than it saves.
Array::Array(const Array& other) = default;
Array::Array(Array&& other) noexcept = default;
Array::~Array() = default;
Array& Array::operator=(const Array& other) & = default;
Array& Array::operator=(Array&& other) & noexcept = default;

Array::Array(DType dtype, const void* value)
    : buffer_(Buffer::copy_of({dtype, {}}, value)), weak_(true) {}

Array::Array(Integer value)
    : Array(value.is_signed || value.bits >> 63 == 0 ? i64 : u64, &value.bits) {}

Operand::Operand(Dim size, Where where) : where_(where) {
  if (size.is_static()) {
    Array::operator=(size.value());
    return;
  }
  Array::operator=(operation("size", where, [&] {
    if (Scope::current()->settings().eager) check_shape({size});
    return wrap(builder().size(size), true);
  }));
}

const Spec& Array::spec(Where where) const {
  if (buffer_) return buffer_.spec();
  if (tracer_) return tracer_->spec;
  const Call call("Array", where);
  fail(ErrorKind::invalid_argument, "the array is null: it was never assigned, or was moved from");
}

Dim Array::shape(std::int64_t axis, Where where) const& {
  const Call call("shape", where);
  return shape()[axis_of(axis, rank_of(*this))];
}

Dim Array::size(Where where) const { return element_count(shape(where)); }

Device Array::device(Where where) const {
  std::ignore = spec(where);
  return Scope::place_of(*this).device;
}

MemorySpace Array::memory_space(Where where) const {
  std::ignore = spec(where);
  return Scope::place_of(*this).space;
}

Buffer Array::buffer(Where where) const {
  return buffer_ ? buffer_ : read(dtype(where), false, where);
}

Buffer Array::read(DType dtype, bool single, Where where) const {
  const Call call(single ? "item" : "reading an array", where);
  if (single && size() != 1) fail(ErrorKind::shape_mismatch, "{} is not one element", spec());
  if (is_complex(spec().dtype) && !is_complex(dtype)) {
    fail(ErrorKind::dtype_mismatch, "{} cannot be read as {}; take its real part", spec(), dtype);
  }
  const Buffer elements = try_evaluate(*this);
  if (!elements) {
    fail(ErrorKind::tracer_misuse,
         "a traced {} has no value while tracing; return it, or use top::debug_print", spec());
  }
  const Buffer own = fetched(elements);
  Buffer result = host::convert(own, dtype);
  if (is_integer(own.dtype()) && is_integer(dtype) &&
      dtypes::bits(dtype) < dtypes::bits(own.dtype())) {
    const Buffer back = host::convert(result, own.dtype());
    if (!std::equal(own.data(), own.data() + own.byte_size(), back.data()))
      fail(ErrorKind::dtype_mismatch, "{} has a value that {} cannot hold", spec(), dtype);
  }
  return result;
}

Array::operator bool() const {
  // A conversion cannot be told its caller's line, but a condition is mostly made where it is used.
  const Where where = tracer_ ? tracer_->origin : Call::last_where();
  const Call call("conversion to bool", where);
  const Buffer elements = try_evaluate(*this);
  if (tracer_ && !elements) {
    throw Error(ErrorKind::tracer_misuse,
                fmt::format("a traced {} has no value while tracing; use top::cond or top::where "
                            "instead of `if`",
                            spec()),
                source_of(Call::where()));
  }
  if (size() != 1) {
    fail(ErrorKind::shape_mismatch, "{} is not one element; use top::all or top::any", spec());
  }
  return host::convert(fetched(elements), bool_).elements<bool>()[0];
}

Array Array::astype(DType dtype, Where where) const {
  return operation("astype", where, [&] { return convert(*this, dtype); });
}

Array Array::to(Device device, Where where) const {
  return to(device, device.memory_space(), where);
}

Array Array::to(Device device, MemorySpace space, Where where) const {
  return operation("to", where, [&] {
    std::ignore = spec(where);
    if (const Split* split = Split::of(buffer_))
      return Access::with_weak(
          Array(Split::make(spec(), split->part.to(device, space), split->sharding)), weak_);
    if (buffer_) return Access::with_weak(Array(buffer_.to(device, space)), weak_);
    // An empty allocation checks the device and the memory space now, while tracing.
    const Place there = Place::of(Buffer::allocate({u8, {0}}, device, space));
    const Place from = Scope::place_of(*this);
    return there == from ? *this : wrap(move_value(value(*this), from, there), weak_);
  });
}

Array Array::reshape(const Shape& shape, Where where) const {
  return top::reshape({*this, where}, shape);
}

Array Array::transpose(Where where) const { return top::transpose({*this, where}); }

void detail::refuse_limit(const char* name) {
  throw Error(
      ErrorKind::unsupported,
      fmt::format("generic code asked for the {} of top::Array, which depends on the dtype; "
                  "pass it a tolerance of your own, or use top::linalg",
                  name),
      source_of(Call::last_where()));
}

std::string to_string(const Array& array) {
  if (array.is_null()) return "null";
  if (array.is_traced()) return fmt::format("traced {}", array.spec());
  if (Split::of(Access::buffer(array))) return fmt::format("distributed {}", array.spec());
  return to_string(Access::buffer(array));
}

std::ostream& operator<<(std::ostream& out, const Array& array) { return out << to_string(array); }

} // namespace top
