// The host functions `top.lapack.*`, which the compiler calls for large matrices.
//
// LAPACK sees the last two axes of an array in column-major order, which is to say transposed. The
// compiler arranges for that, provides workspace as further outputs, and turns a failure into NaN.
// The pool shares out the batch, and the blocks of a large matrix. Those depend on its size alone,
// so results do not depend on the number of threads.
#include "src/builtins.h"
#include "src/numeric/lapack_library.h"
#include "src/numeric/tasks.h"

#include <top/error.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <numeric>

namespace top {
namespace lapack {
namespace {

using Buffers = std::span<const Buffer>;
using std::int64_t;

/// How many columns a task takes, in a matrix of at least `least_blocked` of them.
constexpr int block_columns = 128;
constexpr int least_blocked = 3 * block_columns;

void expect(bool fits) {
  if (!fits)
    throw Error(ErrorKind::invalid_program,
                "the arrays of a call to LAPACK do not fit its routine");
}

int narrowed(int64_t size) {
  if (size > INT_MAX)
    throw Error(ErrorKind::unsupported, "this matrix is too large for LAPACK's 32-bit sizes");
  return static_cast<int>(size);
}

int blocks_in(int columns) { return (columns + block_columns - 1) / block_columns; }

struct Matrix {
  std::byte* data;
  int rows, columns;
  int stride; ///< LAPACK wants at least 1 even of an empty matrix.
  int64_t item;

  std::byte* operator()(int row, int column) const {
    return data + (row + int64_t{column} * stride) * item;
  }
  [[nodiscard]] int64_t bytes() const { return item * rows * columns; }
  [[nodiscard]] int diagonal() const { return std::min(rows, columns); }
  /// In an array of such matrices.
  [[nodiscard]] Matrix nth(int64_t index) const {
    return {data + index * bytes(), rows, columns, stride, item};
  }
  [[nodiscard]] Matrix copied_to(std::byte* place) const {
    std::copy_n(data, bytes(), place);
    return {place, rows, columns, stride, item};
  }
};

/// An array cut into equal parts: one for each matrix, or for each task.
struct Parts {
  std::byte* data;
  int64_t bytes;
  int size; ///< In elements.

  std::byte* operator[](int64_t index) const { return data + index * bytes; }
  [[nodiscard]] int* integers(int64_t index) const {
    return reinterpret_cast<int*>((*this)[index]);
  }
};

/// One call, on the matrices of its first input.
class Call {
public:
  Call(Buffers inputs, Buffers outputs) : outputs_(outputs) {
    expect(!inputs.empty() && is_inexact(inputs[0].dtype()) && itemsize(inputs[0].dtype()) >= 4);
    dtype = inputs[0].dtype();
    blas = &routines_for(dtype);
    const Shape& shape = inputs[0].shape();
    for (std::size_t axis = 0; axis + 2 < shape.size(); ++axis) count *= shape[axis].value();
    input = matrices(inputs[0]);
  }

  /// The first matrix of an array that has one for each of the input's.
  [[nodiscard]] Matrix matrices(const Buffer& array) const {
    const Shape& shape = array.shape();
    expect(shape.size() >= 2 && array.dtype() == dtype);
    const int rows = narrowed(shape.back().value());
    const int columns = narrowed(shape[shape.size() - 2].value());
    expect(array.size() == count * rows * columns);
    return {array.data(), rows, columns, std::max(rows, 1), static_cast<int64_t>(itemsize(dtype))};
  }

  const Buffer& next_output() {
    expect(next_ < outputs_.size());
    return outputs_[next_++];
  }

  /// The next output, in `pieces` parts of at least `least` elements.
  Parts next_parts(DType type, int64_t least, int64_t pieces) {
    const Buffer& array = next_output();
    const int64_t size = array.size() / std::max<int64_t>(pieces, 1);
    expect(array.dtype() == type && (size >= least || pieces == 0));
    return {array.data(), size * static_cast<int64_t>(itemsize(type)), narrowed(size)};
  }
  Parts next_result(DType type, int64_t size) { return next_parts(type, size, count); }
  Parts next_like(const Matrix& like) {
    return next_result(dtype, int64_t{like.rows} * like.columns);
  }

