#include "core/host.h"
#include "core/literals.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/indexing.h>
#include <top/layout.h>
#include <top/reductions.h>

namespace top {
using namespace detail;

namespace {

Array slice_axis(const Array& x, std::int64_t axis, Dim start, Dim limit) {
  Shape starts(x.rank(), 0), limits = x.shape();
  starts[axis] = start;
  limits[axis] = limit;
  return slice(x, starts, limits);
}

void require_rank(const Array& x, std::size_t least) {
  if (x.rank() < least) {
    fail(ErrorKind::rank_mismatch, "needs a rank of at least {}, but got {}", least, x.spec());
  }
}

/// How far above the main diagonal each element of a matrix lies.
Array height(Dim rows, Dim columns) {
  return iota(i64, {rows, columns}, 1) - iota(i64, {rows, columns}, 0);
}

Arrays with_rank(Arrays parts, std::size_t least) {
  for (Array& part : parts) {
    while (part.rank() < least) part = expand_dims(part, 0);
  }
  return parts;
}

} // namespace

//===--- Shapes ---===//

Array reshape(const Operand& x, const Shape& shape) {
  return operation("reshape", x.where(), [&]() -> Array {
    Shape sizes = shape;
    if (const auto open = llvm::find(sizes, Dim(-1)); open != sizes.end()) {
      *open = 1;
      const Dim known = element_count(sizes);
      *open = known <= 0 ? -1 : x.size() / known;
    }
    const Dim count = element_count(sizes);
    if (llvm::any_of(sizes, [](Dim size) { return size < 0; }) || count < x.size() ||
        count > x.size()) {
      fail(ErrorKind::shape_mismatch, "cannot reshape {} to {}", x.spec(), shape);
    }
    if (sizes == x.shape()) return x;
    if (x.is_traced() || !Scope::current()->settings().eager)
      return wrap(builder().reshape(value(x), sizes), x.is_weak());
    return Access::with_weak(Array(Access::buffer(x).view({x.dtype(), sizes})), x.is_weak());
  });
}

Array flatten(const Operand& x) {
  return operation("flatten", x.where(), [&] { return reshape(x, {x.size()}); });
}

Array expand_dims(const Operand& x, const Axes& axes) {
  return operation("expand_dims", x.where(), [&] {
    ir::Axes added = axes_of(axes, rank_of(x) + std::ssize(axes));
    llvm::sort(added);
    Shape shape = x.shape();
    for (const std::int64_t axis : added) shape.insert(shape.begin() + axis, 1);
    return reshape(x, shape);
  });
}

Array squeeze(const Operand& x) {
  return operation("squeeze", x.where(), [&] {
    Shape shape = x.shape();
    std::erase(shape, Dim(1));
    return reshape(x, shape);
  });
}

Array squeeze(const Operand& x, const Axes& axes) {
  return operation("squeeze", x.where(), [&] {
    const ir::Axes removed = axes_of(axes, rank_of(x));
    Shape shape;
    for (auto [axis, size] : llvm::enumerate(x.shape())) {
      if (!llvm::is_contained(removed, static_cast<std::int64_t>(axis))) {
        shape.push_back(size);
      } else if (size != 1) {
        fail(ErrorKind::shape_mismatch, "axis {} of {} does not have size 1", axis, x.spec());
      }
    }
    return reshape(x, shape);
  });
}

//===--- Orders of axes ---===//

Array transpose(const Operand& x, const Axes& permutation) {
  return operation("transpose", x.where(), [&] {
    return wrap(builder().transpose(value(x), axes_of(permutation, rank_of(x))), x.is_weak());
  });
}

Array transpose(const Operand& x) {
  return operation("transpose", x.where(), [&] {
    Axes order = all_axes(rank_of(x));
    std::ranges::reverse(order);
    return transpose(x, order);
  });
}

Array swapaxes(const Operand& x, std::int64_t a, std::int64_t b) {
  return operation("swapaxes", x.where(), [&] {
    Axes order = all_axes(rank_of(x));
    std::swap(order[axis_of(a, rank_of(x))], order[axis_of(b, rank_of(x))]);
    return transpose(x, order);
  });
}

Array moveaxis(const Operand& x, std::int64_t from, std::int64_t to) {
  return operation("moveaxis", x.where(), [&] {
    return wrap(builder().moveAxis(value(x), axis_of(from, rank_of(x)), axis_of(to, rank_of(x))),
                x.is_weak());
  });
}

Array matrix_transpose(const Operand& x) {
  return operation("matrix_transpose", x.where(), [&] { return swapaxes(x, -2, -1); });
}

//===--- Broadcasting ---===//

Shape broadcast_shapes(const Shape& a, const Shape& b, Where where) {
  const Call call("broadcast_shapes", where);
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (auto [size, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(shorter))) {
    if (size == 1) size = other;
    if (size != other && other != 1) {
      fail(ErrorKind::shape_mismatch, "cannot broadcast {} with {}: {} != {}", a, b,
           a.size() >= b.size() ? size : other, a.size() >= b.size() ? other : size);
    }
  }
  return shape;
}

Array broadcast_to(const Operand& x, const Shape& shape) {
  return operation("broadcast_to", x.where(), [&]() -> Array {
    check_shape(shape);
    if (x.shape() == shape) return x;
    if (broadcast_shapes(x.shape(), shape) != shape) {
      fail(ErrorKind::shape_mismatch, "cannot broadcast {} to {}", x.spec(), shape);
    }
    return wrap(builder().broadcastTo(value(x), shape), x.is_weak());
  });
}

Array broadcast_in_dim(const Operand& x, const Shape& shape, const Axes& axes) {
  return operation("broadcast_in_dim", x.where(), [&] {
    check_shape(shape);
    return wrap(builder().broadcast(value(x), shape, axes_of(axes, std::ssize(shape))),
                x.is_weak());
  });
}

//===--- Orders of elements ---===//

Array reverse(const Operand& x, const Axes& axes) {
  return operation("reverse", x.where(), [&] {
    return wrap(builder().reverse(value(x), axes_of(axes, rank_of(x))), x.is_weak());
  });
}

Array flip(const Operand& x, const Axes& axes) {
  return operation("flip", x.where(), [&] { return reverse(x, axes); });
}

Array flip(const Operand& x) { return flip(x, all_axes(std::ssize(x.shape(x.where())))); }

Array roll(const Operand& x, std::int64_t shift, std::int64_t axis) {
  return operation("roll", x.where(), [&]() -> Array {
    axis = axis_of(axis, rank_of(x));
    const Dim size = x.shape()[axis];
    if (size == 0) return x;
    const Dim cut = -Dim(shift) % size;
    return concatenate({slice_axis(x, axis, cut, size), slice_axis(x, axis, 0, cut)}, axis);
  });
}

Array roll(const Operand& x, std::int64_t shift) {
  return operation("roll", x.where(),
                   [&] { return reshape(roll(flatten(x), shift, 0), x.shape()); });
}

Array tile(const Operand& x, const Shape& repeats) {
  return operation("tile", x.where(), [&] {
    const Array padded = with_rank({x}, repeats.size()).front();
    Shape counts = repeats, spread, shape;
    counts.insert(counts.begin(), padded.rank() - repeats.size(), 1);
    Axes kept;
    for (auto [count, size] : llvm::zip_equal(counts, padded.shape())) {
      spread.insert(spread.end(), {count, size});
      kept.push_back(std::ssize(spread) - 1);
      shape.push_back(count * size);
    }
    return reshape(broadcast_in_dim(padded, spread, kept), shape);
  });
}

Array repeat(const Operand& x, Dim repeats, std::int64_t axis) {
  return operation("repeat", x.where(), [&] {
    axis = axis_of(axis, rank_of(x));
    Shape spread = x.shape(), shape = x.shape();
    spread.insert(spread.begin() + axis + 1, repeats);
    shape[axis] *= repeats;
    return reshape(broadcast_to(expand_dims(x, axis + 1), spread), shape);
  });
}

Array repeat(const Operand& x, Dim repeats) {
  return operation("repeat", x.where(), [&] { return repeat(flatten(x), repeats, 0); });
}

Array pad(const Operand& x, const std::vector<Padding>& padding, const Operand& fill) {
  return operation("pad", x.where(), [&] {
    if (padding.size() != 1 && padding.size() != x.rank()) {
      fail(ErrorKind::rank_mismatch, "{} paddings do not fit {}", padding.size(), x.spec());
    }
    Shape low, high;
    ir::Axes interior;
    for (std::size_t axis = 0; axis < x.rank(); ++axis) {
      const Padding& edge = padding[axis % padding.size()];
      low.push_back(edge.low);
      high.push_back(edge.high);
      interior.push_back(edge.interior);
    }
    const Type type = promote({x, fill});
    const ir::Val input = value_as(x, type.dtype);
    return wrap(builder().pad(input, value_as(fill, type.dtype), low, high, interior), type.weak);
  });
}

//===--- Joining and cutting ---===//

Array concatenate(const Arrays& parts, std::int64_t axis, Where where) {
  return operation("concatenate", where, [&] {
    if (parts.empty()) fail(ErrorKind::invalid_argument, "needs at least one array");
    const Type type = promote(parts);
    axis = axis_of(axis, rank_of(parts.front()));
    Shape shape = parts.front().shape();
    Dim length = 0;
    std::vector<Buffer> buffers;
    for (const Array& part : parts) {
      if (part.rank() == shape.size()) shape[axis] = part.shape()[axis];
      if (part.shape() != shape) {
        fail(part.rank() == shape.size() ? ErrorKind::shape_mismatch : ErrorKind::rank_mismatch,
             "cannot join {} and {}", parts.front().spec(), part.spec());
      }
      length += shape[axis];
      check_holds(part, type.dtype);
      if (is_eager(part)) buffers.push_back(host::convert(Access::buffer(part), type.dtype));
    }
    shape[axis] = length;
    if (buffers.size() == parts.size()) {
      return Access::with_weak(Array(host::concatenate(buffers, axis, shape)), type.weak);
    }
    ir::Values inputs;
    for (const Array& part : parts) inputs.push_back(value_as(part, type.dtype));
    return wrap(builder().concatenate(inputs, axis), type.weak);
  });
}

Array stack(const Arrays& parts, std::int64_t axis, Where where) {
  return operation("stack", where, [&] {
    const DType dtype = promote(parts).dtype;
    Arrays expanded;
    for (const Array& part : parts) {
      check_holds(part, dtype);
      if (part.shape() != parts.front().shape()) {
        fail(ErrorKind::shape_mismatch, "cannot stack {} and {}", parts.front().spec(),
             part.spec());
      }
      expanded.push_back(expand_dims(part, axis));
    }
    return concatenate(expanded, axis);
  });
}

Array hstack(const Arrays& parts, Where where) {
  return operation("hstack", where, [&] {
    return concatenate(with_rank(parts, 1), !parts.empty() && parts.front().rank() > 1 ? 1 : 0);
  });
}

Array vstack(const Arrays& parts, Where where) {
  return operation("vstack", where, [&] { return concatenate(with_rank(parts, 2)); });
}

Arrays split(const Operand& x, const std::vector<Dim>& positions, std::int64_t axis) {
  return operations("split", x.where(), [&] {
    axis = axis_of(axis, rank_of(x));
    Arrays parts;
    Dim start = 0;
    for (const Dim position : positions) {
      parts.push_back(slice_axis(x, axis, std::exchange(start, position), position));
    }
    parts.push_back(slice_axis(x, axis, start, x.shape()[axis]));
    return parts;
  });
}

Arrays split(const Operand& x, std::initializer_list<Dim> positions, std::int64_t axis) {
  return split(x, std::vector(positions), axis);
}

Arrays split(const Operand& x, std::int64_t count, std::int64_t axis) {
  return operations("split", x.where(), [&] {
    const Dim size = x.shape(axis);
    if (count <= 0 || size % count != 0) {
      fail(ErrorKind::shape_mismatch, "cannot cut axis {} of {} into {} equal parts", axis,
           x.spec(), count);
    }
    std::vector<Dim> positions;
    for (std::int64_t i = 1; i < count; ++i) positions.push_back(size / count * i);
    return split(x, positions, axis);
  });
}

Array block(const std::vector<Arrays>& rows, Where where) {
  return operation("block", where, [&] {
    Arrays bands;
    for (Arrays row : rows) {
      for (Array& part : row)
        if (part.rank() < 2) part = reshape(part, {1, part.size()});
      bands.push_back(concatenate(row, -1));
    }
    return concatenate(bands, -2);
  });
}

Arrays unstack(const Operand& x, std::int64_t axis) {
  return operations("unstack", x.where(), [&] {
    axis = axis_of(axis, rank_of(x));
    Arrays parts;
    for (std::int64_t i = 0; i < x.shape()[axis].value(); ++i) {
      parts.push_back(squeeze(slice_axis(x, axis, i, i + 1), axis));
    }
    return parts;
  });
}

//===--- Triangles and diagonals ---===//

Array diagonal(const Operand& x, std::int64_t offset, std::int64_t axis1, std::int64_t axis2) {
  return operation("diagonal", x.where(), [&] {
    const ir::Axes pair = axes_of({axis1, axis2}, rank_of(x));
    Axes order = llvm::ArrayRef(ir::otherAxes(rank_of(x), pair)).vec();
    llvm::append_range(order, pair);
    return extract_diag(transpose(x, order), offset);
  });
}

Array tril(const Operand& x, std::int64_t offset) {
  return operation("tril", x.where(), [&] {
    require_rank(x, 2);
    return where(height(x.shape(-2), x.shape(-1)) <= offset, x, false);
  });
}

Array triu(const Operand& x, std::int64_t offset) {
  return operation("triu", x.where(), [&] {
    require_rank(x, 2);
    return where(height(x.shape(-2), x.shape(-1)) >= offset, x, false);
  });
}

Array extract_diag(const Operand& x, std::int64_t offset) {
  return operation("extract_diag", x.where(), [&] {
    require_rank(x, 2);
    const Dim row = Dim::max(-Dim(offset), 0), column = Dim::max(offset, 0);
    const Dim length = Dim::max(Dim::min(x.shape(-2) - row, x.shape(-1) - column), 0);
    const Array index = iota(i64, {length});
    return x(ellipsis, index + row, index + column);
  });
}

Array embed_diag(const Operand& x, std::int64_t offset) {
  return operation("embed_diag", x.where(), [&] {
    require_rank(x, 1);
    std::vector<Padding> padding(x.rank());
    padding.back().high = Dim::max(offset, -Dim(offset));
    const Array padded = pad(x, padding);
    const Dim size = padded.shape(-1);
    return where(height(size, size) == offset, expand_dims(padded, offset >= 0 ? -1 : -2), false);
  });
}

Array diag(const Operand& x, std::int64_t offset) {
  return operation("diag", x.where(), [&] {
    if (x.rank() != 1 && x.rank() != 2) {
      fail(ErrorKind::rank_mismatch, "needs a vector or a matrix, but got {}", x.spec());
    }
    return x.rank() == 1 ? embed_diag(x, offset) : extract_diag(x, offset);
  });
}

Array tril(const Operand& x) { return tril(x, 0); }
Array triu(const Operand& x) { return triu(x, 0); }
Array extract_diag(const Operand& x) { return extract_diag(x, 0); }
Array embed_diag(const Operand& x) { return embed_diag(x, 0); }
Array diag(const Operand& x) { return diag(x, 0); }

Array trace(const Operand& x) {
  return operation("trace", x.where(), [&] { return sum(extract_diag(x), -1); });
}

} // namespace top
