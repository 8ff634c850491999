/// @file
/// Contractions by labelled axes.
#pragma once

#include <top/array.h>

namespace top {

/// The labels of each operand's axes and of the result's, along with the place of the call.
struct Subscripts {
  /// A label for each axis of one array.
  using Labels = std::vector<std::int64_t>;

  /// As in `"ij,jk->ik"`. A label is an ASCII letter or any other Unicode character, in UTF-8. @{
  Subscripts(const char* text, Where where = Where::current()) : text(text), where(where) {}
  Subscripts(std::string text, Where where = Where::current())
      : text(std::move(text)), where(where) {}
  /// @}
  /// Any integers, as in `{{{0, 1}, {1, 2}}, {0, 2}}`.
  Subscripts(std::vector<Labels> operands, Labels result, Where where = Where::current())
      : operands(std::move(operands)), result(std::move(result)), where(where) {}

  std::optional<std::string> text; ///< Absent if the labels are integers.
  std::vector<Labels> operands;    ///< Without `text`, the labels of each operand.
  Labels result;                   ///< Without `text`, those of the result.
  Where where;                     ///< The line that errors report.
};

/// The order of an `einsum`, as NumPy and opt_einsum write it: each step takes two tensors out of
/// the list of operands by their positions, and appends their product.
using ContractionOrder = std::vector<std::pair<std::int64_t, std::int64_t>>;

/// An order, and what it costs. A symbolic size counts as 1,000.
struct EinsumPath {
  ContractionOrder order; ///< Pass it to `einsum` to skip the search.
  double operations = 0;  ///< Multiplications and additions.
  double largest = 0;     ///< The elements of the largest product.
  std::string table;      ///< All of this, with a line for each step. Printing the path gives it.
};
/// The path's `table`.
inline const std::string& to_string(const EinsumPath& path) { return path.table; }
/// Writes the path's `table`.
std::ostream& operator<<(std::ostream& out, const EinsumPath& path);

/// The order that `einsum` chooses: the cheapest for up to 14 operands, and for more the best that
/// a search finds.
[[nodiscard]] EinsumPath einsum_path(const Subscripts& subscripts,
                                     const std::vector<Shape>& shapes);
/// What a given order costs.
[[nodiscard]] EinsumPath einsum_path(const Subscripts& subscripts, const std::vector<Shape>& shapes,
                                     const ContractionOrder& order);

/// NumPy's `einsum`, with `...`, repeated labels, broadcasting and an implicit result.
Array einsum(const Subscripts& subscripts, const Arrays& operands);
/// The same, contracted in the given order rather than that of `einsum_path`.
Array einsum(const Subscripts& subscripts, const Arrays& operands, const ContractionOrder& order);
/// The same, with the operands as separate arguments.
template <std::convertible_to<Operand>... Rest>
Array einsum(const Subscripts& subscripts, const Operand& first, const Rest&... rest) {
  return einsum(subscripts, Arrays{first, Operand(rest)...});
}

} // namespace top

/// Lets fmt print a path as its `table`.
template <>
struct fmt::formatter<top::EinsumPath> : top::detail::FormatAsString {};
