#include "core/host.h"
#include "core/literals.h"
#include "trace/split.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/ir/sizes.h>
#include <top/layout.h>

#include <cmath>

namespace top {
using namespace detail;

namespace {

/// Throws unless `dtype` holds `count` integers from `start` on.
void check_steps(Dim start, std::int64_t step, Dim count, DType dtype) {
  if (!is_integer(dtype) || count == 0) return;
  for (const Dim end : {start, start + (count - 1) * step}) {
    if (end.is_static()) {
      check_holds(Array(end.value()), dtype);
    } else if (itemsize(dtype) < 4) {
      // Wider dtypes are spared a constraint that every signature would list.
      ir::require(builder(), IntegerRange::of(dtype).most, end);
    }
  }
}

} // namespace

Buffer detail::allocate_for(DType dtype, std::size_t count, const Shape* shape, Where where) {
  const Call call("array", where);
  if (shape && (!is_static(*shape) || element_count(*shape) != count ||
                llvm::any_of(*shape, [](Dim size) { return size < 0; }))) {
    fail(ErrorKind::shape_mismatch, "{} elements do not make the shape {}", count, *shape);
  }
  return Buffer::allocate({dtype, shape ? *shape : Shape{count}});
}

void detail::check_row(std::size_t size, Dim first, Where where) {
  const Call call("array", where);
  if (first != size) {
    fail(ErrorKind::shape_mismatch, "a row has {} elements, but the first has {}", size, first);
  }
}

Array detail::scalar(DType dtype, const void* value) {
  return Array(Buffer::copy_of({dtype, {}}, value));
}

Array full(const Shape& shape, const Operand& value, DType dtype) {
  return operation("full", value.where(), [&] {
    check_shape(shape);
    if (is_quantized(dtype) && is_literal(value))
      return wrap(builder().full(builder().arrayType(dtype, shape), value.item<double>()));
    check_fills(value, dtype);
    // Only a direct eager call fills a buffer. Inside another function, a broadcast fuses with its
    // users and takes no memory.
    if (is_eager(value) && value.rank() == 0 && Call::depth() == 1) {
      return Array(host::fill(host::convert(Access::buffer(value), dtype), shape));
    }
    return broadcast_to(wrap(value_as(value, dtype)), shape);
  });
}

Array full(const Shape& shape, const Operand& value) {
  return full(shape, value, value.dtype(value.where()));
}

Array zeros(const Shape& shape, DType dtype, Where where) { return full(shape, {0, where}, dtype); }
Array ones(const Shape& shape, DType dtype, Where where) { return full(shape, {1, where}, dtype); }

Array full_like(const Operand& x, const Operand& value) {
  const Spec& spec = x.spec(x.where());
  const auto fill = [&] { return full(spec.shape, {value, x.where()}, spec.dtype); };
  const detail::Split* split = detail::Split::of(Access::buffer(x));
  Array filled = !split ? fill() : operation("full_like", x.where(), [&] {
    return wrap(ir::distribute(detail::value(fill()), split->sharding));
  });
  if (const Buffer& like = split ? split->part : Access::buffer(x); like && like.memory())
    filled = filled.to(like.device(), like.memory_space(), x.where());
  return Access::with_weak(filled, x.is_weak());
}

Array zeros_like(const Operand& x) { return full_like(x, 0); }
Array ones_like(const Operand& x) { return full_like(x, 1); }

Array iota(DType dtype, const Shape& shape, std::int64_t axis, Where where) {
  return operation("iota", where, [&] {
    check_shape(shape);
    axis = axis_of(axis, std::ssize(shape));
    check_steps(0, 1, shape[axis], dtype);
    return wrap(builder().iota(dtype, shape, axis));
  });
}

Array eye(Dim rows, Dim columns, std::int64_t offset, DType dtype, Where where) {
  return operation("eye", where, [&] {
    const Shape shape{rows, columns};
    return convert(iota(i64, shape, 0) + offset == iota(i64, shape, 1), dtype);
  });
}

Array eye(Dim rows, Dim columns, DType dtype, Where where) {
  return eye(rows, columns, 0, dtype, where);
}

Array eye(Dim size, DType dtype, Where where) { return eye(size, size, 0, dtype, where); }

Array detail::arange(Dim start, Dim stop, std::int64_t step, DType dtype, Where where) {
  return operation("arange", where, [&] {
    if (step == 0) fail(ErrorKind::invalid_argument, "the step is 0");
    const Dim span = step > 0 ? stop - start : start - stop;
    const Dim count = span < 0 ? 0 : Dim::ceil_div(span, step > 0 ? Dim(step) : -Dim(step));
    if (start == 0 && step == 1 && dtype != bool_) return iota(dtype, {count});
    check_steps(start, step, count, dtype);
    return convert(iota(i64, {count}) * step + Operand(start), dtype);
  });
}

Array detail::arange(double start, double stop, double step, DType dtype, Where where) {
  return operation("arange", where, [&] {
    const double count = std::max(std::ceil((stop - start) / step), 0.0);
    if (step == 0 || std::isnan(count) || count >= 0x1p62) {
      fail(ErrorKind::invalid_argument, "steps of {} never get from {} to {}", step, start, stop);
    }
    if (is_integer(dtype) && count > 0) {
      for (const double end : {start, start + (count - 1) * step})
        check_fills(std::trunc(end), dtype);
    }
    return convert(iota(f64, {static_cast<std::int64_t>(count)}) * step + start, dtype);
  });
}

Array linspace(const Operand& start, const Operand& stop, Dim count, bool endpoint) {
  return operation("linspace", start.where(), [&] {
    const DType dtype = inexact(promote({start, stop})).dtype;
    const DType wide = promote_types(dtypes::widened(dtype), f64);
    const Array first = convert(start, wide), last = convert(stop, wide);
    Shape shape = broadcast_shapes(start.shape(), stop.shape());
    shape.insert(shape.begin(), count);
    const Array index = iota(f64, shape, 0);
    const Operand intervals = Dim::max(endpoint ? count - 1 : count, 1);
    const Array points = first + index * ((last - first) / intervals);
    return convert(where(index == intervals, last, points), dtype);
  });
}

Array linspace(const Operand& start, const Operand& stop, Dim count, DType dtype) {
  return operation("linspace", start.where(), [&] {
    for (const Array& end : Arrays{start, stop}) {
      const bool real = is_literal(end) && is_floating(end.dtype()) && is_integer(dtype);
      check_fills(real ? Array(std::trunc(end.item<double>())) : end, dtype);
    }
    return convert(linspace(start, stop, count), dtype);
  });
}

Array constant(const Operand& value) {
  return operation("constant", value.where(), [&]() -> Array {
    if (is_eager(value)) return value;
    const Buffer elements = value.buffer().to({});
    Workspace::get()->charge(elements.byte_size());
    return wrap(builder().constant(elements), value.is_weak());
  });
}

} // namespace top
