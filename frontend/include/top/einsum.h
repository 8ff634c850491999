// Contractions by named or numbered axes.
#pragma once

#include <top/array.h>

namespace top {

/// Subscripts such as `"ij,jk->ik"`, along with the place of the call.
struct Subscripts {
  Subscripts(const char* text, Where where = Where::current()) : text(text), where(where) {}
  Subscripts(std::string text, Where where = Where::current())
      : text(std::move(text)), where(where) {}

  std::string text;
  Where where;
};

/// NumPy's `einsum`, with `...`, repeated letters, broadcasting and an implicit result. Operands
/// are contracted two at a time, always the pair with the smallest result.
Array einsum(const Subscripts& subscripts, const Arrays& operands);
template <class... Rest>
Array einsum(const Subscripts& subscripts, const Operand& first, const Rest&... rest) {
  return einsum(subscripts, Arrays{first, Operand(rest)...});
}

/// Contracts the last `count` axes of `a` with the first of `b`, or the given axes pairwise.
Array tensordot(const Operand& a, const Operand& b, std::int64_t count = 2);
Array tensordot(const Operand& a, const Operand& b, const Axes& a_axes, const Axes& b_axes);
/// Contracts the last axis of each.
Array inner(const Operand& a, const Operand& b);
/// The Kronecker product.
Array kron(const Operand& a, const Operand& b);
/// Of the vectors of three elements along the last axis.
Array cross(const Operand& a, const Operand& b);

} // namespace top
