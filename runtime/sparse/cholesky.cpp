// A supernodal Cholesky factorisation that looks right. Forming AᵀA is the same kind of update as
// eliminating a supernode. The blocks of least-squares problems are mostly a few rows each, for
// which a call of BLAS would cost more than the product.
#include "cholesky.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#ifdef __x86_64__
#define TOP_FOR_EACH_CPU __attribute__((target_clones("avx2", "default")))
#else
#define TOP_FOR_EACH_CPU
#endif

namespace top::sparse {
namespace {

constexpr int lanes = 4, tile_vectors = 3, tile_columns = 3;
using Vector = double __attribute__((vector_size(lanes * sizeof(double))));
using Lanes = std::int64_t __attribute__((vector_size(sizeof(Vector))));

struct Product {
  const double* panel;
  std::int64_t height, depth;
  double sign;
};

/// The last vector may reach past the block, where it adds zeros.
template <int Vectors, int Columns>
[[gnu::always_inline]] inline void add_tile(const Product& p, const double* left,
                                            const double* right, double* target,
                                            std::int64_t stride, std::int64_t rows) {
  Vector sums[Columns][Vectors] = {};
  for (std::int64_t k = 0; k < p.depth; ++k, left += p.height, right += p.height)
    for (int i = 0; i < Vectors; ++i) {
      Vector part;
      std::memcpy(&part, left + i * lanes, sizeof part);
      for (int j = 0; j < Columns; ++j) sums[j][i] += part * right[j];
    }
  const Lanes inside = Lanes{0, 1, 2, 3} < rows - (Vectors - 1) * lanes;
  for (int j = 0; j < Columns; ++j) {
    sums[j][Vectors - 1] = inside ? sums[j][Vectors - 1] : Vector{};
    for (int i = 0; i < Vectors; ++i) {
      Vector part;
      std::memcpy(&part, target + j * stride + i * lanes, sizeof part);
      part += p.sign * sums[j][i];
      std::memcpy(target + j * stride + i * lanes, &part, sizeof part);
    }
  }
}

template <int Columns>
[[gnu::always_inline]] inline void add_columns(const Product& p, const double* left,
                                               const double* right, double* target,
                                               std::int64_t stride, std::int64_t rows) {
  constexpr int tile = tile_vectors * lanes;
  for (; rows > 2 * lanes; rows -= tile, left += tile, target += tile)
    add_tile<tile_vectors, Columns>(p, left, right, target, stride, rows);
  if (rows > lanes)
    add_tile<2, Columns>(p, left, right, target, stride, rows);
  else if (rows > 0)
    add_tile<1, Columns>(p, left, right, target, stride, rows);
}

[[gnu::always_inline]] inline void apply(const Product& p, const Update& u, double* factor) {
  for (std::int32_t j = 0; j < u.columns;) {
    // A block on the diagonal needs nothing above that.
    const std::int32_t skipped = u.first_row == u.first_column ? j : 0;
    const double *left = p.panel + u.first_row + skipped, *right = p.panel + u.first_column + j;
    double* target = factor + u.target + std::int64_t{j} * u.stride + skipped;
    if (j + tile_columns <= u.columns) {
      add_columns<tile_columns>(p, left, right, target, u.stride, u.rows - skipped);
      j += tile_columns;
    } else {
      add_columns<1>(p, left, right, target, u.stride, u.rows - skipped);
      ++j;
    }
  }
}

TOP_FOR_EACH_CPU void apply_all(const Product& p, const Update* first, const Update* last,
                                double* factor) {
  for (; first != last; ++first) apply(p, *first, factor);
}

TOP_FOR_EACH_CPU bool factor_panel(double* panel, std::int32_t height, std::int32_t width,
                                   double damping) {
  for (std::int32_t j = 0; j < width; ++j) {
    double* column = panel + std::int64_t{j} * height;
    if (j > 0)
      add_columns<1>({panel, height, j, -1}, panel + j, panel + j, column + j, 0, height - j);
    const double pivot = column[j] + damping;
    if (!(pivot > 0)) return false;
    const double inverse = 1 / std::sqrt(pivot);
    for (std::int32_t i = j + 1; i < height; ++i) column[i] *= inverse;
    // The substitutions multiply by the diagonal.
    column[j] = inverse;
  }
  return true;
}

void substitute(const Analysis& analysis, const double* factor, double* x) {
  for (const Panel& panel : analysis.supernodes) {
    const std::int32_t* rows = &analysis.places[panel.places];
    for (std::int32_t j = 0; j < panel.width; ++j) {
      const double* column = factor + panel.values + std::int64_t{j} * panel.height;
      const double known = x[rows[j]] *= column[j];
      for (std::int32_t i = j + 1; i < panel.height; ++i) x[rows[i]] -= column[i] * known;
    }
  }
  for (auto panel = analysis.supernodes.rbegin(); panel != analysis.supernodes.rend(); ++panel) {
    const std::int32_t* rows = &analysis.places[panel->places];
    for (std::int32_t j = panel->width; j-- > 0;) {
      const double* column = factor + panel->values + std::int64_t{j} * panel->height;
      double rest = x[rows[j]];
      for (std::int32_t i = panel->height - 1; i > j; --i) rest -= column[i] * x[rows[i]];
      x[rows[j]] = rest * column[j];
    }
  }
}

} // namespace

bool solve_normal_equations(const Analysis& analysis, const Pattern& pattern, const double* values,
                            double damping, const double* b, double* x) {
  // Kept between calls, which spares them the page faults.
  thread_local std::vector<double> storage;
  storage.assign(analysis.size + lanes, 0);
  double* const factor = storage.data();
  const Update* next = analysis.updates.data();
  const auto update_from = [&](const Panel& panel, const double* elements, double sign) {
    const Update* last = analysis.updates.data() + panel.end_of_updates;
    apply_all({elements, panel.height, panel.width, sign}, std::exchange(next, last), last, factor);
  };

  std::vector<double> work;
  for (const Panel& group : analysis.groups) {
    work.resize(std::max(work.size(), std::size_t{1} * group.height * group.width + lanes));
    const std::int32_t* entries = analysis.places.data() + group.places;
    const double* row = values + pattern.starts[group.first];
    for (std::int64_t first = 0; first < std::int64_t{group.width} * group.height;
         first += group.height)
      for (std::int32_t i = 0; i < group.height; ++i) work[first + i] = row[first + entries[i]];
    update_from(group, work.data(), 1);
  }
  for (const Panel& panel : analysis.supernodes) {
    if (!factor_panel(factor + panel.values, panel.height, panel.width, damping)) return false;
    update_from(panel, factor + panel.values, -1);
  }

  work.resize(pattern.columns);
  for (std::int32_t j = 0; j < pattern.columns; ++j) work[j] = b[analysis.order[j]];
  substitute(analysis, factor, work.data());
  for (std::int32_t j = 0; j < pattern.columns; ++j) x[analysis.order[j]] = work[j];
  return true;
}

} // namespace top::sparse