  /// A workspace has one row for each task.
  Parts next_workspace(DType type, int64_t least) {
    expect(next_ < outputs_.size() && outputs_[next_].shape().size() == 2);
    const int64_t rows = outputs_[next_].shape()[0].value();
    expect(rows > 0 || count == 0);
    tasks_ = std::min(tasks_, rows);
    return next_parts(type, least, rows);
  }

  /// Runs `work(matrix, task)` for the number of each matrix.
  template <class Work>
  void for_each_matrix(const Work& work) const {
    const int64_t tasks = std::min(tasks_, count);
    for_each_task(tasks, threads, [&](int64_t task, std::byte*) {
      for (int64_t i = count * task / tasks; i < count * (task + 1) / tasks; ++i) work(i, task);
    });
  }

  /// Runs `work(first, count)` for the blocks of the columns from `start` up to `limit`.
  template <class Work>
  void for_each_block(int start, int limit, const Work& work) const {
    for_each_task(blocks_in(limit - start), threads, [&](int64_t block, std::byte*) {
      const int first = start + static_cast<int>(block) * block_columns;
      work(first, std::min(block_columns, limit - first));
    });
  }

  DType dtype;
  const Routines* blas;
  int64_t count = 1;
  Matrix input;
  int threads = host_call_threads();

private:
  WithoutThreads without_threads_;
  Buffers outputs_;
  std::size_t next_ = 0;
  int64_t tasks_ = 1 << 12;
};

/// Returns LAPACK's `info`.
int factor_positive(const Call& call, const Matrix& a) {
  const Routines& blas = *call.blas;
  const int n = a.rows;
  const int step = n < least_blocked ? n : block_columns;
  int info = 0;
  for (int j = 0; j < n; j += step) {
    const int width = std::min(step, n - j);
    const int next = j + width;
    blas.potrf('U', width, a(j, j), a.stride, &info);
    if (info != 0) break;
    call.for_each_block(next, n, [&](int c, int count) {
      blas.trsm('L', 'U', 'C', 'N', width, count, blas.one, a(j, j), a.stride, a(j, c), a.stride);
    });
    call.for_each_block(next, n, [&](int c, int count) {
      blas.gemm('C', 'N', c - next, count, width, blas.minus_one, a(j, next), a.stride, a(j, c),
                a.stride, blas.one, a(next, c), a.stride);
      blas.syrk('U', 'C', count, width, blas.minus_one, a(j, c), a.stride, blas.one, a(c, c),
                a.stride);
    });
  }
  return info;
}

/// (a) -> (a with its upper triangle factored, info)
void cholesky(std::string_view, Buffers inputs, Buffers outputs) {
  Call call(inputs, outputs);
  expect(call.input.rows == call.input.columns);
  const Parts factors = call.next_like(call.input);
  const Parts infos = call.next_result(i32, 1);
  call.for_each_matrix([&](int64_t i, int64_t) {
    *infos.integers(i) = factor_positive(call, call.input.nth(i).copied_to(factors[i]));
  });
}

/// (a, b) -> x with x op(a) = b. The configuration is LAPACK's `uplo`, `trans` and `diag`.
void triangular_solve(std::string_view config, Buffers inputs, Buffers outputs) {
  Call call(inputs, outputs);
  expect(inputs.size() == 2 && config.size() == 3);
  const Matrix b = call.matrices(inputs[1]);
  const int n = b.columns;
  expect(call.input.rows == n && call.input.columns == n);
  const Parts solutions = call.next_like(b);
  const Routines& blas = *call.blas;
  const char uplo = config[0] == 'U' ? 'U' : 'L';
  const char trans = config[1] == 'T' ? 'T' : 'N';
  const char diag = config[2] == 'U' ? 'U' : 'N';
  call.for_each_matrix([&](int64_t i, int64_t) {
    const Matrix a = call.input.nth(i);
    const Matrix x = b.nth(i).copied_to(solutions[i]);
    if (x.rows == 1)
      return blas.trsv(uplo, trans == 'T' ? 'N' : 'T', diag, n, a.data, a.stride, x.data, 1);
    call.for_each_block(0, x.rows, [&](int first, int count) {
      blas.trsm('R', uplo, trans, diag, count, n, blas.one, a.data, a.stride, x(first, 0),
                x.stride);
    });
  });
}

/// Leaves LAPACK's pivots, which count from 1.
void eliminate(const Call& call, const Matrix& a, int* pivots) {
  const Routines& blas = *call.blas;
  const int k = a.diagonal();
  const auto factor = [&](int j, int width) {
    int info = 0;
    blas.getrf(a.rows - j, width, a(j, j), a.stride, pivots + j, &info);
    // Some searches for a pivot run off the end of a column of NaN.
    for (int i = j; i < std::min(j + width, k); ++i)
      pivots[i] = std::clamp(pivots[i] + j, i + 1, a.rows);
  };
  if (k < least_blocked) return factor(0, a.columns);

  factor(0, block_columns);
  for (int j = 0; j < k; j += block_columns) {
    const int width = std::min(block_columns, k - j);
    const int next = j + width;
    call.for_each_block(next, a.columns, [&](int c, int count) {
      blas.laswp(count, a(0, c), a.stride, j + 1, next, pivots, 1);
      blas.trsm('L', 'L', 'N', 'U', width, count, blas.one, a(j, j), a.stride, a(j, c), a.stride);
      blas.gemm('N', 'N', a.rows - next, count, width, blas.minus_one, a(next, j), a.stride,
                a(j, c), a.stride, blas.one, a(next, c), a.stride);
      // The next panel is factored while the other threads update the rest.
      if (c == next && c < k) factor(c, std::min(block_columns, k - c));
    });
  }
  call.for_each_block(0, k, [&](int c, int count) {
    if (c + count < k) blas.laswp(count, a(0, c), a.stride, c + count + 1, k, pivots, 1);
  });
}

/// (a) -> (factors, pivots, permutation), with rows counted from 0.
void lu(std::string_view, Buffers inputs, Buffers outputs) {
  Call call(inputs, outputs);
  const Matrix& a = call.input;
  const Parts factors = call.next_like(a);
  const Parts all_pivots = call.next_result(i32, a.diagonal());
  const Parts orders = call.next_result(i32, a.rows);
  call.for_each_matrix([&](int64_t i, int64_t) {
    int* pivots = all_pivots.integers(i);
    int* order = orders.integers(i);
    eliminate(call, a.nth(i).copied_to(factors[i]), pivots);
    std::iota(order, order + a.rows, 0);
    for (int row = 0; row < a.diagonal(); ++row) std::swap(order[row], order[--pivots[row]]);
  });
}

/// (a) -> (r over the reflections, some columns of q or none, workspace)
void qr(std::string_view, Buffers inputs, Buffers outputs) {
  Call call(inputs, outputs);
  const Matrix& a = call.input;
  const int k = a.diagonal();
  const Parts factors = call.next_like(a);
  const Matrix q = call.matrices(call.next_output());
  expect(q.rows == a.rows && q.columns <= q.rows && (q.columns >= k || q.columns == 0));
  const Parts work = call.next_workspace(call.dtype, int64_t{k} + a.columns + q.columns + 1);
  call.for_each_matrix([&](int64_t i, int64_t task) {
    int info = 0;
    std::byte* coefficients = work[task];
    std::byte* rest = coefficients + k * a.item;
    Matrix packed = a.nth(i).copied_to(factors[i]);
    call.blas->geqrf(a.rows, a.columns, packed.data, a.stride, coefficients, rest, work.size - k,
                     &info);
    if (q.columns == 0) return;
    packed.columns = k;
    call.blas->orgqr(a.rows, q.columns, k, packed.copied_to(q.nth(i).data).data, a.stride,
                     coefficients, rest, work.size - k, &info);
  });
}

/// (a) -> (vectors, values, info, workspaces...). The configuration is `jobz`.
void eigh(std::string_view config, Buffers inputs, Buffers outputs) {
  Call call(inputs, outputs);
  const Matrix& a = call.input;
  expect(a.rows == a.columns && (config == "N" || config == "V"));
  const Parts vectors = call.next_like(a);
  const Parts values = call.next_result(real_dtype(call.dtype), a.rows);
  const Parts infos = call.next_result(i32, 1);
  const Parts work = call.next_workspace(call.dtype, 1);
  const Parts reals = call.next_workspace(real_dtype(call.dtype), 1);
  const Parts integers = call.next_workspace(i32, 1);
  call.for_each_matrix([&](int64_t i, int64_t task) {
    const auto run = [&](const auto&... more) {
      call.blas->syevd(config[0], 'L', a.rows, a.nth(i).copied_to(vectors[i]).data, a.stride,
                       values[i], work[task], work.size, more..., integers[task], integers.size,
                       infos[i]);
    };
    is_complex(call.dtype) ? run(reals[task], reals.size) : run();
  });
}

/// (a) -> (u, s, vh, info, workspaces...). The configuration is `jobz`.
void svd(std::string_view config, Buffers inputs, Buffers outputs) {
  Call call(inputs, outputs);
  const Matrix& a = call.input;
  const int64_t k = a.diagonal();
  const Matrix u = call.matrices(call.next_output());
  const Parts values = call.next_result(real_dtype(call.dtype), k);
  const Matrix vh = call.matrices(call.next_output());
  const bool is_full = config == "A";
  expect(config == "N" ||
         ((is_full || config == "S") && u.rows == a.rows && u.columns == (is_full ? a.rows : k) &&
          vh.columns == a.columns && vh.rows == (is_full ? a.columns : k)));
  const Parts infos = call.next_result(i32, 1);
  const Parts copies = call.next_workspace(call.dtype, int64_t{a.rows} * a.columns);
  const Parts work = call.next_workspace(call.dtype, 1);
  // LAPACK is not told the sizes of the real and integer workspaces, so they are checked here.
  const int64_t for_vectors =
      config == "N" ? 0 : k * (5 * k + 2 * int64_t{std::max(a.rows, a.columns)});
  const Parts reals =
      call.next_workspace(real_dtype(call.dtype), is_complex(call.dtype) ? 7 * k + for_vectors : 0);
  const Parts integers = call.next_workspace(i32, 8 * k);
  call.for_each_matrix([&](int64_t i, int64_t task) {
    const auto run = [&](const auto&... more) {
      call.blas->gesdd(config[0], a.rows, a.columns, a.nth(i).copied_to(copies[task]).data,
                       a.stride, values[i], u.nth(i).data, u.stride, vh.nth(i).data, vh.stride,
                       work[task], work.size, more..., integers[task], infos[i]);
    };
    is_complex(call.dtype) ? run(reals[task]) : run();
  });
}

/// (a) -> (packed, coefficients, permutation or nothing, workspaces...). The configuration is the
/// form: Q or P for a QR factorisation without or with pivots, H for Hessenberg, T for tridiagonal.
void householder(std::string_view config, Buffers inputs, Buffers outputs) {
  Call call(inputs, outputs);
  const Matrix& a = call.input;
  const bool is_similarity = config == "H" || config == "T";
  expect(is_similarity ? a.rows == a.columns : config == "Q" || config == "P");
  const int n = a.columns;
  const Parts factors = call.next_like(a);
  const Parts coefficients = call.next_result(call.dtype, is_similarity ? n - 1 : a.diagonal());
  const Parts orders = call.next_result(i32, config == "P" ? n : 0);
  const Parts work = call.next_workspace(call.dtype, 3 * int64_t{n} + 1);
  const Parts reals = call.next_workspace(real_dtype(call.dtype), 2 * int64_t{n});
  const Routines& blas = *call.blas;
  call.for_each_matrix([&](int64_t i, int64_t task) {
    int info = 0;
    std::byte* packed = a.nth(i).copied_to(factors[i]).data;
    std::byte* taus = coefficients[i];
    if (config[0] == 'Q')
      return blas.geqrf(a.rows, n, packed, a.stride, taus, work[task], work.size, &info);
    if (config[0] == 'H')
      return blas.gehrd(n, 1, n, packed, a.stride, taus, work[task], work.size, &info);
    if (config[0] == 'T') {
      std::byte* subdiagonal = reals[task] + n * itemsize(real_dtype(call.dtype));
      return blas.sytrd('L', n, packed, a.stride, reals[task], subdiagonal, taus, work[task],
                        work.size, &info);
    }
    // A zero leaves a column free to move. LAPACK counts from 1, and may skip an empty matrix.
    int* order = orders.integers(i);
    std::fill_n(order, n, 0);
    const auto run = [&](const auto&... more) {
      blas.geqp3(a.rows, n, packed, a.stride, order, taus, work[task], work.size, more..., &info);
    };
    is_complex(call.dtype) ? run(reals[task]) : run();
    for (int j = 0; j < n; ++j) order[j] = order[j] == 0 ? j : order[j] - 1;
  });
}

/// (a) -> (t, values, parts, left, right, info, workspace). The configuration is `jobvl` and
/// `jobvr` for `geev`, which spoils t, or S and `jobvs` for `gees`, whose vectors are the right
/// ones. `parts` has the imaginary parts of a real matrix's values, and is workspace for a complex
/// one.
void eig(std::string_view config, Buffers inputs, Buffers outputs) {
  Call call(inputs, outputs);
  const Matrix& a = call.input;
  const int n = a.rows;
  expect(a.columns == n && config.size() == 2);
  const char left_job = config[0] == 'V' ? 'V' : 'N';
  const char right_job = config[1] == 'V' ? 'V' : 'N';
  const bool is_real = !is_complex(call.dtype);
  const Parts forms = call.next_like(a);
  const Parts values = call.next_result(call.dtype, n);
  const Parts parts = call.next_result(real_dtype(call.dtype), int64_t{n} * (is_real ? 1 : 2));
  const Parts left = call.next_result(call.dtype, left_job == 'V' ? int64_t{n} * n : 0);
  const Parts right = call.next_result(call.dtype, right_job == 'V' ? int64_t{n} * n : 0);
  const Parts infos = call.next_result(i32, 1);
  const Parts work = call.next_workspace(call.dtype, 4 * int64_t{n} + 1);
  const Routines& blas = *call.blas;
  int work_size = -1;
  const auto run = [&](int64_t i, int64_t task) {
    std::byte* t = a.nth(i).copied_to(forms[i]).data;
    int sorted = 0;
    if (config[0] == 'S' && is_real)
      blas.gees(right_job, 'N', nullptr, n, t, a.stride, &sorted, values[i], parts[i], right[i],
                a.stride, work[task], work_size, nullptr, infos[i]);
    else if (config[0] == 'S')
      blas.gees(right_job, 'N', nullptr, n, t, a.stride, &sorted, values[i], right[i], a.stride,
                work[task], work_size, parts[i], nullptr, infos[i]);
    else if (is_real)
      blas.geev(left_job, right_job, n, t, a.stride, values[i], parts[i], left[i], a.stride,
                right[i], a.stride, work[task], work_size, infos[i]);
    else
      blas.geev(left_job, right_job, n, t, a.stride, values[i], left[i], a.stride, right[i],
                a.stride, work[task], work_size, parts[i], infos[i]);
  };
  if (call.count == 0) return;
  // The size of the workspace sets that of the blocks, and rounding in those can change the order
  // of the values. So it is what LAPACK asks for when given -1, as in SciPy and JAX.
  run(0, 0);
  const double wanted = real_dtype(call.dtype) == f64 ? *reinterpret_cast<double*>(work[0])
                                                      : *reinterpret_cast<float*>(work[0]);
  work_size = wanted < work.size ? static_cast<int>(wanted) : work.size;
  call.for_each_matrix(run);
}

} // namespace
} // namespace lapack

HostFunction find_lapack_function(std::string_view name) {
  using namespace lapack;
  static constexpr std::pair<std::string_view, decltype(&lu)> functions[] = {
      {"top.lapack.cholesky", cholesky},
      {"top.lapack.triangular_solve", triangular_solve},
      {"top.lapack.lu", lu},
      {"top.lapack.qr", qr},
      {"top.lapack.eigh", eigh},
      {"top.lapack.svd", svd},
      {"top.lapack.householder", householder},
      {"top.lapack.eig", eig}};
  for (const auto& [known, function] : functions) {
    if (name != known) continue;
    routines_for(f64);
    return function;
  }
  return nullptr;
}

} // namespace top
