#include "core/operation.h"

#include <top/elementwise.h>
#include <top/layout.h>
#include <top/products.h>
#include <top/quantized.h>

namespace top {
using namespace detail;

namespace {

void check_contraction(const Array& a, std::int64_t a_axis, const Array& b, std::int64_t b_axis) {
  if (a.shape(a_axis) != b.shape(b_axis)) {
    fail(ErrorKind::shape_mismatch, "cannot contract {} with {}: {} != {}", a.spec(), b.spec(),
         a.shape(a_axis), b.shape(b_axis));
  }
}

Shape batch_of(const Array& x) {
  const Shape& shape = x.shape();
  return {shape.begin(), shape.end() - 2};
}

Array with_batch(const Array& x, Shape batch) {
  batch.insert(batch.end(), {x.shape(-2), x.shape(-1)});
  return broadcast_to(x, batch);
}

} // namespace

Array dot_general(const Operand& lhs, const Operand& rhs, const DotDims& dims) {
  return operation("dot_general", lhs.where(), [&] {
    if (is_quantized(lhs.dtype())) return dot_general(dequantize(lhs), rhs, dims);
    if (is_quantized(rhs.dtype())) return dot_general(lhs, dequantize(rhs), dims);
    const ir::DotAxes axes{
        axes_of(dims.lhs_contracting, rank_of(lhs)), axes_of(dims.rhs_contracting, rank_of(rhs)),
        axes_of(dims.lhs_batch, rank_of(lhs)), axes_of(dims.rhs_batch, rank_of(rhs))};
    for (auto [left, right] : llvm::zip(axes.lhsContracting, axes.rhsContracting)) {
      check_contraction(lhs, left, rhs, right);
    }
    const Type type = promote({lhs, rhs});
    const DType dtype = type.dtype == bool_ ? i64 : type.dtype;
    const ir::Val left = value_as(lhs, dtype);
    return cast(wrap(builder().dot(left, value_as(rhs, dtype), axes)), type);
  });
}

Array dot(const Operand& a, const Operand& b) {
  return operation("dot", a.where(), [&] {
    if (a.rank() == 0 || b.rank() == 0) return a * b;
    return dot_general(a, b, {-1, b.rank() == 1 ? -1 : -2});
  });
}

Array matmul(const Operand& a, const Operand& b) {
  return operation("matmul", a.where(), [&] {
    if (a.rank() == 0 || b.rank() == 0) {
      fail(ErrorKind::rank_mismatch, "cannot contract {} with {}: a scalar has no axis; use *",
           a.spec(), b.spec());
    }
    if (a.rank() == 1 || b.rank() <= 2) return dot(a, b);
    check_contraction(a, -1, b, -2);
    const Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
    const Axes axes = all_axes(std::ssize(batch));
    const Array left = with_batch(a, batch);
    return dot_general(left, with_batch(b, batch), {-1, -2, axes, axes});
  });
}

Array vdot(const Operand& a, const Operand& b) {
  return operation("vdot", a.where(), [&] { return dot(conj(flatten(a)), flatten(b)); });
}

Array outer(const Operand& a, const Operand& b) {
  return operation("outer", a.where(), [&] { return reshape(a, {a.size(), 1}) * flatten(b); });
}

Array tensordot(const Operand& a, const Operand& b, const Axes& a_axes, const Axes& b_axes) {
  return operation("tensordot", a.where(), [&] {
    if (a_axes.size() != b_axes.size()) {
      fail(ErrorKind::invalid_argument, "cannot pair {} axes with {}", a_axes.size(),
           b_axes.size());
    }
    return dot_general(a, b, {a_axes, b_axes});
  });
}

Array tensordot(const Operand& a, const Operand& b, std::int64_t count) {
  return operation("tensordot", a.where(), [&] {
    if (count < 0 || count > std::min(rank_of(a), rank_of(b))) {
      fail(ErrorKind::rank_mismatch, "cannot contract {} axes of {} and {}", count, a.spec(),
           b.spec());
    }
    Axes last = all_axes(count);
    for (std::int64_t& axis : last) axis -= count;
    return dot_general(a, b, {last, all_axes(count)});
  });
}

Array inner(const Operand& a, const Operand& b) {
  return operation("inner", a.where(), [&] {
    return a.rank() == 0 || b.rank() == 0 ? a * b : dot_general(a, b, {-1, -1});
  });
}

Array kron(const Operand& a, const Operand& b) {
  return operation("kron", a.where(), [&] {
    Shape left;
    Shape right;
    Shape result;
    for (std::int64_t axis = -std::max(rank_of(a), rank_of(b)); axis < 0; ++axis) {
      const Dim m = -axis <= rank_of(a) ? a.shape(axis) : 1;
      const Dim n = -axis <= rank_of(b) ? b.shape(axis) : 1;
      left.insert(left.end(), {m, 1});
      right.insert(right.end(), {1, n});
      result.push_back(m * n);
    }
    return reshape(reshape(a, left) * reshape(b, right), result);
  });
}

Array cross(const Operand& a, const Operand& b) {
  return operation("cross", a.where(), [&] {
    if (a.rank() == 0 || b.rank() == 0 || a.shape(-1) != 3 || b.shape(-1) != 3) {
      fail(ErrorKind::shape_mismatch, "needs last axes of 3, but got {} and {}", a.spec(),
           b.spec());
    }
    const Arrays u = unstack(a, -1);
    const Arrays v = unstack(b, -1);
    return stack({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]},
                 -1);
  });
}

} // namespace top
