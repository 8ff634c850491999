#include "analysis.h"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <numeric>
#include <utility>

namespace top::sparse {
namespace {

using List = std::vector<std::int32_t>;

/// A wider panel would leave the first cache.
constexpr std::int32_t most_width = 48;

std::vector<Panel> groups_of(const Pattern& pattern) {
  std::vector<Panel> groups;
  for (std::int32_t i = 0; i < pattern.rows(); ++i) {
    if (i > 0 && groups.back().width < most_width &&
        std::ranges::equal(pattern.row(i), pattern.row(i - 1)))
      ++groups.back().width;
    else
      groups.push_back(
          {.first = i, .width = 1, .height = static_cast<std::int32_t>(pattern.row(i).size())});
  }
  return groups;
}

/// The pattern of AᵀA, with its diagonal.
std::vector<List> neighbours_of(const Pattern& pattern, const std::vector<Panel>& groups) {
  std::vector<List> rows(pattern.columns), neighbours(pattern.columns);
  for (const Panel& group : groups)
    for (const std::int32_t j : pattern.row(group.first)) rows[j].push_back(group.first);
  List seen_by(pattern.columns, -1);
  for (std::int32_t j = 0; j < pattern.columns; ++j) {
    neighbours[j].push_back(seen_by[j] = j);
    for (const std::int32_t row : rows[j])
      for (const std::int32_t other : pattern.row(row))
        if (std::exchange(seen_by[other], j) != j) neighbours[j].push_back(other);
    std::ranges::sort(neighbours[j]);
  }
  return neighbours;
}

List minimum_degree_order(const std::vector<List>& neighbours) {
  const auto n = std::ssize(neighbours);
  if (n == 0) return {};
  Eigen::SparseMatrix<char> graph(n, n);
  for (Eigen::Index j = 0; j < n; ++j) {
    graph.startVec(j);
    for (const std::int32_t i : neighbours[j]) graph.insertBack(i, j) = 1;
  }
  graph.finalize();
  Eigen::AMDOrdering<int>::PermutationType permutation;
  Eigen::AMDOrdering<int>()(graph.selfadjointView<Eigen::Lower>(), permutation);
  return {permutation.indices().begin(), permutation.indices().end()};
}

/// For each column of the factor, its rows below the diagonal. The first is its parent in the
/// elimination tree, which inherits the others.
std::vector<List> fill_of(const std::vector<List>& neighbours, const List& order,
                          const List& place_of) {
  std::vector<List> below(order.size());
  for (std::int32_t j = 0; j < std::ssize(order); ++j) {
    List& rows = below[j];
    const auto inherited = std::ssize(rows);
    for (const std::int32_t column : neighbours[order[j]])
      if (place_of[column] > j) rows.push_back(place_of[column]);
    std::sort(rows.begin() + inherited, rows.end());
    std::ranges::inplace_merge(rows, rows.begin() + inherited);
    rows.erase(std::ranges::unique(rows).begin(), rows.end());
    if (rows.empty()) continue;
    List merged;
    std::ranges::set_union(below[rows[0]], std::span(rows).subspan(1), std::back_inserter(merged));
    below[rows[0]] = std::move(merged);
  }
  return below;
}

/// Lists the blocks of the lower triangle of the product of a panel with its transpose. `rows`
/// ascend, and say where in the factor the panel's rows from `skipped` on belong.
void add_updates(Analysis& analysis, std::span<const std::int32_t> rows, std::int32_t skipped,
                 const List& supernode_of) {
  const auto count = static_cast<std::int32_t>(rows.size());
  for (std::int32_t j = 0, columns = 1; j < count; j += std::exchange(columns, 1)) {
    const Panel& target = analysis.supernodes[supernode_of[rows[j]]];
    while (j + columns < count && rows[j + columns] == rows[j] + columns &&
           rows[j + columns] < target.first + target.width)
      ++columns;
    const auto own = std::span(analysis.places).subspan(target.places, target.height);
    for (std::int32_t i = j, length = 1; i < count; i += std::exchange(length, 1)) {
      const std::int64_t at = std::ranges::lower_bound(own, rows[i]) - own.begin();
      while (i + length < count && own[at + length] == rows[i + length]) ++length;
      analysis.updates.push_back(
          {target.values + std::int64_t{rows[j] - target.first} * target.height + at, target.height,
           skipped + i, length, skipped + j, columns});
    }
  }
}

} // namespace

Analysis::Analysis(const Pattern& pattern) : groups(groups_of(pattern)) {
  const std::vector<List> neighbours = neighbours_of(pattern, groups);
  order = minimum_degree_order(neighbours);
  const std::int32_t n = pattern.columns;
  List place_of(n), supernode_of(n);
  for (std::int32_t j = 0; j < n; ++j) place_of[order[j]] = j;
  const std::vector<List> below = fill_of(neighbours, order, place_of);

  // A column joins its child's supernode if that gains few rows of zeros by it.
  const auto joins_previous = [&](std::int32_t j) {
    const List& previous = below[j - 1];
    return !previous.empty() && previous[0] == j &&
           below[j].size() + 1 - previous.size() <= 1 + previous.size() / 16;
  };
  for (std::int32_t first = 0, width = 1; first < n; first += std::exchange(width, 1)) {
    while (first + width < n && width < most_width && joins_previous(first + width)) ++width;
    const List& rest = below[first + width - 1];
    const Panel& panel = supernodes.emplace_back(Panel{
        first, width, width + static_cast<std::int32_t>(rest.size()), std::ssize(places), size});
    size += std::int64_t{panel.height} * width;
    for (std::int32_t j = first; j < first + width; ++j) {
      places.push_back(j);
      supernode_of[j] = static_cast<std::int32_t>(supernodes.size()) - 1;
    }
    places.insert(places.end(), rest.begin(), rest.end());
  }

  for (Panel& group : groups) {
    List rows, entries(group.height);
    for (const std::int32_t column : pattern.row(group.first)) rows.push_back(place_of[column]);
    std::iota(entries.begin(), entries.end(), 0);
    std::ranges::sort(entries, {}, [&](std::int32_t entry) { return rows[entry]; });
    std::ranges::sort(rows);
    group.places = std::ssize(places);
    places.insert(places.end(), entries.begin(), entries.end());
    add_updates(*this, rows, 0, supernode_of);
    group.end_of_updates = std::ssize(updates);
  }
  for (Panel& panel : supernodes) {
    add_updates(*this, below[panel.first + panel.width - 1], panel.width, supernode_of);
    panel.end_of_updates = std::ssize(updates);
  }
}

} // namespace top::sparse
