// Products are gathers and scatters. Factorisations are calls into the runtime's plug-in.
#include "library/linalg/sparse.h"

#include "transform/staging.h"

#include <top/creation.h>
#include <top/elementwise.h>
#include <top/implicit.h>
#include <top/indexing.h>
#include <top/layout.h>
#include <top/statistics.h>

#include <numeric>

namespace top {
using namespace detail;

namespace {

using Indices = std::vector<std::int32_t>;

Indices row_of_each(const Sparsity& pattern) {
  Indices rows;
  for (std::int32_t i = 0; i < pattern.rows(); ++i) rows.resize(pattern.row_starts()[i + 1], i);
  return rows;
}

void check_values(const SparseMatrix& a) {
  if (a.values.shape() != Shape{a.pattern.nonzeros()})
    fail(ErrorKind::shape_mismatch, "the pattern has {} entries, but the values are {}",
         a.pattern.nonzeros(), a.values.spec());
}

void check_operand(const SparseMatrix& a, const Array& x, std::int64_t axis, Dim size) {
  check_values(a);
  if ((x.rank() == 1 || x.rank() == 2) && x.shape(axis) == size) return;
  fail(ErrorKind::shape_mismatch, "{} does not fit a sparse matrix of {} by {}", x.spec(),
       a.pattern.rows(), a.pattern.columns());
}

/// The product of the matrix that has `values` at (`rows`, `columns`) with a vector or a matrix.
Array product(const Array& values, const Array& rows, const Array& columns, const Array& x,
              Dim count) {
  return segment_sum((x.rank() == 1 ? values : expand_dims(values, 1)) * entries_of(x, columns),
                     rows, count);
}

SparseMatrix assemble(const Array& values, std::span<const std::int32_t> rows,
                      std::span<const std::int32_t> columns, std::int64_t height,
                      std::int64_t width, Where where) {
  Indices order(rows.size()), places(rows.size()), starts(height + 1), indices;
  std::iota(order.begin(), order.end(), 0);
  const auto place_of = [&](std::int32_t k) { return std::pair(rows[k], columns[k]); };
  std::ranges::sort(order, {}, place_of);
  for (auto [rank, k] : llvm::enumerate(order)) {
    if (rank == 0 || place_of(k) != place_of(order[rank - 1])) {
      indices.push_back(columns[k]);
      ++starts[rows[k] + 1];
    }
    places[k] = static_cast<std::int32_t>(indices.size()) - 1;
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Array sums = indices.size() == order.size()
                         ? entries_of(values, array(order))
                         : segment_sum({values, where}, array(places), indices.size());
  return {sums, Sparsity(width, std::move(starts), std::move(indices), where)};
}

/// Calls the plug-in, which works in double precision.
Array call_solver(const char* name, std::string_view config, const SparseMatrix& a, Arrays rest) {
  const DType dtype = rest.back().dtype();
  rest.insert(rest.begin(), a.values);
  for (Array& each : rest) each = convert(each, is_complex(dtype) ? c128 : f64);
  const ir::Values operands =
      values(join(Arrays{array(a.pattern.row_starts()), array(a.pattern.column_indices())}, rest));
  return convert(
      wrap(builder().hostCall(name, config, operands, operands.back().getType(), /*pure=*/true)[0]),
      dtype);
}

} // namespace

Array detail::columns_of(const Sparsity& pattern) { return array(pattern.column_indices()); }

Array detail::entries_of(const Array& x, const Array& places) {
  if (places.size() == 0) return x[slice(0)];
  Shape window = x.shape();
  window[0] = 1;
  return gather(x, expand_dims(places, 1), {x.rank() == 1 ? Axes() : Axes(1), 0, 0}, window);
}

Array detail::solve_normal_equations(const SparseMatrix& a, const Array& damping, const Array& b) {
  return call_solver("top.sparse.normal", "", a, {damping, b});
}

SparseMatrix sparse_matrix(const Operand& values, const Operand& rows, const Operand& columns,
                           const Shape& shape) {
  const Call call("sparse_matrix", values.where());
  const auto fits = [](Dim size) {
    return size.is_static() && size >= 0 && std::in_range<std::int32_t>(size.value());
  };
  if (shape.size() != 2 || !llvm::all_of(shape, fits))
    fail(ErrorKind::invalid_argument, "{} is not the shape of a matrix", shape);
  const auto read = [&](const Array& places, const char* what, Dim size) {
    if (values.rank() != 1 || places.shape() != values.shape())
      fail(ErrorKind::shape_mismatch, "needs a {} for each element of a vector, but got {} for {}",
           what, places.spec(), values.spec());
    if (!is_integer(places.dtype()))
      fail(ErrorKind::dtype_mismatch, "a {} must be an integer, but got {}", what, places.spec());
    const Buffer known = try_evaluate(places);
    if (!known)
      fail(ErrorKind::tracer_misuse,
           "the places of the entries must be concrete; let the function capture them");
    const std::vector<std::int64_t> all = Array(known).to_vector<std::int64_t>();
    for (auto [k, place] : llvm::enumerate(all))
      if (place < 0 || place >= size)
        fail(ErrorKind::invalid_argument, "entry {} has the {} {}, but there are {}", k, what,
             place, size);
    return Indices(all.begin(), all.end());
  };
  return assemble(values, read(rows, "row", shape[0]), read(columns, "column", shape[1]),
                  shape[0].value(), shape[1].value(), values.where());
}

SparseMatrix transpose(const SparseMatrix& a, Where where) {
  const Call call("transpose", where);
  check_values(a);
  return assemble(a.values, a.pattern.column_indices(), row_of_each(a.pattern), a.pattern.columns(),
                  a.pattern.rows(), where);
}

Array matmul(const SparseMatrix& a, const Operand& x) {
  return operation("matmul", x.where(), [&] {
    check_operand(a, x, 0, a.pattern.columns());
    return product(a.values, array(row_of_each(a.pattern)), columns_of(a.pattern), x,
                   a.pattern.rows());
  });
}

Array matmul(const Operand& x, const SparseMatrix& a) {
  return operation("matmul", x.where(), [&] {
    check_operand(a, x, -1, a.pattern.rows());
    return transpose(product(a.values, columns_of(a.pattern), array(row_of_each(a.pattern)),
                             transpose(x), a.pattern.columns()));
  });
}

Array linalg::solve(const SparseMatrix& a, const Operand& b) {
  return transformation("linalg::solve", b.where(),
                        [&] {
                          check_operand(a, b, 0, a.pattern.rows());
                          if (a.pattern.rows() != a.pattern.columns())
                            fail(ErrorKind::shape_mismatch,
                                 "expected a square matrix, but got {} by {}", a.pattern.rows(),
                                 a.pattern.columns());
                          const auto solver = [&](const char* config) {
                            return [&a, config](const TreeMap<Array>&, const Array& rhs) {
                              return call_solver("top.sparse.lu", config, a, {rhs});
                            };
                          };
                          const Array rhs = cast(b, {inexact(promote({a.values, b})).dtype, false});
                          return trees_of(Tree::make(top::custom_linear_solve(
                              [&](const Array& x) { return top::matmul(a, x); }, rhs, solver(""),
                              solver("transposed"), b.where())));
                        })
      .front()
      .take<Array>();
}

} // namespace top
