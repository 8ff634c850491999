#include "core/operation.h"

#include <top/creation.h>
#include <top/layout.h>
#include <top/scalar.h>

namespace top::detail {
namespace {

bool is_in(Where where, std::string_view file, std::string_view function) {
  return std::string_view(where.file_name()).ends_with(file) &&
         std::string_view(where.function_name()).find(function) != std::string_view::npos;
}

/// A few `if`s in Eigen only guard a local variable, and are in members that cannot be specialised.
/// For those, this gives the variable a value with which one side is right for both, and returns
/// that side.
std::optional<bool> without_branch(const Number& a, const Number& b, Comparison comparison,
                                   const Array& holds) {
  const auto assign = [&](const Array& value) { *a.variable = Scalar({}, value); };
  const Where at = a.where();
  // `if (z > 0) divide by z`
  if (comparison == Comparison::gt && (is_in(at, "Core/Dot.h", "::normalize") ||
                                       is_in(at, "Geometry/Quaternion.h", "::inverse("))) {
    assign(where(holds, a, 1));
    return true;
  }
  // `if (sum > norm) norm = sum`
  if (comparison == Comparison::gt && is_in(at, "Cholesky/LLT.h", "::compute(")) {
    assign(maximum(a, b));
    return true;
  }
  // `if (pivot <= 0) give up`
  if (comparison == Comparison::le && is_in(at, "Cholesky/LLT.h", "::unblocked(")) {
    assign(a * where(holds, NAN, ones_like(a)));
    return false;
  }
  return std::nullopt;
}

} // namespace

Where last_line() { return Call::last_where(); }

Array as_number(const Operand& array) {
  return operation("Scalar", array.where(), [&] {
    if (array.rank() != 0)
      fail(ErrorKind::rank_mismatch, "needs an array of rank 0, but got {}", array.spec());
    if (is_complex(array.dtype()))
      fail(ErrorKind::dtype_mismatch, "is real, but got {}", array.spec());
    return to_inexact(array);
  });
}

Condition compare_numbers(const Number& a, const Number& b, Comparison comparison) {
  const Array holds = compare(a, b, comparison);
  if (a.variable != nullptr && holds.is_traced())
    if (const std::optional<bool> side = without_branch(a, b, comparison, holds))
      return Condition(*side);
  return Condition(holds, a.where());
}

Array round_away(const Operand& x) {
  return operation("round", x.where(),
                   [&] { return apply(ir::Elementwise::round_away, x, Type::of(x)); });
}

Array gamma_function(const Operand& x) {
  return operation("tgamma", x.where(), [&] {
    const Array size = exp(lgamma(x)), is_negative = (x < 0) & (floor(x) % 2 == 1);
    return where((x < 0) & (x == floor(x)), NAN,
                 where(is_negative | ((x == 0) & signbit(x)), -size, size));
  });
}

Array ieee_remainder(const Operand& a, const Operand& b) {
  return operation("remainder", a.where(), [&] {
    // Taking an even number of periods away first is exact, and keeps the parity that breaks ties.
    const Array period = abs(b), rest = rem(a, 2 * period), size = abs(rest);
    const Array step = sign(rest) * period;
    return where(2 * size <= period, rest,
                 where(2 * (size - period) < period, rest - step, rest - step - step));
  });
}

Array numbers_as_array(const Arrays& numbers, const Shape& shape, Where where) {
  return operation("to_array", where, [&] {
    if (numbers.empty()) return zeros(shape, f64);
    // Under `vmap`'s results, each number has the axes of the examples.
    Shape whole;
    for (const Array& number : numbers) whole = broadcast_shapes(whole, number.shape());
    Arrays parts = numbers;
    for (Array& part : parts) part = broadcast_to(part, whole);
    llvm::append_range(whole, shape);
    return reshape(stack(parts, -1), whole);
  });
}

Arrays array_as_numbers(const Operand& array, std::int64_t axes) {
  return operations("to_eigen", array.where(), [&] {
    if (is_complex(array.dtype()))
      fail(ErrorKind::dtype_mismatch, "a Scalar is real, but got {}", array.spec());
    const ir::ShapeRef sizes = array.shape();
    Shape shape = sizes.drop_back(axes).vec();
    shape.push_back(element_count(sizes.take_back(axes)));
    return unstack(reshape(to_inexact(array), shape), -1);
  });
}

std::pair<std::int64_t, std::int64_t> eigen_size(const Operand& array, bool is_vector, int rows,
                                                 int columns) {
  const Call call("to_eigen", array.where());
  if (rank_of(array) < (is_vector ? 1 : 2))
    fail(ErrorKind::rank_mismatch, "{} has too few axes for a {}", array.spec(),
         is_vector ? "vector" : "matrix");
  Shape sizes{array.shape(is_vector ? -1 : -2), array.shape(-1)};
  if (is_vector) sizes[columns == 1 ? 1 : 0] = 1;
  if (!is_static(sizes) || (rows >= 0 && sizes[0] != rows) ||
      (columns >= 0 && sizes[1] != columns)) {
    const auto text = [](int size) { return size < 0 ? "any number" : std::to_string(size); };
    fail(ErrorKind::shape_mismatch, "{} does not fit a matrix of {} by {}", array.spec(),
         text(rows), text(columns));
  }
  return {sizes[0].value(), sizes[1].value()};
}

} // namespace top::detail

namespace top {

int Scalar::classify(Where where) const {
  const Operand x(array_, where);
  if (Condition(x == 0, where)) return FP_ZERO;
  if (Condition(~isfinite(x), where)) return Condition(isnan(x), where) ? FP_NAN : FP_INFINITE;
  return Condition(abs(x) < dtypes::limits(x.dtype()).smallest, where) ? FP_SUBNORMAL : FP_NORMAL;
}

} // namespace top
