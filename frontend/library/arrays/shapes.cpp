#include "core/operation.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/ir/sizes.h>
#include <top/layout.h>
#include <top/shapes.h>

namespace top {
using namespace detail;

namespace {

Dim clamped(Dim size, Dim bound) { return Dim::min(Dim::max(size, 0), bound); }

Dim size_from(const Array& count, Dim bound) {
  if (count.rank() != 0 || !is_integer(count.dtype())) {
    fail(count.rank() != 0 ? ErrorKind::rank_mismatch : ErrorKind::dtype_mismatch,
         "a size must be an integer scalar, not {}", count.spec());
  }
  check_shape({bound});
  const Tracer* tracer = Access::tracer(count);
  if (!tracer) {
    if (count.dtype() != u64)
      return clamped(std::max<std::int64_t>(count.item<std::int64_t>(), 0), bound);
    constexpr std::uint64_t largest = std::numeric_limits<std::int64_t>::max();
    return clamped(std::min(count.item<std::uint64_t>(), largest), bound);
  }
  Scope& home = Scope::of(*tracer);
  if (auto size = tracer->value.getDefiningOp<ir::SizeOp>()) return clamped(size.getValue(), bound);
  if (bound == 0) return 0;

  // The size is defined in the scope that made the scalar, so that every function that captures the
  // scalar gets the same symbol. The current scope captures it too, which keeps `jit` from caching
  // this trace.
  const ir::Val here = value(count);
  Scope& scope = llvm::any_of(bound.symbols(), Scope::is_data_size) ? *Scope::current() : home;
  mlir::Value scalar = &scope == &home ? tracer->value : here;
  for (mlir::Operation* user : scalar.getUsers()) {
    auto earlier = llvm::dyn_cast<ir::DefineSizeOp>(user);
    if (earlier && earlier.getBound() == bound && user->getBlock() == scalar.getParentBlock())
      return Dim::min(earlier.getSymbol(), bound);
  }
  return ir::defineSize(scope.builder(), Scope::new_data_size(), scalar, bound);
}

Array padded(const Array& x, const Shape& shape) {
  std::vector<Padding> padding;
  for (auto [size, wanted] : llvm::zip_equal(x.shape(), shape)) {
    if (wanted < size) fail(ErrorKind::shape_mismatch, "cannot pad {} to {}", x.spec(), shape);
    if (!(size <= wanted)) ir::require(builder(), wanted, size);
    padding.push_back({.high = wanted - size});
  }
  return shape == x.shape() ? x : pad(x, padding);
}

} // namespace

Array shape_of(const Operand& x) {
  return operation("shape_of", x.where(), [&] {
    if (x.rank() == 0) return zeros({0}, i64);
    Arrays sizes;
    for (std::int64_t axis = 0; axis < rank_of(x); ++axis) sizes.push_back(shape_of(x, axis));
    return stack(sizes);
  });
}

Array shape_of(const Operand& x, std::int64_t axis) {
  return operation("shape_of", x.where(), [&] {
    return Access::with_weak(Operand(x.shape()[axis_of(axis, rank_of(x))]), false);
  });
}

Dim dynamic_size(const Operand& count, Dim bound) {
  Dim size;
  std::ignore = operations("dynamic_size", count.where(), [&] {
    size = size_from(count, bound);
    return Arrays();
  });
  return size;
}

Array dynamic_truncate(const Operand& x, const Operand& count, std::int64_t axis) {
  return operation("dynamic_truncate", x.where(), [&] {
    Shape limits = x.shape();
    Dim& limit = limits[axis_of(axis, rank_of(x))];
    limit = size_from(count, limit);
    if (is_static(limits)) return slice(x, Shape(x.rank()), limits);
    return wrap(builder().slice(value(x), Shape(x.rank()), limits), x.is_weak());
  });
}

Array pad_to_match(const Operand& x, const Operand& like, std::int64_t axis) {
  return operation("pad_to_match", x.where(), [&] {
    Shape shape = x.shape();
    shape[axis_of(axis, rank_of(x))] = like.shape()[axis_of(axis, rank_of(like))];
    return padded(x, shape);
  });
}

Array pad_to_shape(const Operand& x, const Shape& shape) {
  return operation("pad_to_shape", x.where(), [&] {
    if (shape.size() != x.rank())
      fail(ErrorKind::rank_mismatch, "cannot pad {} to {}", x.spec(), shape);
    check_shape(shape);
    return padded(x, shape);
  });
}

Array dynamic_gather(const Operand& x, const Operand& indices, const GatherDims& dims,
                     const Operand& slice_sizes) {
  return operation("dynamic_gather", x.where(), [&] {
    if (slice_sizes.shape() != Shape{x.rank()}) {
      fail(ErrorKind::shape_mismatch, "{} needs a size for each axis, but got {}", x.spec(),
           slice_sizes.spec());
    }
    const bool known = !slice_sizes.is_traced() && is_integer(slice_sizes.dtype());
    const auto numbers =
        known ? slice_sizes.to_vector<std::int64_t>() : std::vector<std::int64_t>();
    Shape sizes;
    for (std::int64_t axis = 0; axis < rank_of(x); ++axis) {
      if (llvm::is_contained(dims.collapsed_slice_dims, axis) ||
          llvm::is_contained(dims.operand_batching_dims, axis))
        sizes.emplace_back(1);
      else
        sizes.push_back(size_from(known ? numbers[axis] : slice_sizes[axis], x.shape()[axis]));
    }
    return gather(x, indices, dims, sizes);
  });
}

} // namespace top
