// What the Cholesky factorisation of AᵀA needs to know of the pattern of A. It is worked out once,
// so that each factorisation is only a list of small dense products.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace top::sparse {

/// Compressed sparse rows.
struct Pattern {
  std::span<const std::int32_t> starts, indices;
  std::int32_t columns = 0;

  [[nodiscard]] std::int32_t rows() const { return static_cast<std::int32_t>(starts.size()) - 1; }
  [[nodiscard]] std::span<const std::int32_t> row(std::int32_t i) const {
    return indices.subspan(starts[i], starts[i + 1] - starts[i]);
  }
};

/// Adds to a block of the factor the product of some rows of a panel with the transpose of others.
struct Update {
  std::int64_t target; ///< Where the block starts in the factor.
  std::int32_t stride; ///< Between the block's columns.
  std::int32_t first_row, rows, first_column, columns;
};

/// A dense matrix in column-major order, and the end of the updates that it makes.
struct Panel {
  std::int32_t first, width;
  std::int32_t height;
  std::int64_t places; ///< Where its rows are listed, in `Analysis::places`.
  std::int64_t values; ///< Where a supernode starts in the factor.
  std::int64_t end_of_updates;
};

struct Analysis {
  explicit Analysis(const Pattern& pattern);

  std::vector<std::int32_t> order; ///< The column of A at each place of the elimination.
  /// The transposes of runs of rows of A that have one pattern. Their places say which entry of
  /// such a row each row of the panel is.
  std::vector<Panel> groups;
  /// Runs of columns of the factor that have one pattern. Their places are rows of the factor.
  std::vector<Panel> supernodes;
  std::vector<std::int32_t> places;
  std::vector<Update> updates;
  std::int64_t size = 0; ///< Of the factor.
};

} // namespace top::sparse
