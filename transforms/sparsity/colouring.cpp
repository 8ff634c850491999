// Greedy colourings, in the given order of the columns, which is best for bands, and with the
// fullest first. The star colouring is that of Gebremedhin, Manne and Pothen (2005).
#include <top/transforms/sparsity.h>

#include <numeric>

namespace top::transforms {
namespace {

constexpr int32_t none = -1;

/// `forbid(column, colours, mark)` marks the colours that a column must avoid. Row i of `byColumn`
/// is column i.
template <class Forbid>
Colouring colourGreedily(const Pattern& byColumn, Forbid forbid) {
  const int32_t count = byColumn.rows();
  std::vector<int32_t> natural(count);
  std::iota(natural.begin(), natural.end(), 0);
  std::vector<int32_t> fullest = natural;
  std::ranges::sort(fullest, {},
                    [&](int32_t i) { return std::pair(-std::ssize(byColumn.row(i)), i); });

  std::optional<Colouring> best;
  for (const std::vector<int32_t>* order : {&natural, &fullest}) {
    Colouring colouring{0, std::vector<int32_t>(count, none)};
    // Shifted by one, so that a column without a colour needs no test.
    std::vector<int32_t> forbiddenFor(count + 2, none);
    for (const int32_t column : *order) {
      forbid(column, colouring.colours, [&](int32_t colour) { forbiddenFor[colour + 1] = column; });
      int32_t& colour = colouring.colours[column] = 0;
      while (forbiddenFor[colour + 1] == column) ++colour;
      if (!byColumn.row(column).empty()) colouring.count = std::max(colouring.count, colour + 1);
    }
    if (!best || colouring.count < best->count) best = std::move(colouring);
  }
  return *best;
}

} // namespace

Pattern Pattern::transposed() const {
  Pattern result{rows(), std::vector<int32_t>(columns + 1), std::vector<int32_t>(indices.size())};
  for (const int32_t column : indices) ++result.starts[column + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  std::vector<int32_t> next = result.starts;
  for (int32_t i = 0; i < rows(); ++i)
    for (const int32_t column : row(i)) result.indices[next[column]++] = i;
  return result;
}

Colouring colourColumns(const Pattern& pattern) {
  for (int32_t i = 0; i < pattern.rows(); ++i) {
    // A full row forces a colour for each column. The greedy search would take cubic time to find
    // that on a dense matrix.
    if (std::ssize(pattern.row(i)) == pattern.columns)
      return {pattern.columns, pattern.row(i).vec()};
  }
  const Pattern byColumn = pattern.transposed();
  return colourGreedily(byColumn, [&](int32_t column, llvm::ArrayRef<int32_t> colours, auto mark) {
    for (const int32_t row : byColumn.row(column))
      for (const int32_t other : pattern.row(row)) mark(colours[other]);
  });
}

Colouring colourSymmetric(const Pattern& pattern) {
  if (std::ssize(pattern.indices) == int64_t{pattern.columns} * pattern.columns)
    return colourColumns(pattern);
  // Neighbours differ, and no path of four vertices has only two colours.
  return colourGreedily(pattern, [&](int32_t vertex, llvm::ArrayRef<int32_t> colours, auto mark) {
    for (const int32_t near : pattern.row(vertex)) {
      if (near == vertex) continue;
      mark(colours[near]);
      if (colours[near] == 0) continue;
      for (const int32_t far : pattern.row(near))
        if (colours[near] == none || colours[far] < colours[near]) mark(colours[far]);
    }
  });
}

} // namespace top::transforms
